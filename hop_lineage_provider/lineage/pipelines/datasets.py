"""Finds the dataset that a transform names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from hop_lineage_provider.core.dataset import Column, Location
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.names import NodeKey, dataset_key
from hop_lineage_provider.hop.project.catalog import Catalog, type_name
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.databases import Database, Databases
from hop_lineage_provider.lineage.relation import Knowledge, Relation
from hop_lineage_provider.lineage.rows import Rows, rows_of
from hop_lineage_provider.lineage.sql.parsing import TableName


class Datasets(Protocol):
    project: Project

    def database(self, connection: str) -> Database: ...

    def table(self, database: Database, name: TableName) -> Relation:
        """The table, to write it."""

    def table_rows(self, database: Database, name: TableName) -> Rows:
        """The table's rows, with the columns that are known of it."""

    def other(self, key: NodeKey, location: Location) -> Relation:
        """A file, a topic, a collection or an API."""

    def note_layout(self, file: Relation, columns: Sequence[str]) -> None:
        """A reader takes this file's columns by position, and gives them these names."""

    def record_rows(self, catalog: Catalog, namespace: str, name: str) -> Rows:
        """The rows of a catalog record. May raise `FileError`."""

    def source_object_rows(self, source_model: AnyPath, name: str) -> Rows:
        """The rows of a table or query of an `.hsm`. May raise `FileError`."""


class PlainDatasets:
    """Consults no models and no other pipelines, so a table has whatever columns are asked of it."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.layouts: dict[Relation, set[tuple[str, ...]]] = {}
        self._databases = Databases(project)
        self._known: dict[object, Relation] = {}

    def database(self, connection: str) -> Database:
        return self._databases[connection]

    def table(self, database: Database, name: TableName) -> Relation:
        key = dataset_key(database.connection or "staging", str(name))
        return self._known.setdefault(
            database.address(name), Relation(key, Knowledge.PARTIAL, database.location(name))
        )

    def table_rows(self, database: Database, name: TableName) -> Rows:
        return rows_of([self.table(database, name)])

    def other(self, key: NodeKey, location: Location) -> Relation:
        return self._known.setdefault(key, Relation(key, Knowledge.PARTIAL, location))

    def note_layout(self, file: Relation, columns: Sequence[str]) -> None:
        self.layouts.setdefault(file, set()).add(tuple(columns))

    def record_rows(self, catalog: Catalog, namespace: str, name: str) -> Rows:
        record = catalog.record(namespace, name)
        location = Location("UNKNOWN", catalog_key=f"{namespace}/{name}", catalog_connection=catalog.name)
        relation = self.other(dataset_key(namespace.partition("/")[0], name), location)
        if record and record.fields:
            columns = {f.name.lower(): Column(f.name, type_name(f.hop_type)) for f in record.fields}
            relation = replace(relation, knowledge=Knowledge.LISTED, columns=columns)
        return rows_of([relation])

    def source_object_rows(self, source_model: AnyPath, name: str) -> Rows:
        key = dataset_key(self.project.relative(source_model), name)
        return rows_of([self.other(key, Location("UNKNOWN", table_name=name))])
