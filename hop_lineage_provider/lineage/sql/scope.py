"""Which field a name in a query means."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, likeliest


class Doubt(NamedTuple):
    code: str
    cause: str
    missing: str | None = None


class Aliases(Enum):
    """Whether a clause may name the select list's outputs, and how eagerly."""

    FIRST = auto()
    BEFORE_UNLISTED = auto()
    LAST = auto()


@dataclass(eq=False)
class Scope:
    """One SELECT. `outer` is the query that it is correlated with."""

    outer: "Scope | None"
    ctes: dict[str, Rows]
    report: Callable[[Doubt], None]
    #: The table columns that the whole statement names.
    referenced: dict[Origin, None]
    sources: list[tuple[str, Rows]] = field(default_factory=list)
    #: The FROM clause as one table: what `*` and bare names see.
    joined: Rows = field(default_factory=Rows)
    outputs: list[Field] = field(default_factory=list)
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    row_origins: dict[Origin, None] = field(default_factory=dict)
    relations: dict[Relation, None] = field(default_factory=dict)

    def absorb(self, rows: Rows) -> None:
        self.row_origins.update(dict.fromkeys(rows.row_origins))
        self.relations.update(dict.fromkeys(rows.relations))
        self.referenced.update(dict.fromkeys(rows.referenced))

    def mention(self, named: Field) -> None:
        """What a computed field is made of was noted where it was computed."""
        self.referenced.update((origin, None) for origin in named.origins if origin.flow is Flow.IDENTITY)

    def source(self, alias: str) -> list[Rows]:
        for scope in self._outwards():
            if found := [rows for name, rows in scope.sources if name == alias.lower()]:
                return found
        return []

    def resolve(self, parts: Sequence[str], aliases: Aliases) -> tuple[Field | None, bool]:
        """The field that a dotted name means, and whether the name goes on into a part of its value."""
        for at in range(len(parts) - 2, -1, -1):
            if sources := (at and self.source(".".join(parts[at - 1 : at + 1]))) or self.source(parts[at]):
                name = parts[at + 1]
                found = [match for rows in sources for match in rows.listed(name)]
                found = found or [match for rows in sources for match in rows.candidates(name)]
                return self.only(found, ".".join(parts), name), at + 2 < len(parts)
        if len(parts) > 1:
            structures = next(filter(None, (scope.joined.listed(parts[0]) for scope in self._outwards())), [])
            return self.only(structures, ".".join(parts), parts[-1]), True
        return self.only(self._bare(parts[0], aliases), parts[0], parts[0]), False

    def whole_row(self, rows: Rows, name: str) -> Field:
        if not rows.whole:
            self.report(
                Doubt("UNKNOWN_COLUMNS", f"its SQL uses the whole row {name}, whose columns are not known")
            )
        return Field(
            name, tuple(origin for column in rows.fields for origin in column.origins), expression=name
        )

    def _bare(self, name: str, aliases: Aliases) -> list[Field]:
        output = [output for output in self.outputs if output.name.lower() == name.lower()][:1]
        if output and aliases is Aliases.FIRST:
            return output
        unlisted: list[Unlisted] = []
        for scope in self._outwards():
            if found := scope.joined.listed(name):
                # A nearer table of unknown columns may have it too, and would then win.
                return [*found, *(source.field(name) for source in unlisted if source.expected)]
            if scope is self and output and (aliases is Aliases.BEFORE_UNLISTED or scope.joined.whole):
                return output
            if not any(source.expected for source in unlisted):
                unlisted += scope.joined.unlisted
        # A function's alias names its one column, and a table of unknown columns may have one named like it.
        namesakes = [source for source in unlisted if source.label.rpartition(".")[2].lower() == name.lower()]
        if not namesakes and (aliased := self.source(name)):
            return [self.whole_row(aliased[0], name)]
        unlisted = namesakes if self.source(name) else unlisted
        return [source.field(name) for source in likeliest(unlisted)]

    def only(self, found: Sequence[Field], written: str, name: str) -> Field | None:
        if len(found) == 1:
            self.mention(found[0])
            return found[0]
        if found:
            places = ", ".join(dict.fromkeys(filter(None, (match.describe() for match in found))))
            cause = (
                f"its SQL reads {written}, which could be any of: {places}. Put the table's name before it"
            )
            self.report(Doubt("AMBIGUOUS_COLUMN", cause, name))
        else:
            self.report(
                Doubt("UNKNOWN_COLUMN", f"its SQL reads {written}, which none of its tables has", name)
            )
        return None

    def _outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer
