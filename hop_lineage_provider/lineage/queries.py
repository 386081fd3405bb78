"""Runs a job's SQL through the reader, and turns whatever goes wrong into warnings on that job."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from sqlglot import exp

from hop_lineage_provider.hop.models.business import Calculation
from hop_lineage_provider.hop.variables import first_unresolved
from hop_lineage_provider.lineage.fragments import JobBuilder
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows
from hop_lineage_provider.lineage.sql.parsing import (
    TableName,
    UnreadableSqlError,
    parse_around_variables,
    parse_query,
    table_names,
)
from hop_lineage_provider.lineage.sql.reader import read_query
from hop_lineage_provider.lineage.sql.scope import Statement


class Warned(Protocol):
    """A job or a transform."""

    def warn(self, code: str, cause: str, missing: str | None = None) -> None: ...


class ParsedSql(NamedTuple):
    tree: exp.Expr | None
    dialect: str | None

    @classmethod
    def of(cls, job: Warned, sql: str, dialect: str | None) -> "ParsedSql":
        try:
            return cls(parse_query(sql, dialect), dialect)
        except UnreadableSqlError as error:
            variable = first_unresolved(sql)
            if variable and (tree := parse_around_variables(sql, dialect)):
                cause = f"{variable} in its SQL is unset or a secret, and is taken for a constant or a name"
                job.warn("SQL_NOT_UNDERSTOOD", cause, variable)
                return cls(tree, dialect)
            warn_unread(job, f"{error}, and {variable} in it has no value" if variable else error)
            return cls(None, dialect)

    def tables(self) -> list[TableName]:
        return table_names(self.tree) if self.tree else []

    def read(
        self, job: JobBuilder, find_table: Callable[[TableName], Rows], known: Iterable[Relation] = ()
    ) -> Rows:
        """`known` is what the table reads even if its SQL turns out to be unreadable."""
        return self.try_read(job, find_table) or opaque_rows(known)

    def try_read(
        self, job: Warned, find_table: Callable[[TableName], Rows], *, keeps_candidates: bool = False
    ) -> Rows | None:
        """None, and a warning, if it is unreadable."""
        try:
            if self.tree is not None:
                statement = Statement(self.dialect, keeps_candidates=keeps_candidates)
                return read_query(
                    self.tree, self.dialect, find_table, lambda doubt: job.warn(*doubt), statement
                )
        except UnreadableSqlError as error:
            warn_unread(job, error)
        return None


def warn_unread(job: Warned, reason: object) -> None:
    job.warn("SQL_NOT_PARSED", f"what its SQL reads is unknown, because {reason}")


_ROW = TableName("scd2_row")
_CAST_OR_QUOTED = re.compile(r""":>|('[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/)""", re.DOTALL)


def calculate(job: JobBuilder, calculation: Calculation, visible: Iterable[Field]) -> Field:
    """What the expression depends on. Whatever cannot be followed is a warning on the table."""
    expression = _CAST_OR_QUOTED.sub(lambda match: match[1] or "::", calculation.expression)

    def find_table(name: TableName) -> Rows:
        if name == _ROW:
            return Rows(tuple(visible))
        job.warn("SQL_NOT_UNDERSTOOD", f"its SQL reads the table {name}, but can only see its own row")
        return opaque_rows()

    with sql_called(job, f"its calculation of {calculation.name}"):
        rows = ParsedSql.of(job, f"SELECT ({expression}\n) FROM {_ROW}", None).read(job, find_table)
    job.refer_to(rows.referenced)
    return rows.fields[0] if rows.fields else Field(calculation.name, expression=calculation.expression)


@contextmanager
def sql_called(job: JobBuilder, name: str) -> Iterator[None]:
    """A table may hold many pieces of SQL, so the warnings given inside say which one they are about."""
    start = len(job.warnings)
    yield
    job.warnings[start:] = [
        warning._replace(message=warning.message.replace("its SQL", name, 1))
        for warning in job.warnings[start:]
    ]
