"""Which field a name in a query means."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, likeliest, one_of
from hop_lineage_provider.lineage.sql.dialects import Aliases, may_be_a_field
from hop_lineage_provider.lineage.sql.limits import MAX_STEPS, UnreadableSqlError, check_width, clipped


class Doubt(NamedTuple):
    code: str
    cause: str
    missing: str | None = None


@dataclass(eq=False)
class Statement:
    """What all the queries of one statement share."""

    dialect: str | None
    doubts: dict[Doubt, None] = field(default_factory=dict)
    #: The table columns that it names.
    referenced: dict[Origin, None] = field(default_factory=dict)
    tables: dict[str, Rows] = field(default_factory=dict)
    #: For the audit, by id: the names that were read, and the subtrees that need no warning from it.
    visited: dict[int, exp.Expr] = field(default_factory=dict)
    excused: dict[int, exp.Expr] = field(default_factory=dict)
    steps: int = 0
    #: Whether a name that several tables could have is an indirect source in each, and not left out.
    keeps_candidates: bool = False

    def report(self, doubt: Doubt) -> None:
        self.doubts[doubt] = None

    def visit(self, *nodes: exp.Expr) -> None:
        for node in nodes:
            self.visited[id(node)] = node

    def excuse(self, node: exp.Expr) -> None:
        self.excused[id(node)] = node

    def give_up(self, node: exp.Expr, cause: str, code: str = "SQL_NOT_UNDERSTOOD") -> None:
        self.report(Doubt(code, cause))
        self.excuse(node)

    def mention(self, named: Field) -> None:
        """What a computed field is made of was noted where it was computed."""
        if named.members is None:
            self.referenced.update((origin, None) for origin in named.origins if origin.flow is Flow.IDENTITY)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise UnreadableSqlError(f"following its columns takes more than {MAX_STEPS:,} steps")

    def sized(self, rows: Rows) -> Rows:
        width = len(rows.fields) + len(rows.unlisted)
        check_width(width)
        self.spend(width)
        return rows


class Ctes(NamedTuple):
    """What the WITH clauses around a query define."""

    tables: dict[str, Rows]
    #: ClickHouse's `WITH value AS name`.
    values: dict[str, exp.Expr]


class Source(NamedTuple):
    #: Its alias, or else the parts of its name; in lower case.
    path: tuple[str, ...]
    rows: Rows
    aliased: bool = True


@dataclass(eq=False)
class Scope:
    """One SELECT. `outer` is the query that it is correlated with."""

    outer: "Scope | None"
    ctes: Ctes
    statement: Statement
    #: By the last part of their path.
    sources: dict[str, list[Source]] = field(default_factory=dict)
    #: The FROM clause as one table: what `*` and bare names see.
    joined: Rows = field(default_factory=Rows)
    outputs: list[Field] = field(default_factory=list)
    #: The first output of each lower-case name.
    aliases: dict[str, Field] = field(default_factory=dict)
    #: Aliases that may be used before their definition, and have not been read yet.
    promised: dict[str, Callable[[], Field]] = field(default_factory=dict)
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    #: The bare names in GROUP BY.
    grouped: frozenset[str] = frozenset()
    hierarchical: bool = False
    row_origins: dict[Origin, None] = field(default_factory=dict)
    relations: dict[Relation, None] = field(default_factory=dict)

    def warn(self, code: str, cause: str, missing: str | None = None) -> None:
        self.statement.report(Doubt(code, cause, missing))

    def absorb(self, rows: Rows) -> None:
        self.decide_rows(rows.row_origins)
        self.statement.spend(len(rows.relations) + len(rows.row_origins))
        self.relations.update(dict.fromkeys(rows.relations))
        self.statement.referenced.update(dict.fromkeys(rows.referenced))

    def decide_rows(self, origins: Iterable[Origin]) -> None:
        self.row_origins.update(dict.fromkeys(origins))

    def add_source(self, source: Source) -> None:
        self.sources.setdefault(source.path[-1], []).append(source)

    def add_outputs(self, fields: Sequence[Field]) -> None:
        self.outputs += fields
        self.statement.spend(len(fields))
        for output in fields:
            self.aliases.setdefault(output.name.lower(), output)

    def source(self, qualifier: Sequence[str], *, loosely: bool = True) -> list[Rows]:
        """`loosely` lets the qualifier add a schema or database that the FROM clause left out."""
        wanted = tuple(map(str.lower, qualifier))
        for scope in self._outwards():
            namesakes = scope.sources.get(wanted[-1], [])
            if len(wanted) == len(namesakes) == 1:
                return [namesakes[0].rows]
            found = [
                source
                for source in namesakes
                if (len(wanted) <= len(source.path) or (loosely and not source.aliased))
                and all(
                    a == b or not (a and b) for a, b in zip(wanted[::-1], source.path[::-1], strict=False)
                )
            ]
            if found:
                return [one.rows for one in [one for one in found if one.path == wanted] or found]
        return []

    def lists(self, name: str) -> bool:
        return any(scope.joined.listed(name) for scope in self._outwards())

    def resolve(self, parts: Sequence[str], aliases: Aliases) -> tuple[Field | None, Sequence[str]]:
        """The field that a dotted name means, and the rest of the name, which goes on into its value."""
        written = ".".join(parts)
        for loosely in (False, True):
            for at in range(len(parts) - 1, 0, -1):
                if sources := self.source(parts[:at], loosely=loosely):
                    return self._within(sources, parts, at)
        if len(parts) == 1 or self.lists(written):
            return self.only(self._bare(written, aliases), written, written), ()
        is_value = self.lists(parts[0]) or (
            may_be_a_field(parts[-1], self.statement.dialect)
            and (parts[0].lower() in self.aliases or not self.joined.whole)
        )
        return self.only(self._bare(parts[0], aliases) if is_value else [], written, parts[-1]), parts[1:]

    def _within(
        self, sources: list[Rows], parts: Sequence[str], at: int
    ) -> tuple[Field | None, Sequence[str]]:
        name = parts[at]
        found = [match for rows in sources for match in rows.listed(name)]
        if not found and (elements := [rows.element for rows in sources if rows.element]):
            return self.only(elements, ".".join(parts), name), parts[at:]
        found = found or [match for rows in sources for match in rows.candidates(name)]
        return self.only(found, ".".join(parts), name), parts[at + 1 :]

    def whole_row(self, rows: Rows, name: str) -> Field:
        if not rows.whole:
            self.warn("UNKNOWN_COLUMNS", f"its SQL uses the whole row {name}, whose columns are not known")
        origins = tuple(dict.fromkeys(origin for column in rows.fields for origin in column.origins))
        return Field(name, origins, expression=name, members=rows, holds_rows=len(rows.fields) > 1)

    def row_named(self, name: str) -> Rows | None:
        """The table that a bare name stands for, if it is not a column."""
        found = [] if self.lists(name) else self.source([name])
        if not found or any(_is_named(source, name) for source in found[0].unlisted):
            return None
        return found[0]

    def _alias(self, name: str) -> list[Field]:
        if promise := self.promised.pop(name, None):
            self.aliases[name] = promise()
        return [self.aliases[name]] if name in self.aliases else []

    def _bare(self, name: str, aliases: Aliases) -> list[Field]:
        output = [] if aliases is Aliases.NEVER else self._alias(name.lower())
        if output and aliases is Aliases.FIRST:
            return output
        unlisted: list[Unlisted] = []
        for scope in self._outwards():
            if found := scope.joined.listed(name):
                # A nearer table of unknown columns may have it too, and would then win.
                return [*found, *(source.field(name) for source in unlisted if source.expected)]
            if scope is self and output:
                return self._alias_or_unlisted(output[0], name, aliases)
            if not any(source.expected for source in unlisted):
                unlisted += scope.joined.unlisted
        self.statement.spend(len(unlisted))
        if (row := self.row_named(name)) is not None:
            return [row.element or self.whole_row(row, name)]
        # A table of unknown columns may have one that is named like it.
        unlisted = [one for one in unlisted if _is_named(one, name)] if self.source([name]) else unlisted
        return [source.field(name) for source in likeliest(unlisted)]

    def _alias_or_unlisted(self, output: Field, name: str, aliases: Aliases) -> list[Field]:
        """A column would win over the alias, but no list says whether there is one."""
        possible = [(source, source.field(name)) for source in self.joined.unlisted if source.expected]
        for _, column in possible:
            if column.origins and all(origin in self.statement.referenced for origin in column.origins):
                return [column]
        doubtful = [source.label for source, column in possible if column.origins]
        is_that_column = [origin.column.lower() for origin in output.origins] == [name.lower()]
        if doubtful and aliases is Aliases.AFTER_COLUMNS and not is_that_column:
            cause = (
                f"its SQL reads {name}, which is taken for the alias, but would be the column if "
                f"{clipped(' or '.join(doubtful))} has one of that name"
            )
            self.warn("AMBIGUOUS_COLUMN", cause)
        return [output]

    def only(self, found: Sequence[Field], written: str, name: str) -> Field | None:
        if len(found) == 1:
            self.statement.mention(found[0])
            return found[0]
        self.statement.spend(len(found))
        if found:
            places = clipped(", ".join(dict.fromkeys(filter(None, (match.describe() for match in found)))))
            cause = (
                f"its SQL reads {written}, which could be any of: {places}. Put the table's name before it"
            )
            self.warn("AMBIGUOUS_COLUMN", cause, name)
            return one_of(name, found) if self.statement.keeps_candidates else None
        self.warn("UNKNOWN_COLUMN", f"its SQL reads {written}, which none of its tables has", name)
        return None

    def _outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer


def _is_named(source: Unlisted, name: str) -> bool:
    return source.label.rpartition(".")[2].lower() == name.lower()
