"""The rows that a dimension, bridge or fact is loaded from."""

import re
from dataclasses import dataclass

from hop_lineage_provider.core.job import Query
from hop_lineage_provider.hop.models.dimensional import DimensionalTable, Fact, JunkDimension, LoadWindow
from hop_lineage_provider.hop.project.catalog import type_name
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.fragments import JobBuilder
from hop_lineage_provider.lineage.models.index import Table
from hop_lineage_provider.lineage.models.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.queries import ParsedSql
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows

_QUOTED_OR_COMMENT = r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|\Z)"""


@dataclass
class Staging:
    job: JobBuilder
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
            self.job.warn("AMBIGUOUS_COLUMN", f"its field {name} could be any of: {places}", name)
        else:
            self.job.warn(
                "UNKNOWN_COLUMN", f"it needs the field {name}, which its source does not give", name
            )
        return Field(name)


class StagingReader:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._parsed: dict[TableJob, ParsedSql] = {}

    def needs(self, job: TableJob) -> list[Table]:
        definition = _supplier(job)
        if definition is None or definition.source_type != "SQL" or not definition.source_sql:
            return []
        database = self._database(job, definition)
        sql = definition.source_sql
        job.query = Query(sql, database.dialect)
        sql = _with_window_as_constants(sql, definition.load_window)
        parsed = self._parsed[job] = ParsedSql.of(job, sql, database.dialect)
        found = (self._resolver.model_table_at(database.address(name), job.path) for name in parsed.tables())
        return list(filter(None, found))

    def read(self, job: TableJob) -> Staging:
        rows = self._rows(job, _supplier(job))
        job.read_rows(rows)
        if job.table.definition.unknown_type:
            job.refer_to(one for field in rows.fields for one in field.origins)
        return Staging(job, rows)

    def _rows(self, job: TableJob, definition: DimensionalTable | None) -> Rows:
        resolver = self._resolver
        if definition is None:
            job.warn("UNKNOWN_TABLE", "it is loaded with a fact that the model does not define")
        elif job in self._parsed:
            database = self._database(job, definition)
            return self._parsed.pop(job).read(job, lambda name: resolver.physical_rows(job, database, name))
        elif definition.source_type == "DATE_GENERATOR":
            fields = definition.generated_fields
            return Rows(
                tuple(Field(one.name, (), type_name(one.hop_type), "the date generator") for one in fields)
            )
        elif definition.source_type == "RECORD_DEFINITION" and definition.source_record_name:
            catalog = resolver.project.catalog(definition.source_catalog_connection, job.catalog.name)
            return resolver.record_rows(
                job, catalog, definition.source_record_name, definition.source_record_namespace
            )
        elif definition.source_type == "PIPELINE":
            file = definition.source_pipeline_file or ""
            if (rows := resolver.pipeline_rows(job, file, definition.source_pipeline_transform)) is not None:
                return rows
            shown = resolver.project.relative(file)
            job.warn("OPAQUE_PIPELINE", f"its rows come from the pipeline {shown}, which cannot be read")
        elif definition.source_type == "NONE":
            pass
        elif definition.source_type not in ("SQL", "RECORD_DEFINITION", "FACT_TABLE"):
            cause = f"we do not know its source type, {definition.source_type}, so its inputs are missing"
            job.warn("UNKNOWN_TYPE", cause)
        elif not definition.unknown_type:
            job.warn("NO_SOURCE", f"its {definition.source_type} source is empty")
        return opaque_rows()

    def _database(self, job: TableJob, definition: DimensionalTable) -> Database:
        config = job.config
        return self._resolver.database(
            definition.source_connection or config.source_database or config.target_database
        )


def _with_window_as_constants(sql: str, window: LoadWindow) -> str:
    """Quotes the placeholders that the load fills in, unless they are in quotes already."""
    used = "|".join(re.escape(one) for one in window.placeholders if one in sql)
    if not used:
        return sql
    pattern = re.compile(f"{_QUOTED_OR_COMMENT}|({used})", re.DOTALL)
    return pattern.sub(lambda match: f"'{match[1]}'" if match[1] else match[0], sql)


def _supplier(job: TableJob) -> DimensionalTable | None:
    """The table whose source tags count: for a junk dimension that may be its fact."""
    definition: DimensionalTable = job.table.definition
    if isinstance(definition, JunkDimension) and (
        definition.staging_fact or definition.source_type == "FACT_TABLE"
    ):
        facts = (one for one in job.table.file.model.tables if isinstance(one, Fact))
        return next((fact for fact in facts if definition.staging_fact in (fact.name, fact.table_name)), None)
    return definition
