"""Brings derived jobs up to date after edits, by deriving only the units that the edits reach."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from hop_lineage_provider.core.job import Job, JobKind
from hop_lineage_provider.core.names import Namespaces, NodeKey
from hop_lineage_provider.hop.models.files import ModelFiles, Selection
from hop_lineage_provider.hop.pipelines.selection import PipelineSelection
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES
from hop_lineage_provider.lineage.derive import Derivation, derive
from hop_lineage_provider.lineage.derived import FEED_UNIT, Basis, Derived, Part, UnitRecord, fact, in_order
from hop_lineage_provider.lineage.facts import basis_of
from hop_lineage_provider.lineage.pipelines.file_names import meetings

T = TypeVar("T")

_ALIASES, _DATASET, _RUNS = fact("aliases"), fact("dataset"), fact("runs")
#: So many units cost next to nothing, however small the project is.
_FEW_UNITS = 200


def update(
    models: ModelFiles, namespaces: Namespaces, earlier: Derived, basis: Basis, edited: Collection[str]
) -> tuple[Derived, Basis, Derivation] | None:
    """The same as deriving everything would give. None if that is what it takes.

    It derives the readers of the edited facts, with what they must be derived together with. If that changes
    facts that other units read, it starts again with those units too.

    :param edited: The facts that stand for the edited files.
    """
    others = _Others(basis, as_text(models.project.home))
    others.take(others.readers(edited))
    allowance = max(len(basis.units), _FEW_UNITS)
    while (allowance := allowance - len(others.taken)) >= 0:
        part = Part(frozenset(others.taken), basis, others.givers)
        files = tuple(models.open_named(name) for name in basis.models if name in part.units)
        chosen = tuple(name for name in basis.pipelines if name in part.units)
        selection = Selection(files, {}, pipelines=PipelineSelection(chosen, named=basis.pipelines_named))
        derivation = derive(models, selection, namespaces, part)
        if (fresh := basis_of(derivation)) is None:
            return None
        others.take(fresh.units, fresh.units)
        if others.taken != part.units:
            continue
        changed = others.changed_facts(fresh.units)
        others.take(others.readers(changed))
        if others.taken == part.units:
            if not basis.fixed.isdisjoint((*edited, *changed)):
                return None
            derived = _with_part(earlier, derivation.derived(), part)
            if any(_after_a_cycle(one, part.units) for one in (earlier, derived)):
                return None
            return derived, _with_records(basis, fresh, others), derivation
    return None


def joined(
    models: ModelFiles,
    namespaces: Namespaces,
    first: tuple[Derived, Basis],
    second: tuple[Derived, Basis],
    stale: Iterable[str],
) -> tuple[Derived, Basis] | None:
    """Two halves, each derived as if the other had no jobs, as one. None if it takes deriving everything.

    Where they meet, it is as if one half had been edited for the other. A unit of both is the first's.
    """
    (derived, basis), (more, others) = first, second
    units = others.units | basis.units
    merged = replace(
        basis, units=units, datasets=others.datasets | basis.datasets, fixed=basis.fixed | others.fixed
    )
    derived = _with_part(more, derived, Part(basis.units.keys(), merged, lambda _: ()))
    derived = replace(derived, warnings=derived.warnings | first[0].warnings)
    if _after_a_cycle(derived, units):
        return None
    edited = {*stale, *_unseen(basis.units, others.units), *_unseen(others.units, basis.units)}
    edited.update(
        fact("runs", unit) for unit, record in units.items() if any(use.writes for use in record.files)
    )
    # A file that is only read because another runs it was in neither half.
    run = (name for record in units.values() for name in record.gives if name.startswith(_RUNS))
    edited.update(
        one for one in run if one.lower().endswith(PIPELINE_SUFFIXES) and one.removeprefix(_RUNS) not in units
    )
    done = update(models, namespaces, derived, merged, edited) if edited else None
    return (derived, merged) if not edited else done[:2] if done and done[2].is_repeatable else None


def _unseen(half: Mapping[str, UnitRecord], other: Mapping[str, UnitRecord]) -> Iterator[str]:
    """The facts that the other half gives, and that this one would have needed."""
    given: defaultdict[str, set[bytes]] = defaultdict(set)
    for unit in other.keys() - half.keys():
        for name, digest in other[unit].gives.items():
            given[name].add(digest)
    for record in half.values():
        linked = (name for name in record.gives if name.startswith(_DATASET))
        aliases = (name for name in record.reads if name.startswith(_ALIASES))
        for name in given.keys() & {*record.joins, *linked, *aliases}:
            if given[name] != {record.gives.get(name)} or name.startswith(_ALIASES):
                yield name


class _Others:
    """The units that are taken to hold. They become fewer as units are taken to be derived."""

    def __init__(self, basis: Basis, home: str) -> None:
        self.taken: set[str] = set()
        self._records = basis.units
        self._home = home
        self._givers: defaultdict[str, list[str]] = defaultdict(list)
        for unit, record in basis.units.items():
            for name in record.gives:
                self._givers[name].append(unit)

    def givers(self, name: str) -> list[str]:
        return [unit for unit in self._givers.get(name, ()) if unit not in self.taken]

    def readers(self, names: Iterable[str]) -> list[str]:
        """A file that is newly run has no record yet. All that a unit runs is run differently if it is."""
        facts = set(names)
        run = [name.removeprefix(_RUNS) for name in facts if name.startswith(_RUNS)]
        for unit in run:
            further = {name for name in self._gives(unit) if name.startswith(_RUNS)} - facts
            facts |= further
            run += (name.removeprefix(_RUNS) for name in further)
        return [*run, *(unit for unit, record in self._records.items() if not facts.isdisjoint(record.reads))]

    def take(self, units: Iterable[str], fresh: Mapping[str, UnitRecord] = {}) -> None:
        """With all that they are derived together with: by their `fresh` records, and by their old ones."""
        pending = list(fresh.keys() | (set(units) - self.taken))
        while pending:
            self.taken.update(pending)
            records = [(unit, one[unit]) for unit in pending for one in (fresh, self._records) if unit in one]
            found = {other for unit, record in records for other in self._joined(unit, record)}
            found.update(
                other
                for unit in pending
                if unit not in self._records
                for other in self.givers(fact("runs", unit))
            )
            if any(record.files for _, record in records):
                found.update(self._sharing_files(fresh))
            pending = list(found - self.taken)

    def changed_facts(self, fresh: Mapping[str, UnitRecord]) -> list[str]:
        """One that all its givers agree on stays the same, whoever they are."""
        before: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        after: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        for records, said in ((self._records, before), (fresh, after)):
            for unit in self.taken & records.keys():
                for name, digest in records[unit].gives.items():
                    said[name][unit] = digest
        changed = []
        for name in before.keys() | after.keys():
            if before[name] != after[name]:
                kept = {self._gives(unit)[name] for unit in self.givers(name)}
                old, new = kept.union(before[name].values()), kept.union(after[name].values())
                if old != new or len(old) > 1:
                    changed.append(name)
        return changed

    def _gives(self, unit: str) -> Mapping[str, bytes]:
        return self._records[unit].gives if unit in self._records else {}

    def _joined(self, unit: str, record: UnitRecord) -> Iterator[str]:
        for name in record.joins:
            if name == _RUNS + unit and unit.startswith(FEED_UNIT):
                yield from self._one_reader(unit)
            elif any(self._gives(other)[name] != record.gives.get(name) for other in self.givers(name)):
                yield from self.givers(name)

    def _one_reader(self, feed: str) -> list[str]:
        """A built feed is derived if anything reads it, so one reader is enough."""
        pending, found = [feed], list[str]()
        for unit in pending:
            for reader in self.givers(_RUNS + unit):
                if not reader.startswith(FEED_UNIT):
                    found.append(reader)
                elif reader not in pending:
                    pending.append(reader)
        return found[:1]

    def _sharing_files(self, fresh: Mapping[str, UnitRecord]) -> Iterator[str]:
        """The units that write the data files which the taken ones read, and the other way round."""
        uses = [
            (unit, use)
            for one in (self._records, fresh)
            for unit, record in one.items()
            for use in record.files
        ]
        written, read = (
            {use: use.location for _, use in uses if use.writes is side} for side in (True, False)
        )
        pairs = [(one.dataset, other.dataset) for one, other in meetings(written, read, self._home)]
        pairs += ((use.dataset, use.dataset) for use in written)
        touched = {use.dataset for unit, use in uses if unit in self.taken}
        shared = {dataset for pair in pairs if not touched.isdisjoint(pair) for dataset in pair}
        return (unit for unit, use in uses if use.dataset in shared)


def _with_part(earlier: Derived, fresh: Derived, part: Part) -> Derived:
    kept = (one for one in zip(earlier.owners, earlier.jobs, strict=True) if one[0] not in part.units)
    jobs, owners = in_order((*kept, *zip(fresh.owners, fresh.jobs, strict=True)), part.basis.models)
    warnings = _without(earlier.warnings, part.units) | _without(fresh.warnings, [""])
    masked = _without(earlier.masked, part.units) | fresh.masked
    return Derived(jobs, owners, warnings, masked, earlier.group)


def _with_records(basis: Basis, fresh: Basis, others: _Others) -> Basis:
    given = (name for unit in others.taken & basis.units.keys() for name in basis.units[unit].gives)
    datasets = _without(basis.datasets, {name for name in given if not others.givers(name)})
    return replace(
        basis,
        units=_without(basis.units, others.taken) | fresh.units,
        datasets=datasets | fresh.datasets,
        fixed=basis.fixed | fresh.fixed,
    )


def _without(values: Mapping[str, T], keys: Collection[str]) -> dict[str, T]:
    return {key: value for key, value in values.items() if key not in keys}


def _after_a_cycle(derived: Derived, units: Collection[str]) -> bool:
    """Whether a table of these units lies on or after a cycle of tables, where the order of work matters."""
    writers: defaultdict[NodeKey, list[Job]] = defaultdict(list)
    pending: list[NodeKey] = []
    for unit, job in zip(derived.owners, derived.jobs, strict=True):
        if job.origin.kind is JobKind.MODEL_TABLE:
            writers[job.outputs[0].key].append(job)
        if unit in units:
            pending += (one.key for one in (*job.inputs, *job.outputs))
    graph: dict[NodeKey, set[NodeKey]] = {}
    for key in pending:
        if key not in graph:
            graph[key] = {one.key for job in writers.get(key, ()) for one in job.inputs}
            pending += graph[key]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False
