"""The rows of a source model's objects, as a feed or a Hop server's service offers them."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.job import Flow, LoadSetting, Query
from hop_lineage_provider.hop.models.files import DimensionalFile, SourceFile
from hop_lineage_provider.hop.models.source import (
    BuiltSource,
    ChildSource,
    Join,
    JsonSource,
    MaskingPattern,
    MaskingSource,
    ModelService,
    PipelineSource,
    SourceQuery,
    SourceTable,
)
from hop_lineage_provider.hop.project.catalog import STORED_KINDS, Catalog, type_name
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.models.dimensional import find_dimension
from hop_lineage_provider.lineage.models.feeds import Feed
from hop_lineage_provider.lineage.models.index import ModelIndex
from hop_lineage_provider.lineage.models.resolver import Reader, Resolver, TableJob
from hop_lineage_provider.lineage.models.staging import Staging
from hop_lineage_provider.lineage.queries import ParsedSql
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows, rows_of
from hop_lineage_provider.lineage.sql.parsing import TableName

MAX_NESTING = 20

_Object = SourceTable | BuiltSource


def masked(field: Field, pattern_name: str, project: Project) -> Field:
    pattern = project.metadata.find("masking-pattern", MaskingPattern, pattern_name)
    kind = f" ({pattern.pii_classification})" if pattern and pattern.pii_classification else ""
    rule = f"{field.describe() or field.name}, masked by {pattern_name}{kind}"
    return Field(field.name, field.origins_as(Flow.TRANSFORMATION, masking=True), field.type, rule)


def fill_feed(resolver: Resolver, job: TableJob) -> None:
    """The rule for a feed that a source model builds: it leads back to the source tables."""
    feed = job.table.relation
    rows = SourceModelReader(resolver, job, job.table.file).build(job.table.definition)
    job.read_rows(rows)
    staging, listed = Staging(job, rows), feed.knowledge is Knowledge.LISTED
    for name in [one.name for one in (feed.columns.values() if listed else rows.fields)]:
        stored = feed.stored_names.get(name.lower(), name)
        job.output.copy(name, staging.listed(stored) or staging.field(name))
    job.output.knowledge = Knowledge.LISTED
    if not (listed or rows.whole):
        job.output.knowledge, job.output.passes_on = Knowledge.PARTIAL, rows


class SourceModelReader:
    def __init__(self, resolver: Resolver, job: Reader, file: SourceFile) -> None:
        """:param job: What is loaded from the rows. It gets the warnings."""
        self._resolver = resolver
        self._job = job
        self._file = file
        self._catalog: Catalog = job.catalog
        #: The table that the job loads. A pipeline has none.
        self._own = job.table if isinstance(job, TableJob) else None
        self._building: list[BuiltSource] = []
        self._built: dict[int, Rows] = {}
        self._declared: dict[int, Relation] = {}

    def build(self, source: BuiltSource) -> Rows:
        if any(source is other for other in self._building) or self._is_own_ancestor(source):
            self._job.warn("SOURCE_NOT_FOUND", f"{source.name} is built from itself")
            return opaque_rows()
        if len(self._building) >= MAX_NESTING:
            self._job.warn("SOURCE_NOT_FOUND", f"{source.name} is more than {MAX_NESTING} sources deep")
            return opaque_rows()
        self._job.warn_of_unread(source, f"the source {source.name}")
        self._building.append(source)
        match source:
            case JsonSource():
                rows = self._json(source)
            case MaskingSource():
                rows = self._masking(source)
            case SourceQuery(generation_mode="FREE_SQL"):
                rows = self._sql(source.free_sql or "", source)
            case SourceQuery():
                rows = self._joined(source)
            case _:
                rows = opaque_rows()
        self._building.pop()
        return rows

    def named(self, name: str) -> Rows:
        return self._rows(next(self._objects(name), None), name)

    def _rows(self, found: _Object | None, name: str) -> Rows:
        if found is None:
            self._job.warn("UNKNOWN_TABLE", f"it reads {name}, which the source model does not define", name)
            return rows_of([self._resolver.outside_table(self._job, self._database(None), TableName(name))])
        if isinstance(found, SourceTable):
            self._job.warn_of_unread(found, f"the source {found.name}")
            if found.physical_type == "DATABASE":
                return self._physical(found)
            if found.physical_type not in STORED_KINDS:
                self._job.warn("UNKNOWN_TYPE", f"we do not know the type {found.physical_type} of {name}")
            return self._feed_rows(found.catalog_source_name or found.name)
        if isinstance(found, PipelineSource):
            return self._feed_rows(found.feed_name)
        published = self._resolver.ask(ModelIndex.feed, self._catalog, found.feed_name)
        if _is_feed_of(published, found) and not (self._own and published.relation is self._own.relation):
            return self._resolver.rows(published.relation)
        if id(found) not in self._built:
            rows = self.build(found)
            # Repeats would double with each source that reads the one before twice.
            self._built[id(found)] = replace(
                rows,
                row_origins=tuple(dict.fromkeys(rows.row_origins)),
                relations=tuple(dict.fromkeys(rows.relations)),
                referenced=tuple(dict.fromkeys(rows.referenced)),
            )
        return self._built[id(found)]

    def _feed_rows(self, name: str) -> Rows:
        return self._resolver.rows(self._resolver.feed(self._job, name, self._catalog).relation)

    def _objects(self, name: str, likeliest_kind: str | None = None) -> Iterator[_Object]:
        by_kind = self._file.model.by_kind
        for kind in sorted(by_kind, key=lambda kind: kind != likeliest_kind):
            yield from (one for one in by_kind[kind] if one.name.lower() == name.lower())

    def _parent_of(self, source: ChildSource) -> _Object | None:
        found = self._objects(source.parent_source_name, source.parent_source_kind)
        if isinstance(source, MaskingSource):
            return next((one for one in found if one.name == source.parent_source_name), None)
        return next(found, None)

    def _is_own_ancestor(self, source: BuiltSource) -> bool:
        """Also through published sources, which are not built here."""
        seen: set[int] = set()
        step: _Object | None = source
        while isinstance(step, ChildSource) and id(step) not in seen:
            seen.add(id(step))
            step = self._parent_of(step)
        return bool(seen) and step is source

    def _parent(self, source: ChildSource) -> Staging:
        if source.parent_source_kind not in self._file.model.by_kind:
            cause = f"we do not know the kind {source.parent_source_kind} of {source.parent_source_name}"
            self._job.warn("UNKNOWN_TYPE", f"{cause}, so what is behind it is missing")
            return Staging(self._job, opaque_rows())
        return Staging(self._job, self._rows(self._parent_of(source), source.parent_source_name))

    def masked_origins(self, source: MaskingSource) -> Iterator[tuple[Origin, str]]:
        """The columns whose values the source masks, each with the name of the pattern."""
        parent = self._parent(source)
        for one in source.fields:
            if pattern := one.pattern_name:
                yield from (
                    (origin, pattern) for origin in parent.field(one.name).origins if origin.flow.direct
                )

    def _masking(self, source: MaskingSource) -> Rows:
        parent, fields = self._parent(source), []
        for one in source.fields:
            field = parent.field(one.name)
            field = field._replace(name=one.name, type=type_name(one.hop_type) or field.type)
            fields.append(
                masked(field, one.pattern_name, self._resolver.project) if one.pattern_name else field
            )
        return _made_from(parent.rows, fields)

    def _physical(self, source: SourceTable) -> Rows:
        resolver = self._resolver
        database = self._database(source.database_name)
        name = TableName(source.table_name, source.schema_name or self._file.config.default_schema or "")
        if (served := resolver.served_rows(self._job, database, name)) is not None:
            return served
        address = database.address(name)
        if not (
            resolver.ask(ModelIndex.feeds_at, self._catalog, address) or resolver.model_table_at(address)
        ):
            columns = {one.name.lower(): Column(one.name, type_name(one.hop_type)) for one in source.columns}
            knowledge = Knowledge.LISTED if columns else Knowledge.PARTIAL
            relation = replace(
                resolver.outside_table(self._job, database, name), columns=columns, knowledge=knowledge
            )
            return rows_of([self._declared.setdefault(id(source), relation)])
        if source.columns:
            # The catalog decides the columns here, but Hop builds the query from the model's own list.
            listed = ", ".join(one.name for one in source.columns)
            self._job.load_settings.append(LoadSetting("sourceColumns", listed, source.table_name))
        return resolver.physical_rows(self._job, database, name, declared=True)

    def _database(self, connection: str | None) -> Database:
        return self._resolver.database(connection or self._file.config.default_database)

    def _json(self, source: JsonSource) -> Rows:
        parent = self._parent(source)
        fields = []
        for one in source.fields:
            if one.pass_through:
                fields.append(parent.field(one.parent_field_name or one.name)._replace(name=one.name))
            else:
                origins = parent.field(source.json_field_name).origins_as(Flow.TRANSFORMATION)
                rule = f"{one.path or one.name} of {source.json_field_name}"
                fields.append(Field(one.name, origins, type_name(one.hop_type), rule))
        return _made_from(parent.rows, fields)

    def _sql(self, sql: str, query: SourceQuery) -> Rows:
        dialect = self._database(None).dialect
        if self._own and query is self._own.definition and query.generation_mode == "FREE_SQL":
            self._job.query = Query(sql, dialect)
        return ParsedSql.of(self._job, sql, dialect).read(self._job, lambda name: self.named(name.name))

    def _joined(self, query: SourceQuery) -> Rows:
        named = (
            query.driving_table_name,
            *(j.table_name for j in query.joins),
            *(c.table_name for c in query.columns),
        )
        names = [name for name in dict.fromkeys(named) if name]
        tables = {name: Staging(self._job, self.named(name)) for name in names}
        fields = [
            tables[one.table_name or names[0]]
            .field(one.column_name)
            ._replace(name=one.alias or one.column_name)
            for one in query.columns
            if names
        ]
        referenced = [origin for one in tables.values() for origin in one.rows.referenced]
        row_origins = [origin for one in tables.values() for origin in one.rows.row_origins]
        row_origins += [origin for join in query.joins for origin in self._join_origins(join, tables)]
        if query.where_clause:
            dialect = self._database(None).dialect
            listing = ", ".join(exp.to_identifier(name, quoted=True).sql(dialect) for name in names)
            filtered = self._sql(f"SELECT 1 FROM {listing} WHERE {query.where_clause}", query)
            row_origins += filtered.row_origins
            referenced += filtered.referenced
        relations = (relation for one in tables.values() for relation in one.rows.relations)
        return _made_from(
            Rows((), tuple(row_origins), tuple(relations), referenced=tuple(referenced)), fields
        )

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


def _made_from(rows: Rows, fields: list[Field]) -> Rows:
    """Every field is computed, also those that no reader takes."""
    named = (origin for field in fields for origin in field.origins)
    return replace(rows, fields=tuple(fields), unlisted=(), referenced=(*rows.referenced, *named))


def _is_feed_of(feed: Feed, source: BuiltSource) -> bool:
    """Without a record, only a source that states a feed's name is taken to be published."""
    if feed.definition:
        return feed.definition[1] is source and bool(source.published_catalog_name)
    settings = feed.record.dv_source if feed.record and feed.record.kind == source.feed_kind else None
    return settings is not None and (settings.built_by[1] or feed.name).lower() == source.name.lower()


