"""Feeds: the named sources that the catalog describes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import quote

from hop_lineage_provider.core.dataset import Column, Location
from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.names import dataset_key
from hop_lineage_provider.core.paths import scheme_of
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.catalog import (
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
from hop_lineage_provider.hop.model_files import ModelFiles, SourceFile
from hop_lineage_provider.hop.source_model import BuiltSource
from hop_lineage_provider.lineage.broken_files import BrokenFiles
from hop_lineage_provider.lineage.databases import Address, Databases, as_uri
from hop_lineage_provider.lineage.relation import Knowledge, Relation
from hop_lineage_provider.lineage.sql.parsing import TableName


@dataclass(eq=False)
class Feed:
    name: str
    catalog: Catalog
    namespace: str
    record: Record | None
    relation: Relation
    address: Address | None = None
    #: What defines it where the catalog has no record. `record` is then made from this.
    definition: tuple[SourceFile, BuiltSource] | None = None
    #: A code and a cause, for each table that reads it.
    doubts: list[tuple[str, str]] = field(default_factory=list)

    @property
    def indicator_field(self) -> str | None:
        """The field that fills a record-source column. Without one, that column is a constant."""
        return self.record.dv_source.source_indicator_field if self.record and self.record.dv_source else None


class Feeds:
    def __init__(
        self, models: ModelFiles, databases: Databases, dataset_namespace: str | None, broken: BrokenFiles
    ) -> None:
        self._models = models
        self._project = models.project
        self._broken = broken
        self._searched: set[Catalog] = set()
        self._databases = databases
        self._dataset_namespace = dataset_namespace
        self._feeds: dict[tuple[str, str, str], Feed] = {}

    def __iter__(self) -> Iterator[Feed]:
        return iter(self._feeds.values())

    def get(self, catalog: Catalog, name: str, namespace: str | None = None) -> Feed:
        namespace = namespace or self._project.feed_namespace
        key = (catalog.name, namespace, name)
        if key not in self._feeds:
            self._feeds[key] = self._describe(catalog, namespace, name)
        return self._feeds[key]

    def at(self, catalog: Catalog, address: Address) -> list[Feed]:
        """The feeds that are this physical table."""
        if catalog not in self._searched:
            self._searched.add(catalog)
            self._broken.records(*catalog.errors_in(self._project.feed_namespace))
        names = catalog.names_by_table(self._project.feed_namespace, self._project.public_variables.expand)
        feeds = (self.get(catalog, name) for name in names.get(address.table, ()))
        return [feed for feed in feeds if feed.address == address]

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
        )
        feed = Feed(name, catalog, namespace, record, relation, definition=definition)
        location = self._locate(feed, record) if record else None
        unknown = Location("UNKNOWN", table_name=name, uri=None if record else f"hop://catalog/{quote(name)}")
        relation.location = replace(
            location or unknown, catalog_key=f"{namespace}/{name}", catalog_connection=catalog.name
        )
        if record and not definition:
            feed.doubts += self._doubts(feed, record, located=location is not None)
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

    def _locate(self, feed: Feed, record: Record) -> Location | None:
        source_type = record.kind
        stored = record.physical_table
        # A record keeps the parts of the kinds that it once was, so its type decides which one counts.
        if stored and (stored.table_name or stored.database_meta_name) and source_type in ("", "DATABASE"):
            database = self._databases[self._expand(stored.database_meta_name)]
            table = TableName(
                self._expand(stored.table_name) or feed.name, self._expand(stored.schema_name) or ""
            )
            feed.address = database.address(table)
            if str(table) != feed.name:
                feed.relation.symlinks = (dataset_key(database.connection or "DATABASE", str(table)),)
            return database.location(table)
        if record.physical_iceberg_table and source_type in ("", "ICEBERG"):
            return self._iceberg(record.physical_iceberg_table)
        if record.physical_file and source_type in ("", *STORED_KINDS):
            return self._file(record.physical_file, "PARQUET" if "PARQUET" in source_type else "CSV")
        return None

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
    return Record(namespace=namespace, name=source.feed_name, type="DV_SOURCE", dv_source=settings)
