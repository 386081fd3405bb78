"""The tables and columns that reach no mart, report or other output."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Mark
from hop_lineage_provider.core.job import ColumnRef, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.index import index_of, no_column_lineage
from hop_lineage_provider.graph.semantic import SemanticLayer


class UnusedTable(NamedTuple):
    dataset: NodeKey
    layer: Layer
    #: False for a table that is used, but for `columns`.
    whole: bool
    columns: tuple[str, ...]
    #: The jobs that still read it, or one of those columns, and would fail without it.
    read_by: tuple[NodeKey, ...]
    #: On those columns.
    marks: tuple[Mark, ...]
    #: Warnings that may hide a reader of this table.
    doubts: tuple[LineageWarning, ...]


def outputs_of(lineage: Lineage, declared: Collection[NodeKey]) -> dict[NodeKey, str]:
    """The tables that are there to be read from outside, each with the reason."""
    index = index_of(lineage)
    # Nothing tells a pipeline's mart from its leftovers, until the team names one.
    assume = all(lineage.layer_of(key) is not Layer.PIPELINE for key in declared)
    found = dict.fromkeys(declared, "declared")
    for key, writers in lineage.producers.items():
        location, layer = lineage.datasets[key].location, lineage.layer_of(key)
        last = all(key in (one.key for one in job.outputs) for job in index.consumers.get(key, ()))
        if layer is Layer.DM:
            found.setdefault(key, "mart")
        elif any(job.foreign for job in writers):
            found.setdefault(key, "another tool's table")
        elif layer is Layer.PIPELINE and last and not (location and location.kind == "DATABASE"):
            found.setdefault(key, "file or service")
        elif layer is Layer.PIPELINE and last and assume:
            found.setdefault(key, "assumed")
    return found


def unused_tables(semantic: SemanticLayer, outputs: Collection[NodeKey]) -> list[UnusedTable]:
    """A column that only decides a join or a filter is used. So is all that a load may use."""
    lineage = semantic.lineage
    index = index_of(lineage)
    sinks = [job for job in lineage.jobs.values() if not job.outputs]
    tables = _used_tables(lineage, [*outputs, *semantic.readers, *(k for job in sinks for k in _read(job))])
    starts = [*semantic.steps_from, *(one for key in outputs for one in _columns(lineage, key))]
    columns = _used_columns(lineage, tables, starts, sinks)
    found = []
    for key, dataset in lineage.datasets.items():
        names = [one.name for one in dataset.columns if ColumnRef(key, one.name) not in columns]
        if names or key not in tables:
            readers, uses = index.consumers.get(key, []), index.uses_of(key)
            needing = (job for name in names for job in uses.get(name, ()))
            read_by = dict.fromkeys(needing if key in tables else (job.key for job in readers))
            marks = tuple(mark for mark in dataset.marks if mark.column in names)
            # A pipeline that is not understood may have outputs that nothing shows.
            leading = (j for j in readers if j.is_pipeline or any(one.key in tables for one in j.outputs))
            doubts = [warning for job in leading for warning in job.warnings]
            doubts += (*index.doubts_downstream_of([key]), *semantic.doubts_about([key]))
            layer, whole = lineage.layer_of(key), key not in tables
            found.append(
                UnusedTable(
                    key, layer, whole, tuple(names), tuple(read_by), marks, tuple(dict.fromkeys(doubts))
                )
            )
    found = _with_doubts_downstream(lineage, found)
    return sorted(found, key=lambda one: (not one.whole, list(Layer).index(one.layer), one.dataset.name))


def untraced_jobs(lineage: Lineage) -> Iterator[LineageWarning]:
    """All that these read counts as used, so more may be unused than is listed."""
    return (no_column_lineage(job) for job in lineage.jobs.values() if job.untraced_outputs)


def _with_doubts_downstream(lineage: Lineage, unused: list[UnusedTable]) -> list[UnusedTable]:
    """If a table may be used after all, so may those that it is loaded from."""
    index, tables = index_of(lineage), {one.dataset: one for one in unused}
    pending = [one.dataset for one in unused if one.doubts]
    for key in pending:
        for job in lineage.producers.get(key, ()):
            for read in index.inputs_for(job, key):
                if (earlier := tables.get(read)) and not earlier.doubts and job.key in earlier.read_by:
                    tables[read] = earlier._replace(doubts=tables[key].doubts)
                    pending.append(read)
    return list(tables.values())


def _used_tables(lineage: Lineage, pending: list[NodeKey]) -> set[NodeKey]:
    index, used = index_of(lineage), set()
    for key in pending:
        if key not in used:
            used.add(key)
            for job in lineage.producers.get(key, ()):
                pending += (*index.inputs_for(job, key), *(one.dataset for one in job.referenced_columns))
    return used


def _used_columns(
    lineage: Lineage, tables: Collection[NodeKey], pending: list[ColumnRef], sinks: list[Job]
) -> set[ColumnRef]:
    sources: dict[ColumnRef, list[ColumnRef]] = {}
    for job in lineage.jobs.values():
        for edge in job.column_edges:
            if edge.target_column is not None:
                sources.setdefault(ColumnRef(edge.target_dataset, edge.target_column), []).append(edge.source)
            elif edge.target_dataset in tables:
                pending.append(edge.source)
        if any(key in tables for key in job.untraced_outputs):
            pending += (one for key in _read(job) for one in _columns(lineage, key))
    for job in sinks:
        # One that names none of a table's columns may take them all.
        named = {one.dataset for one in job.referenced_columns}
        pending += job.referenced_columns
        pending += (one for key in _read(job) if key not in named for one in _columns(lineage, key))
    used = set()
    for column in pending:
        if column not in used:
            used.add(column)
            pending += sources.get(column, ())
    return used


def _read(job: Job) -> list[NodeKey]:
    return [*(one.key for one in job.inputs), *(one.dataset for one in job.referenced_columns)]


def _columns(lineage: Lineage, key: NodeKey) -> list[ColumnRef]:
    return [ColumnRef(key, one.name) for one in lineage.datasets[key].columns] if key in lineage else []
