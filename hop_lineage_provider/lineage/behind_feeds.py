"""Leads a feed that a source model builds back to the source tables."""

from collections.abc import Sequence

from hop_lineage_provider.hop.model_files import SourceFile
from hop_lineage_provider.hop.source_model import BuiltSource
from hop_lineage_provider.lineage.feeds import Feed
from hop_lineage_provider.lineage.relation import Knowledge, Relation
from hop_lineage_provider.lineage.source_objects import SourceModelReader
from hop_lineage_provider.lineage.staging import Staging
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.warehouse import Warehouse

_FOLLOWED_KINDS = ("COMPOSITE", "JSON", "MASKING")


def tables_behind_feeds(warehouse: Warehouse, readers: Sequence[Table]) -> list[Table]:
    """One for each built feed that these tables read, directly or through another such feed.

    On the way, each reader is warned of what is doubtful about its feeds.
    """
    found: dict[Relation, Table] = {}
    while readers:
        feeds = {feed.relation: feed for feed in warehouse.feeds}
        known = len(found)
        for reader in readers:
            for feed in (feeds[relation] for relation in reader.inputs if relation in feeds):
                for code, cause in feed.doubts:
                    reader.warn(code, cause)
                builder = _builder(warehouse, feed, reader)
                if builder and feed.relation not in found:
                    found[feed.relation] = _table_behind(warehouse, feed, *builder)
        readers = list(found.values())[known:]
    return list(found.values())


def _builder(warehouse: Warehouse, feed: Feed, reader: Table) -> tuple[SourceFile, BuiltSource] | None:
    record = feed.record
    if not (record and record.dv_source and record.kind in _FOLLOWED_KINDS):
        return None
    if feed.definition:
        return feed.definition
    path, name = record.dv_source.built_by
    name = name or feed.name
    if file := warehouse.open_referenced(reader, path, reader.file, ".hsm") if path else None:
        for source in file.model.built_sources:
            if source.feed_kind == record.kind and source.name.lower() == name.lower():
                return file, source
    reader.warn(
        "SOURCE_NOT_FOUND", f"its feed {feed.name} is built from {name}, which no source model defines"
    )
    return None


def _table_behind(warehouse: Warehouse, feed: Feed, file: SourceFile, source: BuiltSource) -> Table:
    relation, file_name = feed.relation, warehouse.project.relative(file.path)
    table = Table(file, file_name, source, feed.name, source.feed_kind, relation, feed.catalog)
    rows = SourceModelReader(warehouse, table, file).build(source)
    table.read_rows(rows)
    staging = Staging(table, rows)
    listed = relation.knowledge is Knowledge.LISTED
    for name in [one.name for one in (relation.columns.values() if listed else rows.fields)]:
        stored = relation.stored_names.get(name.lower(), name)
        table.copy(name, staging.listed(stored) or staging.field(name))
    if not listed and rows.whole:
        relation.knowledge = Knowledge.LISTED
    elif not listed:
        table.passes_on = rows
    return table
