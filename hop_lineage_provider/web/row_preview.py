"""A few rows of a table, read with the project's own database connection."""

from typing import NamedTuple

import sqlalchemy as sa

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.ops.connect import (
    SHORT_WAIT,
    connection_url,
    read_only_connection,
    stored_schema_name,
)

_LONGEST_VALUE = 500


class PreviewTable(NamedTuple):
    connection: str
    url: sa.URL
    schema: str | None
    name: str


class PreviewRows(NamedTuple):
    columns: list[str]
    rows: list[list[str | None]]


def preview_table(project: Project, own: Lineage, location: Location | None) -> PreviewTable | None:
    """None unless the project's `own` models name that table: a backend's events could name any."""
    if (
        location is None
        or location.kind != "DATABASE"
        or not (location.connection_name and location.table_name)
    ):
        return None
    if not any(
        dataset.location and _place(dataset.location) == _place(location) for dataset in own.datasets.values()
    ):
        return None
    try:
        connection = project.metadata.connection(location.connection_name)
        if connection is None:
            return None
        schema = location.schema_name or project.variables.expand(connection.preferred_schema)
        return PreviewTable(connection.name, connection_url(connection, project), schema, location.table_name)
    except InputError:
        return None


def read_rows(table: PreviewTable, limit: int) -> PreviewRows:
    dialect = table.url.get_backend_name()
    # Hop creates tables unquoted, as it does schemas, so their names fold in the same way.
    name = stored_schema_name(table.name, dialect) or table.name
    source = sa.table(name, schema=stored_schema_name(table.schema, dialect))
    what = f"The table {table.name} of connection {table.connection}"
    with read_only_connection(table.url, SHORT_WAIT, "PREVIEW_FAILED", what) as connection:
        result = connection.execute(sa.select(sa.text("*")).select_from(source).limit(limit))
        return PreviewRows(list(result.keys()), [[_shown(value) for value in row] for row in result])


def _place(location: Location) -> tuple[str | None, ...]:
    return location.connection_name, location.schema_name or None, location.table_name


def _shown(value: object) -> str | None:
    if value is None:
        return None
    text = bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
