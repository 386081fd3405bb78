"""Feeds: the named sources that the catalog describes."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote

from hop_lineage_provider.core.dataset import Column, Location
from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.core.names import dataset_key
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.models.files import ModelFiles, SourceFile
from hop_lineage_provider.hop.models.source import BuiltSource, PipelineSource
from hop_lineage_provider.hop.project.catalog import (
    BUILT_KINDS,
    STORED_KINDS,
    Catalog,
    FeedSettings,
    IcebergTable,
    PhysicalFile,
    Record,
    RecordField,
    type_name,
)
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.databases import Databases, as_uri
from hop_lineage_provider.lineage.relation import Address, Knowledge, Relation
from hop_lineage_provider.lineage.sql.parsing import TableName


class BrokenFiles:
    """The files that a derivation could not read. It goes on without them, so that questions get answers."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._found: dict[LineageWarning, FileError | None] = {}

    @property
    def warnings(self) -> list[LineageWarning]:
        return sorted(self._found, key=str)

    @property
    def errors(self) -> list[FileError]:
        """Of the files that the chosen models need. Whoever wants the whole lineage raises these."""
        return list(filter(None, map(self._found.get, self.warnings)))

    @contextmanager
    def tolerated(self, advisory: bool | None) -> Iterator[None]:
        """What is first found broken inside is only a warning."""
        before = set(self._found)
        yield
        for warning in self._found.keys() - before:
            del self._found[warning]
            self._found[warning._replace(advisory=advisory)] = None

    def models(self, *errors: FileError) -> None:
        self._needed("MODEL_NOT_READ", "A model was not read, so its tables are missing", errors)

    def records(self, *errors: FileError) -> None:
        self._needed("RECORD_NOT_READ", "A catalog record was not read", errors)

    def catalog(self, error: InputError) -> None:
        """For the one in which only pipelines seek their tables."""
        self._found[LineageWarning("RECORD_NOT_READ", f"The catalog was not read: {error.message}")] = None

    def passed_over(self, error: InputError) -> None:
        """For a model that was only being searched: somebody else's broken file must not stop an export."""
        message = f"A model outside the chosen ones was passed over: {error.message}"
        self._found[LineageWarning("MODEL_NOT_READ", message)] = None

    def _needed(self, code: str, effect: str, errors: tuple[FileError, ...]) -> None:
        for error in errors:
            file = self._project.relative(error.file)
            self._found[
                LineageWarning(code, f"{effect}: {error.message.replace(error.file, file)}", file)
            ] = error


@dataclass(frozen=True, eq=False)
class Feed:
    name: str
    catalog: Catalog
    namespace: str
    record: Record | None
    relation: Relation
    #: What defines it where the catalog has no record. `record` is then made from this.
    definition: tuple[SourceFile, BuiltSource] | None = None
    #: A code and a cause, for each table that reads it.
    doubts: tuple[tuple[str, str], ...] = ()

    @property
    def indicator_field(self) -> str | None:
        """The field that fills a record-source column. Without one, that column is a constant."""
        return self.record.dv_source.source_indicator_field if self.record and self.record.dv_source else None


