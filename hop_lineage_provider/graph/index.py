"""The look-ups that questions about one lineage share, each built once and on first use."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple
from weakref import proxy

from hop_lineage_provider.core import codes
from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey, bare_name
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.naming import other_names
from hop_lineage_provider.graph.pipelines import Dependency, dependencies, is_pipeline

#: By name, pairs of such a name that a dataset goes by and that dataset's own key.
_Names = dict[str, list[tuple[NodeKey, NodeKey]]]


class Index:
    """Get one with `index_of`. The lineage keeps it, so it refers back to the lineage only weakly."""

    def __init__(self, lineage: Lineage) -> None:
        self._lineage: Lineage = proxy(lineage)
        self._uses: dict[NodeKey, dict[str, dict[NodeKey, list[ColumnEdge]]]] = {}
        self._dependencies: dict[NodeKey, list[Dependency]] = {}
        self._names: dict[str, _Names] = {}

    def before(self, key: NodeKey) -> list[NodeKey]:
        """A job's inputs, or the jobs that write a dataset."""
        job = self._lineage.jobs.get(key)
        return list({one.key: None for one in (job.inputs if job else self._lineage.producers.get(key, ()))})

    def after(self, key: NodeKey) -> list[NodeKey]:
        """A job's outputs, or the jobs that have a dataset as an input."""
        if job := self._lineage.jobs.get(key):
            return list({one.key: None for one in job.outputs})
        return [job.key for job in self.consumers.get(key, ()) if any(one.key == key for one in job.inputs)]

    def downstream_of(self, starts: Iterable[NodeKey]) -> set[NodeKey]:
        """Without the starts, unless another of them leads there."""
        found: set[NodeKey] = set()
        for start in starts:
            pending, seen = [start], {start}
            for key in pending:
                pending += (further := set(self.after(key)) - seen)
                seen |= further
            found.update(pending[1:])
        return found

    @cached_property
    def consumers(self) -> dict[NodeKey, list[Job]]:
        found: dict[NodeKey, list[Job]] = {}
        for job in self._lineage.jobs.values():
            # SQL may name a table in a part that its result does not use.
            named = (column.dataset for column in job.referenced_columns)
            for key in dict.fromkeys((*(dataset.key for dataset in job.inputs), *named)):
                found.setdefault(key, []).append(job)
        return found

    def dependencies(self, job: Job) -> list[Dependency]:
        """Empty for a job that is no pipeline."""
        if job.key not in self._dependencies and is_pipeline(job):
            self._dependencies[job.key] = dependencies(job)
        return self._dependencies.get(job.key, [])

    def outputs_from(self, job: Job, table: NodeKey) -> list[NodeKey]:
        """The job's outputs that depend on this input."""
        if len(job.outputs) > 1 and is_pipeline(job):
            return [one.target for one in self.dependencies(job) if one.source == table]
        return [output.key for output in job.outputs]

    def inputs_for(self, job: Job, table: NodeKey) -> list[NodeKey]:
        """The job's inputs that this output depends on."""
        read = [one.key for one in job.inputs]
        if len(job.outputs) > 1 and is_pipeline(job):
            needed = {one.source for one in self.dependencies(job) if one.target == table}
            return [key for key in read if key in needed]
        return read

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """Those worth offering as a filter: the models' unless there are only pipelines."""
        found = {job.layer for job in self._lineage.jobs.values()}
        if Layer.PIPELINE not in found:
            return Layer.SOURCE, Layer.DV, Layer.BV, Layer.DM
        return tuple(Layer) if found & {Layer.DV, Layer.BV, Layer.DM} else (Layer.SOURCE, Layer.PIPELINE)

    def uses_of(self, table: NodeKey) -> dict[str, dict[NodeKey, list[ColumnEdge]]]:
        """By column and by job, the edges that start there. A job that only names the column has none."""
        if table not in self._uses:
            found: dict[str, dict[NodeKey, list[ColumnEdge]]] = {}
            for job in self.consumers.get(table, ()):
                for edge in (edge for edge in job.column_edges if edge.source.dataset == table):
                    found.setdefault(edge.source.column, {}).setdefault(job.key, []).append(edge)
                for named in (one for one in job.referenced_columns if one.dataset == table):
                    found.setdefault(named.column, {}).setdefault(job.key, [])
            self._uses[table] = found
        return self._uses[table]

    @cached_property
    def stored_tables(self) -> dict[str, list[NodeKey]]:
        """By the bare name that they have in their database."""
        found: dict[str, list[NodeKey]] = {}
        for key, dataset in self._lineage.datasets.items():
            stored = dataset.location and dataset.location.table_name
            found.setdefault(bare_name(stored or key.name), []).append(key)
        return found

    @cached_property
    def datasets_by_record(self) -> dict[str, list[NodeKey]]:
        found: dict[str, list[NodeKey]] = {}
        for key, dataset in self._lineage.datasets.items():
            if dataset.location and dataset.location.catalog_key:
                found.setdefault(dataset.location.catalog_key, []).append(key)
        return found

    @cached_property
    def jobs_by_table(self) -> dict[str, list[Job]]:
        """By logical name, alias, and the last part of the job's name."""
        found: dict[str, list[Job]] = {}
        for job in self._lineage.jobs.values():
            own = job.identity.logical_name if job.identity else None
            names = (own, job.key.name.rpartition("/")[2], *(alias.logical_name for alias in job.aliases))
            for name in filter(None, dict.fromkeys(names)):
                found.setdefault(name, []).append(job)
        return found

    @cached_property
    def datasets_by_name(self) -> _Names:
        return _by_name(self._lineage.datasets.values())

    def datasets_named(self, name: str) -> list[tuple[NodeKey, NodeKey]]:
        """As in `datasets_by_name`, without working out the other names of every table."""
        if (ending := _ending(name)) not in self._names:
            if ending not in self._by_ending:
                return []
            self._names[ending] = _by_name(self._by_ending[ending])
        return self._names[ending].get(name, [])

    @cached_property
    def _by_ending(self) -> dict[str, list[Dataset]]:
        found: dict[str, list[Dataset]] = {}
        for key, dataset in self._lineage.datasets.items():
            place, names = dataset.location, {key.name}
            names.update([one.name for one in dataset.symlinks])
            if place and place.kind == "DATABASE" and place.table_name and not place.hop_name:
                names.add(place.table_name)
            else:
                names.update([one.name for one in other_names(dataset)])
            for ending in set(map(_ending, names)):
                found.setdefault(ending, []).append(dataset)
        return found

    @cached_property
    def job_namespaces(self) -> set[str]:
        return {key.namespace for key in self._lineage.jobs}

    def doubts_downstream_of(self, tables: Iterable[NodeKey]) -> tuple[LineageWarning, ...]:
        """Also of tables that read a namesake of these: it may be the same one, by another connection."""
        namesakes = (one for table in tables for one in self._unknown_tables.get(bare_name(table.name), ()))
        return (*self.downstream_doubts, *namesakes)

    @cached_property
    def _unknown_tables(self) -> dict[str, list[LineageWarning]]:
        found: dict[str, list[LineageWarning]] = {}
        for warning in (warning for job in self._lineage.jobs.values() for warning in job.warnings):
            if warning.code in codes.MISSES_TABLE and warning.missing:
                found.setdefault(bare_name(warning.missing), []).append(warning)
        return found

    @cached_property
    def downstream_doubts(self) -> tuple[LineageWarning, ...]:
        warnings = (warning for job in self._lineage.jobs.values() for warning in job.warnings)
        return tuple(dict.fromkeys(warning for warning in warnings if _hides_inputs(warning)))


