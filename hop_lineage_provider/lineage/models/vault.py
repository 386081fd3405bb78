"""The columns that Hop creates for hubs, links, satellites and reference tables, and what fills them."""

from collections.abc import Iterable, Sequence

from hop_lineage_provider.core.job import Flow, LoadSetting
from hop_lineage_provider.hop.models.vault import (
    Hub,
    KeyRow,
    Link,
    ReferenceTable,
    Satellite,
    SatelliteMapping,
    TypedField,
)
from hop_lineage_provider.lineage.models.feeds import Feed
from hop_lineage_provider.lineage.models.index import STATUS_TABLE, Table
from hop_lineage_provider.lineage.models.lookups import Found, VaultLookup, hub_hash_name
from hop_lineage_provider.lineage.models.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.relation import Knowledge, Origin

#: For each feed, the fields that it supplies.
Supply = dict[Feed, Sequence[str]]


class VaultRules:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._lookup = VaultLookup(resolver)

    def needs(self, job: TableJob) -> Iterable[Table]:
        return ()

    def fill(self, job: TableJob) -> None:
        match job.table.definition:
            case Hub() as hub:
                self._hub(job, hub)
            case Link() as link:
                self._link(job, link)
            case Satellite() as satellite:
                self._satellite(job, satellite)
            case ReferenceTable() as reference:
                self._reference(job, reference)
        if job.table.integration_mode == "EXTERNAL_READ":
            job.forget_inputs()
        elif job.table.integration_mode == "CUSTOM_PIPELINES":
            pipelines = (
                ", ".join(map(self._resolver.project.relative, job.table.definition.custom_pipelines))
                or "none is listed"
            )
            cause = f"it is loaded by custom pipelines ({pipelines}), and none that can be read writes it"
            job.warn("OPAQUE_PIPELINE", f"{cause}; its inputs are those that the model declares")
        elif (mode := job.table.integration_mode) != "HOP_MANAGED":
            cause = f"its integration mode {mode} is unknown; its inputs are those that the model declares"
            job.warn("OPAQUE_PIPELINE", cause)

    def _hub(self, job: TableJob, hub: Hub) -> None:
        feeds = self._keyed_feeds(job, hub.record_sources, hub.business_keys)
        keys = {name: _key_supply(hub.business_keys, name, feeds) for name in hub.key_names}
        _add_hash(job, hub.hash_name, list(keys.values()))
        _record_key(job, hub.key_names, list(keys.values()))
        _add_keys(job, hub.business_keys, keys)
        _add_record_source(job, hub.record_source_field_name, feeds)
        _add_load_date(job)
        job.add_load_cycle()
        if job.config.store_inferred_flag:
            job.output.add(
                job.config.inferred_flag_field, "Boolean", expression="whether the key was inferred"
            )

    def _link(self, job: TableJob, link: Link) -> None:
        hubs = [
            (name, self._parent(job, name, self._lookup.find(job, job.table.file, name, Hub)))
            for name in link.hub_names
        ]
        feeds = self._feeds(job, (feed.source for feed in link.feeds))
        parts = [(hub_hash_name(name, hub), _hub_supply(link, name, hub, feeds)) for name, hub in hubs]
        supplies = [*(supply for _, supply in parts), *_child_supplies(link, feeds)]
        _add_hash(job, link.hash_name, supplies)
        if all(hub for _, hub in hubs):
            keys = [key for _, hub in hubs if hub for key in hub.table.definition.key_names]
            _record_key(job, [*keys, *(key.name for key in link.child_keys)], supplies)
        for (column, supply), (name, hub) in zip(parts, hubs, strict=True):
            _add_hash(job, column, [supply], role=name if hub and hub.pointer else None)
        for key, supply in zip(link.child_keys, _child_supplies(link, feeds), strict=True):
            _add_copy(job, key, supply)
        _add_record_source(job, link.record_source_field_name, feeds)
        _add_load_date(job)
        job.add_load_cycle()

    def _satellite(self, job: TableJob, satellite: Satellite) -> None:
        parent = self._parent(job, satellite.parent_name, self._lookup.parent(job.table, job))
        owner = parent.table.definition if parent else None
        mappings = _link_mappings(owner, satellite) if isinstance(owner, Link) else {}
        feeds = self._feeds(job, _satellite_feed_names(satellite, owner, mappings))
        key_supplies = self._parent_key_supplies(job, satellite, parent, feeds)
        if owner:
            _add_hash(job, owner.hash_name, key_supplies)
            _record_key(job, (), key_supplies)
        driving = _driving_key_supply(satellite, feeds, mappings)
        if satellite.driving_key and driving:
            typed = (item for item in satellite.attributes if item.name == satellite.driving_key)
            _add_copy(job, next(typed, TypedField(name=satellite.driving_key)), driving)
        if job.table.table_type == STATUS_TABLE:
            job.output.add(
                satellite.status_field_name, "String", expression="whether the feed still holds the key"
            )
        elif satellite.attributes:
            for item in satellite.attributes:
                _add_copy(job, item, _attribute_supply(item.name, feeds, mappings))
                if not item.include_in_change_data_capture:
                    job.load_settings.append(LoadSetting("changeDetection", "off", item.name))
        else:
            _add_catalog_fields(job, feeds, [] if satellite.link else [*key_supplies, driving])
        if satellite.store_record_source:
            _add_record_source(job, self._lookup.record_source_name(job.table), feeds)
        _add_load_date(job)
        if job.config.use_load_end_date and job.table.table_type != STATUS_TABLE:
            job.output.add(
                job.config.load_end_date_field, "Timestamp", expression="the next version's load time"
            )
        job.add_load_cycle()

    def _reference(self, job: TableJob, reference: ReferenceTable) -> None:
        rows = reference.natural_keys
        feeds = self._keyed_feeds(job, reference.record_sources, rows)
        _add_keys(job, rows, {row.name: _key_supply(rows, row.name, feeds) for row in rows})
        for item in reference.attributes:
            having = [feed for feed in feeds if feed.relation.column(item.name) or not feed.record]
            _add_copy(job, item, dict.fromkeys(having or feeds, (item.name,)))
        _add_load_date(job)
        _add_record_source(job, None, feeds)
        job.add_load_cycle()

    def _parent_key_supplies(
        self, job: TableJob, satellite: Satellite, parent: Found | None, feeds: Sequence[Feed]
    ) -> list[Supply]:
        """A satellite hashes its parent's key from its own feed; it does not read the parent's hash."""
        owner = parent.table.definition if parent else None
        if parent and isinstance(owner, Link):
            hubs = ((name, self._lookup.find(job, parent.table.file, name, Hub)) for name in owner.hub_names)
            return [
                *(_hub_supply(owner, name, hub, feeds) for name, hub in hubs),
                *_child_supplies(owner, feeds),
            ]
        given = satellite.parent_key_fields
        supply: Supply = {}
        for feed in feeds:
            keys = (_usual_fields(owner, name, feed) for name in owner.key_names) if owner else ()
            usual = [part for parts in keys for part in parts]
            supply[feed] = (*given, *usual[len(given) :])
        return [supply]

    def _parent(self, job: TableJob, name: str, found: Found | None) -> Found | None:
        if found:
            job.read(self._resolver.derived(found.table).relation)
        else:
            cause = f"it belongs to {name or 'a hub or link'}, which the model does not define"
            job.warn("UNKNOWN_TABLE", cause, name)
        return found

    def _keyed_feeds(self, job: TableJob, listed: Sequence[str], rows: Sequence[KeyRow]) -> list[Feed]:
        for row in rows:
            if listed and row.record_source_name and row.record_source_name not in listed:
                cause = (
                    f"it maps its key {row.name} from {row.record_source_name}, "
                    "which is not among its record sources and so is not loaded"
                )
                job.warn("UNUSED_KEY_MAPPING", cause, row.record_source_name)
        return self._feeds(job, listed or (row.record_source_name for row in rows))

    def _feeds(self, job: TableJob, names: Iterable[str | None]) -> list[Feed]:
        feeds = [self._resolver.feed(job, name) for name in dict.fromkeys(names) if name]
        if not feeds and job.table.integration_mode == "HOP_MANAGED":
            job.warn("NO_SOURCE", "it names no feed")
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


