"""The routes that list views, tables, search hits and waves. `Hit` in ui/src/types.ts is an entry."""

from hop_lineage_provider.core.errors import (
    HopLineageError,
    SeedNotFoundError,
    ServiceError,
    as_product_error,
)
from hop_lineage_provider.core.job import ColumnRef
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.question import Question, TableSeed
from hop_lineage_provider.core.view import ViewNode
from hop_lineage_provider.graph.pipelines import pipeline_files
from hop_lineage_provider.graph.search import Hit, search_lineage
from hop_lineage_provider.graph.semantic import SemanticItem, SemanticLayer
from hop_lineage_provider.ops.connect import SHORT_WAIT
from hop_lineage_provider.ops.overview import WaveOverview, read_overview
from hop_lineage_provider.ops.records import TableRef, table_loaded_by
from hop_lineage_provider.render.cards import LAYER_NAMES, icon_of, type_of
from hop_lineage_provider.render.view_page import Json, target_of
from hop_lineage_provider.web.problems import problem_of
from hop_lineage_provider.web.projects import PageProject
from hop_lineage_provider.web.visit import Visit
from hop_lineage_provider.workspace.ops import open_ops

_HITS_SHOWN = 50
#: The most that Hop's own editor allows: ten steps from table to table.
_WHOLE_PATH = {"depth": "20", "node": "seed"}


def views(visit: Visit) -> Json:
    """One project's trouble does not hide the others."""
    projects, listed = [], []
    for project_id in visit.project_ids:
        about: Json = {"id": project_id, "key": None, "environment": None, "published": None, "sources": []}
        try:
            project = visit.host.project(project_id)
            about |= _about(project, visit.may_explore)
            listed += [
                _view(visit, project_id, project, name) for name in visit.offered_views(project_id, project)
            ]
        except Exception as error:
            projects.append({**about, "problem": problem_of(as_product_error(error))})
        else:
            projects.append({**about, "problem": None})
    unlisted = dict.fromkeys(use.project for use in visit.uses if use.project not in visit.project_ids)
    notes = [
        {
            "code": "PROJECT_NOT_LISTED",
            "message": f"This Dag uses the connection {project_id}. "
            "To see its lineage here, add it to Airflow's setting [hop_lineage] projects.",
        }
        for project_id in unlisted
    ]
    if any(use.templates_unread for use in visit.uses):
        message = (
            "What this Dag's templates gave in its runs cannot be read from Airflow, so the views are those "
            "that its tasks name outright. The API server's log says why."
        )
        notes.append({"code": "TEMPLATES_NOT_READ", "message": message})
    notes += ({"code": one.code, "message": one.message} for one in visit.loads.warnings)
    return {"views": listed, "projects": projects, "mayExplore": visit.may_explore, "notes": notes}


def seeds(visit: Visit) -> Json:
    """The listed views whose seed is missing, or could not be sought. The list does not wait for backends."""
    project, troubled = visit.project, []
    down: dict[str | None, HopLineageError] = {}
    missed = _missed_elsewhere(visit)
    for name, source in visit.offered_views(visit.project_id, project).items():
        if name in missed:
            troubled.append({"name": name, "missing": True, "message": missed[name], "byGate": True})
            continue
        question = project.views.get(name)
        if not isinstance(question, Question):
            continue
        backend = source or question.backend
        error = down.get(backend)
        if error is None:
            try:
                project.require_seed(question, source)
                continue
            except HopLineageError as raised:
                error = raised
        if isinstance(error, ServiceError):
            down[backend] = error
        missing = isinstance(error, SeedNotFoundError)
        troubled.append({"name": name, "missing": missing, "message": problem_of(error)["message"]})
    return {"views": troubled}


def _missed_elsewhere(visit: Visit) -> dict[str, str]:
    """By view, what a gate of the Dag found where this page cannot look.

    A failed gate stops the export, so what is published still has the seed.
    """
    dag_id, project, found = visit.parameters.dag_id, visit.project, {}
    for seed in visit.host.missed_seeds(dag_id) if dag_id else ():
        if project.published_at:
            unseen, why = project.published_at < seed.at, "shows what was published before that"
        else:
            unseen, why = seed.source not in (None, *project.sources), "cannot read that task's source"
        if unseen and seed.project == visit.project_id:
            found[seed.view] = (
                f"Task {seed.task_id} did not find its seed at {seed.at:%Y-%m-%d %H:%M} UTC. "
                f"This page {why}. The task's log says what to do."
            )
    return found


def tables(visit: Visit) -> Json:
    if not visit.may_explore and visit.offered_views(visit.project_id, visit.project):
        visit.require_explorer("The list of all tables")
    return {
        "tables": tables_of(visit.project.lineage()),
        "files": [_file(file) for file in pipeline_files(visit.project.lineage())],
        "layerNames": LAYER_NAMES,
        "warnings": unread_files(visit.project),
    }


