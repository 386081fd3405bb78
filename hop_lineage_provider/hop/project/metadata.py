"""A project's metadata objects, and the places where Hop keeps them."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from pydantic import ConfigDict, Field

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.files import AnyPath, entries, parse_json_object, read_bytes, read_json_object
from hop_lineage_provider.hop.connection import Connection
from hop_lineage_provider.hop.json_object import Flag, JsonObject, variant_of
from hop_lineage_provider.hop.project.paths import alike


class Stored(NamedTuple):
    """One object: its file, and its content unless that is the whole file and still unread."""

    file: AnyPath | str
    content: Mapping[str, Any] | None = None

    def read(self) -> Mapping[str, Any]:
        if self.content is not None or isinstance(self.file, str):
            return self.content or {}
        return read_json_object(self.file)


class MetadataSource(Protocol):
    def objects(self, kind: str) -> Mapping[str, Stored]: ...


class MetadataFolder(NamedTuple):
    """`<folder>/<kind>/<name>.json`."""

    folder: AnyPath

    def objects(self, kind: str) -> Mapping[str, Stored]:
        files = entries(self.folder / kind) if (self.folder / kind).is_dir() else []
        return {
            file.stem: Stored(file)
            for file in files
            if file.suffix.lower() == ".json" and file.name[0] != "."
        }


class MetadataExport:
    """`metadata.json`: a list of objects for each kind. It may also be given as the text itself."""

    def __init__(self, source: AnyPath | str) -> None:
        self._source = source
        self.label = "the metadata given as text" if isinstance(source, str) else str(source)

    def objects(self, kind: str) -> Mapping[str, Stored]:
        listed = self._content.get(kind) or []
        if not isinstance(listed, list) or not all(
            isinstance(one, dict) and one.get("name") for one in listed
        ):
            raise FileError(
                "BAD_VALUE", self.label, f"{kind} should be a list of objects that each have a name"
            )
        return {str(one["name"]): Stored(self.label, one) for one in listed}

    @cached_property
    def _content(self) -> Mapping[str, Any]:
        text = self._source if isinstance(self._source, str) else read_bytes(self._source)
        return parse_json_object(text, self.label)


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


T = TypeVar("T", bound=JsonObject)

GROUP = "resource-definition-group"
BACKEND = "lineage-backend"


class Metadata:
    """A file is read when its object is first asked for. Of several sources, the last wins."""

    def __init__(self, sources: Sequence[MetadataSource]) -> None:
        self._sources = tuple(sources)
        self.stored = cache(self._stored)
        self._objects: dict[tuple[str, str], Any] = {}

    def connection(self, name: str) -> Connection | None:
        return self.find("rdbms", Connection, name)

    def group(self, name: str) -> ResourceGroup | None:
        return self.find(GROUP, ResourceGroup, name)

    def groups(self) -> list[ResourceGroup]:
        return self._all(GROUP, ResourceGroup)

    def backend(self, name: str) -> BackendDefinition | None:
        return self.find(BACKEND, BackendDefinition, name)

    def backends(self) -> list[BackendDefinition]:
        return self._all(BACKEND, BackendDefinition)

    def metrics_profiles(self) -> list[MetricsProfile]:
        return self._all("execution-metrics-profile", MetricsProfile)

    def catalogs(self) -> list[CatalogDefinition]:
        return self._all("data-catalog", CatalogDefinition)

    def macro_libraries(self) -> list[MacroLibrary]:
        return self._all("jinja-macro-library", MacroLibrary)

    def names(self, kind: str) -> list[str]:
        return sorted(self.stored(kind))

    def _stored(self, kind: str) -> dict[str, Stored]:
        return {name: one for source in self._sources for name, one in source.objects(kind).items()}

    def find(self, kind: str, shape: type[T], name: str) -> T | None:
        if (kind, name) not in self._objects:
            known = name if name in self.stored(kind) else alike(name, self.stored(kind))
            stored = self.stored(kind)[known] if known else None
            # Hop goes by the file's name and never checks the one inside.
            self._objects[kind, name] = stored and shape.from_json(
                {**stored.read(), "name": known}, stored.file
            )
        found: T | None = self._objects[kind, name]
        return found

    def _all(self, kind: str, shape: type[T]) -> list[T]:
        return [found for name in self.names(kind) if (found := self.find(kind, shape, name))]
