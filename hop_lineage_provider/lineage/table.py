"""A table that something loads, while its columns and their origins are being worked out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.job import Alias, Query
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.catalog import Catalog
from hop_lineage_provider.hop.model_files import AnyModelFile
from hop_lineage_provider.hop.xml_object import XmlObject
from hop_lineage_provider.lineage.databases import Address
from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows


class Progress(Enum):
    NEW = auto()
    STARTED = auto()
    DONE = auto()


@dataclass(eq=False)
class Table:
    file: AnyModelFile
    #: The file's path as messages show it.
    file_name: str
    definition: Any
    name: str
    table_type: str
    relation: Relation
    catalog: Catalog
    address: Address | None = None
    progress: Progress = Progress.NEW
    inputs: dict[Relation, None] = field(default_factory=dict)
    #: By lower-case column name. None holds what decides the rows.
    origins: dict[str | None, dict[Origin, None]] = field(default_factory=dict)
    #: Columns that the load names, whether or not they reach one of its own.
    referenced: dict[Origin, None] = field(default_factory=dict)
    aliases: list[Alias] = field(default_factory=list)
    query: Query | None = None
    #: For `SELECT *` over unknown columns: where a column that only its readers mention comes from.
    passes_on: Rows | None = None
    warnings: list[LineageWarning] = field(default_factory=list)

    @property
    def integration_mode(self) -> str:
        if getattr(self.file.config, "read_only_existing_vault", False):
            return "EXTERNAL_READ"
        return getattr(self.definition, "integration_mode", "HOP_MANAGED")

    def add(
        self,
        name: str,
        type_name: str | None = None,
        origins: Iterable[Origin] = (),
        expression: str | None = None,
        role: str | None = None,
        size: str | None = None,
    ) -> None:
        """A name that is already a column keeps its place and gains the origins."""
        if not name:
            return
        column = Column(name, type_name, expression, role, size)
        known = self.relation.columns.setdefault(name.lower(), column)
        if known is not column:
            self.relation.columns[name.lower()] = Column._make(
                old or new for old, new in zip(known, column, strict=True)
            )
        self.origins.setdefault(name.lower(), {}).update(dict.fromkeys(origins))

    def copy(self, name: str, source: Field, role: str | None = None) -> None:
        self.add(name, source.type, source.origins, source.describe(), role)

    def add_load_cycle(self) -> None:
        if self.file.config.store_load_cycle_id:
            self.add(self.file.config.load_cycle_id_field, "Integer", expression="the load cycle")

    def read(self, *relations: Relation) -> None:
        self.inputs.update(dict.fromkeys(relations))

    def read_rows(self, rows: Rows) -> None:
        self.read(*rows.relations)
        self.referenced.update(dict.fromkeys(rows.referenced))
        self.origins.setdefault(None, {}).update(dict.fromkeys(rows.row_origins))

    def forget_inputs(self) -> None:
        """Hop does not load the table, so the model's mappings say nothing about it."""
        self.inputs.clear()
        self.origins.clear()
        self.referenced.clear()
        self.warnings[:] = [
            one for one in self.warnings if one.code in ("UNKNOWN_COLUMNS", "UNKNOWN_ELEMENT")
        ]
        columns = self.relation.columns
        columns.update({lower: column._replace(expression=None) for lower, column in columns.items()})

    def warn_of_unread(self, element: XmlObject, holder: str = "it") -> None:
        if element.unread:
            cause = (
                f"{holder} has {', '.join(element.unread)}, which we do not know and may change its columns"
            )
            self.warn("UNKNOWN_ELEMENT", cause)

    def warn(self, code: str, cause: str, missing: str | None = None) -> None:
        message = f"{self.file_name}, table {self.name}: {cause}."
        self.warnings.append(LineageWarning(code, message, self.file_name, self.name, missing))
