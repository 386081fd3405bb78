"""What changed between two lineages, and whether it breaks anything."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.redaction import secrets_differ
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.drift.breakage import Breakage
from hop_lineage_provider.graph.drift.causes import with_causes
from hop_lineage_provider.graph.drift.changes import Change, ChangeType, Severity, breaking, changed
from hop_lineage_provider.graph.drift.columns import feed_columns, table_columns
from hop_lineage_provider.graph.drift.load_settings import (
    hashing_changes,
    lost_source_columns,
    setting_changes,
)
from hop_lineage_provider.graph.drift.pairing import (
    pair_jobs,
    pair_outputs,
    stored_as,
    table_name,
    target_database,
)
from hop_lineage_provider.graph.drift.sql_diff import sql_diff
from hop_lineage_provider.lineage.sql.parsing import canonical_sql

_SOURCES = (ChangeType.INPUTS_CHANGED, ChangeType.MAPPING_CHANGED, ChangeType.TYPE_CHANGED)
#: A baseline with one of these may have missed the same columns without knowing it.
_SAYS_LESS = ("NO_CATALOG", "OPAQUE_PIPELINE", "SQL_NOT_EXPORTED")


def compare(
    old: Lineage, new: Lineage, views: Mapping[str, Question], everything: Lineage, semantic: SemanticModels
) -> list[Change]:
    """Most severe first. `views` and `semantic` are today's; `everything` is `new` with its other groups."""
    comparison = _Comparison(old, new, views, everything, semantic)
    changes = list(comparison.changes())
    changes += comparison.missing_fields(changes)
    return sorted(with_causes(changes, old, new), key=lambda change: change.severity.rank)


