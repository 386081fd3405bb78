"""Makes other producers' schemas and column lineage agree on which columns there are, and on their case."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning


def with_columns_matched(jobs: list[Job]) -> list[Job]:
    """A column that only lineage names exists. Our own jobs stay as they are."""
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
        columns = {name: Column(name) for name in self._in_lineage.get(dataset.key, ())}
        listed = {
            (name := self._spelt(dataset.key, one.name)): one._replace(name=name) for one in dataset.columns
        }
        more = (column for name, column in columns.items() if name not in listed)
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
