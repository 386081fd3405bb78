"""Which changes only follow from another, so that a report can show one entry for one edit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.graph.drift.changes import Change, ChangeType
from hop_lineage_provider.graph.drift.pairing import table_name

_T = ChangeType
_OF_COLUMNS = (_T.FIELD_RENAMED, _T.FIELD_REMOVED, _T.FIELD_ADDED, _T.TYPE_CHANGED, _T.MAPPING_CHANGED)
_OF_READING = (_T.MAPPING_CHANGED, _T.INPUTS_CHANGED, _T.DOUBT_ADDED)
#: What a change explains in its own table. The first that fits is the cause.
_EXPLAINS = {
    _T.FIELD_MISSING: (*_OF_READING, _T.SQL_CHANGED, _T.TYPE_CHANGED),
    _T.TABLE_ADDED: (_T.DOUBT_ADDED,),
    _T.TABLE_TYPE_CHANGED: (*_OF_COLUMNS, *_OF_READING),
    _T.KEY_CHANGED: (
        _T.MAPPING_CHANGED,
        _T.FIELD_ADDED,
        _T.FIELD_REMOVED,
        _T.FIELD_RENAMED,
        _T.INPUTS_CHANGED,
    ),
    _T.HISTORY_CHANGED: (_T.FIELD_ADDED, _T.FIELD_REMOVED, _T.MAPPING_CHANGED),
    _T.SQL_CHANGED: (*_OF_COLUMNS, *_OF_READING),
    _T.INPUTS_CHANGED: (_T.MAPPING_CHANGED, _T.DOUBT_ADDED),
}

#: A table as changes name it, and a column in lower case. Without a column, the table as a whole.
_Place = tuple[str, str]


def with_causes(changes: Sequence[Change], old: Lineage, new: Lineage) -> list[Change]:
    """Each effect names the first change of its chain."""
    if len(changes) < 2:
        return list(changes)
    finder = _Causes(changes, old, new)
    causes: dict[Change, Change] = {}

    def first(change: Change) -> Change:
        while change in causes:
            change = causes[change]
        return change

    for change in changes:
        if cause := next((one for one in finder.candidates(change) if first(one).id != change.id), None):
            causes[change] = first(cause)
    return [replace(change, cause=first(change).id) if change in causes else change for change in changes]


class _Causes:
    def __init__(self, changes: Sequence[Change], old: Lineage, new: Lineage) -> None:
        self._in_table: dict[tuple[str, ChangeType], list[Change]] = {}
        self._at: dict[_Place, list[Change]] = {}
        self._by_consumer: dict[str, list[Change]] = {}
        for change in changes:
            self._in_table.setdefault((change.table, change.type), []).append(change)
            for name in (change.column, *([change.old] if change.type is _T.FIELD_RENAMED else [])):
                self._at.setdefault((change.table, (name or "").lower()), []).append(change)
            for consumer in change.consumers:
                self._by_consumer.setdefault(consumer, []).append(change)
        self._sources: dict[_Place, dict[_Place, None]] = {}
        tables = {change.table for change in changes}
        for lineage in (old, new):
            for job in lineage.jobs.values():
                own = table_name(job)
                for source in (
                    name for one in job.inputs if own in tables for name in _names(lineage, one.key)
                ):
                    self._sources.setdefault((own, ""), {})[source, ""] = None
                for edge in job.column_edges:
                    table = edge.target_dataset.name if job.is_pipeline else own
                    if table in tables and edge.target_column:
                        found = self._sources.setdefault((table, edge.target_column.lower()), {})
                        for source in _names(lineage, edge.source.dataset):
                            found[source, edge.source.column.lower()] = None

    def candidates(self, change: Change) -> Iterator[Change]:
        """The likeliest first."""
        place = (change.table, (change.column or "").lower())
        upstream = [one for source in self._sources.get(place, ()) for one in self._at.get(source, ())]
        if change.type is _T.KEY_CHANGED:
            yield from (one for one in upstream if one.type is _T.KEY_CHANGED)
        for one in self._by_consumer.get(change.table, ()):
            if _reaches(one, change):
                yield one
        if change.column and change.type in _OF_COLUMNS:
            yield from (
                one for one in upstream if one.type in (change.type, _T.FIELD_RENAMED, _T.FIELD_REMOVED)
            )
        for kind, explained in _EXPLAINS.items():
            if change.type in explained:
                yield from self._in_table.get((change.table, kind), ())[:1]
        if change.type is _T.TYPE_CHANGED:
            yield from (one for one in self._at[place] if one.type is _T.MAPPING_CHANGED)


def _reaches(cause: Change, change: Change) -> bool:
    """Whether a change in one of its consumers follows from the cause."""
    if cause.type is _T.HASHING_CHANGED:
        if cause.column == "hashKeyDataType":
            return change.type is _T.TYPE_CHANGED and "Binary" in (change.old, change.new)
        return change.type is _T.MAPPING_CHANGED and (change.old or "").startswith(f"{cause.old}(")
    if not cause.column:
        return change.type in (*_OF_READING, _T.TYPE_CHANGED, _T.FIELD_REMOVED)
    name = cause.old if cause.type is _T.FIELD_RENAMED else cause.column
    return change.type in _OF_READING and (name or "").lower() in change.message.lower()


def _names(lineage: Lineage, dataset: NodeKey) -> list[str]:
    identity = lineage.identity_of(dataset)
    return [dataset.name, identity.logical_name] if identity else [dataset.name]
