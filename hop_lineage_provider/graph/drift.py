"""What changed between two lineages, and whether it breaks anything."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace

from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnRef, Flow, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.graph.breakage import Breakage
from hop_lineage_provider.graph.changes import Change, ChangeType, Severity
from hop_lineage_provider.graph.pairing import pair_jobs, pair_up, physical_name, table_name, target_database
from hop_lineage_provider.lineage.sql.parsing import canonical_sql

#: For each column by lower-case name, its sources as (dataset, column, flow).
_Sources = dict[str | None, frozenset[tuple[str, str, Flow]]]

_COLUMNS_UNKNOWN = frozenset({"SQL_NOT_PARSED", "SQL_NOT_EXPORTED", "UNKNOWN_COLUMNS"})


def compare(old: Lineage, new: Lineage, views: Mapping[str, Question]) -> list[Change]:
    """Most severe first. `views` are today's saved views."""
    changes = list(_Comparison(old, new, views).changes())
    return sorted(changes, key=lambda change: list(Severity).index(change.severity))


class _Comparison:
    def __init__(self, old: Lineage, new: Lineage, views: Mapping[str, Question]) -> None:
        self._old = old
        self._new = new
        self._pairs = pair_jobs(old, new)
        self._breakage = Breakage(old, new, self._pairs, views)
        # So that a renamed table is one change, and not one more in every table that reads it.
        self._renamed = {
            physical_name(before).lower(): physical_name(after).lower() for before, after in self._pairs.both
        }

    def changes(self) -> Iterator[Change]:
        for before, after in self._pairs.both:
            found = (
                *self._identity(before, after),
                *self._definition(before, after),
                *self._columns(before, after),
            )
            yield from (_about(after, change) for change in (*found, *_new_doubts(before, after)))
        for job in self._pairs.added:
            added = Change(ChangeType.TABLE_ADDED, Severity.INFO, "", "is new")
            yield from (_about(job, change) for change in (added, *_new_doubts(None, job)))
        for job in self._pairs.removed:
            yield _about(
                job, _breaking(ChangeType.TABLE_REMOVED, "was removed", self._breakage.of_table(job))
            )
        yield from self._feed_fields()
        for key, views in self._breakage.broken_views.items():
            yield replace(
                _breaking(ChangeType.VIEW_BROKEN, "can no longer be found", tuple(views)), table=key.name
            )

    def _identity(self, before: Job, after: Job) -> Iterator[Change]:
        old, new = physical_name(before), physical_name(after)
        if old.lower() != new.lower():
            message = f"is stored as {new} instead of {old}, so its load starts a new, empty table"
            consumers = self._breakage.of_table(before)
            yield Change(ChangeType.TABLE_RENAMED, Severity.BLOCKING, "", message, None, old, new, consumers)
        elif (old := table_name(before)) != (new := table_name(after)):
            change = _breaking(ChangeType.TABLE_RENAMED, f"was called {old}", self._breakage.of_table(before))
            yield replace(change, old=old, new=new)
        elif (old := before.key.name) != (new := after.key.name):
            change = _breaking(ChangeType.TABLE_MOVED, f"was the job {old}", self._breakage.of_table(before))
            yield replace(
                change, old=old, new=new, severity=change.severity if change.consumers else Severity.INFO
            )
        if (was := target_database(before)) != (now := target_database(after)):
            consumers = self._breakage.of_table(before)
            change = _breaking(
                ChangeType.TARGET_DATABASE_CHANGED, f"is loaded into {now} instead of {was}", consumers
            )
            yield replace(change, old=was, new=now)

    def _definition(self, before: Job, after: Job) -> Iterator[Change]:
        yield from _changed(ChangeType.TABLE_TYPE_CHANGED, "has the type", _kind(before), _kind(after))
        old_sql, new_sql = (job.query.text if job.query else None for job in (before, after))
        # Both are read in today's dialect, since a baseline made without a connection has none.
        dialect = after.query.dialect if after.query else None
        if old_sql != new_sql and canonical_sql(old_sql or "", dialect) != canonical_sql(
            new_sql or "", dialect
        ):
            yield Change(
                ChangeType.SQL_CHANGED, Severity.WARNING, "", "has different SQL", None, old_sql, new_sql
            )
        was = {self._today(one.key.name): one.key.name for one in before.inputs}
        now = {one.key.name.lower(): one.key.name for one in after.inputs}
        lost = [name for key, name in was.items() if key not in now and name.lower() not in now]
        gained = [
            name for key, name in now.items() if key not in was and key not in map(str.lower, was.values())
        ]
        if lost or gained:
            parts = (
                f"{verb} {', '.join(names)}"
                for verb, names in (("now reads", gained), ("no longer reads", lost))
                if names
            )
            old, new = (", ".join(sorted(names.values())) for names in (was, now))
            yield Change(ChangeType.INPUTS_CHANGED, Severity.WARNING, "", " and ".join(parts), None, old, new)

    def _columns(self, before: Job, after: Job) -> Iterator[Change]:
        if not (before.outputs and after.outputs) or _hides_columns(before) or _hides_columns(after):
            return
        old_table, new_table = before.outputs[0], after.outputs[0]
        was, now = _sources(before, self._today), _sources(after, str.lower)
        keys: list[Callable[[tuple[Column, _Sources]], Hashable]] = [
            lambda item: item[0].name.lower(),
            lambda item: frozenset(one for one in item[1].get(item[0].name.lower(), ()) if one[2].direct),
            lambda item: item[0].name.lower() not in item[1] and (item[0].expression, item[0].type),
        ]
        pairs, removed, added = pair_up(
            ((column, was) for column in old_table.columns),
            ((column, now) for column in new_table.columns),
            keys,
        )
        for (old, _), (new, _) in pairs:
            if old.name.lower() != new.name.lower():
                change = self._lost(
                    ChangeType.FIELD_RENAMED, f"was called {old.name}", old_table, old, new_table
                )
                yield replace(change, column=new.name, old=old.name, new=new.name)
            elif before.traces_columns and after.traces_columns:
                came, comes = (_listing(one.get(old.name.lower(), frozenset())) for one in (was, now))
                yield from _changed(ChangeType.MAPPING_CHANGED, "comes from", came, comes, column=new.name)
            if old.type and new.type:
                yield from _changed(
                    ChangeType.TYPE_CHANGED, "has the type", _type(old), _type(new), column=new.name
                )
        for old, _ in removed:
            yield self._lost(ChangeType.FIELD_REMOVED, "was removed", old_table, old, new_table)
        yield from (Change(ChangeType.FIELD_ADDED, Severity.INFO, "", "is new", new.name) for new, _ in added)

    def _feed_fields(self) -> Iterator[Change]:
        """A field that left a feed's catalog record while a table still maps it."""
        feeds = {key.name: one for key, one in self._old.datasets.items() if key not in self._old.producers}
        for key, today in self._new.datasets.items():
            feed = feeds.get(key.name)
            if (
                feed is None
                or key in self._new.producers
                or not (today.location and today.location.catalog_key)
            ):
                continue
            missed = self._breakage.missed_columns(key)
            for column in (column for column in feed.columns if column.name.lower() in missed):
                change = self._lost(
                    ChangeType.FIELD_REMOVED, "left the feed's catalog record", feed, column, today
                )
                yield replace(change, table=key.name)

    def _lost(self, kind: ChangeType, message: str, table: Dataset, column: Column, today: Dataset) -> Change:
        consumers = self._breakage.of_column(ColumnRef(table.key, column.name), today.key)
        return replace(_breaking(kind, message, consumers), column=column.name)

    def _today(self, dataset: str) -> str:
        return self._renamed.get(dataset.lower(), dataset.lower())


