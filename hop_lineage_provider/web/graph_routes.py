"""A view's graph, and what there is to know about one of its nodes."""

import threading
from dataclasses import replace

from hop_lineage_provider.api.load_times import load_steps, recent_runs, seed_jobs
from hop_lineage_provider.api.view_formats import page_graph
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.question import DatasetSeed, Question
from hop_lineage_provider.core.view import View, ViewNode
from hop_lineage_provider.graph.pipelines import is_pipeline, short_name
from hop_lineage_provider.render.columns import impact_csv, impact_page
from hop_lineage_provider.render.picture import MAX_NODES, cut_to
from hop_lineage_provider.render.view_page import Json
from hop_lineage_provider.web.dag_loads import tasks_loading
from hop_lineage_provider.web.links import task_link
from hop_lineage_provider.web.load_cause import cause_of
from hop_lineage_provider.web.problems import ForbiddenError, NotFoundError
from hop_lineage_provider.web.row_preview import PreviewTable, read_rows
from hop_lineage_provider.web.visit import Visit
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.git import git_link

_DRAWN_LOCK = threading.Lock()


def graph(visit: Visit) -> Json:
    project, asked = visit.project, visit.asked
    view = _evaluate(visit)
    if visit.parameters.view in visit.loads.views(visit.project_id):
        # The view is meant to end at what the Dag reads.
        own = (one for one in view.warnings if one.code != "DEPTH_CLIPPED" or visit.parameters.asks_anew)
        view = replace(view, warnings=(*visit.loads.warnings, *own))
    if asked.question.include_load_times:
        view = project.timed(view, visit.parameters.wave, visit.parameters.limit)
    backend = asked.source or project.settings.source or asked.question.backend
    chosen = asked.source if asked.source != MODELS else None
    return page_graph(view, chosen or project.backend_to_save(asked.question), changed=_changed(visit)) | {
        "loadsAt": project.loads_at if asked.question.include_load_times else None,
        # A view that starts from one of these nodes must ask the same backend.
        "backend": backend if backend in project.sources else None,
    }


def actions(visit: Visit) -> Json:
    """Only those that can work, for this node and this caller."""
    visit.require_explorer("A definition")
    node = _node(visit)
    rows = ["rows"] if _may_preview(visit) and _preview_table(visit, node) else []
    return {"actions": [*visit.project.definitions.kinds_for(node), *rows]}


def definition(visit: Visit) -> Json:
    visit.require_explorer("A definition")
    project, node = visit.project, _node(visit)
    found = project.definitions.find(node, visit.parameters.kind)
    if found is None:
        raise NotFoundError("NO_DEFINITION", f"The project has no such definition of {node.key.name}.")
    url = git_link(project.settings.git_url, project.revision, found.file, found.file_line)
    return {"title": found.title, "file": found.file, "url": url, "lines": found.lines, "focus": found.focus}


def impact(visit: Visit) -> Json:
    visit.require_explorer("What breaks in the whole warehouse")
    asked, key = visit.asked, _node(visit).key
    table = DatasetSeed(key.name, key.namespace)
    found = visit.project.impact(asked.question, asked.source, table, visit.parameters.column)
    return impact_page(found) | {"csv": impact_csv(found)}


def pipelines(visit: Visit) -> Json:
    """The pipelines behind a node as Hop draws them, and the transforms that each column passes."""
    visit.require_explorer("A definition")
    node = _node(visit)
    charts = ((job, visit.project.definitions.chart(job)) for job in node.jobs if is_pipeline(job))
    return {
        "pipelines": [
            {
                "id": job.key.id,
                "name": short_name(job),
                **chart._asdict(),
                "runBy": job.run_by,
                "ways": [
                    (edge.target_dataset.name, edge.target_column, edge.flow.direct, edge.transforms)
                    for edge in job.column_edges
                    if edge.target_column and node.key in (job.key, edge.target_dataset)
                ],
            }
            for job, chart in charts
            if chart
        ]
    }


def runs(visit: Visit) -> Json:
    ops, job, wave = visit.project.ops, _job(visit), visit.parameters.wave
    limit = visit.parameters.limit if job.key in seed_jobs(_drawn(visit)) else None
    return recent_runs(ops, job, wave, limit_ms=limit) | {"cause": cause_of(ops, job, wave, limit)}


def steps(visit: Visit) -> Json:
    return load_steps(visit.project.ops, _job(visit), visit.parameters.run_wave)


def tasks(visit: Visit) -> Json:
    loads = tasks_loading(visit.host, visit.project_id, _node(visit).jobs, visit.caller.may_read_dag)
    return {
        "tasks": [
            {
                "dagId": task.dag_id,
                "taskId": task.task_id,
                "file": file,
                "link": task_link(task.dag_id, task.task_id),
            }
            for task, _, file in loads
        ]
    }


def rows(visit: Visit) -> Json:
    visit.require_explorer("Previewing rows")
    if not _may_preview(visit):
        raise ForbiddenError("Previewing rows is switched off, or needs a permission that you lack.")
    node, limit = _node(visit), visit.host.preview_limit()
    table = _preview_table(visit, node)
    if table is None:
        raise NotFoundError(
            "NO_PREVIEW", f"{node.key.name} is not a database table that the project can reach."
        )
    return {**read_rows(table, limit)._asdict(), "limit": limit}


def _evaluate(visit: Visit) -> View:
    asked = visit.asked
    view = visit.project.evaluate(asked.question, asked.source, asked.opened)
    shown = cut_to(view, MAX_NODES)
    with _DRAWN_LOCK:
        visit.drawn[asked] = shown
    return view


def _changed(visit: Visit) -> bool:
    """Whether the request reaches other tables than the saved view that it names."""
    asked = visit.asked.question
    name = visit.parameters.view
    saved = name and visit.project.views.get(visit.project.view_name(name))
    return isinstance(saved, Question) and (saved.direction, saved.depth, saved.layers) != (
        asked.direction,
        asked.depth,
        asked.layers,
    )


def _drawn(visit: Visit) -> View:
    asked = visit.asked
    with _DRAWN_LOCK:
        drawn = visit.drawn.get(asked)
    return drawn or _evaluate(visit)


def _node(visit: Visit) -> ViewNode:
    view = _drawn(visit)
    node = next((node for node in view.nodes if node.key.id == visit.parameters.node), None)
    if node is None:
        raise NotFoundError("UNKNOWN_NODE", "The view has no such node. Refresh it.")
    return node


def _job(visit: Visit) -> Job:
    node = _node(visit)
    if node.job is None:
        raise NotFoundError("NOT_LOADED", f"Hop does not load {node.key.name}.")
    return node.job


def _may_preview(visit: Visit) -> bool:
    return visit.host.preview_limit() > 0 and visit.caller.may_preview_rows()


def _preview_table(visit: Visit, node: ViewNode) -> PreviewTable | None:
    return visit.project.preview_table(node.dataset.location) if node.dataset else None
