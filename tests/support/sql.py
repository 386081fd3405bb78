"""Reads a query against a few known tables."""

from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.names import dataset_key
from hop_lineage_provider.lineage.relation import Knowledge, Relation
from hop_lineage_provider.lineage.rows import rows_of
from hop_lineage_provider.lineage.sql.parsing import parse_query
from hop_lineage_provider.lineage.sql.reader import read_query

TABLES = {
    "trip": {"id": "int", "rider": "int", "km": "numeric", "day": "date", "tags": "text[]", "extra": "jsonb"},
    "rider": {"rider": "int", "name": "text", "city": "text", "sponsor": "int"},
    "fare": {"id": "int", "price": "numeric", "Code": "text"},
}


class Reading(NamedTuple):
    #: For each output, in order, its sources as `table.column FLOW`. The key None holds those of the rows.
    sources: dict
    tables: set
    doubts: list
    rows: object

    @property
    def columns(self):
        return {source.partition(" ")[0] for found in self.sources.values() for source in found}


def read(sql, dialect="postgres"):
    relations = {}

    def find(table):
        name = table.name.lower()
        columns = {column.lower(): Column(column) for column in TABLES.get(name, ())}
        knowledge = Knowledge.WHOLE if columns else Knowledge.PARTIAL
        return rows_of(
            [relations.setdefault(name, Relation(dataset_key("dw", name), knowledge, columns=columns))]
        )

    def described(origins):
        return {f"{origin.relation.key.name}.{origin.column} {origin.flow}" for origin in origins}

    doubts = []
    rows = read_query(parse_query(sql, dialect), dialect, find, doubts.append)
    sources = {field.name: described(field.origins) for field in rows.fields}
    sources |= {None: described(rows.row_origins)} if rows.row_origins else {}
    return Reading(
        sources, {relation.key.name for relation in rows.relations}, [one.code for one in doubts], rows
    )
