"""What changed in the settings that loaded rows depend on: hashing, keys, history and change detection."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hop_lineage_provider.core.job import Job, LoadSetting
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.graph.drift.changes import Change, ChangeType, Severity, breaking, changed
from hop_lineage_provider.graph.drift.pairing import table_name

_OF_THE_TABLE = ("keys", "keyFields", "history", "changeDetection", "sourceColumns")
_NO_MATCH = ", so new hash keys will not match the loaded ones"


def hashing_changes(pairs: Iterable[tuple[Job, Job]]) -> Iterator[Change]:
    """One for each setting of a configuration. Its consumers are the tables that are hashed with it."""
    tables: dict[tuple[LoadSetting, str], list[str]] = {}
    for before, after in pairs:
        was = {one.name: one.value for one in before.load_settings} or _algorithm(before)
        for one in after.load_settings:
            if one.name not in _OF_THE_TABLE and was.get(one.name, one.value) != one.value:
                tables.setdefault((one, was[one.name]), []).append(table_name(after))
    for ((name, new, holder), old), users in tables.items():
        message = f"is {_shown(new)} instead of {_shown(old)}{_NO_MATCH}"
        yield Change(
            ChangeType.HASHING_CHANGED, Severity.BLOCKING, holder, message, name, old, new, (*users,)
        )


def setting_changes(before: Job, after: Job) -> Iterator[Change]:
    """A feed or column that only one side has is new or gone, and no change here."""
    if not (before.load_settings and after.load_settings):
        return
    was, now = (
        {(one.name, one.scope.lower()): one.value for one in job.load_settings} for job in (before, after)
    )
    keys: list[Change] = []
    for name, new, scope in after.load_settings:
        old = was.get((name, scope.lower()), new)
        if name == "history":
            yield from changed(ChangeType.HISTORY_CHANGED, "keeps its history as", old, new, scope)
        elif name in ("keys", "keyFields") and old.lower() != new.lower():
            verb = f"takes its key from {scope}" if scope else "has the key"
            keys += changed(ChangeType.KEY_CHANGED, verb, f"({old})", f"({new})")
    # A new key has new fields in every feed, which says no more.
    for change in keys[:1] if was.get(("keys", "")) != now.get(("keys", "")) else keys:
        yield replace(change, severity=Severity.BLOCKING) if after.layer is Layer.DV else change
    earlier = {column.name.lower() for output in before.outputs for column in output.columns}
    for column in (column for output in after.outputs for column in output.columns):
        old, new = (side.get(("changeDetection", column.name.lower()), "on") for side in (was, now))
        if column.name.lower() in earlier:
            yield from changed(
                ChangeType.CHANGE_DETECTION_CHANGED, "has change detection", old, new, column.name
            )


def lost_source_columns(before: Job, after: Job) -> Iterator[Change]:
    """The columns that left a table of a source model while the job still reads them."""
    was, now = _source_columns(before), _source_columns(after)
    tables = {one.key: one.location.table_name for one in after.inputs if one.location} if was else {}
    named = (*(edge.source for edge in after.column_edges), *after.referenced_columns) if was else ()
    for table, name in dict.fromkeys((tables.get(one.dataset) or "", one.column) for one in named):
        if table.lower() in now and name.lower() in was.get(table.lower(), set()) - now[table.lower()]:
            change = breaking(ChangeType.FIELD_REMOVED, "left the source model", (table_name(after),))
            yield replace(change, table=table, column=name)


def _source_columns(job: Job) -> dict[str, set[str]]:
    columns: dict[str, set[str]] = {}
    for name, value, table in job.load_settings:
        if name == "sourceColumns":
            columns.setdefault(table.lower(), set()).update(value.lower().split(", "))
    return columns


def unrecorded(old: Lineage, new: Lineage) -> Iterator[str]:
    """Says so if one side is an export from before these settings were recorded."""
    for side, ours, theirs in (("baseline", old, new), ("new side", new, old)):
        recorded = {key.name for key, job in theirs.jobs.items() if job.load_settings}
        stored = [job for job in ours.jobs.values() if job.exported_at]
        if any(job.key.name in recorded for job in stored) and not any(job.load_settings for job in stored):
            yield (
                f"How keys are made and hashed, history types, change detection and source models' columns: "
                f"the {side} is an export "
                "that does not record them. Export it again."
            )


def _algorithm(job: Job) -> dict[str, str]:
    """An export without load settings still shows it in a hash key's expression, as in `MD5(id)`."""
    hashes = (edge.expression or "" for edge in job.column_edges if edge.masking)
    name, bracket, _ = next(hashes, "").partition("(")
    return {"hashAlgorithm": name} if bracket and name.isalnum() else {}


def _shown(value: str) -> str:
    return value if value.isalnum() else f'"{value}"' if value else "unset"
