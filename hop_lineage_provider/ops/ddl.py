"""CREATE statements for the OPS tables, for a DBA to run."""

import sqlalchemy as sa
from sqlalchemy.schema import CreateIndex, CreateTable

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.ops.connect import stored_schema_name
from hop_lineage_provider.ops.schema import ops_tables

# Hop gives Snowflake the PostgreSQL definitions, so printing them needs no Snowflake library.
_COMPILED_AS = {
    "postgresql": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "mssql": "mssql",
    "snowflake": "postgresql",
    "sqlite": "sqlite",
}


def ddl_statements(dialect_name: str, schema: str | None = None, *, indexes_only: bool = False) -> list[str]:
    """The schema itself must exist. Snowflake's ordinary tables have no indexes."""
    if dialect_name not in _COMPILED_AS:
        raise InputError("UNKNOWN_DIALECT", f"{dialect_name} is not one of {', '.join(_COMPILED_AS)}.")
    dialect = sa.create_mock_engine(f"{_COMPILED_AS[dialect_name]}://", print, paramstyle="named").dialect
    tables = ops_tables(stored_schema_name(schema, dialect_name)).tables.values()
    statements: list[CreateTable | CreateIndex] = []
    if not indexes_only:
        statements += [CreateTable(table) for table in tables]
    if dialect_name != "snowflake":
        indexes = (index for table in tables for index in table.indexes)
        statements += [CreateIndex(index) for index in sorted(indexes, key=lambda index: str(index.name))]
    return [_tidy(str(statement.compile(dialect=dialect))) for statement in statements]


def _tidy(statement: str) -> str:
    return "\n".join(line.rstrip().replace("\t", "    ") for line in statement.strip().splitlines())
