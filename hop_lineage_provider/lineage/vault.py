"""The columns that Hop creates for hubs, links, satellites and reference tables, and what fills them."""

from collections.abc import Iterable, Sequence

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.vault_model import (
    Hub,
    KeyRow,
    Link,
    ReferenceTable,
    Satellite,
    SatelliteMapping,
    TypedField,
)
from hop_lineage_provider.lineage.feeds import Feed
from hop_lineage_provider.lineage.relation import Knowledge, Origin
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.table_index import STATUS_TABLE
from hop_lineage_provider.lineage.vault_lookup import Found, VaultLookup, hub_hash_name
from hop_lineage_provider.lineage.warehouse import Warehouse

#: For each feed, the fields that it supplies.
Supply = dict[Feed, Sequence[str]]


class VaultRules:
    def __init__(self, warehouse: Warehouse, lookup: VaultLookup) -> None:
        self._warehouse = warehouse
        self._lookup = lookup

    def needs(self, table: Table) -> Iterable[Table]:
        return ()

    def fill(self, table: Table) -> None:
        match table.definition:
            case Hub() as hub:
                self._hub(table, hub)
            case Link() as link:
                self._link(table, link)
            case Satellite() as satellite:
                self._satellite(table, satellite)
            case ReferenceTable() as reference:
                self._reference(table, reference)
        if table.integration_mode == "EXTERNAL_READ":
            table.forget_inputs()
        elif table.integration_mode == "CUSTOM_PIPELINES":
            pipelines = (
                ", ".join(map(self._warehouse.project.relative, table.definition.custom_pipelines))
                or "none is listed"
            )
            cause = f"it is loaded by custom pipelines ({pipelines}), which are not read"
            table.warn("OPAQUE_PIPELINE", f"{cause}; its inputs are those that the model declares")
        elif (mode := table.integration_mode) != "HOP_MANAGED":
            cause = f"its integration mode {mode} is unknown; its inputs are those that the model declares"
            table.warn("OPAQUE_PIPELINE", cause)

    def _hub(self, table: Table, hub: Hub) -> None:
        feeds = self._keyed_feeds(table, hub.record_sources, hub.business_keys)
        keys = {name: _key_supply(hub.business_keys, name, feeds) for name in hub.key_names}
        _add_hash(table, hub.hash_name, list(keys.values()))
        _add_keys(table, hub.business_keys, keys)
        _add_record_source(table, hub.record_source_field_name, feeds)
        _add_load_date(table)
        table.add_load_cycle()
        if table.file.config.store_inferred_flag:
            table.add(
                table.file.config.inferred_flag_field, "Boolean", expression="whether the key was inferred"
            )

    def _link(self, table: Table, link: Link) -> None:
        hubs = [
            (name, self._parent(table, name, self._lookup.find(table, table.file, name, Hub)))
            for name in link.hub_names
        ]
        feeds = self._feeds(table, (feed.source for feed in link.feeds))
        parts = [(hub_hash_name(name, hub), _hub_supply(link, name, hub, feeds)) for name, hub in hubs]
        _add_hash(table, link.hash_name, [*(supply for _, supply in parts), *_child_supplies(link, feeds)])
        for (column, supply), (name, hub) in zip(parts, hubs, strict=True):
            _add_hash(table, column, [supply], role=name if hub and hub.pointer else None)
        for key, supply in zip(link.child_keys, _child_supplies(link, feeds), strict=True):
            _add_copy(table, key, supply)
        _add_record_source(table, link.record_source_field_name, feeds)
        _add_load_date(table)
        table.add_load_cycle()

    def _satellite(self, table: Table, satellite: Satellite) -> None:
        parent = self._parent(table, satellite.parent_name, self._lookup.parent(table))
        owner = parent.table.definition if parent else None
        mappings = _link_mappings(owner, satellite) if isinstance(owner, Link) else {}
        feeds = self._feeds(table, _satellite_feed_names(satellite, owner, mappings))
        key_supplies = self._parent_key_supplies(table, satellite, parent, feeds)
        if owner:
            _add_hash(table, owner.hash_name, key_supplies)
        driving = _driving_key_supply(satellite, feeds, mappings)
        if satellite.driving_key and driving:
            typed = (item for item in satellite.attributes if item.name == satellite.driving_key)
            _add_copy(table, next(typed, TypedField(name=satellite.driving_key)), driving)
        if table.table_type == STATUS_TABLE:
            table.add(
                satellite.status_field_name, "String", expression="whether the feed still holds the key"
            )
        elif satellite.attributes:
            for item in satellite.attributes:
                _add_copy(table, item, _attribute_supply(item.name, feeds, mappings))
        else:
            _add_catalog_fields(table, feeds, [] if satellite.link else [*key_supplies, driving])
        if satellite.store_record_source:
            _add_record_source(table, self._lookup.record_source_name(table), feeds)
        _add_load_date(table)
        if table.file.config.use_load_end_date and table.table_type != STATUS_TABLE:
            table.add(
                table.file.config.load_end_date_field, "Timestamp", expression="the next version's load time"
            )
        table.add_load_cycle()

    def _reference(self, table: Table, reference: ReferenceTable) -> None:
        rows = reference.natural_keys
        feeds = self._keyed_feeds(table, reference.record_sources, rows)
        _add_keys(table, rows, {row.name: _key_supply(rows, row.name, feeds) for row in rows})
        for item in reference.attributes:
            having = [feed for feed in feeds if feed.relation.column(item.name) or not feed.record]
            _add_copy(table, item, dict.fromkeys(having or feeds, (item.name,)))
        _add_load_date(table)
        _add_record_source(table, None, feeds)
        table.add_load_cycle()

    def _parent_key_supplies(
        self, table: Table, satellite: Satellite, parent: Found | None, feeds: Sequence[Feed]
    ) -> list[Supply]:
        """A satellite hashes its parent's key from its own feed; it does not read the parent's hash."""
        owner = parent.table.definition if parent else None
        if parent and isinstance(owner, Link):
            hubs = (
                (name, self._lookup.find(table, parent.table.file, name, Hub)) for name in owner.hub_names
            )
            return [
                *(_hub_supply(owner, name, hub, feeds) for name, hub in hubs),
                *_child_supplies(owner, feeds),
            ]
        given = satellite.parent_key_fields
        supply: Supply = {}
        for feed in feeds:
            usual = (
                [part for name in owner.key_names for part in _usual_fields(owner, name, feed)]
                if owner
                else []
            )
            supply[feed] = (*given, *usual[len(given) :])
        return [supply]

    def _parent(self, table: Table, name: str, found: Found | None) -> Found | None:
        if found:
            table.read(self._warehouse.derived(found.table).relation)
        else:
            table.warn(
                "UNKNOWN_TABLE",
                f"it belongs to {name or 'a hub or link'}, which the model does not define",
                name,
            )
        return found

    def _keyed_feeds(self, table: Table, listed: Sequence[str], rows: Sequence[KeyRow]) -> list[Feed]:
        for row in rows:
            if listed and row.record_source_name and row.record_source_name not in listed:
                cause = (
                    f"it maps its key {row.name} from {row.record_source_name}, "
                    "which is not among its record sources and so is not loaded"
                )
                table.warn("UNUSED_KEY_MAPPING", cause, row.record_source_name)
        return self._feeds(table, listed or (row.record_source_name for row in rows))

    def _feeds(self, table: Table, names: Iterable[str | None]) -> list[Feed]:
        feeds = [self._warehouse.feed(table, name) for name in dict.fromkeys(names) if name]
        if not feeds and table.integration_mode == "HOP_MANAGED":
            table.warn("NO_SOURCE", "it names no feed")
        return feeds


