"""Finds the tables that a Data Vault or Business Vault model refers to by name."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.hop.models.business import BusinessVaultTable
from hop_lineage_provider.hop.models.common import VaultConfiguration
from hop_lineage_provider.hop.models.files import AnyModelFile, BusinessFile, VaultFile
from hop_lineage_provider.hop.models.vault import Hub, Link, LinkedTable, Satellite, VaultTable
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.models.index import ModelIndex, Table
from hop_lineage_provider.lineage.models.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.relation import Knowledge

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
            target = self._resolver.open_referenced(reader, path, file.path, ".hdv") if path else file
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


B = TypeVar("B", bound=BusinessVaultTable)

_SUFFIXES = (".hdv", ".hbv")


class BusinessLookup(VaultLookup):
    def __init__(self, resolver: Resolver) -> None:
        super().__init__(resolver)
        self._visible: dict[BusinessFile, list[VaultFile]] = {}

    def vault_models(self, reader: TableJob) -> list[VaultFile]:
        """The default model first, then those that the references name."""
        file: BusinessFile = reader.table.file
        if file in self._visible:
            return self._visible[file]
        named = (
            file.model.data_vault_model_path,
            *(r.referenced_model_filename for r in file.model.vault_references),
        )
        paths = [path for path in dict.fromkeys(named) if path]
        found = [
            model
            for path in paths
            if (model := self._resolver.open_referenced(reader, path, file.path, ".hdv"))
        ]
        # A missing model is looked for again, so that each table that needs it gets the warning.
        if len(found) == len(paths):
            self._visible[file] = found
        return found

    def vault_table(self, reader: TableJob, name: str) -> Table | None:
        return self._first(reader, self.vault_models(reader), name)

    def required(self, reader: TableJob, name: str) -> Table | None:
        """A Data Vault table that the reader cannot do without, with its columns filled in."""
        if found := self.vault_table(reader, name):
            return self._resolver.derived(found)
        reader.warn("UNKNOWN_TABLE", f"it reads {name}, which its Data Vault models do not define", name)
        reader.output.knowledge = Knowledge.PARTIAL
        return None

    def vault_config(self, reader: TableJob) -> VaultConfiguration:
        """The first Data Vault model's."""
        for file in self.vault_models(reader):
            return file.config
        return VaultConfiguration.model_construct(load_date_field=reader.config.load_date_field_fallback)

    def vault_database(self, reader: TableJob) -> Database:
        connection = self.vault_config(reader).target_database or reader.config.target_database
        return self._resolver.database(connection)

    def hash_type(self, reader: TableJob) -> str:
        return "Binary" if self.vault_config(reader).hash_key_data_type == "BINARY" else "String"

    def sibling(self, reader: TableJob, name: str, kind: type[B]) -> B | None:
        """A definition in the reader's own file, by its logical name."""
        siblings = (one for one in reader.table.file.model.tables if isinstance(one, kind))
        return next((one for one in siblings if one.name.lower() == name.lower()), None)

    def ref(self, reader: TableJob, name: str, model: str | None = None) -> Table | None:
        if model is not None:
            return self._first(reader, self._models_called(reader, model), name)
        return (
            self._first(reader, [reader.table.file], name)
            or self.vault_table(reader, name)
            or self._first(reader, self._referenced_business_models(reader, name), name)
            or self._in_folder(reader, reader.table.file.path.parent, name)
            or self._in_folder(reader, self._resolver.project.home / "models", name)
        )

    def _first(self, reader: TableJob, files: Iterable[AnyModelFile], name: str) -> Table | None:
        for file in files:
            table = self._resolver.index.names_in(file).get(name.lower())
            if table is None and file.path.suffix.lower() == ".hdv":
                linked = self.find(reader, file, name, VaultTable)
                table = linked.table if linked else None
            if table and table != reader.table:
                return table
        return None

    def _referenced_business_models(self, reader: TableJob, name: str) -> Iterator[AnyModelFile]:
        for reference in reader.table.file.model.business_references:
            path = reference.referenced_model_filename
            if path and reference.bv_table_name.lower() == name.lower():
                yield from filter(None, [self._resolver.open_referenced(reader, path, reader.path, ".hbv")])

    def _models_called(self, reader: TableJob, model: str) -> Iterator[AnyModelFile]:
        """In Hop's order. The chosen models stand in for those that Hop has registered in its catalog."""
        stem = model.lower()
        if reader.table.file.path.stem.lower() == stem:
            yield reader.table.file
        yield from (file for file in self.vault_models(reader) if file.path.stem.lower() == stem)
        yield from (
            file
            for file in self._resolver.ask(ModelIndex.chosen_models, stem)
            if file.path.suffix.lower() in _SUFFIXES
        )
        project = self._resolver.project
        base = model[:-4] if stem.endswith(_SUFFIXES) else model
        for folder in (reader.table.file.path.parent, project.home, project.home / "models"):
            for suffix in sorted(_SUFFIXES, key=lambda suffix: not stem.endswith(suffix)):
                if (
                    "${" not in project.variables.expand(base)
                    and (path := project.path(base + suffix, folder)).is_file()
                ):
                    yield from filter(None, [self._resolver.ask(ModelIndex.model, path)])
        namesakes = (path for path in project.files(*_SUFFIXES) if path.stem.lower() == stem)
        yield from filter(None, (self._resolver.ask(ModelIndex.model, path) for path in namesakes))

    def _in_folder(self, reader: TableJob, folder: AnyPath, name: str) -> Table | None:
        found = self._resolver.ask(ModelIndex.tables_in_folder, folder, name.lower())
        return next((table for table in found if table != reader.table), None)
