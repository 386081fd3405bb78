"""A Data Vault model (`.hdv`)."""

from functools import cached_property
from typing import Annotated

from hop_lineage_provider.hop.models.common import Model, ModelTable
from hop_lineage_provider.hop.xml_object import Tag, XmlObject


class KeySource(XmlObject):
    source_field_name: str | None = None
    source_field_names: Annotated[tuple[str, ...], Tag("sourceFieldNames/sourceFieldName")] = ()


class TypedField(XmlObject):
    name: str = ""
    data_type: str | None = None
    length: str = ""
    precision: str = ""

    @property
    def size(self) -> str | None:
        """Hop writes an unset length or precision as nothing, 0 or -1."""
        return ",".join(part for part in (self.length, self.precision) if part not in ("", "0", "-1")) or None


class KeyRow(KeySource, TypedField):
    """One feed's mapping of one key column."""

    record_source_name: str | None = None
    composite: bool = False

    @property
    def fields(self) -> tuple[str, ...]:
        return self.source_field_names or (self.source_field_name or self.name,)


class Attribute(TypedField):
    data_type: str = "String"
    include_in_change_data_capture: bool = True


class DependentChildKey(Attribute):
    source_field_name: str | None = None


class BusinessKeySource(KeySource):
    business_key_field: str = ""


class HubMapping(XmlObject):
    hub_name: str = ""
    keys: Annotated[tuple[BusinessKeySource, ...], Tag("businessKeySources/businessKeySource")] = ()


class LinkFeed(XmlObject):
    source: str | None = None
    hubs: Annotated[tuple[HubMapping, ...], Tag("hubSourceKeyFields/hubSourceKeyField")] = ()


class AttributeSource(XmlObject):
    attribute_field: str = ""
    source_field_name: str | None = None


class DrivingKeySource(XmlObject):
    driving_key: str = ""
    source_field: str | None = None


class SatelliteMapping(XmlObject):
    #: Empty applies to every satellite of the link.
    satellite_name: str | None = None
    attributes: Annotated[tuple[AttributeSource, ...], Tag("attributeSources/attributeSource")] = ()
    driving_keys: Annotated[tuple[DrivingKeySource, ...], Tag("drivingKeySources/drivingKeySource")] = ()


class LinkSatelliteFeed(XmlObject):
    source: str | None = None
    satellites: Annotated[
        tuple[SatelliteMapping, ...], Tag("satelliteSourceKeyFields/satelliteSourceKeyField")
    ] = ()


class VaultTable(ModelTable):
    integration_mode: str = "HOP_MANAGED"
    custom_pipelines: Annotated[tuple[str, ...], Tag("customUpdatePipelinePaths/customUpdatePipeline")] = ()


class Hub(VaultTable):
    business_keys: tuple[KeyRow, ...] = ()
    hash_key_field_name: str | None = None
    record_source_field_name: str | None = None
    record_sources: Annotated[tuple[str, ...], Tag("recordSources/recordSource")] = ()

    @property
    def key_names(self) -> list[str]:
        return list(dict.fromkeys(row.name for row in self.business_keys if row.name))

    @property
    def hash_name(self) -> str:
        return self.hash_key_field_name or f"{next(iter(self.key_names), self.name)}_hk"


class Link(VaultTable):
    hub_names: tuple[str, ...] = ()
    link_hash_key_field_name: str | None = None
    record_source_field_name: str | None = None
    child_keys: Annotated[tuple[DependentChildKey, ...], Tag("dependentChildKeys/dependentChildKey")] = ()
    feeds: Annotated[tuple[LinkFeed, ...], Tag("linkHubSources/linkHubSource")] = ()
    satellite_feeds: Annotated[
        tuple[LinkSatelliteFeed, ...], Tag("linkSatelliteSources/linkSatelliteSource")
    ] = ()

    @property
    def hash_name(self) -> str:
        return self.link_hash_key_field_name or f"{self.name}_LK"


class Satellite(VaultTable):
    hub: str | None = None
    link: str | None = None
    record_source: str | None = None
    attributes: tuple[Attribute, ...] = ()
    parent_key_fields: Annotated[tuple[str, ...], Tag("parentKeySourceFields/parentKeySourceField")] = ()
    driving_key: str | None = None
    driving_key_source_field: str | None = None
    store_record_source: bool = True
    status_tracking_enabled: bool = False
    status_table_name: str | None = None
    status_field_name: str = "record_status"

    @property
    def parent_name(self) -> str:
        return self.link or self.hub or ""


class ReferenceTable(VaultTable):
    natural_keys: tuple[KeyRow, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    record_sources: Annotated[tuple[str, ...], Tag("recordSources/recordSource")] = ()


class LinkedTable(VaultTable):
    """Another name for a table, in this model or another. Nothing is loaded here."""

    referenced_table_name: str = ""
    referenced_model_filename: str | None = None
    referenced_table_type: str | None = None
    hash_key_field_name: str | None = None


_TABLE_TYPES: dict[str, type[XmlObject]] = {
    "HUB": Hub,
    "LINK": Link,
    "SATELLITE": Satellite,
    "REFERENCE": ReferenceTable,
    "LINKED_TABLE": LinkedTable,
    "TABLE_REFERENCE": LinkedTable,
}


class VaultModel(Model):
    tables: Annotated[tuple[VaultTable, ...], Tag("tables/table", _TABLE_TYPES)] = ()

    @cached_property
    def by_name(self) -> dict[str, VaultTable]:
        """The first table of each logical name, else of each physical name, in lower case."""
        tables = self.tables[::-1]
        return {one.table_name.lower(): one for one in tables} | {one.name.lower(): one for one in tables}
