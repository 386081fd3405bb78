"""Drift as text, and as Markdown for a pull request."""

import json
from collections import Counter

from hop_lineage_provider.graph.drift.changes import Change, Drift, Severity
from hop_lineage_provider.hop.accepted_changes import ACCEPTED_FILE
from hop_lineage_provider.render.text import markdown_text, one_line

_HOW_TO_ACCEPT = f"If a break is intended, add it to {ACCEPTED_FILE} in the project:"


def drift_text(drift: Drift) -> str:
    lines = []
    for change in drift.changes:
        lines.append(one_line(f"{change.severity:<8}  {change.type}  {change.subject} {change.message}"))
        lines += [one_line(f"{'':<10}{note}") for note in _notes(change)]
    lines += [*([""] if lines else []), _summary(drift)]
    if drift.blocking:
        lines += ["", _HOW_TO_ACCEPT, "", _acceptances(drift)]
    return "\n".join(lines) + "\n"


def drift_markdown(drift: Drift) -> str:
    lines = ["## Lineage changes", "", _summary(drift)]
    if drift.changes:
        lines += ["", "| Severity | Change | Table or column | What happened |", "|---|---|---|---|"]
    for change in drift.changes:
        severity = f"**{change.severity}**" if change.severity is Severity.BLOCKING else change.severity
        story = ". ".join((f"It {change.message}", *_notes(change)))
        lines.append(
            f"| {severity} | `{change.type}` | {markdown_text(change.subject)} | {markdown_text(story)}. |"
        )
    if drift.blocking:
        lines += [
            "",
            _HOW_TO_ACCEPT,
            "",
            *(f"    {line}".rstrip() for line in _acceptances(drift).split("\n")),
        ]
    if drift.warnings:
        lines += ["", "This comparison may be incomplete:", ""]
        lines += [f"- `{warning.code}` {markdown_text(warning.message)}" for warning in drift.warnings]
    return "\n".join(lines) + "\n"


def _notes(change: Change) -> list[str]:
    notes = [f"Still read by {', '.join(change.consumers)}"] if change.consumers else []
    return notes + ([f"Accepted: {change.accepted}"] if change.accepted else [])


def _summary(drift: Drift) -> str:
    counts = Counter(change.severity for change in drift.changes)
    listing = ", ".join(f"{counts[severity]} {severity.lower()}" for severity in Severity if counts[severity])
    return f"Changes: {listing}." if listing else "The lineage has not changed."


def _acceptances(drift: Drift) -> str:
    entries = []
    for change in drift.blocking:
        values = {
            "type": change.type,
            "table": change.table,
            "column": change.column,
            "reason": "why it is safe",
        }
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items() if value)
        entries.append("\n".join(("[[accept]]", *lines)))
    return "\n\n".join(entries)
