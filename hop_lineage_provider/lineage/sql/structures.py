"""Values that have fields: whole rows, structs and the JSON that is made of them."""

import re
from collections.abc import Sequence
from functools import cache

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted
from hop_lineage_provider.lineage.sql.names import function_name
from hop_lineage_provider.lineage.sql.scope import Doubt, Scope

_JSON_ACCESS = (exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar)
_ACCESS = (exp.Dot, exp.Bracket, exp.StructExtract, *_JSON_ACCESS)
_WRAPPERS = (exp.Paren, exp.Order, exp.Limit, exp.IgnoreNulls, exp.HavingMax, exp.Window, exp.Filter)
#: Each gives the row that it is given, one of many, or an array of them.
_KEEPS_THE_ROW = frozenset(
    {"to_json", "to_jsonb", "row_to_json", "star_map", "array_agg", "any_value", "first", "last"}
    | {"first_value", "last_value", "arg_max", "arg_min", "max", "min", "hstore", "explode", "inline"}
)
_BUILDS_AN_OBJECT = ("json_build_object", "jsonb_build_object")
_TAKES_A_PATH = re.compile(r"jsonb?_extract_path(_text)?|tupleelement")
_BY_POSITION = re.compile(r"(?:f|col)?([1-9]\d{0,3})")
MIXED_FIELDS = Doubt(
    "SQL_NOT_UNDERSTOOD",
    "its SQL takes one field of a row whose fields cannot be told apart, so all count",
)


def builds_a_row(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in ("row", *_BUILDS_AN_OBJECT)
    return isinstance(node, exp.Struct | exp.JSONObject | exp.Tuple | exp.ArraysZip)


def is_taken_apart(node: exp.Expr, root: exp.Expr) -> bool:
    """Whether something between the node and `root` takes one field of what the node is part of."""
    while node is not root and (parent := node.parent):
        if member_access(parent) and node is next(parent.iter_expressions()):
            return True
        node = parent
    return False


def member_access(node: exp.Expr) -> list[str] | None:
    """The path that `(x).a`, `x['a']` or `x -> 'a'` takes into x. An empty step is not a name."""
    if isinstance(node, exp.Anonymous) and _TAKES_A_PATH.fullmatch(node.name.lower()):
        return [key.name if isinstance(key, exp.Literal) else "" for key in node.expressions[1:]] or None
    if not isinstance(node, _ACCESS):
        return None
    key = node.expressions[0] if isinstance(node, exp.Bracket) and node.expressions else node.expression
    if isinstance(key, exp.JSONPath):
        steps = [step.name if isinstance(step, exp.JSONPathKey) else "" for step in key.expressions[1:]]
        return steps if steps and steps[0] and not node.expressions else None
    if isinstance(node, exp.Dot):
        return [key.name] if isinstance(key, exp.Identifier | exp.Literal) else None
    if key is None or not key.is_string:
        return None
    is_path = isinstance(node, exp.JSONBExtract | exp.JSONBExtractScalar)
    return key.name.strip("{}").split(",") if is_path else [key.name]


def member(value: Field, path: Sequence[str], scope: Scope) -> Field | None:
    """Follows the path while the fields are known. Beyond that, the result is made of the value so far."""
    for at, name in enumerate(path):
        found = value.members.candidates(name) if value.members and name else []
        if value.members and not found and (place := _BY_POSITION.fullmatch(name)):
            found = list(value.members.fields[int(place[1]) - 1 :][:1])
        if len(found) != 1:
            if value.members and not at and not value.origins:
                return None
            if value.holds_rows:
                scope.statement.report(MIXED_FIELDS)
            return Field("", value.origins_as(Flow.TRANSFORMATION))
        value = found[0]
        scope.statement.mention(value)
    return value


def passes_a_row_on(node: exp.Expr) -> bool:
    """Whether the node's value has the fields of its first operand."""
    if isinstance(node, exp.Bracket):
        return not member_access(node)
    if isinstance(node, exp.Struct):
        return [one.is_star for one in node.expressions] == [True]
    is_wrapper = isinstance(node, _WRAPPERS) or function_name(node) in _KEEPS_THE_ROW
    return is_wrapper and any(node.iter_expressions())


def struct_entries(node: exp.Expr) -> list[tuple[str, exp.Expr]]:
    """The names and values of a struct or object that is written out, if all its names are constant."""
    if isinstance(node, exp.Struct | exp.JSONObject):
        pairs = [
            (one.this, one.expression) if isinstance(one, exp.PropertyEQ | exp.JSONKeyValue) else (None, one)
            for one in node.expressions
        ]
    elif isinstance(node, exp.Anonymous) and node.name.lower() in _BUILDS_AN_OBJECT:
        pairs = list(zip(node.expressions[::2], node.expressions[1::2], strict=False))
    elif isinstance(node, exp.Tuple) or function_name(node) == "row":
        pairs = [(None, one) for one in node.expressions]
    else:
        return []
    if any(value.is_star or not isinstance(key, exp.Identifier | exp.Literal | None) for key, value in pairs):
        return []
    return [(key.name if key else value.alias_or_name, value) for key, value in pairs]


def named_by_position(rows: Rows | None, names: Sequence[str]) -> Rows | None:
    if rows is None or not rows.whole or len(rows.fields) != len(names):
        return None
    return Rows(tuple(field._replace(name=name) for field, name in zip(rows.fields, names, strict=True)))


def carried_rows(rows: Rows, flow: Flow, beside: Sequence[Origin] = ()) -> Rows:
    """The same fields one step further on, each also depending on `beside`."""
    if flow is Flow.IDENTITY and not beside:
        return rows

    def carried(field: Field) -> Field:
        return field._replace(origins=tuple(dict.fromkeys((*field.origins_as(flow), *beside))))

    def later(source: Unlisted) -> Unlisted:
        return source._replace(field=cache(lambda name: carried(source.field(name))))

    return Rows(tuple(map(carried, rows.fields)), unlisted=tuple(map(later, rows.unlisted)))
