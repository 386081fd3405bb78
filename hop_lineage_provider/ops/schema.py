"""The OPS tables as Data Hopper EDW creates them. We only ever read them."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mssql, mysql
from sqlalchemy.schema import CreateIndex, CreateTable
from sqlalchemy.types import TypeEngine

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.ops.connect import stored_schema_name

_FLAGS = dict.fromkeys("ty1", True) | dict.fromkeys("fn0", False)


class Timestamp(sa.TypeDecorator[datetime]):
    """A wall-clock time with no zone. SQLite has no such type, so there it is text or epoch milliseconds."""

    impl = sa.TIMESTAMP
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        if dialect.name == "mssql":
            return mssql.DATETIME2()  # type: ignore[no-untyped-call]
        if dialect.name in ("mysql", "mariadb"):
            return mysql.TIMESTAMP()
        return sa.TIMESTAMP()

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Any:
        return _from_sqlite if dialect.name == "sqlite" else None


class Flag(sa.TypeDecorator[bool]):
    """Hop writes Y or N where a connection has no booleans, and a CSV import leaves t or f."""

    impl = sa.Boolean
    cache_ok = True

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Any:
        return _flag


class Count(sa.TypeDecorator[int]):
    """SQLite lets a number's column hold anything."""

    impl = sa.BigInteger
    cache_ok = True

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Any:
        return _count if dialect.name == "sqlite" else None


def _flag(value: object) -> bool | None:
    if isinstance(value, str):
        return _FLAGS.get(value.strip()[:1].lower())
    return None if value is None else bool(value)


def _count(value: str | float | None) -> int | None:
    return None if value is None or value == "" else int(value)


def _from_sqlite(value: str | float | None) -> datetime | None:
    if isinstance(value, str):
        return datetime.fromisoformat(value) if value else None
    return None if value is None else datetime.fromtimestamp(value / 1000, UTC)


def _text(length: int, *names: str, key: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.String(length), primary_key=key) for name in names]


def _numbers(*names: str, key: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, Count, primary_key=key, autoincrement=False) for name in names]


def _times(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, Timestamp) for name in names]


def ops_tables(schema: str | None = None) -> sa.MetaData:
    """All six tables, with the indexes that we suggest."""
    tables = sa.MetaData(schema=schema)
    sa.Table(
        "load_run",
        tables,
        *_text(64, "run_id", key=True),
        *_times("started_at", "finished_at"),
        *_text(16, "model_type"),
        *_text(255, "model_name", "workflow_name"),
        *_text(64, "workflow_execution_id", "log_channel_id"),
        *_text(255, "pipeline_run_configuration"),
        sa.Column("success", Flag),
        *_numbers("error_count"),
        sa.Index("ix_load_run_model", "model_name", "model_type", "finished_at"),
        sa.Index("ix_load_run_wave", "workflow_execution_id"),
        sa.Index("ix_load_run_finished", "finished_at"),
    )
    sa.Table(
        "load_pipeline_metric",
        tables,
        *_text(64, "run_id", key=True),
        *_text(255, "pipeline_name", key=True),
        *_text(64, "element_type"),
        *_text(255, "element_name", "source_name"),
        *_numbers("source_rows_read", "target_rows_read", "target_rows_inserted", "errors"),
        *_times("execution_start_date", "execution_end_date"),
        *_numbers("duration_ms"),
        sa.Index("ix_load_pipeline_element", "element_name"),
    )
    sa.Table(
        "load_transform_metric",
        tables,
        *_text(64, "run_id", key=True),
        *_text(255, "pipeline_name", "transform_name", key=True),
        *_text(64, "logical_role", "element_type"),
        *_text(255, "element_name", "parent_element_name"),
        *_numbers("rows_read", "rows_written", "rows_updated", "rows_rejected", "errors", "duration_ms"),
    )
    sa.Table(
        "load_insight",
        tables,
        *_text(64, "run_id", key=True),
        *_numbers("insight_seq", key=True),
        *_text(16, "severity"),
        *_text(64, "code"),
        *_text(2000, "message"),
        *_text(255, "element_name", "related_element_name"),
        *_text(4000, "metric_json"),
    )
    sa.Table(
        "workflow_load_overview",
        tables,
        *_text(64, "overview_id", key=True),
        *_text(64, "workflow_execution_id"),
        *_text(255, "root_workflow_name", "metrics_workflow_name"),
        *_times("started_at", "finished_at"),
        *_numbers("duration_ms", "model_count", "pipeline_count", "insight_count"),
        *_numbers("total_source_rows_read", "total_target_rows_inserted", "total_errors"),
        sa.Column("success", Flag),
    )
    sa.Table(
        "workflow_load_overview_model",
        tables,
        *_text(64, "overview_id", key=True),
        *_numbers("sequence_no", key=True),
        *_text(64, "load_run_id"),
        *_text(16, "model_type"),
        *_text(255, "model_name"),
        *_numbers("pipeline_count", "source_rows_read", "target_rows_read", "target_rows_inserted"),
        *_numbers("errors", "duration_ms", "insight_count"),
        sa.Column("success", Flag),
    )
    return tables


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
