"""A derived lineage with the state of the files that it came from, and the form in which it is stored.

It is stored whole once. After an edit, a second entry holds only what differs from that one.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import msgspec

from hop_lineage_provider.core.collecting import not_collecting
from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.lineage.derived import Basis, Derived, PackedJobs, packed
from hop_lineage_provider.workspace.edits import Files, Records

T = TypeVar("T")

#: It is stored whole again once this share of its jobs differs.
_MOST_CHANGED = 0.25
_UNCHANGED = msgspec.Raw(packed(None))


@dataclass(frozen=True)
class _Whole:
    id: bytes
    jobs: list[Job]
    #: Only an edit needs it, so it stays packed.
    packed_basis: msgspec.Raw

    @cached_property
    def basis(self) -> tuple[Basis | None, Records]:
        return msgspec.msgpack.decode(self.packed_basis, type=tuple[Basis | None, Records])


class _Changes(NamedTuple):
    #: With only the units and datasets that differ from the whole one's.
    basis: Basis
    gone_units: list[str]
    gone_datasets: list[str]
    records: Records


class _Entry(NamedTuple):
    whole_id: bytes
    #: Those that the whole entry does not have already.
    jobs: PackedJobs
    #: The lineage's jobs and those of `derived`, by their places among the whole entry's and this one's.
    named: list[int]
    unnamed: list[int]
    warnings: tuple[LineageWarning, ...]
    datasets: list[Dataset]
    derived: Derived
    broken: bool
    files: Files | None
    #: Or the changes to it.
    packed_basis: msgspec.Raw


@dataclass(frozen=True)
class Snapshot:
    #: With its final names, its marks and its tags.
    lineage: Lineage
    #: What that was made from. Under Hop's own naming, the jobs are the same.
    derived: Derived
    #: A model or a catalog record that it needs could not be read.
    broken: bool
    files: Files | None = None
    whole: _Whole | None = None
    #: None if this is itself the whole one.
    packed_changes: msgspec.Raw | None = None
    #: A path in `files` holds a secret, so it stays in memory.
    has_secret_path: bool = False

    def with_basis(
        self, files: Files, basis: Basis | None, records: Records, earlier: "Snapshot | None"
    ) -> "Snapshot":
        """:param earlier: What this one was brought up to date from."""
        whole = earlier.whole if earlier else None
        few = whole and len(self._jobs_besides(whole.jobs)) <= _MOST_CHANGED * len(whole.jobs)
        if not (whole and few and basis and (first := whole.basis[0])):
            whole = _Whole(uuid.uuid4().bytes, self._jobs_besides(()), msgspec.Raw(packed((basis, records))))
            return replace(self, files=files, whole=whole)
        units, gone_units = _difference(first.units, basis.units)
        datasets, gone_datasets = _difference(first.datasets, basis.datasets)
        changes = _Changes(replace(basis, units=units, datasets=datasets), gone_units, gone_datasets, records)
        # A copy, so that a server does not hold on to the unpacked basis.
        return replace(self, files=files, whole=replace(whole), packed_changes=msgspec.Raw(packed(changes)))

    def with_files(self, files: Files | None) -> "Snapshot":
        return replace(self, files=files, packed_changes=self.packed_changes or _UNCHANGED)

    @not_collecting()
    def basis(self) -> tuple[Basis | None, Records]:
        first, records = self.whole.basis if self.whole else (None, {})
        changes = msgspec.msgpack.decode(self.packed_changes or _UNCHANGED, type=_Changes | None)
        if not (first and changes):
            return first, dict(records)
        units = _changed(first.units, changes.basis.units, changes.gone_units)
        datasets = _changed(first.datasets, changes.basis.datasets, changes.gone_datasets)
        return replace(changes.basis, units=units, datasets=datasets), changes.records

    def encoded(self) -> bytes:
        assert self.whole
        held = self.whole.jobs if self.packed_changes else []
        own = self._jobs_besides(held)
        places = {id(job): place for place, job in enumerate((*held, *own))}
        named, unnamed = (
            [places[id(job)] for job in jobs] for jobs in (self.lineage.jobs.values(), self.derived.jobs)
        )
        return packed(
            _Entry(
                self.whole.id,
                PackedJobs.of(own),
                named,
                unnamed,
                self.lineage.warnings,
                [] if named == unnamed else list(self.lineage.datasets.values()),
                replace(self.derived, jobs=[]),
                self.broken,
                self.files,
                self.packed_changes or self.whole.packed_basis,
            )
        )

    @classmethod
    def decoded(cls, content: memoryview, changes: memoryview | None) -> "Snapshot | None":
        """:param changes: They are passed over if they are those of another whole entry."""
        try:
            entry = msgspec.msgpack.decode(content, type=_Entry)
            whole = _Whole(entry.whole_id, entry.jobs.whole(), entry.packed_basis)
            jobs, packed_changes = whole.jobs, None
            if changes and (later := msgspec.msgpack.decode(changes, type=_Entry)).whole_id == whole.id:
                entry, jobs, packed_changes = later, jobs + later.jobs.whole(), later.packed_basis
            named, unnamed = ([jobs[place] for place in places] for places in (entry.named, entry.unnamed))
        except (ValueError, IndexError, msgspec.DecodeError):
            return None
        lineage = Lineage(named, entry.warnings, entry.datasets)
        derived = replace(entry.derived, jobs=unnamed)
        return cls(lineage, derived, entry.broken, entry.files, whole, packed_changes)

    def _jobs_besides(self, held: Sequence[Job]) -> list[Job]:
        known = set(map(id, held))
        every = {id(job): job for job in (*self.lineage.jobs.values(), *self.derived.jobs)}
        return [job for identity, job in every.items() if identity not in known]


def _difference(first: Mapping[str, T], later: Mapping[str, T]) -> tuple[dict[str, T], list[str]]:
    changed = {key: value for key, value in later.items() if first.get(key) is not value}
    return changed, list(first.keys() - later.keys())


def _changed(first: dict[str, T], changed: dict[str, T], gone: Sequence[str]) -> dict[str, T]:
    values = first | changed
    for key in gone:
        del values[key]
    return values
