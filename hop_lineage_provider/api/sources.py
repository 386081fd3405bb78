"""Chooses the backend that answers a question, and fetches from it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from hop_lineage_provider.api.backends import MODELS, require_defined
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.backends.folder import FolderBackend
from hop_lineage_provider.backends.models import ModelsBackend
from hop_lineage_provider.backends.protocol import Backend
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.question import JobSeed, Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.declared import with_job_whole
from hop_lineage_provider.graph.identities import with_names_joined
from hop_lineage_provider.graph.seeds import SeedSearch
from hop_lineage_provider.hop.project import Project

# None stands for "itself", since a value that refers to its key would keep it alive.
_JOINED: WeakKeyDictionary[Lineage, Lineage | None] = WeakKeyDictionary()
# A backend keeps its lineage until something changes, and belongs to one workspace.
_ANSWERABLE: WeakKeyDictionary[Lineage, Lineage | None] = WeakKeyDictionary()


class Source(NamedTuple):
    lineage: Lineage
    search: SeedSearch


def backend_for(workspace: Workspace, question: Question, source: str | None = None) -> Backend:
    """The source given, else the settings', else the view's backend, else the only enabled one."""
    if chosen := source or workspace.settings.source:
        return workspace.backend(chosen)
    if question.backend:
        require_defined(workspace, question.backend)
        return workspace.backend(question.backend)
    enabled = [backend.name for backend in workspace.project.metadata.backends() if backend.enabled]
    if len(enabled) > 1:
        raise InputError(
            "BACKEND_NEEDED", f"Several backends are enabled. Name one of: {', '.join(enabled)}, {MODELS}."
        )
    return workspace.backend(next(iter(enabled), MODELS))


def backend_to_save(workspace: Workspace, question: Question) -> str | None:
    """Hop opens a view only if it names one of the project's backends."""
    backends = workspace.project.metadata.backends() if workspace.has_project else []
    if any(backend.name == workspace.settings.source for backend in backends):
        return workspace.settings.source
    enabled = [backend for backend in backends if backend.enabled]
    local = [
        one for one in enabled if one.plugin_id == "LOCAL_MODELS" and workspace.settings.source == MODELS
    ]
    return question.backend or next((backend.name for backend in (*local, *enabled)), None)


def fetch(
    workspace: Workspace, backend: Backend, question: Question | None, *, exact: bool = False
) -> Source:
    project_key = workspace.project.key if workspace.has_project else workspace.settings.project_key
    if project_key and isinstance(backend, FolderBackend):
        lineage = backend.fetch_for(project_key, question)
    else:
        lineage = backend.fetch(question)
    if question and isinstance(question.seed, JobSeed):
        lineage = with_job_whole(lineage, question.seed.name)
    if lineage not in _ANSWERABLE:
        result = joined(lineage)
        if workspace.has_project and not isinstance(backend, ModelsBackend):
            result = _with_lost_groups_flagged(result, workspace.project, backend)
        _ANSWERABLE[lineage] = None if result is lineage else result
    search = SeedSearch(backend.where, backend.namespaces, project_key, exact)
    return Source(_ANSWERABLE[lineage] or lineage, search)


def _with_lost_groups_flagged(lineage: Lineage, project: Project, backend: Backend) -> Lineage:
    """A renamed or deleted group's jobs stay until an export removes them."""
    own = [
        (key.namespace, job.identity.resource_group)
        for key, job in lineage.jobs.items()
        if job.identity and job.identity.project_key == project.key
    ]
    environment = backend.namespaces.job_namespace(project.key)
    exported = {group for namespace, group in own if namespace == environment} or {group for _, group in own}
    known = project.group_names
    lost = [] if known is None else sorted(filter(None, exported - known))
    if not lost:
        return lineage
    message = (
        f"Some jobs in {backend.where} are of groups that the project does not have: {', '.join(lost)}. "
        "Their tables may no longer exist."
    )
    warnings = (*lineage.warnings, LineageWarning("OLDER_EXPORT", message))
    return Lineage(lineage.jobs.values(), warnings, lineage.datasets.values())


def joined(lineage: Lineage) -> Lineage:
    if lineage not in _JOINED:
        result = with_names_joined(lineage)
        _JOINED[lineage] = None if result is lineage else result
    return _JOINED[lineage] or lineage
