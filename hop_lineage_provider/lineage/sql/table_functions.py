"""Rows that a function in a FROM clause makes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, merged, opaque_rows
from hop_lineage_provider.lineage.sql.expressions import ExpressionReader
from hop_lineage_provider.lineage.sql.names import dotted_names, function_name, is_method_call
from hop_lineage_provider.lineage.sql.scope import Scope
from hop_lineage_provider.lineage.sql.structures import MIXED_FIELDS, carried_rows

_ALIAS = "alias"
_SQLITE_JSON = "key value type atom id parent fullkey path"
#: Built-in functions only take their arguments apart or count; any other may read tables or files.
#: Each has a pattern for its name, its dialect if it matters, and its columns: `alias` is one that is named
#: like the function's alias, and None says that they depend on the arguments' types.
_BUILT_IN: tuple[tuple[str, str | None, str | None], ...] = (
    (r"jsonb?_(each|tree)", "sqlite", _SQLITE_JSON),
    (r"json_(each|tree)", "duckdb", _SQLITE_JSON),
    (r"jsonb?_each(_text)?", None, "key value"),
    (r"each", "postgres", "key value"),
    (r"jsonb?_array_elements(_text)?", None, "value"),
    (r"explode|flatten", "snowflake", "SEQ KEY PATH INDEX VALUE THIS"),
    (r"(strtok_)?split_to_table", "snowflake", "SEQ INDEX VALUE"),
    (r"generator", "snowflake", ""),
    (r"open_?j_?s_?o_?n", None, "key value type"),
    (r"string_split|(exploding_)?generate_series", "tsql", "value"),
    (r"generate_series", "sqlite", "value"),
    (r"generate_series", "clickhouse", "generate_series"),
    (r"numbers(_mt)?", "clickhouse", "number"),
    (r"range", "databricks", "id"),
    (r"variant_explode(_outer)?", None, "pos key value"),
    (r"x_?m_?l_?table|xmlsequence|odci\w+list", None, "column_value"),
    (r"explode", "postgres", _ALIAS),
    (r"_?explode(_outer)?", None, "col"),
    (r"posexplode(_outer)?", None, "pos col"),
    (r"unnest|(exploding_)?generate_(series|subscripts)|range|sequence|skeys|svals", None, _ALIAS),
    (
        r"(regexp_split|string)_to_table|regexp_matches|jsonb?_object_keys|jsonb_path_query(_tz)?",
        None,
        _ALIAS,
    ),
    (r"jsonb?_(to|populate)_record(set)?|j_?s_?o_?n_?table|json_tuple|parse_url_tuple", None, None),
    (r"inline(_outer)?|stack|nodes|(regexp|strtok)_split_to_table", None, None),
)
_SYSTEM_SCHEMAS = ("", "pg_catalog", "sys", "main")
_COLUMN_DEFINITIONS = (exp.ColumnDef, exp.JSONColumnDef, exp.OpenJSONColumnDef)


def function_rows(call: exp.Expr, entry: exp.Expr, scope: Scope, reader: ExpressionReader) -> Rows:
    """`entry` is the part of the FROM clause that holds the call, with its alias and ORDINALITY."""
    alias = entry.args.get("alias") or call.args.get("alias")
    names = [column.name for column in alias.columns] if isinstance(alias, exp.TableAlias) else []
    names = [name.name for name in entry.aliases] if isinstance(entry, exp.Aliases) else names
    label = alias.name if alias else ""
    if calls := entry.args.get("rows_from"):
        scope.statement.visit(*calls)
        parts = [
            function_rows(one.this if isinstance(one, exp.Table) else one, one, scope, reader)
            for one in calls
        ]
        rows = Rows(
            tuple(field for part in parts for field in part.fields),
            unlisted=tuple(source for part in parts for source in part.unlisted),
        )
        if len(calls) > 1 and names and not rows.whole:
            scope.statement.give_up(entry, "its SQL renames by position columns that are not all known")
            return replace(opaque_rows(), fields=tuple(map(Field, names)))
        everything = merged("", rows.fields) if rows.fields else Field("")
    else:
        rows, everything = _called(call, entry.text("db"), label, len(names), scope, reader)
    counter = call.args.get("offset") if isinstance(call, exp.Unnest) else None
    counted = bool(counter or entry.args.get("ordinality"))
    names += [counter.name] if isinstance(counter, exp.Identifier) else []
    fields = list(rows.fields)
    # A map, or an array of rows, gives more columns than a plain array does.
    more = [everything._replace(type=None)] * (len(names) - len(fields) - counted)
    if everything.holds_rows and (more or not rows.whole):
        scope.statement.report(MIXED_FIELDS)
    fields += more
    if counted:
        fields.append(Field("ordinality", everything.origins, "Integer", everything.expression))
    fields[: len(names)] = (field._replace(name=name) for name, field in zip(names, fields, strict=False))
    element = fields[0] if rows.element else None
    return Rows(tuple(fields), unlisted=() if names and not element else rows.unlisted, element=element)


def _called(
    call: exp.Expr, schema: str, alias: str, width: int, scope: Scope, reader: ExpressionReader
) -> tuple[Rows, Field]:
    """The function's own columns, and a field that is made of all its arguments."""
    collection = False
    while function_name(call) == "table" and call.expressions:
        call, collection = call.expressions[0], True
    function, dialect = call, scope.statement.dialect
    if is_method_call(call):
        function = call.expression
        is_method = function_name(function) == "nodes"
        schema = "" if is_method else ".".join(name.name for name in dotted_names(call.this))
    name = function_name(function)
    known = [
        columns
        for pattern, only_in, columns in _BUILT_IN
        if only_in in (None, dialect) and schema.lower() in _SYSTEM_SCHEMAS and re.fullmatch(pattern, name)
    ]
    if collection and isinstance(call, exp.Column | exp.Cast | exp.Subquery):
        known = ["column_value"]
    if not known:
        return _opaque(call, function, scope, reader), Field("")
    arguments = function.expressions if isinstance(function, exp.Unnest) else [call]
    values = [_unfolded(reader.field(argument, scope)) for argument in arguments]
    everything = values[0] if len(values) == 1 else merged("", values)

    def column(name: str) -> Field:
        return everything._replace(name=name)

    if declared := [one.name for one in function.find_all(*_COLUMN_DEFINITIONS) if one.name]:
        return Rows(tuple(map(column, declared))), everything
    if name == "stack":
        return _stacked(function, width, scope, reader), everything
    if isinstance(function, exp.Explode) and isinstance(pairs := function.this, exp.VarMap | exp.Map):
        halves = zip(("key", "value"), pairs.iter_expressions(), strict=False)
        found = [_unfolded(reader.field(half, scope))._replace(name=name) for name, half in halves]
        return Rows((*[column("pos")] * name.startswith("pos"), *found)), everything
    label = alias or "a function"
    if known[0] is None:
        spread = everything.members if name.startswith("inline") else None
        return spread or Rows(unlisted=(Unlisted(label, column),)), everything
    if known[0] != _ALIAS:
        columns = known[0].split()
        columns += ["ordinal"] if name == "string_split" and len(function.expressions) > 2 else []
        # A map gives `key` and `value`, and a collection of objects their attributes.
        open_ended = "col" in columns or (collection and "column_value" in columns)
        unlisted = (Unlisted(label, column, expected=False),) if open_ended else ()
        return Rows(tuple(map(column, columns)), unlisted=unlisted), everything
    own_name = "unnest" if name == "explode" else name.removeprefix("exploding_")
    if len(values) > 1:
        return Rows(tuple(value._replace(name=own_name) for value in values)), everything
    return _elements(column(alias or own_name), dialect, aliased=bool(width)), everything


