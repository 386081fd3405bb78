"""Follows marked columns, such as personal data, to every column that their values flow into."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Mark, MarkSource
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.naming import other_names
from hop_lineage_provider.graph.index import consumers_of, index_of, loaded_elsewhere, no_column_lineage
from hop_lineage_provider.graph.patterns import columns_matching, matches, table_name, tables_matching
from hop_lineage_provider.graph.semantic import SemanticItem
from hop_lineage_provider.hop.policy import POLICY_FILE, Policy, Rule

_COUNT = re.compile(r"count\([^()]*\)", re.IGNORECASE)
_DECRYPTS = re.compile(r"decrypt\w*\(", re.IGNORECASE)

#: A column, and whether the value is clear there.
_State = tuple[ColumnRef, bool]
Seeds = Iterable[tuple[NodeKey, Mark]]


@dataclass(frozen=True)
class MarkedColumn:
    mark: str
    dataset: NodeKey
    column: str
    layer: Layer
    #: False only if the value is hashed or masked on every path.
    clear: bool
    source: MarkSource
    _before: Mapping[_State, _State | None] = field(repr=False, compare=False)

    @property
    def ref(self) -> ColumnRef:
        return ColumnRef(self.dataset, self.column)

    @property
    def path(self) -> list[ColumnRef]:
        """A shortest one from where the mark starts. For a clear value it is clear all the way."""
        found, state = [self.ref], self._before[self.ref, self.clear]
        while state:
            found.append(state[0])
            state = self._before[state]
        return found[::-1]


class MarkUse(NamedTuple):
    """A column that a mark reaches."""

    marked: MarkedColumn
    #: The names of the rules that it breaks.
    breaks: tuple[str, ...]
    #: The measures, attributes and saved selections that show it.
    reports: tuple[SemanticItem, ...]


def stored_marks(lineage: Lineage) -> list[tuple[NodeKey, Mark]]:
    """Those that the datasets carry, as derived or exported."""
    return [(key, mark) for key, dataset in lineage.datasets.items() for mark in dataset.marks]


def follow_marks(lineage: Lineage, policy: Policy, seeds: Seeds) -> list[MarkedColumn]:
    """Every column that has a mark, by the policy, by being among the seeds, or by a value from one."""
    named = [
        (column.dataset, Mark(column.column, name, True, MarkSource.POLICY))
        for name, patterns in policy.marks.items()
        for pattern in patterns
        for column in columns_matching(lineage, pattern)
    ]
    if not (every := [*named, *seeds]):
        return []
    flows = lineage.derived(_Flows)
    starts: dict[str, list[_State]] = {}
    sources: dict[tuple[str, ColumnRef], MarkSource] = {}
    for table, mark in every:
        for column in flows.columns_named(table, mark.column):
            # A name says what a column holds, and the lineage says in which form.
            starts.setdefault(mark.name, []).append((column, mark.clear and column not in flows.masked))
            if mark.source is not MarkSource.FLOW:
                sources[mark.name, column] = mark.source
    found = []
    for name in sorted(starts):
        before = flows.walk(starts[name])
        for column, clear in before:
            if clear or (column, True) not in before:
                source = sources.get((name, column), MarkSource.FLOW)
                found.append(
                    MarkedColumn(name, *column, lineage.layer_of(column.dataset), clear, source, before)
                )
    return found


def forbidden(lineage: Lineage, rule: Rule, marked: Iterable[MarkedColumn]) -> Iterator[MarkedColumn]:
    """The columns that break the rule."""
    tables = {key for pattern in rule.tables for key in tables_matching(lineage, pattern)}
    allowed = {column for pattern in rule.exceptions for column in columns_matching(lineage, pattern)}
    for one in marked:
        if (
            (one.layer in rule.layers or one.dataset in tables)
            and (one.clear or not rule.allow_masked)
            and one.ref not in allowed
            and any(matches(pattern, [one.mark.lower()]) for pattern in rule.marks)
        ):
            yield one


def unmatched(lineage: Lineage, policy: Policy, marked: Iterable[MarkedColumn]) -> Iterator[LineageWarning]:
    """A warning for each pattern of the marks and rules that matches nothing."""
    for name, patterns in policy.marks.items():
        for pattern in (one for one in patterns if not columns_matching(lineage, one)):
            yield no_match(pattern, f"the mark {name}", "column")
    known = {name.lower() for name in (*policy.marks, *(one.mark for one in marked))}
    known.update(mark.name.lower() for _, mark in stored_marks(lineage))
    for rule in policy.rules:
        owner = f"the rule '{rule.name}'"
        yield from (no_match(one, owner, "mark") for one in rule.marks if not matches(one, known))
        yield from (no_match(one, owner, "table") for one in rule.tables if not tables_matching(lineage, one))
        for pattern in (one for one in rule.exceptions if not columns_matching(lineage, one)):
            yield no_match(pattern, owner, "column")
        for layer in sorted(set(rule.layers).difference(map(lineage.layer_of, lineage.datasets))):
            yield no_match(f"the layer {layer}", owner, "table")


def no_match(pattern: str, owner: str, kind: str) -> LineageWarning:
    return LineageWarning("NO_MATCH", f"{POLICY_FILE}: {pattern} in {owner} matches no {kind}.", POLICY_FILE)


def doubts_about(lineage: Lineage, marked: Iterable[MarkedColumn]) -> Iterator[LineageWarning]:
    """Why a marked value may go further than the lineage shows."""
    index, columns = index_of(lineage), dict.fromkeys(one.ref for one in marked)
    tables = dict.fromkeys(column.dataset for column in columns)
    for table in tables:
        yield from loaded_elsewhere(lineage, table)
        for job in index.consumers.get(table, ()):
            yield from job.warnings
            yield from [no_column_lineage(job)] if job.untraced_outputs else ()
    for column in columns:
        named = {job.key for job, _ in consumers_of(lineage, column)}
        for job in (one for one in index.consumers.get(column.dataset, ()) if not one.outputs):
            if job.key in named or all(one.dataset != column.dataset for one in job.referenced_columns):
                name = f"{table_name(lineage, column.dataset)}.{column.column}"
                message = f"{job.key.name} reads {name} and writes no dataset, so it may send it anywhere."
                yield LineageWarning("MARK_NOT_FOLLOWED", message, job.origin.file, job.key.name)
    yield from index.doubts_downstream_of(tables) if tables else ()


class _Flows:
    """The direct edges, with a step between the names of one stored column, as where feeds share a table."""

    def __init__(self, lineage: Lineage) -> None:
        self._columns: dict[tuple[NodeKey, str], list[ColumnRef]] = {}
        self._tables: dict[str, list[NodeKey]] = {}
        #: True makes a value clear, False masks it, and None leaves it as it is.
        self._steps: dict[ColumnRef, list[tuple[ColumnRef, bool | None]]] = {}
        for key, dataset in lineage.datasets.items():
            for name in (key, *dataset.symlinks, *other_names(dataset)):
                self._tables.setdefault(name.name, []).append(key)
            for name in dict.fromkeys((key, *dataset.symlinks)):
                for column in dataset.columns:
                    self._columns.setdefault((name, column.name.lower()), []).append(
                        ColumnRef(key, column.name)
                    )
        filled, untraced = set(), set()
        for job in lineage.jobs.values():
            untraced.update(job.untraced_outputs)
            for edge in job.column_edges:
                if edge.flow.direct and edge.target_column:
                    filled.add(target := ColumnRef(edge.target_dataset, edge.target_column))
                    self._steps.setdefault(edge.source, []).append((target, _effect(edge)))
        for twins in (one for one in self._columns.values() if len(one) > 1):
            filled.update(() if filled.isdisjoint(twins) else twins)
            for one in twins:
                self._steps.setdefault(one, []).extend((other, None) for other in twins if other != one)
        every = {*self._steps, *(one for twins in self._columns.values() for one in twins)}
        roots = (one for one in every if one not in filled or one.dataset in untraced)
        # What another group's model masked is known only by its mark.
        stored = {(ColumnRef(key, mark.column), mark.clear) for key, mark in stored_marks(lineage)}
        reached = self._reach(
            [(one, (one, True) in stored or (one, False) not in stored) for one in roots], {}
        )
        #: The columns that hold nothing in clear, whatever it is.
        self.masked = {column for column, _ in reached if (column, True) not in reached}

    def columns_named(self, table: NodeKey, name: str) -> list[ColumnRef]:
        """A table of another environment or naming is known by its name alone."""
        namesakes = self._tables.get(table.name, [])
        keys = [table] if table in namesakes else namesakes
        return [one for key in keys for one in self._columns.get((key, name.lower()), ())]

    def walk(self, starts: list[_State]) -> dict[_State, _State | None]:
        """For all that is reached, the step before. Paths begin at the starts that no other one leads to."""
        later = self._reach([step for start in starts for step in self._next(start)], {})
        first = self._reach([start for start in starts if start not in later], {})
        for start in starts:
            self._reach([start], first)
        return first

    def _reach(
        self, starts: list[_State], before: dict[_State, _State | None]
    ) -> dict[_State, _State | None]:
        pending = deque(start for start in dict.fromkeys(starts) if start not in before)
        before.update(dict.fromkeys(pending))
        while pending:
            for step in self._next(state := pending.popleft()):
                if step not in before:
                    before[step] = state
                    pending.append(step)
        return before

    def _next(self, state: _State) -> Iterator[_State]:
        column, clear = state
        return ((to, clear if effect is None else effect) for to, effect in self._steps.get(column, ()))


def _effect(edge: ColumnEdge) -> bool | None:
    if edge.masking or _COUNT.fullmatch(edge.expression or ""):
        return False
    return True if _DECRYPTS.search(edge.expression or "") else None