def _key_supply(rows: Sequence[KeyRow], name: str, feeds: Sequence[Feed]) -> Supply:
    by_feed = {row.record_source_name: row.fields for row in reversed(rows) if row.name == name}
    return {feed: by_feed.get(feed.name) or by_feed.get(None) or (name,) for feed in feeds}


def _usual_fields(hub: Hub, key: str, feed: Feed) -> Sequence[str]:
    """Where another table finds a hub's key when it has no mapping: its own name, or a composite's parts."""
    rows = [row for row in hub.business_keys if row.name == key and row.composite and row.source_field_names]
    row = next((row for row in rows if row.record_source_name == feed.name), rows[0] if rows else None)
    return row.source_field_names if row else (key,)


def _hub_supply(link: Link, name: str, hub: Found | None, feeds: Sequence[Feed]) -> Supply:
    supply: Supply = {}
    for feed in feeds:
        mapped = {
            key.business_key_field.lower(): key.source_field_names
            or tuple(filter(None, [key.source_field_name]))
            for source in link.feeds
            if source.source == feed.name
            for mapping in source.hubs
            if mapping.hub_name.lower() == name.lower()
            for key in mapping.keys
        }
        if hub:
            owner: Hub = hub.table.definition
            keys = [mapped.get(key.lower()) or _usual_fields(owner, key, feed) for key in owner.key_names]
        else:
            keys = list(mapped.values())
        supply[feed] = [part for parts in keys for part in parts]
    return supply


def _child_supplies(link: Link, feeds: Sequence[Feed]) -> list[Supply]:
    return [dict.fromkeys(feeds, (key.source_field_name or key.name,)) for key in link.child_keys]


