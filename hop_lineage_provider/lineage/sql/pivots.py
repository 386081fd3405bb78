"""PIVOT, which turns values into columns, and UNPIVOT, which turns columns into values."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, merged
from hop_lineage_provider.lineage.sql.dialects import QUOTES_PIVOT_NAMES, UNPIVOTS_VALUE_FIRST
from hop_lineage_provider.lineage.sql.expressions import ExpressionReader
from hop_lineage_provider.lineage.sql.limits import check_width
from hop_lineage_provider.lineage.sql.scope import Scope


def pivoted(rows: Rows, pivot: exp.Expr, scope: Scope, reader: ExpressionReader) -> Rows:
    """`scope` sees `rows` as its FROM clause."""
    return (_unpivot if pivot.args.get("unpivot") else _pivot)(rows, pivot, scope, reader)


def _pivot(rows: Rows, pivot: exp.Expr, scope: Scope, reader: ExpressionReader) -> Rows:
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
