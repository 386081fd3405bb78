"""INSERT, UPDATE, DELETE and MERGE, each rewritten as queries whose results are what it stores."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows
from hop_lineage_provider.lineage.sql.limits import UnreadableSqlError
from hop_lineage_provider.lineage.sql.parsing import TableName, named_table
from hop_lineage_provider.lineage.sql.script_tables import ScriptTables

CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)


class ChangeReader:
    """Follows one statement.

    :param read: Gives the result of a query.
    :param as_table: Gives a table that stands for these rows in a query.
    """

    def __init__(
        self,
        tables: ScriptTables,
        read: Callable[[exp.Expr], Rows],
        as_table: Callable[[Rows], exp.Table],
        warn: Callable[[str, str], None],
    ) -> None:
        self._tables = tables
        self._read = read
        self._as_table = as_table
        self._warn = warn
        self._ctes: list[exp.Expr] = []
        self._recursive = False

    def follow(self, node: exp.Expr) -> Rows:
        """Gives the statement's result: a query's rows, or what a change returns."""
        if clause := node.args.get("with_"):
            node.set("with_", None)
            self._recursive |= bool(clause.recursive)
            for cte in clause.expressions:
                if isinstance(cte.this, CHANGES):
                    cte.set("this", exp.select("*").from_(self._as_table(self.follow(cte.this))))
                self._ctes.append(cte)
        if (returning := node.args.get("returning")) and returning.args.get("into"):
            self._warn(
                "SQL_NOT_UNDERSTOOD", "what OUTPUT or RETURNING puts INTO another place is not followed"
            )
        if isinstance(node, exp.Insert):
            return self._insert(node)
        if isinstance(node, exp.Update | exp.Merge) and self._inner_query(node, node.this):
            raise UnreadableSqlError("it changes a table through a CTE or a subquery")
        if isinstance(node, exp.Update):
            return self._update(node)
        if isinstance(node, exp.Delete):
            return self._delete(node)
        if isinstance(node, exp.Merge):
            return self._merge(node)
        if isinstance(node, exp.Query | exp.Values):
            return self._query(node)
        raise UnreadableSqlError("it is of a kind that is not followed")

    def placed(self, name: TableName, columns: Sequence[str], rows: Rows) -> Rows:
        """The rows with the names of the columns that they fill by position."""
        table = self._tables.get(name)
        if not columns and (known := self._tables.rows(name)).whole:
            columns = [one.name for one in known.fields]
            if len(rows.fields) < len(columns):
                columns = [one for one in columns if one not in table.generated][: len(rows.fields)]
        if rows.whole and len(columns) == len(rows.fields):
            fields = (Field(to, *one[1:4]) for to, one in zip(columns, rows.fields, strict=True))
            return replace(rows, fields=tuple(fields))
        if not columns:
            cause = f"the columns of {name} are filled by position, and their order is not known. List them"
        elif rows.whole:
            cause = f"{len(rows.fields)} values are given for {len(columns)} columns of {name}"
        else:
            cause = f"{name} is filled by position from a * whose columns are not known. List them"
        self._warn("UNKNOWN_COLUMNS", cause)
        # These go somewhere in the table, so they still bear on it.
        unplaced = (origin for one in rows.fields for origin in one.origins_as(Flow.CONDITIONAL))
        unknown = () if table.stored else opaque_rows().unlisted
        return Rows(tuple(map(Field, columns)), (*rows.row_origins, *unplaced), unlisted=unknown)

    def _inner_query(self, statement: exp.Expr, target: exp.Expr) -> exp.Expr | None:
        """The CTE or subquery that a target names, as T-SQL allows."""
        for one in () if target.text("db") else (*self._ctes, *statement.find_all(exp.Subquery)):
            if one.alias and one.alias.lower() == target.name.lower() and one.arg_key != "using":
                return one
        return None

    def _query(self, query: exp.Expr) -> Rows:
        if self._ctes:
            ctes = exp.With(expressions=[one.copy() for one in self._ctes], recursive=self._recursive)
            query = exp.Subquery(this=query, with_=ctes)
        return self._read(query)

    def _select(
        self, values: Iterable[exp.Expr], sources: Sequence[exp.Expr], *conditions: exp.Expr | None
    ) -> Rows:
        """`conditions` are clauses, such as WHERE and LIMIT, or bare tests."""
        tests = [one.this if isinstance(one, exp.Where) else one for one in conditions if one]
        select = exp.Select(expressions=[one.copy() for one in values])
        if sources:
            select.set("from_", exp.From(this=sources[0].copy()))
            joins = (one if isinstance(one, exp.Join) else exp.Join(this=one.copy()) for one in sources[1:])
            select.set("joins", [one.copy() for one in joins])
        if tests:
            select.set("where", exp.Where(this=exp.Tuple(expressions=[one.copy() for one in tests])))
        return self._query(select)

    def _insert(self, node: exp.Insert) -> Rows:
        target, columns = node.this, []
        if isinstance(target, exp.Schema):
            target, columns = target.this, [one.name for one in target.expressions]
        name, source = _name(target), node.expression or node.args.get("source")
        columns = columns or target.alias_column_names
        target = _alone(target)
        if isinstance(source, exp.Table):
            source = exp.select("*").from_(source)
        rows = self._query(_without_defaults(source.copy())) if source else Rows()
        if source and not node.args.get("by_name"):
            parts = node.this.find(exp.Partition) or node.args.get("partition")
            entries = parts.expressions if parts and self._is_by_value(parts) else []
            fixed = {one.this.name.lower() for one in entries if isinstance(one, exp.EQ)}
            if columns or (entries and (columns := self._tables.get(name).columns or [])):
                listed = {one.lower() for one in columns}
                more = [one.name for one in entries if one.name and one.name.lower() not in listed]
                columns = [one for one in (*columns, *more) if one.lower() not in fixed]
            rows = self.placed(name, columns, rows)
        if conflict := node.args.get("conflict"):
            keys = [
                one.name
                for key in conflict.args.get("conflict_keys") or ()
                for one in key.find_all(exp.Column)
            ]
            matching = [o for key in keys for one in rows.listed(key) for o in one.origins_as(Flow.JOIN)]
            rows = replace(rows, row_origins=(*rows.row_origins, *matching))
        self._tables.write(name, rows)
        if source and conflict and conflict.expressions:
            self._upsert(conflict, target, source, rows)
        return self._returned(node, [target], rows)

    @staticmethod
    def _is_by_value(partition: exp.Expr) -> bool:
        """Hive's PARTITION lists columns, where others name a partition."""
        return isinstance(partition, exp.Partition) and bool(partition.find(exp.EQ))

    def _upsert(self, conflict: exp.Expr, target: exp.Expr, source: exp.Expr, new: Rows) -> None:
        alias = (source.alias if isinstance(source, exp.Values) else "") or "excluded"
        for call in list(conflict.find_all(exp.Anonymous)):
            if call.name.upper() in ("VALUES", "VALUE") and call.expressions:
                call.replace(exp.column(call.expressions[0].name, alias))
        proposed = replace(new, unlisted=() if new.fields else opaque_rows().unlisted)
        sources = [target, exp.alias_(self._as_table(proposed), alias, table=True)]
        # MySQL also sees the tables of the SELECT.
        sees_source = conflict.args.get("duplicate") and source.args.get("from_")
        for column in conflict.find_all(exp.Column):
            is_own = not sees_source or new.listed(column.name)
            if not column.table and is_own and not column.find_ancestor(exp.Select):
                column.set("table", exp.to_identifier(target.alias_or_name))
        if sees_source:
            sources += [source.args["from_"].this, *(source.args.get("joins") or ())]
        self._assign(conflict.expressions, target, sources, [conflict.args.get("where")])

    def _update(self, node: exp.Update) -> Rows:
        listed = node.args.get("from_")
        target, sources = _among(node.this, [listed.this] if listed else [])
        self._assign(node.expressions, target, sources, _picking(node))
        return self._returned(node, sources, Rows(), *_picking(node))

    def _assign(
        self,
        assignments: Sequence[exp.Expr],
        target: exp.Expr,
        sources: Sequence[exp.Expr],
        conditions: Sequence[exp.Expr | None],
    ) -> None:
        # MySQL may update any of the tables that are joined to the first.
        joined = {one.alias_or_name.lower(): one for one in _tables_in([target])}
        pairs: dict[TableName, list[tuple[str, exp.Expr]]] = {}
        for column, value in (pair for one in assignments for pair in _pairs(one)):
            owners = [joined[key]] if (key := column.text("table").lower()) in joined else [*joined.values()]
            if len(owners) > 1:
                owners = [one for one in owners if self._tables.rows(_name(one)).candidates(column.name)]
            if len(owners) > 1:
                cause = f"{column.name} is taken for a column of {owners[0].name}. Put its table before it"
                self._warn("AMBIGUOUS_COLUMN", cause)
            pairs.setdefault(_name(owners[0] if owners else target), []).append((column.name, value))
        every_row = not any(conditions) and len(_tables_in(sources)) == len(sources) == 1
        for name, own in pairs.items():
            rows = self._select([_without_defaults(value) for _, value in own], sources, *conditions)
            self._tables.update(name, self.placed(name, [one for one, _ in own], rows), every_row=every_row)

    def _delete(self, node: exp.Delete) -> Rows:
        named, using = node.args.get("tables") or [], node.args.get("using") or []
        listed = [*filter(None, [node.this] if named else []), *using]
        returned = Rows()
        for one in named or [node.this]:
            target, sources = _among(one, listed)
            returned = self._returned(node, sources, Rows(), *_picking(node))
            if inner := self._inner_query(node, one):
                target = inner.this.args["from_"].this
                if listed or inner.this.args.get("joins") or self._inner_query(node, target):
                    raise UnreadableSqlError("it changes a table through a CTE or a subquery")
            if any(_picking(node)) or listed or inner:
                self._tables.write(_name(target), self._select([], sources, *_picking(node)))
            else:
                self._tables.empty(_name(target))
        return returned

    def _merge(self, node: exp.Merge) -> Rows:
        target, source = node.this, node.args["using"]
        name = _name(target)
        join = exp.Join(this=source.copy(), on=node.args.get("on"), using=node.args.get("using_cond") or None)
        both = [target, join]
        matching = self._select([], both).row_origins
        for when in node.args["whens"].expressions:
            then = when.args["then"]
            tests = [when.args.get("condition"), then.args.get("where")]
            # Without a match, only one side has a row.
            seen = both if when.args.get("matched") else [target] if when.args.get("source") else [source]
            # A row that this branch takes reaches no later one.
            matching += self._select([], seen, *tests).row_origins
            self._tables.write(name, Rows(row_origins=matching))
            if isinstance(then, exp.Insert) and isinstance(then.expression, exp.Tuple):
                columns = [one.name for one in then.this.expressions] if then.this else []
                rows = self._select(map(_without_defaults, then.expression.expressions), seen)
                self._tables.write(name, self.placed(name, columns, rows))
            elif isinstance(then, exp.Update) and then.expressions and not then.expressions[0].is_star:
                self._assign(then.expressions, target, seen, [*tests, exp.true()])
            elif isinstance(then, exp.Insert | exp.Update):
                rows = self._select([exp.Star()], [source])
                by_name = then.find(exp.Star)
                self._tables.write(name, rows if by_name else self.placed(name, [], rows))
        return self._returned(node, both, Rows())

    def _returned(
        self, node: exp.Expr, sources: Sequence[exp.Expr], written: Rows, *conditions: exp.Expr | None
    ) -> Rows:
        if not (isinstance(node.parent, exp.CTE) and (returning := node.args.get("returning"))):
            return Rows()
        rows = self._select(returning.expressions, sources, *conditions)
        return replace(rows, row_origins=rows.row_origins + written.row_origins)


