"""A query's output fields, each traced to the columns of the tables that it reads.

Names are resolved in one walk over the tree, and an audit then warns of any that the walk passed over.
sqlglot's own qualifier is not used: it gives up on `*` and on bare names as soon as one table's columns are
unknown, and here a partial answer must survive and say why.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, merged, opaque_rows
from hop_lineage_provider.lineage.sql.dialects import RECURSIVE_WITHOUT_SAYING_SO, Aliases, aliases_in
from hop_lineage_provider.lineage.sql.expressions import ExpressionReader
from hop_lineage_provider.lineage.sql.from_clause import FromReader, renamed
from hop_lineage_provider.lineage.sql.limits import UnreadableSqlError
from hop_lineage_provider.lineage.sql.names import audit, function_name
from hop_lineage_provider.lineage.sql.parsing import TableName
from hop_lineage_provider.lineage.sql.scope import Ctes, Doubt, Scope, Statement
from hop_lineage_provider.lineage.sql.table_functions import function_rows

#: Each clause, how it bears on the rows, and the clause whose rule for aliases it follows.
_ROW_CLAUSES = (
    ("prewhere", Flow.FILTER, "where"),
    ("where", Flow.FILTER, "where"),
    ("connect", Flow.JOIN, "where"),
    ("group", Flow.GROUP_BY, "group"),
    ("having", Flow.FILTER, "having"),
    ("qualify", Flow.FILTER, "qualify"),
    ("distinct", Flow.GROUP_BY, "order"),
    ("order", Flow.SORT, "order"),
    ("sort", Flow.SORT, "order"),
    ("cluster", Flow.SORT, "order"),
    ("distribute", Flow.SORT, "order"),
    ("limit", Flow.FILTER, "order"),
    ("offset", Flow.FILTER, "where"),
)
_GIVES_SEVERAL_COLUMNS = (exp.Aliases, exp.Posexplode, exp.Inline, exp.Stack)
_GIVES_PAIRS = ("each", "json_each", "jsonb_each", "json_each_text", "jsonb_each_text")


def read_query(
    query: exp.Expr,
    dialect: str | None,
    find_table: Callable[[TableName], Rows],
    report: Callable[[Doubt], None],
    statement: Statement | None = None,
) -> Rows:
    """`statement` is for a caller that counts the steps of several queries."""
    statement = statement or Statement(dialect)
    try:
        rows = _QueryReader(statement, find_table).read(query, None, Ctes({}, {}))
        audit(query, statement)
    except RecursionError as error:
        raise UnreadableSqlError("it is nested too deeply") from error
    except (SqlglotError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # Dialects have forms without number. One we do not foresee must cost a warning, not the export.
        raise UnreadableSqlError("it has a form that cannot be followed") from error
    for doubt in statement.doubts:
        report(doubt)
    return replace(rows, referenced=tuple(statement.referenced))


class _QueryReader:
    def __init__(self, statement: Statement, find_table: Callable[[TableName], Rows]) -> None:
        self._statement = statement
        self._dialect = statement.dialect
        self._expressions = ExpressionReader(
            Dialect.get_or_raise(self._dialect), lambda query, scope: self.read(query, scope, scope.ctes)
        )
        self._from = FromReader(self._expressions, self.read, find_table)

    def read(self, query: exp.Expr, outer: Scope | None, ctes: Ctes) -> Rows:
        self._statement.spend(20)
        scope = Scope(outer, self._with(query.args.get("with_"), outer, ctes), self._statement)
        if isinstance(query, exp.Select):
            rows = self._select(query, scope)
        else:
            rows = scope.joined = self._compound(query, scope)
            scope.absorb(rows)
            scope.add_outputs(rows.fields)
        for clause, flow, rule in _ROW_CLAUSES:
            is_the_pivots = clause == "group" and isinstance(query, exp.Pivot)
            if isinstance(node := query.args.get(clause), exp.Expr) and not is_the_pivots:
                scope.decide_rows(self._clause(node, scope, flow, rule))
        if (form := query.args.get("for_")) and form.text("kind").upper() in ("XML", "JSON"):
            origins = scope.whole_row(rows, "of a FOR XML or JSON").origins_as(Flow.AGGREGATION)
            rows = Rows((Field("column1", origins, None, f"the rows as {form.text('kind')}"),))
        self._statement.sized(rows)
        return Rows(rows.fields, tuple(scope.row_origins), tuple(scope.relations), rows.unlisted)

    def _compound(self, query: exp.Expr, scope: Scope) -> Rows:
        def branch(node: exp.Expr) -> Rows:
            rows = self.read(node, scope.outer, scope.ctes)
            scope.absorb(rows)
            return rows

        if isinstance(query, exp.SetOperation):
            return combined(query, scope, branch)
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
            return branch(query.this)
        if isinstance(query, exp.Table):
            return self._from.read(query, query, scope)
        if isinstance(query, exp.Pivot):
            return self._from.pivoted(self._from.read(query.this, query.this, scope), query, scope)
        raise UnreadableSqlError(f"it holds a {query.key.upper()} where a query should be")

    def _with(self, clause: exp.With | None, outer: Scope | None, ctes: Ctes) -> Ctes:
        if clause is None:
            return ctes
        self._statement.spend(len(ctes.tables))
        ctes = Ctes(dict(ctes.tables), dict(ctes.values))
        may_recurse = clause.recursive or self._dialect in RECURSIVE_WITHOUT_SAYING_SO
        for cte in clause.expressions:
            if cte.args.get("scalar"):
                # It is read where it is used.
                ctes.values[cte.alias.lower()] = cte.this
                self._statement.excuse(cte)
            elif may_recurse and isinstance(cte.this, exp.Union) and _reads_itself(cte):
                self._settle(cte, outer, ctes)
            else:
                key = self._expressions.cte_key(cte.args["alias"].this)
                ctes.tables[key] = self._cte(cte, cte.this, outer, ctes)
        if search := clause.args.get("search"):
            # SEARCH and CYCLE add columns that are made of the one that they go by.
            key = self._expressions.cte_key(clause.expressions[-1].args["alias"].this)
            rows = ctes.tables[key]
            origins = merged("", rows.listed(search.name) or [Field("")]).origins_as(Flow.TRANSFORMATION)
            added = (Field(name, origins) for part in ("expression", "using") if (name := search.text(part)))
            ctes.tables[key] = replace(rows, fields=(*rows.fields, *added))
        return ctes

    def _cte(self, cte: exp.Expr, query: exp.Expr, outer: Scope | None, ctes: Ctes) -> Rows:
        rows = self.read(query, outer, ctes)
        return renamed(rows, cte.alias_column_names, Scope(outer, ctes, self._statement))

    def _settle(self, cte: exp.Expr, outer: Scope | None, ctes: Ctes) -> None:
        """Reads a recursive CTE again until no column gains an origin, as values may move between columns."""
        anchor = cte.this
        while isinstance(anchor, exp.SetOperation):
            anchor = anchor.this
        name = self._expressions.cte_key(cte.args["alias"].this)
        ctes.tables[name] = start = self._cte(cte, anchor, outer, ctes)
        known: list[set[Origin]] = []
        while True:
            rows = self._cte(cte, cte.this, outer, ctes)
            rows = replace(rows, relations=tuple(dict.fromkeys(start.relations + rows.relations)))
            origins = [set(rows.row_origins), *(set(field.origins) for field in rows.fields)]
            if known and sum(map(len, origins)) <= sum(map(len, known)):
                return
            ctes.tables[name], known = rows, origins

    def _select(self, select: exp.Select, scope: Scope) -> Rows:
        aliases = aliases_in("select", self._dialect)
        if self._dialect == "clickhouse":
            self._promise_aliases(select, scope)
        if source := select.args.get("from_"):
            scope.joined = self._from.read(source.this, select, scope)
        scope.hierarchical = bool(select.args.get("connect"))
        scope.windows = {window.name.lower(): window for window in select.args.get("windows") or ()}
        if group := select.args.get("group"):
            scope.grouped = frozenset(one.name.lower() for one in _entries(group))
        unlisted: list[Unlisted] = []
        for position, entry in enumerate(select.expressions, 1):
            rows = self._entry(self._named(entry), scope, position, aliases)
            scope.add_outputs(rows.fields)
            unlisted += rows.unlisted
        for window in scope.windows.values():
            # One that no function uses still names its columns.
            for part in window.iter_expressions():
                self._expressions.origins(part, scope, Flow.WINDOW, aliases)
        rows = Rows(tuple(scope.outputs), unlisted=tuple(dict.fromkeys(unlisted)))
        if select.args.get("kind") == "VALUE" and rows.fields and rows.fields[0].members:
            return rows.fields[0].members
        return rows

    def _entry(self, entry: exp.Expr, scope: Scope, position: int, aliases: Aliases) -> Rows:
        reader = self._expressions
        if isinstance(entry, exp.Star | exp.Column | exp.Dot) and entry.is_star:
            if isinstance(entry, exp.Dot) and function_name(call := entry.this.unnest()) in _GIVES_PAIRS:
                self._statement.visit(entry.expression)
                return function_rows(call, call, scope, reader)
            return reader.star(entry, scope, aliases)
        if isinstance(entry, exp.Apply) or (
            self._dialect in ("duckdb", "clickhouse") and entry.find(exp.Columns)
        ):
            self._statement.give_up(entry, "its SQL picks columns by a pattern")
            return opaque_rows()
        if isinstance(entry, _GIVES_SEVERAL_COLUMNS):
            return function_rows(
                entry.this if isinstance(entry, exp.Aliases) else entry, entry, scope, reader
            )
        if self._dialect == "duckdb" and isinstance(value := entry.unalias(), exp.Explode):
            # Unnesting a row or a struct spreads its fields. A list of them gives whole structs.
            is_row = isinstance(value.this, exp.Column) and scope.row_named(value.this.name)
            whole = reader.field(value.this, scope, position, aliases)
            if whole.members and (is_row or (whole.expression or "").startswith("{")):
                return whole.members
        if isinstance(entry, exp.QueryTransform):
            made = reader.field(entry, scope)
            names = [one.name for one in entry.args["schema"].expressions] if entry.args.get("schema") else []
            return Rows(tuple(made._replace(name=name) for name in names or ("key", "value")))
        # In its own definition, a name is not the alias.
        scope.promised.pop(name := entry.alias.lower(), None)
        if aliases is Aliases.FIRST and name in scope.aliases and id(entry) in self._statement.visited:
            return Rows((scope.aliases[name],))
        return Rows((reader.field(entry, scope, position, aliases),))

    def _promise_aliases(self, select: exp.Select, scope: Scope) -> None:
        """In ClickHouse, an alias anywhere in a query is known everywhere in it."""

        def read(name: str, node: exp.Expr) -> Field:
            self._statement.visit(node)
            return self._expressions.field(node, scope, 0, Aliases.FIRST)._replace(name=name)

        own = (
            node
            for entry in select.expressions
            for node in entry.walk(prune=lambda node: isinstance(node, exp.Query))
            if isinstance(node, exp.Alias)
        )
        for name, node in (*scope.ctes.values.items(), *((node.alias, node) for node in own)):
            scope.promised[name.lower()] = partial(read, name, node)

    def _named(self, entry: exp.Expr) -> exp.Expr:
        """T-SQL has no comparisons in a select list: `'name' = value` is an alias."""
        if self._dialect == "tsql" and isinstance(entry, exp.EQ) and entry.this.is_string:
            alias = exp.Alias(alias=exp.to_identifier(entry.this.name, quoted=True))
            # Not `set`, which would take the value out of the tree that is audited.
            alias.args["this"] = entry.expression
            return alias
        return entry

    def _clause(self, clause: exp.Expr, scope: Scope, flow: Flow, rule: str) -> list[Origin]:
        if clause.args.get("all") and isinstance(clause, exp.Group) and not clause.expressions:
            plain = (f for f in scope.outputs if all(o.flow is not Flow.AGGREGATION for o in f.origins))
            return [origin for field in plain for origin in field.origins_as(flow)]
        holder = clause.args.get("on") if isinstance(clause, exp.Distinct) else clause
        aliases = aliases_in(rule, self._dialect)
        origins: list[Origin] = []
        for value in _entries(holder) if holder else ():
            if flow is not Flow.FILTER and value.is_int and 0 < int(value.to_py()) <= len(scope.outputs):
                origins += scope.outputs[int(value.to_py()) - 1].origins_as(flow)
            elif flow is Flow.SORT and value.name.upper() == "ALL" and not scope.lists("all"):
                self._statement.visit(value)
                origins += [origin for field in scope.outputs for origin in field.origins_as(flow)]
            else:
                is_output = rule == "order" and isinstance(value, exp.Column)
                origins += self._expressions.origins(
                    value, scope, flow, Aliases.FIRST if is_output else aliases
                )
        return origins


def _reads_itself(cte: exp.Expr) -> bool:
    return any(table.name.lower() == cte.alias.lower() for table in cte.find_all(exp.Table))


def _entries(clause: exp.Expr) -> Iterator[exp.Expr]:
    """What a clause lists, without the sort orders and grouping sets around it."""
    for entry in clause.iter_expressions():
        if isinstance(entry, exp.Ordered | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren):
            yield from _entries(entry)
        else:
            yield entry


def combined(operation: exp.SetOperation, scope: Scope, read: Callable[[exp.Expr], Rows]) -> Rows:
    """Lines up UNION, INTERSECT and EXCEPT, each in its own way. A run of alike ones is handled at once."""
    steps = [operation]
    while isinstance(steps[-1].this, exp.SetOperation) and not steps[-1].this.args.get("with_"):
        steps.append(steps[-1].this)
    rows = read(steps[-1].this)
    for by_name, run in groupby(reversed(steps), lambda step: bool(step.args.get("by_name"))):
        branches = [rows]
        for step in run:
            branch = read(step.expression)
            if isinstance(step, exp.Except):
                scope.decide_rows(scope.whole_row(branch, "after EXCEPT").origins_as(Flow.FILTER))
            else:
                branches.append(branch)
            if by_name and any(step.args.get(key) for key in ("on", "kind", "side")):
                left = _by_name(branches[: -1 if branches[-1] is branch else None], scope)
                branches = [_narrowed(_by_name(branches, scope), left, branch, step, scope)]
        rows = _by_name(branches, scope) if by_name else _by_position(branches, scope)
    return rows


def _by_position(branches: Sequence[Rows], scope: Scope) -> Rows:
    first = branches[0]
    aligned = [
        rows for rows in branches[1:] if first.whole and rows.whole and len(rows.fields) == len(first.fields)
    ]
    if len(aligned) < len(branches) - 1:
        scope.warn("SQL_NOT_UNDERSTOOD", "its SQL has a union of queries whose columns cannot be lined up")
    columns = zip(first.fields, *(rows.fields for rows in aligned), strict=True)
    return Rows(tuple(_merged(column[0].name, column, scope) for column in columns), unlisted=first.unlisted)


def _by_name(branches: Sequence[Rows], scope: Scope) -> Rows:
    @cache
    def field(name: str) -> Field:
        scope.statement.spend(len(branches))
        # A branch that lists its columns gives NULL for one that it lacks.
        found = [f for rows in branches for f in (rows.listed(name) if rows.whole else rows.candidates(name))]
        return _merged(name, found, scope)

    names: dict[str, str] = {}
    for rows in branches:
        names |= {one.name.lower(): one.name for one in rows.fields if one.name.lower() not in names}
    unknown = [source.label for rows in branches for source in rows.unlisted if source.expected]
    unlisted = (Unlisted(unknown[0], field),) if unknown else branches[0].unlisted
    return Rows(tuple(map(field, names.values())), unlisted=unlisted)


def _narrowed(rows: Rows, left: Rows, right: Rows, step: exp.SetOperation, scope: Scope) -> Rows:
    """BigQuery can keep only the shared columns, the left ones, or those that it lists."""
    if listed := step.args.get("on"):
        scope.statement.visit(*listed)
        found = (scope.only(rows.candidates(one.name), one.name, one.name) for one in listed)
        return Rows(tuple(filter(None, found)))
    sides = [left] if step.side == "LEFT" else [left, right] if step.kind == "INNER" else []
    fields = (f for f in rows.fields if all(side.listed(f.name) or not side.whole for side in sides))
    return Rows(tuple(fields), unlisted=rows.unlisted)


def _merged(name: str, fields: Sequence[Field], scope: Scope) -> Field:
    scope.statement.spend(
        sum(1 + len(field.origins) + len((field.members or Rows()).fields) for field in fields)
    )
    return merged(name, fields)
