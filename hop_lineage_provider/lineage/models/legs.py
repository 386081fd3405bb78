"""The legs of an SCD2 or PIT table: the satellites and source queries that it reads, behind one interface."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.job import Flow, Query
from hop_lineage_provider.hop.models.business import SourceQuery, TimelineTable
from hop_lineage_provider.hop.models.vault import Hub, Link, Satellite
from hop_lineage_provider.lineage.models.index import Table
from hop_lineage_provider.lineage.models.lookups import BusinessLookup
from hop_lineage_provider.lineage.models.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.models.staging import Staging
from hop_lineage_provider.lineage.queries import ParsedSql, sql_called
from hop_lineage_provider.lineage.relation import Knowledge, Origin
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows
from hop_lineage_provider.lineage.sql.parsing import TableName


@dataclass(eq=False)
class Leg:
    #: What a PIT table names its pointer after.
    name: str
    field: Callable[[str], Field]
    hash_field: str | None
    #: What an SCD2 table calls that hash, unless its hub says otherwise.
    hash_name: str | None
    load_date_field: str
    #: The columns that pass through when nothing is mapped.
    attributes: list[str]
    timestamp_field: str | None = None
    #: None for a source query.
    satellite: Table | None = None

    def origins(self, name: str | None, flow: Flow) -> tuple[Origin, ...]:
        return self.field(name).origins_as(flow) if name else ()


class Inputs(NamedTuple):
    #: By the lower-case name that the table uses. Two names may mean one leg.
    by_name: dict[str, Leg]
    #: The hubs and links among the derivatives.
    parents: list[Table]

    @property
    def legs(self) -> list[Leg]:
        return list(dict.fromkeys(self.by_name.values()))


class LegReader:
    def __init__(self, resolver: Resolver, lookup: BusinessLookup) -> None:
        self._resolver = resolver
        self._lookup = lookup

    def read(self, job: TableJob, definition: TimelineTable, mapped: Iterable[str] = ()) -> Inputs:
        """Makes them the table's inputs. `mapped` are further names, of either kind of leg."""
        inputs, satellites = Inputs({}, []), dict[Table, Leg]()
        queries = [one.source_query_name for one in definition.source_queries]
        derivatives = [one.dv_table_name for one in definition.derivatives]
        for name in filter(None, dict.fromkeys((*derivatives, *queries, *mapped))):
            if name.lower() in inputs.by_name:
                continue
            query = self._lookup.sibling(job, name, SourceQuery)
            if query and (name in queries or not self._lookup.vault_table(job, name)):
                inputs.by_name[name.lower()] = self._source_query(job, query)
            elif name in queries:
                job.warn("UNKNOWN_TABLE", f"it reads the source query {name}, which its model lacks", name)
                job.output.knowledge = Knowledge.PARTIAL
            elif source := self._lookup.required(job, name):
                job.read(source.relation)
                if isinstance(source.definition, Hub | Link):
                    inputs.parents.append(source)
                elif isinstance(source.definition, Satellite):
                    inputs.by_name[name.lower()] = satellites.setdefault(source, self._satellite(source))
                else:
                    job.warn("UNKNOWN_COLUMNS", f"it reads {name}, which is no hub, link or satellite")
                    job.output.knowledge = Knowledge.PARTIAL
        return inputs

    def _satellite(self, satellite: Table) -> Leg:
        config, relation = satellite.file.config, satellite.relation
        parent = self._lookup.parent(satellite)
        hash_name = parent.table.definition.hash_name if parent else None
        technical = {
            hash_name,
            self._lookup.record_source_name(satellite),
            config.load_date_field,
            config.load_end_date_field,
            config.load_cycle_id_field,
        }
        attributes = [item.name for item in satellite.definition.attributes] or [
            column.name for column in relation.columns.values() if column.name not in technical
        ]
        return Leg(
            satellite.definition.table_name,
            lambda name: Field(name, (Origin(relation, name),), relation.type_of(name)),
            hash_name,
            hash_name,
            config.load_date_field,
            attributes,
            satellite=satellite,
        )

    def _source_query(self, job: TableJob, query: SourceQuery) -> Leg:
        called = f"its source query {query.name}"
        with sql_called(job, called):
            rows = self._rows(job, query)
        job.read_rows(rows)
        job.warn_of_unread(query, called)
        types = {column.name.lower(): column.data_type for column in query.columns}

        def field(name: str) -> Field:
            found = Staging(job, rows).field(name)
            return found._replace(type=types.get(name.lower(), found.type))

        if not query.hash_key_field:
            job.warn("UNKNOWN_COLUMN", f"{called} names no hash key field")
        technical = (query.hash_key_field, query.functional_timestamp_field, query.load_date_field)
        skipped = {name.lower() for name in technical if name}
        return Leg(
            query.name,
            field,
            query.hash_key_field,
            query.hub_hash_key_field or query.hash_key_field,
            query.load_date_field or self._lookup.vault_config(job).load_date_field,
            [column.name for column in query.columns if column.name.lower() not in skipped],
            query.functional_timestamp_field,
        )

    def _rows(self, job: TableJob, query: SourceQuery) -> Rows:
        resolver, kind = self._resolver, query.source_kind.upper()
        named = query.connection_name
        database = resolver.database(named) if named else self._lookup.vault_database(job)
        if kind == "TABLE":
            name = TableName(query.table_name, query.schema_name or "")
            return resolver.physical_rows(job, database, name, declared=True)
        if kind != "SQL" or not query.sql_query:
            job.warn("NO_SOURCE", f"its source query {query.name} is empty or of an unknown kind ({kind})")
            return opaque_rows()
        # The job has one text for all of them, so that it is shown and a change to it is drift.
        earlier = f"{job.query.text}\n;\n" if job.query else ""
        job.query = Query(earlier + query.sql_query, database.dialect)
        parsed = ParsedSql.of(job, query.sql_query, database.dialect)
        return parsed.read(job, lambda name: resolver.physical_rows(job, database, name))
