"""A view as data."""

from typing import Any

from hop_lineage_provider.core.view import View, ViewEdge, ViewNode


def view_json(view: View) -> dict[str, Any]:
    return {
        "name": view.question.name,
        "source": view.source,
        "seed": view.seed.id,
        "nodes": [_node(node) for node in view.nodes],
        "edges": [_edge(edge) for edge in view.edges],
        "criticalPath": [key.id for key in view.critical_path],
        "warnings": [warning.to_json() for warning in view.warnings],
    }


def _node(node: ViewNode) -> dict[str, Any]:
    return {
        "id": node.key.id,
        "kind": node.key.kind,
        "namespace": node.key.namespace,
        "name": node.key.name,
        "layer": str(node.layer),
        "load": node.load.to_json() if node.load and node.load.last_ms is not None else None,
        "loadState": str(node.load.state) if node.load else None,
        "cutUpstream": node.cut_upstream,
        "cutDownstream": node.cut_downstream,
    }


def _edge(edge: ViewEdge) -> dict[str, Any]:
    ends: dict[str, Any] = {"from": edge.source.id, "to": edge.target.id}
    return ends | ({"via": edge.via.id} if edge.via else {}) | ({"bridged": True} if edge.bridged else {})
