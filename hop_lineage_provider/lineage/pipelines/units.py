"""Derives a project's pipelines and workflows beside its models, and keeps the calls that still hold."""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.lineage.fragments import Layouts, Subject
from hop_lineage_provider.lineage.models.index import ModelIndex
from hop_lineage_provider.lineage.models.resolver import Reader
from hop_lineage_provider.lineage.models.units import BuiltFeed, PipelineUse, Scheduler, built_feeds
from hop_lineage_provider.lineage.pipelines.call import Call
from hop_lineage_provider.lineage.pipelines.call_graph import CallGraph, CallResult, follow_calls
from hop_lineage_provider.lineage.pipelines.resolver import CallResolver, WrittenColumns
from hop_lineage_provider.lineage.relation import Address

#: Pipelines that copy tables in a circle could add columns for ever.
_MAX_TRIES = 8
#: Knowing a table's columns may settle these.
_OPEN_QUESTIONS = frozenset({"AMBIGUOUS_COLUMN", "SQL_NOT_UNDERSTOOD", "UNKNOWN_COLUMNS"})


class _Unit(NamedTuple):
    """A call, and all that it is told besides what it looks up."""

    call: Call
    feeds: tuple[PipelineUse, ...]
    written: tuple[tuple[Address, WrittenColumns], ...] = ()


@dataclass(frozen=True, eq=False)
class DerivedCall:
    result: CallResult
    consulted: Mapping[Hashable, object]
    layouts: Layouts
    #: The built feeds that it reads, which are units of their own.
    feeds: tuple[BuiltFeed, ...]

    @cached_property
    def written(self) -> dict[Address, WrittenColumns]:
        return _written(self.result)


class PipelineScheduler:
    """Derives each call without knowing the tables that other pipelines write, and again only if it must.

    Most pipelines name their columns, so that they depend on no other pipeline and are derived once.
    """

    def __init__(
        self, tables: Scheduler, uses: Iterable[PipelineUse], kept: Mapping[Hashable, DerivedCall]
    ) -> None:
        """:param uses: The pipelines that models and feeds name, which are always read."""
        self.derived: dict[Hashable, DerivedCall] = {}
        self._tables = tables
        self._kept = kept
        self._uses = tuple(dict.fromkeys(uses))
        self._feeds: dict[str, tuple[PipelineUse, ...]] = {}
        for use in (one for one in self._uses if one.feed):
            self._feeds[use.file] = (*self._feeds.get(use.file, ()), use)
        self._current: dict[Call, DerivedCall] = {}

    def run(self, chosen: Iterable[str]) -> CallGraph:
        files = [*chosen, *(use.file for use in self._uses)]
        calls = follow_calls(files, self.result)
        return follow_calls(files, self.result) if self._tell_columns(calls) else calls

    def calls_of(self, calls: CallGraph) -> list[DerivedCall]:
        reached = set(calls.results.values())
        return [one for one in self._current.values() if one.result in reached]

    def result(self, call: Call) -> CallResult:
        if call not in self._current:
            self._current[call] = self._derive(_Unit(call, self._feeds.get(call.file, ())))
        return self._current[call].result

    def _tell_columns(self, calls: CallGraph) -> bool:
        """Derives again the calls that need a table's columns, as `SELECT *` does. True if there were any."""
        reached = set(calls.results.values())
        own = [call for call, one in self._current.items() if one.result in reached]
        readers: dict[Address, list[Call]] = {}
        needs = {call: _needed_tables(self._current[call].result) for call in own}
        for call, addresses in needs.items():
            for address in addresses:
                readers.setdefault(address, []).append(call)
        writers: dict[Address, list[Call]] = {}
        for call in own if readers else ():
            for address in self._current[call].written.keys() & readers.keys():
                writers.setdefault(address, []).append(call)
        told: dict[Call, object] = {}
        tries = Counter[Call]()
        columns: dict[Address, WrittenColumns] = {}
        pending = OrderedDict.fromkeys(call for call in own if needs[call])
        while pending:
            call, _ = pending.popitem(last=False)
            for table in (one for one in needs[call] if one not in columns):
                stored = (self._current[writer].written.get(table) for writer in writers.get(table, ()))
                columns[table] = _together(list(filter(None, stored)))
            written = tuple((table, columns[table]) for table in needs[call] if columns[table].columns)
            if written != told.get(call, ()) and tries[call] < _MAX_TRIES:
                told[call], tries[call] = written, tries[call] + 1
                before = self._current[call].written
                self._current[call] = self._derive(_Unit(call, self._feeds.get(call.file, ()), written))
                for table, now in self._current[call].written.items():
                    if now != before.get(table) and table in columns:
                        del columns[table]
                        pending.update(dict.fromkeys(readers[table]))
        return bool(told)

    def _derive(self, unit: _Unit) -> DerivedCall:
        known = self.derived.get(unit) or self._kept.get(unit)
        if known is None or not self._tables.holds(known.consulted):
            resolver, file = self._tables.resolver(), unit.call.file
            index = resolver.index
            catalog, _ = resolver.ask(ModelIndex.pipeline_settings)
            reader = Reader(Subject(file, unit.call.kind, ""), index.pipeline_files.path(file), catalog)
            datasets = CallResolver(resolver, reader, dict(unit.written))
            feeds = [(use.transform, use.feed.relation) for use in unit.feeds if use.feed]
            result = datasets.derive(unit.call, feeds)
            reader.read(*(relation for load in result.loads for relation in load.effects.reads))
            built = tuple(built_feeds(resolver, reader))
            for load in result.loads:
                load.effects.warnings.update(dict.fromkeys(reader.warnings))
            known = DerivedCall(result, resolver.consulted, reader.layouts, built)
        self.derived[unit] = known
        return known


def _needed_tables(result: CallResult) -> tuple[Address, ...]:
    """The undefined tables that a call reads, if it would get further with their columns."""
    for load in result.loads:
        effects = load.effects
        if not all(one.whole for one in load.outputs) or any(
            w.code in _OPEN_QUESTIONS for w in effects.warnings
        ):
            reads = (relation for one in result.loads for relation in one.effects.reads)
            return tuple(dict.fromkeys(one.id for one in reads if isinstance(one.id, Address)))
    return ()


def _written(result: CallResult) -> dict[Address, WrittenColumns]:
    found: dict[Address, list[WrittenColumns]] = {}
    for relation, rows, _ in (write for load in result.loads for write in load.effects.writes):
        if isinstance(relation.id, Address):
            columns = tuple(Column(field.name, field.type) for field in rows.fields)
            found.setdefault(relation.id, []).append(WrittenColumns(columns, rows.whole))
    return {address: _together(writes) for address, writes in found.items()}


def _together(writes: Sequence[WrittenColumns]) -> WrittenColumns:
    """The widest write first: it is the likeliest to have the table's own order."""
    columns: dict[str, Column] = {}
    for write in sorted(writes, key=lambda one: -len(one.columns)):
        for column in write.columns:
            columns.setdefault(column.name.lower(), column)
    return WrittenColumns(tuple(columns.values()), all(write.whole for write in writes))
