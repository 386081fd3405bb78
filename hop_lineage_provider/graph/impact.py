"""Everything downstream of a table or a column."""

from dataclasses import dataclass
from typing import NamedTuple

import networkx

from hop_lineage_provider.core.job import ColumnRef
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.columns import ColumnPath, column_path, directly_fed
from hop_lineage_provider.graph.index import index_of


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


@dataclass(frozen=True)
class Impact:
    lineage: Lineage
    dataset: NodeKey
    column: str | None
    affected: tuple[Affected, ...]
    warnings: tuple[LineageWarning, ...]
    path: ColumnPath | None = None


def table_impact(lineage: Lineage, table: NodeKey) -> Impact:
    index = index_of(lineage)
    fed = directly_fed(lineage, table)
    downstream = _downstream(lineage, table, 0)
    affected = (one._replace(direct=one.dataset in fed) for one in downstream)
    own = (w for one in downstream for job in lineage.producers[one.dataset] for w in job.warnings)
    warnings = dict.fromkeys(
        (*own, *lineage.warnings, *index.doubts_downstream_of([table, *(one.dataset for one in downstream)]))
    )
    return Impact(lineage, table, None, tuple(sorted(affected, key=_nearest_first)), tuple(warnings))


def column_impact(lineage: Lineage, start: ColumnRef) -> Impact:
    path = column_path(lineage, start, Direction.DOWNSTREAM)
    affected = [
        Affected(
            column.dataset, column.column, reached.distance, reached.direct, lineage.layer_of(column.dataset)
        )
        for column, reached in path.columns.items()
        if column != start
    ]
    whole_tables: dict[NodeKey, Affected] = {}
    for table, distance in path.untraced.items():
        first = Affected(table, None, distance, False, lineage.layer_of(table))
        for one in () if table in whole_tables else (first, *_downstream(lineage, table, distance)):
            whole_tables.setdefault(one.dataset, one)
    everything = sorted((*affected, *whole_tables.values()), key=_nearest_first)
    return Impact(lineage, start.dataset, start.column, tuple(everything), path.warnings, path)


def _downstream(lineage: Lineage, table: NodeKey, distance: int) -> list[Affected]:
    steps, before = {table: distance}, {}
    found = []
    for source, target in networkx.bfs_edges(index_of(lineage).graph, table, sort_neighbors=sorted):
        if target.kind == "job":
            before[target] = source
        else:
            steps[target] = steps[before[source]] + 1
            found.append(
                Affected(target, None, steps[target], False, lineage.layer_of(target), before[source])
            )
    return found


def _nearest_first(affected: Affected) -> tuple[int, str, str, str]:
    return affected.distance, affected.dataset.name, affected.dataset.namespace, affected.column or ""
