"""Reads Hop's execution information, from either kind of folder or from the database table.

A record also holds the project's metadata, logs and sample rows. Only names, times, counts and outcomes
leave this module, and no message quotes a record.
"""

import base64
import json
import os
import re
import statistics
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from hop_lineage_provider.core.errors import FileError, ServiceError
from hop_lineage_provider.core.files import AnyPath, read_bytes, well_formed
from hop_lineage_provider.ops.clock import EARLIEST, LATEST
from hop_lineage_provider.ops.connect import Timeouts, describe, read_only_connection, stored_schema_name

_RUN_TYPES = ("Pipeline", "Workflow")
#: How many of the entries that were passed over are read, to see that they are indeed older.
PROBES = 50
_LONGEST_RESULT = 16 << 20
# An action's outcome is only in its result set, which is in Hop's binary row format.
_OUTCOME = re.compile(rb"\x00\x00\x00\x07result\?\x00\x00\x00\x00.(true|false)", re.DOTALL)
_NOT_A_RECORD = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, zlib.error)


class Counts(NamedTuple):
    """One transform, with all its copies. `input` and `output` are rows of files and databases."""

    received: int = 0
    passed_on: int = 0
    input: int = 0
    output: int = 0
    errors: int = 0
    duration_ms: int = 0


class Execution(NamedTuple):
    """A run of a workflow, pipeline, action or transform. Times are milliseconds since the epoch."""

    id: str
    parent_id: str | None
    kind: str
    name: str
    #: The path on the machine that ran it.
    file: str
    started: int
    #: Its end or, while it has none, when it was last heard of.
    last_seen: int
    #: None until it has ended.
    success: bool | None = None
    transforms: Mapping[str, Counts] = {}


@dataclass
class Records:
    executions: dict[str, Execution] = field(default_factory=dict)
    #: Each names a record, and says what is wrong with it.
    damaged: list[str] = field(default_factory=list)
    #: Older runs were left unread.
    cut: bool = False
    #: The files' times did not tell which runs are the newest, so all were read.
    unordered: bool = False

    @property
    def runs(self) -> list[Execution]:
        return [one for one in self.executions.values() if one.kind in _RUN_TYPES]

    def add(self, label: str, read: Callable[[], Sequence[Execution]]) -> Execution | None:
        """Gives the record's own execution, or None if it is damaged."""
        try:
            found = read()
        except json.JSONDecodeError:
            cause = "is empty, half written or not JSON"
        except (FileError, OSError) as error:
            cause = f"cannot be read ({error.code if isinstance(error, FileError) else error.strerror})"
        except _NOT_A_RECORD:
            cause = "is not an execution record, or has an impossible time or count"
        else:
            for one in found:
                # Of an action, its workflow knows the outcome, and its own folder only the start.
                if one.success is not None or one.id not in self.executions:
                    self.executions[one.id] = one
            return found[0]
        self.damaged.append(f"{label} {cause}")
        return None