def search(visit: Visit) -> Json:
    visit.require_explorer("Searching")
    hits, total = find_hits(visit.project, visit.parameters.q, _HITS_SHOWN)
    return {"hits": hits, "total": total, "warnings": unread_files(visit.project)}


def wave(visit: Visit) -> Json:
    visit.require_explorer("A wave's overview")
    project = visit.project
    return {**wave_of_project(project, visit.parameters.wave).to_json(), "loadsAt": project.loads_at}


def _about(project: PageProject, may_explore: bool) -> Json:
    at = project.published_at
    return {
        "key": project.key,
        "environment": project.environment,
        "published": at and {"at": at.isoformat(), "commit": project.revision.commit},
        "sources": project.sources if may_explore else [],
    }


def _view(visit: Visit, project_id: str, project: PageProject, name: str) -> Json:
    entry = {"project": project_id, "name": name}
    try:
        question = visit.question_of(project_id, project, name)
    except HopLineageError as error:
        return (
            entry
            | dict.fromkeys(("description", "seed", "direction", "depth"))
            | {"problem": problem_of(error)}
        )
    seed = question.seed
    return entry | {
        "description": question.description,
        "seed": seed.table if isinstance(seed, TableSeed) else seed.name,
        "direction": question.direction,
        "depth": question.depth,
        "problem": None,
    }


def tables_of(lineage: Lineage) -> list[Json]:
    return [_table(lineage, key) for key in sorted(lineage.datasets, key=lambda key: key.name.casefold())]


def unread_files(project: PageProject) -> list[Json]:
    """Why the list of tables, or a search, may be missing something."""
    return [warning.to_json() for warning in (*project.lineage().warnings, *project.semantic.warnings)]


def find_hits(project: PageProject, text: str, limit: int) -> tuple[list[Json], int]:
    """The best matches, and how many there are in all."""
    if not text.strip():
        return [], 0
    lineage = project.lineage()
    views = {name: view for name, view in project.views.items() if isinstance(view, Question)}
    semantic = SemanticLayer(lineage, project.semantic)
    # The page shows an item at its column, so one that has lost its table has no place to go to.
    columns = {item: column for ref, item in semantic.items.items() if (column := semantic.column_of(ref))}
    hits = search_lineage(lineage, views, text, columns)
    entries = (
        _item(lineage, hit.item, columns[hit.item]) if hit.item else _entry(lineage, hit)
        for hit in hits[:limit]
    )
    return list(entries), len(hits)


def _item(lineage: Lineage, item: SemanticItem, column: ColumnRef) -> Json:
    table = _table(lineage, column.dataset)
    place = {"tab": "impact"} if item.kind == "selection" else {"column": column.column}
    return table | {
        "kind": item.kind,
        "name": item.full_name,
        "note": f"{item.kind.capitalize()} on {column.dataset.name} · {item.file}",
        "icon": None,
        "target": table["target"] | _WHOLE_PATH | place,
    }


def _file(file: str) -> Json:
    kind = "workflow" if file.lower().endswith(".hwf") else "pipeline"
    return {
        "kind": kind,
        "name": file.rpartition("/")[2],
        "note": f"{kind.capitalize()} · {file}",
        "icon": None,
        "layer": Layer.PIPELINE,
        "target": {"file": file},
    }


def _entry(lineage: Lineage, hit: Hit) -> Json:
    if hit.kind in ("pipeline", "workflow"):
        return _file(hit.name)
    why = "" if hit.field == "name" else f" · {hit.field}: {hit.value}"
    if hit.dataset is None:
        view = {"kind": "view", "name": hit.name, "note": f"View{why}", "target": {"view": hit.name}}
        return {**view, "icon": None, "layer": None}
    table = _table(lineage, hit.dataset)
    if hit.column is None:
        return {**table, "note": table["note"] + why}
    return table | {
        "kind": "column",
        "name": f"{hit.name}.{hit.column}",
        "note": f"Column · {table['note']}",
        "icon": None,
        "target": table["target"] | _WHOLE_PATH | {"column": hit.column},
    }


def _table(lineage: Lineage, key: NodeKey) -> Json:
    node = ViewNode(key, lineage.layer_of(key), lineage.job_of(key), lineage.datasets[key])
    identity = lineage.identity_of(key)
    return {
        "kind": "table",
        "name": key.name,
        "note": f"{type_of(node)} in {identity.model_name if identity else key.namespace}",
        "icon": icon_of(node),
        "layer": node.layer,
        "target": target_of(node) | {"direction": "BOTH"},
    }


def wave_of_project(project: PageProject, wave: str | None) -> WaveOverview:
    """Default: the latest that loaded any of the project's models."""
    groups: dict[str | None, list[TableRef]] = {}
    for job in project.lineage().jobs.values():
        if job.identity and not job.identity.integration_mode and (table := table_loaded_by(job)):
            groups.setdefault(job.identity.resource_group, []).append(table)
    with open_ops(project.ops, SHORT_WAIT) as database:
        return read_overview(database, wave, list(groups.values()))
