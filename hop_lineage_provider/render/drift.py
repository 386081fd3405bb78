"""Drift as text, and as Markdown for a pull request. One cause is one entry, with its effects beneath it."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from textwrap import wrap

from hop_lineage_provider.core.wording import counted, some_of
from hop_lineage_provider.graph.drift.changes import Change, ChangeType, Drift, Severity
from hop_lineage_provider.hop.accepted_changes import ACCEPTED_FILE, PLACEHOLDER
from hop_lineage_provider.render.text import markdown_text, one_line

_HOW_TO_ACCEPT = f"If this is intended, add it to {ACCEPTED_FILE} in the project, with your own reason:"
_WIDTH, _INDENT = 100, " " * 10
_EFFECTS_IN_FULL, _DIFF_LINES, _NOTES = 2, 12, 20


@dataclass
class _Entry:
    #: One, or the same change in several tables.
    causes: list[Change] = field(default_factory=list)
    effects: list[Change] = field(default_factory=list)

    @property
    def severity(self) -> Severity:
        return min((one.severity for one in (*self.causes, *self.effects)), key=lambda one: one.rank)

    @property
    def subject(self) -> str:
        first, count = self.causes[0], len(self.causes)
        return first.subject if count == 1 else f"{first.subject} (and {count - 1} more)"

    @property
    def diff(self) -> list[str]:
        lines = next((one.diff for one in (*self.causes, *self.effects) if one.diff), ())
        rest = [f"  and {len(lines) - _DIFF_LINES} more"] if len(lines) > _DIFF_LINES else []
        return [*map(one_line, lines[:_DIFF_LINES]), *rest]

    def notes(self) -> Iterator[str]:
        first = self.causes[0]
        if len(self.causes) > 1:
            yield f"Likewise {some_of(one.table for one in self.causes[1:])}"
        consumers = dict.fromkeys(name for one in (*self.causes, *self.effects) for name in one.consumers)
        if first.type is ChangeType.HASHING_CHANGED:
            yield f"It hashes the keys of {counted(len(consumers), 'table')}: {some_of(consumers, 3)}"
        elif consumers:
            yield f"Still read by {some_of(consumers, 10)}"
        if first.accepted:
            yield f"Accepted: {first.accepted}"
        by_type: dict[ChangeType, list[Change]] = {}
        for one in self.effects:
            # These would only repeat the entry's own words, or its readers.
            said = first.type is ChangeType.FIELD_MISSING or one.table in consumers
            if not (said and one.type is ChangeType.DOUBT_ADDED and one.severity is not Severity.BLOCKING):
                by_type.setdefault(one.type, []).append(one)
        for kind, same in by_type.items():
            if len(same) <= _EFFECTS_IN_FULL:
                yield from (f"So {one.subject} {one.message}" for one in same)
            else:
                yield f"So {len(same)} times {kind}: {some_of(dict.fromkeys(one.subject for one in same), 3)}"


def drift_text(drift: Drift) -> str:
    entries, lines = _entries(drift), []
    for entry in entries:
        first = entry.causes[0]
        lines += _wrapped(f"{entry.severity:<8}  {first.type}  {entry.subject} {first.message}", "")
        lines += (line for text in (*entry.diff, *entry.notes()) for line in _wrapped(text, _INDENT))
    lines += [*([""] if lines else []), _summary(entries)]
    if drift.not_compared:
        lines += ["", "Not compared:"]
        lines += (line for note in _not_compared(drift) for line in _wrapped(note, "  "))
    if drift.error():
        lines += ["", _HOW_TO_ACCEPT, "", _acceptances(drift)]
    return "\n".join(lines) + "\n"


def drift_markdown(drift: Drift) -> str:
    entries = _entries(drift)
    lines = ["## Lineage changes", "", _summary(entries), *([""] if entries else [])]
    for entry in entries:
        first = entry.causes[0]
        severity = f"**{entry.severity}**" if entry.severity is Severity.BLOCKING else entry.severity
        lines.append(f"- {severity} `{first.type}` {markdown_text(f'{entry.subject} {first.message}')}")
        if entry.diff:
            # No line starts with a backtick, so none can close the fence.
            wrapped = (f"  {text[0]} {part}" for text in entry.diff for part in wrap(text[2:], _WIDTH - 10))
            lines += ["  ```diff", *(line for line in wrapped if line[2] != " "), "  ```"]
            lines += [f"  {text.strip()}" for text in entry.diff if text[0] == " "]
        lines += (f"  - {markdown_text(note)}" for note in entry.notes())
    if drift.not_compared:
        lines += ["", "Not compared:", "", *(f"- {markdown_text(note)}" for note in _not_compared(drift))]
    if drift.error():
        lines += [
            "",
            _HOW_TO_ACCEPT,
            "",
            *(f"    {line}".rstrip() for line in _acceptances(drift).split("\n")),
        ]
    if drift.warnings:
        lines += ["", "This comparison may be incomplete:", ""]
        by_code: dict[str, list[str]] = {}
        for warning in drift.warnings:
            by_code.setdefault(warning.code, []).append(warning.message)
        for code, messages in by_code.items():
            more = f" And {len(messages) - 1} more of this code." if len(messages) > 1 else ""
            lines.append(f"- `{code}` {markdown_text(messages[0])}{more}")
    return "\n".join(lines) + "\n"


def _entries(drift: Drift) -> list[_Entry]:
    entries: dict[Hashable, _Entry] = {}
    by_id: dict[str | None, _Entry] = {}
    for change in (one for one in drift.changes if not one.cause):
        what = change.new if change.type is ChangeType.LOADED_TOO_EARLY else change.message
        alike = (change.type, change.column, what, change.diff, change.accepted)
        by_id[change.id] = entries.setdefault(alike, _Entry())
        by_id[change.id].causes.append(change)
    for change in (one for one in drift.changes if one.cause):
        if change.cause in by_id:
            by_id[change.cause].effects.append(change)
        else:
            entries[change] = _Entry([change])
    return sorted(entries.values(), key=lambda entry: entry.severity.rank)


def _wrapped(text: str, indent: str) -> list[str]:
    """A name is never broken, so that it can be searched for."""
    return wrap(
        one_line(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent or _INDENT}  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _not_compared(drift: Drift) -> list[str]:
    more = len(drift.not_compared) - _NOTES
    return [*drift.not_compared[:_NOTES], *([f"And {more} more, which the JSON lists."] if more > 0 else [])]


def _summary(entries: list[_Entry]) -> str:
    counts = Counter(entry.severity for entry in entries)
    listing = ", ".join(f"{counts[severity]} {severity.lower()}" for severity in Severity if counts[severity])
    return f"Changes: {listing}." if listing else "The lineage has not changed."


def _acceptances(drift: Drift) -> str:
    failing = list(filter(drift.fails, drift.changes))
    ids, entries = {change.id for change in failing}, []
    for change in (one for one in failing if not (one.follows_cause and one.cause in ids)):
        values = {"type": change.type, "table": change.table, "column": change.column, "reason": PLACEHOLDER}
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items() if value)
        entries.append("\n".join(("[[accept]]", *lines)))
    return "\n\n".join(dict.fromkeys(entries))
