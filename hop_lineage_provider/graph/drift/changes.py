"""What a comparison of two lineages reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hop_lineage_provider.core.errors import GateError
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of


class Severity(StrEnum):
    BLOCKING = "BLOCKING"
    WARNING = "WARNING"
    INFO = "INFO"

    @property
    def rank(self) -> int:
        """0 for the most severe."""
        return list(Severity).index(self)


class ChangeType(StrEnum):
    TABLE_ADDED = "TABLE_ADDED"
    TABLE_REMOVED = "TABLE_REMOVED"
    TABLE_RENAMED = "TABLE_RENAMED"
    TABLE_MOVED = "TABLE_MOVED"
    TABLE_TYPE_CHANGED = "TABLE_TYPE_CHANGED"
    TARGET_DATABASE_CHANGED = "TARGET_DATABASE_CHANGED"
    INPUTS_CHANGED = "INPUTS_CHANGED"
    SQL_CHANGED = "SQL_CHANGED"
    FIELD_ADDED = "FIELD_ADDED"
    FIELD_REMOVED = "FIELD_REMOVED"
    FIELD_RENAMED = "FIELD_RENAMED"
    TYPE_CHANGED = "TYPE_CHANGED"
    MAPPING_CHANGED = "MAPPING_CHANGED"
    RULE_BROKEN = "RULE_BROKEN"
    VIEW_BROKEN = "VIEW_BROKEN"
    DOUBT_ADDED = "DOUBT_ADDED"
    HASHING_CHANGED = "HASHING_CHANGED"
    KEY_CHANGED = "KEY_CHANGED"
    FIELD_MISSING = "FIELD_MISSING"
    HISTORY_CHANGED = "HISTORY_CHANGED"
    CHANGE_DETECTION_CHANGED = "CHANGE_DETECTION_CHANGED"
    LOADED_TOO_EARLY = "LOADED_TOO_EARLY"


@dataclass(frozen=True)
class Change:
    type: ChangeType
    severity: Severity
    #: The logical name: today's, unless the table is gone.
    table: str
    message: str
    column: str | None = None
    old: str | None = None
    new: str | None = None
    #: The tables, saved views and items of the semantic layer that still read what was removed or renamed.
    consumers: tuple[str, ...] = ()
    model: str | None = None
    #: Why a change that would block does not.
    accepted: str | None = None
    #: The `id` of the change that this one follows from.
    cause: str | None = None
    #: Of SQL, the parts that went (`- `) and came (`+ `).
    diff: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.type} {self.subject}"

    @property
    def follows_cause(self) -> bool:
        """Accepting its cause accepts it too."""
        return bool(self.cause) and (
            self.severity is not Severity.BLOCKING or self.type is ChangeType.KEY_CHANGED
        )

    @property
    def subject(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "type": str(self.type),
            "severity": str(self.severity),
            "consumers": list(self.consumers),
            "diff": list(self.diff),
        }


@dataclass(frozen=True)
class Drift:
    changes: tuple[Change, ...]
    warnings: tuple[LineageWarning, ...] = ()
    #: What the comparison did not cover, a sentence each.
    not_compared: tuple[str, ...] = ()
    #: The least severity that fails the gate. None never does.
    fail_on: Severity | None = Severity.BLOCKING

    def fails(self, change: Change) -> bool:
        return bool(self.fail_on and change.severity.rank <= self.fail_on.rank and not change.accepted)

    @property
    def blocking(self) -> list[Change]:
        return [change for change in self.changes if change.severity is Severity.BLOCKING]

    def error(self) -> GateError | None:
        failing = list(filter(self.fails, self.changes))
        if not failing:
            return None
        listing = some_of((f"{change.subject} {change.message}" for change in failing), 10, "\n  ")
        breaks = "break something" if failing == self.blocking else "fail the gate"
        return GateError("BREAKING_DRIFT", f"These changes {breaks}:\n  {listing}")

    def to_json(self) -> dict[str, Any]:
        return {
            "blocking": len(self.blocking),
            "changes": [change.to_json() for change in self.changes],
            "warnings": [warning.to_json() for warning in self.warnings],
            **({"notCompared": list(self.not_compared)} if self.not_compared else {}),
        }


def breaking(kind: ChangeType, message: str, consumers: tuple[str, ...]) -> Change:
    return Change(
        kind, Severity.BLOCKING if consumers else Severity.WARNING, "", message, consumers=consumers
    )


def changed(kind: ChangeType, verb: str, old: str, new: str, column: str | None = None) -> Iterator[Change]:
    """One change, or none if the two are the same."""
    if old != new:
        yield Change(kind, Severity.WARNING, "", f"{verb} {new} instead of {old}", column, old, new)
