"""Airflow operators."""

from typing import TYPE_CHECKING

from hop_lineage_provider.core.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from hop_lineage_provider.operators.backend_test import LineageBackendTestOperator
    from hop_lineage_provider.operators.drift import LineageDriftOperator
    from hop_lineage_provider.operators.export import LineageExportOperator
    from hop_lineage_provider.operators.load_overview import LoadOverviewOperator
    from hop_lineage_provider.operators.load_run_export import LoadRunExportOperator
    from hop_lineage_provider.operators.seed_check import LineageSeedCheckOperator
    from hop_lineage_provider.operators.slow_load_alert import SlowLoadAlertOperator
    from hop_lineage_provider.operators.task_assets import load_assets
    from hop_lineage_provider.operators.view import LineageViewOperator

__all__ = [
    "LineageBackendTestOperator",
    "LineageDriftOperator",
    "LineageExportOperator",
    "LineageSeedCheckOperator",
    "LineageViewOperator",
    "LoadOverviewOperator",
    "LoadRunExportOperator",
    "SlowLoadAlertOperator",
    "load_assets",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "LineageBackendTestOperator": ".backend_test",
        "LineageDriftOperator": ".drift",
        "LineageExportOperator": ".export",
        "LineageSeedCheckOperator": ".seed_check",
        "LineageViewOperator": ".view",
        "LoadOverviewOperator": ".load_overview",
        "LoadRunExportOperator": ".load_run_export",
        "SlowLoadAlertOperator": ".slow_load_alert",
        "load_assets": ".task_assets",
    },
)
