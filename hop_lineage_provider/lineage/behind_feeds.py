"""Leads a feed that is built from a source model's query or JSON column back to the source tables."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.job import Flow, Query
from hop_lineage_provider.core.redaction import without_passwords
from hop_lineage_provider.hop.catalog import Catalog, type_name
from hop_lineage_provider.hop.model_files import SourceFile
from hop_lineage_provider.hop.source_model import Join, JsonSource, PipelineSource, SourceQuery, SourceTable
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.feeds import Feed
from hop_lineage_provider.lineage.queries import ParsedSql
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows, rows_of
from hop_lineage_provider.lineage.sql.parsing import TableName
from hop_lineage_provider.lineage.staging import Staging
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.warehouse import Warehouse

_Element = SourceTable | SourceQuery | JsonSource | PipelineSource


def tables_behind_feeds(warehouse: Warehouse, readers: Sequence[Table]) -> list[Table]:
    """One for each built feed that these tables read, directly or through another such feed."""
    found: dict[Relation, Table] = {}
    while readers:
        feeds = {feed.relation: feed for feed in warehouse.feeds}
        known = len(found)
        for reader in readers:
            for feed in (feeds[relation] for relation in reader.inputs if relation in feeds):
                builder = _builder(warehouse, feed, reader)
                if builder and feed.relation not in found:
                    found[feed.relation] = _table_behind(warehouse, feed, *builder)
        readers = list(found.values())[known:]
    return list(found.values())


def _recipe(feed: Feed) -> tuple[str, str, str] | None:
    """The kind of feed, the source model's path, and the name in it of what builds the feed."""
    source = feed.record.dv_source if feed.record else None
    if source and source.source_type == "COMPOSITE":
        return (
            "COMPOSITE",
            source.composite_source_model_filename or "",
            source.composite_source_query_name or feed.name,
        )
    if source and source.source_type == "JSON":
        return "JSON", source.json_source_model_filename or "", source.json_source_name or feed.name
    return None


def _builder(
    warehouse: Warehouse, feed: Feed, reader: Table
) -> tuple[SourceFile, SourceQuery | JsonSource] | None:
    recipe = _recipe(feed)
    if recipe is None:
        return None
    kind, path, name = recipe
    file = warehouse.open_referenced(reader, path, reader.file, ".hsm") if path else None
    if file:
        for element in file.model.queries if kind == "COMPOSITE" else file.model.json_sources:
            if element.name.lower() == name.lower():
                return file, element
    reader.warn(
        "SOURCE_NOT_FOUND", f"its feed {feed.name} is built from {name}, which no source model defines"
    )
    return None


def _table_behind(
    warehouse: Warehouse, feed: Feed, file: SourceFile, element: SourceQuery | JsonSource
) -> Table:
    kind = "JSON" if isinstance(element, JsonSource) else "COMPOSITE"
    table = Table(
        file, warehouse.project.relative(file.path), element, feed.name, kind, feed.relation, feed.catalog
    )
    rows = _SourceModelReader(warehouse, table).build(element)
    table.read_rows(rows)
    staging = Staging(table, rows)
    listed = feed.relation.knowledge is Knowledge.LISTED
    for name in [one.name for one in (feed.relation.columns.values() if listed else rows.fields)]:
        stored = feed.relation.stored_names.get(name.lower(), name)
        table.copy(name, staging.listed(stored) or staging.field(name))
    return table


