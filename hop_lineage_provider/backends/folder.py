"""A folder of event files, as Data Hopper EDW and other producers write them."""

import threading
from pathlib import Path
from typing import NamedTuple

from hop_lineage_provider.backends.event_files import parse_events
from hop_lineage_provider.backends.folder_export import export_to, is_event_file, keep_runs
from hop_lineage_provider.backends.protocol import Delivery, Receipt
from hop_lineage_provider.backends.stores import Stat, store_of
from hop_lineage_provider.core.collecting import seldom_collecting
from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.core.text_files import MAX_FILE_BYTES
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.merging import Sighting, lineage_of, read_event

_READINGS = 3


class _File(NamedTuple):
    stat: Stat
    events: list[Sighting | Dataset]
    problem: str | None


class FolderBackend:
    """Keeps what it has read. Each fetch looks at every file's stat, and reads those that changed.

    :param guessed: The user gave a bare word, which may have been meant as a backend's name.
    """

    def __init__(self, folder: AnyPath, namespaces: Namespaces, *, guessed: bool = False) -> None:
        self.folder = folder
        self.shown = str(folder) if isinstance(folder, Path) else safe_url(str(folder))
        self.where = f"the folder {self.shown}"
        self.namespaces = namespaces
        self._guessed = guessed
        self._store = store_of(folder)
        self._lock = threading.Lock()
        self._files: dict[str, _File] = {}
        self._lineage: Lineage | None = None

    def fetch(self, question: Question | None = None) -> Lineage:
        with self._lock, seldom_collecting():
            for _ in range(_READINGS):
                changed = self._refresh()
                if self._lineage is None:
                    self._lineage = self._merged()
                # An export that was under way may have finished meanwhile.
                if not (changed and self._lineage.warnings):
                    break
            lineage = self._lineage
        if lineage is None or not lineage.jobs:
            skipped = "".join(
                f"\n  {warning.message}" for warning in (lineage.warnings if lineage else ())[:5]
            )
            raise InputError("NO_EVENTS", f"The folder {self.shown} holds no OpenLineage events.{skipped}")
        return lineage

    def deliver(self, delivery: Delivery) -> Receipt:
        notes: tuple[LineageWarning, ...] = ()
        if self._guessed and not self.folder.is_dir():
            message = f"No backend is called {self.shown}, so it is taken for a new folder (./{self.shown})."
            notes = (LineageWarning("NEW_FOLDER", message),)
        try:
            if delivery.runs:
                return Receipt(
                    self.shown, keep_runs(store_of(self.folder / "runs"), delivery), warnings=notes
                )
            written, removed = export_to(self._store, self.shown, delivery)
        except OSError as error:
            raise ServiceError("WRITE_FAILED", f"Cannot write to {self.shown}: {_cause(error)}") from error
        return Receipt(self.shown, written, removed=removed, warnings=notes)

    def test(self) -> str:
        with self._lock:
            self._refresh()
        jobs = len(self.fetch().jobs) if self._files else 0
        return f"{jobs} jobs in {len(self._files)} files."

    def _refresh(self) -> bool:
        try:
            listing = self._store.listing()
            if listing is None:
                no_backend = ", and no backend of that name" if self._guessed else ""
                raise InputError("FOLDER_NOT_FOUND", f"There is no folder {self.shown}{no_backend}.")
            stats = {name: stat for name, stat in listing.items() if is_event_file(name)}
            files = {
                name: file
                for name, file in self._files.items()
                if file.stat.version and stats.get(name) == file.stat
            }
            if len(files) == len(stats) == len(self._files):
                return False
            for name, stat in stats.items():
                if stat.size > MAX_FILE_BYTES:
                    files[name] = _File(stat, [], f"it is larger than {MAX_FILE_BYTES >> 20} MB")
            for name, content in self._store.read(
                tracked(stats.keys() - files.keys(), f"Reading {self.shown}")
            ):
                if not isinstance(content, FileNotFoundError):
                    files[name] = _read(stats[name], content)
        except OSError as error:
            raise ServiceError("READ_FAILED", f"Cannot read {self.shown}: {_cause(error)}") from error
        self._files, self._lineage = files, None
        return True

    def _merged(self) -> Lineage:
        files = sorted(self._files.items())
        skipped = (
            LineageWarning(
                "EVENT_FILE_SKIPPED",
                f"{'Part of ' if file.events else ''}{name} in {self.shown} was skipped: {file.problem}.",
                name,
            )
            for name, file in files
            if file.problem
        )
        return lineage_of([event for _, file in files for event in file.events], self.where, skipped)


def _read(stat: Stat, content: bytes | OSError) -> _File:
    if isinstance(content, OSError):
        # The fault may pass while the file stays as it is.
        return _File(stat._replace(version=None), [], _cause(content))
    found, problem = parse_events(content)
    events = [event for one in found if (event := read_event(one))]
    if len(events) < len(found):
        problem = problem or "it holds JSON that is no OpenLineage event"
    return _File(stat, events, problem)


def _cause(error: OSError) -> str:
    return error.strerror or str(error)
