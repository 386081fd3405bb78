"""Runs a job's SQL through the reader, and turns whatever goes wrong into warnings on that job."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from sqlglot import exp

from hop_lineage_provider.hop.variables import first_unresolved
from hop_lineage_provider.lineage.fragments import JobBuilder
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Rows, opaque_rows
from hop_lineage_provider.lineage.sql.parsing import (
    TableName,
    UnreadableSqlError,
    parse_around_variables,
    parse_query,
    table_names,
)
from hop_lineage_provider.lineage.sql.reader import read_query


class ParsedSql(NamedTuple):
    tree: exp.Expr | None
    dialect: str | None

    @classmethod
    def of(cls, job: JobBuilder, sql: str, dialect: str | None) -> "ParsedSql":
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
        if self.tree is None:
            return opaque_rows(known)
        try:
            return read_query(self.tree, self.dialect, find_table, lambda doubt: job.warn(*doubt))
        except UnreadableSqlError as error:
            warn_unread(job, error)
            return opaque_rows(known)


def warn_unread(job: JobBuilder, reason: object) -> None:
    job.warn("SQL_NOT_PARSED", f"what its SQL reads is unknown, because {reason}")
