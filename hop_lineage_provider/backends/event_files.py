"""The events in one file, in any of the shapes that producers write."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from hop_lineage_provider.core.text_files import load_json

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
