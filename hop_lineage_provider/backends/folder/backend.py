"""A folder of event files, as Data Hopper EDW and other producers write them."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from hop_lineage_provider.backends.folder.export import export_to, is_event_file, keep_runs
from hop_lineage_provider.backends.folder.reading import (
    cannot_be_ours,
    parse_events,
    project_in,
    project_of,
    unrelated_projects,
)
from hop_lineage_provider.backends.folder.stores import Stat, store_of
from hop_lineage_provider.backends.protocol import Delivery, Receipt, Source, Target
from hop_lineage_provider.core.collecting import seldom_collecting
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.files import MAX_FILE_BYTES, AnyPath
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.core.question import JobSeed, Question
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.events.event import Event
from hop_lineage_provider.events.merging import lineage_of, read_event

_READINGS = 3
_LINEAGES_KEPT = 4


class _File(NamedTuple):
    stat: Stat
    events: list[Event]
    problem: str | None
    #: Whose a damaged file is, if it still says so.
    project_key: str | None = None


class _Reader(NamedTuple):
    project_key: str
    job_namespace: str | None


class FolderBackend(Source, Target):
    """Keeps what it has read. Each fetch looks at every file's stat, and reads those that changed.

    :param guessed: The user gave a bare word, which may have been meant as a backend's name.
    """

    keeps_receipts = True

    def __init__(self, folder: AnyPath, namespaces: Namespaces, *, guessed: bool = False) -> None:
        self.folder = folder
        self.shown = str(folder) if isinstance(folder, Path) else safe_url(str(folder))
        self.where = f"the folder {self.shown}"
        self.namespaces = namespaces
        self._guessed = guessed
        self._store = store_of(folder)
        self._lock = threading.Lock()
        self._files: dict[str, _File] = {}
        self._lineages: LRUCache[_Reader | None, Lineage] = LRUCache(_LINEAGES_KEPT)

    @property
    def label(self) -> str:
        return self.shown

    def fetch(self, question: Question | None = None) -> Lineage:
        return self._fetch(None)

    def fetch_for(self, project_key: str | None, question: Question | None = None) -> Lineage:
        """Without the unrelated projects that share the folder, unless a job namespace asks for one."""
        seed = question.seed if question else None
        namespace = (seed.namespace if isinstance(seed, JobSeed) else None) or self.namespaces.job
        return self._fetch(_Reader(project_key, namespace) if project_key else None)

    def job_namespaces_of(self, project_key: str) -> set[str]:
        jobs = self.fetch().jobs.values()
        return {job.key.namespace for job in jobs if job.project_key == project_key}

    def _fetch(self, reader: _Reader | None) -> Lineage:
        with self._lock, seldom_collecting():
            for _ in range(_READINGS):
                changed = self._refresh()
                if reader not in self._lineages:
                    self._lineages[reader] = self._merged(reader)
                lineage = self._lineages[reader]
                # An export that was under way may have finished meanwhile.
                if not (changed and lineage.warnings):
                    break
            if lineage.jobs or lineage.datasets:
                return lineage
            others = sorted(
                {key for file in self._files.values() for key in map(project_of, file.events) if key}
            )
        if reader and others:
            raise InputError(
                "NO_EVENTS",
                f"The project {reader.project_key} has exported nothing to {self.shown} yet. It holds the "
                f"lineage of {some_of(others)}; to read that, give it as the project key.",
            )
        skipped = "".join(f"\n  {warning.message}" for warning in lineage.warnings[:5])
        raise InputError("NO_EVENTS", f"The folder {self.shown} holds no OpenLineage events.{skipped}")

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
            receipt = export_to(self._store, self.shown, delivery)
        except OSError as error:
            raise ServiceError("WRITE_FAILED", f"Cannot write to {self.shown}: {_cause(error)}") from error
        return replace(receipt, warnings=notes + receipt.warnings)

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
        self._files = files
        self._lineages.clear()
        return True

    def _merged(self, reader: _Reader | None) -> Lineage:
        files = sorted(self._files.items())
        events = [event for _, file in files for event in file.events]
        damaged = {name: file for name, file in files if file.problem}
        projects = {*map(project_of, events), *(file.project_key for file in damaged.values())}
        if reader and projects - {None, reader.project_key}:
            named = {project_of(one) for one in events if one.job.key.namespace == reader.job_namespace}
            own = {reader.project_key, *(() if reader.project_key in named else filter(None, named))}
            unrelated = unrelated_projects(events, own)
            events = [one for one in events if project_of(one) not in unrelated]
            shown = {None, *own, *map(project_of, events)}
            damaged = {
                name: file
                for name, file in damaged.items()
                if file.project_key in shown and (file.project_key or not cannot_be_ours(name, events))
            }
        skipped = (
            LineageWarning(
                "EVENT_FILE_SKIPPED",
                f"{'Part of ' if file.events else ''}{name} in {self.shown} was skipped: {file.problem}.",
                name,
            )
            for name, file in damaged.items()
        )
        return lineage_of(events, self.where, skipped)


def _read(stat: Stat, content: bytes | OSError) -> _File:
    if isinstance(content, OSError):
        # The fault may pass while the file stays as it is.
        return _File(stat._replace(version=None), [], _cause(content))
    found, problem = parse_events(content)
    events = [event for one in found if (event := read_event(one))]
    if len(events) < len(found):
        problem = problem or "it holds JSON that is no OpenLineage event"
    return _File(stat, events, problem, project_in(content) if problem else None)


def _cause(error: OSError) -> str:
    return error.strerror or str(error)
