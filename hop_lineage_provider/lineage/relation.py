"""A dataset while lineage is being derived, when its columns may still grow."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column, Dataset, Elsewhere, Location
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.names import NodeKey

_STRENGTH = {Flow.IDENTITY: 0, Flow.TRANSFORMATION: 1, Flow.AGGREGATION: 2}


class Knowledge(Enum):
    """How much a relation's list of columns can be trusted."""

    #: A model defines it: no other column exists.
    WHOLE = auto()
    #: A catalog record lists it, and may be out of date.
    LISTED = auto()
    #: It has whatever columns its readers mention.
    PARTIAL = auto()


@dataclass(eq=False)
class Relation:
    key: NodeKey
    knowledge: Knowledge
    location: Location | None = None
    symlinks: tuple[NodeKey, ...] = ()
    elsewhere: Elsewhere | None = None
    #: By lower-case name: Hop matches fields without regard to case.
    columns: dict[str, Column] = field(default_factory=dict)
    #: The database's name for a column that a feed renames, by lower-case name.
    stored_names: dict[str, str] = field(default_factory=dict)
    #: The columns that only their readers vouch for.
    unlisted: set[str] = field(default_factory=set)

    def column(self, name: str) -> Column | None:
        return self.columns.get(name.lower())

    def type_of(self, name: str) -> str | None:
        column = self.column(name)
        return column.type if column else None

    def dataset(self) -> Dataset:
        # Mentioned columns have no order of their own, and that of their readers must not show.
        columns = sorted(
            dict.fromkeys(self.columns.values()),
            key=lambda one: one.name if one.name in self.unlisted else "",
        )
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
