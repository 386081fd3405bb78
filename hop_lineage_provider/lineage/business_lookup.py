"""Finds what a Business Vault model refers to: its Data Vault tables, and the target of a `ref()`."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.hop.business_model import BusinessVaultTable
from hop_lineage_provider.hop.configurations import VaultConfiguration
from hop_lineage_provider.hop.model_files import AnyModelFile, BusinessFile, VaultFile
from hop_lineage_provider.hop.vault_model import VaultTable
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.relation import Knowledge
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.vault_lookup import VaultLookup
from hop_lineage_provider.lineage.warehouse import Warehouse

B = TypeVar("B", bound=BusinessVaultTable)

_SUFFIXES = (".hdv", ".hbv")


class BusinessLookup:
    def __init__(self, warehouse: Warehouse, vault: VaultLookup) -> None:
        self._warehouse = warehouse
        self._vault = vault
        self._names: dict[AnyModelFile, dict[str, Table]] = {}
        self._visible: dict[BusinessFile, list[VaultFile]] = {}
        self._folders: dict[str, dict[str, list[Table]]] = {}
        self._chosen_by_stem: dict[str, list[AnyModelFile]] = {}
        for file in warehouse.selection.files:
            self._chosen_by_stem.setdefault(file.path.stem.lower(), []).append(file)

    def vault_models(self, reader: Table) -> list[VaultFile]:
        """The default model first, then those that the references name."""
        file: BusinessFile = reader.file
        if file in self._visible:
            return self._visible[file]
        named = (
            file.model.data_vault_model_path,
            *(r.referenced_model_filename for r in file.model.vault_references),
        )
        paths = [path for path in dict.fromkeys(named) if path]
        found = [
            model for path in paths if (model := self._warehouse.open_referenced(reader, path, file, ".hdv"))
        ]
        # A missing model is looked for again, so that each table that needs it gets the warning.
        if len(found) == len(paths):
            self._visible[file] = found
        return found

    def vault_table(self, reader: Table, name: str) -> Table | None:
        return self._first(reader, self.vault_models(reader), name)

    def required(self, reader: Table, name: str) -> Table | None:
        """A Data Vault table that the reader cannot do without, with its columns filled in."""
        if found := self.vault_table(reader, name):
            return self._warehouse.derived(found)
        reader.warn("UNKNOWN_TABLE", f"it reads {name}, which its Data Vault models do not define", name)
        reader.relation.knowledge = Knowledge.PARTIAL
        return None

    def vault_config(self, reader: Table) -> VaultConfiguration:
        """The first Data Vault model's."""
        for file in self.vault_models(reader):
            return file.config
        return VaultConfiguration.model_construct(load_date_field=reader.file.config.load_date_field_fallback)

    def vault_database(self, reader: Table) -> Database:
        connection = self.vault_config(reader).target_database or reader.file.config.target_database
        return self._warehouse.databases[connection]

    def hash_type(self, reader: Table) -> str:
        return "Binary" if self.vault_config(reader).hash_key_data_type == "BINARY" else "String"

    def sibling(self, reader: Table, name: str, kind: type[B]) -> B | None:
        """A definition in the reader's own file, by its logical name."""
        siblings = (one for one in reader.file.model.tables if isinstance(one, kind))
        return next((one for one in siblings if one.name.lower() == name.lower()), None)

    def ref(self, reader: Table, name: str, model: str | None = None) -> Table | None:
        if model is not None:
            return self._first(reader, self._models_called(reader, model), name)
        return (
            self._first(reader, [reader.file], name)
            or self.vault_table(reader, name)
            or self._first(reader, self._referenced_business_models(reader, name), name)
            or self._in_folder(reader, reader.file.path.parent, name)
            or self._in_folder(reader, self._warehouse.project.home / "models", name)
        )

    def _first(self, reader: Table, files: Iterable[AnyModelFile], name: str) -> Table | None:
        for file in files:
            self._warehouse.note_use(reader.file, file)
            table = self._names_in(file).get(name.lower())
            if table is None and file.path.suffix.lower() == ".hdv":
                linked = self._vault.find(reader, file, name, VaultTable)
                table = linked.table if linked else None
            if table and table is not reader:
                return table
        return None

    def _names_in(self, file: AnyModelFile) -> dict[str, Table]:
        if file not in self._names:
            tables = self._warehouse.tables_in(file)[::-1]
            self._names[file] = {table.address.table: table for table in tables if table.address}
            self._names[file].update({table.name.lower(): table for table in tables})
        return self._names[file]

    def _referenced_business_models(self, reader: Table, name: str) -> Iterator[AnyModelFile]:
        for reference in reader.file.model.business_references:
            path = reference.referenced_model_filename
            if path and reference.bv_table_name.lower() == name.lower():
                yield from filter(None, [self._warehouse.open_referenced(reader, path, reader.file, ".hbv")])

    def _models_called(self, reader: Table, model: str) -> Iterator[AnyModelFile]:
        """In Hop's order. The chosen models stand in for those that Hop has registered in its catalog."""
        stem = model.lower()
        if reader.file.path.stem.lower() == stem:
            yield reader.file
        yield from (file for file in self.vault_models(reader) if file.path.stem.lower() == stem)
        yield from (
            file for file in self._chosen_by_stem.get(stem, ()) if file.path.suffix.lower() in _SUFFIXES
        )
        project = self._warehouse.project
        base = model[:-4] if stem.endswith(_SUFFIXES) else model
        for folder in (reader.file.path.parent, project.home, project.home / "models"):
            for suffix in sorted(_SUFFIXES, key=lambda suffix: not stem.endswith(suffix)):
                if (
                    "${" not in project.variables.expand(base)
                    and (path := project.path(base + suffix, folder)).is_file()
                ):
                    yield from filter(None, [self._warehouse.open(path)])
        namesakes = (path for path in project.files(*_SUFFIXES) if path.stem.lower() == stem)
        yield from filter(None, map(self._warehouse.open, namesakes))

    def _in_folder(self, reader: Table, folder: AnyPath, name: str) -> Table | None:
        if str(folder) not in self._folders:
            index: dict[str, list[Table]] = {}
            for file in self._warehouse.readable(map(str, sorted(folder.glob("*.hbv"), key=str))):
                for known_as, table in self._names_in(file).items():
                    index.setdefault(known_as, []).append(table)
            self._folders[str(folder)] = index
        return next(
            (table for table in self._folders[str(folder)].get(name.lower(), ()) if table is not reader), None
        )
