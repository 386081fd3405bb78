"""Finds the names in a query that reading it passed over, so that none is dropped without a word."""

from collections.abc import Iterator

from sqlglot import exp

from hop_lineage_provider.lineage.sql.names import stands_for_a_value
from hop_lineage_provider.lineage.sql.scope import Doubt, Statement

#: These steer how a query runs, not what it gives.
_HINTS = frozenset({"hint", "hints", "locks", "settings", "options", "indexed", "format"})
_NO_VALUES = (exp.Literal, exp.DataType, exp.Var, exp.Partition, exp.Into, exp.RecursiveWithSearch)
_MAX_SHOWN = 5


def audit(query: exp.Expr, statement: Statement) -> None:
    """Warns of those names. One that a table of the query has also counts as referenced."""
    missed: dict[str, None] = {}
    for node, excused in _unvisited(query, statement):
        if isinstance(node, exp.Column | exp.Identifier):
            for field in (field for rows in statement.tables.values() for field in rows.listed(node.name)):
                statement.mention(field)
        if not excused:
            # Raw text is not shown: it may hold a password.
            missed["text that was not parsed" if isinstance(node, exp.Command) else node.name or "*"] = None
    if missed:
        shown = ", ".join(sorted(missed)[:_MAX_SHOWN]) + (" and more" if len(missed) > _MAX_SHOWN else "")
        statement.report(Doubt("SQL_NOT_UNDERSTOOD", f"its SQL has {shown} in a place that is not followed"))


def _unvisited(query: exp.Expr, statement: Statement) -> Iterator[tuple[exp.Expr, bool]]:
    pending = [(query, False)]
    while pending:
        node, excused = pending.pop()
        statement.spend(1)
        is_hint = node.arg_key in _HINTS and isinstance(node.parent, exp.Query | exp.Table)
        if is_hint or isinstance(node, _NO_VALUES):
            continue
        excused = excused or id(node) in statement.excused
        if id(node) not in statement.visited:
            if _is_a_name(node):
                yield node, excused
        elif isinstance(node, exp.Dot):
            continue
        if isinstance(node, exp.Column):
            # Only a star has more inside: what it leaves out or replaces.
            node = node.this
            if isinstance(node, exp.Identifier):
                continue
        pending += [(child, excused) for child in node.iter_expressions()]


def _is_a_name(node: exp.Expr) -> bool:
    if isinstance(node, exp.Identifier):
        return node.arg_key == "using" or stands_for_a_value(node)
    if isinstance(node, exp.Star):
        return not isinstance(node.parent, exp.Count)
    return isinstance(node, exp.Column | exp.Table | exp.Command | exp.DynamicIdentifier | exp.Columns)
