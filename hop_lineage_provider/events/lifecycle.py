"""Follows the drops and renames that other producers report.

Jobs read and write by name, so only a name that is gone in the end changes the graph. A table that is
swapped for a new one every night keeps its readers.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.names import NodeKey, job_key
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.reading import NEVER
from hop_lineage_provider.events.sightings import Removal, Sighting


def after_removals(jobs: list[Job], runs: Sequence[Sighting]) -> list[Job]:
    """`runs` are all that are known, since a job's earlier runs may have removed other tables."""
    if not any(run.removals for run in runs):
        return jobs
    removals = [one for run in _in_order(runs) for one in run.removals]
    gone = _gone(runs)
    names = {name: _last_name(name, gone) for name in gone}
    removed_by = {run.job.key: run.removals for run in _in_order(runs)}
    jobs = [_renamed(_without_statements(job, removed_by.get(job.key, ())), names) for job in jobs]
    moves = {(old, names.get(new, new)) for old, new in removals if new and old not in gone}
    jobs += [_move(old, new, jobs) for old, new in sorted(moves) if old != new]
    return _without_dropped(jobs, {name for name, new_name in gone.items() if new_name is None})


def _in_order(runs: Iterable[Sighting]) -> list[Sighting]:
    """Those that took effect. At one instant a removal comes first, so that in doubt a table stays."""
    done = (run for run in runs if run.complete or run.continuous)
    return sorted(done, key=lambda run: (run.job.exported_at or NEVER, not run.removals, run.run_id))


def _gone(runs: Sequence[Sighting]) -> dict[NodeKey, NodeKey | None]:
    """The names that nothing has used since their removal, each with its new name if it has one."""
    gone: dict[NodeKey, NodeKey | None] = {}
    for run in _in_order(runs):
        for key in (*(one.key for one in (*run.job.inputs, *run.job.outputs)), *run.declared):
            if key:
                gone.pop(key, None)
        gone.update(run.removals)
        for _, new_name in run.removals:
            if new_name:
                gone.pop(new_name, None)
    # An export's time is not a load's: what the models name will be there again.
    modelled = {one.key for run in runs if run.job.identity for one in (*run.job.inputs, *run.job.outputs)}
    return {name: new_name for name, new_name in gone.items() if name not in modelled}


def _last_name(name: NodeKey, gone: Mapping[NodeKey, NodeKey | None]) -> NodeKey:
    # Each step leads to a later removal, so there is no loop.
    while new_name := gone.get(name):
        name = new_name
    return name


def _without_statements(job: Job, removals: Collection[Removal]) -> Job:
    """A job that only drops or renames lists the tables, but moves no rows."""
    touched = {name for removal in removals for name in removal}
    if not touched or any(one.key not in touched for one in job.inputs):
        return job
    dropped = {name for name, new_name in removals if new_name is None}
    outputs = tuple(one for one in job.outputs if one.key not in dropped)
    if any(one.key not in touched for one in outputs):
        return replace(job, outputs=outputs)
    return replace(job, inputs=(), outputs=outputs, column_edges=())


def _renamed(job: Job, names: Mapping[NodeKey, NodeKey]) -> Job:
    def datasets(side: tuple[Dataset, ...]) -> tuple[Dataset, ...]:
        renamed = (replace(one, key=names.get(one.key, one.key)) for one in side)
        return tuple({one.key: one for one in renamed}.values())

    if not any(one.key in names for one in (*job.inputs, *job.outputs)):
        return job
    edges = tuple(edge.renamed(names) for edge in job.column_edges)
    return replace(job, inputs=datasets(job.inputs), outputs=datasets(job.outputs), column_edges=edges)


def _move(old: NodeKey, new: NodeKey, jobs: Sequence[Job]) -> Job:
    """The old name is in use again, as a staging table's is. Its rows went to the new one."""
    columns = dict.fromkeys(name for job in jobs for name in _columns(job, old))
    return Job(
        job_key(new.namespace, f"{old.name} (renamed to {new.name})"),
        (Dataset(old),),
        (Dataset(new),),
        tuple(ColumnEdge(ColumnRef(old, name), new, name, Flow.IDENTITY) for name in columns),
        traces_columns=bool(columns),
    )


def _columns(job: Job, table: NodeKey) -> Iterator[str]:
    yield from (column.name for one in job.outputs if one.key == table for column in one.columns)
    yield from (e.target_column for e in job.column_edges if e.target_dataset == table and e.target_column)


def _without_dropped(jobs: list[Job], dropped: set[NodeKey]) -> list[Job]:
    """A dropped table stays, marked, while rows went through it to something that is still there."""
    needed: set[NodeKey] = set()
    involved = [job for job in jobs if any(one.key in dropped for one in (*job.inputs, *job.outputs))]

    def is_live(job: Job) -> bool:
        return not job.outputs or any(one.key in needed or one.key not in dropped for one in job.outputs)

    while more := {one.key for job in involved if is_live(job) for one in job.inputs} & dropped - needed:
        needed |= more
    changed = {}
    for job in involved:
        outputs = tuple(one for one in job.outputs if one.key in needed or one.key not in dropped)
        inputs = job.inputs if is_live(job) else ()
        written = {one.key for one in outputs}
        marks = (
            LineageWarning("DATASET_DROPPED", f"{one.key.name} has been dropped.", table=one.key.name)
            for one in (*inputs, *outputs)
            if one.key in dropped
        )
        changed[job.key] = replace(
            job,
            inputs=inputs,
            outputs=outputs,
            column_edges=tuple(edge for edge in job.column_edges if edge.target_dataset in written),
            warnings=(*job.warnings, *marks),
        )
    return [changed.get(job.key, job) for job in jobs]
