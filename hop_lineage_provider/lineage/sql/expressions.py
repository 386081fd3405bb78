"""What one SQL expression depends on."""

import re
from collections.abc import Callable, Sequence

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import ErrorLevel

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.relation import Origin, chain
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, merged
from hop_lineage_provider.lineage.sql.dialects import HAS_METHODS, Aliases, is_pseudo_column, is_reserved
from hop_lineage_provider.lineage.sql.flows import HASHES, aggregated_order, parts_of, type_of
from hop_lineage_provider.lineage.sql.limits import clipped
from hop_lineage_provider.lineage.sql.names import (
    dotted_names,
    function_name,
    is_method_call,
    qualifier_of,
    stands_for_a_value,
)
from hop_lineage_provider.lineage.sql.parsing import written
from hop_lineage_provider.lineage.sql.repairs import column_of
from hop_lineage_provider.lineage.sql.scope import Scope
from hop_lineage_provider.lineage.sql.structures import (
    MIXED_FIELDS,
    builds_a_row,
    carried_rows,
    is_taken_apart,
    member,
    member_access,
    named_by_position,
    passes_a_row_on,
    struct_entries,
)

_FOLDING = (NormalizationStrategy.LOWERCASE, NormalizationStrategy.UPPERCASE)
#: Of XML, spatial and hierarchy types. On a table of unknown columns, these tell a column from a schema.
_BUILT_IN_METHOD = re.compile(
    r"(?i:value|query|exists?|existsnode|nodes|tostring|extract|transform|isdescendantof|makevalid|reduce"
    r"|get(string|clob|blob|number)val|get(ancestor|descendant|level|reparentedvalue|rootelement)"
    r"|astextzm|asgml|json(extract\w*)|st_\w+|st(as|dist|area|len|inter|contains|within|buffer|centroid)\w*)"
    r"|ST[A-Z][a-z]\w*"
)
_READS_BY_NAME = re.compile(r"dict(get|has)\w*|joinget\w*|(query|table|schema)_to_xml\w*|dblink\w*")
_XQUERY_COLUMN = re.compile(r'sql:column\(\s*"([^"]+)"')
_STRUCTS_BY_POSITION = ("bigquery", "databricks", "hive", "postgres", "clickhouse")
_SEQUENCE_VALUES = ("nextval", "currval")
_SYSTEM_SCHEMAS = ("dbo", "sys", "main", "pg_catalog", "sysudtlib", "td_sysfnlib")
_CONSTANTS = (exp.Literal, exp.DataType, exp.Identifier)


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
        return written(node, self._writer)

    def field(
        self, node: exp.Expr, scope: Scope, position: int = 0, aliases: Aliases = Aliases.NEVER
    ) -> Field:
        """An entry of a select list."""
        alias = node.args.get("alias") if isinstance(node, exp.Alias) else None
        value = node.unalias()
        used: dict[int, Field] = {}
        origins = self.origins(value, scope, Flow.IDENTITY, aliases, used)
        while isinstance(value, exp.Paren):
            value = value.this
        copied = used.get(id(value))
        if copied and copied.name and copied.origins == origins and value.name.lower() == copied.name.lower():
            return copied._replace(name=alias.name, folded_name=self.folded(alias)) if alias else copied
        return Field(
            alias.name if alias else _implied_name(value, position),
            origins,
            type_of(value, lambda column: used[id(column)].type if id(column) in used else None),
            self._describe(value, used, scope),
            self.folded(alias) if alias else None,
            self.members(value, scope, aliases),
            any(one.holds_rows for one in used.values()),
        )

    def origins(
        self,
        root: exp.Expr,
        scope: Scope,
        flow: Flow,
        aliases: Aliases = Aliases.NEVER,
        used: dict[int, Field] | None = None,
    ) -> tuple[Origin, ...]:
        """`used` collects the field behind each column node, and a nameless one for any other row."""
        found: dict[Origin, None] = {}
        used = {} if used is None else used
        # A stack, not recursion: generated SQL chains thousands of ORs.
        pending = [(root, flow, False)]
        while pending:
            node, flow, masking = pending.pop()
            scope.statement.spend(1)
            if isinstance(node, _CONSTANTS):
                continue
            holds_rows = builds_a_row(node)
            if isinstance(node, exp.Query):
                rows = self._read_subquery(node, scope)
                holds_rows = any(one.holds_rows for one in rows.fields)
                found.update(dict.fromkeys(self._subquery(node, rows, scope, flow, masking)))
            elif (field := self._named_value(node, scope, aliases)) is not None:
                scope.statement.spend(len(field.origins))
                found.update(dict.fromkeys(field.origins_as(flow, masking)))
                holds_rows = field.holds_rows
                if field.name:
                    used[id(node)] = field
            elif is_method_call(node) and dotted_names(node.this):
                # `x.sum()` is `sum(x)`.
                aggregates = function_name(node.expression).upper() in _AGGREGATES
                inner = _within(flow, Flow.AGGREGATION if aggregates else Flow.TRANSFORMATION)
                pending.append((node.expression, flow, masking))
                pending += [(column, inner, masking) for column in self.receiver(node, scope)]
            elif values := aggregated_order(node):
                pending += [(value, chain(Flow.AGGREGATION, flow), masking) for value in values]
            else:
                if isinstance(node, exp.Anonymous) and _READS_BY_NAME.fullmatch(node.name.lower()):
                    cause = f"its SQL calls {node.name}, which reads tables of its own"
                    scope.warn("OPAQUE_FUNCTION", cause)
                if isinstance(node, exp.Anonymous) and scope.statement.dialect == "tsql":
                    named = _XQUERY_COLUMN.findall(
                        " ".join(one.name for one in node.expressions[:1] if one.is_string)
                    )
                    inner = _within(flow, Flow.TRANSFORMATION)
                    pending += [(exp.to_column(name, dialect="tsql"), inner, masking) for name in named]
                masking = masking or isinstance(node, HASHES)
                parts = [
                    (part, _within(flow, inner), masking) for part, inner in parts_of(node, scope.windows)
                ]
                pending += reversed(parts)
            if holds_rows:
                used.setdefault(id(node), Field("", holds_rows=True))
                if is_taken_apart(node, root):
                    scope.statement.report(MIXED_FIELDS)
        return tuple(found)

    def receiver(self, call: exp.Expr, scope: Scope) -> list[exp.Expr]:
        """In `a.b.f()`, the column `a.b`, or nothing if those name a schema or a package."""
        scope.statement.visit(call.this)
        parts = dotted_names(call.this)
        names = [part.name for part in parts]
        dialect, method = scope.statement.dialect, call.expression.name
        if dialect not in HAS_METHODS or not stands_for_a_value(call.this):
            return []
        tables = [(rows, names[at]) for at in range(1, len(names)) for rows in scope.source(names[:at])]
        is_column = (
            any(rows.candidates(name) for rows, name in tables)
            # Oracle wants a table's alias before the column.
            or (dialect != "oracle" and scope.lists(names[0]))
            or (dialect == "duckdb" and names[-1].lower() not in ("main", "pg_catalog"))
            or (_BUILT_IN_METHOD.fullmatch(method) and names[-1].lower() != "dbo" and dialect != "oracle")
        )
        if dialect == "oracle":
            may_be = scope.lists(names[0]) or bool(_BUILT_IN_METHOD.fullmatch(method))
        else:
            may_be = not scope.joined.whole and len(names) == 1 and names[0].lower() not in _SYSTEM_SCHEMAS
        if may_be and not is_column and not names[-1].lower().startswith(("dbms_", "utl_", "sdo_")):
            cause = (
                f"its SQL calls {'.'.join(names)}.{method}, which is taken for a function, but may be a "
                f"method of the column {names[0]}. If so, put the table's alias before it"
            )
            scope.warn("AMBIGUOUS_COLUMN", cause)
        return [column_of(parts)] if is_column else []

    def members(self, node: exp.Expr, scope: Scope, aliases: Aliases) -> Rows | None:
        """The fields of a value that is a row or a struct, where they can be told apart."""
        scope.statement.spend(1)
        if isinstance(node, exp.Column | exp.Star):
            if (row := self._row(node, scope)) is not None:
                return row
            return (self._named_value(node, scope, aliases) or Field("")).members
        if isinstance(node, exp.Subquery) and node.unnest().args.get("kind") == "STRUCT":
            rows = self._read_subquery(node, scope)
            scope.relations.update(dict.fromkeys(rows.relations))
            return carried_rows(rows, Flow.TRANSFORMATION, rows.row_origins)
        if entries := struct_entries(node):
            fields = (self.field(value, scope, 0, aliases)._replace(name=name) for name, value in entries)
            return carried_rows(Rows(tuple(fields)), Flow.TRANSFORMATION)
        if isinstance(node, exp.Array) and node.expressions and all(map(struct_entries, node.expressions)):
            elements = [self.field(one, scope, 0, aliases) for one in node.expressions]
            if scope.statement.dialect in _STRUCTS_BY_POSITION:
                names = [name for name, _ in struct_entries(node.expressions[0])]
                elements = [one._replace(members=named_by_position(one.members, names)) for one in elements]
            return merged("", elements).members
        if isinstance(node, exp.Cast) and scope.statement.dialect in _STRUCTS_BY_POSITION:
            names = [one.name for one in node.to.find_all(exp.ColumnDef)]
            return named_by_position(self.members(node.this, scope, aliases), names) if names else None
        if member_access(node):
            return (self._member(node, scope, aliases) or Field("")).members
        if passes_a_row_on(node):
            (carrier, flow), *others = parts_of(node, scope.windows)
            if (inner := self.members(carrier, scope, aliases)) is not None:
                beside = [o for part, bearing in others for o in self.origins(part, scope, bearing, aliases)]
                scope.statement.spend(len(inner.fields) * (1 + len(beside)))
                return carried_rows(inner, flow, beside)
        return None

    def _named_value(self, node: exp.Expr, scope: Scope, aliases: Aliases) -> Field | None:
        """None if the node is no name. A field without a name is a part of a value, or nothing."""
        if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
            return scope.whole_row(self.star(node, scope, aliases), "*")
        if isinstance(node, exp.Column):
            if isinstance(node.this, exp.Star):
                return scope.whole_row(self.star(node, scope, aliases), node.table)
            scope.statement.visit(node)
            return self._column(node, scope, aliases)
        if isinstance(node, exp.PositionalColumn) or (
            isinstance(node, exp.Parameter) and node.name.isdigit()
        ):
            scope.statement.give_up(node, f"its SQL names a column by position, {self.text(node)}")
            return Field("")
        return self._member(node, scope, aliases)

    def _member(self, node: exp.Expr, scope: Scope, aliases: Aliases) -> Field | None:
        if (access := member_access(node)) is None:
            return None
        rows = self.members(next(node.iter_expressions()), scope, aliases)
        return None if rows is None else member(Field("", members=rows), access, scope)

    def _row(self, node: exp.Expr, scope: Scope) -> Rows | None:
        """The table that `t`, `t.*` or `*` stands for."""
        if node.is_star:
            return self.star(node, scope, Aliases.NEVER)
        row = None if node.args.get("table") else scope.row_named(node.name)
        if row is None or row.element:
            return None
        scope.statement.visit(node)
        return row

    def _column(self, column: exp.Column, scope: Scope, aliases: Aliases) -> Field:
        parts = [*qualifier_of(column), column.name]
        if self._is_supplied(column, parts, scope):
            return Field("")
        if scope.joined.differ_by_case(parts[-1]):
            parts[-1] = self.folded(column.this)
        if aliases is Aliases.UNLESS_GROUPED:
            aggregated = isinstance(column.find_ancestor(exp.AggFunc, exp.Having), exp.AggFunc)
            is_column = aggregated or parts[-1].lower() in scope.grouped
            aliases = Aliases.BEFORE_UNLISTED if is_column else Aliases.FIRST
        field, inside = scope.resolve(parts, aliases)
        return (member(field, inside, scope) if field else None) or Field("")

    def _is_supplied(self, column: exp.Column, parts: Sequence[str], scope: Scope) -> bool:
        """Whether the name is a pseudo-column or a sequence's value."""
        name, dialect = parts[-1].lower(), scope.statement.dialect
        if isinstance(column.parent, exp.NextValueFor) and column.arg_key == "this":
            return True
        if column.this.args.get("quoted") and dialect != "bigquery":
            return False
        if name in _SEQUENCE_VALUES and len(parts) > 1:
            return not scope.source(parts[:-1])
        if not is_pseudo_column(name, dialect, hierarchical=scope.hierarchical):
            return False
        if is_reserved(name, dialect):
            return len(parts) == 1
        return not scope.lists(name) and name not in scope.aliases

    def star(self, entry: exp.Expr, scope: Scope, aliases: Aliases) -> Rows:
        """What `*`, `t.*` or `(value).*` stands for."""
        star = entry if isinstance(entry, exp.Star) else entry.args.get("expression") or entry.this
        scope.statement.visit(star if isinstance(entry, exp.Dot) else entry)
        rows = scope.joined if entry is star else self._spread(entry, scope, aliases)
        dropped: set[int] = set()
        for column in star.args.get("except_") or ():
            if not isinstance(column, exp.Column):
                continue
            scope.statement.visit(column)
            owner = next(iter(scope.source(qualifier_of(column))), rows) if column.text("table") else rows
            found = owner.candidates(column.name)
            dropped.update(map(id, found))
            for field in found if owner.listed(column.name) or len(found) == 1 else ():
                scope.statement.mention(field)
            if not found:
                cause = f"its SQL leaves out {column.name}, which none of its tables has"
                scope.warn("UNKNOWN_COLUMN", cause, column.name.lower())
        changed = {
            (change.alias if kind == "replace" else change.this.name).lower(): self.field(change, scope)
            for kind in ("replace", "rename")
            for change in star.args.get(kind) or ()
        }
        if star.args.get("ilike"):
            scope.statement.give_up(star, "its SQL picks columns by a pattern")
            return Rows(unlisted=(Unlisted("the source", Field),))
        if not (dropped or changed):
            return rows
        for field in (field for name in changed for field in rows.listed(name)):
            scope.statement.mention(field)
        fields = [changed.pop(f.name.lower(), f) for f in rows.fields if id(f) not in dropped]
        return Rows((*fields, *changed.values()), unlisted=rows.unlisted)

    def _spread(self, entry: exp.Expr, scope: Scope, aliases: Aliases) -> Rows:
        if isinstance(entry, exp.Column):
            qualifier = qualifier_of(entry)
            if tables := scope.source(qualifier):
                if len(tables) > 1:
                    cause = f"its SQL reads {entry.table}.*, and has several tables of that name"
                    scope.warn("AMBIGUOUS_COLUMN", cause)
                if not (tables[0].element and scope.statement.dialect == "bigquery"):
                    return tables[0]
            elif not (scope.lists(qualifier[0]) or (len(qualifier) > 1 and scope.source(qualifier[:1]))):
                scope.warn("UNKNOWN_COLUMN", f"its SQL reads {entry.table}.*, but has no such table")
                return Rows()
            value = column_of(entry.parts[:-1])
        else:
            value = entry.this
        if (rows := self.members(value, scope, aliases)) is not None:
            return rows
        whole = self.field(value, scope, 0, aliases)
        scope.warn("SQL_NOT_UNDERSTOOD", "its SQL spreads a value whose fields are not known")
        origins = whole.origins_as(Flow.TRANSFORMATION)
        return Rows(
            unlisted=(Unlisted(whole.name, lambda name: Field(name, origins, None, whole.describe())),)
        )

    def _subquery(self, query: exp.Expr, rows: Rows, scope: Scope, flow: Flow, masking: bool) -> list[Origin]:
        scope.relations.update(dict.fromkeys(rows.relations))
        parent = query.parent
        while isinstance(parent, exp.Subquery | exp.Paren):
            parent = parent.parent
        value = Field("") if isinstance(parent, exp.Exists) else scope.whole_row(rows, "of a subquery")
        scope.statement.spend(len(value.origins) + len(rows.row_origins))
        return [*value.origins_as(flow, masking), *rows.row_origins]

    def _describe(self, value: exp.Expr, used: dict[int, Field], scope: Scope) -> str:
        """The expression, and what the names that an inner query computed stand for."""
        inner = {field.name: field.expression for field in used.values() if field.expression}
        text = self.text(value)
        scope.statement.spend(len(text) // 2)
        return clipped(text + "".join(f"; {name} = {rule}" for name, rule in inner.items() if rule != name))


_AGGREGATES = frozenset(
    name for kind in exp.ALL_FUNCTIONS if issubclass(kind, exp.AggFunc) for name in kind.sql_names()
)


def _within(outer: Flow, inner: Flow) -> Flow:
    """Inside a filter or a join, everything serves that filter or join."""
    return chain(inner, outer) if outer.direct else outer


def _implied_name(value: exp.Expr, position: int) -> str:
    while isinstance(value, exp.Cast | exp.Window | exp.Filter | exp.Paren | exp.WithinGroup):
        value = value.this
    if isinstance(value, exp.Column | exp.Dot | exp.Anonymous):
        return value.name
    return function_name(value) or f"column{position}"
