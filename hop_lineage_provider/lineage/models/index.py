"""Finds a project's model files, tables and feeds. It knows their definitions, but not their lineage."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeVar, cast

from hop_lineage_provider.core.dataset import Elsewhere
from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.names import Layer, Namespaces, dataset_key
from hop_lineage_provider.hop.models.business import TABLE_TYPES, SourceCalendar, SourceQuery, SqlTable
from hop_lineage_provider.hop.models.common import ModelTable
from hop_lineage_provider.hop.models.dimensional import DimensionAlias, RangeDimension
from hop_lineage_provider.hop.models.files import LOADED_SUFFIXES, AnyModelFile, ModelFiles, Selection
from hop_lineage_provider.hop.models.vault import LinkedTable, Satellite
from hop_lineage_provider.hop.pipelines.files import PipelineFiles
from hop_lineage_provider.hop.project.catalog import Catalog
from hop_lineage_provider.lineage.databases import Database, Databases
from hop_lineage_provider.lineage.derived import Part, fact
from hop_lineage_provider.lineage.models.feeds import BrokenFiles, Feed, Feeds
from hop_lineage_provider.lineage.relation import Address, Knowledge, Relation
from hop_lineage_provider.lineage.sql.parsing import TableName
from hop_lineage_provider.lineage.sql.templates import TemplateRenderer

T = TypeVar("T")

STATUS_TABLE = "STATUS_TRACKING"

_NAMESPACE_BY_LAYER = {Layer.DV: "data-vault", Layer.BV: "business-vault", Layer.DM: "dimensional"}
_LOADS_NOTHING = frozenset({LinkedTable, DimensionAlias, RangeDimension, SourceQuery, SourceCalendar})
_BUSINESS_ORDER = {table_type: position for position, table_type in enumerate(TABLE_TYPES)}


@dataclass(frozen=True, slots=True)
class Table:
    """A table that a model loads. Two are equal if they are found and named alike, whatever they hold."""

    #: The file's path as messages show it.
    file_name: str
    #: Among the file's loaded tables.
    position: int
    name: str
    stored_name: str
    address: Address | None
    table_type: str = field(compare=False)
    file: AnyModelFile = field(compare=False)
    definition: Any = field(compare=False)
    catalog: Catalog = field(compare=False)
    #: Without columns, unless the table comes from `Resolver.derived`.
    relation: Relation = field(compare=False)

    @property
    def integration_mode(self) -> str:
        if getattr(self.file.config, "read_only_existing_vault", False):
            return "EXTERNAL_READ"
        return getattr(self.definition, "integration_mode", "HOP_MANAGED")


_ByName = dict[str, list[Table]]


class ModelIndex:
    """Rules ask it through a `Resolver`, which records what they ask.

    :param part: Where only some units are derived. The other chosen models are opened as they are needed.
    """

    def __init__(
        self, models: ModelFiles, selection: Selection, namespaces: Namespaces, part: Part | None = None
    ) -> None:
        self.models = models
        self.project = models.project
        self.selection = selection
        self.namespaces = namespaces
        self.part = part
        self.name_of = cache(lambda file: self.project.relative(file.path))
        groups = selection.groups
        #: The names of all the chosen models in load order, each with its group.
        self.chosen: dict[str, str | None] = (
            part.basis.models
            if part
            else {self.name_of(one): groups[one].name if one in groups else None for one in selection.files}
        )
        names = set(self.chosen.values()) - {None}
        self.only_group = names.pop() if len(names) == 1 else None
        self.databases = Databases(self.project)
        self.broken = BrokenFiles(self.project)
        self.broken.models(*selection.errors)
        self.feeds = Feeds(models, self.databases, namespaces.dataset, self.broken)
        self.pipeline_files = PipelineFiles(self.project)
        #: Beside models, doubts about pipelines fail strict mode only if the settings name the pipelines.
        self.advisory = True if self.chosen and not selection.pipelines.named else None
        #: False once a look-up has raised. Nothing then records what its asker depends on.
        self.answered_all = True
        self._tables: dict[AnyModelFile, list[Table]] = {}
        self._by_definition: dict[AnyModelFile, dict[int, Table]] = {}
        self._by_name: dict[AnyModelFile, dict[str, Table]] = {}
        self._by_folder: dict[AnyPath, dict[str, list[AnyModelFile]]] = {}
        self._renderers: dict[str, TemplateRenderer] = {}
        self._answers: dict[Hashable, object] = {}

    @property
    def other_models(self) -> list[AnyModelFile]:
        """Those outside the chosen ones whose tables were looked at."""
        return [file for file in self._tables if self.name_of(file) not in self.chosen]

    @property
    def is_repeatable(self) -> bool:
        """False if a template met a limit of this machine, which the next try may not meet."""
        return not any(renderer.interrupted for renderer in self._renderers.values())

    def answer(self, method: Callable[..., T], *arguments: Hashable) -> T:
        """Calls one of the methods below, once for each set of arguments."""
        question = method, arguments
        if question not in self._answers:
            try:
                self._answers[question] = method(self, *arguments)
            except Exception:
                self.answered_all = False
                raise
        return cast(T, self._answers[question])

    def tables_in(self, file: AnyModelFile) -> list[Table]:
        """Those that the model really loads, in load order."""
        if file not in self._tables:
            self._tables[file] = list(self._loaded_tables(file))
        return self._tables[file]

    def table_of(self, file: AnyModelFile, definition: ModelTable) -> Table:
        if file not in self._by_definition:
            # A satellite comes before its status table, which shares its definition.
            self._by_definition[file] = {id(one.definition): one for one in reversed(self.tables_in(file))}
        return self._by_definition[file][id(definition)]

    def names_in(self, file: AnyModelFile) -> dict[str, Table]:
        """By lower-case logical name, and else by physical name."""
        if file not in self._by_name:
            tables = self.tables_in(file)[::-1]
            self._by_name[file] = {table.stored_name.lower(): table for table in tables}
            self._by_name[file].update({table.name.lower(): table for table in tables})
        return self._by_name[file]

    def group_name(self, file: AnyModelFile) -> str | None:
        return self.chosen.get(self.name_of(file)) or self.only_group

    def known_columns(self, table: Table) -> Relation | None:
        """Of a table that need not be derived again."""
        if self.part is None or table.file_name in self.part.units or table.file_name not in self.chosen:
            return None
        known = self.part.settled(table.relation)
        return known if known and known.is_defined else None

    def database(self, connection: str | None) -> Database:
        return self.databases[connection]

    def renderer(self, library_names: str) -> TemplateRenderer:
        """With the macro libraries of these comma-separated names, or with all that are enabled."""
        if library_names not in self._renderers:
            names = {name.strip().lower() for name in library_names.split(",")} - {""}
            enabled = (one for one in self.project.metadata.macro_libraries() if one.enabled)
            libraries = [one for one in enabled if not names or one.name.lower() in names]
            self._renderers[library_names] = TemplateRenderer(libraries, self.project.shown_variable)
        return self._renderers[library_names]

    def feed(self, catalog: Catalog, name: str, namespace: str | None = None) -> Feed:
        return self.feeds.get(catalog, name, namespace)

    def feeds_at(self, catalog: Catalog, address: Address) -> list[Feed]:
        return self.feeds.at(catalog, address)

    def namesakes(self, address: Address) -> list[Table]:
        """The chosen models' tables of that physical name, in any database."""
        tables = (table for file in self._chosen_with(address.table) for table in self.tables_in(file))
        return [table for table in tables if table.stored_name.lower() == address.table]

    def tables_at(self, address: Address) -> list[Table]:
        """Sought in the chosen models, then in the project's other groups."""
        chosen = _at(self.namesakes(address), address)
        return chosen or _at(self._other_groups_tables.get(address.table, ()), address)

    def loaders_of(self, address: Address) -> list[Table]:
        """In the chosen models and the other groups alike."""
        found = (*self.namesakes(address), *self._sibling_groups_tables.get(address.table, ()))
        return [table for table in found if table.address == address]

    def tables_in_folder(self, folder: AnyPath, name: str) -> list[Table]:
        """Those of the folder's Business Vault models that have this lower-case name."""
        if folder not in self._by_folder:
            found = self._by_folder[folder] = {}
            for file in self._unchosen(map(str, self.project.watched_folder(folder).glob("*.hbv"))):
                for known_as in self.names_in(file):
                    found.setdefault(known_as, []).append(file)
        chosen = (
            one for one in self._chosen_with(name) if one.path.match("*.hbv") and one.path.parent == folder
        )
        files = sorted((*chosen, *self._by_folder[folder].get(name, ())), key=lambda file: str(file.path))
        return [self.names_in(file)[name] for file in files]

    def chosen_models(self, stem: str) -> list[AnyModelFile]:
        return [self.models.open_named(name) for name in self._chosen_by_stem.get(stem, ())]

    def model(self, path: AnyPath) -> AnyModelFile | None:
        """A model that is needed. None if it is broken."""
        try:
            return self.models.open(path)
        except FileError as error:
            self.broken.models(error)
            return None

    def referenced_model(self, path: str, referrer: AnyPath, suffix: str) -> AnyModelFile | str:
        """The model that another points to, or what is the matter with it."""
        try:
            return self.models.referenced(path, referrer, suffix)
        except InputError as error:
            if error.code in ("FILE_NOT_FOUND", "UNRESOLVED_VARIABLE"):
                return "is not there"
            if not isinstance(error, FileError):
                raise
            self.broken.models(error)
            return "cannot be read"

    def opened(self, name: str) -> str:
        """A file that a pipeline opened or looked for, under the name that it has on the disk."""
        return self.project.relative(self.pipeline_files.path(name))

    def pipeline_file(self, text: str, referrer: AnyPath) -> str | None:
        """The path in the project of a pipeline that a model or a feed names. None if it is not there."""
        with suppress(InputError):
            if text and (path := self.models.locate(text, referrer)).is_file():
                return self.project.relative(path)
        return None

    @cached_property
    def catalogs(self) -> list[Catalog]:
        """Those of the chosen models."""
        if self.part:
            return [self.project.catalog(name) for name in self.part.basis.catalogs]
        return list({table.catalog: None for file in self.selection.files for table in self.tables_in(file)})

    @cached_property
    def catalog(self) -> Catalog:
        """The one in which a pipeline's tables are sought: that of the first model."""
        try:
            return self.catalogs[0] if self.catalogs else self.project.catalog()
        except InputError as error:
            self.broken.catalog(error)
            return self.project.catalog_in("", self.project.home / "catalog-data")

    def _chosen_with(self, name: str) -> list[AnyModelFile]:
        """The chosen models that have a table of this lower-case name, in load order."""
        files = self._selected_by_name.get(name, [])
        if self.part and (others := self.part.givers(fact("name", name))):
            files = [*files, *map(self.models.open_named, others)]
            files.sort(key=lambda file: self._places[self.name_of(file)])
        return files

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.chosen)}

    @cached_property
    def _selected_by_name(self) -> dict[str, list[AnyModelFile]]:
        found: dict[str, list[AnyModelFile]] = {}
        for file in self.selection.files:
            for name in self.names_in(file):
                found.setdefault(name, []).append(file)
        return found

    @cached_property
    def _chosen_by_stem(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.chosen:
            found.setdefault(name.rpartition("/")[2].rpartition(".")[0].lower(), []).append(name)
        return found

    @cached_property
    def _other_groups_tables(self) -> _ByName:
        groups = self.project.metadata.groups()
        listed = [path for group in groups for path in group.model_paths]
        return self._by_stored_name(
            self._unchosen(listed if groups else map(str, self.project.files(*LOADED_SUFFIXES)))
        )

    @cached_property
    def _sibling_groups_tables(self) -> _ByName:
        """The other groups, where one was chosen. Nothing is needed from them, so faults pass unsaid."""
        files: dict[AnyModelFile, None] = {}
        for group in self.project.metadata.groups() if self.only_group else ():
            if group.name != self.only_group:
                with suppress(InputError):
                    files.update(dict.fromkeys(self.models.select(group.name).files))
        return self._by_stored_name(file for file in files if self.name_of(file) not in self.chosen)

    def _by_stored_name(self, files: Iterable[AnyModelFile]) -> _ByName:
        found: _ByName = {}
        for table in (table for file in files for table in self.tables_in(file)):
            found.setdefault(table.stored_name.lower(), []).append(table)
        return found

    def _unchosen(self, paths: Iterable[str]) -> Iterator[AnyModelFile]:
        """Those of these models that are not chosen, and are only being searched."""
        chosen_but_broken = set(map(str, self.selection.errors))
        for path in dict.fromkeys(paths):
            if self.project.relative(path).removeprefix("${PROJECT_HOME}/") in self.chosen:
                continue
            try:
                if self.project.relative(found := self.models.listed_path(path)) not in self.chosen:
                    yield from self.models.open_all([found])
            except InputError as error:
                if str(error) not in chosen_but_broken:
                    self.broken.passed_over(error)

    def _loaded_tables(self, file: AnyModelFile) -> Iterator[Table]:
        file_name = self.name_of(file)
        group = self.project.metadata.group(name) if (name := self.chosen.get(file_name)) else None
        catalog = self.project.catalog(
            group.data_catalog_connection if group else None, file.config.data_catalog_connection
        )
        database = self.databases[file.config.target_database]
        namespace = self.namespaces.dataset or database.connection or _NAMESPACE_BY_LAYER[file.layer]
        for position, (definition, name, stored, kind) in enumerate(_loaded_definitions(file)):
            schema = (definition.schema_name or "") if isinstance(definition, SqlTable) else ""
            address = database.address(TableName(stored, schema))
            relation = Relation(
                dataset_key(namespace, f"{schema}.{stored}" if schema else stored),
                Knowledge.PARTIAL,
                database.location(TableName(stored, schema), catalog.name),
                elsewhere=None if file_name in self.chosen else Elsewhere(file.layer, file_name, kind),
                address=address,
                id=(file_name, position),
            )
            yield Table(file_name, position, name, stored, address, kind, file, definition, catalog, relation)


def _loaded_definitions(file: AnyModelFile) -> Iterator[tuple[ModelTable, str, str, str]]:
    """Each with the logical name, the physical name and the type of its table."""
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


def _at(tables: Iterable[Table], address: Address) -> list[Table]:
    """A model that names no database can only be matched by the table's name."""
    return [
        table
        for table in tables
        if table.address and (table.address == address or not (table.address.server and address.server))
    ]
