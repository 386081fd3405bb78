"""A Business Vault model (`.hbv`)."""

from typing import Annotated

from hop_lineage_provider.hop.models.common import Model, ModelTable
from hop_lineage_provider.hop.models.vault import Attribute, TypedField
from hop_lineage_provider.hop.xml_object import Element, OneOf, Tag, XmlObject, tag_of

_POLICIES = OneOf("self", "drop", "quarantine", "SELF", "DROP", "QUARANTINE")


class VaultReference(XmlObject):
    dv_table_name: str = ""
    dv_table_type: str | None = None
    referenced_model_filename: str | None = None


class BusinessReference(XmlObject):
    bv_table_name: str = ""
    referenced_model_filename: str | None = None


class FieldMapping(XmlObject):
    #: A satellite or a source query.
    satellite_name: str = ""
    source_field_name: str | None = None
    target_field_name: str = ""
    calculation_only: bool = False
    #: Among the mappings of one target, 1 wins. Below that it is unset.
    rank: int = 0
    null_policy: str | None = None
    present_flag_field: str | None = None


class LegSettings(XmlObject):
    """What an SCD2 table says about one of its satellites or source queries."""

    #: The leg's name in the table's calendar.
    source_id: str | None = None
    op_field: str | None = None
    null_policy_default: str | None = None


class SatelliteSettings(LegSettings):
    satellite_name: str = ""
    functional_timestamp_field: str | None = None
    source_indicator_value: str | None = None


class SourceQueryReference(LegSettings):
    source_query_name: str = ""


class Calculation(TypedField):
    name: Annotated[str, Tag("targetFieldName")] = ""
    data_type: Annotated[str | None, Tag("hopTypeName")] = None
    expression: str = ""


class SqlSource(XmlObject):
    source_name: str = ""
    database_name: str | None = None
    schema_name: str | None = None
    table_name: str = ""


class BusinessVaultTable(ModelTable):
    derivatives: Annotated[tuple[VaultReference, ...], Tag("derivatives/derivative")] = ()


class TimelineTable(BusinessVaultTable):
    """Its legs are its satellite derivatives and its source queries."""

    source_queries: Annotated[
        tuple[SourceQueryReference, ...], Tag("source_query_refs/source_query_ref")
    ] = ()


class Scd2Table(TimelineTable):
    mappings: Annotated[tuple[FieldMapping, ...], Tag("field_mappings/field_mapping")] = ()
    satellites: Annotated[tuple[SatelliteSettings, ...], Tag("satellite_configs/satellite_config")] = ()
    valid_from_field: str | None = None
    valid_to_field: str | None = None
    functional_timestamp_field: str | None = None
    include_hash_key: bool = False
    parent_hub_name: str | None = None
    include_hub_business_keys: bool = False
    hub_business_keys_calculation_only: bool = False
    source_calendar_name: str | None = None
    identity_map_name: str | None = None
    identity_unmapped_policy: Annotated[str | None, _POLICIES] = None
    calculations: Annotated[tuple[Calculation, ...], Tag("calculations/calculation")] = ()
    hash_key_partition_count: str = "NONE"

    @property
    def partitioned(self) -> bool:
        return self.hash_key_partition_count.upper() not in ("NONE", "0", "1")


class PitTable(TimelineTable):
    snapshot_date_field: str = "snapshot_date"
    satellite_pointer_suffix: str = "_ldts"

    @classmethod
    def ignores(cls, unknown: Element) -> bool:
        """The schedule only decides the snapshot dates, whatever its tags are called. It names no column."""
        tags = [tag_of(one) for one in unknown.iter()]
        return not any(
            tag == "name" or tag.endswith(("field", "fieldname", "column", "columnname")) for tag in tags
        )


class SqlTable(BusinessVaultTable):
    """Hop's `sql_refs` are left unread: they only cache an earlier resolution and go stale."""

    sql_query: str = ""
    materialization: str = "VIEW"
    schema_name: str | None = None
    sql_sources: Annotated[tuple[SqlSource, ...], Tag("sql_sources/sql_source")] = ()


class BridgeTable(SqlTable):
    """Its derivatives name its columns. The SQL, if there is any, only fills them."""

    materialization: str = "TABLE"
    weight_field: str | None = None


class IdentityMap(BusinessVaultTable):
    """The `_field` tags name columns of the same-as link, or of its effectivity satellite."""

    same_as_link_name: str = ""
    unmapped_policy: Annotated[str, _POLICIES] = "self"
    map_mode: Annotated[str, OneOf("generated", "external", "GENERATED", "EXTERNAL")] = "generated"
    master_hash_field: str | None = None
    duplicate_hash_field: str | None = None
    mdm_id_field: str | None = None
    preferred_business_key_field: str | None = None
    effectivity_satellite_name: str | None = None
    effectivity_from_field: str | None = None
    effectivity_to_field: str | None = None

    @property
    def integration_mode(self) -> str:
        return "EXTERNAL_READ" if self.map_mode.lower() == "external" else "HOP_MANAGED"


class SourceQuery(BusinessVaultTable):
    """A table or a query that SCD2 and PIT tables read like a satellite. Nothing is loaded here."""

    source_kind: str = "TABLE"
    connection_name: str | None = None
    schema_name: str | None = None
    sql_query: str = ""
    hash_key_field: str | None = None
    hub_hash_key_field: str | None = None
    functional_timestamp_field: str | None = None
    load_date_field: str | None = None
    columns: Annotated[tuple[Attribute, ...], Tag("columns/column")] = ()


class SourceCalendar(BusinessVaultTable):
    """When each source of an SCD2 table counts. Nothing is loaded here."""

    source_ids: Annotated[tuple[str, ...], Tag("entries/entry/sourceId")] = ()


#: In the order in which Hop loads them.
TABLE_TYPES: dict[str, type[XmlObject]] = {
    "SOURCE_QUERY": SourceQuery,
    "SOURCE_CALENDAR": SourceCalendar,
    "IDENTITY_MAP": IdentityMap,
    "SCD2": Scd2Table,
    "PIT": PitTable,
    "BRIDGE": BridgeTable,
    "BUSINESS_TABLE": SqlTable,
}


class BusinessModel(Model):
    data_vault_model_path: str | None = None
    vault_references: Annotated[tuple[VaultReference, ...], Tag("dv_references/dv_reference")] = ()
    business_references: Annotated[tuple[BusinessReference, ...], Tag("bv_references/bv_reference")] = ()
    tables: Annotated[tuple[BusinessVaultTable, ...], Tag("tables/table", TABLE_TYPES)] = ()
