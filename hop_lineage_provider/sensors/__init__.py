"""Airflow sensors."""

from typing import TYPE_CHECKING

from hop_lineage_provider.core.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from hop_lineage_provider.sensors.seed import LineageSeedSensor
    from hop_lineage_provider.sensors.upstream_freshness import UpstreamFreshnessSensor

__all__ = ["LineageSeedSensor", "UpstreamFreshnessSensor"]
__getattr__ = lazy_exports(
    __name__, {"LineageSeedSensor": ".seed", "UpstreamFreshnessSensor": ".upstream_freshness"}
)
