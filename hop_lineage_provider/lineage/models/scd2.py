"""The columns that Hop creates for an SCD2 table, and what fills them."""

from collections.abc import Iterable, Sequence

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.models.business import (
    FieldMapping,
    IdentityMap,
    LegSettings,
    Scd2Table,
    SourceCalendar,
)
from hop_lineage_provider.hop.models.vault import Hub
from hop_lineage_provider.lineage.models.index import Table
from hop_lineage_provider.lineage.models.legs import Leg, LegReader
from hop_lineage_provider.lineage.models.lookups import BusinessLookup
from hop_lineage_provider.lineage.models.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.queries import calculate
from hop_lineage_provider.lineage.relation import Knowledge, Origin
from hop_lineage_provider.lineage.rows import Field


class Scd2Rules:
    """For one table."""

    def __init__(self, resolver: Resolver, lookup: BusinessLookup, job: TableJob) -> None:
        self._resolver = resolver
        self._lookup = lookup
        self._job = job
        self._scd2: Scd2Table = job.table.definition
        mapped = (one.satellite_name for one in self._scd2.mappings)
        self._inputs = LegReader(resolver, lookup).read(job, self._scd2, mapped)
        self._legs = self._inputs.legs
        self._lone_satellite = self._legs[0].satellite if len(self._legs) == 1 else None
        self._timestamp_name: str = (
            self._scd2.functional_timestamp_field
            or job.config.functional_timestamp_field
            or lookup.vault_config(job).load_date_field
        )
        #: What only calculations see, by lower-case name.
        self._unstored: dict[str, Field] = {}
        #: The columns whose expression says more than what they copy.
        self._computed: set[str] = set()

    def fill(self) -> None:
        job, scd2 = self._job, self._scd2
        if not self._legs and job.output.knowledge is Knowledge.WHOLE:
            job.warn("NO_SOURCE", "it names no satellite and no source query")
        hub, identity_map = self._hub(), self._identity_map()
        self._add_hash(hub, identity_map)
        if scd2.include_hub_business_keys:
            self._add_hub_keys(hub)
        self._add_driving_keys()
        self._add_mappings()
        if self._legs and not scd2.mappings:
            self._pass_attributes_through(self._legs[0])
        self._add_record_source()
        self._add_validity()
        if identity_map:
            self._add_identity(identity_map)
        if scd2.source_calendar_name:
            self._filter_by_calendar(scd2.source_calendar_name)
        self._add_calculations()
        job.add_load_cycle()

    def _hub(self) -> Table | None:
        if name := self._scd2.parent_hub_name:
            candidates = list(filter(None, [self._lookup.required(self._job, name)]))
        else:
            parents = (self._lookup.parent(leg.satellite) for leg in self._legs if leg.satellite)
            candidates = [*self._inputs.parents, *(parent.table for parent in parents if parent)]
        hub = next((one for one in candidates if isinstance(one.definition, Hub)), None)
        return hub and self._resolver.derived(hub)

    def _identity_map(self) -> Table | None:
        job, name = self._job, self._scd2.identity_map_name
        if not name:
            return None
        definition = self._lookup.sibling(job, name, IdentityMap)
        if definition is None:
            job.warn("UNKNOWN_TABLE", f"it reads the identity map {name}, which its model lacks", name)
            job.output.knowledge = Knowledge.PARTIAL
            return None
        found = self._resolver.derived(self._resolver.index.table_of(job.table.file, definition))
        job.read(found.relation)
        return found

    def _add_hash(self, hub: Table | None, identity_map: Table | None) -> None:
        # The rows are sorted and grouped by it, whether or not it is stored.
        self._job.refer_to(self._hashes(Flow.IDENTITY))
        if not self._scd2.include_hash_key:
            return
        offered = (
            hub.definition.hash_key_field_name if hub else None,
            *(leg.hash_name for leg in self._legs),
        )
        name = next(filter(None, offered), "")
        self._job.output.copy(name, self._leg_hashes(name))
        if identity_map:
            durable = Origin(identity_map.relation, "hk_durable")
            self._job.output.add(name, origins=(durable, *self._map_lookup(identity_map, Flow.JOIN)))

    def _add_hub_keys(self, hub: Table | None) -> None:
        job = self._job
        if hub is None:
            job.warn("UNKNOWN_COLUMNS", "it includes the business keys of its hub, which is not known")
            job.output.knowledge = Knowledge.PARTIAL
            return
        job.read(hub.relation)
        join = (Origin(hub.relation, hub.definition.hash_name, Flow.JOIN), *self._hashes(Flow.JOIN))
        for name in hub.definition.key_names:
            key = Field(name, (Origin(hub.relation, name), *join), hub.relation.type_of(name), name)
            self._add(key, stored=not self._scd2.hub_business_keys_calculation_only)

    def _add_driving_keys(self) -> None:
        for leg in self._legs:
            key = leg.satellite and leg.satellite.definition.driving_key
            if leg.satellite and any(item.name == key for item in leg.satellite.definition.attributes):
                self._add(_copy_of(str(key), [leg.field(str(key))]))

    def _add_mappings(self) -> None:
        mappings = self._scd2.mappings
        ranked = any(one.rank > 0 for one in mappings)
        by_target: dict[str, list[FieldMapping]] = {}
        for mapping in mappings:
            by_target.setdefault(mapping.target_field_name.lower(), []).append(mapping)
        for mapping in sorted(mappings, key=lambda one: one.calculation_only):
            if (name := mapping.target_field_name) and name.lower() in by_target:
                field = self._mapped(name, by_target.pop(name.lower()), ranked=ranked)
                self._add(field, stored=not mapping.calculation_only)

    def _mapped(self, name: str, mappings: Sequence[FieldMapping], *, ranked: bool) -> Field:
        pairs = [(one, leg) for one in mappings if (leg := self._leg_of(one))]
        field = _copy_of(name, [leg.field(one.source_field_name or name) for one, leg in pairs])
        if not ranked:
            return field
        conditions: list[Origin] = []
        choices = []
        for one, leg in sorted(pairs, key=lambda pair: (pair[0].rank <= 0, pair[0].rank)):
            settings = self._settings(leg)
            conditions += leg.origins(one.present_flag_field, Flow.CONDITIONAL)
            conditions += leg.origins(settings.op_field, Flow.CONDITIONAL)
            policy = one.null_policy or settings.null_policy_default
            nulls = f" (nulls: {policy.lower()})" if policy else ""
            choices.append(f"{leg.name}.{one.source_field_name or name}{nulls}")
        self._computed.add(name.lower())
        return field._replace(origins=(*field.origins, *conditions), expression=", else ".join(choices))

    def _leg_of(self, mapping: FieldMapping) -> Leg | None:
        if not mapping.satellite_name and len(self._legs) == 1:
            return self._legs[0]
        leg = self._inputs.by_name.get(mapping.satellite_name.lower())
        # An input that was not found has had its warning.
        if leg is None and self._job.output.knowledge is Knowledge.WHOLE:
            self._job.warn("NO_SOURCE", f"its mapping of {mapping.target_field_name} names no satellite")
        return leg

    def _pass_attributes_through(self, leg: Leg) -> None:
        for name in leg.attributes:
            self._add(_copy_of(name, [leg.field(name)]))
        if leg.satellite and leg.satellite.relation.knowledge is Knowledge.PARTIAL:
            self._job.output.knowledge = Knowledge.PARTIAL
            cause = f"it takes all the attributes of {leg.satellite.name}, which are not known"
            self._job.warn("UNKNOWN_COLUMNS", cause)

    def _add_record_source(self) -> None:
        name, lone = self._lookup.vault_config(self._job).record_source_field, self._lone_satellite
        if lone and lone.definition.store_record_source:
            self._add(_copy_of(name, [self._legs[0].field(self._lookup.record_source_name(lone))]))
        else:
            self._job.output.add(name, "String", expression="the label of the satellite that changed")

    def _add_validity(self) -> None:
        job, scd2, name = self._job, self._scd2, self._timestamp_name
        changed = ", ".join(dict.fromkeys(map(self._timestamp_field, self._legs))) or name
        job.output.add(name, "Timestamp", self._timestamps(self._legs, Flow.IDENTITY), changed)
        derived = self._timestamps(self._legs, Flow.TRANSFORMATION)
        for column, version in (
            (scd2.valid_from_field or job.config.valid_from_field, "this"),
            (scd2.valid_to_field or job.config.valid_to_field, "the next"),
        ):
            job.output.add(column, "Timestamp", derived, f"{version} version's {changed}")

    def _add_identity(self, identity_map: Table) -> None:
        job, lookup = self._job, self._map_lookup(identity_map, Flow.JOIN)
        job.output.copy("hk_raw", self._leg_hashes("hk_raw"))
        job.output.add("hk_raw", origins=lookup)
        for name, source in (("preferred_bk", "preferred_bk"), ("map_rule_version", "rule_version")):
            column = identity_map.relation.columns[source]
            origins = (Origin(identity_map.relation, source), *lookup)
            job.output.add(name, column.type, origins, source, size=column.size)
        self._job.refer_to([Origin(identity_map.relation, "hk_durable")])
        policy = (self._scd2.identity_unmapped_policy or identity_map.definition.unmapped_policy).lower()
        if policy != "self":
            self._job.output.filter_by(self._map_lookup(identity_map, Flow.FILTER))

    def _filter_by_calendar(self, name: str) -> None:
        job, calendar = self._job, self._lookup.sibling(self._job, name, SourceCalendar)
        if calendar is None:
            job.warn("UNKNOWN_TABLE", f"it uses the calendar {name}, which its model lacks", name)
        else:
            job.warn_of_unread(calendar, f"its calendar {name}")
        for leg in self._legs:
            if source_id := self._settings(leg).source_id:
                self._job.output.filter_by(self._timestamps([leg], Flow.FILTER))
                if calendar and source_id.lower() not in map(str.lower, calendar.source_ids):
                    cause = f"its calendar {name} has no entry for {source_id}, so {leg.name} gives no rows"
                    job.warn("NO_SOURCE", cause, source_id)

    def _add_calculations(self) -> None:
        job = self._job
        columns = job.output.columns
        for calculation in self._scd2.calculations:
            if not (calculation.name and calculation.expression):
                continue
            visible = self._unstored | {
                lower: Field(one.name, tuple(job.output.origins[lower]), one.type, one.expression)
                for lower, one in columns.items()
            }
            result = calculate(job, calculation, map(self._as_operand, visible.values()))
            lower = calculation.name.lower()
            self._job.refer_to(job.output.origins.get(lower, ()))
            self._computed.add(lower)
            columns[lower] = Column(
                columns[lower].name if lower in columns else calculation.name,
                calculation.data_type or result.type,
                result.describe(),
                size=calculation.size,
            )
            job.output.origins[lower] = dict.fromkeys(result.origins)

    def _as_operand(self, field: Field) -> Field:
        """A calculation's description spells out its computed operands, and not the copied ones."""
        return field if field.name.lower() in self._computed else field._replace(expression=None)

    def _settings(self, leg: Leg) -> LegSettings:
        """Its `satellite_config`, filled up from its `source_query_ref`."""
        named: list[tuple[str, LegSettings]] = [
            *((one.satellite_name, one) for one in self._scd2.satellites),
            *((one.source_query_name, one) for one in self._scd2.source_queries),
        ]
        own = [one for name, one in named if self._inputs.by_name.get(name.lower()) is leg]
        return LegSettings.model_validate(
            {key: value for one in reversed(own) for key, value in one if value}
        )

    def _timestamp_field(self, leg: Leg) -> str:
        configured = (
            one.functional_timestamp_field
            for one in self._scd2.satellites
            if not self._lone_satellite and self._inputs.by_name.get(one.satellite_name.lower()) is leg
        )
        return next(configured, None) or leg.timestamp_field or self._timestamp_name

    def _timestamps(self, legs: Iterable[Leg], flow: Flow) -> list[Origin]:
        return [origin for leg in legs for origin in leg.origins(self._timestamp_field(leg), flow)]

    def _hashes(self, flow: Flow) -> list[Origin]:
        return [origin for leg in self._legs for origin in leg.origins(leg.hash_field, flow)]

    def _leg_hashes(self, name: str) -> Field:
        return _copy_of(name, [leg.field(leg.hash_field) for leg in self._legs if leg.hash_field])

    def _map_lookup(self, identity_map: Table, flow: Flow) -> list[Origin]:
        own = (Origin(identity_map.relation, name, flow) for name in ("hk_raw", "valid_from", "valid_to"))
        return [*self._hashes(flow), *self._timestamps(self._legs, flow), *own]

    def _add(self, field: Field, *, stored: bool = True) -> None:
        if stored:
            self._job.output.copy(field.name, field)
        else:
            self._unstored[field.name.lower()] = field
            self._job.refer_to(field.origins)


def _copy_of(name: str, sources: Sequence[Field]) -> Field:
    """One column that takes its value from any of the legs' fields."""
    return Field(
        name,
        tuple(origin for source in sources for origin in source.origins),
        next((source.type for source in sources), None),
        ", ".join(dict.fromkeys(source.expression or source.name for source in sources)) or None,
    )
