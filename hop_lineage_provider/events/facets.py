"""The names and schema addresses that our events carry."""

from typing import Any

Json = dict[str, Any]

PRODUCER = "urn:hop-lineage-provider"
RUN_EVENT_SCHEMA = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent"
#: Of the `hop_lineage` facets, which hold what Data Hopper EDW's own facets have no key for.
FORMAT_VERSION = 1
#: Marquez stores a field again on every post unless it has a type.
UNKNOWN_TYPE = "Unknown"
#: The `source` of the tags that come from a catalog record.
CATALOG_TAG = "HOP_CATALOG"

_STANDARD = {
    "schema": ("1-2-0", "SchemaDatasetFacet"),
    "columnLineage": ("1-2-0", "ColumnLineageDatasetFacet"),
    "symlinks": ("1-0-1", "SymlinksDatasetFacet"),
    "tags": ("1-0-0", "TagsDatasetFacet"),
    "dataSource": ("1-0-1", "DatasourceDatasetFacet"),
    "documentation": ("1-1-0", "DocumentationJobFacet"),
    "jobType": ("2-0-4", "JobTypeJobFacet"),
    "sql": ("1-1-0", "SQLJobFacet"),
    "outputStatistics": ("1-0-2", "OutputStatisticsOutputDatasetFacet"),
    "errorMessage": ("1-0-1", "ErrorMessageRunFacet"),
}
_SCHEMA_URLS = {
    key: f"https://openlineage.io/spec/facets/{version}/{name}.json#/$defs/{name}"
    for key, (version, name) in _STANDARD.items()
}

#: Facet keys by attribute, for `hop_export`, `hop_location` and `hop_ops`, in the order they are written.
IDENTITY_KEYS = {
    "layer": "modelLayer",
    "model_name": "modelName",
    "export_run_id": "exportRunId",
    "model_filename": "modelFilename",
    "table_type": "tableType",
    "logical_name": "logicalName",
    "project_key": "projectKey",
    "resource_group": "resourceGroup",
    "catalog_connection": "catalogConnection",
    "physical_table_name": "physicalTableName",
    "target_database": "targetDatabase",
    "integration_mode": "integrationMode",
}
LOCATION_KEYS = {
    "kind": "kind",
    "connection_name": "connectionName",
    "schema_name": "schemaName",
    "table_name": "tableName",
    "folder": "folder",
    "include_file_mask": "includeFileMask",
    "exclude_file_mask": "excludeFileMask",
    "include_subfolders": "includeSubfolders",
    "catalog_uri": "catalogUri",
    "warehouse": "warehouse",
    "iceberg_namespace": "icebergNamespace",
    "iceberg_table_name": "icebergTableName",
    "branch": "branch",
    "snapshot_id": "snapshotId",
    "uri": "uri",
    "catalog_key": "catalogKey",
    "catalog_connection": "catalogConnection",
    "hop_namespace": "hopNamespace",
    "hop_name": "hopName",
}
LOAD_KEYS = {
    "last_success_at": "lastSuccessAt",
    "load_run_id": "loadRunId",
    "pipeline_name": "pipelineName",
    "duration_ms": "durationMs",
}


def facet(key: str, content: Json) -> Json:
    """`{key: facet}`, to be merged into a `facets` object. None values are left out."""
    schema = _SCHEMA_URLS.get(key) or f"{PRODUCER}:facets:{FORMAT_VERSION}:{key}"
    whole = {"_producer": PRODUCER, "_schemaURL": schema, **content}
    return {key: present(whole) if None in content.values() else whole}


def present(content: Json) -> Json:
    return {key: value for key, value in content.items() if value is not None}
