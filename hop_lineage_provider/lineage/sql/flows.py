"""How each part of a SQL expression bears on its value, and the type of that value."""

from collections.abc import Callable, Iterator, Mapping

from sqlglot import exp

from hop_lineage_provider.core.job import Flow

HASHES = (
    exp.MD5,
    exp.MD5Digest,
    exp.SHA,
    exp.SHA1Digest,
    exp.SHA2,
    exp.SHA2Digest,
    exp.FarmFingerprint,
    exp.StandardHash,
)
# sqlglot counts these as aggregates, but each returns one row's value.
_PICKS_A_ROW = (exp.Lead, exp.Lag, exp.FirstValue, exp.LastValue, exp.NthValue)
_ORDERS_ITS_VALUES = (exp.GroupConcat, exp.ArrayAgg)

Parts = Iterator[tuple[exp.Expr, Flow]]


def parts_of(node: exp.Expr, windows: Mapping[str, exp.Expr]) -> Parts:
    """The node's operands, each with its bearing on the node's value."""
    if isinstance(node, exp.Window):
        return _window_parts(node, windows)
    if isinstance(node, exp.DecodeCase):
        return _decode_parts(node)
    usual, by_argument = _bearings(node)
    return ((child, by_argument.get(child.arg_key or "", usual)) for child in node.iter_expressions())


def _bearings(node: exp.Expr) -> tuple[Flow, Mapping[str, Flow]]:
    match node:
        case exp.Alias() | exp.Paren() | exp.Ordered():
            return Flow.IDENTITY, {}
        case exp.Case() | exp.If():
            return Flow.TRANSFORMATION, {"this": Flow.CONDITIONAL}
        case exp.Nullif() | exp.Filter():
            return Flow.TRANSFORMATION, {"expression": Flow.CONDITIONAL}
        case exp.Order():
            return Flow.IDENTITY, {"expressions": Flow.SORT}
        case exp.WithinGroup():
            return Flow.AGGREGATION, {}
        case exp.AggFunc() if not isinstance(node, _PICKS_A_ROW):
            return Flow.AGGREGATION, {}
    return Flow.TRANSFORMATION, {}


def aggregated_order(node: exp.Expr) -> list[exp.Expr]:
    """What a percentile or mode is taken of: its ORDER BY holds the values themselves."""
    if isinstance(node, exp.WithinGroup) and not isinstance(node.this, _ORDERS_ITS_VALUES):
        return [node.this, *node.expression.expressions]
    return []


def _window_parts(window: exp.Window, named: Mapping[str, exp.Expr]) -> Parts:
    yield window.this, Flow.TRANSFORMATION
    seen: set[str] = set()
    definition: exp.Expr | None = window
    while definition is not None:
        yield from (
            (child, Flow.WINDOW) for child in definition.iter_expressions() if child.arg_key != "this"
        )
        base = definition.alias.lower()
        definition = None if base in seen else named.get(base)
        seen.add(base)


def _decode_parts(decode: exp.DecodeCase) -> Parts:
    last = len(decode.expressions) - 1
    for at, child in enumerate(decode.expressions):
        is_result = at > 0 and (at % 2 == 0 or at == last)
        yield child, Flow.TRANSFORMATION if is_result else Flow.CONDITIONAL


_Type = exp.DataType.Type
_BY_SQL_TYPE = {
    **dict.fromkeys(exp.DataType.TEXT_TYPES, "String"),
    **dict.fromkeys(exp.DataType.REAL_TYPES, "Number"),
    **dict.fromkeys(exp.DataType.INTEGER_TYPES, "Integer"),
    **dict.fromkeys(exp.DataType.TEMPORAL_TYPES, "Timestamp"),
    _Type.DATE: "Date",
    _Type.BOOLEAN: "Boolean",
    _Type.BIT: "Boolean",
    _Type.BINARY: "Binary",
    _Type.VARBINARY: "Binary",
}
_BY_NODE: tuple[tuple[tuple[type, ...], str], ...] = (
    ((exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Length), "Integer"),
    ((exp.Concat, exp.ConcatWs, exp.Upper, exp.Lower, exp.Trim, exp.GroupConcat, exp.TimeToStr), "String"),
    ((exp.Boolean, exp.Exists, exp.Connector, exp.Not, exp.In, exp.Between, exp.Is, exp.Like), "Boolean"),
    ((exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE), "Boolean"),
    ((exp.CurrentTimestamp,), "Timestamp"),
    ((exp.CurrentDate,), "Date"),
)
_LIKE_ITS_OPERAND = (
    exp.Alias,
    exp.Paren,
    exp.Window,
    exp.Filter,
    exp.Coalesce,
    exp.Nullif,
    exp.Min,
    exp.Max,
    exp.Sum,
    exp.Lead,
    exp.Lag,
    exp.FirstValue,
    exp.LastValue,
)


def type_of(node: exp.Expr, type_of_column: Callable[[exp.Column], str | None]) -> str | None:
    """Its Hop type, where that is certain without asking the database."""
    while isinstance(node, _LIKE_ITS_OPERAND):
        node = node.this
    if isinstance(node, exp.Column):
        return type_of_column(node)
    if isinstance(node, exp.Cast):
        return _BY_SQL_TYPE.get(node.to.this)
    if isinstance(node, exp.Literal):
        return "String" if node.is_string else "Integer" if node.name.isdigit() else "Number"
    return next((name for kinds, name in _BY_NODE if isinstance(node, kinds)), None)
