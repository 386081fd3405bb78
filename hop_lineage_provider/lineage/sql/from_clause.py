"""The tables, subqueries, functions, joins and pivots of a FROM clause."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from math import prod

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, merged, opaque_rows
from hop_lineage_provider.lineage.sql.dialects import (
    KEEPS_USING_IN_PLACE,
    ORDERS_USING_BY_TABLE,
    QUOTES_PIVOT_NAMES,
    UNPIVOTS_VALUE_FIRST,
)
from hop_lineage_provider.lineage.sql.expressions import ExpressionReader
from hop_lineage_provider.lineage.sql.limits import check_width
from hop_lineage_provider.lineage.sql.names import function_name
from hop_lineage_provider.lineage.sql.parsing import TableName, named_table
from hop_lineage_provider.lineage.sql.scope import Ctes, Scope, Source
from hop_lineage_provider.lineage.sql.table_functions import function_rows, unfolded_array

QueryReading = Callable[[exp.Expr, Scope | None, Ctes], Rows]


class FromReader:
    def __init__(
        self, expressions: ExpressionReader, read_query: QueryReading, find_table: Callable[[TableName], Rows]
    ) -> None:
        self._expressions = expressions
        self._read_query = read_query
        self._find_table = find_table

    def read(self, first: exp.Expr, owner: exp.Expr, scope: Scope) -> Rows:
        """`owner` holds the joins: the SELECT, or the first table of a join in brackets."""
        around = scope.joined
        # A comma binds less tightly than JOIN: what came before the last one takes no part in a join.
        before_comma = Rows()
        rows = self._source(first, scope) if owner is first else self._bracketed(first, scope)
        for join in (*(owner.args.get("joins") or ()), *(owner.args.get("laterals") or ())):
            scope.joined = scope.statement.sized(_side_by_side(around, before_comma, rows))
            if join.text("kind").upper() == "ARRAY":
                rows = self._array_join(rows, join, scope)
                continue
            right = self._bracketed(join.this if isinstance(join, exp.Join) else join, scope)
            if isinstance(join, exp.Join) and not any(v for key, v in join.args.items() if key != "this"):
                before_comma, rows = _side_by_side(before_comma, rows), right
                continue
            scope.joined = _seen_by_condition(before_comma, _side_by_side(rows, right))
            for condition in filter(None, (join.args.get("on"), join.args.get("match_condition"))):
                scope.decide_rows(self._expressions.origins(condition, scope, Flow.JOIN))
            rows = _joined(rows, right, join, scope)
            for pivot in (join.args.get("pivots") or ()) if isinstance(join, exp.Join) else ():
                rows = self.pivoted(rows, pivot, scope)
                scope.add_source(Source((pivot.alias.lower(),), rows))
        # Older releases of sqlglot hang it on the query, not on its table.
        if match := owner.args.get("match"):
            rows = _matched(rows, match, scope)
            scope.absorb(rows)
            scope.add_source(Source((match.alias.lower(),), rows))
        scope.joined = around
        return scope.statement.sized(_side_by_side(before_comma, rows))

    def pivoted(self, rows: Rows, pivot: exp.Expr, scope: Scope) -> Rows:
        around, scope.joined = scope.joined, rows
        rows = (_unpivot if pivot.args.get("unpivot") else _pivot)(rows, pivot, scope, self._expressions)
        scope.joined = around
        return renamed(rows, pivot.alias_column_names, scope)

    def _bracketed(self, node: exp.Expr, scope: Scope) -> Rows:
        if node.args.get("joins") or node.args.get("laterals"):
            return self.read(node, node, scope)
        return self._source(node, scope)

    def _source(self, node: exp.Expr, scope: Scope) -> Rows:
        if isinstance(node, exp.Final):
            return self._bracketed(node.this, scope)
        if isinstance(node, exp.AtIndex | exp.Alias | exp.Pivot):
            return self._nested_array(node, scope)
        scope.statement.visit(node)
        alias = node.args.get("alias")
        if alias is None and isinstance(node, exp.Lateral):
            alias = node.this.args.get("alias")
        rows = self._unnamed(node, alias, scope)
        scope.absorb(rows)
        if alias and alias.name:
            source = Source((alias.name.lower(),), rows)
        elif table := named_table(node):
            name = TableName.of(table)
            path = [*name.database.split("."), name.schema, table.name]
            while not path[0]:
                del path[0]
            source = Source(tuple(part.lower() for part in path), rows, aliased=False)
        else:
            source = Source(
                ((rows.element.name if rows.element else function_name(node.this or node)).lower(),), rows
            )
        for pivot in node.args.get("pivots") or ():
            scope.add_source(source)
            rows = self.pivoted(rows, pivot, scope)
            scope.sources[source.path[-1]].pop()
            source = Source((pivot.alias.lower(),), rows) if pivot.alias else source._replace(rows=rows)
        scope.add_source(source)
        return rows

    def _unnamed(self, node: exp.Expr, alias: exp.Expr | None, scope: Scope) -> Rows:
        names = [column.name for column in alias.columns] if isinstance(alias, exp.TableAlias) else []
        inner = (
            node.this
            if isinstance(node, exp.Table | exp.Lateral | exp.Subquery | exp.TableFromRows)
            else node
        )
        if table := named_table(node):
            scope.statement.visit(inner)
            rows = self._table(table, scope)
        elif isinstance(node, exp.MatchRecognize):
            rows = _matched(self._bracketed(node.this, scope), node, scope)
        elif isinstance(node, exp.Subquery) and isinstance(inner, exp.Table | exp.Subquery):
            rows = self._bracketed(inner, scope)
        elif isinstance(inner, exp.Query | exp.Values | exp.Pivot):
            # DuckDB needs no LATERAL.
            sees_siblings = isinstance(node, exp.Lateral) or scope.statement.dialect == "duckdb"
            rows = self._read_query(inner, scope if sees_siblings else scope.outer, scope.ctes)
        else:
            return function_rows(inner or node, node, scope, self._expressions)
        return renamed(rows, names, scope)

    def _table(self, table: exp.Table, scope: Scope) -> Rows:
        name = TableName.of(table)
        if name.name.lower() == "dual" and name.schema.lower() in ("", "sys"):
            return Rows()
        key = self._expressions.cte_key(table.this)
        if name == TableName(table.name) and key in scope.ctes.tables:
            return scope.ctes.tables[key]
        rows = scope.statement.tables[str(name)] = self._find_table(name)
        return rows

    def _array_join(self, rows: Rows, join: exp.Expr, scope: Scope) -> Rows:
        """Without an alias, an array's element takes the array's name."""
        entries = (join.this, *join.expressions)
        new = {f.name.lower(): f for one in entries for f in unfolded_array(one, scope, self._expressions)}
        kept = [new.pop(field.name.lower(), field) for field in rows.fields]
        return Rows((*kept, *new.values()), unlisted=rows.unlisted)

    def _nested_array(self, node: exp.Expr, scope: Scope) -> Rows:
        fields = unfolded_array(node.this if isinstance(node, exp.Pivot) else node, scope, self._expressions)
        rows = Rows(tuple(fields), element=fields[0])
        scope.add_source(Source((fields[0].name.lower(),), rows))
        return rows


def _seen_by_condition(before_comma: Rows, joined: Rows) -> Rows:
    """Some databases let ON name a column from before a comma, if the joined tables lack it."""
    earlier = [field for field in before_comma.fields if joined.whole and not joined.listed(field.name)]
    return _side_by_side(Rows(tuple(earlier)), joined) if earlier else joined


def _matched(rows: Rows, clause: exp.Expr, scope: Scope) -> Rows:
    """What a pattern match does not mention passes through."""
    scope.statement.give_up(clause, "its SQL has a MATCH_RECOGNIZE, and the new columns are not followed")
    consumed = {name.name.lower() for name in clause.find_all(exp.Identifier)}
    return replace(opaque_rows(), fields=tuple(f for f in rows.fields if f.name.lower() not in consumed))


def _joined(left: Rows, right: Rows, join: exp.Expr, scope: Scope) -> Rows:
    using = join.args.get("using") or ()
    scope.statement.visit(*using)
    shared = [name.name for name in using]
    natural = join.text("method").upper() == "NATURAL"
    if natural:
        shared = [field.name for field in left.fields if right.listed(field.name)]
        if not (left.whole and right.whole):
            scope.warn("SQL_NOT_UNDERSTOOD", "its SQL has a natural join on unknown columns")
    side, dialect = join.text("side").upper(), scope.statement.dialect
    keys = {name.lower(): _shared_key(name, left, right, side, scope) for name in shared}
    if join.text("kind").upper() in ("SEMI", "ANTI") and dialect != "clickhouse":
        return right if side == "RIGHT" else left
    if not (keys or natural):
        return _side_by_side(left, right)
    if dialect in ORDERS_USING_BY_TABLE:
        left, right = (right, left) if side == "RIGHT" else (left, right)
        keys = {f.name.lower(): keys[f.name.lower()] for f in left.fields if f.name.lower() in keys} | keys
    from_right = [field for field in right.fields if field.name.lower() not in keys]
    if dialect in KEEPS_USING_IN_PLACE:
        from_left = [keys.pop(field.name.lower(), field) for field in left.fields]
    else:
        from_left = [field for field in left.fields if field.name.lower() not in keys]
    return Rows((*keys.values(), *from_left, *from_right), unlisted=left.unlisted + right.unlisted)


def _shared_key(name: str, left: Rows, right: Rows, side: str, scope: Scope) -> Field:
    # Where several tables on the left have it, SQLite takes the first.
    leftmost = left.listed(name)[:1] if scope.statement.dialect == "sqlite" else []
    found = (leftmost or left.candidates(name), right.candidates(name))
    ends = [scope.only(fields, name, name) or Field(name) for fields in found]
    scope.decide_rows(origin for end in ends for origin in end.origins_as(Flow.JOIN))
    return merged(name, ends) if side == "FULL" else ends[side == "RIGHT"]


def renamed(rows: Rows, names: Sequence[str], scope: Scope) -> Rows:
    """Applies a column list, as in `AS t(a, b)`."""
    if not names:
        return rows
    if not rows.whole:
        scope.warn("SQL_NOT_UNDERSTOOD", "its SQL renames by position columns that are not all known")
        return replace(rows, fields=tuple(map(Field, names)))
    given = tuple(
        field._replace(name=name, folded_name=None) for name, field in zip(names, rows.fields, strict=False)
    )
    return replace(rows, fields=given + rows.fields[len(names) :])


def _side_by_side(*parts: Rows) -> Rows:
    filled = [rows for rows in parts if rows.fields or rows.unlisted]
    if len(filled) == 1:
        return filled[0]
    return Rows(
        sum((rows.fields for rows in filled), ()), unlisted=sum((rows.unlisted for rows in filled), ())
    )


def _pivot(rows: Rows, pivot: exp.Expr, scope: Scope, reader: ExpressionReader) -> Rows:
    """Turns values into columns. `scope` sees `rows` as its FROM clause."""
    # DuckDB's `PIVOT t ON key USING sum(x)` holds the same parts in other places.
    is_statement = pivot.this is not None
    calls = (pivot.args.get("using") or []) if is_statement else pivot.expressions
    choices = pivot.expressions if is_statement else pivot.args["fields"]
    keys = [choice.this if isinstance(choice, exp.In) else choice for choice in choices]
    deciding = tuple(origin for key in keys for origin in reader.origins(key, scope, Flow.CONDITIONAL))
    aggregates = [reader.field(call, scope) for call in calls] or [Field("", (), "Integer", "COUNT(*)")]
    aggregates = [field._replace(origins=field.origins + deciding, folded_name=None) for field in aggregates]
    if group := pivot.args.get("group"):
        kept = Rows(tuple(reader.field(one, scope) for one in group.expressions))
    else:
        kept = _without(rows, [*calls, *keys])
    scope.decide_rows(origin for field in kept.fields for origin in field.origins_as(Flow.GROUP_BY))
    labels = [_labels(choice, scope, reader) for choice in choices]
    if not all(labels):
        scope.statement.give_up(pivot, "its SQL has a PIVOT whose columns depend on the data")
        values = Unlisted("a PIVOT", lambda name: merged(name, aggregates))
        return replace(kept, unlisted=(*kept.unlisted, values))
    check_width(prod(map(len, labels)) * len(aggregates))
    dialect = scope.statement.dialect
    suffixes = [call.alias or (reader.text(call).lower() if len(calls) > 1 else "") for call in calls]
    if len(calls) < 2 and (dialect in ("databricks", "hive") or not calls):
        suffixes = [""]
    new = [
        aggregate._replace(name=_column_name("_".join(values), suffix, dialect))
        for values in product(*labels)
        for aggregate, suffix in zip(aggregates, suffixes, strict=True)
    ]
    return replace(kept, fields=(*kept.fields, *new))


def _labels(choice: exp.Expr, scope: Scope, reader: ExpressionReader) -> list[str]:
    """What the values of `key IN (...)` add to the columns' names. None, if they are not written out."""
    values = choice.expressions if isinstance(choice, exp.In) else []
    if queries := [query for query in (*values, choice.args.get("query")) if isinstance(query, exp.Query)]:
        scope.decide_rows(reader.origins(queries[0], scope, Flow.FILTER))
        return []
    if any(isinstance(value, exp.PivotAny) for value in values):
        return []
    quoted = scope.statement.dialect in QUOTES_PIVOT_NAMES
    labels = []
    for value in values:
        parts = _items(value.unalias())
        # SQL Server writes the values as names.
        scope.statement.visit(*parts)
        texts = (
            one.name if one.name and not (quoted and one.is_string) else reader.text(one) for one in parts
        )
        labels.append(value.alias or "_".join(texts))
    return labels


