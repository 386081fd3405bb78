"""A job as an OpenLineage RunEvent.

Events are plain dictionaries, which is many times faster than building openlineage-python's classes.
The tests hold them to those classes, which are generated from the OpenLineage schemas.
"""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from hop_lineage_provider.core.dataset import Dataset, Location
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, ExportedLoad, Job
from hop_lineage_provider.events.facets import (
    CATALOG_TAG,
    FORMAT_VERSION,
    IDENTITY_KEYS,
    LOAD_KEYS,
    LOCATION_KEYS,
    PRODUCER,
    RUN_EVENT_SCHEMA,
    UNKNOWN_TYPE,
    Json,
    facet,
    present,
)
from hop_lineage_provider.ops.records import TableLoad


def export_events(jobs: Iterable[Job], export_run_id: str) -> Iterator[Json]:
    """One COMPLETE event for each job. They are made as they are asked for: together they are large."""
    now = datetime.now(UTC)
    return (job_event(job, now, str(uuid.uuid4()), export_run_id) for job in jobs)


def job_event(job: Job, time: datetime, run_id: str, export_run_id: str | None = None) -> Json:
    return {
        "eventType": "COMPLETE",
        "eventTime": time.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z"),
        "producer": PRODUCER,
        "schemaURL": RUN_EVENT_SCHEMA,
        "run": {"runId": run_id, "facets": _run_facets(job, export_run_id)},
        "job": {"namespace": job.key.namespace, "name": job.key.name, "facets": _job_facets(job)},
        "inputs": [_dataset(dataset) for dataset in job.inputs],
        "outputs": [_dataset(dataset, _column_lineage(job, dataset)) for dataset in job.outputs],
    }


def _run_facets(job: Job, export_run_id: str | None) -> Json:
    facets: Json = {}
    if job.identity:
        identity = _by_keys(job.identity, IDENTITY_KEYS)
        identity.update(modelLayer=str(job.identity.layer), exportRunId=export_run_id)
        facets |= facet("hop_export", identity)
    if job.exported_load:
        facets |= facet("hop_ops", _by_keys(job.exported_load, LOAD_KEYS))
    aliases = [
        {"modelLayer": str(alias.layer), "modelName": alias.model_name, "logicalName": alias.logical_name}
        for alias in job.aliases
    ]
    # Two outputs may have a column of one name, so several are described one by one.
    each = [
        {"namespace": one.key.namespace, "name": one.key.name, "columns": _details(one)}
        for one in job.outputs
    ]
    # Hop takes every `hop_export` for a model table's, so a pipeline says here whose it is.
    origin = {**job.origin._asdict(), "kind": str(job.origin.kind)}
    origin |= {"projectKey": job.project_key, "exportRunId": export_run_id}
    warnings = [warning.to_json() for warning in job.warnings]
    return facets | facet(
        "hop_lineage",
        {
            "version": FORMAT_VERSION,
            "aliases": aliases,
            "origin": present(origin) if job.identity is None and not job.foreign else None,
            "columns": each[0]["columns"] if len(each) == 1 else {},
            "outputs": each if len(each) > 1 else None,
            "warnings": warnings,
            "materialization": job.query and job.query.materialization,
            "runBy": [one._asdict() for one in job.run_by] or None,
            "loadSettings": [one._asdict() for one in job.load_settings] or None,
            "referencedColumns": [_field(column) for column in job.referenced_columns] or None,
        },
    )


def _details(output: Dataset) -> Json:
    return {
        column.name: present({"expression": column.expression, "role": column.role, "size": column.size})
        for column in output.columns
    }


def _job_facets(job: Job) -> Json:
    job_type = str(job.origin.kind) if job.is_pipeline else "MODEL"
    facets = facet("jobType", {"processingType": "BATCH", "integration": "HOP", "jobType": job_type})
    if job.description:
        facets |= facet("documentation", {"description": job.description})
    if job.query:
        facets |= facet("sql", {"query": job.query.text, "dialect": job.query.dialect})
    return facets


def _dataset(dataset: Dataset, more: Json | None = None) -> Json:
    facets: Json = {}
    if dataset.columns:
        fields = [{"name": column.name, "type": column.type or UNKNOWN_TYPE} for column in dataset.columns]
        facets |= facet("schema", {"fields": fields})
    facets |= more or {}
    if location := dataset.location:
        if location.uri:
            facets |= facet("dataSource", {"name": _source_name(location), "uri": location.uri})
        facets |= facet("hop_location", _by_keys(location, LOCATION_KEYS))
    if dataset.symlinks:
        names = [{"namespace": key.namespace, "name": key.name, "type": "TABLE"} for key in dataset.symlinks]
        facets |= facet("symlinks", {"identifiers": names})
    if dataset.tags or dataset.marks:
        tags = [{"key": tag, "value": "true", "source": CATALOG_TAG} for tag in dataset.tags]
        tags += (
            {"key": one.name, "value": one.form, "source": str(one.source), "field": one.column}
            for one in dataset.marks
        )
        facets |= facet("tags", {"tags": tags})
    if home := dataset.elsewhere:
        model = {"modelLayer": str(home.layer), "modelFile": home.model_file, "tableType": home.table_type}
        facets |= facet("hop_lineage", {"version": FORMAT_VERSION, "loadedBy": model})
    return {"namespace": dataset.key.namespace, "name": dataset.key.name, "facets": facets}


