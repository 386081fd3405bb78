"""A view as the page takes it; `Graph` in ui/src/types.ts describes the result. It is not a public format."""

from typing import Any

from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.question import DatasetSeed, Seed, TableSeed
from hop_lineage_provider.core.view import View, ViewNode
from hop_lineage_provider.render.cards import LAYER_NAMES, type_of
from hop_lineage_provider.render.details import sections_of
from hop_lineage_provider.render.picture import SIZES, Picture, picture_of, title_of

Json = dict[str, Any]


def view_page(whole: View) -> Json:
    """Nodes are referred to by their position."""
    picture = picture_of(whole)
    view, question = picture.view, whole.question
    place = {node.key: index for index, node in enumerate(view.nodes)}
    return {
        "title": title_of(view),
        "description": question.description,
        "source": view.source,
        "question": {
            "direction": question.direction,
            "depth": question.depth,
            "jobs": question.include_jobs,
            "times": question.include_load_times,
            "layers": sorted(question.layers),
        },
        "seed": place[view.seed],
        "nodes": [_node(picture, index, node) for index, node in enumerate(view.nodes)],
        "edges": [[place[edge.source], place[edge.target], edge.bridged] for edge in view.edges],
        "flows": _flows(view, place),
        "untraced": _untraced(view, place),
        "criticalPath": _critical_path(view),
        "warnings": [warning.to_json() for warning in view.warnings],
        "leftOut": picture.left_out,
        "sizes": SIZES,
        "layerNames": LAYER_NAMES,
    }


def seed_parameters(seed: Seed) -> dict[str, str]:
    """What the page's address holds to start a view from this seed."""
    if isinstance(seed, TableSeed):
        parameters = {"table": seed.table, "layer": seed.layer, "model": seed.model}
    else:
        parameters = {
            "dataset" if isinstance(seed, DatasetSeed) else "job": seed.name,
            "namespace": seed.namespace,
        }
    return {name: value for name, value in parameters.items() if value}


def key_parameters(key: NodeKey) -> dict[str, str]:
    return {key.kind: key.name, "namespace": key.namespace}


def target_of(node: ViewNode) -> dict[str, str]:
    """A model table goes by its place in the models, which is the same in every environment."""
    own = node.job.identity if node.job and len(node.job.outputs) <= 1 else None
    if own and own.layer is not Layer.SOURCE:
        return seed_parameters(TableSeed(own.logical_name, own.layer, own.model_name))
    return key_parameters(node.key)


def _node(picture: Picture, index: int, node: ViewNode) -> Json:
    card, layout, job = picture.cards[index], picture.layout, node.job
    return {
        "id": node.key.id,
        "kind": node.key.kind,
        "namespace": node.key.namespace,
        "name": node.key.name,
        "layer": node.layer,
        "type": type_of(node),
        "icon": card.icon,
        "title": card.title,
        "caption": card.caption,
        "hover": card.hover,
        "width": card.width,
        "badge": card.badge and {"text": card.badge.text, "tone": card.badge.tone, "width": card.badge.width},
        "collapsed": picture.collapsed[index],
        "rank": layout.ranks[index],
        "y": layout.ys[index],
        "lane": layout.lanes[index],
        "cutUpstream": node.cut_upstream,
        "cutDownstream": node.cut_downstream,
        "load": node.load and node.load.to_json(),
        "description": job and job.description,
        "sections": sections_of(node),
        "columns": node.dataset.columns if node.dataset else (),
        "sql": job and job.query and job.query.text,
        "warnings": [warning.to_json() for warning in node.warnings],
        "target": target_of(node),
    }


def _flows(view: View, place: dict[NodeKey, int]) -> list[tuple[object, ...]]:
    """The column edges into the drawn tables. A source that is not drawn is given by its name."""
    jobs = {node.job.key: node.job for node in view.nodes if node.job}
    return [
        (
            place.get(edge.source.dataset, edge.source.dataset.name),
            edge.source.column,
            place[edge.target_dataset],
            edge.target_column,
            edge.flow,
            edge.flow.direct,
            edge.expression,
        )
        for job in jobs.values()
        for edge in job.column_edges
        if edge.target_dataset in place
    ]


def _untraced(view: View, place: dict[NodeKey, int]) -> list[int]:
    """Nodes into which not every column edge is known."""
    jobs = {node.job.key for node in view.nodes if node.job}
    unsaid = {node.key for node in view.nodes if node.job and node.job.inputs and not node.job.traces_columns}
    # With jobs hidden, a table that several of them write keeps only one.
    unseen = {edge.target for edge in view.edges if edge.via and edge.via not in jobs}
    return sorted(place[key] for key in unsaid | unseen)


def _critical_path(view: View) -> list[int]:
    """Both a load's job and its table, whichever of them the path names."""
    step = {key: position for position, key in enumerate(view.critical_path)}
    step |= {node.job.key: step[node.key] for node in view.nodes if node.job and node.key in step}
    found = [
        (step[key], node.key.kind != "job", index)
        for index, node in enumerate(view.nodes)
        if (key := node.job.key if node.job else node.key) in step
    ]
    return [index for *_, index in sorted(found)]
