"""Writes an export into a folder that other exports and other producers may share."""

import hashlib
import json
import re
from contextlib import nullcontext
from typing import NamedTuple

from hop_lineage_provider.backends.event_files import parse_events
from hop_lineage_provider.backends.protocol import Delivery, Ownership
from hop_lineage_provider.backends.stores import File, Store
from hop_lineage_provider.core.text_files import MAX_FILE_BYTES
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import part, text

SUMMARY = "export-summary.json"

_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*%]|^\.')
_MAX_STEM_BYTES = 200


class _Holder(NamedTuple):
    """Whose a file is."""

    job: tuple[str | None, str | None]
    group: str | None
    owner: Ownership | None

    @classmethod
    def of(cls, event: object) -> "_Holder":
        job = text(event, "job", "namespace"), text(event, "job", "name")
        return cls(job, text(event, "run", "facets", "hop_export", "resourceGroup"), Ownership.of(event))


class _FileNames:
    """A job keeps the file that it has. Another job's or producer's is never written over."""

    def __init__(self, store: Store) -> None:
        listing = store.listing() or {}
        self._taken = {name.lower() for name in listing} | {SUMMARY}
        self._ruined: set[str] = set()
        self.holders: dict[str, _Holder] = {}
        self._of_job: dict[tuple[str | None, str | None], list[str]] = {}
        readable = (
            n for n, stat in sorted(listing.items()) if is_event_file(n) and stat.size < MAX_FILE_BYTES
        )
        for name, content in store.read(readable):
            events, problem = parse_events(content) if isinstance(content, bytes) else ([], None)
            if len(events) == 1 and not problem and part(events[0], "run", "facets", "hop_export"):
                holder = self.holders[name] = _Holder.of(events[0])
                self._of_job.setdefault(holder.job, []).append(name)
            elif isinstance(content, bytes) and not events and problem:
                # What a crash left of a job's file must not push the job into another one for good.
                self._taken.discard(name.lower())
                self._ruined.add(name)

    def file_for(self, event: Json) -> File:
        holder = _Holder.of(event)
        groups = {self.holders[name].group: name for name in reversed(self._of_job.get(holder.job, ()))}
        # An export of single models has no group, and shares the file with the export that has one.
        any_group = next(iter(groups.values()), None) if holder.group is None else groups.get(None)
        if own := groups.get(holder.group) or any_group:
            return File(own, _encoded(event))
        # The usual name, or with a suffix that is the same each time if another job has that one.
        stem = _safe(holder.job[1] or "")
        suffix = hashlib.sha256(repr((*holder.job, holder.group)).encode()).hexdigest()[:10]
        short = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        usual, unique = f"{stem}.json", f"{short}-{suffix}.json"
        if short != stem or usual.lower() in self._taken:
            return File(unique, _encoded(event))
        self._taken.add(usual.lower())
        return File(usual, _encoded(event), None if usual in self._ruined else unique)


def is_event_file(name: str) -> bool:
    lower = name.lower()
    return lower.endswith((".json", ".jsonl", ".ndjson")) and lower != SUMMARY and not name.startswith(".")


def export_to(store: Store, folder: str, delivery: Delivery) -> tuple[int, tuple[str, ...]]:
    """How many events were written, and the jobs whose files were removed."""
    with nullcontext() if delivery.dry_run else store.exclusively():
        names = _FileNames(store)
        files = map(names.file_for, delivery.events)
        written = [file.name for file in files] if delivery.dry_run else store.write(files)
        kept = set(written)
        stale = {
            name: holder.job[1] or ""
            for name, holder in names.holders.items()
            if holder.owner and holder.owner == delivery.replaces and name not in kept
        }
        if not delivery.dry_run:
            store.remove(stale)
            store.write([File(SUMMARY, _summary(folder, delivery, written))])
    return len(written), tuple(sorted(stale.values()))


def keep_runs(store: Store, delivery: Delivery) -> int:
    """One file for each event of a real load. Sending a run again writes the same files."""
    files = {
        _safe(f"{text(event, 'run', 'runId')}-{text(event, 'eventType')}") + ".json": _encoded(event)
        for event in delivery.events
    }
    if not delivery.dry_run:
        with store.exclusively():
            store.write(File(*one) for one in files.items())
    return len(files)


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
    return json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace")


def _safe(name: str) -> str:
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", re.sub(r"[/\\]", "_", name))