def _source_name(location: Location) -> str:
    return location.connection_name or ("catalog" if location.kind == "UNKNOWN" else location.kind)


def _column_lineage(job: Job, output: Dataset) -> Json:
    if not job.traces_columns:
        return {}
    by_target: dict[str | None, dict[ColumnRef, list[ColumnEdge]]] = {}
    for edge in job.column_edges:
        if edge.target_dataset == output.key:
            by_target.setdefault(edge.target_column, {}).setdefault(edge.source, []).append(edge)
    fields = {
        column.name: {"inputFields": _inputs(by_target.get(column.name, {}))} for column in output.columns
    }
    return facet("columnLineage", {"fields": fields, "dataset": _inputs(by_target.get(None, {}))})


def _inputs(by_source: Mapping[ColumnRef, list[ColumnEdge]]) -> list[Json]:
    return [
        {**_field(source), "transformations": [_transformation(edge) for edge in edges]}
        for source, edges in by_source.items()
    ]


def _field(column: ColumnRef) -> Json:
    return {"namespace": column.dataset.namespace, "name": column.dataset.name, "field": column.column}


def _transformation(edge: ColumnEdge) -> Json:
    content: Json = {
        "type": "DIRECT" if edge.flow.direct else "INDIRECT",
        "subtype": str(edge.flow),
        "masking": edge.masking,
    }
    if edge.transforms:
        content["hopTransforms"] = list(edge.transforms)
    return {**content, "description": edge.expression} if edge.expression else content


def _by_keys(value: object, keys: Mapping[str, str]) -> Json:
    return {key: getattr(value, attribute) for attribute, key in keys.items()}


_RUNS = uuid.UUID("0b9e7c52-83a4-4f0d-b6f1-5d2c7e4a9138")


def load_run_id(job: Job, load: TableLoad) -> str:
    """The same whenever that load is sent. Backends hold runs under these ids, so the recipe is fixed."""
    return str(uuid.uuid5(_RUNS, "\n".join((load.run.id, job.key.namespace, job.key.name))))


def exported_load(load: TableLoad) -> ExportedLoad:
    longest = max(load.pipelines, key=lambda pipeline: pipeline.duration_ms or 0)
    finished_at = load.finished_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return ExportedLoad(load.duration_ms, finished_at, load.run.id, longest.name)


def load_events(job: Job, load: TableLoad, failed_steps: tuple[str, ...] = ()) -> tuple[Json, Json]:
    """START, then COMPLETE or FAIL.

    Both carry the job's whole lineage, since Marquez takes edges, fields and identity from the latest event.
    """
    run_id = load_run_id(job, load)
    start = job_event(replace(job, exported_load=None), load.started_at, run_id)
    stamp = None if load.failed else exported_load(load)
    end = job_event(replace(job, exported_load=stamp), load.finished_at, run_id)
    start["eventType"], end["eventType"] = "START", "FAIL" if load.failed else "COMPLETE"

    run = {"version": FORMAT_VERSION, "loadRunId": load.run.id, "executionId": load.run.wave}
    run["workflowName"] = load.run.workflow
    figures = {
        "durationMs": load.duration_ms,
        "approximate": load.approximate,
        "rowsRead": load.rows_read,
        "rowsInserted": load.rows_inserted,
        "rowCountsAreLowerBounds": True,
        "errors": load.errors,
    }
    start["run"]["facets"] |= facet("hop_load", run)
    end["run"]["facets"] |= facet("hop_load", run | figures)
    if load.failed:
        error = {"message": _failure(load, failed_steps), "programmingLanguage": "JAVA"}
        end["run"]["facets"] |= facet("errorMessage", error)
    # The count is the whole load's, and cannot be shared out among several outputs.
    if load.rows_inserted is not None and len(job.outputs) == 1:
        end["outputs"][0]["outputFacets"] = facet("outputStatistics", {"rowCount": load.rows_inserted})
    return start, end


def _failure(load: TableLoad, failed_steps: tuple[str, ...]) -> str:
    pipelines = [pipeline.name for pipeline in load.pipelines if pipeline.errors != 0]
    count = {None: "errors", 1: "1 error"}.get(load.errors, f"{load.errors} errors")
    steps = f", at {', '.join(failed_steps)}" if failed_steps else ""
    return f"Hop recorded {count} in {', '.join(pipelines)}{steps}. Its log has the cause."
