"""Transforms that pass on, pick or order rows."""

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.pipelines.shapes import Adds, Decides, new_rows, rule

RULES = {
    **dict.fromkeys(("Dummy", "Abort", "WriteToLog", "Delay"), rule()),
    "SortRows": rule(Decides(Flow.SORT, "fields/field/name")),
    "DataGrid": rule(new_rows, Adds("name", "a constant", "fields/field")),
}