def _by_name(datasets: Iterable[Dataset]) -> _Names:
    found: _Names = {}
    for dataset in datasets:
        for known_as in dict.fromkeys((dataset.key, *dataset.symlinks, *other_names(dataset))):
            found.setdefault(known_as.name, []).append((known_as, dataset.key))
    return found


def _ending(name: str) -> str:
    """What a table's names under both namings have in common."""
    return name.rpartition(".")[2].strip('"[]`').upper().casefold()


def stated_schema(dataset: Dataset) -> str:
    """In lower case, or empty. A model may have it as a part of the table's name."""
    location = dataset.location
    qualifier = (location.table_name or "" if location else dataset.key.name).rpartition(".")[0]
    return ((location and location.schema_name) or qualifier).lower()


def _hides_inputs(warning: LineageWarning) -> bool:
    # What such SQL misses is a variable, which may stand for a table or a whole subquery.
    return warning.code in codes.HIDES_INPUTS or (
        warning.code == "SQL_NOT_UNDERSTOOD" and bool(warning.missing)
    )


def index_of(lineage: Lineage) -> Index:
    return lineage.derived(Index)


class ColumnStep(NamedTuple):
    """One step of a column's path. An edge that decides rows gives a step to each column of its output."""

    source: ColumnRef
    target: ColumnRef
    flow: Flow
    job: NodeKey
    expression: str | None = None
    #: In a pipeline, in the order of the value's way.
    transforms: tuple[str, ...] = ()


class Consumer(NamedTuple):
    job: Job
    #: Empty if the load only names the column, and would fail without it.
    edges: list[ColumnEdge]


def consumers_of(lineage: Lineage, column: ColumnRef) -> list[Consumer]:
    """The loads that need the column. One that does not say which columns it uses is not among them."""
    uses = index_of(lineage).uses_of(column.dataset).get(column.column, {})
    return [Consumer(lineage.jobs[key], edges) for key, edges in uses.items()]


def loaded_elsewhere(lineage: Lineage, key: NodeKey) -> tuple[LineageWarning, ...]:
    home = lineage.datasets[key].elsewhere if key in lineage.datasets else None
    if home is None or key in lineage.producers:
        return ()
    message = f"{key.name} is loaded by {home.model_file}, outside these models; its inputs are missing."
    return (LineageWarning("LOADED_ELSEWHERE", message, home.model_file, key.name),)


def no_column_lineage(job: Job) -> LineageWarning:
    message = f"The job {job.key.name} does not say which columns it uses, so column paths stop there."
    return LineageWarning("NO_COLUMN_LINEAGE", message, table=job.key.name)
