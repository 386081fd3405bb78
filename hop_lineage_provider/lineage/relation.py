"""Datasets and their columns, as rules see them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column, Dataset, Elsewhere, Location
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.names import NodeKey

_STRENGTH = {Flow.IDENTITY: 0, Flow.TRANSFORMATION: 1, Flow.AGGREGATION: 2}


class Knowledge(IntEnum):
    """How much a relation's list of columns can be trusted, from most to least."""

    #: A model defines it: no other column exists.
    WHOLE = auto()
    #: A catalog record lists it, and may be out of date.
    LISTED = auto()
    #: It has whatever columns its readers mention.
    PARTIAL = auto()


class Address(NamedTuple):
    """Where a table is. In lower case, since databases fold the unquoted names that Hop creates."""

    server: str
    database: str
    schema: str
    table: str


@dataclass(frozen=True, eq=False)
class Relation:
    """A dataset as one unit knows it. The linking pass merges the relations that share an `id`."""

    key: NodeKey
    knowledge: Knowledge
    location: Location | None = None
    symlinks: tuple[NodeKey, ...] = ()
    elsewhere: Elsewhere | None = None
    #: By lower-case name: Hop matches fields without regard to case.
    columns: Mapping[str, Column] = field(default_factory=dict)
    #: The database's name for a column that a feed renames, by lower-case name.
    stored_names: Mapping[str, str] = field(default_factory=dict)
    #: The columns that only their readers vouch for.
    unlisted: frozenset[str] = frozenset()
    address: Address | None = None
    #: What it really is, since two things may share a name and one may have two. By default its key.
    id: Hashable = None

    def __post_init__(self) -> None:
        if self.id is None:
            object.__setattr__(self, "id", self.key)

    @property
    def is_feed(self) -> bool:
        return bool(self.location and self.location.catalog_key)

    @property
    def is_defined(self) -> bool:
        """A table of the chosen models that has no other columns than these."""
        return self.knowledge is Knowledge.WHOLE and not (self.elsewhere or self.is_feed)

    def as_read(self) -> "Relation":
        """Without how its columns are filled, which is no concern of its readers."""
        if not any(one.expression for one in self.columns.values()):
            return self
        plain = {lower: Column(one.name, one.type, None, *one[3:]) for lower, one in self.columns.items()}
        return replace(self, columns=plain)

    def column(self, name: str) -> Column | None:
        return self.columns.get(name.lower())

    def type_of(self, name: str) -> str | None:
        column = self.column(name)
        return column.type if column else None

    @cached_property
    def dataset(self) -> Dataset:
        columns = list(self.columns.values())
        if self.unlisted:
            # Mentioned columns have no order of their own, and that of their readers must not show.
            columns.sort(key=lambda one: one.name if one.name in self.unlisted else "")
        return Dataset(self.key, tuple(columns), self.location, self.symlinks, self.elsewhere)


class Origin(NamedTuple):
    """A column that a value depends on, and how."""

    relation: Relation
    column: str
    flow: Flow = Flow.IDENTITY
    masking: bool = False
    #: In a pipeline, the transforms that read, changed or renamed the value on its way.
    via: tuple[str, ...] = ()

    def then(self, flow: Flow, masking: bool = False) -> "Origin":
        """The same column, one step further on."""
        if flow is Flow.IDENTITY and not masking:
            return self
        combined = chain(self.flow, flow)
        return Origin(
            self.relation, self.column, combined, combined.direct and (masking or self.masking), self.via
        )


def chain(first: Flow, then: Flow) -> Flow:
    """One indirect step makes the whole path indirect; of direct steps, the strongest names it."""
    if not first.direct:
        return first
    return then if not then.direct or _STRENGTH[then] > _STRENGTH[first] else first
