"""What one SQL expression depends on."""

from collections.abc import Callable

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import ErrorLevel

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.relation import Origin, chain
from hop_lineage_provider.lineage.rows import Field, Rows
from hop_lineage_provider.lineage.sql.flows import HASHES, aggregated_order, parts_of
from hop_lineage_provider.lineage.sql.scope import Aliases, Doubt, Scope
from hop_lineage_provider.lineage.sql.types import type_of

_MAX_DESCRIPTION = 1_000
_FOLDING = (NormalizationStrategy.LOWERCASE, NormalizationStrategy.UPPERCASE)
_METHODS = frozenset({"value", "query", "exist", "nodes", "tostring", "getstringval", "extract"})
_SEQUENCE_VALUES = ("nextval", "currval")
_SYSTEM_COLUMNS = frozenset(
    {"current_role", "current_schema", "session_user", "user", "ctid", "rownum", "rowid"}
)


class ExpressionReader:
    def __init__(self, dialect: Dialect, read_subquery: Callable[[exp.Expr, Scope], Rows]) -> None:
        self._dialect = dialect
        self._read_subquery = read_subquery
        self._writer = dialect.generator(comments=False, unsupported_level=ErrorLevel.IGNORE)

    def folded(self, identifier: exp.Expr) -> str:
        """The name as the database would store it."""
        if not isinstance(identifier, exp.Identifier):
            return identifier.name
        bare = exp.Identifier(this=identifier.this, quoted=identifier.quoted)
        return self._dialect.normalize_identifier(bare).name

    def cte_key(self, name: exp.Expr) -> str:
        """Quotes keep a CTE's name apart from a table's only where the database folds the others."""
        return self.folded(name) if self._dialect.normalization_strategy in _FOLDING else name.name.lower()

    def text(self, node: exp.Expr) -> str:
        return self._writer.generate(node)

    def field(self, node: exp.Expr, scope: Scope, position: int) -> Field:
        """An entry of a select list."""
        alias = node.args.get("alias") if isinstance(node, exp.Alias) else None
        value = node.unalias()
        used: dict[int, Field] = {}
        origins = self.origins(value, scope, Flow.IDENTITY, Aliases.LAST, used)
        while isinstance(value, exp.Paren):
            value = value.this
        copied = used.get(id(value))
        if copied and copied.origins == origins and value.name.lower() == copied.name.lower():
            return copied._replace(name=alias.name, folded_name=self.folded(alias)) if alias else copied
        return Field(
            alias.name if alias else _implied_name(value, position),
            origins,
            type_of(value, lambda column: used[id(column)].type if id(column) in used else None),
            self._describe(value, used),
            self.folded(alias) if alias else None,
        )

    def origins(
        self,
        root: exp.Expr,
        scope: Scope,
        flow: Flow,
        aliases: Aliases = Aliases.LAST,
        used: dict[int, Field] | None = None,
    ) -> tuple[Origin, ...]:
        """`used` collects the field behind each column node."""
        found: dict[Origin, None] = {}
        # A stack, not recursion: generated SQL chains thousands of ORs.
        pending = [(root, flow, False)]
        while pending:
            node, flow, masking = pending.pop()
            node = _method_receiver(node) or node
            if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
                found.update(dict.fromkeys(scope.whole_row(scope.joined, "*").origins_as(flow, masking)))
            elif _is_positional(node):
                scope.report(
                    Doubt("SQL_NOT_UNDERSTOOD", f"its SQL names a column by position, {self.text(node)}")
                )
            elif isinstance(node, exp.Column):
                found.update(dict.fromkeys(self._column(node, scope, flow, masking, aliases, used)))
            elif isinstance(node, exp.Query):
                found.update(dict.fromkeys(self._subquery(node, scope, flow, masking)))
            elif values := aggregated_order(node):
                pending += [(value, chain(Flow.AGGREGATION, flow), masking) for value in values]
            elif not isinstance(node, exp.Literal | exp.DataType | exp.Identifier):
                masking = masking or isinstance(node, HASHES)
                parts = [
                    (part, _within(flow, inner), masking) for part, inner in parts_of(node, scope.windows)
                ]
                pending += reversed(parts)
        return tuple(found)

    def _column(
        self,
        column: exp.Column,
        scope: Scope,
        flow: Flow,
        masking: bool,
        aliases: Aliases,
        used: dict[int, Field] | None,
    ) -> tuple[Origin, ...]:
        if column.is_star:
            whole = (scope.whole_row(rows, column.table) for rows in scope.source(column.table))
            return tuple(origin for field in whole for origin in field.origins_as(flow, masking))
        parts = [part.name for part in column.parts]
        if len(parts) > 1 and parts[-1].lower() in _SEQUENCE_VALUES and not scope.source(parts[-2]):
            return ()
        if len(parts) == 1 and self._is_system_column(parts[0]) and not scope.joined.listed(parts[0]):
            return ()
        if scope.joined.differ_by_case(parts[-1]):
            parts[-1] = self.folded(column.this)
        field, inside = scope.resolve(parts, aliases)
        if field is None:
            return ()
        if used is not None and not inside:
            used[id(column)] = field
        return field.origins_as(_within(flow, Flow.TRANSFORMATION) if inside else flow, masking)

    def _subquery(self, query: exp.Expr, scope: Scope, flow: Flow, masking: bool) -> list[Origin]:
        rows = self._read_subquery(query, scope)
        scope.relations.update(dict.fromkeys(rows.relations))
        parent = query.parent
        while isinstance(parent, exp.Subquery | exp.Paren):
            parent = parent.parent
        values = () if isinstance(parent, exp.Exists) else rows.fields
        return [
            *(origin for value in values for origin in value.origins_as(flow, masking)),
            *rows.row_origins,
        ]

    def _is_system_column(self, name: str) -> bool:
        return name.lower() in _SYSTEM_COLUMNS or name.upper() in self._dialect.PSEUDOCOLUMNS

    def _describe(self, value: exp.Expr, used: dict[int, Field]) -> str:
        """The expression, and what the names that an inner query computed stand for."""
        inner = {field.name: field.expression for field in used.values() if field.expression}
        text = self.text(value)
        text += "".join(f"; {name} = {expression}" for name, expression in inner.items())
        return text if len(text) <= _MAX_DESCRIPTION else text[: _MAX_DESCRIPTION - 1] + "…"


