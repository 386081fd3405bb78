"""The objects of the metadata folder, other than connections and model configurations."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import ConfigDict, Field

from hop_lineage_provider.hop.json_object import Flag, JsonObject, variant_of

_JOB_NAMESPACE = "${MARQUEZ_NAMESPACE_JOB}"
_DATASET_NAMESPACE = "${MARQUEZ_NAMESPACE_DATASET}"


class ResourceGroup(JsonObject):
    name: str
    data_catalog_connection: str | None = None
    data_vault_model: tuple[str, ...] = ()
    business_vault_model: tuple[str, ...] = ()
    dimensional_model: tuple[str, ...] = ()

    @property
    def model_paths(self) -> list[str]:
        """In load order."""
        listed = (*self.data_vault_model, *self.business_vault_model, *self.dimensional_model)
        return [path.strip() for path in listed if path.strip()]


class BackendDefinition(JsonObject):
    """A `lineage-backend`. Values are as stored: they may hold variables, and the key is encoded."""

    name: str
    description: str = ""
    enabled: Flag = False
    plugin_id: str = "MARQUEZ"
    base_url: str = Field("", repr=False)
    api_key_header: str = ""
    api_key: str = Field("", repr=False)
    timeout_ms: str = ""
    folder: str = ""
    resource_definition_group: str | None = None
    job_namespace: str = ""
    dataset_namespace: str = ""

    @classmethod
    def from_json(cls, data: Mapping[str, Any], file: object) -> Self:
        plugin, stored = variant_of(data.get("settings"))
        plugin = plugin.strip() or "MARQUEZ"
        # An absent key has a default, while one that was cleared stays unset.
        settings = {"baseUrl": "${MARQUEZ_BASE_URL}", **stored}
        if plugin == "MARQUEZ":
            settings["jobNamespace"] = stored.get("defaultJobNamespace", _JOB_NAMESPACE)
            settings["datasetNamespace"] = stored.get("defaultDatasetNamespace", _DATASET_NAMESPACE)
        elif plugin == "LOCAL_MODELS":
            settings = {"jobNamespace": _JOB_NAMESPACE, "datasetNamespace": _DATASET_NAMESPACE, **settings}
        return super().from_json({**settings, **data, "pluginId": plugin}, file)


class MetricsProfile(JsonObject):
    name: str
    enabled: Flag = False
    target_database_connection: str | None = None
    operations_schema: str = ""
    metrics_output_folder: str | None = None
    publish_database_rows: Flag = False


class CatalogDefinition(JsonObject):
    name: str
    enabled: Flag = False
    plugin_id: str = "FILE"
    storage_directory: str = "${PROJECT_HOME}/catalog-data"

    @classmethod
    def from_json(cls, data: Mapping[str, Any], file: object) -> Self:
        plugin, settings = variant_of(data.get("catalog"))
        return super().from_json({**settings, **data, "pluginId": plugin}, file)


class NamedValue(JsonObject):
    name: str = ""
    value: str = Field("", repr=False)


class Macro(JsonObject):
    name: str = ""
    jinja_source: str = ""


class MacroLibrary(JsonObject):
    model_config = ConfigDict(populate_by_name=False, validate_by_name=False)

    name: str
    enabled: Flag = False
    macros: tuple[Macro, ...] = Field((), validation_alias="macro")
    variables: tuple[NamedValue, ...] = Field((), validation_alias="var")
