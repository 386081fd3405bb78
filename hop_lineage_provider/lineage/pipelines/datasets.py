"""Finds the dataset that a transform names."""

from typing import Protocol

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.hop.project import Project
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Rows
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