_SUFFIX_BY_KIND = {"source-model-service": ".hsm", "dimensional-model-service": ".hdm"}


class ModelServices:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._metadata = resolver.project.metadata
        self._serving: set[Reader] = set()

    def rows(self, reader: Reader, database: Database, name: TableName) -> Rows | None:
        """None for a table of a real database."""
        connection = self._metadata.connection(database.connection) if database.connection else None
        if connection is None or connection.plugin_id.upper() != "HOPSOURCEMODEL":
            return None
        if reader in self._serving:
            return self._unknown(reader, database, name, "one service reads it from another")
        in_url = (database.uri or "").partition("://")[2].partition("?")[0].partition("/")[2]
        schema = name.schema or database.default_schema or database.name or in_url
        for kind, suffix in _SUFFIX_BY_KIND.items():
            if service := self._metadata.find(kind, ModelService, schema):
                file = (
                    self._resolver.open_referenced(reader, service.model_filename, reader.path, suffix)
                    if service.model_filename
                    else None
                )
                if file is None:
                    return self._unknown(reader, database, name, f"the service {schema} has no model")
                if suffix == ".hdm":
                    return self._dimensional_rows(reader, file, name.name) or self._unknown(
                        reader, database, name, f"the model of the service {schema} lacks it"
                    )
                self._serving.add(reader)
                rows = SourceModelReader(self._resolver, reader, file).named(name.name)
                self._serving.remove(reader)
                return rows
        return self._unknown(reader, database, name, f"the project has no service {schema or 'for it'}")

    def _dimensional_rows(self, reader: Reader, file: DimensionalFile, name: str) -> Rows | None:
        """The service masks what is stored in clear."""
        resolver, wanted = self._resolver, name.lower()
        own = (
            one
            for one in resolver.index.tables_in(file)
            if wanted in (one.name.lower(), one.definition.table_name.lower())
        )
        aliases = (
            find_dimension(resolver, reader, file, one.name)
            for one in file.model.tables
            if one.name.lower() == wanted
        )
        table = next(own, None) or next(aliases, None)
        if table is None:
            return None
        patterns = table.definition.patterns_by_column
        rows = resolver.rows_of_table(reader, table)
        fields = (
            masked(one, patterns[one.name.lower()], resolver.project) if one.name.lower() in patterns else one
            for one in rows.fields
        )
        return replace(rows, fields=tuple(fields))

    def _unknown(self, reader: Reader, database: Database, name: TableName, cause: str) -> Rows:
        reader.warn("SOURCE_NOT_FOUND", f"what is behind {name} on {database.connection} is unknown: {cause}")
        return self._resolver.rows(self._resolver.outside_table(reader, database, name))
