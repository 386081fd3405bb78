"""The result of a query or a staging source: its fields, and what each depends on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation
from hop_lineage_provider.lineage.sql.limits import clipped


class Field(NamedTuple):
    name: str
    origins: tuple[Origin, ...] = ()
    type: str | None = None
    #: None for a plain copy of a table's column.
    expression: str | None = None
    #: The name as the database stores it, where SQL gave it.
    folded_name: str | None = None
    #: The fields of a whole row or a struct, where they are known.
    members: "Rows | None" = None
    #: Whether it is made of rows or structs. Without `members`, their fields cannot be told apart.
    holds_rows: bool = False

    def origins_as(self, flow: Flow, masking: bool = False) -> tuple[Origin, ...]:
        return tuple(origin.then(flow, masking) for origin in self.origins)

    def describe(self) -> str | None:
        copied = (f"{o.relation.key.name}.{o.column}" for o in self.origins if o.flow.direct)
        return self.expression or clipped(", ".join(dict.fromkeys(copied))) or None


class Unlisted(NamedTuple):
    """A source that may have fields beyond those listed, such as a table that no model defines."""

    label: str
    field: Callable[[str], Field]
    #: False where a catalog lists the fields, so that another is a surprise.
    expected: bool = True


@dataclass(frozen=True)
class Rows:
    fields: tuple[Field, ...] = ()
    #: What decides which rows there are: joins, filters, groupings and orderings.
    row_origins: tuple[Origin, ...] = ()
    relations: tuple[Relation, ...] = ()
    unlisted: tuple[Unlisted, ...] = ()
    #: Every column that the query names, whether or not it reaches a field.
    referenced: tuple[Origin, ...] = ()
    #: For an unnested array, the field that its alias stands for.
    element: Field | None = None

    @property
    def whole(self) -> bool:
        return not any(source.expected for source in self.unlisted)

    def listed(self, name: str) -> list[Field]:
        """The fields of that name. Letter case only decides between several."""
        found = self._by_name.get(name.lower(), [])
        if len(found) > 1:
            return [field for field in found if (field.folded_name or field.name) == name] or found
        return found

    def differ_by_case(self, name: str) -> bool:
        return len({field.name for field in self._by_name.get(name.lower(), ())}) > 1

    def candidates(self, name: str) -> list[Field]:
        return self.listed(name) or [source.field(name) for source in likeliest(self.unlisted)]

    @cached_property
    def _by_name(self) -> dict[str, list[Field]]:
        index: dict[str, list[Field]] = {}
        for field in self.fields:
            index.setdefault(field.name.lower(), []).append(field)
        return index


def likeliest(sources: Sequence[Unlisted]) -> Sequence[Unlisted]:
    return [source for source in sources if source.expected] or sources


def rows_of(relations: Sequence[Relation], *, stored_names: bool = False) -> Rows:
    """One table's rows. Several relations are feeds over the same table, and a column comes from each.

    With `stored_names`, a field that a feed renames goes by the name that the database knows.
    """
    fields: dict[str, Field] = {}
    for relation in relations:
        for lower, column in relation.columns.items():
            name = relation.stored_names.get(lower, column.name) if stored_names else column.name
            known = fields.get(name.lower())
            origins = (*(known.origins if known else ()), Origin(relation, column.name))
            fields[name.lower()] = Field(name, origins, column.type)
    open_ended = [relation for relation in relations if relation.knowledge is not Knowledge.WHOLE]
    unlisted = Unlisted(
        relations[0].key.name,
        lambda name: Field(name, tuple(Origin(relation, name) for relation in open_ended)),
        any(relation.knowledge is Knowledge.PARTIAL for relation in open_ended),
    )
    return Rows(tuple(fields.values()), (), tuple(relations), (unlisted,) if open_ended else ())


def opaque_rows(relations: Iterable[Relation] = ()) -> Rows:
    """Rows whose fields cannot be known. Whoever returns these has warned, so no field warns again."""
    return Rows(relations=tuple(relations), unlisted=(Unlisted("the source", Field),))


def one_of(name: str, candidates: Sequence[Field]) -> Field:
    """A field that is one of these, though no file says which. It depends on each, but on none directly."""
    origins = (origin for one in candidates for origin in one.origins_as(Flow.CONDITIONAL))
    return Field(name, tuple(dict.fromkeys(origins)), expression=f"{name}, of one of several sources")


def merged(name: str, fields: Sequence[Field]) -> Field:
    """One field that takes its value from any of several, as in a union."""
    types = {field.type for field in fields if field.origins or field.type}
    computed = any(field.expression for field in fields)
    parts = dict.fromkeys(filter(None, (field.describe() for field in fields))) if computed else ()
    return Field(
        name,
        tuple(dict.fromkeys(origin for field in fields for origin in field.origins)),
        types.pop() if len(types) == 1 else None,
        clipped(" | ".join(parts)) or None,
        fields[0].folded_name,
        _merged_members([field.members for field in fields if field.origins]),
        any(field.holds_rows for field in fields),
    )


def _merged_members(structures: Sequence[Rows | None]) -> Rows | None:
    """One level deep, and only if all have the same fields."""
    known = [rows.fields for rows in structures if rows and rows.whole]
    if len(known) < len(structures) or len({tuple(f.name.lower() for f in one) for one in known}) != 1:
        return None
    columns = zip(*([field._replace(members=None) for field in one] for one in known), strict=True)
    return Rows(tuple(merged(column[0].name, column) for column in columns))
