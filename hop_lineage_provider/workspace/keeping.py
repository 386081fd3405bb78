"""Gets a project's lineage with the least work: as it was kept, brought up to date, or derived whole."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.core.collecting import not_collecting
from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.file_watch import FileWatch
from hop_lineage_provider.core.files import STAND_INS
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.hop.models.files import ModelFiles, Selection
from hop_lineage_provider.lineage.derived import Basis, Derived
from hop_lineage_provider.workspace.disk_cache import DiskCache
from hop_lineage_provider.workspace.edits import (
    edited_facts,
    edited_files,
    files_now,
    names_a_secret,
    snapshot_name,
)
from hop_lineage_provider.workspace.snapshots import Snapshot

_CHANGES = "-changes"
_Finish = Callable[[Derived], tuple[Lineage, Derived]]


class Wanted(NamedTuple):
    """Which lineage of the project."""

    namespaces: Namespaces
    group: str | None
    #: Model files, instead of a group.
    models: tuple[str, ...]


class _Outcome(NamedTuple):
    derived: Derived
    basis: Basis | None
    errors: Sequence[FileError]
    #: Another try would give the same.
    repeatable: bool

    def finished(self, finish: _Finish) -> Snapshot:
        return Snapshot(*finish(self.derived), broken=bool(self.errors))


class Keeper:
    """Nothing is kept unless the project's files are watched.

    :param earlier: By name, what this process derived before the files changed.
    """

    def __init__(self, models: ModelFiles, disk: DiskCache | None, earlier: Mapping[str, Snapshot]) -> None:
        self._models = models
        self._project = models.project
        self._disk = disk
        self._earlier = dict(earlier)
        # Their paths go on being watched, also where this project never works them out itself.
        self._has_secret_path = any(one.has_secret_path for one in earlier.values())
        #: What is known to match the files.
        self.kept: dict[str, Snapshot] = {}
        self._errors: dict[Wanted, Sequence[FileError]] = {}
        #: Once false it stays so, since a group's lineage takes its marks from the whole project's.
        self._repeatable = True

    def snapshot(self, wanted: Wanted, select: Callable[[], Selection], finish: _Finish) -> Snapshot:
        """:param finish: Gives the jobs their final names, marks and tags."""
        project, watch = self._project, self._project.context.watch
        if watch is None:
            return self._whole(wanted, select(), with_basis=False).finished(finish)
        name = snapshot_name(project, (wanted, self._models.pipelines))
        earlier = self._earlier.pop(name, None) or self._read(name)
        files = edited = None
        if earlier and earlier.files:
            with suppress(InputError, OSError):
                files = files_now(project, watch, earlier.files, everything=False)
                edited = edited_files(earlier.files, files)
        if earlier and edited == []:
            self.kept[name] = snapshot = earlier.with_files(files)
            # The next process then need not read the files whose stamps alone are new.
            if files != earlier.files and self._disk and self._disk.is_local:
                self._keep(name, snapshot, watch)
            return snapshot
        outcome = self._updated(wanted, earlier, edited) if earlier and edited else None
        if outcome is None:
            earlier = None
            outcome = self._whole(wanted, select())
        self._repeatable &= outcome.repeatable
        snapshot = outcome.finished(finish)
        # Such as a file's name that is not UTF-8, or a store that has gone away.
        with suppress(UnicodeError, OSError):
            if self._repeatable and not STAND_INS.get():
                files = files_now(project, watch, files, everything=True)
                self._keep(name, snapshot.with_basis(files, outcome.basis, project.records, earlier), watch)
        return snapshot

    def errors(self, wanted: Wanted, select: Callable[[], Selection]) -> Sequence[FileError]:
        """Why a snapshot is broken. Errors are not kept, so it may take deriving everything."""
        return self._errors.get(wanted) or self._whole(wanted, select(), with_basis=False).errors

    @not_collecting()
    def _read(self, name: str) -> Snapshot | None:
        if self._disk and (content := self._disk.read(name)):
            return Snapshot.decoded(content, self._disk.read(name + _CHANGES))
        return None

    def _keep(self, name: str, snapshot: Snapshot, watch: FileWatch) -> None:
        """A file that changed meanwhile may have been read in either state."""
        self.kept.pop(name, None)
        if not (STAND_INS.get() or watch.changed()):
            assert snapshot.files
            self._has_secret_path |= names_a_secret(self._project, snapshot.files)
            self.kept[name] = replace(snapshot, has_secret_path=self._has_secret_path)
            if self._disk and not self._has_secret_path:
                with suppress(UnicodeError):
                    self._disk.write(name + _CHANGES if snapshot.packed_changes else name, snapshot.encoded())

    def _whole(self, wanted: Wanted, selection: Selection, *, with_basis: bool = True) -> _Outcome:
        from hop_lineage_provider.lineage.derive import derive
        from hop_lineage_provider.lineage.facts import basis_of
        from hop_lineage_provider.workspace.halves import derive_in_halves

        # What is wrong with a file is said by deriving it all here.
        with suppress(InputError, UnicodeError):
            if halves := derive_in_halves(self._models, selection, wanted.namespaces):
                return _Outcome(*halves, (), True)
        derivation = derive(self._models, selection, wanted.namespaces)
        errors = self._errors[wanted] = derivation.index.broken.errors
        if errors and not (selection.files or selection.pipelines.chosen):
            raise self._models.every_error(errors)
        basis = None
        with suppress(UnicodeError):
            basis = basis_of(derivation) if with_basis else None
        return _Outcome(derivation.derived(), basis, errors, derivation.is_repeatable)

    def _updated(self, wanted: Wanted, earlier: Snapshot, edited: Sequence[str]) -> _Outcome | None:
        from hop_lineage_provider.lineage.update import update

        basis, records = earlier.basis()
        # What is wrong with an edited file is said by deriving everything.
        with suppress(InputError, UnicodeError):
            if basis and (facts := edited_facts(self._project, edited, basis, records)) is not None:
                self._project.records.update(records)
                if done := update(self._models, wanted.namespaces, earlier.derived, basis, facts):
                    return _Outcome(done[0], done[1], (), done[2].is_repeatable)
        return None
