"""A folder of event files, one for each job, as Data Hopper EDW writes and reads it."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from hop_lineage_provider.backends.protocol import Delivery, Receipt
from hop_lineage_provider.core.errors import FileError, InputError, ServiceError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.paths import AnyPath, entries, write_atomically
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.text_files import parse_json, read_text
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import PRODUCER
from hop_lineage_provider.events.merging import Sighting, current_jobs
from hop_lineage_provider.events.reading import text

SUMMARY = "export-summary.json"

_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*%]')
_MAX_STEM_BYTES = 200


class _Holder(NamedTuple):
    """Whose a file is."""

    job_namespace: str | None
    job_name: str | None
    group: str | None
    ours: bool

    @classmethod
    def of(cls, event: object) -> "_Holder":
        group = text(event, "run", "facets", "hop_export", "resourceGroup")
        return cls(
            text(event, "job", "namespace"),
            text(event, "job", "name"),
            group,
            text(event, "producer") == PRODUCER,
        )


class FolderBackend:
    def __init__(self, folder: AnyPath, namespaces: Namespaces) -> None:
        self.folder = folder
        self.where = f"the folder {folder}"
        self.namespaces = namespaces

    def fetch(self, question: Question | None = None) -> Lineage:
        if not self.folder.is_dir():
            raise InputError("FOLDER_NOT_FOUND", f"There is no folder {self.folder}.")
        warnings: list[LineageWarning] = []
        jobs = current_jobs(filter(None, (Sighting.of(event) for _, event in self._events(warnings))))
        if not jobs:
            raise InputError("NO_EVENTS", f"The folder {self.folder} holds no OpenLineage events.")
        return Lineage(jobs, warnings)

    def deliver(self, delivery: Delivery) -> Receipt:
        try:
            return self._deliver(delivery)
        except OSError as error:
            raise ServiceError(
                "WRITE_FAILED", f"Cannot write to {self.folder}: {error.strerror or error}"
            ) from error

    def _deliver(self, delivery: Delivery) -> Receipt:
        self.folder.mkdir(parents=True, exist_ok=True)
        holders = {file.name: _Holder.of(event) for file, event in self._events([])}
        names = {holder[:3]: name for name, holder in holders.items()}
        taken = {name.lower() for name in holders} | {SUMMARY}
        written: list[str] = []
        for event in delivery.events:
            holder = _Holder.of(event)
            name = names.get(holder[:3]) or _free_name(holder, taken)
            write_atomically(self.folder / name, json.dumps(event, ensure_ascii=False).encode())
            taken.add(name.lower())
            written.append(name)
        kept = set(written)
        stale = [
            name
            for name, holder in holders.items()
            if holder.ours and (holder.job_namespace, holder.group) == delivery.replaces and name not in kept
        ]
        for name in stale:
            (self.folder / name).unlink(missing_ok=True)
        summary = {
            "exportRunId": delivery.export_run_id,
            "eventCount": len(written),
            "filesWritten": len(written),
            "httpPosted": 0,
            "httpFailed": 0,
            "warnings": [str(warning) for warning in delivery.warnings],
            "errors": [],
            "writtenPaths": [str(self.folder / name) for name in written],
        }
        write_atomically(self.folder / SUMMARY, json.dumps(summary, indent=2, ensure_ascii=False).encode())
        return Receipt(str(self.folder), len(written), removed=len(stale))

    def _events(self, warnings: list[LineageWarning]) -> Iterator[tuple[AnyPath, object]]:
        for file in entries(self.folder):
            if file.suffix.lower() == ".json" and file.name.lower() != SUMMARY:
                try:
                    yield file, parse_json(read_text(file), file)
                except FileError as error:
                    warnings.append(LineageWarning("EVENT_FILE_SKIPPED", error.message, file.name))


def _free_name(holder: _Holder, taken: set[str]) -> str:
    """The usual name, or with a suffix that is the same each time if another job has that one."""
    stem = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", re.sub(r"[/\\]", "_", holder.job_name or ""))
    if len(stem.encode()) <= _MAX_STEM_BYTES and f"{stem}.json".lower() not in taken:
        return f"{stem}.json"
    suffix = hashlib.sha256(repr(holder[:3]).encode()).hexdigest()[:10]
    return f"{stem.encode()[:_MAX_STEM_BYTES].decode(errors='ignore')}-{suffix}.json"
