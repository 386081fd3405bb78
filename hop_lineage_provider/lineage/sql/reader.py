"""A query's output fields, each traced to the columns of the tables that it reads.

Names are resolved in one walk over the tree. sqlglot's own qualifier is not used: it gives up on `*` and on
bare names as soon as one table's columns are unknown, and here a partial answer must survive and say why.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from sqlglot import Dialect, exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Rows, Unlisted, merged, opaque_rows
from hop_lineage_provider.lineage.sql.expressions import ExpressionReader
from hop_lineage_provider.lineage.sql.from_clause import FromReader, renamed
from hop_lineage_provider.lineage.sql.parsing import TableName, UnreadableSqlError
from hop_lineage_provider.lineage.sql.scope import Aliases, Doubt, Scope

_RECURSIVE_WITHOUT_SAYING_SO = frozenset({"tsql", "oracle", "snowflake", "sqlite"})
_ROW_CLAUSES = (
    ("prewhere", Flow.FILTER, Aliases.LAST),
    ("where", Flow.FILTER, Aliases.LAST),
    ("connect", Flow.JOIN, Aliases.LAST),
    ("group", Flow.GROUP_BY, Aliases.BEFORE_UNLISTED),
    ("having", Flow.FILTER, Aliases.BEFORE_UNLISTED),
    ("qualify", Flow.FILTER, Aliases.BEFORE_UNLISTED),
    ("distinct", Flow.GROUP_BY, Aliases.FIRST),
    ("order", Flow.SORT, Aliases.FIRST),
    ("limit", Flow.FILTER, Aliases.BEFORE_UNLISTED),
    ("offset", Flow.FILTER, Aliases.LAST),
)


def read_query(
    query: exp.Expr,
    dialect: str | None,
    find_table: Callable[[TableName], Rows],
    report: Callable[[Doubt], None],
) -> Rows:
    try:
        reader = _QueryReader(dialect, find_table, report)
        return replace(reader.read(query, None, {}), referenced=tuple(reader.referenced))
    except RecursionError as error:
        raise UnreadableSqlError("it is nested too deeply") from error
    except (AttributeError, LookupError, TypeError) as error:
        # Dialects have forms without number. One we do not foresee must cost a warning, not the export.
        raise UnreadableSqlError("it has a form that cannot be followed") from error


class _QueryReader:
    def __init__(
        self, dialect: str | None, find_table: Callable[[TableName], Rows], report: Callable[[Doubt], None]
    ) -> None:
        self._dialect = dialect
        self._report = report
        self.referenced: dict[Origin, None] = {}
        self._expressions = ExpressionReader(
            Dialect.get_or_raise(dialect), lambda query, scope: self.read(query, scope, scope.ctes)
        )
        self._from = FromReader(self._expressions, self.read, find_table)

    def read(self, query: exp.Expr, outer: Scope | None, ctes: dict[str, Rows]) -> Rows:
        scope = Scope(outer, self._with(query.args.get("with_"), outer, ctes), self._report, self.referenced)
        if isinstance(query, exp.Select):
            rows = self._select(query, scope)
        else:
            rows = scope.joined = self._compound(query, scope)
            scope.absorb(rows)
            scope.outputs = list(rows.fields)
        for clause, flow, aliases in _ROW_CLAUSES:
            if isinstance(node := query.args.get(clause), exp.Expr):
                scope.row_origins.update(dict.fromkeys(self._clause(node, scope, flow, aliases)))
        return Rows(rows.fields, tuple(scope.row_origins), tuple(scope.relations), rows.unlisted)

    def _compound(self, query: exp.Expr, scope: Scope) -> Rows:
        if isinstance(query, exp.SetOperation):
            return self._set_operation(query, scope)
        if isinstance(query, exp.Values):
            tuples = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in query.expressions]
            columns = zip(*tuples, strict=False)
            return Rows(
                tuple(
                    merged(f"column{at}", [self._expressions.field(value, scope, at) for value in values])
                    for at, values in enumerate(columns, 1)
                )
            )
        if isinstance(query, exp.Subquery):
            return self.read(query.this, scope.outer, scope.ctes)
        if isinstance(query, exp.Table):
            return self._from.read(query, query, scope)
        raise UnreadableSqlError(f"it holds a {query.key.upper()} where a query should be")

    def _with(self, clause: exp.With | None, outer: Scope | None, ctes: dict[str, Rows]) -> dict[str, Rows]:
        if clause is None:
            return ctes
        ctes = dict(ctes)
        may_recurse = clause.recursive or self._dialect in _RECURSIVE_WITHOUT_SAYING_SO
        for cte in clause.expressions:
            if may_recurse and isinstance(cte.this, exp.Union):
                self._settle(cte, outer, ctes)
            else:
                ctes[self._expressions.cte_key(cte.args["alias"].this)] = self._cte(
                    cte, cte.this, outer, ctes
                )
        return ctes

    def _cte(self, cte: exp.Expr, query: exp.Expr, outer: Scope | None, ctes: dict[str, Rows]) -> Rows:
        return renamed(
            self.read(query, outer, ctes),
            cte.alias_column_names,
            Scope(outer, ctes, self._report, self.referenced),
        )

    def _settle(self, cte: exp.Expr, outer: Scope | None, ctes: dict[str, Rows]) -> None:
        """Reads a recursive CTE again until no column gains an origin, as values may move between columns."""
        anchor = cte.this
        while isinstance(anchor, exp.SetOperation):
            anchor = anchor.this
        name = self._expressions.cte_key(cte.args["alias"].this)
        ctes[name] = start = self._cte(cte, anchor, outer, ctes)
        known: list[set[Origin]] = []
        while True:
            rows = self._cte(cte, cte.this, outer, ctes)
            rows = replace(rows, relations=tuple(dict.fromkeys(start.relations + rows.relations)))
            origins = [set(rows.row_origins), *(set(field.origins) for field in rows.fields)]
            if sum(map(len, origins)) <= sum(map(len, known)):
                return
            ctes[name], known = rows, origins

    def _select(self, select: exp.Select, scope: Scope) -> Rows:
        if source := select.args.get("from_"):
            scope.joined = self._from.read(source.this, select, scope)
        scope.windows = {window.name.lower(): window for window in select.args.get("windows") or ()}
        unlisted: list[Unlisted] = []
        for position, entry in enumerate(select.expressions, 1):
            star = entry.this if isinstance(entry, exp.Column) else entry
            if isinstance(star, exp.Star) and not star.args.get("ilike"):
                rows = self._star(entry, scope)
                scope.outputs += rows.fields
                unlisted += rows.unlisted
            elif (
                (entry.is_star and not isinstance(entry, exp.Query))
                or isinstance(entry, exp.Apply)
                or entry.find(exp.Columns)
            ):
                self._report(
                    Doubt("SQL_NOT_UNDERSTOOD", "its SQL picks columns by a pattern, or spreads a value")
                )
                unlisted += opaque_rows().unlisted
            else:
                scope.outputs.append(self._expressions.field(self._named(entry), scope, position))
        return Rows(tuple(scope.outputs), unlisted=tuple(unlisted))

    def _named(self, entry: exp.Expr) -> exp.Expr:
        """T-SQL has no comparisons in a select list: `'name' = value` is an alias."""
        if self._dialect == "tsql" and isinstance(entry, exp.EQ) and entry.this.is_string:
            return exp.alias_(entry.expression, entry.this.name, quoted=True)
        return entry

    def _star(self, entry: exp.Expr, scope: Scope) -> Rows:
        rows, star = scope.joined, entry
        if isinstance(entry, exp.Column):
            rows, star = next(iter(scope.source(entry.table)), Rows()), entry.this
            if not scope.source(entry.table):
                self._report(Doubt("UNKNOWN_COLUMN", f"its SQL reads {entry.table}.*, but has no such table"))
        dropped = {column.name.lower() for column in star.args.get("except_") or ()}
        for name in sorted(name for name in dropped if not rows.candidates(name)):
            self._report(
                Doubt("UNKNOWN_COLUMN", f"its SQL leaves out {name}, which none of its tables has", name)
            )
        for name in sorted(dropped):
            if len(found := rows.candidates(name)) == 1 or rows.listed(name):
                for field in found:
                    scope.mention(field)
        changed = {
            (change.alias if kind == "replace" else change.this.name).lower(): self._expressions.field(
                change, scope, 0
            )
            for kind in ("replace", "rename")
            for change in star.args.get(kind) or ()
        }
        fields = [changed.pop(f.name.lower(), f) for f in rows.fields if f.name.lower() not in dropped]
        return Rows((*fields, *changed.values()), unlisted=rows.unlisted)

    def _clause(self, clause: exp.Expr, scope: Scope, flow: Flow, aliases: Aliases) -> list[Origin]:
        if clause.args.get("all") and isinstance(clause, exp.Group):
            plain = (f for f in scope.outputs if all(o.flow is not Flow.AGGREGATION for o in f.origins))
            return [origin for field in plain for origin in field.origins_as(flow)]
        holder = clause.args.get("on") if isinstance(clause, exp.Distinct) else clause
        origins: list[Origin] = []
        for value in _entries(holder) if holder else ():
            if flow is not Flow.FILTER and value.is_int and 0 < int(value.to_py()) <= len(scope.outputs):
                origins += scope.outputs[int(value.to_py()) - 1].origins_as(flow)
            else:
                # Only a bare name means an output first; inside an expression it is the table's column.
                bare = aliases is not Aliases.FIRST or isinstance(value, exp.Column)
                origins += self._expressions.origins(value, scope, flow, aliases if bare else Aliases.LAST)
        return origins

    def _set_operation(self, operation: exp.SetOperation, scope: Scope) -> Rows:
        steps = [operation]
        while isinstance(steps[-1].this, exp.SetOperation) and not steps[-1].this.args.get("with_"):
            steps.append(steps[-1].this)
        branches = [self.read(steps[-1].this, scope.outer, scope.ctes)]
        scope.absorb(branches[0])
        for step in reversed(steps):
            rows = self.read(step.expression, scope.outer, scope.ctes)
            scope.absorb(rows)
            if isinstance(step, exp.Except):
                scope.row_origins.update(
                    dict.fromkeys(o for f in rows.fields for o in f.origins_as(Flow.FILTER))
                )
            else:
                branches.append(rows)
        return self._stacked(branches, by_name=bool(operation.args.get("by_name")))

    def _stacked(self, branches: Sequence[Rows], *, by_name: bool) -> Rows:
        first = branches[0]
        if by_name:
            names = {field.name.lower(): field.name for rows in branches for field in rows.fields}.values()
            fields = (merged(name, [f for rows in branches for f in rows.candidates(name)]) for name in names)
            return Rows(tuple(fields), unlisted=first.unlisted)
        aligned = [
            rows
            for rows in branches[1:]
            if first.whole and rows.whole and len(rows.fields) == len(first.fields)
        ]
        if len(aligned) < len(branches) - 1:
            cause = "its SQL has a union of queries whose columns cannot be lined up"
            self._report(Doubt("SQL_NOT_UNDERSTOOD", cause))
        columns = zip(first.fields, *(rows.fields for rows in aligned), strict=True)
        return Rows(tuple(merged(column[0].name, column) for column in columns), unlisted=first.unlisted)


def _entries(clause: exp.Expr) -> Iterator[exp.Expr]:
    """What a clause lists, without the sort orders and grouping sets around it."""
    for entry in clause.iter_expressions():
        if isinstance(entry, exp.Ordered | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren):
            yield from _entries(entry)
        else:
            yield entry
