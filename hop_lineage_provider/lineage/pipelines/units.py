"""Derives a project's pipelines and workflows beside its models."""

from collections import Counter, OrderedDict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.lineage.fragments import Layouts, Subject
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
_NOTHING = CallResult((), (), (), (), ())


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

    @cached_property
    def needs(self) -> tuple[Address, ...]:
        return _needed_tables(self.result)


class PipelineScheduler:
    """Derives each call without knowing the tables that other pipelines write, and again only if it must.

    Most pipelines name their columns, so that they depend on no other pipeline and are derived once.
    """

    def __init__(
        self, tables: Scheduler, uses: Iterable[PipelineUse], only: Collection[str] | None = None
    ) -> None:
        """
        :param uses: The pipelines that models and feeds name, which are always read.
        :param only: The files to derive. A call of any other does nothing.
        """
        #: Every try, with its file.
        self.derived: list[tuple[str, DerivedCall]] = []
        self._tables = tables
        self._only = only
        self._uses = tuple(dict.fromkeys(uses))
        self._feeds: dict[str, tuple[PipelineUse, ...]] = {}
        for use in (one for one in self._uses if one.feed):
            self._feeds[use.file] = (*self._feeds.get(use.file, ()), use)
        self.current: dict[Call, DerivedCall] = {}

    def run(self, chosen: Iterable[str]) -> CallGraph:
        files = [*chosen, *(use.file for use in self._uses)]
        calls = follow_calls(files, self.result)
        return follow_calls(files, self.result) if self._tell_columns(calls) else calls

    def calls_of(self, calls: CallGraph) -> list[DerivedCall]:
        reached = set(calls.results.values())
        return [one for one in self.current.values() if one.result in reached]

    def result(self, call: Call) -> CallResult:
        if self._only is not None and call.file not in self._only:
            return _NOTHING
        if call not in self.current:
            self.current[call] = self._derive(call, {})
        return self.current[call].result

    def _tell_columns(self, calls: CallGraph) -> bool:
        """Derives again the calls that need a table's columns, as `SELECT *` does. True if there were any."""
        reached = set(calls.results.values())
        own = [call for call, one in self.current.items() if one.result in reached]
        readers: dict[Address, list[Call]] = {}
        needs = {call: self.current[call].needs for call in own}
        for call, addresses in needs.items():
            for address in addresses:
                readers.setdefault(address, []).append(call)
        writers: dict[Address, list[Call]] = {}
        # In an order that does not depend on who calls them.
        for call in sorted(own, key=lambda one: (one.file, one.key)) if readers else ():
            for address in self.current[call].written.keys() & readers.keys():
                writers.setdefault(address, []).append(call)
        told: dict[Call, object] = {}
        tries = Counter[Call]()
        columns: dict[Address, WrittenColumns] = {}
        pending = OrderedDict.fromkeys(call for call in own if needs[call])
        while pending:
            call, _ = pending.popitem(last=False)
            for table in (one for one in needs[call] if one not in columns):
                stored = (self.current[writer].written.get(table) for writer in writers.get(table, ()))
                columns[table] = _together(list(filter(None, stored)))
            written = tuple((table, columns[table]) for table in needs[call] if columns[table].columns)
            if written != told.get(call, ()) and tries[call] < _MAX_TRIES:
                told[call], tries[call] = written, tries[call] + 1
                before = self.current[call].written
                self.current[call] = self._derive(call, dict(written))
                for table, now in self.current[call].written.items():
                    if now != before.get(table) and table in columns:
                        del columns[table]
                        pending.update(dict.fromkeys(readers[table]))
        return bool(told)

    def _derive(self, call: Call, written: Mapping[Address, WrittenColumns]) -> DerivedCall:
        resolver = self._tables.resolver()
        index = resolver.index
        reader = Reader(
            Subject(call.file, call.kind, ""), index.pipeline_files.path(call.file), index.catalog
        )
        feeds = [(use.transform, use.feed.relation) for use in self._feeds.get(call.file, ()) if use.feed]
        result = CallResolver(resolver, reader, written).derive(call, feeds)
        reader.read(*(relation for load in result.loads for relation in load.effects.reads))
        built = tuple(built_feeds(resolver, reader))
        for load in result.loads:
            load.effects.warnings.update(dict.fromkeys(reader.warnings))
        self.derived.append(
            (call.file, derived := DerivedCall(result, resolver.consulted, reader.layouts, built))
        )
        return derived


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