def _name(table: exp.Expr) -> TableName:
    if (named := named_table(table)) is None:
        raise UnreadableSqlError("what it writes is not a table's name")
    return TableName.of(named)


def _alone(table: exp.Expr) -> exp.Expr:
    alias = exp.TableAlias(this=exp.to_identifier(table.alias)) if table.alias else None
    parts = {key: table.args[key].copy() for key in ("this", "db", "catalog") if table.args.get(key)}
    return exp.Table(**parts, alias=alias)


def _tables_in(sources: Sequence[exp.Expr]) -> list[exp.Expr]:
    found: list[exp.Expr] = []
    for one in sources:
        found += [one] if named_table(one) else []
        found += _tables_in([join.this for join in one.args.get("joins") or ()])
    return found


def _among(target: exp.Expr, sources: Sequence[exp.Expr]) -> tuple[exp.Expr, Sequence[exp.Expr]]:
    """The table that is changed, and all that are read. T-SQL and MySQL name it again among the sources."""
    tables = [] if target.alias else _tables_in(sources)
    found = [one for one in tables if not target.text("db") and one.alias.lower() == target.name.lower()]
    found += [
        one for one in tables if not one.alias and str(_name(one)).lower() == str(_name(target)).lower()
    ]
    return (_alone(found[0]), sources) if found else (target, [target, *sources])