def _about(job: Job, change: Change) -> Change:
    return replace(change, table=table_name(job), model=job.identity.model_name if job.identity else None)


def _breaking(kind: ChangeType, message: str, consumers: tuple[str, ...]) -> Change:
    return Change(
        kind, Severity.BLOCKING if consumers else Severity.WARNING, "", message, consumers=consumers
    )


def _changed(kind: ChangeType, verb: str, old: str, new: str, column: str | None = None) -> Iterator[Change]:
    if old != new:
        yield Change(kind, Severity.WARNING, "", f"{verb} {new} instead of {old}", column, old, new)


def _new_doubts(before: Job | None, after: Job) -> Iterator[Change]:
    known = {(warning.code, warning.missing) for warning in before.warnings} if before else set()
    for warning in after.warnings:
        # Users keep the catalog out of git, so its absence on one side is no change to the models.
        if (warning.code, warning.missing) not in known and warning.code != "NO_CATALOG":
            cause = warning.message.partition(f"table {warning.table}: ")[2] or warning.message
            yield Change(
                ChangeType.DOUBT_ADDED,
                Severity.WARNING,
                "",
                f"is in doubt: {cause.rstrip('.')}",
                new=warning.code,
            )


def _hides_columns(job: Job) -> bool:
    """A business table's columns come from its SQL alone."""
    is_sql = job.identity is not None and job.identity.table_type == "BUSINESS_TABLE"
    return is_sql and any(warning.code in _COLUMNS_UNKNOWN for warning in job.warnings)


def _sources(job: Job, name_today: Callable[[str], str]) -> _Sources:
    found: dict[str | None, set[tuple[str, str, Flow]]] = {}
    for edge in job.column_edges:
        source = (name_today(edge.source.dataset.name), edge.source.column.lower(), edge.flow)
        found.setdefault(edge.target_column and edge.target_column.lower(), set()).add(source)
    return {column: frozenset(sources) for column, sources in found.items()}


def _listing(sources: frozenset[tuple[str, str, Flow]]) -> str:
    described = (
        f"{table}.{column}" + ("" if flow is Flow.IDENTITY else f" ({flow.lower()})")
        for table, column, flow in sources
    )
    return ", ".join(sorted(described)) or "no column"


def _kind(job: Job) -> str:
    parts = (job.identity.table_type, job.identity.integration_mode) if job.identity else ()
    return " ".join(filter(None, parts))


def _type(column: Column) -> str:
    return f"{column.type}({column.size})" if column.size else str(column.type)
