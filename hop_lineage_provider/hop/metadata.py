"""The metadata folders: `<folder>/<kind>/<name>.json`."""

from collections.abc import Sequence
from typing import Any, TypeVar

from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.core.text_files import read_json_object
from hop_lineage_provider.hop.connection import Connection
from hop_lineage_provider.hop.json_object import JsonObject
from hop_lineage_provider.hop.metadata_objects import (
    BackendDefinition,
    CatalogDefinition,
    MacroLibrary,
    MetricsProfile,
    ResourceGroup,
)

T = TypeVar("T", bound=JsonObject)

GROUP = "resource-definition-group"
BACKEND = "lineage-backend"


class Metadata:
    """A file is read when its object is first asked for. Of several folders, the last wins."""

    def __init__(self, folders: Sequence[AnyPath]) -> None:
        self.folders = tuple(folders)
        self._files: dict[str, dict[str, AnyPath]] = {}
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
        return sorted(self.files(kind))

    def files(self, kind: str) -> dict[str, AnyPath]:
        if kind not in self._files:
            self._files[kind] = {
                file.stem: file
                for folder in self.folders
                if (folder / kind).is_dir()
                for file in (folder / kind).iterdir()
                if file.suffix.lower() == ".json" and not file.name.startswith(".")
            }
        return self._files[kind]

    def find(self, kind: str, shape: type[T], name: str) -> T | None:
        if (kind, name) not in self._objects:
            file = self.files(kind).get(name)
            # Hop goes by the file's name and never checks the one inside.
            self._objects[kind, name] = file and shape.from_json(
                {**read_json_object(file), "name": name}, file
            )
        found: T | None = self._objects[kind, name]
        return found

    def _all(self, kind: str, shape: type[T]) -> list[T]:
        return [found for name in self.names(kind) if (found := self.find(kind, shape, name))]
