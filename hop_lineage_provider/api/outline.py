"""A Hop file as an indented outline: what it says, without its brackets, its empty values or any secret."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from hop_lineage_provider.core.redaction import is_secret_name, masked_sql, masked_text, safe_url
from hop_lineage_provider.hop.passwords import is_encoded
from hop_lineage_provider.hop.xml_object import Element

#: Where a box is on Hop's canvas, and a second copy of a record's fields.
_NOISE = frozenset({"xloc", "yloc", "rowmetaxml"})
_HIDDEN = "(hidden)"
_URL = re.compile(r"(?:\bjdbc:|\b[a-z][a-z0-9+.-]{1,20}://)[^\s'\"<>]+", re.IGNORECASE)
_HOLDS_SQL = re.compile(r"sql|query|expression|clause", re.IGNORECASE)
_INDENT = "  "
#: Tables are this far below a model's root, as in `<tables><table>`.
_ELEMENT_DEPTH = 1


class Span(NamedTuple):
    """The lines of the outline from `start` up to `end`, and where they begin in the file."""

    start: int
    end: int
    file_line: int | None


class Outline(NamedTuple):
    lines: list[str]
    #: A model's tables, queries and other sources, by lower-case name.
    elements: dict[str, Span]


class _Entry(NamedTuple):
    label: str
    content: object
    file_line: int | None = None


def outline_of(content: Element | dict[str, object]) -> Outline:
    lines: list[str] = []
    elements: dict[str, Span] = {}
    pending = [(_entries(content), 0, _Entry("", None), "")]
    while pending:
        entries, start, parent, name = pending[-1]
        entry = next(entries, None)
        depth = len(pending) - 1
        if entry is None:
            pending.pop()
            if pending and len(lines) == start + 1 and not name:
                lines.pop()
            elif name and depth - 1 == _ELEMENT_DEPTH:
                elements.setdefault(name.lower(), Span(start, len(lines), parent.file_line))
        elif isinstance(entry.content, str):
            lines += _value_lines(entry.label, entry.content, _INDENT * depth)
        else:
            name = _name_of(entry.content)
            pending.append((_entries(entry.content), len(lines), entry, name))
            lines.append(
                f"{_INDENT * depth}{entry.label} {name}".rstrip() + (":" if entry.label != "-" else "")
            )
    return Outline(lines, elements)


def _entries(content: object) -> Iterator[_Entry]:
    hide_value = is_secret_name(_name_of(content))
    for entry in _children(content):
        if is_secret_name(entry.label) or (hide_value and entry.label.lower().endswith("value")):
            yield entry._replace(content="" if entry.content == "" else _HIDDEN)
        elif entry.label.lower() not in _NOISE:
            yield entry


def _children(content: object) -> Iterator[_Entry]:
    if isinstance(content, Element):
        for child in content:
            yield _Entry(str(child.tag), child if len(child) else child.text or "", child.sourceline)
        return
    pairs = content.items() if isinstance(content, dict) else [("-", item) for item in content]  # type: ignore[attr-defined]
    for label, value in pairs:
        yield _Entry(label, value if isinstance(value, dict | list) else _json_text(value))


def _json_text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _name_of(content: object) -> str:
    if isinstance(content, Element):
        return (content.findtext("name") or content.findtext("tableName") or "").strip()
    return str(content.get("name") or "") if isinstance(content, dict) else ""


def _value_lines(label: str, value: str, indent: str) -> list[str]:
    value = _HIDDEN if is_encoded(value.strip()) else _masked(label, value)
    parts = value.strip().splitlines()
    if len(parts) > 1:
        return [f"{indent}{label}:", *(f"{indent}{_INDENT}{part}".rstrip() for part in parts)]
    return [f"{indent}- {part}" if label == "-" else f"{indent}{label}: {part}" for part in parts]


def _masked(label: str, value: str) -> str:
    # A file does not say its dialect. These two cover the ways to write a string or a comment.
    value = masked_sql(masked_sql(value, "postgres"), "mysql")
    return _URL.sub(lambda url: safe_url(url[0]), value if _HOLDS_SQL.search(label) else masked_text(value))
