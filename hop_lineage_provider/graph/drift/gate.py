"""Applies a team's severities and acceptances to the changes that were found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.graph.drift.changes import Change, ChangeType, Drift, Severity
from hop_lineage_provider.hop.accepted_changes import PLACEHOLDER, Acceptance

#: An acceptance of these has to state its reason.
_CORRUPTING = (ChangeType.HASHING_CHANGED, ChangeType.KEY_CHANGED, ChangeType.FIELD_MISSING)


def threshold(fail_on: str | None) -> Severity | None:
    """The least severity that fails. None for `never`."""
    name = str(fail_on or Severity.BLOCKING).strip().upper()
    if name != "NEVER" and name not in Severity.__members__:
        raise InputError("BAD_VALUE", f"fail_on must be blocking, warning, info or never, not {fail_on!r}.")
    return Severity.__members__.get(name)


def with_severities(changes: Iterable[Change], severities: Mapping[str, str]) -> tuple[Change, ...]:
    """:param severities: By type of change."""
    for type_name, severity in severities.items():
        if type_name not in ChangeType.__members__ or severity not in Severity.__members__:
            known = f"Types: {', '.join(ChangeType)}. Severities: {', '.join(Severity)}."
            raise InputError("BAD_VALUE", f"The severity of {type_name} cannot be {severity}. {known}")
    return tuple(replace(one, severity=Severity(severities.get(one.type, one.severity))) for one in changes)


def with_acceptances(drift: Drift, accepted: Sequence[Acceptance]) -> Drift:
    """An accepted change no longer fails, nor do its effects, unless they are breaks of another kind."""
    entries = {(one.type.upper(), one.table.lower(), (one.column or "").lower()): one for one in accepted}

    def stated(change: Change) -> str | None:
        entry = entries.get((change.type, change.table.lower(), (change.column or "").lower()))
        if entry is None or (change.type in _CORRUPTING and "reason" not in entry.model_fields_set):
            return None
        return None if entry.reason.strip(" .").lower() in ("", PLACEHOLDER) else entry.reason

    of_causes = {change.id: stated(change) for change in drift.changes}
    changes = []
    for change in drift.changes:
        reason = stated(change) or (of_causes.get(change.cause or "") if change.follows_cause else None)
        if reason and (change.severity is Severity.BLOCKING or drift.fails(change)):
            severity = Severity.WARNING if change.severity is Severity.BLOCKING else change.severity
            changes.append(replace(change, severity=severity, accepted=reason))
        else:
            changes.append(change)
    return replace(drift, changes=tuple(sorted(changes, key=lambda change: change.severity.rank)))
