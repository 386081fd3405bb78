"""The columns that Hop creates for SCD2 and PIT tables, and what fills them."""

from collections.abc import Iterable, Sequence

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.business_model import PitTable, Scd2Table, SqlTable
from hop_lineage_provider.hop.configurations import VaultConfiguration
from hop_lineage_provider.hop.vault_model import Hub, Link, Satellite
from hop_lineage_provider.lineage.business_lookup import BusinessLookup
from hop_lineage_provider.lineage.business_sql import BusinessSqlRules
from hop_lineage_provider.lineage.relation import Knowledge, Origin
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.vault_lookup import VaultLookup
from hop_lineage_provider.lineage.warehouse import Warehouse


class BusinessVaultRules:
    def __init__(self, warehouse: Warehouse, vault: VaultLookup) -> None:
        self._warehouse = warehouse
        self._vault = vault
        self._lookup = BusinessLookup(warehouse, vault)
        self._sql = BusinessSqlRules(warehouse, self._lookup)

    def needs(self, table: Table) -> Iterable[Table]:
        return self._sql.needs(table) if isinstance(table.definition, SqlTable) else ()

    def fill(self, table: Table) -> None:
        match table.definition:
            case Scd2Table() as scd2:
                self._scd2(table, scd2)
            case PitTable() as pit:
                self._pit(table, pit)
            case SqlTable():
                self._sql.fill(table)

    def _scd2(self, table: Table, scd2: Scd2Table) -> None:
        named = (
            *(one.dv_table_name for one in scd2.derivatives),
            *(one.satellite_name for one in scd2.mappings),
        )
        inputs = self._inputs(table, named)
        satellites = [one for one in dict.fromkeys(inputs.values()) if isinstance(one.definition, Satellite)]
        if scd2.include_hash_key:
            for name, owners in self._hash_columns(satellites).items():
                _copy(table, name, [(owner, name) for owner in owners])
        for satellite in satellites:
            key = satellite.definition.driving_key
            if key and any(item.name == key for item in satellite.definition.attributes):
                _copy(table, key, [(satellite, key)])
        for mapping in scd2.mappings:
            source = inputs.get(mapping.satellite_name.lower())
            field = mapping.source_field_name or mapping.target_field_name
            _copy(table, mapping.target_field_name, [(source, field)] if source else [])
        if satellites and not scd2.mappings:
            self._pass_attributes_through(table, satellites[0])
        self._add_record_source(table, satellites)
        self._add_validity(table, scd2, satellites, inputs)
        table.add_load_cycle()

    def _pit(self, table: Table, pit: PitTable) -> None:
        inputs = list(
            dict.fromkeys(self._inputs(table, (one.dv_table_name for one in pit.derivatives)).values())
        )
        satellites = [one for one in inputs if isinstance(one.definition, Satellite)]
        owner = next((one for one in inputs if isinstance(one.definition, Hub | Link)), None)
        if owner:
            _copy(table, owner.definition.hash_name, [(owner, owner.definition.hash_name)])
        else:
            table.warn("UNKNOWN_TABLE", "it names no hub, so its key column is unknown")
        table.add(pit.snapshot_date_field, "Timestamp", expression="the snapshot schedule")
        for satellite in satellites:
            load_date = satellite.file.config.load_date_field
            origins = [Origin(satellite.relation, load_date, Flow.AGGREGATION)]
            origins += [Origin(satellite.relation, key, Flow.JOIN) for key in self._hash_columns([satellite])]
            name = satellite.definition.table_name + pit.satellite_pointer_suffix
            table.add(name, "Timestamp", origins, f"the latest {load_date} up to {pit.snapshot_date_field}")
        table.add_load_cycle()

    def _inputs(self, table: Table, names: Iterable[str]) -> dict[str, Table]:
        found = {}
        for name in filter(None, dict.fromkeys(names)):
            if source := self._lookup.vault_table(table, name):
                found[name.lower()] = self._warehouse.derived(source)
                table.read(source.relation)
            else:
                table.warn(
                    "UNKNOWN_TABLE", f"it reads {name}, which its Data Vault models do not define", name
                )
                table.relation.knowledge = Knowledge.PARTIAL
        return found

    def _hash_columns(self, satellites: Sequence[Table]) -> dict[str, list[Table]]:
        columns: dict[str, list[Table]] = {}
        for satellite in satellites:
            if parent := self._vault.parent(satellite):
                columns.setdefault(parent.table.definition.hash_name, []).append(satellite)
        return columns

    def _pass_attributes_through(self, table: Table, satellite: Table) -> None:
        config = satellite.file.config
        names = [item.name for item in satellite.definition.attributes]
        if not names:
            technical = (config.load_date_field, config.load_end_date_field, config.load_cycle_id_field)
            skipped = {
                *technical,
                self._vault.record_source_name(satellite),
                *self._hash_columns([satellite]),
            }
            names = [
                column.name for column in satellite.relation.columns.values() if column.name not in skipped
            ]
        for name in names:
            _copy(table, name, [(satellite, name)])
        if satellite.relation.knowledge is Knowledge.PARTIAL:
            table.relation.knowledge = Knowledge.PARTIAL
            table.warn(
                "UNKNOWN_COLUMNS", f"it takes all the attributes of {satellite.name}, which are not known"
            )

    def _add_record_source(self, table: Table, satellites: Sequence[Table]) -> None:
        name = self._vault_config(table).record_source_field
        if len(satellites) == 1 and satellites[0].definition.store_record_source:
            _copy(table, name, [(satellites[0], self._vault.record_source_name(satellites[0]))])
        else:
            table.add(name, "String", expression="the label of the satellite that changed")

    def _add_validity(
        self, table: Table, scd2: Scd2Table, satellites: Sequence[Table], inputs: dict[str, Table]
    ) -> None:
        config = table.file.config
        load_date = (
            self._vault_config(table).load_date_field if satellites else config.load_date_field_fallback
        )
        name = scd2.functional_timestamp_field or config.functional_timestamp_field or load_date
        own = {
            inputs.get(one.satellite_name.lower()): one.functional_timestamp_field for one in scd2.satellites
        }
        origins = [Origin(satellite.relation, own.get(satellite) or name) for satellite in satellites]
        changed = ", ".join(dict.fromkeys(origin.column for origin in origins)) or name
        derived = [origin.then(Flow.TRANSFORMATION) for origin in origins]
        table.add(name, "Timestamp", origins, changed)
        table.add(
            scd2.valid_from_field or config.valid_from_field,
            "Timestamp",
            derived,
            f"this version's {changed}",
        )
        table.add(
            scd2.valid_to_field or config.valid_to_field,
            "Timestamp",
            derived,
            f"the next version's {changed}",
        )

    def _vault_config(self, table: Table) -> VaultConfiguration:
        return next((file.config for file in self._lookup.vault_models(table)), VaultConfiguration())


def _copy(table: Table, name: str, sources: Sequence[tuple[Table, str]]) -> None:
    type_name = next((source.relation.type_of(column) for source, column in sources), None)
    origins = [Origin(source.relation, column) for source, column in sources]
    table.add(name, type_name, origins, ", ".join(dict.fromkeys(column for _, column in sources)) or None)