def _method_receiver(node: exp.Expr) -> exp.Column | None:
    """In SQL Server's `t.doc.value(...)`, the parser leaves `t.doc` as bare names."""
    parent = node.parent
    if not (
        isinstance(parent, exp.Dot) and node.arg_key == "this" and parent.expression.name.lower() in _METHODS
    ):
        return None
    names = list(node.flatten()) if isinstance(node, exp.Dot) else [node]
    if isinstance(parent.expression, exp.Func) and all(isinstance(name, exp.Identifier) for name in names):
        return exp.column(names[-1].name, names[-2].name if len(names) > 1 else None)
    return None


def _is_positional(node: exp.Expr) -> bool:
    return isinstance(node, exp.PositionalColumn) or (isinstance(node, exp.Parameter) and node.name.isdigit())


def _within(outer: Flow, inner: Flow) -> Flow:
    """Inside a filter or a join, everything serves that filter or join."""
    return chain(inner, outer) if outer.direct else outer


def _implied_name(value: exp.Expr, position: int) -> str:
    while isinstance(value, exp.Cast | exp.Window | exp.Filter | exp.Paren | exp.WithinGroup):
        value = value.this
    if isinstance(value, exp.Column | exp.Dot | exp.Anonymous):
        return value.name
    return value.sql_name().lower() if isinstance(value, exp.Func) else f"column{position}"
