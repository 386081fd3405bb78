"""Many events, in any order and with repeats, as the jobs that are current."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby

from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.events.batches import Exports
from hop_lineage_provider.events.event import Event
from hop_lineage_provider.events.foreign import after_removals, as_declared, with_columns_matched
from hop_lineage_provider.events.reading import NEVER
from hop_lineage_provider.ops.clock import CLOCK_DRIFT, ZONE_REACH


def read_event(event: object) -> Event | None:
    """None for what is no event."""
    return Event.of(event)


def lineage_of(
    events: Collection[Event],
    where: str,
    warnings: Iterable[LineageWarning] = (),
    *,
    one_per_job: bool = False,
) -> Lineage:
    """From all the events that a place holds, with what there is to doubt about them."""
    exports = Exports(((one.job, one.batch) for one in events if one.batch), one_per_job=one_per_job)
    left_behind = exports.left_behind()
    outdated = set(left_behind)
    jobs, described = current_graph(events)
    jobs = [as_outdated(job) if job.key in outdated else job for job in jobs]
    doubts = [*warnings, *exports.unfinished(where), *near_duplicates(jobs)]
    if left_behind:
        names = some_of(key.name for key in left_behind)
        message = f"An older export left {names} in {where}. Their tables may no longer exist."
        doubts.append(LineageWarning("OLDER_EXPORT", message))
    # A reader's description of a table is otherwise passed over, but only it may know another name.
    linked = [Dataset(one.key, symlinks=one.symlinks) for job in jobs for one in job.inputs if one.symlinks]
    return Lineage(jobs, doubts, (*linked, *described))


def current_jobs(events: Iterable[Event]) -> list[Job]:
    by_job = [list(runs.values()) for _, runs in sorted(_runs(events).items())]
    current = [_with_listed_columns(_current(runs)) for runs in by_job]
    removes = any(one.removals for runs in by_job for run in runs for one in run)
    every_run = [_whole_run(run) for runs in by_job for run in runs] if removes else []
    return with_columns_matched(after_removals(as_declared(current), every_run))


def current_graph(events: Collection[Event]) -> tuple[list[Job], list[Dataset]]:
    """The current jobs, and the datasets that a DatasetEvent describes without naming a source."""
    jobs = current_jobs(events)
    definitions = {one.job.key for one in events if one.describes_dataset}
    bare = {job.key for job in jobs if job.key in definitions and not job.inputs}
    described = [one for job in jobs if job.key in bare for one in job.outputs]
    return [job for job in jobs if job.key not in bare], described


def current_run(events: Iterable[Event]) -> Event:
    """Of the events of one job."""
    return _current(list(_runs(events).popitem()[1].values()))


def near_duplicates(jobs: Collection[Job]) -> Iterator[LineageWarning]:
    """Names are compared exactly, so a writer of `F_ORDERS` and a reader of `f_orders` do not meet."""
    written = {dataset.key for job in jobs for dataset in job.outputs}
    folded = {(key.namespace.lower(), key.name.lower()): key for key in sorted(written)}
    others = [job for job in jobs if not job.is_pipeline]
    without_pipelines = {dataset.key for job in others for dataset in (*job.inputs, *job.outputs)}
    beside_models = any(job.identity for job in others)
    for key in sorted({dataset.key for job in jobs for dataset in job.inputs} - written):
        if twin := folded.get((key.namespace.lower(), key.name.lower())):
            message = (
                f"{key.id} is read and {twin.id} is written. They differ only in case, and are not joined."
            )
            advisory = beside_models and not {key, twin} <= without_pipelines
            yield LineageWarning("NAMES_DIFFER_IN_CASE", message, advisory=advisory or None)


def as_outdated(job: Job) -> Job:
    message = f"{job.key.name} is from an older export; a later one does not have it."
    warnings = (*job.warnings, LineageWarning("OLDER_EXPORT", message))
    return replace(job, warnings=tuple(dict.fromkeys(warnings)))


def _runs(events: Iterable[Event]) -> dict[NodeKey, dict[str, list[Event]]]:
    runs: dict[NodeKey, dict[str, list[Event]]] = {}
    for event in events:
        runs.setdefault(event.job.key, {}).setdefault(event.run_id, []).append(event)
    return runs


def _current(runs: Sequence[Sequence[Event]]) -> Event:
    """The events of one run add up. Of a job's runs, the latest complete one that names datasets counts."""
    if not runs[0][0].describes_dataset:
        return _whole_run(runs[0]) if len(runs) == 1 else _best(runs)
    # Each DatasetEvent replaces the facets that it has, and leaves the others.
    events = sorted((one for run in runs for one in run), key=_recency, reverse=True)
    latest = next((one for one in events if one.declared or one.columns), events[0])
    outputs = _datasets(dataset for one in events for dataset in one.job.outputs)
    return latest._replace(job=replace(latest.job, outputs=outputs))


