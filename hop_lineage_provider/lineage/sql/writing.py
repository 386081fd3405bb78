"""A tree as text, at a cost that stays in proportion to its size."""

from collections.abc import Callable

from sqlglot import exp
from sqlglot.generator import Generator

from hop_lineage_provider.lineage.sql.limits import clipped

_CALLS_AT_A_TIME = 4


def written(node: exp.Expr, writer: Generator, shorten: Callable[[str], str] = clipped) -> str:
    """sqlglot writes some functions' arguments twice, so deep calls are written first and shortened."""
    node = node.copy()
    deep = []
    pending = [(node, 0)]
    while pending:
        part, depth = pending.pop()
        if isinstance(part, exp.Func) and not isinstance(part, exp.Connector | exp.Case | exp.Cast):
            depth += 1
            if depth > _CALLS_AT_A_TIME and _is_plain_argument(part):
                deep.append(part)
                depth = 1
        pending += [(child, depth) for child in part.iter_expressions()]
    for call in reversed(deep):
        call.replace(exp.Var(this=shorten(writer.generate(call))))
    return writer.generate(node, copy=False)


def _is_plain_argument(call: exp.Expr) -> bool:
    """Some calls are written together with the node above them."""
    above = exp.Window | exp.Filter | exp.WithinGroup | exp.IgnoreNulls | exp.Table | exp.Lateral | exp.Dot
    return call.arg_key != "ifs" and not isinstance(call.parent, above)
