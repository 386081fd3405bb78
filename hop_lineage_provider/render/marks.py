"""Where marks end up, and what is unused, as text, data and CSV."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from hop_lineage_provider.core.dataset import Mark
from hop_lineage_provider.core.job import ColumnRef
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import counted, some_of
from hop_lineage_provider.graph.marks import MarkUse
from hop_lineage_provider.graph.unused import UnusedTable
from hop_lineage_provider.hop.policy import POLICY_FILE
from hop_lineage_provider.render.columns import INCOMPLETE, as_csv
from hop_lineage_provider.render.text import one_line

_ASSUMED = f"Tables that pipelines write and nothing reads count as outputs, until {POLICY_FILE} names one."
_OUTSIDE = "Readers outside the lineage, such as a dashboard's own SQL, are never seen."


def marks_json(columns: Sequence[MarkUse], warnings: Sequence[LineageWarning]) -> dict[str, Any]:
    found = [
        {
            "mark": one.mark,
            **_reference(one.ref),
            "layer": str(one.layer),
            "clear": one.clear,
            "markedBy": one.source.name,
            "path": [_reference(step) for step in one.path],
            "breaks": list(breaks),
            "reports": [{"kind": item.kind, "name": item.full_name, "file": item.file} for item in reports],
        }
        for one, breaks, reports in columns
    ]
    return {"columns": found, "complete": not warnings, "warnings": [one.to_json() for one in warnings]}


def marks_csv(columns: Sequence[MarkUse]) -> str:
    header = ("mark", "namespace", "dataset", "column", "layer", "clear", "path", "breaks", "reports")
    rows = (
        (
            *(one.mark, one.dataset.namespace, one.dataset.name, one.column, one.layer, one.clear),
            *(_path(one.path), "; ".join(breaks), "; ".join(map(str, reports))),
        )
        for one, breaks, reports in columns
    )
    return as_csv(header, rows)


def marks_text(columns: Sequence[MarkUse], warnings: Sequence[LineageWarning]) -> str:
    lines = [] if columns else [f"No column is marked. Name some under [marks] in {POLICY_FILE}."]
    for mark, group in groupby(columns, lambda use: use.marked.mark):
        uses = sorted(group, key=lambda use: list(Layer).index(use.marked.layer))
        clear = sum(use.marked.clear for use in uses)
        lines.append(f"{mark}: clear in {counted(clear, 'column')}, hashed or masked in {len(uses) - clear}")
        for one, breaks, reports in uses:
            path = one.path
            origin = f"  from {_path(path[-2:-1])}" if len(path) > 1 else ""
            lines.append(f"  {'clear ' if one.clear else 'masked'}  {_path([one.ref])} [{one.layer}]{origin}")
            lines += (f"            shown by {item}" for item in reports)
            lines += (f"            breaks the rule '{rule}': {_path(path)}" for rule in breaks)
        lines.append("")
    lines += [INCOMPLETE] if warnings else []
    return "\n".join(map(one_line, lines)).rstrip() + "\n"


def unused_json(
    tables: Sequence[UnusedTable], outputs: Mapping[NodeKey, str], warnings: Sequence[LineageWarning]
) -> dict[str, Any]:
    found = [
        {
            "namespace": one.dataset.namespace,
            "dataset": one.dataset.name,
            "layer": str(one.layer),
            "whole": one.whole,
            "columns": list(one.columns),
            "readBy": [job.name for job in one.read_by],
            "marks": [{"column": mark.column, "mark": mark.name, "clear": mark.clear} for mark in one.marks],
            "sure": not one.doubts,
            "doubts": _codes(one),
        }
        for one in tables
    ]
    return {
        "tables": found,
        "outputs": [
            {"namespace": k.namespace, "dataset": k.name, "reason": why} for k, why in outputs.items()
        ],
        "complete": not warnings,
        "warnings": [one.to_json() for one in warnings],
    }


def unused_csv(tables: Sequence[UnusedTable]) -> str:
    """A row for each whole table, without a column, and one for each column of the others."""
    rows = (
        (
            *(one.dataset.namespace, one.dataset.name, column, one.layer, not one.doubts),
            _marks(mark for mark in one.marks if column in (None, mark.column)),
        )
        for one in tables
        for column in ([None] if one.whole else one.columns)
    )
    return as_csv(("namespace", "dataset", "column", "layer", "sure", "marks"), rows)


def unused_text(
    tables: Sequence[UnusedTable],
    outputs: Mapping[NodeKey, str],
    warnings: Sequence[LineageWarning],
    lineage: Lineage,
) -> str:
    lines = [] if tables else ["Every table and column reaches an output.", ""]
    # Doubts about every entry are said once.
    shared = set.intersection(*(set(_codes(one)) for one in tables)) if tables else set()
    for whole, group in groupby(tables, lambda one: one.whole):
        lines.append("Tables that reach no output:" if whole else "Columns that reach no output:")
        for one in group:
            columns = "" if whole else f": {', '.join(one.columns)}"
            own = [code for code in _codes(one) if code not in shared]
            unsure = f"  (unsure: {some_of(own, 3)})" if own else ""
            lines.append(f"  {one.dataset.name} [{one.layer}]{columns}{unsure}")
            lines += [f"      holds {_marks(one.marks)}"] if one.marks else []
            if one.read_by:
                lines.append(f"      still read by {some_of((job.name for job in one.read_by), 3)}")
        lines.append("")
    every, unused = (
        Counter(map(lineage.layer_of, lineage.datasets)),
        Counter(t.layer for t in tables if t.whole),
    )
    if shares := [f"{unused[layer]} of {every[layer]} {layer}" for layer in Layer if unused[layer]]:
        lines.append(f"Unused tables: {', '.join(shares)}.")
    reasons = Counter(outputs.values())
    lines += [f"Outputs: {', '.join(f'{count} {why}' for why, count in reasons.items())}."] if reasons else []
    lines += [_ASSUMED] if "assumed" in reasons else []
    if shared:
        lines.append(f"None of this is sure: the warnings {', '.join(sorted(shared))} may hide a reader.")
    lines += [_OUTSIDE, *([INCOMPLETE] if warnings and not shared else [])]
    return "\n".join(map(one_line, lines)) + "\n"


def _codes(table: UnusedTable) -> list[str]:
    return sorted({warning.code for warning in table.doubts})


def _marks(marks: Iterable[Mark]) -> str:
    return ", ".join(f"{one.form} {one.name} in {one.column}" for one in marks)


def _path(columns: Iterable[ColumnRef]) -> str:
    return " > ".join(f"{table.name}.{column}" for table, column in columns)


def _reference(column: ColumnRef) -> dict[str, str]:
    return {"namespace": column.dataset.namespace, "dataset": column.dataset.name, "column": column.column}
