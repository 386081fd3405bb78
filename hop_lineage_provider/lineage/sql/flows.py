"""How each part of a SQL expression bears on its value."""

from collections.abc import Iterator, Mapping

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
