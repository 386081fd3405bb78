"""A table's real load as OpenLineage events."""

import uuid
from dataclasses import replace

from hop_lineage_provider.core.job import ExportedLoad, Job
from hop_lineage_provider.events.facets import FORMAT_VERSION, Json, facet
from hop_lineage_provider.events.writing import job_event
from hop_lineage_provider.ops.records import TableLoad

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
    if load.rows_inserted is not None:
        for output in end["outputs"]:
            output["outputFacets"] = facet("outputStatistics", {"rowCount": load.rows_inserted})
    return start, end


def _failure(load: TableLoad, failed_steps: tuple[str, ...]) -> str:
    pipelines = [pipeline.name for pipeline in load.pipelines if pipeline.errors != 0]
    count = {None: "errors", 1: "1 error"}.get(load.errors, f"{load.errors} errors")
    steps = f", at {', '.join(failed_steps)}" if failed_steps else ""
    return f"Hop recorded {count} in {', '.join(pipelines)}{steps}. Its log has the cause."
