"""Finds the datasets that a pipeline names: among the models' tables, among the feeds, or as new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column, Location
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.names import NodeKey, dataset_key
from hop_lineage_provider.hop.project.catalog import Catalog
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.fragments import Layouts
from hop_lineage_provider.lineage.models.index import ModelIndex
from hop_lineage_provider.lineage.models.resolver import Reader, Resolver
from hop_lineage_provider.lineage.models.source_objects import SourceModelReader
from hop_lineage_provider.lineage.pipelines.call import Call
from hop_lineage_provider.lineage.pipelines.call_graph import CallResult
from hop_lineage_provider.lineage.relation import Address, Knowledge, Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows
from hop_lineage_provider.lineage.sql.parsing import TableName


class WrittenColumns(NamedTuple):
    """What the project's pipelines store in a table that no model or feed defines."""

    columns: tuple[Column, ...]
    #: False if a writer stores fields that are not known.
    whole: bool


class CallResolver:
    """The `Datasets` of a pipeline in a project.

    :param reader: Gets the warnings that are about a dataset and not about a transform.
    """

    def __init__(
        self, resolver: Resolver, reader: Reader, written: Mapping[Address, WrittenColumns] | None = None
    ) -> None:
        self.project = resolver.project
        self.layouts: Layouts = reader.layouts
        self._resolver = resolver
        self._reader = reader
        self._written = written or {}
        self._others: dict[NodeKey, Relation] = {}

    def derive(self, call: Call, taken: Sequence[tuple[str, Relation]] = ()) -> CallResult:
        """Derives the call, and records the files that it opened."""
        # Imported late, for the projects that have no pipeline.
        from hop_lineage_provider.lineage.pipelines.derive_call import derive_call

        result = derive_call(self._resolver.index.pipeline_files, call, self, taken)
        for name in result.opened:
            self._resolver.ask(ModelIndex.opened, name)
        return result

    def depend_on(self, path: AnyPath) -> None:
        self._resolver.ask(ModelIndex.opened, self.project.relative(path))

    def database(self, connection: str) -> Database:
        return self._resolver.database(connection)

    def table(self, database: Database, name: TableName) -> Relation:
        resolver, address = self._resolver, database.address(name)
        if table := resolver.model_table_at(address):
            return resolver.derived(table).relation
        feeds = resolver.ask(ModelIndex.feeds_at, self._reader.catalog, address)
        return feeds[0].relation if feeds else resolver.outside_table(self._reader, database, name)

    def table_rows(self, database: Database, name: TableName) -> Rows:
        rows = self._resolver.physical_rows(self._reader, database, name, declared=True)
        written = self._written.get(database.address(name))
        if written is None or len(rows.relations) != 1:
            return rows
        fields = (
            Field(one.name, (Origin(rows.relations[0], one.name),), one.type) for one in written.columns
        )
        # The table may have columns that nothing writes, so another name is no fault.
        unlisted = (source._replace(expected=not written.whole) for source in rows.unlisted)
        return replace(rows, fields=tuple(fields), unlisted=tuple(unlisted))

    def other(self, key: NodeKey, location: Location) -> Relation:
        if key not in self._others:
            # A local path is the same in every environment, as a connection's name is.
            given = self._resolver.index.namespaces.dataset if key.namespace == "file" else None
            named = key._replace(namespace=given) if given else key
            self._others[key] = Relation(named, Knowledge.PARTIAL, location, id=key)
        return self._others[key]

    def note_layout(self, file: Relation, columns: Sequence[str]) -> list[str]:
        positions, names = self.layouts.setdefault(file.id, {}), []
        for position, name in enumerate(columns):
            taken = positions.setdefault(name.lower(), position) != position
            names.append(f"{name} (column {position + 1})" if taken else name)
            positions[names[-1].lower()] = position
        return names

    def record_rows(self, catalog: Catalog, namespace: str, name: str) -> Rows:
        return self._resolver.record_rows(self._reader, catalog, name, namespace)

    def source_object_rows(self, source_model: AnyPath, name: str) -> Rows:
        file = self._resolver.open_referenced(self._reader, str(source_model), self._reader.path, ".hsm")
        return SourceModelReader(self._resolver, self._reader, file).named(name) if file else opaque_rows()


def staging_rows(resolver: Resolver, reader: Reader, text: str, transform: str) -> Rows | None:
    """The rows that a pipeline gives a model's table. None if its file cannot be read."""
    file = resolver.ask(ModelIndex.pipeline_file, text, reader.path)
    if file is None:
        return None
    staged = Relation(dataset_key("", ""), Knowledge.PARTIAL)
    result = CallResolver(resolver, reader).derive(Call.of(file), [(transform, staged)])
    doubts = (*result.warnings, *(one for load in result.loads for one in load.effects.warnings))
    reader.warnings += (one._replace(advisory=resolver.index.advisory) for one in doubts)
    for effects in (load.effects for load in result.loads):
        for relation, rows, _ in effects.writes:
            if relation is staged:
                return replace(rows, relations=tuple(effects.reads), referenced=tuple(effects.referenced))
    return None
