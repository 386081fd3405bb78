"""What only other producers' events need: `lineage` facets, drops and renames, and unlike column names."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey, dataset_key, job_key
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.event import Event, Removal
from hop_lineage_provider.events.reading import NEVER


def as_declared(runs: Sequence[Event]) -> list[Job]:
    """Jobs as OpenLineage's `lineage` facets declare them.

    Everywhere else, each input of a job feeds each output. So a job whose outputs have different sources is
    split into parts, and data that one job hands to another becomes a dataset between them.
    """
    reads: dict[NodeKey, list[NodeKey]] = {}
    hands_over: set[NodeKey] = set()
    for run in runs:
        for target, sources in run.declared.items():
            named = [one or run.job.key for one in sources if one or (target and target.kind == "job")]
            hands_over.update(one for one in named if one.kind == "job")
            if target is None or target.kind == "job":
                reads.setdefault(target or run.job.key, []).extend(map(_data, named))
    unknown = sorted((reads.keys() | hands_over) - {run.job.key for run in runs})
    jobs: list[Job] = []
    for run in (*runs, *(Event(Job(key, traces_columns=False), "", True) for key in unknown)):
        job = run.job
        if job.foreign:
            # A column's source is an input, whether or not the event lists it.
            named = [edge.source.dataset for edge in job.column_edges]
            job = replace(job, inputs=_with(job.inputs, named))
        if job.key in reads or job.key in hands_over:
            handed = [_data(job.key)] if job.key in hands_over else []
            job = replace(
                job, inputs=_with(job.inputs, reads.get(job.key, ())), outputs=_with(job.outputs, handed)
            )
        jobs += _parts(run._replace(job=job), reads.get(job.key, [])) if run.declared else [job]
    return jobs


def with_job_whole(lineage: Lineage, name: str) -> Lineage:
    """For a question that starts from a job that was split: its parts as one job again."""
    parts = [job for key, job in lineage.jobs.items() if key.name.startswith(f"{name} [")]
    if not parts or any(key.name == name for key in lineage.jobs):
        return lineage
    jobs = dict(lineage.jobs)
    for one in parts:
        del jobs[one.key]
        key = job_key(one.key.namespace, name)
        known = jobs.get(key) or replace(one, key=key)
        jobs[key] = replace(
            known,
            inputs=tuple(dict.fromkeys(known.inputs + one.inputs)),
            outputs=tuple(dict.fromkeys(known.outputs + one.outputs)),
            column_edges=tuple(dict.fromkeys(known.column_edges + one.column_edges)),
            traces_columns=known.traces_columns and one.traces_columns,
        )
    return Lineage(jobs.values(), lineage.warnings, lineage.datasets.values())


def _parts(run: Event, own_sources: list[NodeKey]) -> Iterator[Job]:
    """One for each set of sources. An output of which nothing is declared has all the job's inputs."""
    job = run.job
    listed = [one.key for one in job.inputs]
    through_job = own_sources if None in run.declared else listed
    traced = {column.dataset for column in run.columns}
    targets = (key for key in run.declared if key and key.kind == "dataset")
    groups: dict[tuple[frozenset[NodeKey], bool], list[Dataset]] = {}
    for output in _with(job.outputs, targets):
        declared = run.declared.get(output.key, (None,) if output.key == _data(job.key) else listed)
        sources = {key for one in declared for key in ([_data(one)] if one else through_job)}
        sources.update(edge.source.dataset for edge in job.column_edges if edge.target_dataset == output.key)
        groups.setdefault((frozenset(sources), output.key in traced), []).append(output)
    # What feeds no output is still read, and the job fails without it.
    if (unused := frozenset(listed).difference(*(sources for sources, _ in groups))) or not groups:
        groups[unused, False] = []
    inputs = {one.key: one for one in job.inputs}
    labels: set[str] = set()
    for (feeding, traces_columns), outputs in groups.items():
        label = outputs[0].key.name if outputs else "reads"
        label = outputs[0].key.id if outputs and label in labels | {"reads"} else label
        labels.add(label)
        written = {one.key for one in outputs}
        yield replace(
            job,
            key=job.key if len(groups) == 1 else job_key(job.key.namespace, f"{job.key.name} [{label}]"),
            inputs=tuple(inputs.get(key) or Dataset(key) for key in sorted(feeding)),
            outputs=tuple(outputs),
            column_edges=tuple(edge for edge in job.column_edges if edge.target_dataset in written),
            traces_columns=traces_columns,
        )


def _data(node: NodeKey) -> NodeKey:
    return node if node.kind == "dataset" else dataset_key(node.namespace, f"{node.name} (result)")


def _with(datasets: tuple[Dataset, ...], keys: Iterable[NodeKey]) -> tuple[Dataset, ...]:
    known = {one.key for one in datasets}
    return (*datasets, *(Dataset(key) for key in dict.fromkeys(keys) if key not in known))


def after_removals(jobs: list[Job], runs: Sequence[Event]) -> list[Job]:
    """Follows drops and renames. `runs` are all that are known: a job's earlier runs may have removed others.

    Jobs read and write by name, so only a name that is gone in the end changes the graph. A table that is
    swapped for a new one every night keeps its readers.
    """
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


def _in_order(runs: Iterable[Event]) -> list[Event]:
    """Those that took effect. At one instant a removal comes first, so that in doubt a table stays."""
    done = (run for run in runs if run.complete or run.continuous)
    return sorted(done, key=lambda run: (run.job.exported_at or NEVER, not run.removals, run.run_id))


