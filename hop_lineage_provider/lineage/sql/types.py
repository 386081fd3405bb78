"""The Hop type of a SQL expression, where that is certain without asking the database."""

from collections.abc import Callable

from sqlglot import exp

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
    while isinstance(node, _LIKE_ITS_OPERAND):
        node = node.this
    if isinstance(node, exp.Column):
        return type_of_column(node)
    if isinstance(node, exp.Cast):
        return _BY_SQL_TYPE.get(node.to.this)
    if isinstance(node, exp.Literal):
        return "String" if node.is_string else "Integer" if node.name.isdigit() else "Number"
    return next((name for kinds, name in _BY_NODE if isinstance(node, kinds)), None)
