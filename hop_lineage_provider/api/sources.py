"""Chooses the backend that answers a question, and fetches from it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from hop_lineage_provider.api.backends import MODELS, require_defined
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.backends.models import ModelsBackend
from hop_lineage_provider.backends.protocol import Backend
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.identities import with_names_joined
from hop_lineage_provider.graph.seeds import SeedSearch
from hop_lineage_provider.hop.metadata import GROUP

# None stands for "itself", since a value that refers to its key would keep it alive.
_JOINED: WeakKeyDictionary[Lineage, Lineage | None] = WeakKeyDictionary()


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
    lineage = joined(backend.fetch(question))
    if workspace.has_project and not isinstance(backend, ModelsBackend):
        lineage = _with_lost_groups_flagged(lineage, workspace, backend.where)
    return Source(lineage, SeedSearch(backend.where, backend.namespaces, project_key, exact))


def _with_lost_groups_flagged(lineage: Lineage, workspace: Workspace, where: str) -> Lineage:
    """An export replaces only its own group's jobs, so a renamed or deleted group leaves some for ever."""
    own = (job.identity for job in lineage.jobs.values() if job.identity)
    exported = {one.resource_group for one in own if one.project_key == workspace.project.key}
    lost = sorted(filter(None, exported - set(workspace.project.metadata.names(GROUP))))
    if not lost:
        return lineage
    message = (
        f"Some jobs in {where} are of groups that the project does not have: {', '.join(lost)}. "
        "Their tables may no longer exist."
    )
    warnings = (*lineage.warnings, LineageWarning("OLDER_EXPORT", message))
    return Lineage(lineage.jobs.values(), warnings, lineage.datasets.values())


def joined(lineage: Lineage) -> Lineage:
    if lineage not in _JOINED:
        result = with_names_joined(lineage)
        _JOINED[lineage] = None if result is lineage else result
    return _JOINED[lineage] or lineage