class Feeds:
    def __init__(
        self,
        models: ModelFiles,
        databases: Databases,
        dataset_namespace: str | None,
        broken: BrokenFiles,
    ) -> None:
        self._models = models
        self._project = models.project
        self._broken = broken
        self._searched: set[Catalog] = set()
        self._databases = databases
        self._dataset_namespace = dataset_namespace
        self._feeds: dict[Hashable, Feed] = {}

    def get(self, catalog: Catalog, name: str, namespace: str | None = None) -> Feed:
        namespace = namespace or self._project.feed_namespace
        key = (catalog.name, namespace, name)
        if key not in self._feeds:
            self._feeds[key] = self._describe(catalog, namespace, name)
        return self._feeds[key]

    def of(self, relation: Relation) -> Feed | None:
        return self._feeds.get(relation.id)

    def at(self, catalog: Catalog, address: Address) -> list[Feed]:
        """The feeds that are this physical table."""
        return [feed for feed in self.named(catalog, address.table) if feed.relation.address == address]

    def named(self, catalog: Catalog, table: str) -> list[Feed]:
        """The feeds over a table of this lower-case name, in any database."""
        if catalog not in self._searched:
            self._searched.add(catalog)
            self._broken.records(*catalog.errors_in(self._project.feed_namespace))
        names = catalog.names_by_table(self._project.feed_namespace, self._project.public_variables.expand)
        return [self.get(catalog, name) for name in names.get(table, ())]

    @cached_property
    def source_models(self) -> list[SourceFile]:
        files = []
        for path in self._project.files(".hsm"):
            try:
                files.append(self._models.open(path))
            except FileError as error:
                self._broken.passed_over(error)
        return files

    @cached_property
    def _definitions(self) -> dict[str, list[tuple[SourceFile, BuiltSource]]]:
        found: dict[str, list[tuple[SourceFile, BuiltSource]]] = {}
        for file in self.source_models:
            for source in file.model.built_sources:
                found.setdefault(source.feed_name, []).append((file, source))
        return found

    def _describe(self, catalog: Catalog, namespace: str, name: str) -> Feed:
        record = definition = None
        try:
            record = catalog.record(namespace, name)
        except FileError as error:
            self._broken.records(error)
        own = record is None and namespace == self._project.feed_namespace
        if own and len(self._definitions.get(name, ())) == 1:
            (definition,) = self._definitions[name]
            record = _record_of(definition[1], namespace)
        fields = record.fields if record else []
        relation = Relation(
            dataset_key(self._dataset_namespace or namespace.partition("/")[0] or "catalog", name),
            Knowledge.LISTED if fields else Knowledge.PARTIAL,
            columns={f.name.lower(): Column(f.name, type_name(f.hop_type)) for f in fields},
            stored_names={f.name.lower(): f.source_stream_name for f in fields if f.source_stream_name},
            id=(catalog.name, namespace, name),
        )
        relation = self._located(relation, record) if record else relation
        unknown = Location("UNKNOWN", table_name=name, uri=None if record else f"hop://catalog/{quote(name)}")
        location = replace(
            relation.location or unknown, catalog_key=f"{namespace}/{name}", catalog_connection=catalog.name
        )
        feed = Feed(name, catalog, namespace, record, replace(relation, location=location), definition)
        if record and not definition:
            return replace(feed, doubts=tuple(self._doubts(feed, record, located=bool(relation.location))))
        return feed

    def _doubts(self, feed: Feed, record: Record, *, located: bool) -> Iterator[tuple[str, str]]:
        if record.kind and record.kind not in (*STORED_KINDS, *BUILT_KINDS):
            yield (
                "UNKNOWN_TYPE",
                f"we do not know the kind {record.kind} of {self._shown(feed)}, nor what is behind it",
            )
        elif not located and record.kind not in BUILT_KINDS:
            yield "MISSING_CATALOG_RECORD", f"{self._shown(feed)} does not say where its rows are"
        if odd := ", ".join(one.name for one in record.fields if one.odd_type):
            yield "BAD_CATALOG_RECORD", f"{self._shown(feed)} has no valid hopType for {odd}"

    def _shown(self, feed: Feed) -> str:
        file = feed.catalog.file_of(feed.namespace, feed.name)
        return f"its feed {feed.name} ({self._project.relative(file)})"

    def _located(self, feed: Relation, record: Record) -> Relation:
        source_type = record.kind
        stored = record.physical_table
        # A record keeps the parts of the kinds that it once was, so its type decides which one counts.
        if stored and (stored.table_name or stored.database_meta_name) and source_type in ("", "DATABASE"):
            database = self._databases[self._expand(stored.database_meta_name)]
            table = TableName(
                self._expand(stored.table_name) or record.name, self._expand(stored.schema_name) or ""
            )
            names = (
                ()
                if str(table) == record.name
                else (dataset_key(database.connection or "DATABASE", str(table)),)
            )
            return replace(
                feed, location=database.location(table), address=database.address(table), symlinks=names
            )
        if record.physical_iceberg_table and source_type in ("", "ICEBERG"):
            return replace(feed, location=self._iceberg(record.physical_iceberg_table))
        if record.physical_file and source_type in ("", *STORED_KINDS):
            kind = "PARQUET" if "PARQUET" in source_type else "CSV"
            return replace(feed, location=self._file(record.physical_file, kind))
        return feed

    def _iceberg(self, table: IcebergTable) -> Location:
        catalog_uri, warehouse = (
            safe_url(self._expand(url) or "") for url in (table.catalog_uri, table.warehouse)
        )
        namespace, name = self._expand(table.namespace), self._expand(table.table_name)
        base = catalog_uri or warehouse or "iceberg://"
        return Location(
            "ICEBERG",
            catalog_uri=catalog_uri or None,
            warehouse=warehouse or None,
            iceberg_namespace=namespace,
            iceberg_table_name=name,
            branch=self._expand(table.branch),
            snapshot_id=table.snapshot_id,
            uri=as_uri(base.removesuffix("/") + "/" + ".".join(filter(None, (namespace, name)))),
        )

    def _file(self, file: PhysicalFile, kind: str) -> Location:
        folder = (self._expand(file.folder) or "").replace("\\", "/")
        folder = safe_url(folder) if scheme_of(folder) else folder
        base = as_uri(folder if scheme_of(folder) else f"file:///{folder.removeprefix('file:').lstrip('/')}")
        mask = self._expand(file.include_file_mask)
        return Location(
            kind,
            folder=folder or None,
            include_file_mask=mask,
            exclude_file_mask=self._expand(file.exclude_file_mask),
            include_subfolders=file.include_subfolders,
            uri=f"{base.removesuffix('/')}/{quote(mask, safe='')}" if mask else base,
        )

    def _expand(self, text: str | None) -> str | None:
        return self._project.public_variables.expand(text or "").strip() or None


def _record_of(source: BuiltSource, namespace: str) -> Record:
    """What publishing it would write."""
    fields = tuple(RecordField(name=one.name, hop_type=one.hop_type) for one in source.outputs)
    settings = FeedSettings(source_type=source.feed_kind, fields=fields)
    if isinstance(source, PipelineSource):
        made_by = {
            "pipeline_filename": source.pipeline_filename,
            "pipeline_transform_name": source.output_transform_name,
        }
        settings = settings.model_copy(update=made_by)
    return Record(namespace=namespace, name=source.feed_name, type="DV_SOURCE", dv_source=settings)
