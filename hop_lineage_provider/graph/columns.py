"""Follows one column upstream to where its value comes from, or downstream to all that depends on it."""

import difflib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.errors import SeedNotFoundError
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import counted
from hop_lineage_provider.graph.index import (
    ColumnStep,
    consumers_of,
    index_of,
    loaded_elsewhere,
    no_column_lineage,
)
from hop_lineage_provider.graph.semantic import SemanticItem, SemanticLayer


class Reached(NamedTuple):
    #: In table steps.
    distance: int
    #: Some path to it is DIRECT all the way.
    direct: bool


class Reference(NamedTuple):
    """A table whose load names a column of the path, although nothing of it is stored there."""

    distance: int
    column: ColumnRef


@dataclass(frozen=True)
class ColumnPath:
    start: ColumnRef
    direction: Direction
    #: The start too, at distance 0.
    columns: dict[ColumnRef, Reached]
    steps: tuple[ColumnStep, ...]
    #: Tables that may depend on the column, through a job that does not say which columns it uses.
    untraced: dict[NodeKey, int]
    warnings: tuple[LineageWarning, ...]
    referenced_by: dict[NodeKey, Reference] = field(default_factory=dict)
    #: Those of `columns` that are measures, attributes or selections.
    semantic: dict[ColumnRef, SemanticItem] = field(default_factory=dict)


_LISTED_COLUMNS = 50


def find_column(lineage: Lineage, dataset: NodeKey, name: str, where: str) -> ColumnRef:
    """The exact name, else the only one that differs from it in letter case alone."""
    names = (
        [column.name for column in lineage.datasets[dataset].columns] if dataset in lineage.datasets else []
    )
    alike = [known for known in names if known.lower() == name.lower()]
    if name in names or len(alike) == 1:
        return ColumnRef(dataset, name if name in names else alike[0])
    if close := alike or difflib.get_close_matches(name, names, 5):
        hint = f"Near matches among that table's {counted(len(names), 'column')}: {', '.join(close)}."
    elif len(names) > _LISTED_COLUMNS:
        hint = f"The first of that table's {len(names)} columns: {', '.join(names[:_LISTED_COLUMNS])}."
    elif names:
        hint = f"All of that table's columns: {', '.join(names)}."
    else:
        hint = "That table's columns are not known."
    takers = [
        job.key.name
        for job in lineage.jobs.values()
        if job.is_pipeline
        and any(one.code == "UNKNOWN_COLUMNS" for one in job.warnings)
        and any(one.key == dataset for one in (*job.inputs, *job.outputs))
    ]
    if takers:
        hint = hint.replace("All of that table's columns", "The columns that the project names")
        hint += f" It may have more: no file lists all that {min(takers)} copies. Ask about the table."
    raise SeedNotFoundError(f"The column {dataset.name}.{name}", where, hint=hint)


def column_of(lineage: Lineage, reference: ColumnRef) -> Column:
    dataset = lineage.datasets.get(reference.dataset)
    columns = dataset.columns if dataset else ()
    return next((column for column in columns if column.name == reference.column), Column(reference.column))


def column_path(
    lineage: Lineage,
    start: ColumnRef,
    direction: Direction = Direction.UPSTREAM,
    *,
    indirect: bool = True,
    semantic: SemanticLayer | None = None,
) -> ColumnPath:
    """:param semantic: For a path that starts at one of its items."""
    semantic = semantic or SemanticLayer(lineage)
    walk = _Walk(lineage, indirect, semantic)
    sides = [Direction.UPSTREAM, Direction.DOWNSTREAM] if direction is Direction.BOTH else [direction]
    columns: dict[ColumnRef, Reached] = {}
    for side in sides:
        columns = walk.reach(start, side) | columns
    warnings = (*walk.warnings, *lineage.warnings)
    if direction is not Direction.UPSTREAM and start not in semantic.items:
        warnings += index_of(lineage).doubts_downstream_of(
            dict.fromkeys(column.dataset for column in columns)
        )
    items = {column: semantic.items[column] for column in columns if column in semantic.items}
    warnings += tuple(warning for item in items for warning in semantic.item_warnings.get(item, ()))
    return ColumnPath(
        start,
        direction,
        columns,
        tuple(walk.steps),
        walk.untraced,
        tuple(dict.fromkeys(warnings)),
        walk.referenced_by,
        items,
    )


def directly_fed(lineage: Lineage, table: NodeKey) -> set[ColumnRef]:
    """The table's columns, and those into which some value of them flows."""
    walk = _Walk(lineage, False, SemanticLayer(lineage))
    starts = [ColumnRef(table, column.name) for column in lineage.datasets[table].columns]
    return set(walk.distances(starts, Direction.DOWNSTREAM, direct_only=True))


def _step(job: Job, edge: ColumnEdge, target: ColumnRef) -> ColumnStep:
    return ColumnStep(edge.source, target, edge.flow, job.key, edge.expression, edge.transforms)