def _gone(runs: Sequence[Event]) -> dict[NodeKey, NodeKey | None]:
    """The names that nothing has used since their removal, each with its new name if it has one."""
    gone: dict[NodeKey, NodeKey | None] = {}
    for run in _in_order(runs):
        for key in filter(None, (*(one.key for one in (*run.job.inputs, *run.job.outputs)), *run.declared)):
            gone.pop(key, None)
        gone.update(run.removals)
        for _, new_name in run.removals:
            if new_name:
                gone.pop(new_name, None)
    # An export's time is not a load's: what the models name will be there again.
    modelled = {one.key for run in runs if not run.job.foreign for one in (*run.job.inputs, *run.job.outputs)}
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


def with_columns_matched(jobs: list[Job]) -> list[Job]:
    """Makes schemas and column lineage agree: a column that only lineage names exists. Our own jobs stay."""
    if not any(job.column_edges for job in jobs if job.foreign):
        return jobs
    spellings = _Spellings(jobs)
    return [spellings.applied(job) if job.foreign else job for job in jobs]


class _Spellings:
    """Names that differ in case are one column, unless a single schema or facet lists both."""

    def __init__(self, jobs: list[Job]) -> None:
        datasets = (one for job in jobs for one in (*job.inputs, *job.outputs) if one.symlinks)
        self._same = {
            key: min(one.key, *one.symlinks) for one in datasets for key in (one.key, *one.symlinks)
        }
        self._known: dict[NodeKey, dict[str, list[str]]] = {}
        for some in ([job for job in jobs if not job.foreign], [job for job in jobs if job.foreign]):
            for one in (*(o for job in some for o in job.outputs), *(i for job in some for i in job.inputs)):
                self._learn(one.key, (column.name for column in one.columns))
        self._in_lineage: dict[NodeKey, dict[str, None]] = {}
        named = [column for job in jobs if job.foreign for column in _named(job)]
        for dataset, name in named:
            self._of(dataset).setdefault(name.lower(), [name])
            self._in_lineage.setdefault(dataset, {})[self._spelt(dataset, name)] = None
        #: For a struct column, its fields (`address.zip`); for a field, the structs that hold it.
        self._overlapping: dict[ColumnRef, list[str]] = {}
        for dataset, known in self._known.items():
            for field in (name for alike in known.values() for name in alike if "." in name):
                holders = (field[:at].lower() for at, mark in enumerate(field) if mark == ".")
                for struct in (name for holder in holders for name in known.get(holder, ())):
                    self._overlapping.setdefault(ColumnRef(dataset, struct), []).append(field)
                    self._overlapping.setdefault(ColumnRef(dataset, field), []).append(struct)

    def applied(self, job: Job) -> Job:
        edges = (
            edge._replace(
                source=edge.source._replace(column=self._spelt(*edge.source)),
                target_column=edge.target_column and self._spelt(edge.target_dataset, edge.target_column),
            )
            for edge in job.column_edges
        )
        return replace(
            job,
            inputs=tuple(map(self._completed, job.inputs)),
            outputs=tuple(map(self._completed, job.outputs)),
            column_edges=tuple(dict.fromkeys(one for edge in edges for one in self._with_overlaps(edge))),
            warnings=tuple(dict.fromkeys((*job.warnings, *self._doubts(job)))),
        )

    def _with_overlaps(self, edge: ColumnEdge) -> Iterator[ColumnEdge]:
        """Reading a field reads a part of its struct, and reading a struct reads its fields."""
        yield edge
        dataset, name = edge.source
        flow = Flow.TRANSFORMATION if edge.flow is Flow.IDENTITY else edge.flow
        for other in self._overlapping.get(ColumnRef(self._same.get(dataset, dataset), name), ()):
            yield edge._replace(source=ColumnRef(dataset, other), flow=flow)

    def _of(self, dataset: NodeKey) -> dict[str, list[str]]:
        return self._known.setdefault(self._same.get(dataset, dataset), {})

    def _learn(self, dataset: NodeKey, names: Iterable[str]) -> None:
        listed: dict[str, list[str]] = {}
        for name in names:
            listed.setdefault(name.lower(), []).append(name)
        known = self._of(dataset)
        for folded, alike in listed.items():
            if len(alike) > len(known.get(folded, ())):
                known[folded] = alike

    def _spelt(self, dataset: NodeKey, name: str) -> str:
        alike = self._of(dataset).get(name.lower(), ())
        return alike[0] if len(alike) == 1 else name

    def _completed(self, dataset: Dataset) -> Dataset:
        listed = {
            (name := self._spelt(dataset.key, one.name)): one._replace(name=name) for one in dataset.columns
        }
        more = (Column(name) for name in self._in_lineage.get(dataset.key, ()) if name not in listed)
        return replace(dataset, columns=(*listed.values(), *more))

    def _doubts(self, job: Job) -> Iterator[LineageWarning]:
        for dataset, name in _named(job):
            alike = self._of(dataset)[name.lower()]
            if len(alike) > 1 and name not in alike:
                message = (
                    f"{job.key.name} names {dataset.name}.{name}, which may be {' or '.join(alike)}. "
                    "It is joined to neither."
                )
                yield LineageWarning("NAMES_DIFFER_IN_CASE", message, table=job.key.name, missing=name)


def _named(job: Job) -> Iterator[ColumnRef]:
    for edge in job.column_edges:
        yield edge.source
        if edge.target_column:
            yield ColumnRef(edge.target_dataset, edge.target_column)
