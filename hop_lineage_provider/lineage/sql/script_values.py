"""The values that reach a script's statements from outside: parameters, and Hop's and SQL's variables."""

import re
from collections.abc import Callable, Sequence
from itertools import count

from sqlglot import exp

from hop_lineage_provider.core.redaction import masked_sql
from hop_lineage_provider.lineage.rows import Field, Rows, merged
from hop_lineage_provider.lineage.sql.parsing import TableName
from hop_lineage_provider.lineage.sql.script_text import without_strings

_VARIABLE = re.compile(r"\$\{[^{}]*\}|%%[A-Za-z_][\w.]*%%|#\{[^{}:]+:[^{}]*\}")
_STAND_IN = re.compile(r"hop(variable|parameter)(\d+)x")
_VALUE = re.compile(r"\(SELECT \w+(?: AS \w+)? FROM hop_rows_(\d+)\)")

Warn = Callable[[str, str, str | None], None]


class ScriptValues:
    def __init__(self, dialect: str | None, parameters: Sequence[Field]) -> None:
        self._dialect = dialect
        self._parameters = parameters
        #: Hop's variables that have no value.
        self._unset: list[str] = []
        self._variables: dict[str, Field] = {}
        self._rows: dict[str, Rows] = {}
        self._labels: dict[str, str] = {}

    def with_stand_ins(self, sql: str, substituted: bool) -> str:
        """The text with a plain word for each of Hop's variables, and for each `?` that Hop replaces."""
        self._unset = list(dict.fromkeys(_VARIABLE.findall(sql)))
        numbers = {variable: number for number, variable in enumerate(self._unset)}
        sql = _VARIABLE.sub(lambda match: f"hopvariable{numbers[match[0]]}x", sql)
        marks = count()
        return re.sub(r"\?", lambda _: f"hopparameter{next(marks)}x", sql) if substituted else sql

    def bound(self, statement: str) -> str:
        """Likewise for one statement without its strings. JDBC writes the operator `?` twice."""
        if not self._parameters:
            return statement
        marks = count()
        return re.sub(r"\?\??", lambda m: m[0][1:] or f" hopparameter{next(marks)}x ", statement)

    def named(self, name: str, warn: Warn) -> str:
        """A name with what its stand-ins stand for."""

        def restored(match: re.Match[str]) -> str:
            if match[1] == "variable":
                return self._unset[int(match[2])]
            field = self._parameters[int(match[2])].name
            warn("NAME_AT_RUN_TIME", f"a name is taken from the field {field} at run time", field)
            return f"<{field}>"

        return _STAND_IN.sub(restored, name)

    def filled_in(self, tree: exp.Expr, warn: Warn) -> exp.Expr:
        """The tree with a subquery for each parameter and SQL variable, and Hop's variables as written."""
        for node in list(tree.find_all(exp.Identifier, exp.Literal, exp.National, exp.Parameter)):
            parent, text = node.parent, node.name
            is_bare = isinstance(parent, exp.Column) and not parent.table
            whole = parent if parent and is_bare else node
            if isinstance(node, exp.Parameter):
                if isinstance(parent, exp.Table):
                    node.replace(exp.Identifier(this=f"@{text}", quoted=False))
                elif f"@{text.lower()}" in self._variables and not _is_assigned(node, self._dialect):
                    node.replace(self._value(f"@{text}", self._variables[f"@{text.lower()}"]))
            elif is_bare and text.lower() in self._variables and not _is_set(whole):
                whole.replace(self._value(text, self._variables[text.lower()]))
            elif not (found := _STAND_IN.findall(text)):
                continue
            elif isinstance(node, exp.Identifier) and not (is_bare and _STAND_IN.fullmatch(text)):
                node.set("this", self.named(text, warn))
            elif used := [self._parameters[int(at)] for kind, at in found if kind == "parameter"]:
                values = [self._value(f":{one.name}", one) for one in used]
                is_all = _STAND_IN.fullmatch(text)
                whole.replace(values[0] if is_all else exp.Anonymous(this="CONCAT", expressions=values))
            elif is_bare:
                variable = self.named(text, warn)
                cause = f"{variable} has no value here, and is taken for a constant"
                warn("SQL_NOT_UNDERSTOOD", cause, variable)
                whole.replace(exp.var(variable))
        return tree

    def is_variable(self, name: str) -> bool:
        return name.startswith("@") or name.lower() in self._variables

    def assigned_by(self, query: exp.Expr, into: exp.Expr | None) -> list[str]:
        """The variables that a SELECT sets. It is left with their values alone."""
        if into:
            return [one.name for one in into.find_all(exp.Identifier) if one.name.startswith("@")]
        names = []
        for entry in query.expressions if isinstance(query, exp.Select) else ():
            if isinstance(entry.this, exp.Parameter) and _is_assigned(entry.this, self._dialect):
                names.append(f"@{entry.this.name}")
                entry.replace(entry.expression)
        return names

    def assign(self, variable: str, rows: Rows, *, keep: bool = False) -> None:
        """`keep` is for a statement that may leave the variable as it is."""
        value = rows.fields[0]._replace(origins=rows.fields[0].origins + rows.row_origins)
        earlier = self._variables.get(variable.lower())
        self._variables[variable.lower()] = merged("", [earlier, value]) if keep and earlier else value

    def as_table(self, rows: Rows) -> exp.Table:
        self._rows[name := f"hop_rows_{len(self._rows)}"] = rows
        return exp.table_(name)

    def table_rows(self, name: TableName) -> Rows | None:
        return self._rows.get(name.name)

    def without_data(self, query: exp.Expr) -> exp.Expr:
        """Makes strings of the numbers that are stored as they are, so that they are masked as those are."""
        for number in [one for one in query.find_all(exp.Literal) if one.is_number]:
            value: exp.Expr = number
            while isinstance(value.parent, exp.Neg | exp.Cast | exp.Paren | exp.Alias):
                value = value.parent
            is_listed = isinstance(value.parent, exp.Select) and value.arg_key == "expressions"
            if is_listed or value.find_ancestor(exp.Values):
                number.set("is_string", True)
        return query

    def described(self, field: Field) -> Field:
        if not field.expression:
            return field
        text = self.shown(masked_sql(without_strings(field.expression, self._dialect), self._dialect))
        is_data = not field.origins and not text.startswith(":") and re.search(r"'|\b\d", text)
        return field._replace(expression="a constant" if is_data else text)

    def shown(self, text: str) -> str:
        text = re.sub(r"'[^']*'", "'***'", text)
        return _VALUE.sub(lambda match: self._labels.get(f"hop_rows_{match[1]}", "?"), text)

    def _value(self, label: str, field: Field) -> exp.Expr:
        table = self.as_table(Rows((Field("v", field.origins, field.type),)))
        self._labels[table.name] = label
        return exp.Subquery(this=exp.Select(expressions=[exp.column("v")], from_=exp.From(this=table)))


def _is_assigned(variable: exp.Expr, dialect: str | None) -> bool:
    entry = variable.parent
    is_assignment = isinstance(entry, exp.PropertyEQ) or (isinstance(entry, exp.EQ) and dialect == "tsql")
    return bool(
        entry and is_assignment and variable.arg_key == "this" and isinstance(entry.parent, exp.Select)
    )


def _is_set(column: exp.Expr) -> bool:
    entry = column.parent
    return isinstance(entry, exp.EQ) and column.arg_key == "this" and isinstance(entry.parent, exp.Update)
