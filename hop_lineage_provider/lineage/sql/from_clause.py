"""The tables, subqueries, functions and joins of a FROM clause."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.rows import Field, Rows, merged, opaque_rows
from hop_lineage_provider.lineage.sql.expressions import ExpressionReader
from hop_lineage_provider.lineage.sql.parsing import TableName, named_table
from hop_lineage_provider.lineage.sql.scope import Doubt, Scope
from hop_lineage_provider.lineage.sql.table_functions import function_rows

QueryReading = Callable[[exp.Expr, Scope | None, dict[str, Rows]], Rows]


class FromReader:
    def __init__(
        self, expressions: ExpressionReader, read_query: QueryReading, find_table: Callable[[TableName], Rows]
    ) -> None:
        self._expressions = expressions
        self._read_query = read_query
        self._find_table = find_table

    def read(self, first: exp.Expr, owner: exp.Expr, scope: Scope) -> Rows:
        """`owner` holds the joins: the SELECT, or the first table of a join in brackets."""
        before = scope.joined
        rows = self._source(first, scope) if owner is first else self._bracketed(first, scope)
        for join in (*owner.args.get("joins", ()), *owner.args.get("laterals", ())):
            scope.joined = _side_by_side(before, rows)
            right = self._bracketed(join.this if isinstance(join, exp.Join) else join, scope)
            rows = self._join(rows, right, join, scope)
            scope.joined = _side_by_side(before, rows)
            for condition in filter(None, (join.args.get("on"), join.args.get("match_condition"))):
                scope.row_origins.update(
                    dict.fromkeys(self._expressions.origins(condition, scope, Flow.JOIN))
                )
        scope.joined = before
        return rows

    def _bracketed(self, node: exp.Expr, scope: Scope) -> Rows:
        if node.args.get("joins") or node.args.get("laterals"):
            return self.read(node, node, scope)
        return self._source(node, scope)

    def _source(self, node: exp.Expr, scope: Scope) -> Rows:
        alias = node.args.get("alias")
        if alias is None and isinstance(node, exp.Lateral):
            alias = node.this.args.get("alias")
        rows = self._unnamed(node, alias, scope)
        name = (alias and alias.name) or (node.name if isinstance(node, exp.Table) else "")
        scope.absorb(rows)
        for pivot in node.args.get("pivots") or ():
            rows, name = self._reshaped(rows, pivot, scope), pivot.alias or name
        scope.sources.append((name.lower(), rows))
        if isinstance(node, exp.Table) and node.db and not alias:
            scope.sources.append((f"{node.db}.{name}".lower(), rows))
        return rows

    def _unnamed(self, node: exp.Expr, alias: exp.Expr | None, scope: Scope) -> Rows:
        names = [column.name for column in alias.columns] if isinstance(alias, exp.TableAlias) else []
        inner = (
            node.this
            if isinstance(node, exp.Table | exp.Lateral | exp.Subquery | exp.TableFromRows)
            else node
        )
        if table := named_table(node):
            rows = self._table(table, scope)
        elif isinstance(node, exp.MatchRecognize):
            rows = self._reshaped(self._bracketed(node.this, scope), node, scope)
        elif isinstance(node, exp.Subquery) and isinstance(inner, exp.Table | exp.Subquery):
            rows = self._bracketed(inner, scope)
        elif isinstance(inner, exp.Query | exp.Values):
            sees_siblings = isinstance(node, exp.Lateral)
            rows = self._read_query(inner, scope if sees_siblings else scope.outer, scope.ctes)
        else:
            return function_rows(inner or node, names, alias.name if alias else "", scope, self._expressions)
        return renamed(rows, names, scope)

    def _table(self, table: exp.Table, scope: Scope) -> Rows:
        name = TableName.of(table)
        if name.name.lower() == "dual" and name.schema.lower() in ("", "sys"):
            return Rows()
        local = scope.ctes.get(self._expressions.cte_key(table.this)) if str(name) == table.name else None
        return local or self._find_table(name)

    def _reshaped(self, rows: Rows, clause: exp.Expr, scope: Scope) -> Rows:
        """A pivot or a pattern match. What it does not mention passes through."""
        pivot = "an UNPIVOT" if clause.args.get("unpivot") else "a PIVOT"
        cause = f"its SQL has {pivot if isinstance(clause, exp.Pivot) else 'a MATCH_RECOGNIZE'}"
        scope.report(Doubt("SQL_NOT_UNDERSTOOD", f"{cause}, and the new columns are not followed"))
        consumed = {name.name.lower() for name in clause.find_all(exp.Identifier)}
        kept = tuple(field for field in rows.fields if field.name.lower() not in consumed)
        return replace(opaque_rows(), fields=kept)

    def _join(self, left: Rows, right: Rows, join: exp.Expr, scope: Scope) -> Rows:
        shared = [name.name for name in join.args.get("using") or ()]
        if join.text("method").upper() == "NATURAL":
            shared = [field.name for field in left.fields if right.listed(field.name)]
            if not (left.whole and right.whole):
                scope.report(Doubt("SQL_NOT_UNDERSTOOD", "its SQL has a natural join on unknown columns"))
        keys = tuple(self._shared_key(name, left, right, join.text("side").upper(), scope) for name in shared)
        if join.text("kind").upper() in ("SEMI", "ANTI"):
            return left
        taken = {name.lower() for name in shared}
        others = (field for field in (*left.fields, *right.fields) if field.name.lower() not in taken)
        return Rows((*keys, *others), unlisted=left.unlisted + right.unlisted)

    def _shared_key(self, name: str, left: Rows, right: Rows, side: str, scope: Scope) -> Field:
        ends = [scope.only(rows.candidates(name), name, name) or Field(name) for rows in (left, right)]
        scope.row_origins.update(
            dict.fromkeys(origin for end in ends for origin in end.origins_as(Flow.JOIN))
        )
        return merged(name, ends) if side == "FULL" else ends[side == "RIGHT"]


def renamed(rows: Rows, names: Sequence[str], scope: Scope) -> Rows:
    """Applies a column list, as in `AS t(a, b)`."""
    if not names:
        return rows
    if not rows.whole:
        scope.report(
            Doubt("SQL_NOT_UNDERSTOOD", "its SQL renames by position columns that are not all known")
        )
        return replace(rows, fields=tuple(map(Field, names)))
    given = tuple(
        field._replace(name=name, folded_name=None) for name, field in zip(names, rows.fields, strict=False)
    )
    return replace(rows, fields=given + rows.fields[len(names) :])


def _side_by_side(left: Rows, right: Rows) -> Rows:
    if not (left.fields or left.unlisted):
        return right
    return Rows(left.fields + right.fields, unlisted=left.unlisted + right.unlisted)
