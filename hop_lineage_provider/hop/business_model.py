"""A Business Vault model (`.hbv`)."""

from typing import Annotated

from hop_lineage_provider.hop.model import Model, ModelTable
from hop_lineage_provider.hop.xml_object import Tag, XmlObject


class VaultReference(XmlObject):
    dv_table_name: str = ""
    dv_table_type: str | None = None
    referenced_model_filename: str | None = None


class BusinessReference(XmlObject):
    bv_table_name: str = ""
    referenced_model_filename: str | None = None


class FieldMapping(XmlObject):
    satellite_name: str = ""
    source_field_name: str | None = None
    target_field_name: str = ""


class SatelliteSettings(XmlObject):
    satellite_name: str = ""
    functional_timestamp_field: str | None = None
    source_indicator_value: str | None = None


class SqlSource(XmlObject):
    source_name: str = ""
    database_name: str | None = None
    schema_name: str | None = None
    table_name: str = ""


class BusinessVaultTable(ModelTable):
    derivatives: Annotated[tuple[VaultReference, ...], Tag("derivatives/derivative")] = ()


class Scd2Table(BusinessVaultTable):
    mappings: Annotated[tuple[FieldMapping, ...], Tag("field_mappings/field_mapping")] = ()
    satellites: Annotated[tuple[SatelliteSettings, ...], Tag("satellite_configs/satellite_config")] = ()
    valid_from_field: str | None = None
    valid_to_field: str | None = None
    functional_timestamp_field: str | None = None
    include_hash_key: bool = True


class PitTable(BusinessVaultTable):
    snapshot_date_field: str = "snapshot_date"
    satellite_pointer_suffix: str = "_ldts"


class SqlTable(BusinessVaultTable):
    """Hop's `sql_refs` are left unread: they only cache an earlier resolution and go stale."""

    sql_query: str = ""
    materialization: str = "VIEW"
    schema_name: str | None = None
    sql_sources: Annotated[tuple[SqlSource, ...], Tag("sql_sources/sql_source")] = ()


_TABLE_TYPES: dict[str, type[XmlObject]] = {"SCD2": Scd2Table, "PIT": PitTable, "BUSINESS_TABLE": SqlTable}


class BusinessModel(Model):
    data_vault_model_path: str | None = None
    vault_references: Annotated[tuple[VaultReference, ...], Tag("dv_references/dv_reference")] = ()
    business_references: Annotated[tuple[BusinessReference, ...], Tag("bv_references/bv_reference")] = ()
    tables: Annotated[tuple[BusinessVaultTable, ...], Tag("tables/table", _TABLE_TYPES)] = ()