class _Walk:
    def __init__(self, lineage: Lineage, indirect: bool, semantic: SemanticLayer) -> None:
        self._lineage = lineage
        self._indirect = indirect
        self._semantic = semantic
        self._edges: dict[NodeKey, dict[tuple[NodeKey, str | None], list[ColumnEdge]]] = {}
        self._index = index_of(lineage)
        #: The tables whose rows have been followed, and those of them that wait for it.
        self._rows_followed: set[NodeKey] = set()
        self._rows_changed: list[NodeKey] = []
        self.steps: dict[ColumnStep, None] = {}
        self.untraced: dict[NodeKey, int] = {}
        self.referenced_by: dict[NodeKey, Reference] = {}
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
        self._rows_followed = set()
        while pending or self._rows_changed:
            if self._rows_changed:
                table = self._lineage.datasets[self._rows_changed.pop()]
                column = ColumnRef(table.key, table.columns[0].name)
                steps = self._steps_with_rows(column) if column in distances and not direct_only else iter(())
            else:
                column = pending.popleft()
                steps_at = self._steps_into if side is Direction.UPSTREAM else self._steps_from
                steps = steps_at(column, distances[column] + 1)
            for step in steps:
                if direct_only and not step.flow.direct:
                    continue
                self.steps[step] = None
                further = step.source if side is Direction.UPSTREAM else step.target
                if further not in distances:
                    distances[further] = distances[column] + 1
                    pending.append(further)
        return distances

    def _steps_into(self, column: ColumnRef, distance: int) -> Iterator[ColumnStep]:
        yield from self._semantic.steps_into.get(column, ())
        self.warnings.update(dict.fromkeys(loaded_elsewhere(self._lineage, column.dataset)))
        for job in self._lineage.producers.get(column.dataset, ()):
            untraced = job.inputs if column.dataset in job.untraced_outputs else ()
            self._note_doubts(job, [one.key for one in untraced], distance)
            edges = self._edges_by_target(job)
            # A path that starts at a struct follows its fields. Further on, each field has its own edge.
            named = job.column_edges if distance == 1 and job.foreign else ()
            fields = (
                one
                for one in named
                if one.target_dataset == column.dataset
                and (one.target_column or "").startswith(f"{column.column}.")
            )
            for edge in (*edges.get(column, ()), *fields, *edges.get((column.dataset, None), ())):
                yield _step(job, edge, column)
            yield from self._steps_deciding_rows(job, column)

    def _steps_deciding_rows(self, job: Job, column: ColumnRef) -> Iterator[ColumnStep]:
        """What decides the rows of a pipeline's input bears on columns that take nothing from it too."""
        pending = [
            one.source
            for one in self._index.dependencies(job)
            if one.target == column.dataset and one.gives_rows and column.column not in one.columns
        ]
        for table in pending:
            if table not in self._rows_followed:
                self._rows_followed.add(table)
                for writer in self._lineage.producers.get(table, ()):
                    for edge in self._edges_by_target(writer).get((table, None), ()):
                        yield _step(writer, edge, column)
                    earlier = self._index.dependencies(writer)
                    pending += (one.source for one in earlier if one.target == table and one.gives_rows)

    def _steps_with_rows(self, column: ColumnRef) -> Iterator[ColumnStep]:
        """A table's rows become those of the pipelines' outputs, constants and generated keys included.

        :param column: It stands for its table, all of whose columns have been reached.
        """
        for job in self._index.consumers.get(column.dataset, ()):
            for one in self._index.dependencies(job):
                if one.source == column.dataset and one.gives_rows:
                    self._note_rows(one.target)
                    for other in self._lineage.datasets[one.target].columns:
                        if one.columns.isdisjoint((other.name, None)):
                            yield ColumnStep(column, ColumnRef(one.target, other.name), Flow.FILTER, job.key)

    def _note_rows(self, table: NodeKey) -> None:
        if table not in self._rows_followed and self._lineage.datasets[table].columns:
            self._rows_followed.add(table)
            self._rows_changed.append(table)

    def _steps_from(self, column: ColumnRef, distance: int) -> Iterator[ColumnStep]:
        if column in self._semantic.items:
            yield from self._semantic.steps_from.get(column, ())
        for job in index_of(self._lineage).consumers.get(column.dataset, ()):
            self._note_doubts(job, job.untraced_outputs, distance)
        for job, edges in consumers_of(self._lineage, column):
            for output in () if edges else job.outputs:
                self.referenced_by.setdefault(output.key, Reference(distance, column))
            for edge in edges:
                table = self._lineage.datasets[edge.target_dataset]
                if edge.target_column is None:
                    self._note_rows(table.key)
                for name in (
                    [edge.target_column] if edge.target_column else (one.name for one in table.columns)
                ):
                    yield _step(job, edge, ColumnRef(table.key, name))

    def _note_doubts(self, job: Job, untraced: list[NodeKey], distance: int) -> None:
        self.warnings.update(dict.fromkeys(job.warnings))
        for table in untraced:
            self.warnings[no_column_lineage(job)] = None
            self.untraced.setdefault(table, distance)

    def _edges_by_target(self, job: Job) -> dict[tuple[NodeKey, str | None], list[ColumnEdge]]:
        if job.key not in self._edges:
            index = self._edges[job.key] = {}
            for edge in job.column_edges:
                index.setdefault((edge.target_dataset, edge.target_column), []).append(edge)
        return self._edges[job.key]
