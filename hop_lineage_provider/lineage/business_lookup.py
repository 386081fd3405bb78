"""Finds what a Business Vault model refers to: its Data Vault tables, and the target of a `ref()`."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.hop.business_model import BusinessVaultTable
from hop_lineage_provider.hop.configurations import VaultConfiguration
from hop_lineage_provider.hop.model_files import AnyModelFile, BusinessFile, VaultFile
from hop_lineage_provider.hop.vault_model import VaultTable
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.index import ModelIndex, Table
from hop_lineage_provider.lineage.relation import Knowledge
from hop_lineage_provider.lineage.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.vault_lookup import VaultLookup

B = TypeVar("B", bound=BusinessVaultTable)

_SUFFIXES = (".hdv", ".hbv")


class BusinessLookup:
    def __init__(self, resolver: Resolver, vault: VaultLookup) -> None:
        self._resolver = resolver
        self._vault = vault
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
            model for path in paths if (model := self._resolver.open_referenced(reader, path, file, ".hdv"))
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
        return self._resolver.databases[connection]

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
                linked = self._vault.find(reader, file, name, VaultTable)
                table = linked.table if linked else None
            if table and table != reader.table:
                return table
        return None

    def _referenced_business_models(self, reader: TableJob, name: str) -> Iterator[AnyModelFile]:
        for reference in reader.table.file.model.business_references:
            path = reference.referenced_model_filename
            if path and reference.bv_table_name.lower() == name.lower():
                yield from filter(
                    None, [self._resolver.open_referenced(reader, path, reader.table.file, ".hbv")]
                )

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
