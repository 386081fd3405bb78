"""Tables on a `HOPSOURCEMODEL` connection: a Hop server offers a model's objects as a schema's tables."""

from dataclasses import replace

from hop_lineage_provider.hop.model_files import DimensionalFile
from hop_lineage_provider.hop.source_model import ModelService
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.dimensional import find_dimension
from hop_lineage_provider.lineage.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.rows import Rows
from hop_lineage_provider.lineage.source_objects import SourceModelReader, masked
from hop_lineage_provider.lineage.sql.parsing import TableName

_SUFFIX_BY_KIND = {"source-model-service": ".hsm", "dimensional-model-service": ".hdm"}


class ModelServices:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._metadata = resolver.project.metadata
        self._serving: set[TableJob] = set()

    def rows(self, reader: TableJob, database: Database, name: TableName) -> Rows | None:
        """None for a table of a real database."""
        connection = self._metadata.connection(database.connection) if database.connection else None
        if connection is None or connection.plugin_id.upper() != "HOPSOURCEMODEL":
            return None
        if reader in self._serving:
            return self._unknown(reader, database, name, "one service reads it from another")
        in_url = (database.uri or "").partition("://")[2].partition("?")[0].partition("/")[2]
        schema = name.schema or database.default_schema or database.name or in_url
        for kind, suffix in _SUFFIX_BY_KIND.items():
            if service := self._metadata.find(kind, ModelService, schema):
                file = (
                    self._resolver.open_referenced(reader, service.model_filename, reader.table.file, suffix)
                    if service.model_filename
                    else None
                )
                if file is None:
                    return self._unknown(reader, database, name, f"the service {schema} has no model")
                if suffix == ".hdm":
                    return self._dimensional_rows(reader, file, name.name) or self._unknown(
                        reader, database, name, f"the model of the service {schema} lacks it"
                    )
                self._serving.add(reader)
                rows = SourceModelReader(self._resolver, reader, file).named(name.name)
                self._serving.remove(reader)
                return rows
        return self._unknown(reader, database, name, f"the project has no service {schema or 'for it'}")

    def _dimensional_rows(self, reader: TableJob, file: DimensionalFile, name: str) -> Rows | None:
        """The service masks what is stored in clear."""
        resolver, wanted = self._resolver, name.lower()
        own = (
            one
            for one in resolver.index.tables_in(file)
            if wanted in (one.name.lower(), one.definition.table_name.lower())
        )
        aliases = (
            find_dimension(resolver, reader, file, one.name)
            for one in file.model.tables
            if one.name.lower() == wanted
        )
        table = next(own, None) or next(aliases, None)
        if table is None:
            return None
        patterns = {field.lower(): pattern for field, pattern in table.definition.masking_patterns}
        for attribute in getattr(table.definition, "attributes", ()):
            if attribute.previous_name and (pattern := patterns.get(attribute.field_name.lower())):
                patterns[attribute.previous_name.lower()] = pattern
        rows = resolver.rows_of_table(reader, table)
        fields = (
            masked(one, patterns[one.name.lower()], resolver.project) if one.name.lower() in patterns else one
            for one in rows.fields
        )
        return replace(rows, fields=tuple(fields))

    def _unknown(self, reader: TableJob, database: Database, name: TableName, cause: str) -> Rows:
        reader.warn("SOURCE_NOT_FOUND", f"what is behind {name} on {database.connection} is unknown: {cause}")
        return self._resolver.rows(self._resolver.outside_table(database, name))
