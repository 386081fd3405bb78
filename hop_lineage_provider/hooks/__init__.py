"""Airflow hooks."""

from typing import TYPE_CHECKING

from hop_lineage_provider.core.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from hop_lineage_provider.hooks.backend import LineageBackendHook
    from hop_lineage_provider.hooks.ops import HopOpsHook
    from hop_lineage_provider.hooks.project import HopProjectHook

__all__ = ["HopOpsHook", "HopProjectHook", "LineageBackendHook"]
__getattr__ = lazy_exports(
    __name__, {"HopOpsHook": ".ops", "HopProjectHook": ".project", "LineageBackendHook": ".backend"}
)
