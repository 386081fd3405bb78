"""Our types, and an event as entities of them."""

import json
from urllib.parse import quote, unquote

from hop_lineage_provider.core.names import Layer, NodeKey, dataset_key
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import items, pipeline_origin, text

TABLE = "hop_lineage_table"
JOB = "hop_lineage_job"
#: The job's whole event. Atlas's own types have no place for layers, aliases or column edges.
EVENT = "openLineageEvent"


def _optional(name: str, type_name: str = "string") -> Json:
    return {
        "name": name,
        "typeName": type_name,
        "cardinality": "LIST" if type_name.startswith("array") else "SINGLE",
        "isOptional": True,
        "isUnique": False,
        "isIndexable": False,
    }


TYPES: list[Json] = [
    {
        "name": TABLE,
        "typeVersion": "1.0",
        "superTypes": ["DataSet"],
        "attributeDefs": [_optional("namespace"), _optional("columnNames", "array<string>")],
    },
    {
        "name": JOB,
        "typeVersion": "1.0",
        "superTypes": ["Process"],
        "attributeDefs": [_optional(name) for name in ("namespace", "layer", "queryText", EVENT)],
    },
]


def qualified_name(namespace: str, name: str) -> str:
    return f"{name}@{quote(namespace, safe=':/')}"


def table_key(qualified: str) -> NodeKey:
    name, _, namespace = qualified.rpartition("@")
    return dataset_key(unquote(namespace), name)


def tables_of(event: Json) -> dict[str, Json]:
    """By qualified name. Only a table's writer knows all of its columns."""
    found = {}
    for side in ("inputs", "outputs"):
        for dataset in event[side]:
            attributes = _named(dataset)
            if side == "outputs":
                attributes["columnNames"] = [
                    one["name"] for one in items(dataset, "facets", "schema", "fields")
                ]
            found[attributes["qualifiedName"]] = {"typeName": TABLE, "attributes": attributes}
    return found


def process_of(event: Json) -> Json:
    """It names its tables by their unique attribute, so no placeholder id has to outlive a request."""
    job = event["job"]
    attributes = {
        **_named(job),
        "description": text(job, "facets", "documentation", "description"),
        "layer": Layer.PIPELINE.value
        if pipeline_origin(event)
        else text(event, "run", "facets", "hop_export", "modelLayer"),
        "queryText": text(job, "facets", "sql", "query"),
        EVENT: json.dumps(event, separators=(",", ":")),
    }
    ends = {
        side: [
            {"typeName": TABLE, "uniqueAttributes": {"qualifiedName": _named(one)["qualifiedName"]}}
            for one in event[side]
        ]
        for side in ("inputs", "outputs")
    }
    # Atlas keeps the old value of an attribute that is left out, so an empty one is sent as null.
    return {"typeName": JOB, "attributes": attributes, "relationshipAttributes": ends}


def _named(entry: Json) -> Json:
    namespace, name = entry["namespace"], entry["name"]
    return {"qualifiedName": qualified_name(namespace, name), "name": name, "namespace": namespace}