def _elements(element: Field, dialect: str | None, *, aliased: bool) -> Rows:
    """An array's elements as rows. BigQuery also lets a struct's fields be named bare."""
    if dialect != "bigquery":
        return Rows((element,), element=element)
    members = element.members or Rows()
    if members.fields and not aliased:
        return members
    fields = Unlisted(
        element.name,
        lambda name: next(iter(members.listed(name)), element._replace(name=name)),
        expected=not aliased,
    )
    return Rows((element,), unlisted=(fields,), element=element)


def _unfolded(value: Field) -> Field:
    members = value.members and carried_rows(value.members, Flow.TRANSFORMATION)
    return Field(
        "", value.origins_as(Flow.TRANSFORMATION), None, value.describe(), None, members, value.holds_rows
    )


def _stacked(call: exp.Expr, width: int, scope: Scope, reader: ExpressionReader) -> Rows:
    """`stack(2, a, b, c, d)` makes the rows (a, b) and (c, d)."""
    count, *arguments = call.iter_expressions()
    values = [_unfolded(reader.field(argument, scope)) for argument in arguments]
    width = width or -(-len(values) // max(1, int(count.name) if count.is_int else 1))
    return Rows(tuple(merged(f"col{at}", values[at::width] or [Field("")]) for at in range(width)))


def _opaque(call: exp.Expr, function: exp.Expr, scope: Scope, reader: ExpressionReader) -> Rows:
    # Not its arguments: they may hold a password.
    name = "a name in quotes" if call.is_string else reader.text(call).partition("(")[0]
    scope.statement.give_up(
        call, f"its SQL reads from {name}, which may read tables of its own", "OPAQUE_FUNCTION"
    )
    if isinstance(function, exp.Func):
        scope.decide_rows(reader.origins(function, scope, Flow.JOIN))
    return opaque_rows()


def unfolded_array(entry: exp.Expr, scope: Scope, reader: ExpressionReader) -> Sequence[Field]:
    """An entry of ClickHouse's ARRAY JOIN, or Redshift's `t.array AS element AT position`."""
    value = entry.this if isinstance(entry, exp.AtIndex) else entry
    named = reader.field(value, scope)
    element = _unfolded(named)._replace(name=named.name)
    return [element] if value is entry else [element, element._replace(name=entry.expression.name)]
