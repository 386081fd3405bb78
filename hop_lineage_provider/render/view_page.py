"""A view as the page takes it; `Graph` in ui/src/types.ts describes the result. It is not a public format."""

from collections.abc import Iterable, Iterator
from typing import Any

from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.question import DatasetSeed, FileSeed, Seed, TableSeed
from hop_lineage_provider.core.view import View, ViewNode
from hop_lineage_provider.graph.pipelines import file_of, is_pipeline, kind_in_words, short_name
from hop_lineage_provider.render.cards import LAYER_NAMES, label_of, type_of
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
        "marksSeed": picture.marks_seed,
        "nodes": [_node(picture, index, node) for index, node in enumerate(view.nodes)],
        "edges": [[place[edge.source], place[edge.target], edge.bridged] for edge in view.edges],
        "lanes": picture.layout.lanes,
        "flows": [*_flows(view, place), *_bridged_flows(view, place)],
        "untraced": _untraced(view, place),
        "criticalPath": _critical_path(view),
        "warnings": [warning.to_json() for warning in view.warnings],
        "leftOut": picture.left_out,
        "sizes": SIZES,
        "layerNames": LAYER_NAMES,
        "layers": view.layers,
    }


def seed_parameters(seed: Seed) -> dict[str, str]:
    """What the page's address holds to start a view from this seed."""
    if isinstance(seed, TableSeed):
        parameters = {"table": seed.table, "layer": seed.layer, "model": seed.model}
    elif isinstance(seed, FileSeed):
        parameters = {"file": seed.name, "namespace": seed.namespace}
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
    card, layout = picture.cards[index], picture.layout
    return {
        "id": node.key.id,
        "kind": node.key.kind,
        "namespace": node.key.namespace,
        "name": node.key.name,
        "label": label_of(node),
        "layer": node.layer,
        "type": type_of(node),
        "icon": card.icon,
        "title": list(zip(card.title, card.title_widths, strict=True)),
        "caption": card.caption,
        "hover": card.hover,
        "width": card.width,
        "badge": card.badge and {"text": card.badge.text, "tone": card.badge.tone, "width": card.badge.width},
        "collapsed": picture.collapsed[index],
        "rank": layout.ranks[index],
        "y": layout.ys[index],
        "cutUpstream": node.cut_upstream,
        "cutDownstream": node.cut_downstream,
        "load": node.load and node.load.to_json(),
        "description": _of_all(job.description for job in node.jobs),
        "sections": sections_of(node),
        "loadedBy": [
            {"kind": kind_in_words(job), "name": short_name(job), "file": file_of(job), "runBy": job.run_by}
            for job in node.jobs
            if job.run_by or is_pipeline(job)
        ],
        "columns": node.dataset.columns if node.dataset else (),
        "marks": [(one.column, one.name, one.clear) for one in node.dataset.marks] if node.dataset else (),
        "sql": _of_all(job.query and job.query.text for job in node.jobs),
        "warnings": [
            warning.to_json()
            for warning in dict.fromkeys(
                (*node.warnings, *(one for job in node.jobs for one in job.warnings))
            )
        ],
        "target": target_of(node),
    }


def _of_all(texts: Iterable[str | None]) -> str | None:
    return "\n\n".join(dict.fromkeys(filter(None, texts))) or None


def _flows(view: View, place: dict[NodeKey, int]) -> list[tuple[object, ...]]:
    """The column edges into the drawn tables. A source that is not drawn is given by its name."""
    jobs = {job.key: job for node in view.nodes for job in node.jobs}
    return [
        (
            place.get(edge.source.dataset, edge.source.dataset.name),
            edge.source.column,
            place[edge.target_dataset],
            edge.target_column,
            edge.flow,
            edge.flow.direct,
            edge.expression,
            *([_way(job, edge.transforms)] if is_pipeline(job) else ()),
        )
        for job in jobs.values()
        for edge in job.column_edges
        if edge.target_dataset in place
    ]