def _link_mappings(link: Link, satellite: Satellite) -> dict[str, list[SatelliteMapping]]:
    """By feed, the link's mappings that are meant for this satellite and not for a sibling."""
    found: dict[str, list[SatelliteMapping]] = {}
    for feed in link.satellite_feeds:
        for mapping in feed.satellites:
            if feed.source and (mapping.satellite_name or satellite.name).lower() == satellite.name.lower():
                found.setdefault(feed.source, []).append(mapping)
    return found


def _satellite_feed_names(
    satellite: Satellite, owner: object, mappings: dict[str, list[SatelliteMapping]]
) -> list[str | None]:
    mapped = {item.attribute_field for group in mappings.values() for one in group for item in one.attributes}
    if mappings and all(item.name in mapped for item in satellite.attributes):
        return [*mappings]
    if mappings or satellite.record_source or not isinstance(owner, Link):
        return [satellite.record_source, *mappings]
    return [next((feed.source for feed in owner.satellite_feeds if feed.source), None)]


def _attribute_supply(
    name: str, feeds: Sequence[Feed], mappings: dict[str, list[SatelliteMapping]]
) -> Supply:
    supply: Supply = {}
    for feed in feeds:
        for mapping in mappings.get(feed.name, ()):
            for item in mapping.attributes:
                if item.attribute_field == name:
                    supply[feed] = (item.source_field_name or name,)
    by_name = [feed for feed in feeds if feed not in supply and feed.relation.column(name)]
    return {**supply, **dict.fromkeys(by_name, (name,))} or dict.fromkeys(feeds[:1], (name,))


def _driving_key_supply(
    satellite: Satellite, feeds: Sequence[Feed], mappings: dict[str, list[SatelliteMapping]]
) -> Supply:
    """Hop creates the column only when the satellite names both the key and its source field."""
    if not (satellite.driving_key and satellite.driving_key_source_field):
        return {}
    supply: Supply = dict.fromkeys(feeds, (satellite.driving_key_source_field,))
    for feed in feeds:
        for mapping in mappings.get(feed.name, ()):
            for key in mapping.driving_keys:
                supply[feed] = (key.source_field or key.driving_key,)
    return supply


def _origins(supplies: Iterable[Supply], flow: Flow, masking: bool = False) -> list[Origin]:
    return [
        Origin(feed.relation, name, flow, masking)
        for supply in supplies
        for feed, names in supply.items()
        for name in names
    ]


def _add_copy(table: Table, field: TypedField, supply: Supply) -> None:
    joined = any(len(names) > 1 for names in supply.values())
    origins = _origins([supply], Flow.TRANSFORMATION if joined else Flow.IDENTITY)
    known_type = field.data_type or next((origin.relation.type_of(origin.column) for origin in origins), None)
    parts = dict.fromkeys(" || ".join(names) for names in supply.values())
    table.add(field.name, known_type, origins, ", ".join(parts) or None, size=field.size)


def _add_keys(table: Table, rows: Sequence[KeyRow], supplies: dict[str, Supply]) -> None:
    for name, supply in supplies.items():
        _add_copy(table, next(row for row in rows if row.name == name), supply)


def _add_hash(table: Table, name: str, supplies: Sequence[Supply], role: str | None = None) -> None:
    config = table.file.config
    origins = _origins(supplies, Flow.TRANSFORMATION, masking=True)
    fields = ", ".join(dict.fromkeys(origin.column for origin in origins))
    type_name = "Binary" if config.hash_key_data_type == "BINARY" else "String"
    table.add(name, type_name, origins, f"{config.hash_algorithm}({fields})", role)


def _add_catalog_fields(table: Table, feeds: Sequence[Feed], keys: Sequence[Supply]) -> None:
    for feed in feeds:
        if feed.relation.knowledge is Knowledge.PARTIAL:
            table.relation.knowledge = Knowledge.PARTIAL
            table.warn(
                "UNKNOWN_COLUMNS", f"it takes all the fields of {feed.name}, which the catalog does not list"
            )
            continue
        taken = {name.lower() for supply in keys for name in supply.get(feed, ())}
        for lower, column in feed.relation.columns.items():
            if lower not in taken:
                _add_copy(table, TypedField(name=column.name), {feed: (column.name,)})


def _add_record_source(table: Table, name: str | None, feeds: Sequence[Feed]) -> None:
    origins = [Origin(feed.relation, feed.indicator_field) for feed in feeds if feed.indicator_field]
    copied = ", ".join(dict.fromkeys(origin.column for origin in origins))
    table.add(name or table.file.config.record_source_field, "String", origins, copied or "the feed's label")


def _add_load_date(table: Table) -> None:
    table.add(table.file.config.load_date_field, "Timestamp", expression="the load's time")
