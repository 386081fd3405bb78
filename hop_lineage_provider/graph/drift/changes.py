"""What a comparison of two lineages reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hop_lineage_provider.core.errors import GateError
from hop_lineage_provider.core.warning import LineageWarning


class Severity(StrEnum):
    BLOCKING = "BLOCKING"
    WARNING = "WARNING"
    INFO = "INFO"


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

    @property
    def subject(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "type": str(self.type),
            "severity": str(self.severity),
            "consumers": list(self.consumers),
        }


@dataclass(frozen=True)
class Drift:
    changes: tuple[Change, ...]
    warnings: tuple[LineageWarning, ...] = ()

    @property
    def blocking(self) -> list[Change]:
        return [change for change in self.changes if change.severity is Severity.BLOCKING]

    def error(self) -> GateError | None:
        listing = "".join(f"\n  {change.subject} {change.message}" for change in self.blocking)
        return GateError("BREAKING_DRIFT", f"These changes break something:{listing}") if listing else None

    def to_json(self) -> dict[str, Any]:
        return {
            "blocking": len(self.blocking),
            "changes": [change.to_json() for change in self.changes],
            "warnings": [warning.to_json() for warning in self.warnings],
        }


def breaking(kind: ChangeType, message: str, consumers: tuple[str, ...]) -> Change:
    return Change(
        kind, Severity.BLOCKING if consumers else Severity.WARNING, "", message, consumers=consumers
    )


def changed(kind: ChangeType, verb: str, old: str, new: str, column: str | None = None) -> Iterator[Change]:
    """One change, or none if the two are the same."""
    if old != new:
        yield Change(kind, Severity.WARNING, "", f"{verb} {new} instead of {old}", column, old, new)