def _bridged_flows(view: View, place: dict[NodeKey, int]) -> Iterator[tuple[object, ...]]:
    """A column's way through tables that the layer filter hides, as one edge between drawn tables."""
    hidden = {node.key for node in view.hidden}
    into: dict[tuple[NodeKey, str | None], list[ColumnEdge]] = {}
    jobs = {job.key: job for node in (*view.nodes, *view.hidden) for job in node.jobs} if hidden else {}
    for job in jobs.values():
        for edge in job.column_edges:
            into.setdefault((edge.target_dataset, edge.target_column), []).append(edge)
    for last in (edge for (table, _), edges in into.items() if table in place for edge in edges):
        pending = [last] if last.source.dataset in hidden else []
        seen: set[tuple[ColumnRef, Flow]] = set()
        while pending:
            edge = pending.pop()
            table, column = edge.source
            if table in place:
                ends = (place[table], column, place[edge.target_dataset], edge.target_column)
                way = f"through {last.source.dataset.name}, which is hidden"
                yield (*ends, edge.flow, edge.flow.direct, edge.expression, way)
            elif table in hidden:
                for earlier in (*into.get((table, column), ()), *into.get((table, None), ())):
                    # The whole is a copy only if every step is, and direct only if every step is.
                    telling = earlier if edge.flow is Flow.IDENTITY or not earlier.flow.direct else edge
                    if (earlier.source, telling.flow) not in seen:
                        seen.add((earlier.source, telling.flow))
                        pending.append(
                            edge._replace(
                                source=earlier.source, flow=telling.flow, expression=telling.expression
                            )
                        )


def _way(job: Job, transforms: tuple[str, ...]) -> str:
    return f"{short_name(job)}: {' > '.join(transforms)}" if transforms else short_name(job)


def _untraced(view: View, place: dict[NodeKey, int]) -> list[int]:
    """Nodes into which not every column edge is known."""
    return [
        place[node.key]
        for node in view.nodes
        if any(
            node.key in job.untraced_outputs or (node.key == job.key and job.untraced_outputs)
            for job in node.jobs
        )
    ]


def _critical_path(view: View) -> list[int]:
    """A table's only job, if it writes nothing else, is marked together with that table."""
    step = {key: position for position, key in enumerate(view.critical_path)}
    loads = {
        node.key: node.job.key
        for node in view.nodes
        if node.job and len(node.jobs) == len(node.job.outputs) == 1
    }
    step |= {job: step[key] for key, job in loads.items() if key in step}
    found = [
        (step[key], node.key.kind != "job", index)
        for index, node in enumerate(view.nodes)
        if (key := loads.get(node.key, node.key)) in step
    ]
    return [index for *_, index in sorted(found)]


def sections_of(node: ViewNode) -> dict[str, dict[str, str]]:
    """The facts about a node, by section and label. Empty values and empty sections are left out."""
    sections = {"Identity": _identity(node), "Hop identity": _hop_identity(node), "Location": _location(node)}
    for job in node.jobs:
        if node.other_writers or job.run_by or is_pipeline(job):
            title = "Origin" if job.key == node.key else f"Written by {job.key.name}"
            sections[title] = {"Job": job.key.id, "File": job.origin.file, "Name": job.origin.name}
            sections[title]["Run by"] = "; ".join(f"{one.file} ({one.action})" for one in job.run_by)
    filled = {
        title: {label: value for label, value in facts.items() if value} for title, facts in sections.items()
    }
    return {title: facts for title, facts in filled.items() if facts}


def _identity(node: ViewNode) -> dict[str, str | None]:
    exported = max((job.exported_at for job in node.jobs if job.exported_at), default=None)
    also = [key.id for key in node.dataset.symlinks] if node.dataset else []
    return {
        "Id": node.key.id,
        "Kind": node.key.kind,
        "Layer": node.layer,
        "Namespace": node.key.namespace,
        "Name": node.key.name,
        "Also known as": ", ".join(also),
        "Exported": exported.isoformat(" ", "seconds") if exported else None,
    }


def _hop_identity(node: ViewNode) -> dict[str, str | None]:
    if node.job is None or node.job.identity is None:
        elsewhere = node.dataset.elsewhere if node.dataset else None
        return {"Model file": elsewhere.model_file, "Table type": type_of(node)} if elsewhere else {}
    identity = node.job.identity
    return {
        "Model layer": identity.layer,
        "Model name": identity.model_name,
        "Logical name": identity.logical_name,
        "Aliases": ", ".join(f"{alias.model_name}/{alias.logical_name}" for alias in node.job.aliases),
        "Physical table": identity.physical_table_name,
        "Model file": identity.model_filename,
        "Table type": identity.table_type,
        "Integration mode": identity.integration_mode,
        "Catalog connection": identity.catalog_connection,
        "Resource group": identity.resource_group,
        "Target database": identity.target_database,
    }


def _location(node: ViewNode) -> dict[str, str | None]:
    location = node.dataset.location if node.dataset else None
    if location is None:
        return {}
    return {
        "Kind": location.kind,
        "Connection": location.connection_name,
        "Schema": location.schema_name or location.iceberg_namespace,
        "Table": location.table_name or location.iceberg_table_name,
        "Folder": location.folder,
        "Files": location.include_file_mask,
        "URI": location.uri,
        "Catalog key": location.catalog_key,
        "Catalog connection": location.catalog_connection,
    }
