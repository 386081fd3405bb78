"""An impact as the page takes it; `Impact` in ui/src/types.ts describes the result."""

from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.view import ViewNode
from hop_lineage_provider.graph.impact import Affected, Impact
from hop_lineage_provider.render.cards import icon_of
from hop_lineage_provider.render.columns import untraced_tables, why_whole
from hop_lineage_provider.render.view_page import Json, target_of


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
