"""What the kinds of model file have in common: tables, and a configuration."""

import hashlib
import re
from typing import Annotated, Any, ClassVar

from pydantic import model_validator

from hop_lineage_provider.hop.json_object import Flag, JsonObject
from hop_lineage_provider.hop.xml_object import Tag, XmlObject, is_true


class ModelTable(XmlObject):
    #: The logical name, by which the models refer to the table.
    name: str = ""
    #: The physical name.
    table_name: str = ""
    table_type: str = ""
    #: Its type is none that we know, so only what all tables of its layer have was read.
    unknown_type: bool = False
    description: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_name_serves_as_both(cls, values: dict[str, Any]) -> dict[str, Any]:
        either = values.get("name") or values.get("table_name", "")
        return {"name": either, "table_name": either, **values}


class Model(XmlObject):
    name: str = ""
    description: str | None = None
    name_sync_with_filename: Annotated[bool, Tag("name_sync_with_filename")] = False
    configuration_name: str | None = None
    #: The older, inline form, by lower-case tag.
    configuration: dict[str, str | None] = {}  # noqa: RUF012 - pydantic copies it


#: How the settings that add a column are named, such as `storeLoadCycleId` and `useLoadEndDate`.
_COLUMN_SWITCH = re.compile(r"(store|use|include|add)[a-z]+", re.IGNORECASE)


class Configuration(JsonObject):
    kind: ClassVar[str]

    target_database: str | None = None
    data_catalog_connection: str | None = None
    store_load_cycle_id: Flag = False
    load_cycle_id_field: str = "LOAD_CYCLE_ID"
    #: Settings that we do not know, that are on, and that may add a column.
    unknown_switches: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _note_unknown_switches(cls, data: dict[str, Any]) -> dict[str, Any]:
        known = {name.replace("_", "") for name in cls.model_fields}
        switches = (key for key in data if _COLUMN_SWITCH.fullmatch(key) and key.lower() not in known)
        return {"unknown_switches": [key for key in switches if is_true(str(data[key]))], **data}


class VaultConfiguration(Configuration):
    kind = "data-vault-configuration"

    load_date_field: str = "LOAD_DATE"
    record_source_field: str = "RECORD_SOURCE"
    use_load_end_date: Flag = False
    load_end_date_field: str = "LOAD_END_DATE"
    store_inferred_flag: Flag = False
    inferred_flag_field: str = "is_inferred"
    hash_algorithm: str = "MD5"
    hash_key_data_type: str = "HEX"
    hash_content_casing: str = ""
    business_key_delimiter: str = ""
    trim_business_keys: Flag | None = None
    null_placeholder: str = ""
    hash_content_prefix: str = ""
    hash_content_suffix: str = ""
    hash_uses_composed_business_key: Flag = False
    read_only_existing_vault: Flag = False

    @property
    def hashing(self) -> dict[str, str]:
        """All that decides a key's hash, by Hop's names. What is unset is empty."""
        return {
            "hashAlgorithm": self.hash_algorithm,
            "hashKeyDataType": self.hash_key_data_type,
            "hashContentCasing": self.hash_content_casing,
            "businessKeyDelimiter": self.business_key_delimiter,
            "trimBusinessKeys": {True: "true", False: "false", None: ""}[self.trim_business_keys],
            "nullPlaceholder": self.null_placeholder,
            "hashContentPrefix": _fingerprint(self.hash_content_prefix),
            "hashContentSuffix": _fingerprint(self.hash_content_suffix),
            "hashUsesComposedBusinessKey": str(self.hash_uses_composed_business_key).lower(),
        }


def _fingerprint(salt: str) -> str:
    """A prefix or suffix may be a secret. This is enough to see that it changed, and too short to find it."""
    return salt and f"#{hashlib.sha256(salt.encode(errors='replace')).hexdigest()[:4]}"


class BusinessConfiguration(Configuration):
    kind = "business-vault-configuration"

    valid_from_field: str = "valid_from"
    valid_to_field: str = "valid_to"
    functional_timestamp_field: str | None = None
    load_date_field_fallback: str = "LOAD_DATE"
    jinja_macro_libraries: str = ""


class DimensionalConfiguration(Configuration):
    kind = "dimensional-configuration"

    source_database: str | None = None
    dim_key_field: str = "dim_key"
    version_field: str = "version"
    date_from_field: str = "date_from"
    date_to_field: str = "date_to"
    current_flag_field: str = "is_current"
    load_date_field: str = "load_dt"


class SourceConfiguration(Configuration):
    kind = "source-model-configuration"

    default_database: str | None = None
    default_schema: str | None = None
