"""Reads event files, and picks those of a shared folder that bear on one project."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.files import load_json
from hop_lineage_provider.events.event import Event

_SPACE = re.compile(r"\s*")
_NEXT_EVENT = re.compile(r"\n(?=\{)")
_SURROGATE = re.compile(r"\\u[dD]")
_DECODER = json.JSONDecoder()


class EventFile(NamedTuple):
    events: list[object]
    #: Why some or all of it cannot be read.
    problem: str | None = None


def parse_events(content: bytes) -> EventFile:
    """One event, an array, an `events` wrapper or JSON Lines. A broken line costs only that line."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeError:
        return EventFile([], "it is not UTF-8")
    values: list[object] = []
    problem = None
    position = _after_space(text, 0)
    if position == len(text):
        return EventFile([], "the file is empty")
    while position < len(text):
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", None) or text.count("\n", 0, position) + 1
            problem = f"line {line} is not valid JSON"
            resume = _NEXT_EVENT.search(text, position)
            values += _lines(text[resume.end() :]) if resume else ()
            break
        values.append(load_json(text[position:end]) if _SURROGATE.search(text, position, end) else value)
        position = _after_space(text, end)
    return EventFile([event for value in values for event in _unwrapped(value)], problem)


def _lines(text: str) -> Iterator[object]:
    for line in text.split("\n"):
        try:
            yield load_json(line)
        except (ValueError, RecursionError):
            continue


def _unwrapped(value: object) -> list[object]:
    inner = value.get("events") if isinstance(value, dict) else value
    return inner if isinstance(inner, list) else [value]


def _after_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


_PROJECT_KEY = re.compile(rb'"projectKey"\s*:\s*"([^"\\]+)"')
_JOB_FILE = re.compile(r"(?:(?:dv|bv|dm|source)_.+|pipeline|workflow)_.+\.json")


def project_of(event: Event) -> str | None:
    return event.job.project_key


def project_in(damaged: bytes) -> str | None:
    """The project that what is left of an event file names, if it names just one."""
    keys = set(_PROJECT_KEY.findall(damaged))
    return keys.pop().decode(errors="replace") if len(keys) == 1 else None


def unrelated_projects(events: Iterable[Event], own: Collection[str]) -> set[str]:
    """All the others, but for those that load a table which `own` read, or the reverse, however indirectly.

    A project that loads a table of the same name as they do is a copy or a namesake, and stays out.
    """
    writes: dict[str, set[tuple[object, ...]]] = {}
    reads: dict[str, set[tuple[object, ...]]] = {}
    for one in events:
        if project := project_of(one):
            writes.setdefault(project, set()).update(map(_table, one.job.outputs))
            reads.setdefault(project, set()).update(map(_table, one.job.inputs))
    related = writes.keys() & own
    while True:
        written, read = ({one for project in related for one in side[project]} for side in (writes, reads))
        names = {table[0] for table in written}
        more = {
            project
            for project in writes.keys() - related
            if (writes[project] & read or reads[project] & written)
            and names.isdisjoint(table[0] for table in writes[project])
        }
        if not more:
            return writes.keys() - related
        related |= more


def cannot_be_ours(name: str, events: Iterable[Event]) -> bool:
    """A damaged file of some job, while every export among these events has all its files."""
    if not _JOB_FILE.fullmatch(name):
        return False
    present = Counter(batch for _, batch in {(one.job.key, one.batch) for one in events if one.batch})
    return bool(present) and all(batch.size == count for batch, count in present.items())


def _table(dataset: Dataset) -> tuple[object, ...]:
    """Two projects' connections may have one name and lead to different servers."""
    return dataset.key, dataset.location and dataset.location.uri
