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

    @property
    def direct(self):
        """Each output's name and the columns that its value is made of, in order."""
        return [
            (field.name, sorted({_name(origin) for origin in field.origins if origin.flow.direct}))
            for field in self.rows.fields
        ]

    @property
    def referenced(self):
        return set(map(_name, self.rows.referenced))


def _name(origin):
    return f"{origin.relation.key.name}.{origin.column}"


def read(sql, dialect="postgres", tables=TABLES, knowledge=Knowledge.WHOLE):
    """A table goes by its full name if `tables` has that, and else by its last part."""
    relations = {}

    def find(table):
        name = str(table).lower() if str(table).lower() in tables else table.name.lower()
        columns = {column.lower(): Column(column) for column in tables.get(name, ())}
        known = knowledge if columns else Knowledge.PARTIAL
        return rows_of(
            [relations.setdefault(name, Relation(dataset_key("dw", name), known, columns=columns))]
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
