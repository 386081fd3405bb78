"""A column's path and a change's impact, as text, data and CSV."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hop_lineage_provider.core.job import ColumnRef
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.view import ViewNode
from hop_lineage_provider.core.wording import counted
from hop_lineage_provider.graph.columns import ColumnPath, column_of
from hop_lineage_provider.graph.impact import Affected, AffectedItem, AffectedPipeline, Impact
from hop_lineage_provider.graph.index import ColumnStep
from hop_lineage_provider.graph.pipelines import file_of, is_pipeline
from hop_lineage_provider.graph.semantic import SemanticItem
from hop_lineage_provider.render.cards import icon_of
from hop_lineage_provider.render.text import one_line, tree_lines
from hop_lineage_provider.render.view_page import Json, target_of

INCOMPLETE = "This answer may be incomplete: see the warnings."
_NOT_LOADED = {"EXTERNAL_READ": "loaded outside Hop", "DESIGN_ONLY": "a design only"}
_IMPACT_HEADER = ("namespace", "dataset", "column", "distance", "direct", "layer")
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def trace_json(path: ColumnPath, lineage: Lineage) -> dict[str, Any]:
    return {
        "start": _reference(path.start),
        "direction": str(path.direction),
        "columns": [
            {
                **_reference(column),
                "direct": reached.direct,
                "distance": reached.distance,
                "layer": str(lineage.layer_of(column.dataset)) if column.dataset in lineage else None,
                "type": column_of(lineage, column).type,
                "expression": column_of(lineage, column).expression,
            }
            | (_item_in_path(path.semantic[column]) if column in path.semantic else {})
            for column, reached in path.columns.items()
        ],
        "edges": [
            {
                "from": _reference(step.source),
                "to": _reference(step.target),
                "type": "DIRECT" if step.flow.direct else "INDIRECT",
                "subtype": str(step.flow),
                "job": step.job.id,
                "expression": step.expression,
            }
            | (
                {"pipeline": file, "transforms": list(step.transforms)}
                if (file := _pipeline_of(lineage, step))
                else {}
            )
            for step in path.steps
        ],
        "referencedBy": [
            {"namespace": table.namespace, "dataset": table.name, "names": _reference(reference.column)}
            for table, reference in path.referenced_by.items()
        ],
        "complete": not path.warnings,
        "warnings": [warning.to_json() for warning in path.warnings],
    }


def trace_text(path: ColumnPath, lineage: Lineage, *, indirect: bool = False) -> str:
    lines: list[str] = []
    for side in (Direction.UPSTREAM, Direction.DOWNSTREAM):
        if path.direction in (side, Direction.BOTH):
            lines += [*_column_tree(path, lineage, side is Direction.UPSTREAM, indirect), ""]
    if not indirect and (hidden := sum(not reached.direct for reached in path.columns.values())):
        lines.append(
            f"{hidden} more columns take part only in joins, filters and the like; --indirect shows them."
        )
    lines += (
        one_line(f"The load of {table.name} names {_name(reference.column)} without storing it.")
        for table, reference in path.referenced_by.items()
    )
    lines += [INCOMPLETE] if path.warnings else []
    return "\n".join(lines).rstrip() + "\n"


def impact_json(impact: Impact) -> dict[str, Any]:
    return {
        "start": {
            "namespace": impact.dataset.namespace,
            "dataset": impact.dataset.name,
            "column": impact.column,
        },
        "affected": [_affected(one) for one in impact.affected],
        "semantic": [_affected_item(one) for one in impact.semantic],
        "pipelines": [_affected_pipeline(one) for one in impact.pipelines],
        "complete": not impact.warnings,
        "warnings": [warning.to_json() for warning in impact.warnings],
    }


def impacts_json(impacts: Sequence[Impact]) -> dict[str, Any]:
    warnings = dict.fromkeys(warning for one in impacts for warning in one.warnings)
    return {
        "impacts": [impact_json(one) for one in impacts],
        "complete": not warnings,
        "warnings": [warning.to_json() for warning in warnings],
    }


def impact_csv(impact: Impact) -> str:
    return as_csv(_IMPACT_HEADER, _impact_rows(impact))


def impacts_csv(impacts: Sequence[Impact]) -> str:
    rows = ((one.dataset.name, one.column, *row) for one in impacts for row in _impact_rows(one))
    return as_csv(("start_dataset", "start_column", *_IMPACT_HEADER), rows)


def as_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))
    return output.getvalue()


def _impact_rows(impact: Impact) -> Iterator[Iterable[object]]:
    yield from (_affected(one).values() for one in impact.affected)
    for item, distance, direct in impact.semantic:
        table, name = item.ref
        yield table.namespace, table.name, name, distance, direct, "SEMANTIC"
    for job, distance in (one for one in impact.pipelines if not one.job.outputs):
        yield job.key.namespace, job.key.name, None, distance, False, "PIPELINE"


def impacts_text(impacts: Sequence[Impact]) -> str:
    tables = {affected.dataset for one in impacts for affected in one.affected}
    return "\n".join((*map(impact_text, impacts), f"Tables affected by any of these: {len(tables)}.\n"))


def impact_text(impact: Impact) -> str:
    lineage = impact.lineage
    if impact.path is None:
        lines = list(_table_tree(impact, lineage))
    else:
        lines = [
            *_column_tree(impact.path, lineage, upstream=False, indirect=False),
            *_indirect_tables(impact, lineage),
            *_whole_tables(impact),
        ]
    if impact.semantic and not (impact.path and impact.path.semantic):
        lines += ["", "In the semantic layer:", *map(_item_line, impact.semantic)]
    if impact.pipelines:
        lines += ["", "Read by these pipelines and actions:", *map(_pipeline_line, impact.pipelines)]
    tables = len({one.dataset for one in impact.affected})
    kinds = Counter(one.item.kind for one in impact.semantic)
    totals = [f"Tables affected: {tables}."] if tables else []
    if impact.pipelines:
        totals.append(f"Pipelines and actions affected: {len(impact.pipelines)}.")
    if kinds:
        listing = ", ".join(counted(count, kind) for kind, count in kinds.items())
        totals.append(f"Affected in reports: {listing}.")
    lines += ["", *(totals or ["Nothing downstream is affected."])]
    lines += [INCOMPLETE] if impact.warnings else []
    return "\n".join(lines) + "\n"


def untraced_tables(impact: Impact) -> set[NodeKey]:
    """Those behind a load that does not say which columns it uses, so that a value may flow there."""
    found: set[NodeKey] = set()
    for one in impact.affected:
        jobs = impact.lineage.producers.get(one.dataset, ())
        if any(
            one.dataset in job.untraced_outputs or any(read.key in found for read in job.inputs)
            for job in jobs
        ):
            found.add(one.dataset)
    return found


def why_whole(impact: Impact, table: Affected) -> str:
    """For a table that a column's impact lists as a whole."""
    path = impact.path
    if path and (reference := path.referenced_by.get(table.dataset)):
        return f"its load names {_name(reference.column)}, and would fail without it"
    if table.through:
        return f"it is loaded from {table.through.name}"
    return "its load does not say which columns it uses"


