"""Finds Data Vault tables by name, through linked tables and other models."""

from typing import NamedTuple, TypeVar

from hop_lineage_provider.hop.model_files import VaultFile
from hop_lineage_provider.hop.vault_model import Hub, Link, LinkedTable, Satellite, VaultTable
from hop_lineage_provider.lineage.index import Table
from hop_lineage_provider.lineage.resolver import Resolver, TableJob

V = TypeVar("V", bound=VaultTable)


class Found(NamedTuple):
    table: Table
    #: The linked table through which it was reached.
    pointer: LinkedTable | None = None


def hub_hash_name(name: str, hub: Found | None) -> str:
    """What a link calls its column for the hub that it knows as `name`."""
    if hub is None:
        return f"{name}_hk"
    if hub.pointer and hub.pointer.hash_key_field_name:
        return hub.pointer.hash_key_field_name
    if hub.pointer and hub.pointer.name.lower() != hub.table.name.lower():
        role = hub.pointer.name
        return f"{role[4:] if role.lower().startswith('hub_') else role}_hk"
    return str(hub.table.definition.hash_name)


class VaultLookup:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver

    def find(self, reader: TableJob | None, file: VaultFile, name: str, kind: type[V]) -> Found | None:
        """A linked table is followed one step, as Hop does."""
        definition = pointer = file.model.by_name.get(name.lower())
        if isinstance(pointer, LinkedTable):
            path = pointer.referenced_model_filename
            target = self._resolver.open_referenced(reader, path, file, ".hdv") if path else file
            if target is None:
                return None
            file, definition = target, target.model.by_name.get(pointer.referenced_table_name.lower())
        if not isinstance(definition, kind) or isinstance(definition, LinkedTable):
            return None
        return Found(
            self._resolver.index.table_of(file, definition),
            pointer if isinstance(pointer, LinkedTable) else None,
        )

    def parent(self, satellite: Table, reader: TableJob | None = None) -> Found | None:
        definition: Satellite = satellite.definition
        kind: type[VaultTable] = Link if definition.link else Hub
        return self.find(reader, satellite.file, definition.parent_name, kind)

    def record_source_name(self, satellite: Table) -> str:
        parent = self.parent(satellite)
        return (parent and parent.table.definition.record_source_field_name) or str(
            satellite.file.config.record_source_field
        )
