"""The rows that a dimension, bridge or fact is loaded from."""

import re
from dataclasses import dataclass

from hop_lineage_provider.core.job import Query
from hop_lineage_provider.hop.catalog import type_name
from hop_lineage_provider.hop.dimensional_model import DimensionalTable, Fact, JunkDimension, LoadWindow
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.queries import ParsedSql
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows, rows_of
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.warehouse import Warehouse

_QUOTED_OR_COMMENT = r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|\Z)"""


@dataclass
class Staging:
    table: Table
    rows: Rows

    def listed(self, name: str) -> Field | None:
        """Of two fields with one name, Hop takes the first."""
        return next(iter(self.rows.listed(name)), None)

    def field(self, name: str) -> Field:
        """A field that the load needs, so that its absence is a warning."""
        found = self.rows.listed(name)[:1] or self.rows.candidates(name)
        if len(found) == 1:
            return found[0]
        if found:
            places = ", ".join(filter(None, (candidate.describe() for candidate in found)))
            self.table.warn("AMBIGUOUS_COLUMN", f"its field {name} could be any of: {places}", name)
        else:
            self.table.warn(
                "UNKNOWN_COLUMN", f"it needs the field {name}, which its source does not give", name
            )
        return Field(name)


class StagingReader:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._parsed: dict[Table, ParsedSql] = {}

    def needs(self, table: Table) -> list[Table]:
        definition = _supplier(table)
        if definition is None or definition.source_type != "SQL" or not definition.source_sql:
            return []
        database = self._database(table, definition)
        sql = definition.source_sql
        table.query = Query(sql, database.dialect)
        sql = _with_window_as_constants(sql, definition.load_window)
        parsed = self._parsed[table] = ParsedSql.of(table, sql, database.dialect)
        found = (
            self._warehouse.model_table_at(database.address(name), table.file) for name in parsed.tables()
        )
        return list(filter(None, found))

    def read(self, table: Table) -> Staging:
        rows = self._rows(table, _supplier(table))
        table.read_rows(rows)
        if table.definition.unknown_type:
            table.referenced.update(dict.fromkeys(one for field in rows.fields for one in field.origins))
        return Staging(table, rows)

    def _rows(self, table: Table, definition: DimensionalTable | None) -> Rows:
        warehouse = self._warehouse
        if definition is None:
            table.warn("UNKNOWN_TABLE", "it is loaded with a fact that the model does not define")
        elif table in self._parsed:
            database = self._database(table, definition)
            return self._parsed.pop(table).read(
                table, lambda name: warehouse.physical_rows(table, database, name)
            )
        elif definition.source_type == "DATE_GENERATOR":
            fields = definition.generated_fields
            return Rows(
                tuple(Field(one.name, (), type_name(one.hop_type), "the date generator") for one in fields)
            )
        elif definition.source_type == "RECORD_DEFINITION" and definition.source_record_name:
            return self._record(table, definition, definition.source_record_name)
        elif definition.source_type == "PIPELINE":
            shown = warehouse.project.relative(definition.source_pipeline_file or "")
            table.warn("OPAQUE_PIPELINE", f"its rows come from the pipeline {shown}, which is not read")
        elif definition.source_type == "NONE":
            pass
        elif definition.source_type not in ("SQL", "RECORD_DEFINITION", "FACT_TABLE"):
            cause = f"we do not know its source type, {definition.source_type}, so its inputs are missing"
            table.warn("UNKNOWN_TYPE", cause)
        elif not definition.unknown_type:
            table.warn("NO_SOURCE", f"its {definition.source_type} source is empty")
        return opaque_rows()

    def _record(self, table: Table, definition: DimensionalTable, name: str) -> Rows:
        warehouse = self._warehouse
        catalog = warehouse.project.catalog(definition.source_catalog_connection, table.catalog.name)
        feed = warehouse.feeds.get(catalog, name, definition.source_record_namespace)
        # The catalog also describes the warehouse's own tables, and those are no feeds.
        if feed.record and feed.record.type != "DV_SOURCE" and feed.address:
            own = warehouse.model_table_at(feed.address)
            if own:
                return warehouse.rows_of_table(table, own)
        return rows_of([warehouse.feed(table, name, catalog, definition.source_record_namespace).relation])

    def _database(self, table: Table, definition: DimensionalTable) -> Database:
        config = table.file.config
        return self._warehouse.databases[
            definition.source_connection or config.source_database or config.target_database
        ]


def _with_window_as_constants(sql: str, window: LoadWindow) -> str:
    """Quotes the placeholders that the load fills in, unless they are in quotes already."""
    used = "|".join(re.escape(one) for one in window.placeholders if one in sql)
    if not used:
        return sql
    pattern = re.compile(f"{_QUOTED_OR_COMMENT}|({used})", re.DOTALL)
    return pattern.sub(lambda match: f"'{match[1]}'" if match[1] else match[0], sql)


def _supplier(table: Table) -> DimensionalTable | None:
    """The table whose source tags count: for a junk dimension that may be its fact."""
    definition: DimensionalTable = table.definition
    if isinstance(definition, JunkDimension) and (
        definition.staging_fact or definition.source_type == "FACT_TABLE"
    ):
        facts = (one for one in table.file.model.tables if isinstance(one, Fact))
        return next((fact for fact in facts if definition.staging_fact in (fact.name, fact.table_name)), None)
    return definition