def _column_tree(path: ColumnPath, lineage: Lineage, upstream: bool, indirect: bool) -> Iterator[str]:
    further: dict[ColumnRef, dict[ColumnRef, list[ColumnStep]]] = {}
    for step in path.steps:
        if indirect or step.flow.direct:
            near, far = (step.target, step.source) if upstream else (step.source, step.target)
            further.setdefault(near, {}).setdefault(far, []).append(step)

    def label(column: ColumnRef, steps: list[ColumnStep]) -> str:
        layer = f" [{lineage.layer_of(column.dataset)}]" if column.dataset in lineage else ""
        # Other producers describe the edge and not the column; looking downstream the two are the same.
        described = None if upstream else next((step.expression for step in steps if step.flow.direct), None)
        expression = column_of(lineage, column).expression or described
        uses = dict.fromkeys(step.flow.lower().replace("_", " ") for step in steps if not step.flow.direct)
        use = f"  ({', '.join(uses)})" if uses and not any(step.flow.direct for step in steps) else ""
        if item := path.semantic.get(column):
            return f"{item.full_name} [{item.kind}]{f' = {item.expression}' if item.expression else ''}{use}"
        use += _ways(lineage, [step for step in steps if step.flow.direct] or steps)
        identity = lineage.identity_of(column.dataset) if upstream else None
        if identity and identity.integration_mode in _NOT_LOADED:
            use += f"  ({_NOT_LOADED[identity.integration_mode]})"
        return f"{column.dataset.name}.{column.column}{layer}{f' = {expression}' if expression else ''}{use}"

    def branches(column: ColumnRef) -> list[tuple[ColumnRef, str]]:
        return [(far, label(far, steps)) for far, steps in further.get(column, {}).items()]

    return tree_lines(path.start, label(path.start, []), branches)


def _pipeline_of(lineage: Lineage, step: ColumnStep) -> str | None:
    job = lineage.jobs.get(step.job)
    return file_of(job) if job and is_pipeline(job) else None


def _ways(lineage: Lineage, steps: list[ColumnStep]) -> str:
    """Each pipeline that makes these steps, with its transforms."""
    ways: dict[str, dict[str, None]] = {}
    for step in steps:
        if file := _pipeline_of(lineage, step):
            ways.setdefault(file, {}).update(dict.fromkeys(step.transforms))
    return "".join(
        f"  (in {file}: {' > '.join(names)})" if names else f"  (in {file})" for file, names in ways.items()
    )


