"""Follows one column upstream to where its value comes from, or downstream to all that depends on it."""

import difflib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.errors import SeedNotFoundError
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.doubts import loaded_elsewhere, no_column_lineage
from hop_lineage_provider.graph.index import index_of


class Step(NamedTuple):
    """A column edge between two named columns. One that decides rows is a step to each output column."""

    source: ColumnRef
    target: ColumnRef
    flow: Flow
    job: NodeKey
    expression: str | None = None


class Reached(NamedTuple):
    #: In table steps.
    distance: int
    #: Some path to it is DIRECT all the way.
    direct: bool


@dataclass(frozen=True)
class ColumnPath:
    start: ColumnRef
    direction: Direction
    #: The start too, at distance 0.
    columns: dict[ColumnRef, Reached]
    steps: tuple[Step, ...]
    #: Tables that may depend on the column, through a job that does not say which columns it uses.
    untraced: dict[NodeKey, int]
    warnings: tuple[LineageWarning, ...]


def find_column(lineage: Lineage, dataset: NodeKey, name: str, where: str) -> ColumnRef:
    """The exact name, else the only one that differs from it in letter case alone."""
    names = (
        [column.name for column in lineage.datasets[dataset].columns] if dataset in lineage.datasets else []
    )
    alike = [known for known in names if known.lower() == name.lower()]
    if name in names or len(alike) == 1:
        return ColumnRef(dataset, name if name in names else alike[0])
    close = alike or difflib.get_close_matches(name, names, 5) or names[:20]
    hint = f"That table has: {', '.join(close)}." if close else "That table's columns are not known."
    raise SeedNotFoundError(f"The column {dataset.name}.{name}", where, hint=hint)


def column_of(lineage: Lineage, reference: ColumnRef) -> Column:
    dataset = lineage.datasets.get(reference.dataset)
    columns = dataset.columns if dataset else ()
    return next((column for column in columns if column.name == reference.column), Column(reference.column))


def column_path(
    lineage: Lineage, start: ColumnRef, direction: Direction = Direction.UPSTREAM, *, indirect: bool = True
) -> ColumnPath:
    walk = _Walk(lineage, indirect)
    sides = [Direction.UPSTREAM, Direction.DOWNSTREAM] if direction is Direction.BOTH else [direction]
    columns: dict[ColumnRef, Reached] = {}
    for side in sides:
        columns = walk.reach(start, side) | columns
    warnings = (*walk.warnings, *lineage.warnings)
    if direction is not Direction.UPSTREAM:
        warnings += index_of(lineage).doubts_downstream_of(
            dict.fromkeys(column.dataset for column in columns)
        )
    return ColumnPath(
        start, direction, columns, tuple(walk.steps), walk.untraced, tuple(dict.fromkeys(warnings))
    )


def directly_fed(lineage: Lineage, table: NodeKey) -> set[NodeKey]:
    """The tables into which some value of this one flows."""
    walk = _Walk(lineage, indirect=False)
    starts = [ColumnRef(table, column.name) for column in lineage.datasets[table].columns]
    return {column.dataset for column in walk.distances(starts, Direction.DOWNSTREAM, direct_only=True)}


class _Walk:
    def __init__(self, lineage: Lineage, indirect: bool) -> None:
        self._lineage = lineage
        self._indirect = indirect
        self._edges: dict[tuple[NodeKey, Direction], dict[tuple[NodeKey, str | None], list[ColumnEdge]]] = {}
        self.steps: dict[Step, None] = {}
        self.untraced: dict[NodeKey, int] = {}
        self.warnings: dict[LineageWarning, None] = {}

    def reach(self, start: ColumnRef, side: Direction) -> dict[ColumnRef, Reached]:
        direct = self.distances([start], side, direct_only=True)
        everything = self.distances([start], side, direct_only=False) if self._indirect else direct
        return {column: Reached(distance, column in direct) for column, distance in everything.items()}

    def distances(
        self, starts: list[ColumnRef], side: Direction, *, direct_only: bool
    ) -> dict[ColumnRef, int]:
        distances = dict.fromkeys(starts, 0)
        pending = deque(starts)
        while pending:
            column = pending.popleft()
            for job in self._jobs(column, side, distances[column]):
                for step in self._steps(job, column, side, direct_only):
                    self.steps[step] = None
                    further = step.source if side is Direction.UPSTREAM else step.target
                    if further not in distances:
                        distances[further] = distances[column] + 1
                        pending.append(further)
        return distances

    def _jobs(self, column: ColumnRef, side: Direction, distance: int) -> Iterator[Job]:
        upstream = side is Direction.UPSTREAM
        if upstream:
            self.warnings.update(dict.fromkeys(loaded_elsewhere(self._lineage, column.dataset)))
        for job in (self._lineage.producers if upstream else index_of(self._lineage).consumers).get(
            column.dataset, ()
        ):
            self.warnings.update(dict.fromkeys(job.warnings))
            if job.traces_columns:
                yield job
            elif job.inputs:
                self.warnings[no_column_lineage(job)] = None
                for dataset in job.inputs if upstream else job.outputs:
                    self.untraced.setdefault(dataset.key, distance + 1)

    def _steps(self, job: Job, column: ColumnRef, side: Direction, direct_only: bool) -> Iterator[Step]:
        edges = self._edges_of(job, side)
        upstream = side is Direction.UPSTREAM
        for edge in (*edges.get(column, ()), *(edges.get((column.dataset, None), ()) if upstream else ())):
            if direct_only and not edge.flow.direct:
                continue
            if upstream or edge.target_column is not None:
                names = [column.column if upstream else edge.target_column or ""]
            else:
                names = [one.name for one in self._lineage.datasets[edge.target_dataset].columns]
            for name in names:
                yield Step(
                    edge.source, ColumnRef(edge.target_dataset, name), edge.flow, job.key, edge.expression
                )

    def _edges_of(self, job: Job, side: Direction) -> dict[tuple[NodeKey, str | None], list[ColumnEdge]]:
        if (job.key, side) not in self._edges:
            index = self._edges[job.key, side] = {}
            for edge in job.column_edges:
                end = (edge.target_dataset, edge.target_column) if side is Direction.UPSTREAM else edge.source
                index.setdefault(end, []).append(edge)
        return self._edges[job.key, side]
