"""Writes an export into a folder that other exports and other producers may share."""

import hashlib
import json
import re
from contextlib import nullcontext
from typing import NamedTuple, TypedDict

import msgspec

from hop_lineage_provider.backends.folder.reading import EventFile, parse_events, project_in
from hop_lineage_provider.backends.folder.stores import File, Store
from hop_lineage_provider.backends.protocol import Delivery, Ownership, Receipt, Replaced
from hop_lineage_provider.core.files import MAX_FILE_BYTES
from hop_lineage_provider.core.redaction import plain_text
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import PRODUCER, Json
from hop_lineage_provider.events.reading import part, pipeline_origin, text

SUMMARY = "export-summary.json"

_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*%]|^\.')
_MAX_STEM_BYTES = 200
_DIGIT = re.compile(rb"\d")
_EVENT_START = (
    f'{{"eventType": "COMPLETE", "eventTime": "0000-00-00T00:00:00.000000Z", "producer": "{PRODUCER}"'
).encode()


class _Holder(NamedTuple):
    """Whose a file is."""

    job: tuple[str | None, str | None]
    group: str | None
    project_key: str | None
    owner: Ownership | None

    @classmethod
    def of(cls, event: object) -> "_Holder":
        job = text(event, "job", "namespace"), text(event, "job", "name")
        facet = _owner_facet(event)
        return cls(job, text(facet, "resourceGroup"), text(facet, "projectKey"), Ownership.of(event))


class _JobName(TypedDict):
    namespace: str
    name: str


class _Origin(TypedDict, total=False):
    origin: Json


class _OwnerFacets(TypedDict, total=False):
    hop_export: Json
    hop_lineage: _Origin


class _Run(TypedDict):
    facets: _OwnerFacets


class _Heading(TypedDict):
    """The parts of an event that say whose it is. The rest is skipped, which is much quicker."""

    producer: str
    job: _JobName
    run: _Run


_HEADING = msgspec.json.Decoder(_Heading)


def _headings(content: bytes) -> EventFile:
    try:
        return EventFile([_HEADING.decode(content)])
    except (ValueError, RecursionError, msgspec.DecodeError):
        return parse_events(content)


class _FileNames:
    """A job keeps the file that it has. Another job's, project's or producer's is never written over."""

    def __init__(self, store: Store, replaces: Replaced | None) -> None:
        listing = store.listing() or {}
        self._replaces = replaces
        self._taken = {name.lower() for name in listing} | {SUMMARY}
        #: What a crash left of our files, each with its project if it still names one.
        self._ruined: dict[str, str | None] = {}
        self.holders: dict[str, _Holder] = {}
        self.exported: set[tuple[str | None, str | None]] = set()
        self._of_job: dict[tuple[str | None, str | None], list[str]] = {}
        readable = (
            n for n, stat in sorted(listing.items()) if is_event_file(n) and stat.size < MAX_FILE_BYTES
        )
        for name, content in store.read(readable):
            events, problem = _headings(content) if isinstance(content, bytes) else ([], None)
            if len(events) == 1 and not problem and _owner_facet(events[0]):
                holder = self.holders[name] = _Holder.of(events[0])
                self._of_job.setdefault(holder.job, []).append(name)
            elif isinstance(content, bytes) and not events and problem and _begins_as_ours(content):
                self._ruined[name] = project_in(content)

    def is_replaced(self, name: str) -> bool:
        return self._replaces is not None and self._replaces.covers(self.holders[name].owner)

    def file_for(self, event: Json) -> File:
        holder = _Holder.of(event)
        self.exported.add(holder.job)
        groups = {
            self.holders[name].group: name
            for name in reversed(self._of_job.get(holder.job, ()))
            if self.holders[name].project_key in (None, holder.project_key)
        }
        # An export of single models has no group, and shares the file with the export that has one.
        any_group = next(iter(groups.values()), None) if holder.group is None else groups.get(None)
        if (
            own := groups.get(holder.group)
            or any_group
            or next(filter(self.is_replaced, groups.values()), None)
        ):
            return File(own, _encoded(event))
        # The usual name, or with a suffix that is the same each time if another job has that one.
        stem = _safe(holder.job[1] or "")
        seed = (*holder.job, holder.group, holder.project_key)
        suffix = hashlib.sha256(repr(seed).encode()).hexdigest()[:10]
        short = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        usual, unique = f"{stem}.json", f"{short}-{suffix}.json"
        # A crash must not push the job into another file for good.
        for name in (unique, usual):
            if name in self._ruined and self._ruined[name] in (None, holder.project_key):
                del self._ruined[name]
                return File(name, _encoded(event))
        if short != stem or usual.lower() in self._taken:
            return File(unique, _encoded(event))
        self._taken.add(usual.lower())
        return File(usual, _encoded(event), unique)


