"""An SCD2 table's calculations: scalar SQL, in no database's dialect, over the row so far."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from hop_lineage_provider.hop.business_model import Calculation
from hop_lineage_provider.lineage.queries import ParsedSql
from hop_lineage_provider.lineage.resolver import TableJob
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows
from hop_lineage_provider.lineage.sql.parsing import TableName

_ROW = TableName("scd2_row")
_CAST_OR_QUOTED = re.compile(r""":>|('[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/)""", re.DOTALL)


def calculate(job: TableJob, calculation: Calculation, visible: Iterable[Field]) -> Field:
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
def sql_called(job: TableJob, name: str) -> Iterator[None]:
    """A table may hold many pieces of SQL, so the warnings given inside say which one they are about."""
    start = len(job.warnings)
    yield
    job.warnings[start:] = [
        warning._replace(message=warning.message.replace("its SQL", name, 1))
        for warning in job.warnings[start:]
    ]