def _column_name(label: str, suffix: str, dialect: str | None) -> str:
    if dialect == "bigquery":
        return f"{suffix}_{label}" if suffix or label[:1].isdigit() else label
    return f"{label}_{suffix}" if suffix else label


def _unpivot(rows: Rows, pivot: exp.Expr, scope: Scope, reader: ExpressionReader) -> Rows:
    """Turns columns into values."""
    if pivot.this is None:
        [choice] = pivot.args["fields"]
        entries, labels, targets = choice.expressions, _items(choice.this), _items(pivot.expressions[0])
    elif into := pivot.args.get("into"):
        entries, labels, targets = pivot.expressions, [into.this], into.expressions
    else:
        entries, labels, targets = pivot.expressions, [exp.var("name")], [exp.var("value")]
    scope.statement.visit(*labels, *targets)
    groups = [[reader.field(one, scope) for one in _items(entry.unalias())] for entry in entries]
    values = [merged(target.name, column) for target, *column in zip(targets, *groups, strict=False)]
    values = [value._replace(folded_name=None) for value in values]
    # A label holds a column's name, not its value, and is there only where that column has one.
    deciding = tuple(origin for value in values for origin in value.origins_as(Flow.CONDITIONAL))
    names = [Field(label.name, deciding, None, "the name of the unpivoted column") for label in labels]
    kept = _without(rows, entries)
    new = values + names if scope.statement.dialect in UNPIVOTS_VALUE_FIRST else names + values
    return replace(kept, fields=(*kept.fields, *new))


def _items(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]


def _without(rows: Rows, used: Sequence[exp.Expr]) -> Rows:
    names = {column.name.lower() for node in used for column in node.find_all(exp.Column)}
    return Rows(
        tuple(field for field in rows.fields if field.name.lower() not in names), unlisted=rows.unlisted
    )
