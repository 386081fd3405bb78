"""What part an identifier plays in sqlglot's tree, and the audit of those that the reader passed over."""

from collections.abc import Iterator

from sqlglot import exp

from hop_lineage_provider.lineage.sql.scope import Doubt, Statement

#: Where an identifier gives a name, or names something other than a column: the parent's kind and argument.
_LABELS: tuple[tuple[type | tuple[type, ...], tuple[str, ...]], ...] = (
    ((exp.Alias, exp.PivotAlias), ("alias",)),
    ((exp.TableAlias, exp.Pivot), ("this", "columns")),
    (exp.Table, ("this", "db", "catalog")),
    (exp.Window, ("this", "alias")),
    ((exp.Lambda, exp.Aliases, exp.Schema), ("expressions",)),
    ((exp.Dot, exp.Collate, exp.AtIndex), ("expression",)),
    (exp.Comprehension, ("expression", "position")),
    (exp.Unnest, ("offset",)),
    ((exp.ColumnDef, exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.PropertyEQ, exp.Kwarg), ("this",)),
    ((exp.XMLElement, exp.ScopeResolution, exp.Anonymous, exp.Parameter, exp.Placeholder), ("this",)),
    ((exp.SessionParameter, exp.JSONPathKey), ("this",)),
)


def stands_for_a_value(node: exp.Expr) -> bool:
    """For an identifier, or several with dots between, that is not inside a column."""
    parent = node.parent
    for kinds, keys in _LABELS:
        if node.arg_key in keys and isinstance(parent, kinds):
            return False
    if isinstance(parent, exp.Join | exp.Pivot) or (
        isinstance(parent, exp.In) and _is_unpivot(parent.parent)
    ):
        return False
    first = (dotted_names(node) or [node])[0].name.lower()
    while parent is not None:
        if isinstance(parent, exp.Lambda) and any(one.name.lower() == first for one in parent.expressions):
            return False
        parent = parent.parent
    return True


def _is_unpivot(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Pivot) and bool(node.args.get("unpivot"))


def dotted_names(node: exp.Expr) -> list[exp.Expr]:
    """The parts of `a.b.c` where it was not parsed as a column, or none if the node is anything else."""
    names: list[exp.Expr] = []
    while isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier | exp.Star):
        names.append(node.expression)
        node = node.this
    return [node, *reversed(names)] if isinstance(node, exp.Identifier) else []


def is_method_call(node: exp.Expr) -> bool:
    """`x.f(...)`, where x may also turn out to be a schema."""
    return isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func)


def function_name(call: exp.Expr) -> str:
    if isinstance(call, exp.Anonymous):
        return call.name.lower()
    return call.sql_name().lower() if isinstance(call, exp.Func) else ""


def qualifier_of(column: exp.Column) -> list[str]:
    """The names before a column's own. One that is left out, as in `db..table.column`, is empty."""
    names = [column.text(key) for key in ("catalog", "db", "table")]
    while names and not names[0]:
        del names[0]
    return names


#: These steer how a query runs, not what it gives.
_HINTS = frozenset({"hint", "hints", "locks", "settings", "options", "indexed", "format"})
_NO_VALUES = (exp.Literal, exp.DataType, exp.Var, exp.Partition, exp.Into, exp.RecursiveWithSearch)
_MAX_SHOWN = 5


def audit(query: exp.Expr, statement: Statement) -> None:
    """Warns of each name that was not read. One that a table of the query has also counts as referenced."""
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
