"""Finds the dataset that a transform names."""

from collections.abc import Sequence
from typing import Protocol

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.hop.project.catalog import Catalog
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Rows
from hop_lineage_provider.lineage.sql.parsing import TableName


class Datasets(Protocol):
    project: Project

    def depend_on(self, path: AnyPath) -> None:
        """The result holds only until this file is edited."""

    def database(self, connection: str) -> Database: ...

    def table(self, database: Database, name: TableName) -> Relation:
        """The table, to write it."""

    def table_rows(self, database: Database, name: TableName) -> Rows:
        """The table's rows, with the columns that are known of it."""

    def other(self, key: NodeKey, location: Location) -> Relation:
        """A file, a topic, a collection or an API."""

    def note_layout(self, file: Relation, columns: Sequence[str]) -> list[str]:
        """Notes the names that a reader gives to a file's columns, which it takes by position.

        The result has a name for each, which differs where that one already stands for another column.
        """

    def record_rows(self, catalog: Catalog, namespace: str, name: str) -> Rows:
        """The rows of a catalog record. May raise `FileError`."""

    def source_object_rows(self, source_model: AnyPath, name: str) -> Rows:
        """The rows of a table or query of an `.hsm`. May raise `FileError`."""
