"""What a model table's rule works with: the job that it fills in, and the resolver for all that it reads."""

from collections.abc import Callable, Hashable
from typing import Protocol, TypeVar

from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.job import HopIdentity
from hop_lineage_provider.core.names import dataset_key, job_key, job_name
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.models.files import AnyModelFile
from hop_lineage_provider.hop.project.catalog import Catalog
from hop_lineage_provider.hop.xml_object import XmlObject
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.fragments import Draft, JobBuilder, Output, OutputBuilder, Subject
from hop_lineage_provider.lineage.models.feeds import Feed
from hop_lineage_provider.lineage.models.index import ModelIndex, Table
from hop_lineage_provider.lineage.relation import Address, Knowledge, Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, rows_of
from hop_lineage_provider.lineage.sql.parsing import TableName

T = TypeVar("T")


class Reader(JobBuilder):
    """A job that reads through a `Resolver`.

    :param path: Its file, from which relative paths start.
    :param address: The table that it loads, if it is a model's.
    """

    def __init__(
        self, subject: Subject, path: AnyPath, catalog: Catalog, address: Address | None = None
    ) -> None:
        super().__init__(subject)
        self.path = path
        self.catalog = catalog
        self.address = address

    def warn_of_unread(self, element: XmlObject, holder: str = "it") -> None:
        if element.unread:
            cause = (
                f"{holder} has {', '.join(element.unread)}, which we do not know and may change its columns"
            )
            self.warn("UNKNOWN_ELEMENT", cause)


class TableJob(Reader):
    """The job that loads one model table, while its rule fills it in."""

    def __init__(self, table: Table) -> None:
        super().__init__(
            Subject(table.file_name, "table", table.name), table.file.path, table.catalog, table.address
        )
        self.table = table
        self.config = table.file.config
        self.output = OutputBuilder(table.relation, Knowledge.WHOLE)

    def add_load_cycle(self) -> None:
        if self.config.store_load_cycle_id:
            self.output.add(self.config.load_cycle_id_field, "Integer", expression="the load cycle")

    def read_rows(self, rows: Rows) -> None:
        self.read(*rows.relations)
        self.refer_to(rows.referenced)
        self.output.filter_by(rows.row_origins)

    def forget_inputs(self) -> None:
        """For a table that Hop does not load: the model's mappings say nothing about it."""
        self.inputs.clear()
        self.referenced.clear()
        self.load_settings.clear()
        self.warnings[:] = [
            one for one in self.warnings if one.code in ("UNKNOWN_COLUMNS", "UNKNOWN_ELEMENT")
        ]
        self.output.origins.clear()
        self.output.columns = {k: one._replace(expression=None) for k, one in self.output.columns.items()}

    def finish(self, index: ModelIndex, output: Output) -> Draft:
        table, project, location = self.table, index.project, self.table.relation.location
        identity = HopIdentity(
            layer=table.file.layer,
            model_name=table.file.name,
            logical_name=table.name,
            physical_table_name=location.table_name if location else None,
            table_type=table.table_type,
            model_filename=project.portable(table.file.path),
            project_key=project.key,
            resource_group=index.group_name(table.file),
            catalog_connection=table.catalog.name,
            target_database=self.config.target_database,
            integration_mode=None if table.integration_mode == "HOP_MANAGED" else table.integration_mode,
        )
        name = job_name(table.file.layer, table.file.name, table.name)
        key = job_key(index.namespaces.job_namespace(project.key), name)
        return self.draft(key, [output], identity, table.definition.description)


class DerivedTables(Protocol):
    """The columns of the models' tables, derived when they are first needed."""

    index: ModelIndex

    def derived(self, table: Table) -> Table | None:
        """The table with its columns. None while it is itself waiting for the caller."""

    def settle(self, job: TableJob) -> Output:
        """Makes the job's columns, as they are now, those that its readers see."""

    def rows(self, *relations: Relation) -> Rows: ...