class _Comparison:
    def __init__(
        self,
        old: Lineage,
        new: Lineage,
        views: Mapping[str, Question],
        everything: Lineage,
        semantic: SemanticModels,
    ) -> None:
        self._old = old
        self._new = new
        self._pairs = pair_jobs(old, new)
        self._breakage = Breakage(old, everything, self._pairs, views, semantic)
        # So that a renamed table is one change, and not one more in every table that reads it.
        self._renamed = {
            was.key.name.lower(): now.key.name.lower()
            for jobs in self._pairs.both
            for was, now in pair_outputs(*jobs)[0]
        }

    def changes(self) -> Iterator[Change]:
        yield from hashing_changes(self._pairs.both)
        for before, after in (one for one in self._pairs.both if one[0] is not one[1]):
            found = [
                *setting_changes(before, after),
                *lost_source_columns(before, after),
                *self._identity(before, after),
                *self._definition(before, after),
                *self._outputs(before, after),
            ]
            if _is_opaque(before) and not _is_opaque(after):
                # The baseline did not read the table's pipeline, so what that brings in is no edit.
                found = [
                    replace(one, severity=Severity.INFO) if one.type in _SOURCES else one for one in found
                ]
            yield from (_about(after, change) for change in (*found, *_new_doubts(before, after)))
        for job in self._pairs.added:
            added = Change(ChangeType.TABLE_ADDED, Severity.INFO, "", "is new")
            doubts = () if job.is_pipeline else _new_doubts(None, job)
            yield from (_about(job, change) for change in (added, *doubts))
        for job in self._pairs.removed:
            consumers = self._breakage.of_job(job) if job.is_pipeline else self._breakage.of_table(job)
            yield _about(job, breaking(ChangeType.TABLE_REMOVED, "was removed", consumers))
            unwritten = (self._unwritten(job, job, one) for one in job.outputs if job.is_pipeline)
            yield from (change for change in unwritten if change.consumers)
        yield from self._feeds()
        for key, views in self._breakage.broken_views.items():
            yield replace(
                breaking(ChangeType.VIEW_BROKEN, "can no longer be found", tuple(views)), table=key.name
            )

    def missing_fields(self, found: list[Change]) -> list[Change]:
        """Columns that a job reads in vain since this edit, unless the change that took them says so."""
        told = {
            (reader, (name or "").lower())
            for change in found
            for reader in change.consumers
            for name in ((change.column, change.old) if change.column else (None,))
        }
        # A baseline that is empty, or has no pipelines, cannot show that theirs is a new fault.
        kinds = {job.is_pipeline for job in self._old.jobs.values()}
        added = ((None, job) for job in self._pairs.added if job.is_pipeline in kinds)
        changes = {}
        for before, after in (*self._pairs.both, *added):
            if before and any(warning.code in _SAYS_LESS for warning in before.warnings):
                continue
            for warning in _new_warnings(before, after):
                key = (table_name(after), (warning.missing or "").lower())
                if warning.code == "UNKNOWN_COLUMN" and key not in told and (key[0], "") not in told:
                    message = f"cannot be loaded: {_cause(warning)}"
                    change = Change(ChangeType.FIELD_MISSING, Severity.BLOCKING, "", message, warning.missing)
                    changes[key] = _about(after, change)
        return list(changes.values())

    def _identity(self, before: Job, after: Job) -> Iterator[Change]:
        if before.is_pipeline:
            if (old := before.key.name) != (new := after.key.name):
                change = breaking(ChangeType.TABLE_MOVED, f"was the job {old}", self._breakage.of_job(before))
                yield replace(
                    change, old=old, new=new, severity=change.severity if change.consumers else Severity.INFO
                )
            return
        if len(before.outputs) == len(after.outputs) == 1 and (
            stored_elsewhere := self._renaming(before, before.outputs[0], after.outputs[0])
        ):
            yield stored_elsewhere
        elif (old := table_name(before)) != (new := table_name(after)):
            change = breaking(ChangeType.TABLE_RENAMED, f"was called {old}", self._breakage.of_table(before))
            yield replace(change, old=old, new=new)
        elif (old := before.key.name) != (new := after.key.name):
            change = breaking(ChangeType.TABLE_MOVED, f"was the job {old}", self._breakage.of_table(before))
            yield replace(
                change, old=old, new=new, severity=change.severity if change.consumers else Severity.INFO
            )
        if (was := target_database(before)) != (now := target_database(after)):
            consumers = self._breakage.of_table(before)
            change = breaking(
                ChangeType.TARGET_DATABASE_CHANGED, f"is loaded into {now} instead of {was}", consumers
            )
            yield replace(change, old=was, new=now)

    def _renaming(self, before: Job, was: Dataset, now: Dataset) -> Change | None:
        if stored_as(was) == stored_as(now):
            return None
        old, new = was.key.name, now.key.name
        message = f"is stored as {new} instead of {old}, so its load starts a new, empty table"
        consumers = self._breakage.of_table(replace(before, outputs=(was,)))
        return Change(ChangeType.TABLE_RENAMED, Severity.BLOCKING, "", message, None, old, new, consumers)

    def _outputs(self, before: Job, after: Job) -> Iterator[Change]:
        """Unless the job is a model's table, each change names the output that it is about."""
        pairs, removed, added = pair_outputs(before, after)
        for was, now in pairs:
            changes = table_columns(before, after, was, now, self._today, self._breakage)
            if after.is_pipeline:
                yield from (replace(change, table=now.key.name) for change in changes)
            elif len(before.outputs) == len(after.outputs) == 1:
                yield from changes
            else:
                found = filter(None, (self._renaming(before, was, now), *changes))
                yield from (replace(change, table=now.key.name) for change in found)
        yield from (self._unwritten(before, after, was) for was in removed)
        for now in added:
            yield Change(
                ChangeType.TABLE_ADDED, Severity.INFO, now.key.name, f"is now written by {after.key.name}"
            )

    def _unwritten(self, before: Job, after: Job, was: Dataset) -> Change:
        if before.is_pipeline:
            consumers = self._breakage.of_output(before, was)
        else:
            consumers = self._breakage.of_table(replace(before, outputs=(was,)))
        change = breaking(ChangeType.TABLE_REMOVED, f"is no longer written by {after.key.name}", consumers)
        return replace(change, table=was.key.name)

    def _definition(self, before: Job, after: Job) -> Iterator[Change]:
        yield from changed(ChangeType.TABLE_TYPE_CHANGED, "has the type", _kind(before), _kind(after))
        old_sql, new_sql = (job.query.text if job.query else None for job in (before, after))
        # Both are read in today's dialect, since a baseline made without a connection has none.
        dialect = after.query.dialect if after.query else None
        if old_sql != new_sql and canonical_sql(old_sql or "", dialect) != canonical_sql(
            new_sql or "", dialect
        ):
            change = Change(ChangeType.SQL_CHANGED, Severity.WARNING, "", "has different SQL")
            yield replace(change, old=old_sql, new=new_sql, diff=sql_diff(old_sql or "", new_sql or ""))
        elif not (before.exported_at or after.exported_at) and secrets_differ(old_sql, new_sql):
            yield Change(ChangeType.SQL_CHANGED, Severity.WARNING, "", "has a different secret in its SQL")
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

    def _feeds(self) -> Iterator[Change]:
        earlier = {key.name: one for key, one in self._old.datasets.items() if _is_feed(one)}
        for key, today in self._new.datasets.items():
            if not (_is_feed(today) and (before := earlier.get(key.name))):
                continue
            was, now = _place(before), _place(today)
            # A feed that a source model builds is compared as that model's table.
            if (was and now) or self._new.identity_of(key) is None:
                moved = changed(ChangeType.MAPPING_CHANGED, "stands for", was, now) if was and now else ()
                changes = (*moved, *feed_columns(before, today, self._breakage))
                yield from (replace(change, table=key.name) for change in changes)

    def _today(self, dataset: str) -> str:
        return self._renamed.get(dataset.lower(), dataset.lower())


