"""What changed in the columns of one table or feed."""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

from hop_lineage_provider.core import codes
from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnRef, Flow, Job
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.graph.drift.breakage import Breakage
from hop_lineage_provider.graph.drift.changes import Change, ChangeType, Severity, breaking, changed
from hop_lineage_provider.graph.drift.pairing import pair_up

#: Hop's types, each of which holds all the values of those before it.
_WIDENING = (("Boolean", "Integer", "Number", "BigNumber", "String"), ("Date", "Timestamp", "String"))
#: For each column by lower-case name, its sources as (dataset, column, flow).
_Sources = dict[str | None, frozenset[tuple[str, str, Flow]]]


def table_columns(
    before: Job,
    after: Job,
    old_table: Dataset,
    new_table: Dataset,
    name_today: Callable[[str], str],
    breakage: Breakage,
) -> Iterator[Change]:
    """`name_today` gives an earlier dataset's name as it is now, so that its renaming is no change here."""
    if _hides_columns(before) or _hides_columns(after):
        return
    was, now = _sources(before, old_table, name_today), _sources(after, new_table, str.lower)
    keys: list[Callable[[tuple[Column, _Sources]], Hashable]] = [
        lambda item: item[0].name.lower(),
        lambda item: frozenset(one for one in item[1].get(item[0].name.lower(), ()) if one[2].direct),
        lambda item: item[0].name.lower() not in item[1] and (item[0].expression, item[0].type),
    ]
    pairs, removed, added = pair_up(
        ((column, was) for column in old_table.columns), ((column, now) for column in new_table.columns), keys
    )
    for (old, _), (new, _) in pairs:
        name = old.name.lower()
        if name != new.name.lower():
            change = _lost(
                ChangeType.FIELD_RENAMED, f"was called {old.name}", old_table, old, new_table, breakage
            )
            yield replace(change, column=new.name, old=old.name, new=new.name)
        elif before.traces_columns and after.traces_columns and was.get(name) != now.get(name):
            yield from _remapped(
                "comes from",
                _listing(before, old_table, name),
                _listing(after, new_table, name),
                new.name,
            )
        elif _is_computed_by_a_rule(after, now.get(name)) and old.expression and new.expression:
            yield from changed(ChangeType.MAPPING_CHANGED, "is", old.expression, new.expression, new.name)
        yield from _retyped(old, new)
    # Its calendar and its policy for unmapped keys, like a pipeline's filters, have no SQL to compare.
    by_rules = _is_scd2(after) or after.is_pipeline
    if by_rules and before.traces_columns and after.traces_columns and was.get(None) != now.get(None):
        yield from _remapped(
            "has its rows chosen by",
            _listing(before, old_table, None),
            _listing(after, new_table, None),
        )
    # With `*` over an unknown table, the columns are only those that someone happens to read.
    if not any(warning.code == "UNKNOWN_COLUMNS" for warning in after.warnings):
        yield from (
            _lost(ChangeType.FIELD_REMOVED, "was removed", old_table, old, new_table, breakage)
            for old, _ in removed
        )
    yield from (Change(ChangeType.FIELD_ADDED, Severity.INFO, "", "is new", new.name) for new, _ in added)


def feed_columns(before: Dataset, today: Dataset, breakage: Breakage) -> Iterator[Change]:
    """A field that left the catalog record matters only while a table or a report still reads it."""
    missed = breakage.missed_columns(today.key)
    current = {column.name.lower(): column for column in today.columns}
    for column in before.columns:
        gone = current and column.name.lower() not in current
        if column.name.lower() in missed or (
            gone and breakage.is_reported(ColumnRef(before.key, column.name))
        ):
            yield _lost(
                ChangeType.FIELD_REMOVED, "left the feed's catalog record", before, column, today, breakage
            )
        elif same := current.get(column.name.lower()):
            yield from _retyped(column, same)


def _lost(
    kind: ChangeType, message: str, table: Dataset, column: Column, today: Dataset, breakage: Breakage
) -> Change:
    consumers = breakage.of_column(ColumnRef(table.key, column.name), today.key)
    return replace(breaking(kind, message, consumers), column=column.name)


def _retyped(old: Column, new: Column) -> Iterator[Change]:
    if old.type and new.type:
        was, now = (f"{one.type}({one.size})" if one.size else str(one.type) for one in (old, new))
        for change in changed(ChangeType.TYPE_CHANGED, "has the type", was, now, new.name):
            loss = ", which is narrower" if _is_narrower(old, new) else ""
            yield replace(change, message=change.message + loss)


def _is_narrower(old: Column, new: Column) -> bool:
    """Some values of the old type do not fit the new one."""
    if old.type != new.type:
        return any(old.type in types and new.type in types[: types.index(old.type)] for types in _WIDENING)
    (length, scale), (new_length, new_scale) = (
        [*map(int, re.findall(r"\d{1,9}", one.size or "")), 0, 0][:2] for one in (old, new)
    )
    return bool(length and new_length) and (new_scale < scale or new_length - new_scale < length - scale)


def _is_computed_by_a_rule(job: Job, sources: frozenset[tuple[str, str, Flow]] | None) -> bool:
    """A hash, JSON path or calculation can change while its sources stay. SQL is compared as a whole."""
    if _is_scd2(job) or job.is_pipeline:
        return True
    by_rule = (
        job.query is None and job.identity is not None and job.identity.layer in (Layer.SOURCE, Layer.DV)
    )
    return by_rule and any(flow is Flow.TRANSFORMATION for _, _, flow in sources or ())


def _is_scd2(job: Job) -> bool:
    return job.identity is not None and job.identity.table_type == "SCD2"


def _hides_columns(job: Job) -> bool:
    """A business table's columns come from its SQL alone."""
    is_sql = job.identity is not None and job.identity.table_type == "BUSINESS_TABLE"
    return is_sql and any(warning.code in codes.HIDES_COLUMNS for warning in job.warnings)


def _sources(job: Job, table: Dataset, name_of: Callable[[str], str]) -> _Sources:
    found: dict[str | None, set[tuple[str, str, Flow]]] = {}
    for edge in (edge for edge in job.column_edges if edge.target_dataset == table.key):
        source = (name_of(edge.source.dataset.name), edge.source.column.lower(), edge.flow)
        found.setdefault(edge.target_column and edge.target_column.lower(), set()).add(source)
    return {column: frozenset(sources) for column, sources in found.items()}


def _remapped(verb: str, was: list[str], now: list[str], column: str | None = None) -> Iterator[Change]:
    """The message leaves out the sources that stayed."""
    old, new = (", ".join(side) or "no column" for side in (was, now))
    lost, gained = (", ".join(one for one in a if one not in b) for a, b in ((was, now), (now, was)))
    for change in changed(ChangeType.MAPPING_CHANGED, verb, old, new, column):
        if set(was) & set(now):
            words = f"{verb} {gained} instead of {lost}" if lost else f"also {verb} {gained}"
            yield replace(change, message=words if gained else f"no longer {verb} {lost}")
        else:
            yield change


def _listing(job: Job, table: Dataset, name: str | None) -> list[str]:
    described = {
        f"{edge.source.dataset.name}.{edge.source.column}"
        + ("" if edge.flow is Flow.IDENTITY else f" ({edge.flow.lower()})")
        for edge in job.column_edges
        if edge.target_dataset == table.key and (edge.target_column and edge.target_column.lower()) == name
    }
    return sorted(described, key=str.lower)
