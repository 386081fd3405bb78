"""A project's metadata objects, by kind and name."""

from collections.abc import Sequence
from typing import Any, TypeVar

from hop_lineage_provider.hop.connection import Connection
from hop_lineage_provider.hop.json_object import JsonObject
from hop_lineage_provider.hop.metadata_objects import (
    BackendDefinition,
    CatalogDefinition,
    MacroLibrary,
    MetricsProfile,
    ResourceGroup,
)
from hop_lineage_provider.hop.metadata_sources import MetadataSource, Stored
from hop_lineage_provider.hop.paths import alike

T = TypeVar("T", bound=JsonObject)

GROUP = "resource-definition-group"
BACKEND = "lineage-backend"


class Metadata:
    """A file is read when its object is first asked for. Of several sources, the last wins."""

    def __init__(self, sources: Sequence[MetadataSource]) -> None:
        self._sources = tuple(sources)
        self._stored: dict[str, dict[str, Stored]] = {}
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

    def stored(self, kind: str) -> dict[str, Stored]:
        if kind not in self._stored:
            self._stored[kind] = {
                name: one for source in self._sources for name, one in source.objects(kind).items()
            }
        return self._stored[kind]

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
