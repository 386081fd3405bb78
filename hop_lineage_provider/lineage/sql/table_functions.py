"""Rows that a function in a FROM clause makes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, merged, opaque_rows
from hop_lineage_provider.lineage.sql.expressions import ExpressionReader
from hop_lineage_provider.lineage.sql.scope import Doubt, Scope

#: The built-in ones, which only take their arguments apart or count. Any other may read tables or files.
_UNFOLDS_ITS_ARGUMENTS = re.compile(
    r"jsonb?_\w+|regexp_\w+|\w*explode\w*|\w*generate_\w+|\w*split\w*|\w+_to_table"
    r"|unnest|flatten|open_?j_?s_?o_?n|xml_?table|inline|stack|each|skeys|svals|generator|range|sequence"
)


def function_rows(
    call: exp.Expr, names: Sequence[str], alias: str, scope: Scope, reader: ExpressionReader
) -> Rows:
    """`names` is the alias's list of columns."""
    while isinstance(call, exp.Anonymous) and call.name.lower() == "table" and call.expressions:
        call = call.expressions[0]
    name = (
        call.name
        if isinstance(call, exp.Anonymous)
        else call.sql_name()
        if isinstance(call, exp.Func)
        else ""
    )
    if not _UNFOLDS_ITS_ARGUMENTS.fullmatch(name.lower()):
        # Not its arguments: they may hold a password.
        cause = f"its SQL reads from {reader.text(call).partition('(')[0]}, which may read tables of its own"
        scope.report(Doubt("OPAQUE_FUNCTION", cause))
        arguments = call.expression if isinstance(call, exp.Dot) else call
        if isinstance(arguments, exp.Func):
            scope.row_origins.update(dict.fromkeys(reader.origins(arguments, scope, Flow.JOIN)))
        return replace(opaque_rows(), fields=tuple(map(Field, names)))
    values = [
        reader.field(one, scope, 0) for one in (call.expressions if isinstance(call, exp.Unnest) else [call])
    ]
    if isinstance(counter := call.args.get("offset"), exp.Identifier):
        names = [*names, counter.name]

    def column(name: str, sources: Sequence[Field] = values) -> Field:
        value = merged(name, sources)
        return Field(name, value.origins_as(Flow.TRANSFORMATION), None, value.describe())

    if len(names) >= len(values) > 1:
        return Rows(tuple(column(name, values[at : at + 1] or values) for at, name in enumerate(names)))
    if names or (alias and isinstance(call, exp.GenerateSeries)):
        return Rows(tuple(map(column, names or [alias])))
    return Rows(unlisted=(Unlisted(alias or "a function", column),))