class _SourceModelReader:
    def __init__(self, warehouse: Warehouse, table: Table) -> None:
        self._warehouse = warehouse
        self._table = table
        self._file: SourceFile = table.file
        self._catalog: Catalog = table.catalog
        self._building: list[_Element] = []

    def build(self, element: SourceQuery | JsonSource) -> Rows:
        if any(element is other for other in self._building):
            self._table.warn("SOURCE_NOT_FOUND", f"{element.name} is built from itself")
            return opaque_rows()
        self._building.append(element)
        if isinstance(element, JsonSource):
            rows = self._json(element)
        elif element.generation_mode == "FREE_SQL":
            rows = self._sql(element.free_sql or "", element)
        else:
            rows = self._joined(element)
        self._building.pop()
        return rows

    def _named(self, name: str, kind: str | None = None) -> Rows:
        element = next(self._elements(name, kind), None)
        if element is None:
            self._table.warn(
                "UNKNOWN_TABLE", f"it reads {name}, which the source model does not define", name
            )
            return rows_of([self._warehouse.outside_table(self._database(None), TableName(name))])
        if isinstance(element, SourceTable) and element.physical_type == "DATABASE":
            return self._physical(element)
        if isinstance(element, SourceTable | PipelineSource):
            feed = self._warehouse.feed(
                self._table, element.catalog_source_name or element.name, self._catalog
            )
            return self._warehouse.rows(feed.relation)
        published = self._warehouse.feeds.get(self._catalog, element.published_catalog_name or element.name)
        recipe = _recipe(published)
        if (
            recipe
            and recipe[2].lower() == element.name.lower()
            and published.relation is not self._table.relation
        ):
            return self._warehouse.rows(published.relation)
        return self.build(element)

    def _elements(self, name: str, kind: str | None) -> Iterator[_Element]:
        model = self._file.model
        by_kind: dict[str, tuple[_Element, ...]] = {
            "TABLE": model.tables,
            "QUERY": model.queries,
            "JSON": model.json_sources,
            "PIPELINE": model.pipeline_sources,
        }
        for key in sorted(by_kind, key=lambda key: key != kind):
            yield from (element for element in by_kind[key] if element.name.lower() == name.lower())

    def _physical(self, source: SourceTable) -> Rows:
        warehouse = self._warehouse
        database = self._database(source.database_name)
        name = TableName(source.table_name, source.schema_name or self._file.config.default_schema or "")
        address = database.address(name)
        if not warehouse.feeds.at(self._catalog, address) and not warehouse.model_table_at(address):
            relation = warehouse.outside_table(database, name)
            for column in source.columns:
                relation.columns.setdefault(
                    column.name.lower(), Column(column.name, type_name(column.hop_type))
                )
            relation.knowledge = Knowledge.LISTED if source.columns else Knowledge.PARTIAL
            return rows_of([relation])
        return warehouse.physical_rows(self._table, database, name, declared=True)

    def _database(self, connection: str | None) -> Database:
        return self._warehouse.databases[connection or self._file.config.default_database]

    def _json(self, source: JsonSource) -> Rows:
        parent = Staging(self._table, self._named(source.parent_source_name, source.parent_source_kind))
        fields = []
        for one in source.fields:
            if one.pass_through:
                fields.append(parent.field(one.parent_field_name or one.name)._replace(name=one.name))
            else:
                origins = parent.field(source.json_field_name).origins_as(Flow.TRANSFORMATION)
                rule = f"{one.path or one.name} of {source.json_field_name}"
                fields.append(Field(one.name, origins, type_name(one.hop_type), rule))
        return Rows(tuple(fields), parent.rows.row_origins, parent.rows.relations)

    def _sql(self, sql: str, query: SourceQuery) -> Rows:
        dialect, sql = self._database(None).dialect, without_passwords(sql)
        if query is self._table.definition and query.generation_mode == "FREE_SQL":
            self._table.query = Query(sql, dialect)
        return ParsedSql.of(self._table, sql, dialect).read(self._table, lambda name: self._named(name.name))

    def _joined(self, query: SourceQuery) -> Rows:
        named = (
            query.driving_table_name,
            *(j.table_name for j in query.joins),
            *(c.table_name for c in query.columns),
        )
        names = [name for name in dict.fromkeys(named) if name]
        tables = {name: Staging(self._table, self._named(name)) for name in names}
        fields = tuple(
            tables[one.table_name or names[0]]
            .field(one.column_name)
            ._replace(name=one.alias or one.column_name)
            for one in query.columns
            if names
        )
        row_origins = [origin for table in tables.values() for origin in table.rows.row_origins]
        row_origins += [origin for join in query.joins for origin in self._join_origins(join, tables)]
        if query.where_clause:
            dialect = self._database(None).dialect
            listing = ", ".join(exp.to_identifier(name, quoted=True).sql(dialect) for name in names)
            row_origins += self._sql(f"SELECT 1 FROM {listing} WHERE {query.where_clause}", query).row_origins
        relations = (relation for table in tables.values() for relation in table.rows.relations)
        return Rows(fields, tuple(row_origins), tuple(relations))

    def _join_origins(self, join: Join, tables: dict[str, Staging]) -> list[Origin]:
        related = next(
            (one for one in self._file.model.relationships if one.name == join.relationship_name), None
        )
        ends = {}
        if related:
            ends = {
                related.child_table_name: related.child_columns,
                related.parent_table_name: related.parent_columns,
            }
        if join.left_columns or join.right_columns:
            # A join does not name its left table: it is the relationship's other end, or the first to fit.
            others = [name for name in (*ends, *tables) if name != join.table_name and name in tables]
            left = next((name for name in others if all(map(tables[name].listed, join.left_columns))), None)
            ends = {left or next(iter(others), ""): join.left_columns, join.table_name: join.right_columns}
        return [
            origin
            for name, columns in ends.items()
            if name in tables
            for column in columns
            for origin in tables[name].field(column).origins_as(Flow.JOIN)
        ]