def _pipeline_line(one: AffectedPipeline) -> str:
    return one_line(f"  {one.job.key.name}{'' if one.job.outputs else '  (writes no dataset)'}")


def _affected_pipeline(one: AffectedPipeline) -> dict[str, Any]:
    job = one.job
    return {
        "namespace": job.key.namespace,
        "job": job.key.name,
        "file": file_of(job),
        "distance": one.distance,
        "writes": [output.key.name for output in job.outputs],
    }


def _table_tree(impact: Impact, lineage: Lineage) -> Iterator[str]:
    further: dict[NodeKey | None, list[tuple[NodeKey, str]]] = {}
    unknown = untraced_tables(impact)
    for one in impact.affected:
        how = "" if one.direct or one.dataset in unknown else "  (no value flows there)"
        label = f"{one.dataset.name} [{one.layer}]{how}"
        further.setdefault(one.through, []).append((one.dataset, label))
    title = f"{impact.dataset.name} [{lineage.layer_of(impact.dataset)}]"
    return tree_lines(impact.dataset, title, lambda key: further.get(key, []))


def _indirect_tables(impact: Impact, lineage: Lineage) -> Iterator[str]:
    tables: dict[NodeKey, list[Affected]] = {}
    for one in (one for one in impact.affected if one.column is not None):
        tables.setdefault(one.dataset, []).append(one)
    indirect = {key: found for key, found in tables.items() if not all(one.direct for one in found)}
    if indirect:
        yield from ("", "Also affected, through a join, filter, grouping or window:")
    for key, found in indirect.items():
        names = ", ".join(one.column or "" for one in found if not one.direct)
        every = len(found) == len(lineage.datasets[key].columns) > 1
        yield one_line(f"  {key.name} [{found[0].layer}]: {'every column' if every else names}")


def _whole_tables(impact: Impact) -> Iterator[str]:
    if whole := [one for one in impact.affected if one.column is None]:
        yield from ("", "Affected as a whole:")
        yield from (
            one_line(f"  {one.dataset.name} [{one.layer}]: {why_whole(impact, one)}") for one in whole
        )


def _item_line(one: AffectedItem) -> str:
    how = "" if one.direct else "  (no value flows there)"
    return one_line(f"  {one.item} in {one.item.file}{how}")


def _item_in_path(item: SemanticItem) -> dict[str, Any]:
    return {"kind": item.kind, "expression": item.expression}


def _affected_item(one: AffectedItem) -> dict[str, Any]:
    item = one.item
    place = {"kind": item.kind, "model": item.model, "entity": item.entity, "name": item.name}
    return {**place, "file": item.file, "distance": one.distance, "direct": one.direct}


def _name(column: ColumnRef) -> str:
    return f"{column.dataset.name}.{column.column}"


def _reference(column: ColumnRef) -> dict[str, Any]:
    return {"namespace": column.dataset.namespace, "dataset": column.dataset.name, "column": column.column}


def _affected(one: Affected) -> dict[str, Any]:
    place = {"namespace": one.dataset.namespace, "dataset": one.dataset.name, "column": one.column}
    return {**place, "distance": one.distance, "direct": one.direct, "layer": str(one.layer)}


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet would run it as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_MARKS) else value


def impact_page(impact: Impact) -> Json:
    tables: dict[NodeKey, list[Affected]] = {}
    for one in impact.affected:
        tables.setdefault(one.dataset, []).append(one)
    untraced = untraced_tables(impact)
    return {
        "tables": [
            _table(impact, key, found) | {"traced": key not in untraced} for key, found in tables.items()
        ],
        "semantic": [
            {"kind": item.kind, "name": item.full_name, "file": item.file, "direct": direct}
            for item, _, direct in impact.semantic
        ],
        "pipelines": [_affected_pipeline(one) for one in impact.pipelines],
        "warnings": [warning.to_json() for warning in impact.warnings],
    }


def _table(impact: Impact, key: NodeKey, found: list[Affected]) -> Json:
    lineage = impact.lineage
    node = ViewNode(key, found[0].layer, lineage.job_of(key), lineage.datasets[key])
    whole = next((one for one in found if one.column is None), None) if impact.column else None
    return {
        "id": key.id,
        "name": key.name,
        "layer": node.layer,
        "icon": icon_of(node),
        "direct": any(one.direct for one in found),
        "columns": [one.column for one in found if one.column and one.direct],
        "whole": whole and why_whole(impact, whole),
        "target": target_of(node),
    }
