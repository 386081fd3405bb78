"""The use cases, one function each. These names are public; the modules behind them are not."""

from typing import TYPE_CHECKING

from hop_lineage_provider.core.lazy_exports import lazy_exports

if TYPE_CHECKING:
    from hop_lineage_provider.api.check import check_seeds
    from hop_lineage_provider.api.columns import find_impact, find_impacts, trace_column
    from hop_lineage_provider.api.drift import find_drift
    from hop_lineage_provider.api.export import export_lineage
    from hop_lineage_provider.api.marks import find_marks
    from hop_lineage_provider.api.rerun import plan_rerun
    from hop_lineage_provider.api.unused import find_unused
    from hop_lineage_provider.api.views import evaluate_view
    from hop_lineage_provider.core.errors import HopLineageError
    from hop_lineage_provider.core.names import Layer
    from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, TableSeed
    from hop_lineage_provider.workspace.settings import Settings
    from hop_lineage_provider.workspace.workspace import Workspace

__all__ = [
    "DatasetSeed",
    "Direction",
    "HopLineageError",
    "JobSeed",
    "Layer",
    "Question",
    "Settings",
    "TableSeed",
    "Workspace",
    "check_seeds",
    "evaluate_view",
    "export_lineage",
    "find_drift",
    "find_impact",
    "find_impacts",
    "find_marks",
    "find_unused",
    "plan_rerun",
    "trace_column",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "Settings": "..workspace.settings",
        "Workspace": "..workspace.workspace",
        "HopLineageError": "..core.errors",
        "Layer": "..core.names",
        **dict.fromkeys(("DatasetSeed", "Direction", "JobSeed", "Question", "TableSeed"), "..core.question"),
        "check_seeds": ".check",
        "evaluate_view": ".views",
        "export_lineage": ".export",
        "find_drift": ".drift",
        "find_impact": ".columns",
        "find_impacts": ".columns",
        "find_marks": ".marks",
        "find_unused": ".unused",
        "plan_rerun": ".rerun",
        "trace_column": ".columns",
    },
)