def _picking(node: exp.Expr) -> list[exp.Expr | None]:
    return [node.args.get(key) for key in ("where", "order", "limit")]


def _pairs(assignment: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    """Each column that is set, with its value."""
    if not isinstance(assignment, exp.EQ):
        # In `a = b OR c`, the first sign is no comparison, but was parsed as one.
        assignment = assignment.copy()
        first = assignment
        while isinstance(first.this, exp.Expr) and not isinstance(first, exp.EQ):
            first = first.this
        if not isinstance(first, exp.EQ):
            raise UnreadableSqlError("it has an assignment that cannot be followed")
        first.replace(first.expression)
        return [(first.this, assignment)]
    left, right = assignment.this, assignment.expression
    if not isinstance(left, exp.Tuple | exp.Paren):
        if isinstance(left, exp.Bracket):
            return [(left.this, exp.Tuple(expressions=[left.copy(), right.copy()]))]
        if not isinstance(left, exp.Column):
            raise UnreadableSqlError("it sets something other than a column")
        return [(left, right)]
    columns = left.expressions or [left.this]
    if isinstance(right, exp.Subquery):
        names = [one.name for one in columns]
        alias = exp.TableAlias(this=exp.to_identifier("new"), columns=[exp.to_identifier(n) for n in names])
        row = exp.Subquery(this=right.this.copy(), alias=alias)
        return [
            (one, exp.select(exp.column(one.name, "new")).from_(row.copy()).subquery()) for one in columns
        ]
    return list(zip(columns, right.expressions or [right], strict=True))


def _without_defaults(value: exp.Expr) -> exp.Expr:
    is_default = isinstance(value, exp.Column) and value.name.upper() == "DEFAULT" and not value.this.quoted
    return exp.var("DEFAULT") if is_default else value