class Resolver:
    """Answers one unit's questions about other files, tables, feeds and connections, and records them."""

    def __init__(self, tables: DerivedTables) -> None:
        self.index = tables.index
        self.project = tables.index.project
        self.rows = tables.rows
        self.settle = tables.settle
        #: The key is a table whose columns were read, or a method of the index with its arguments.
        self.consulted: dict[Hashable, object] = {}
        #: Gives the rows of a table that is really a model's object, offered by a service.
        self.served_rows: Callable[[Reader, Database, TableName], Rows | None] = lambda *_: None
        #: Gives the rows that leave a transform of a pipeline file. None if the file cannot be read.
        self.pipeline_rows: Callable[[Reader, str, str], Rows | None] = lambda *_: None
        self._tables = tables
        self._outside: dict[tuple[Reader, Address], Relation] = {}

    def ask(self, method: Callable[..., T], *arguments: Hashable) -> T:
        """Calls a method of the index."""
        answer = self.consulted[method, *arguments] = self.index.answer(method, *arguments)
        return answer

    def database(self, connection: str | None) -> Database:
        return self.ask(ModelIndex.database, connection)

    def derived(self, table: Table) -> Table:
        """The table with its columns, unless it is itself waiting for the caller."""
        return self._done(table) or table

    def open_referenced(
        self, reader: JobBuilder | None, path: str, referrer: AnyPath, suffix: str
    ) -> AnyModelFile | None:
        """Opens the model that another points to. If that fails, the reader gets a warning."""
        file = self.ask(ModelIndex.referenced_model, path, referrer, suffix)
        if isinstance(file, str) and reader:
            reader.warn("MODEL_NOT_FOUND", f"it needs the model {self.project.relative(path)}, which {file}")
        return None if isinstance(file, str) else file

    def feed(
        self, reader: Reader, name: str, catalog: Catalog | None = None, namespace: str | None = None
    ) -> Feed:
        """Finds a feed, and makes it an input of the reader."""
        feed = self.ask(ModelIndex.feed, catalog or reader.catalog, name, namespace)
        if feed.record is None:
            self._warn_of_missing_record(reader, feed)
        reader.read(feed.relation)
        return feed

    def model_table_at(self, address: Address, near: AnyPath | None = None) -> Table | None:
        found = self.ask(ModelIndex.tables_at, address)
        return next((table for table in found if table.file.path is near), found[0]) if found else None

    def rows_of_table(self, reader: Reader, table: Table) -> Rows:
        """Where several models load the table, a column comes from each that has it."""
        loaders = [self._done(one) for one in (table, *self._other_loaders(reader, table))]
        if loaders[0]:
            return self.rows(*(one.relation for one in loaders if one))
        # A cycle: take the reader's word for the columns, which the linking pass checks.
        unchecked = Unlisted(table.name, lambda name: Field(name, (Origin(table.relation, name),)))
        return Rows(relations=(table.relation,), unlisted=(unchecked,))

    def physical_rows(
        self, reader: Reader, database: Database, name: TableName, *, declared: bool = False
    ) -> Rows:
        """A table that SQL reads: a model's, else the feeds that are that table, else a new dataset."""
        if (served := self.served_rows(reader, database, name)) is not None:
            return served
        address = database.address(name)
        if table := self.model_table_at(address, reader.path):
            return self.rows_of_table(reader, table)
        if feeds := self.ask(ModelIndex.feeds_at, reader.catalog, address):
            return self.rows(*(feed.relation for feed in feeds))
        if not declared:
            cause = f"it reads {name}, which no model or feed defines"
            for other in self.ask(ModelIndex.namesakes, address)[:1]:
                cause += f" (the one in {other.file_name} is in another database or schema)"
            reader.warn("UNKNOWN_TABLE", cause, str(name))
        return self.rows(self.outside_table(reader, database, name))

    def record_rows(self, reader: Reader, catalog: Catalog, name: str, namespace: str | None) -> Rows:
        """The rows of a catalog record, which is a feed or describes one of the warehouse's own tables."""
        feed = self.ask(ModelIndex.feed, catalog, name, namespace)
        address = feed.relation.address if feed.record and feed.record.type != "DV_SOURCE" else None
        if address and (own := self.model_table_at(address)):
            return self.rows_of_table(reader, own)
        return rows_of([self.feed(reader, name, catalog, namespace).relation])

    def outside_table(self, reader: Reader, database: Database, name: TableName) -> Relation:
        """A table that no model or feed defines, under the name that this reader first gave it."""
        address = database.address(name)
        if (reader, address) not in self._outside:
            key = dataset_key(self.index.namespaces.dataset or database.connection or "staging", str(name))
            location = database.location(name)
            self._outside[reader, address] = Relation(
                key, Knowledge.PARTIAL, location, address=address, id=address
            )
        return self._outside[reader, address]

    def _done(self, table: Table) -> Table | None:
        done = self.consulted[table] = self._tables.derived(table)
        return done

    def _other_loaders(self, reader: Reader, table: Table) -> list[Table]:
        """Those among the chosen models. One that is not only gets a mention in the warning."""
        if table.address is None or reader.address == table.address:
            return []
        others = [one for one in self.ask(ModelIndex.loaders_of, table.address) if one.file is not table.file]
        if others:
            files = ", ".join(sorted({one.file_name for one in (table, *others)}))
            reader.warn("DUPLICATE_TABLE", f"it reads {table.relation.key.name}, which each of {files} loads")
        return [one for one in others if not one.relation.elsewhere]

    def _warn_of_missing_record(self, reader: JobBuilder, feed: Feed) -> None:
        file = feed.catalog.file_of(feed.namespace, feed.name)
        if feed.catalog.has(self.project.feed_namespace):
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
