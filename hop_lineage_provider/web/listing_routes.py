"""What there is to look at: views, tables, search hits and waves."""

from hop_lineage_provider.api.page_project import PageProject
from hop_lineage_provider.api.page_search import find_hits, tables_of, unread_files
from hop_lineage_provider.api.page_wave import wave_of_project
from hop_lineage_provider.core.errors import HopLineageError, as_product_error
from hop_lineage_provider.core.question import TableSeed
from hop_lineage_provider.render.cards import LAYER_NAMES
from hop_lineage_provider.render.view_page import Json
from hop_lineage_provider.web.problems import problem_of
from hop_lineage_provider.web.visit import Visit, saved_question

_HITS_SHOWN = 50


def views(visit: Visit) -> Json:
    """One project's trouble does not hide the others."""
    projects, listed = [], []
    for project_id in visit.project_ids:
        about: Json = {"id": project_id, "key": None, "environment": None, "published": None, "sources": []}
        try:
            project = visit.host.project(project_id)
            about |= _about(project, visit.may_explore)
            listed += [_view(project_id, project, name) for name in visit.offered_views(project_id, project)]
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
    return {"views": listed, "projects": projects, "mayExplore": visit.may_explore, "notes": notes}


def tables(visit: Visit) -> Json:
    if not visit.may_explore and visit.offered_views(visit.project_id, visit.project):
        visit.require_explorer("The list of all tables")
    return {
        "tables": tables_of(visit.project.lineage()),
        "layerNames": LAYER_NAMES,
        "warnings": unread_files(visit.project),
    }


def search(visit: Visit) -> Json:
    visit.require_explorer("Searching")
    hits, total = find_hits(visit.project, visit.address.q, _HITS_SHOWN)
    return {"hits": hits, "total": total, "warnings": unread_files(visit.project)}


def wave(visit: Visit) -> Json:
    visit.require_explorer("A wave's overview")
    project = visit.project
    return {**wave_of_project(project, visit.address.wave).to_json(), "loadsAt": project.loads_at}


def _about(project: PageProject, may_explore: bool) -> Json:
    at = project.published_at
    return {
        "key": project.key,
        "environment": project.environment,
        "published": at and {"at": at.isoformat(), "commit": project.revision.commit},
        "sources": project.sources if may_explore else [],
    }


def _view(project_id: str, project: PageProject, name: str) -> Json:
    entry = {"project": project_id, "name": name}
    try:
        question = saved_question(project, name)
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