@dataclass(frozen=True)
class ExecutionFolder:
    """`<id>.json` files (`caching-file-location`), or `<id>/` folders (`local-folder`)."""

    path: AnyPath

    def __str__(self) -> str:
        return str(self.path)

    def read(self, limit: int, _timeouts: Timeouts) -> Records:
        """The newest `limit` runs, going by the times of their files."""
        listed, records = self._newest_first(), Records()
        times: list[int] = []
        unread = iter(listed)
        for entry in unread:
            one = self._add(records, entry)
            if one and one.kind in _RUN_TYPES:
                times.append(one.last_seen)
            if len(times) >= limit or len(records.damaged) >= limit:
                break
        rest = list(unread)
        probes = (self._add(Records(), entry) for entry in rest[:: -(len(rest) // PROBES + 1)])
        middle = statistics.median(times or [0])
        records.unordered = any(one and one.last_seen > middle for one in probes)
        records.cut = bool(rest) and not records.unordered
        for entry in rest if records.unordered else ():
            self._add(records, entry)
        return records

    def _add(self, records: Records, entry: tuple[float, str]) -> Execution | None:
        modified, name = entry
        path = self.path / name
        if name.endswith(".json"):
            return records.add(name, lambda: _cached_file(path, modified))
        return records.add(name, lambda: _run_folder(path))

    def _newest_first(self) -> list[tuple[float, str]]:
        try:
            listed = [one for one in _listing(self.path) if not one[1].startswith(".")]
        except FileNotFoundError:
            return []
        except Exception as error:  # Each object store has errors of its own.
            cause = getattr(error, "strerror", None) or type(error).__name__
            message = f"The execution information at {self} cannot be read: {cause}"
            raise ServiceError("OPS_UNAVAILABLE", message) from None
        return sorted(listed, reverse=True)


@dataclass(frozen=True)
class ExecutionTable:
    """`caching-database-location`: a row for each run, with the whole record as JSON."""

    url: sa.URL = field(repr=False)
    schema: str | None
    table: str

    def __str__(self) -> str:
        return f"{describe(self.url)}, table {'.'.join(filter(None, (self.schema, self.table)))}"

    def read(self, limit: int, timeouts: Timeouts) -> Records:
        """The `limit` runs that started last."""
        records, dialect = Records(), self.url.get_backend_name()
        table = sa.table(
            stored_schema_name(self.table, dialect) or self.table,
            *map(sa.column, ("id", "json", "execution_start_date")),
            schema=stored_schema_name(self.schema, dialect),
        )
        newest = sa.select(table.c.id, table.c.json).order_by(table.c.execution_start_date.desc())
        what = "The execution information"
        with read_only_connection(self.url, timeouts, "OPS_UNAVAILABLE", what) as connection:
            rows = connection.execute(newest.limit(limit + 1).execution_options(yield_per=50))
            for number, (key, text) in enumerate(rows):
                records.cut = number == limit
                records.add(f"The row {key}", lambda text=text: _cache_entry(text))  # type: ignore[misc]
        return records


def _listing(folder: AnyPath) -> Iterator[tuple[float, str]]:
    """The time and name of each folder and JSON file. Hop's `.json.new` is a file on its way."""
    if isinstance(folder, Path):
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(".json") or entry.is_dir():
                    try:
                        yield entry.stat().st_mtime, entry.name
                    except FileNotFoundError:  # Hop replaces a record by deleting it first.
                        yield float("inf"), entry.name
        return
    from upath._stat import UPathStatResult

    for info in folder.fs.ls(folder.path, detail=True, refresh=True):
        name = info["name"].rstrip("/").rpartition("/")[2]
        if name.endswith(".json") or info["type"] == "directory":
            yield UPathStatResult.from_info(info).st_mtime, name


def _cached_file(path: AnyPath, modified: float) -> Sequence[Execution]:
    """A server and a sensor ask again and again. A run that has ended is read once."""
    if not isinstance(path, Path):
        return _cache_entry(read_bytes(path))
    return _local_file(path, modified, path.stat().st_size)


@lru_cache(maxsize=10_000)
def _local_file(path: Path, _modified: float, _size: int) -> Sequence[Execution]:
    return _cache_entry(read_bytes(path))


def _cache_entry(text: Any) -> list[Execution]:
    entry = text if isinstance(text, dict) else json.loads(text or "")
    results = entry.get("childExecutionData") or {}
    children = (entry.get("childExecutions") or {}).values()
    return [
        _execution(entry["execution"], entry.get("executionState")),
        *(_with_result(_execution(child), results.get(child["id"])) for child in children),
    ]


def _run_folder(folder: AnyPath) -> list[Execution]:
    def read(name: str) -> Any:
        return json.loads(read_bytes(folder / name))

    stored = read("execution.json")
    if stored["executionType"] in _RUN_TYPES:
        return [_execution(stored, read("state.json") if (folder / "state.json").exists() else None)]
    one = _execution(stored)
    if one.kind == "Action" and re.fullmatch(r"[\w-]+", one.parent_id or ""):
        result = folder.parent / str(one.parent_id) / f"{folder.name}-data.json"
        return [_with_result(one, json.loads(read_bytes(result)) if result.exists() else None)]
    return [one]


def _execution(stored: Mapping[str, Any], state: Mapping[str, Any] | None = None) -> Execution:
    state = state or {}
    started = _time(stored.get("executionStartDate") or stored["registrationDate"])
    ended = state.get("executionEndDate")
    stopped = str(state.get("statusDescription")).startswith(("Stopped", "Halt", "Finished (with"))
    return Execution(
        _text(stored["id"]),
        _text(stored.get("parentId") or "") or None,
        _text(stored["executionType"]),
        _text(stored.get("name") or ""),
        _text(stored.get("filename") or ""),
        started,
        _time(ended or state.get("updateTime") or started),
        not (state.get("failed") or stopped) if ended else None,
        _transforms(state.get("metrics") or ()),
    )


def _with_result(one: Execution, result: Mapping[str, Any] | None) -> Execution:
    if one.kind != "Action" or not result or not result.get("finished"):
        return one
    packed = base64.b64decode(result.get("rowsBinaryGzipBase64Encoded") or "")
    outcome = _OUTCOME.search(zlib.decompressobj(31).decompress(packed, _LONGEST_RESULT))
    success = outcome[1] == b"true" if outcome else None
    return one._replace(last_seen=_time(result["collectionDate"]), success=success)


def _transforms(copies: Iterable[Mapping[str, Any]]) -> dict[str, Counts]:
    found: dict[str, Counts] = {}
    for copy in copies:
        name, metrics = _text(copy["componentName"]), copy.get("metrics") or {}
        own = [int(metrics.get(key) or 0) for key in ("Read", "Written", "Input", "Output", "Errors")]
        duration, before = int(metrics.get("Duration") or 0), found.get(name, Counts())
        if not all(0 <= count < 1e14 for count in (*own, abs(duration))):
            raise ValueError("no count")
        sums = (one + other for one, other in zip(own, before, strict=False))
        found[name] = Counts._make((*sums, max(duration, before.duration_ms)))
    return found


def _text(value: str) -> str:
    return well_formed(value + "")


def _time(milliseconds: float) -> int:
    if not EARLIEST.timestamp() <= milliseconds / 1000 < LATEST.timestamp():
        raise ValueError("no time")
    return int(milliseconds)