def _best(runs: Sequence[Sequence[Event]]) -> Event:
    """A run that is stamped far in the future would hide all later ones, so it comes last."""
    now = datetime.now(UTC)
    running = (run for run in runs if not any(one.complete or one.failed for one in run))
    last_heard = max((time for run in running for time in _times(run) if time <= now), default=NEVER)

    def merit(run: Sequence[Event]) -> tuple[bool, bool, bool, datetime, str]:
        times = _times(run)
        continuous = any(one.continuous for one in run)
        ended = any(one.complete or one.failed for one in run)
        return (
            any(one.job.inputs or one.job.outputs or one.declared for one in run),
            # A stream's run that ended gives way to one that went on running.
            not (ended and last_heard > min(times)) if continuous else any(one.complete for one in run),
            max(times) <= now + ZONE_REACH,
            # A stream counts from its start: the run that it replaces may end later.
            min(times) if continuous else max(times),
            run[0].run_id,
        )

    best = _whole_run(max(runs, key=merit))
    if (latest := max(time for run in runs for time in _times(run))) <= now + CLOCK_DRIFT:
        return best
    message = f"A run of {best.job.key.name} is stamped {latest:%Y-%m-%d %H:%M %Z}, in the future."
    return best._replace(
        job=replace(best.job, warnings=(*best.job.warnings, LineageWarning("CLOCK_AHEAD", message)))
    )


def _times(run: Sequence[Event]) -> list[datetime]:
    return [one.job.exported_at or NEVER for one in run]


def _with_listed_columns(run: Event) -> Event:
    """Each output gets the columns that its lineage lists and its schema lacks."""
    if not run.columns:
        return run
    outputs = {one.key: one for one in run.job.outputs}
    for key, columns in groupby(run.columns, key=lambda column: column.dataset):
        output = outputs.get(key) or Dataset(key)
        known = {column.name.lower() for column in output.columns}
        more = (Column(name) for _, name in dict.fromkeys(columns) if name.lower() not in known)
        outputs[key] = replace(output, columns=(*output.columns, *more))
    return run._replace(job=replace(run.job, outputs=tuple(outputs.values())))


def _whole_run(run: Sequence[Event]) -> Event:
    if len(run) == 1:
        return run[0]
    latest_first = sorted(run, key=_recency, reverse=True)
    declared: dict[NodeKey | None, tuple[NodeKey | None, ...]] = {}
    for target, sources in (entry for one in latest_first for entry in one.declared.items()):
        declared[target] = tuple(dict.fromkeys((*declared.get(target, ()), *sources)))
    return latest_first[0]._replace(
        job=_whole_job([one.job for one in latest_first]),
        complete=any(one.complete for one in run),
        continuous=any(one.continuous for one in run),
        declared=declared,
        removals=tuple(dict.fromkeys(removal for one in latest_first[::-1] for removal in one.removals)),
        columns=tuple(dict.fromkeys(column for one in latest_first for column in one.columns)),
    )


def _whole_job(jobs: Sequence[Job]) -> Job:
    single_valued = (
        "identity",
        "aliases",
        "query",
        "description",
        "exported_load",
        "traces_columns",
        "run_by",
        "project_key",
        "load_settings",
    )
    return replace(
        jobs[0],
        inputs=_datasets(dataset for job in jobs for dataset in job.inputs),
        outputs=_datasets(dataset for job in jobs for dataset in job.outputs),
        column_edges=tuple(dict.fromkeys(edge for job in jobs for edge in job.column_edges)),
        referenced_columns=tuple(dict.fromkeys(one for job in jobs for one in job.referenced_columns)),
        warnings=tuple(dict.fromkeys(warning for job in jobs for warning in job.warnings)),
        origin=next((job.origin for job in jobs if not job.foreign), jobs[0].origin),
        **{name: value for name in single_valued for job in reversed(jobs) if (value := getattr(job, name))},
    )


def _recency(event: Event) -> tuple[datetime, bool, list[NodeKey]]:
    job = event.job
    return job.exported_at or NEVER, event.complete, [one.key for one in (*job.inputs, *job.outputs)]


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
