"""The columns that Hop creates for PIT tables, bridges and identity maps, and what fills them.

SCD2 tables and business tables have modules of their own.
"""

from collections.abc import Iterable, Iterator

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.models.business import BridgeTable, IdentityMap, PitTable, Scd2Table, SqlTable
from hop_lineage_provider.hop.models.vault import Hub, Link
from hop_lineage_provider.lineage.models.business_sql import BusinessSqlRules
from hop_lineage_provider.lineage.models.index import Table
from hop_lineage_provider.lineage.models.legs import LegReader
from hop_lineage_provider.lineage.models.lookups import BusinessLookup, hub_hash_name
from hop_lineage_provider.lineage.models.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.models.scd2 import Scd2Rules
from hop_lineage_provider.lineage.models.staging import Staging
from hop_lineage_provider.lineage.relation import Knowledge, Origin
from hop_lineage_provider.lineage.rows import opaque_rows, rows_of


class BusinessVaultRules:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._lookup = BusinessLookup(resolver)
        self._sql = BusinessSqlRules(resolver, self._lookup)

    def needs(self, job: TableJob) -> Iterable[Table]:
        match job.table.definition:
            case BridgeTable() as bridge:
                return self._sql.needs(job, self._lookup.vault_database(job)) if bridge.sql_query else ()
            case SqlTable():
                return self._sql.needs(job)
        return ()

    def fill(self, job: TableJob) -> None:
        match job.table.definition:
            case IdentityMap() as identity_map:
                self._identity_map(job, identity_map)
            case Scd2Table():
                Scd2Rules(self._resolver, self._lookup, job).fill()
            case PitTable() as pit:
                self._pit(job, pit)
            case BridgeTable() as bridge:
                self._bridge(job, bridge)
            case SqlTable():
                self._sql.fill(job)
            case unknown:
                for derivative in unknown.derivatives:
                    self._input(job, derivative.dv_table_name)

    def _pit(self, job: TableJob, pit: PitTable) -> None:
        reader = LegReader(self._resolver, self._lookup)
        inputs = reader.read(job, pit.model_copy(update={"source_queries": ()}))
        legs = inputs.legs or reader.read(job, pit).legs
        key = [Origin(owner.relation, owner.definition.hash_name) for owner in inputs.parents[:1]]
        for hub, name, *_ in key:
            job.output.add(name, hub.type_of(name), key, name)
        if not key:
            job.warn("UNKNOWN_TABLE", "it names no hub, so its key column is unknown")
        job.output.add(pit.snapshot_date_field, "Timestamp", expression="the snapshot schedule")
        for leg in legs:
            origins = (
                *leg.origins(leg.load_date_field, Flow.AGGREGATION),
                *leg.origins(leg.hash_field, Flow.JOIN),
                *(origin.then(Flow.JOIN) for origin in key),
            )
            expression = f"the latest {leg.load_date_field} up to {pit.snapshot_date_field}"
            job.output.add(leg.name + pit.satellite_pointer_suffix, "Timestamp", origins, expression)
        job.add_load_cycle()

    def _bridge(self, job: TableJob, bridge: BridgeTable) -> None:
        names = filter(None, (one.dv_table_name for one in bridge.derivatives))
        derivatives = list(filter(None, (self._lookup.required(job, name) for name in names)))
        link = next((one for one in derivatives if isinstance(one.definition, Link)), None)
        if bridge.sql_query:
            rows = self._sql.rows(job, self._lookup.vault_database(job))
        elif link:
            rows = rows_of([link.relation])
            job.read_rows(rows)
        else:
            job.warn("NO_SOURCE", "it has neither SQL nor a link")
            rows = opaque_rows()
        source = Staging(job, rows)
        for name in (name for one in derivatives for name in self._bridge_keys(job, one)):
            job.output.add(name, self._lookup.hash_type(job))
            job.output.copy(name, source.field(name))
        if not job.output.columns and job.output.knowledge is Knowledge.WHOLE:
            job.warn("UNKNOWN_TABLE", "it names no hub or link, so its key columns are unknown")
        if bridge.weight_field:
            job.output.add(bridge.weight_field, "Number")
            if bridge.sql_query:
                job.output.copy(bridge.weight_field, source.field(bridge.weight_field))
        job.add_load_cycle()

    def _bridge_keys(self, job: TableJob, derivative: Table) -> Iterator[str]:
        match derivative.definition:
            case Hub() as hub:
                yield hub.hash_name
            case Link() as link:
                for name in link.hub_names:
                    yield hub_hash_name(name, self._lookup.find(job, derivative.file, name, Hub))

    def _identity_map(self, job: TableJob, definition: IdentityMap) -> None:
        hash_type = self._lookup.hash_type(job)
        for name, type_name in (
            ("hk_raw", hash_type),
            ("hk_durable", hash_type),
            ("preferred_bk", "String"),
            ("hk_master", hash_type),
            ("valid_from", "Timestamp"),
            ("valid_to", "Timestamp"),
            ("record_source", "String"),
            ("rule_version", "Integer"),
        ):
            job.output.add(name, type_name, size="256" if name == "preferred_bk" else None)
        if definition.integration_mode == "EXTERNAL_READ":
            return
        if not (
            definition.same_as_link_name and definition.master_hash_field and definition.duplicate_hash_field
        ):
            job.warn("NO_SOURCE", "it does not name a same-as link and both of its hash fields")
        if link := self._input(job, definition.same_as_link_name):
            self._generate_map(job, definition, link)
        # The columns are fixed, whatever is missing upstream.
        job.output.knowledge = Knowledge.WHOLE

    def _generate_map(self, job: TableJob, definition: IdentityMap, link: Table) -> None:
        master, duplicate = definition.master_hash_field, definition.duplicate_hash_field
        satellite_name = definition.effectivity_satellite_name
        dated = self._input(job, satellite_name) if satellite_name else link
        pair = _origins(link, Flow.JOIN, master, duplicate)
        _add_copy(job, "hk_raw", _origins(link, Flow.IDENTITY, master, duplicate))
        hashed = _origins(link, Flow.IDENTITY, definition.mdm_id_field, master)
        job.output.add(
            "hk_durable",
            origins=(*(origin.then(Flow.TRANSFORMATION, masking=True) for origin in hashed), *pair),
            expression=f"the first hash of {', else '.join(origin.column for origin in hashed)}",
        )
        since = _origins(dated, Flow.SORT, definition.effectivity_from_field)
        preferred = _origins(link, Flow.IDENTITY, definition.preferred_business_key_field)
        _add_copy(job, "preferred_bk", preferred, [*_origins(link, Flow.JOIN, master), *since])
        _add_copy(job, "hk_master", _origins(link, Flow.IDENTITY, master))
        if satellite_name and isinstance(link.definition, Link):
            key = link.definition.hash_name
            joined = [*_origins(link, Flow.JOIN, key), *_origins(dated, Flow.JOIN, key)]
            job.refer_to(joined)
            pair += joined
        _add_copy(job, "valid_from", _origins(dated, Flow.IDENTITY, definition.effectivity_from_field), pair)
        _add_copy(job, "valid_to", _origins(dated, Flow.IDENTITY, definition.effectivity_to_field), pair)
        job.output.add("record_source", expression="the link's name")
        job.output.add("rule_version", expression="a count of the mapping's changes")

    def _input(self, job: TableJob, name: str) -> Table | None:
        found = self._lookup.required(job, name) if name else None
        if found:
            job.read(found.relation)
        return found


def _origins(source: Table | None, flow: Flow, *names: str | None) -> list[Origin]:
    return [Origin(source.relation, name, flow) for name in names if name] if source else []


def _add_copy(job: TableJob, name: str, copied: list[Origin], indirect: Iterable[Origin] = ()) -> None:
    """With nothing to copy the column is a constant, on which nothing bears."""
    if copied:
        job.output.add(name, None, (*copied, *indirect), ", ".join(origin.column for origin in copied))
