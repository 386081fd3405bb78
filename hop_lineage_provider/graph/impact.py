"""Everything downstream of a table or a column."""

import heapq
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.job import ColumnRef, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.columns import ColumnPath, Reached, column_path, directly_fed
from hop_lineage_provider.graph.index import consumers_of, index_of
from hop_lineage_provider.graph.pipelines import is_pipeline
from hop_lineage_provider.graph.semantic import SemanticItem, SemanticLayer


class Affected(NamedTuple):
    dataset: NodeKey
    #: None is the table as a whole.
    column: str | None
    #: In table steps.
    distance: int
    #: A value flows there, as opposed to only deciding a join, a filter or the order of loading.
    direct: bool
    layer: Layer
    #: For a table, the one before it on a shortest path.
    through: NodeKey | None = None


class AffectedItem(NamedTuple):
    """A measure, attribute or saved selection."""

    item: SemanticItem
    distance: int
    direct: bool


class AffectedPipeline(NamedTuple):
    """A pipeline or a workflow's action that reads something affected. It may write nothing."""

    job: Job
    distance: int


@dataclass(frozen=True)
class Impact:
    lineage: Lineage
    dataset: NodeKey
    column: str | None
    affected: tuple[Affected, ...]
    warnings: tuple[LineageWarning, ...]
    path: ColumnPath | None = None
    semantic: tuple[AffectedItem, ...] = ()
    pipelines: tuple[AffectedPipeline, ...] = ()


def table_impact(lineage: Lineage, table: NodeKey, semantic: SemanticLayer | None = None) -> Impact:
    semantic = semantic or SemanticLayer(lineage)
    fed = directly_fed(lineage, table)
    fed_tables = {column.dataset for column in fed}
    whole = list(_with_downstream(lineage, {table: 0}))
    affected = sorted(
        (one._replace(direct=one.dataset in fed_tables) for one in whole[1:]), key=_nearest_first
    )
    tables = {one.dataset: one.distance for one in whole}
    columns = {column: Reached(tables[column.dataset], True) for column in fed if column.dataset in tables}
    warnings = (*_load_warnings(lineage, affected), *lineage.warnings, *_doubts(semantic, tables))
    items = _items(semantic, columns, tables)
    readers = _pipelines(lineage, {}, tables)
    warnings += tuple(warning for one in readers for warning in one.job.warnings)
    return Impact(lineage, table, None, tuple(affected), tuple(dict.fromkeys(warnings)), None, items, readers)


def column_impact(lineage: Lineage, start: ColumnRef, semantic: SemanticLayer | None = None) -> Impact:
    """A load that names an affected column, or does not say which it uses, is affected as a whole."""
    semantic = semantic or SemanticLayer(lineage)
    path = column_path(lineage, start, Direction.DOWNSTREAM, semantic=semantic)
    affected = [
        Affected(*column, reached.distance, reached.direct, lineage.layer_of(column.dataset))
        for column, reached in path.columns.items()
        if column != start and column not in path.semantic
    ]
    failing = {table: reference.distance for table, reference in path.referenced_by.items()}
    whole = list(_with_downstream(lineage, failing | path.untraced))
    everything = sorted((*affected, *whole), key=_nearest_first)
    warnings = (*path.warnings, *_load_warnings(lineage, whole))
    if start not in path.semantic:
        warnings += _doubts(semantic, dict.fromkeys((start.dataset, *(one.dataset for one in everything))))
    columns = {start: path.columns[start]} if start in path.semantic else path.columns
    items = _items(semantic, columns, {one.dataset: one.distance for one in whole})
    readers = _pipelines(lineage, path.columns, {one.dataset: one.distance for one in whole})
    return Impact(lineage, *start, tuple(everything), tuple(dict.fromkeys(warnings)), path, items, readers)


def _pipelines(
    lineage: Lineage, columns: Mapping[ColumnRef, Reached], tables: Mapping[NodeKey, int]
) -> tuple[AffectedPipeline, ...]:
    """Those that read these columns, or anything of these tables. Nearest first."""
    index = index_of(lineage)
    if Layer.PIPELINE not in index.layers:
        return ()
    found = [(far, job) for table, far in tables.items() for job in index.consumers.get(table, ())]
    for column, (far, _) in columns.items():
        found += ((far, job) for job, _ in consumers_of(lineage, column))
        # One that writes nothing and names none of the table's columns may take them all.
        found += (
            (far, job)
            for job in index.consumers.get(column.dataset, ())
            if not job.outputs and all(one.dataset != column.dataset for one in job.referenced_columns)
        )
    nearest: dict[NodeKey, AffectedPipeline] = {}
    for far, job in sorted(found, key=lambda one: (one[0], one[1].key)):
        if is_pipeline(job):
            nearest.setdefault(job.key, AffectedPipeline(job, far + 1))
    return tuple(nearest.values())


def _with_downstream(lineage: Lineage, starts: Mapping[NodeKey, int]) -> Iterator[Affected]:
    """These tables, each at its distance, and all that are loaded from them. Nearest first."""
    index = index_of(lineage)
    pending: list[tuple[int, NodeKey, tuple[NodeKey, ...]]] = sorted(
        (far, key, ()) for key, far in starts.items()
    )
    seen = set()
    while pending:
        distance, table, before = heapq.heappop(pending)
        if table not in seen:
            seen.add(table)
            yield Affected(table, None, distance, False, lineage.layer_of(table), *before)
            for job in index.consumers.get(table, ()):
                for output in index.outputs_from(job, table):
                    heapq.heappush(pending, (distance + 1, output, (table,)))


def _items(
    semantic: SemanticLayer, columns: Mapping[ColumnRef, Reached], tables: Mapping[NodeKey, int]
) -> tuple[AffectedItem, ...]:
    """What reads these columns, or anything of these tables."""
    found: dict[ColumnRef, Reached] = {}

    def reach(item: ColumnRef, new: Reached) -> None:
        old = found.get(item, new)
        found[item] = Reached(min(old.distance, new.distance), old.direct or new.direct)

    def follow(sources: Mapping[ColumnRef, Reached]) -> None:
        for source, (distance, direct) in sources.items():
            for step in semantic.steps_from.get(source, ()):
                reach(step.target, Reached(distance + 1, direct and step.flow.direct))

    for table, distance in tables.items():
        for item in semantic.readers.get(table, ()):
            reach(item, Reached(distance + 1, False))
    follow(columns)
    follow(dict(found))
    items = (AffectedItem(semantic.items[item], *reached) for item, reached in found.items())
    return tuple(sorted(items, key=lambda one: (one.item.kind != "selection", not one.direct, str(one.item))))


def _load_warnings(lineage: Lineage, tables: list[Affected]) -> Iterator[LineageWarning]:
    return (w for one in tables for job in lineage.producers.get(one.dataset, ()) for w in job.warnings)


def _doubts(semantic: SemanticLayer, tables: Collection[NodeKey]) -> tuple[LineageWarning, ...]:
    return (*index_of(semantic.lineage).doubts_downstream_of(tables), *semantic.doubts_about(tables))


def _nearest_first(affected: Affected) -> tuple[int, str, str, str]:
    return affected.distance, affected.dataset.name, affected.dataset.namespace, affected.column or ""