def _add_copy(job: TableJob, field: TypedField, supply: Supply) -> None:
    joined = any(len(names) > 1 for names in supply.values())
    origins = _origins([supply], Flow.TRANSFORMATION if joined else Flow.IDENTITY)
    known_type = field.data_type or next((origin.relation.type_of(origin.column) for origin in origins), None)
    parts = dict.fromkeys(" || ".join(names) for names in supply.values())
    job.output.add(field.name, known_type, origins, ", ".join(parts) or None, size=field.size)


def _add_keys(job: TableJob, rows: Sequence[KeyRow], supplies: dict[str, Supply]) -> None:
    for name, supply in supplies.items():
        _add_copy(job, next(row for row in rows if row.name == name), supply)


def _add_hash(job: TableJob, name: str, supplies: Sequence[Supply], role: str | None = None) -> None:
    config = job.config
    origins = _origins(supplies, Flow.TRANSFORMATION, masking=True)
    fields = ", ".join(dict.fromkeys(origin.column for origin in origins))
    type_name = "Binary" if config.hash_key_data_type == "BINARY" else "String"
    job.output.add(name, type_name, origins, f"{config.hash_algorithm}({fields})", role)


def _record_key(job: TableJob, keys: Sequence[str], supplies: Sequence[Supply]) -> None:
    """Notes how the table's own hash key is made. A satellite has only its parent's `keys`."""
    holder = job.table.file.model.configuration_name or job.table.file.name
    job.load_settings += (LoadSetting(name, value, holder) for name, value in job.config.hashing.items())
    if keys:
        job.load_settings.append(LoadSetting("keys", ", ".join(keys)))
    for feed in dict.fromkeys(feed for supply in supplies for feed in supply):
        fields = (name for supply in supplies for name in supply.get(feed, ()))
        job.load_settings.append(LoadSetting("keyFields", ", ".join(fields), feed.name))


def _add_catalog_fields(job: TableJob, feeds: Sequence[Feed], keys: Sequence[Supply]) -> None:
    for feed in feeds:
        if feed.relation.knowledge is Knowledge.PARTIAL:
            job.output.knowledge = Knowledge.PARTIAL
            job.warn(
                "UNKNOWN_COLUMNS", f"it takes all the fields of {feed.name}, which the catalog does not list"
            )
            continue
        taken = {name.lower() for supply in keys for name in supply.get(feed, ())}
        for lower, column in feed.relation.columns.items():
            if lower not in taken:
                _add_copy(job, TypedField(name=column.name), {feed: (column.name,)})


def _add_record_source(job: TableJob, name: str | None, feeds: Sequence[Feed]) -> None:
    origins = [Origin(feed.relation, feed.indicator_field) for feed in feeds if feed.indicator_field]
    copied = ", ".join(dict.fromkeys(origin.column for origin in origins))
    job.output.add(name or job.config.record_source_field, "String", origins, copied or "the feed's label")


def _add_load_date(job: TableJob) -> None:
    job.output.add(job.config.load_date_field, "Timestamp", expression="the load's time")
