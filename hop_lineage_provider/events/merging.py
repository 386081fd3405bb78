"""Many events, in any order and with repeats, as the jobs that are current."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.batches import Batch, Exports
from hop_lineage_provider.events.reading import NEVER, part, read_dataset, read_job, text

_NAMES_SHOWN = 5


class Sighting(NamedTuple):
    """What one event says about a job."""

    job: Job
    run_id: str
    complete: bool
    batch: Batch | None = None

    @classmethod
    def of(cls, event: object) -> "Sighting | None":
        job = read_job(event)
        if job is None:
            return None
        state = text(event, "eventType")
        run_id = text(event, "run", "runId") or str(job.exported_at)
        return cls(job, run_id, state in ("COMPLETE", None), Batch.of(event))


def read_event(event: object) -> Sighting | Dataset | None:
    """A DatasetEvent gives a dataset. None for what is no event."""
    return Sighting.of(event) or read_dataset(part(event, "dataset"))


def lineage_of(
    events: Collection[Sighting | Dataset],
    where: str,
    warnings: Iterable[LineageWarning] = (),
    *,
    one_per_job: bool = False,
) -> Lineage:
    """From all the events that a place holds, with what there is to doubt about them."""
    sightings = [one for one in events if isinstance(one, Sighting)]
    exports = Exports(((one.job, one.batch) for one in sightings if one.batch), one_per_job=one_per_job)
    left_behind = exports.left_behind()
    outdated = set(left_behind)
    jobs = [_as_outdated(job) if job.key in outdated else job for job in current_jobs(sightings)]
    doubts = [*warnings, *exports.unfinished(where), *near_duplicates(jobs)]
    if left_behind:
        names = some_of(key.name for key in left_behind)
        message = f"An older export left {names} in {where}. Their tables may no longer exist."
        doubts.append(LineageWarning("OLDER_EXPORT", message))
    # A reader's description of a table is otherwise passed over, but only it may know another name.
    linked = [Dataset(one.key, symlinks=one.symlinks) for job in jobs for one in job.inputs if one.symlinks]
    described = sorted((one for one in events if isinstance(one, Dataset)), key=repr)
    return Lineage(jobs, doubts, (*linked, *described))


def near_duplicates(jobs: Collection[Job]) -> Iterator[LineageWarning]:
    """Names are compared exactly, so a writer of `F_ORDERS` and a reader of `f_orders` do not meet."""
    written = {dataset.key for job in jobs for dataset in job.outputs}
    folded = {(key.namespace.lower(), key.name.lower()): key for key in sorted(written)}
    for key in sorted({dataset.key for job in jobs for dataset in job.inputs} - written):
        if twin := folded.get((key.namespace.lower(), key.name.lower())):
            message = (
                f"{key.id} is read and {twin.id} is written. They differ only in case, and are not joined."
            )
            yield LineageWarning("NAMES_DIFFER_IN_CASE", message)


def some_of(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - _NAMES_SHOWN} more" if len(listed) > _NAMES_SHOWN else ""
    return ", ".join(listed[:_NAMES_SHOWN]) + more


def current_jobs(sightings: Iterable[Sighting]) -> list[Job]:
    """The events of one run add up. Of a job's runs, the latest complete one that names datasets counts."""
    runs: dict[NodeKey, dict[str, list[Sighting]]] = {}
    for sighting in sightings:
        runs.setdefault(sighting.job.key, {}).setdefault(sighting.run_id, []).append(sighting)
    return [_whole_run(max(by_run.values(), key=_merit)) for _, by_run in sorted(runs.items())]


def _as_outdated(job: Job) -> Job:
    message = f"{job.key.name} is from an older export; the latest one of its group does not have it."
    return replace(job, warnings=(*job.warnings, LineageWarning("OLDER_EXPORT", message)))


def _merit(run: Sequence[Sighting]) -> tuple[bool, bool, datetime, str]:
    return (
        any(one.job.inputs or one.job.outputs for one in run),
        any(one.complete for one in run),
        max(one.job.exported_at or NEVER for one in run),
        run[0].run_id,
    )


def _whole_run(run: Sequence[Sighting]) -> Job:
    if len(run) == 1:
        return run[0].job
    jobs = [one.job for one in sorted(run, key=_recency, reverse=True)]
    single_valued = (
        "identity",
        "aliases",
        "query",
        "description",
        "exported_load",
        "traces_columns",
    )
    return replace(
        jobs[0],
        inputs=_datasets(dataset for job in jobs for dataset in job.inputs),
        outputs=_datasets(dataset for job in jobs for dataset in job.outputs),
        column_edges=tuple(dict.fromkeys(edge for job in jobs for edge in job.column_edges)),
        referenced_columns=tuple(dict.fromkeys(one for job in jobs for one in job.referenced_columns)),
        warnings=tuple(dict.fromkeys(warning for job in jobs for warning in job.warnings)),
        **{name: value for name in single_valued for job in reversed(jobs) if (value := getattr(job, name))},
    )


def _recency(sighting: Sighting) -> tuple[datetime, bool, list[NodeKey]]:
    job = sighting.job
    return job.exported_at or NEVER, sighting.complete, [one.key for one in (*job.inputs, *job.outputs)]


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
