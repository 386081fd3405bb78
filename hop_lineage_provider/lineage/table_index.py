"""Finds the tables of some models by their physical name."""

from collections.abc import Callable, Iterable, Iterator

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.hop.business_model import TABLE_TYPES, SourceCalendar, SourceQuery
from hop_lineage_provider.hop.dimensional_model import DimensionAlias, RangeDimension
from hop_lineage_provider.hop.model import ModelTable
from hop_lineage_provider.hop.model_files import AnyModelFile
from hop_lineage_provider.hop.vault_model import LinkedTable, Satellite
from hop_lineage_provider.lineage.databases import Address
from hop_lineage_provider.lineage.table import Table

STATUS_TABLE = "STATUS_TRACKING"

_LOADS_NOTHING = frozenset({LinkedTable, DimensionAlias, RangeDimension, SourceQuery, SourceCalendar})
_BUSINESS_ORDER = {table_type: position for position, table_type in enumerate(TABLE_TYPES)}


def loaded_tables(file: AnyModelFile) -> Iterator[tuple[ModelTable, str, str, str]]:
    """Definition, logical name, physical name and type of each table that a model really loads."""
    definitions = file.model.tables
    if file.layer is Layer.BV:
        definitions = sorted(
            definitions, key=lambda one: _BUSINESS_ORDER.get(one.table_type, len(TABLE_TYPES))
        )
    for definition in definitions:
        if definition.name and type(definition) not in _LOADS_NOTHING:
            yield definition, definition.name, definition.table_name, definition.table_type
            if type(definition) is Satellite and definition.status_tracking_enabled:
                name = definition.status_table_name or f"sts_{definition.parent_name}"
                yield definition, name, name, STATUS_TABLE


class TableIndex:
    """A model's tables are made only when one of them is found."""

    def __init__(
        self, files: Iterable[AnyModelFile], tables_in: Callable[[AnyModelFile], list[Table]]
    ) -> None:
        self._tables_in = tables_in
        self._places: dict[str, list[tuple[AnyModelFile, int]]] = {}
        for file in files:
            for position, (_, _, physical, _) in enumerate(loaded_tables(file)):
                self._places.setdefault(physical.lower(), []).append((file, position))

    def named(self, name: str) -> list[Table]:
        return [self._tables_in(file)[position] for file, position in self._places.get(name, ())]

    def at(self, address: Address) -> list[Table]:
        """A model that names no database can only be matched by the table's name."""
        return [
            table
            for table in self.named(address.table)
            if table.address and (table.address == address or not (table.address.server and address.server))
        ]
