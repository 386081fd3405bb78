"""Everything that a table's rule may look up: other tables, feeds, databases and models."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from hop_lineage_provider.core.dataset import Elsewhere
from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Layer, Namespaces, NodeKey, dataset_key
from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.business_model import SqlTable
from hop_lineage_provider.hop.catalog import Catalog
from hop_lineage_provider.hop.model import ModelTable
from hop_lineage_provider.hop.model_files import LOADED_SUFFIXES, AnyModelFile, ModelFiles, Selection
from hop_lineage_provider.lineage.broken_files import BrokenFiles
from hop_lineage_provider.lineage.databases import Address, Database, Databases
from hop_lineage_provider.lineage.feeds import Feed, Feeds
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, rows_of
from hop_lineage_provider.lineage.sql.parsing import TableName
from hop_lineage_provider.lineage.table import Progress, Table
from hop_lineage_provider.lineage.table_index import TableIndex, loaded_tables

_NAMESPACE_BY_LAYER = {Layer.DV: "data-vault", Layer.BV: "business-vault", Layer.DM: "dimensional"}


class Rules(Protocol):
    def needs(self, table: Table) -> Iterable[Table]:
        """Tables worth deriving first. Only a hint: it keeps long chains off the call stack."""

    def fill(self, table: Table) -> None: ...


class Warehouse:
    def __init__(
        self,
        models: ModelFiles,
        selection: Selection,
        namespaces: Namespaces,
        settled: Mapping[NodeKey, Job] | None = None,
    ) -> None:
        """:param settled: Jobs from an earlier derivation whose tables are known not to have changed."""
        self._settled = settled or {}
        self._uses: set[tuple[AnyModelFile, AnyModelFile]] = set()
        self.models = models
        self.project = models.project
        self.selection = selection
        self.only_group = selection.group
        self.namespaces = namespaces
        self.databases = Databases(self.project)
        self.warnings: list[LineageWarning] = list(self.project.warnings)
        self.broken = BrokenFiles(self.project, self.warnings)
        self.broken.models(*selection.errors)
        self.feeds = Feeds(models, self.databases, namespaces.dataset, self.broken)
        self.rules: dict[Layer, Rules] = {}
        #: Gives the rows of a table that is really a model's object, offered by a service.
        self.served_rows: Callable[[Table, Database, TableName], Rows | None] = lambda *_: None
        self._chosen = set(selection.files)
        self._tables: dict[AnyModelFile, list[Table]] = {}
        self._by_definition: dict[int, Table] = {}
        self._outside: dict[Address, Relation] = {}
        self._rows: dict[tuple[Relation, ...], Rows] = {}
        self._chosen_index = TableIndex(selection.files, self.tables_in)

    def tables_in(self, file: AnyModelFile) -> list[Table]:
        if file not in self._tables:
            tables = self._tables[file] = [self._new_table(file, *loaded) for loaded in loaded_tables(file)]
            # A satellite comes before its status table, which shares its definition.
            self._by_definition.update({id(table.definition): table for table in reversed(tables)})
        return self._tables[file]

    def table_of(self, file: AnyModelFile, definition: ModelTable) -> Table:
        self.tables_in(file)
        return self._by_definition[id(definition)]

    def derived(self, table: Table) -> Table:
        """The table with its columns filled in, unless it is itself waiting for the caller."""
        pending = [table] if table.progress is Progress.NEW else []
        while pending:
            top = pending[-1]
            if top.progress is Progress.NEW and (job := self._settled_job(top)):
                top.relation.columns = {column.name.lower(): column for column in job.outputs[0].columns}
                top.relation.knowledge, top.progress = Knowledge.WHOLE, Progress.DONE
            if top.progress is Progress.NEW:
                top.progress = Progress.STARTED
                pending += [
                    need for need in self.rules[top.file.layer].needs(top) if need.progress is Progress.NEW
                ]
                continue
            if pending.pop().progress is Progress.STARTED:
                top.relation.knowledge = Knowledge.WHOLE
                self.rules[top.file.layer].fill(top)
                _warn_of_unknown_parts(top)
                top.progress = Progress.DONE
        return table

    def note_use(self, user: AnyModelFile, used: AnyModelFile) -> None:
        self._uses.add((user, used))

    def uses(self) -> frozenset[tuple[str, str]]:
        paths = {file: self.project.portable(file.path) for pair in self._uses for file in pair}
        return frozenset((paths[user], paths[used]) for user, used in self._uses if user is not used)

    def rows_of_table(self, reader: Table, table: Table) -> Rows:
        """Where several models load the table, a column comes from each that has it."""
        loaders = [table, *self._other_loaders(reader, table)]
        for loader in loaders:
            self.note_use(reader.file, loader.file)
        done = [one.relation for one in loaders if self.derived(one).progress is Progress.DONE]
        if table.progress is Progress.DONE:
            return self.rows(*done)
        # A cycle: take the reader's word for the columns, which are checked once both tables are done.
        unchecked = Unlisted(table.name, lambda name: Field(name, (Origin(table.relation, name),)))
        return Rows(relations=(table.relation,), unlisted=(unchecked,))

    def _other_loaders(self, reader: Table, table: Table) -> list[Table]:
        """Those among the chosen models. One that is not only gets a mention in the warning."""
        if table.address is None or reader.address == table.address:
            return []
        indexes = (self._chosen_index, self._sibling_groups_index)
        found = (one for index in indexes for one in index.named(table.address.table))
        others = [one for one in found if one.address == table.address and one.file is not table.file]
        if others:
            files = ", ".join(sorted({one.file_name for one in (table, *others)}))
            reader.warn("DUPLICATE_TABLE", f"it reads {table.relation.key.name}, which each of {files} loads")
        return [one for one in others if one.file in self._chosen]

    def rows(self, *relations: Relation) -> Rows:
        if relations not in self._rows:
            self._rows[relations] = rows_of(relations, stored_names=True)
        return self._rows[relations]

    def catalog_for(self, file: AnyModelFile) -> Catalog:
        group = self.selection.groups.get(file)
        return self.project.catalog(
            group.data_catalog_connection if group else None, file.config.data_catalog_connection
        )

    def feed(
        self, reader: Table, name: str, catalog: Catalog | None = None, namespace: str | None = None
    ) -> Feed:
        feed = self.feeds.get(catalog or reader.catalog, name, namespace)
        self.note_search_for(reader, feed)
        if feed.record is None:
            self._warn_of_missing_record(reader, feed)
        reader.read(feed.relation)
        return feed

    def note_search_for(self, reader: Table, feed: Feed) -> None:
        """An edit of any source model may change a feed that the catalog lacks."""
        for file in self.feeds.source_models if feed.definition or not feed.record else ():
            self.note_use(reader.file, file)

    def model_table_at(self, address: Address, near: AnyModelFile | None = None) -> Table | None:
        """Sought in the chosen models, then in the project's other groups."""
        found = self._chosen_index.at(address) or self._other_groups_index.at(address)
        return next((table for table in found if table.file is near), found[0]) if found else None

    def chosen_table_at(self, address: Address) -> Table | None:
        return next((t for t in self._chosen_index.named(address.table) if t.address == address), None)

    def physical_rows(
        self, reader: Table, database: Database, name: TableName, *, declared: bool = False
    ) -> Rows:
        """A table that SQL reads: a model's, else the feeds that are that table, else a new dataset."""
        if (served := self.served_rows(reader, database, name)) is not None:
            return served
        address = database.address(name)
        if table := self.model_table_at(address, reader.file):
            return self.rows_of_table(reader, table)
        if feeds := self.feeds.at(reader.catalog, address):
            return self.rows(*(feed.relation for feed in feeds))
        if not declared:
            namesakes = self._chosen_index.named(address.table)
            other = (
                f" (the one in {namesakes[0].file_name} is in another database or schema)"
                if namesakes
                else ""
            )
            reader.warn("UNKNOWN_TABLE", f"it reads {name}, which no model or feed defines{other}", str(name))
        return self.rows(self.outside_table(database, name))

    def outside_table(self, database: Database, name: TableName) -> Relation:
        address = database.address(name)
        if address not in self._outside:
            key = dataset_key(self.namespaces.dataset or database.connection or "staging", str(name))
            self._outside[address] = Relation(key, Knowledge.PARTIAL, database.location(name))
        return self._outside[address]

    def open_referenced(
        self, reader: Table | None, path: str, referrer: AnyModelFile, suffix: str
    ) -> AnyModelFile | None:
        """A missing file is doubt about the tables that point to it; a broken one, about everything."""
        try:
            file = self.models.referenced(path, referrer, suffix)
        except InputError as error:
            absent = error.code in ("FILE_NOT_FOUND", "UNRESOLVED_VARIABLE")
            if not absent:
                if not isinstance(error, FileError):
                    raise
                self.broken.models(error)
            if reader:
                state = "is not there" if absent else "cannot be read"
                reader.warn(
                    "MODEL_NOT_FOUND", f"it needs the model {self.project.relative(path)}, which {state}"
                )
            return None
        self.note_use(reader.file if reader else referrer, file)
        return file

    def open(self, path: AnyPath) -> AnyModelFile | None:
        """A model that is needed. None if it is broken."""
        try:
            return self.models.open(path)
        except FileError as error:
            self.broken.models(error)
            return None

    def readable(self, paths: Iterable[str]) -> Iterator[AnyModelFile]:
        """Models that are only being searched."""
        chosen_but_broken = set(map(str, self.selection.errors))
        for path in dict.fromkeys(paths):
            try:
                yield from self.models.open_all([self.models.listed_path(path)])
            except InputError as error:
                if str(error) not in chosen_but_broken:
                    self.broken.passed_over(error)

    @cached_property
    def _other_groups_index(self) -> TableIndex:
        groups = self.project.metadata.groups()
        listed = [path for group in groups for path in group.model_paths]
        files = self.readable(listed if groups else map(str, self.project.files(*LOADED_SUFFIXES)))
        return TableIndex((file for file in files if file not in self._chosen), self.tables_in)

    @cached_property
    def _sibling_groups_index(self) -> TableIndex:
        """The other groups, where one was chosen. Nothing is needed from them, so faults pass unsaid."""
        files: dict[AnyModelFile, None] = {}
        for group in self.project.metadata.groups() if self.only_group else ():
            if self.only_group and group.name != self.only_group.name:
                with suppress(InputError):
                    files.update(dict.fromkeys(self.models.select(group.name).files))
        return TableIndex((file for file in files if file not in self._chosen), self.tables_in)

    def _settled_job(self, table: Table) -> Job | None:
        """Another model may load a table of the same name."""
        job = self._settled.get(table.relation.key)
        path = job.identity.model_filename if job and job.identity else None
        return job if path and path == self.project.portable(table.file.path) else None

    def _new_table(
        self, file: AnyModelFile, definition: ModelTable, name: str, stored_as: str, table_type: str
    ) -> Table:
        physical = TableName(
            stored_as, (definition.schema_name or "") if isinstance(definition, SqlTable) else ""
        )
        database = self.databases[file.config.target_database]
        catalog = self.catalog_for(file)
        namespace = self.namespaces.dataset or database.connection or _NAMESPACE_BY_LAYER[file.layer]
        relation = Relation(
            dataset_key(namespace, ".".join(filter(None, (physical.schema, physical.name)))),
            Knowledge.PARTIAL,
            database.location(physical, catalog.name),
        )
        file_name = self.project.relative(file.path)
        if file not in self._chosen:
            relation.elsewhere = Elsewhere(file.layer, file_name, table_type)
        table = Table(
            file, file_name, definition, name, table_type, relation, catalog, database.address(physical)
        )
        table.warnings += file.warnings
        return table

    def _warn_of_missing_record(self, reader: Table, feed: Feed) -> None:
        catalog = feed.catalog
        file = catalog.file_of(feed.namespace, feed.name)
        if catalog.has(self.project.feed_namespace):
            readable = "readable " if file.is_file() else ""
            cause = f"its feed {feed.name} has no {readable}{self.project.relative(file)}"
            reader.warn("MISSING_CATALOG_RECORD", cause)
            return
        # One and the same warning for every table, so that it is shown once.
        folder = self.project.relative(file.parent)
        message = (
            f"There are no catalog records in {folder}. Feeds have no location, only the fields that the "
            "models mention, and nothing behind them. If they are filed under another key, give that "
            "as the project key."
        )
        reader.warnings.append(LineageWarning("NO_CATALOG", message, folder))


def _warn_of_unknown_parts(table: Table) -> None:
    """A later release of Data Hopper EDW wrote them. The table may then have any column that is read."""
    definition: ModelTable = table.definition
    if definition.unknown_type:
        cause = f"we do not know its type, {table.table_type}, so its columns and inputs may be missing"
        table.warn("UNKNOWN_TYPE", cause)
    else:
        table.warn_of_unread(definition)
    if definition.unknown_type or definition.unread:
        table.relation.knowledge = Knowledge.PARTIAL