def _about(job: Job, change: Change) -> Change:
    model = (
        job.identity.model_name
        if job.identity
        else job.key.name
        if job.is_pipeline and change.table
        else None
    )
    return replace(change, table=change.table or table_name(job), model=model)


def _is_opaque(job: Job) -> bool:
    return any(warning.code == "OPAQUE_PIPELINE" for warning in job.warnings)


def _new_warnings(before: Job | None, after: Job) -> Iterator[LineageWarning]:
    known = {(warning.code, warning.missing) for warning in before.warnings} if before else set()
    # Users keep the catalog out of git, so its absence on one side is no change to the models.
    return (
        one for one in after.warnings if (one.code, one.missing) not in known and one.code != "NO_CATALOG"
    )


def _cause(warning: LineageWarning) -> str:
    return (warning.message.partition(f"table {warning.table}: ")[2] or warning.message).rstrip(".")


def _new_doubts(before: Job | None, after: Job) -> Iterator[Change]:
    for warning in _new_warnings(before, after):
        message = f"is in doubt: {_cause(warning)}"
        yield Change(ChangeType.DOUBT_ADDED, Severity.WARNING, "", message, new=warning.code)


def _kind(job: Job) -> str:
    parts = (job.identity.table_type, job.identity.integration_mode) if job.identity else ()
    return " ".join(filter(None, (*parts, job.query and job.query.materialization)))


def _is_feed(dataset: Dataset) -> bool:
    return bool(dataset.location and dataset.location.catalog_key)


def _place(dataset: Dataset) -> str:
    """Where a catalog feed's rows are, leaving out what differs between environments. Else empty."""
    location = dataset.location
    if location is None or not location.catalog_key or location.kind == "UNKNOWN":
        return ""
    name = ".".join(filter(None, (location.schema_name, location.table_name or location.iceberg_table_name)))
    return f"{name or location.include_file_mask or 'files'} in {location.connection_name or location.kind}"
