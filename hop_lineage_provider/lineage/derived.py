"""What is kept of a derivation, as plain data: its jobs, and what each unit of them depends on.

Units depend on each other through *facts*, such as "the columns of this table". A unit gives some facts,
each with a digest, and reads others. After an edit, only the readers of a fact that changed are derived.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import NamedTuple, cast

import msgspec

from hop_lineage_provider.core.dataset import Column, Dataset, Elsewhere, Location, Mark
from hop_lineage_provider.core.job import Alias, Job
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.redaction import plain_text
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.lineage.relation import Knowledge, Relation

#: A unit is named by its file's path in the project. A built feed has no file of its own, and starts so.
FEED_UNIT = "feed\t"


def fact(kind: str, subject: Hashable = "") -> str:
    """:param subject: A name, or a tuple such as a relation's id."""
    return "\t".join((kind, *map(str, subject))) if isinstance(subject, tuple) else f"{kind}\t{subject}"


#: Read by whoever sought a feed's definition in all the source models.
ANY_SOURCE_MODEL = fact("file", "*.hsm")


class FileUse(NamedTuple):
    """A unit reads or writes data files. Whose they are shows only when the masks are compared."""

    dataset: str
    location: Location
    writes: bool


class UnitRecord(NamedTuple):
    #: Each fact with its digest.
    gives: dict[str, bytes]
    #: The facts with whose change the unit is out of date.
    reads: tuple[str, ...]
    #: It is derived together with the other givers of these facts, unless they all say the same as it does.
    joins: tuple[str, ...]
    files: tuple[FileUse, ...]
    #: Its own names for tables, each with the fact that says so.
    aliases: tuple[tuple[str, Alias], ...]


class _Settled(NamedTuple):
    key: NodeKey
    knowledge: Knowledge
    location: Location | None
    symlinks: tuple[NodeKey, ...]
    elsewhere: Elsewhere | None
    columns: dict[str, Column]
    stored_names: dict[str, str]
    unlisted: frozenset[str]


_SETTLED = msgspec.msgpack.Decoder(_Settled)


def pack_relation(relation: Relation) -> bytes:
    return msgspec.msgpack.encode([getattr(relation, name) for name in _Settled._fields])


def unpack_relation(packed: bytes, like: Relation) -> Relation:
    return Relation(**_SETTLED.decode(packed)._asdict(), address=like.address, id=like.id)


@dataclass(frozen=True)
class Basis:
    """What it takes to bring the jobs up to date after an edit."""

    #: Every chosen model in load order, with its group.
    models: dict[str, str | None]
    #: The chosen pipelines and workflows, and whether the settings name them.
    pipelines: tuple[str, ...]
    pipelines_named: bool
    #: The catalogs that the models use, in that order.
    catalogs: tuple[str, ...]
    units: dict[str, UnitRecord]
    #: Each dataset as the linking pass settled it, by its fact. Few are ever needed, so they stay packed.
    datasets: dict[str, bytes]
    #: The facts with whose change everything is derived again.
    fixed: frozenset[str]


@dataclass(frozen=True)
class Derived:
    jobs: list[Job]
    #: For each job, its unit.
    owners: list[str]
    #: Those that belong to no job, by unit. The project's own are under the empty name.
    warnings: dict[str, tuple[LineageWarning, ...]]
    #: The columns that masking patterns name, by unit.
    masked: dict[str, tuple[tuple[NodeKey, Mark], ...]]
    #: The one group of the models, if there is exactly one.
    group: str | None

    def all_warnings(self) -> tuple[LineageWarning, ...]:
        return tuple(one for unit in sorted(self.warnings) for one in self.warnings[unit])


@dataclass(frozen=True)
class Part:
    """Some units to derive, and what is known of the others, which still hold."""

    units: Collection[str]
    basis: Basis
    #: The other units that give a fact.
    givers: Callable[[str], Iterable[str]]

    def settled(self, relation: Relation) -> Relation | None:
        """The dataset as it was, if other units have a say in it."""
        name = fact("dataset", relation.id)
        return unpack_relation(self.basis.datasets[name], relation) if any(self.givers(name)) else None

    def aliases(self, table: Hashable) -> list[Alias]:
        name = fact("aliases", table)
        records = (self.basis.units[unit] for unit in self.givers(name))
        return [alias for record in records for of, alias in record.aliases if of == name]


_JOB_FIELDS = [one.name for one in fields(Job) if one.name != "inputs"]
_of_job = attrgetter(*_JOB_FIELDS)


class PackedJobs(NamedTuple):
    """Each input once, however many jobs read it."""

    jobs: list[Job]
    inputs: list[list[int]]
    datasets: list[Dataset]

    @classmethod
    def of(cls, jobs: Sequence[Job]) -> "PackedJobs":
        datasets = {id(one): one for job in jobs for one in job.inputs}
        places = {identity: place for place, identity in enumerate(datasets)}
        inputs = [[places[id(one)] for one in job.inputs] for job in jobs]
        # Packed, these are the same as copies of the jobs, which take much longer to make.
        bare = [dict(zip(_JOB_FIELDS, _of_job(job), strict=True)) for job in jobs]
        return cls(cast(list[Job], bare), inputs, list(datasets.values()))

    def whole(self) -> list[Job]:
        for job, places in zip(self.jobs, self.inputs, strict=True):
            # Nobody else has seen the job yet, and a copy of each would take as long as reading them.
            object.__setattr__(job, "inputs", tuple([self.datasets[place] for place in places]))
        return self.jobs


def packed(value: object) -> bytes:
    """As MessagePack, which is data alone."""
    return msgspec.msgpack.encode(value, enc_hook=plain_text)


def in_order(jobs: Iterable[tuple[str, Job]], models: Iterable[str]) -> tuple[list[Job], list[str]]:
    """Jobs and their units: the models' in load order, then built feeds, then pipelines."""
    places: Mapping[str, int] = {name: place for place, name in enumerate(models)}
    ordered = sorted(
        jobs,
        key=lambda one: (0, places[one[0]]) if one[0] in places else (1 + one[1].is_pipeline, one[1].key),
    )
    return [job for _, job in ordered], [unit for unit, _ in ordered]