def is_event_file(name: str) -> bool:
    lower = name.lower()
    return lower.endswith((".json", ".jsonl", ".ndjson")) and lower != SUMMARY and not name.startswith(".")


def export_to(store: Store, folder: str, delivery: Delivery) -> Receipt:
    warnings: tuple[LineageWarning, ...] = ()
    with nullcontext() if delivery.dry_run else store.exclusively(_sender(delivery)):
        names = _FileNames(store, delivery.replaces)
        files = map(names.file_for, delivery.events)
        written = [file.name for file in files] if delivery.dry_run else store.write(files)
        stale = set(filter(names.is_replaced, names.holders)).difference(written)
        if not delivery.dry_run:
            store.remove(stale)
            try:
                store.write([File(SUMMARY, _summary(folder, delivery, written))])
            except PermissionError:
                message = f"{SUMMARY} in {folder} belongs to another user, and still tells of their export."
                warnings = (LineageWarning("SUMMARY_NOT_WRITTEN", message),)
    gone = {names.holders[name].job for name in stale} - names.exported
    removed = sorted(name or "" for _, name in gone)
    return Receipt(folder, len(written), removed=tuple(removed), warnings=warnings)


def keep_runs(store: Store, delivery: Delivery) -> int:
    """One file for each event of a real load. Sending a run again writes the same files."""
    files = {
        _safe(f"{text(event, 'run', 'runId')}-{text(event, 'eventType')}") + ".json": _encoded(event)
        for event in delivery.events
    }
    if not delivery.dry_run:
        with store.exclusively(_sender(delivery)):
            store.write(File(*one) for one in files.items())
    return len(files)


def _owner_facet(event: object) -> Json:
    return part(event, "run", "facets", "hop_export") or pipeline_origin(event)


def _sender(delivery: Delivery) -> str:
    """The same for all exports of one project in one environment, which are all that touch the same files."""
    job = next(iter(delivery.lineage.jobs.values()), None) if delivery.lineage else None
    sender = job and (job.key.namespace, job.project_key)
    return hashlib.sha256(repr(sender).encode()).hexdigest()[:10]


def _begins_as_ours(content: bytes) -> bool:
    start = _DIGIT.sub(b"0", content[: len(_EVENT_START)].rstrip(b"\0 \r\n"))
    return _EVENT_START.startswith(start)


def _summary(folder: str, delivery: Delivery, written: list[str]) -> bytes:
    summary = {
        "exportRunId": delivery.export_run_id,
        "eventCount": len(written),
        "filesWritten": len(written),
        "httpPosted": sum(receipt.delivered for receipt in delivery.posted),
        "httpFailed": sum(receipt.failed for receipt in delivery.posted),
        "warnings": [
            str(warning)
            for warnings in (delivery.warnings, *(receipt.warnings for receipt in delivery.posted))
            for warning in warnings
        ],
        "errors": [error for receipt in delivery.posted for error in receipt.errors],
        "writtenPaths": [f"{folder.rstrip('/')}/{name}" for name in written],
    }
    return json.dumps(summary, indent=2, ensure_ascii=False).encode(errors="backslashreplace")


def _encoded(event: Json) -> bytes:
    """As `json.dumps` lays it out, which takes ten times as long."""
    try:
        return msgspec.json.format(msgspec.json.encode(event, enc_hook=plain_text), indent=0)
    except UnicodeEncodeError:
        return json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace")


def _safe(name: str) -> str:
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", re.sub(r"[/\\]", "_", name))
