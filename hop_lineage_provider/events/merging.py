"""Many events, in any order and with repeats, as the jobs that are current."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.events.reading import read_job, text

_NEVER = datetime.min.replace(tzinfo=UTC)


class Sighting(NamedTuple):
    """What one event says about a job."""

    job: Job
    run_id: str
    complete: bool

    @classmethod
    def of(cls, event: object) -> "Sighting | None":
        job = read_job(event)
        if job is None:
            return None
        state = text(event, "eventType")
        return cls(job, text(event, "run", "runId") or str(job.exported_at), state in ("COMPLETE", None))


def current_jobs(sightings: Iterable[Sighting]) -> list[Job]:
    """The events of one run add up. Of a job's runs, the latest complete one that names datasets counts."""
    runs: dict[NodeKey, dict[str, list[Sighting]]] = {}
    for sighting in sightings:
        runs.setdefault(sighting.job.key, {}).setdefault(sighting.run_id, []).append(sighting)
    return [_whole_run(max(by_run.values(), key=_merit)) for _, by_run in sorted(runs.items())]


def _merit(run: Sequence[Sighting]) -> tuple[bool, bool, datetime, str]:
    return (
        any(one.job.inputs or one.job.outputs for one in run),
        any(one.complete for one in run),
        max(one.job.exported_at or _NEVER for one in run),
        run[0].run_id,
    )


def _whole_run(run: Sequence[Sighting]) -> Job:
    if len(run) == 1:
        return run[0].job
    latest_first = sorted(run, key=lambda one: (one.job.exported_at or _NEVER, one.complete), reverse=True)
    jobs = [one.job for one in latest_first]
    single_valued = (
        "identity",
        "aliases",
        "query",
        "description",
        "warnings",
        "exported_load",
        "traces_columns",
    )
    return replace(
        jobs[0],
        inputs=_datasets(dataset for job in jobs for dataset in job.inputs),
        outputs=_datasets(dataset for job in jobs for dataset in job.outputs),
        column_edges=tuple(dict.fromkeys(edge for job in jobs for edge in job.column_edges)),
        **{name: value for name in single_valued for job in reversed(jobs) if (value := getattr(job, name))},
    )


def _datasets(latest_first: Iterable[Dataset]) -> tuple[Dataset, ...]:
    found: dict[NodeKey, Dataset] = {}
    for dataset in latest_first:
        known = found.setdefault(dataset.key, dataset)
        found[dataset.key] = replace(
            known,
            columns=known.columns or dataset.columns,
            location=known.location or dataset.location,
            symlinks=known.symlinks or dataset.symlinks,
        )
    return tuple(dataset for _, dataset in sorted(found.items()))
