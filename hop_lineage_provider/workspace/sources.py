"""Chooses the source that answers a question, and fetches from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import JobSeed, Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.events.batches import loaded_model
from hop_lineage_provider.events.foreign import with_job_whole
from hop_lineage_provider.graph.identities import with_names_joined
from hop_lineage_provider.graph.seeds import SeedSearch
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.workspace.backends import MODELS, require_defined
from hop_lineage_provider.workspace.workspace import Workspace

_HOME = "${PROJECT_HOME}/"


class Fetched(NamedTuple):
    """A source's lineage, and how to look for a seed in it."""

    lineage: Lineage
    search: SeedSearch


def source_for(workspace: Workspace, question: Question, source: str | Source | None = None) -> Source:
    """The source given, else the settings', else the view's backend, else the only enabled one."""
    if source or workspace.settings.source:
        return workspace.source(source)
    if question.backend:
        require_defined(workspace, question.backend)
        return workspace.source(question.backend)
    enabled = [backend.name for backend in workspace.project.metadata.backends() if backend.enabled]
    if len(enabled) > 1:
        raise InputError(
            "BACKEND_NEEDED", f"Several backends are enabled. Name one of: {', '.join(enabled)}, {MODELS}."
        )
    return workspace.source(next(iter(enabled), MODELS))


def backend_to_save(workspace: Workspace, question: Question) -> str | None:
    """The backend for a saved view to name. Hop opens a view only if that is one of the project's."""
    backends = workspace.project.metadata.backends() if workspace.has_project else []
    if any(backend.name == workspace.settings.source for backend in backends):
        return workspace.settings.source
    enabled = [backend for backend in backends if backend.enabled]
    local = [
        one for one in enabled if one.plugin_id == "LOCAL_MODELS" and workspace.settings.source == MODELS
    ]
    return question.backend or next((backend.name for backend in (*local, *enabled)), None)


def fetch(workspace: Workspace, source: Source, question: Question | None) -> Fetched:
    """The lineage that answers the question. Without one, everything."""
    return _prepared(workspace, source, question, source.fetch_for(workspace.project_key, question))


def fetch_seed(workspace: Workspace, source: Source, question: Question) -> Fetched:
    """Enough lineage to tell whether the seed is there. One in another namespace does not count."""
    lineage = source.fetch_seed(workspace.project_key, question)
    return _prepared(workspace, source, question, lineage, exact=True)


def joined(lineage: Lineage) -> Lineage:
    """The lineage with the several names of each table joined into one dataset."""
    return lineage.derived(with_names_joined)


def whole_lineage(workspace: Workspace) -> Lineage:
    """Of all groups, with names joined: what a table feeds may well be in another group."""
    settings = workspace.settings
    if settings.models or (settings.group and len(workspace.project.metadata.groups()) > 1):
        workspace = Workspace(replace(settings, group=None, models=()), workspace.connections)
    return joined(workspace.lineage())


def _prepared(
    workspace: Workspace, source: Source, question: Question | None, lineage: Lineage, *, exact: bool = False
) -> Fetched:
    if question and isinstance(question.seed, JobSeed):
        lineage = with_job_whole(lineage, question.seed.name)
    lineage = joined(lineage)
    if workspace.has_project and source.is_export:
        lineage = lineage.derived(_LeftoverCheck(workspace.project, source.where, source.namespaces))
    return Fetched(lineage, SeedSearch(source.where, source.namespaces, workspace.project_key, exact))


@dataclass(frozen=True)
class _LeftoverCheck:
    """Warns of the jobs of a renamed or deleted group or file. They stay until an export removes them."""

    project: Project
    where: str
    namespaces: Namespaces

    def __call__(self, lineage: Lineage) -> Lineage:
        project = self.project
        own = [job for job in lineage.jobs.values() if job.project_key == project.key]
        environment = self.namespaces.job_namespace(project.key)
        own = [job for job in own if job.key.namespace == environment] or own
        groups, known = {job.identity.resource_group for job in own if job.identity}, project.group_names
        kind, lost = "groups", [] if known is None else sorted(filter(None, groups - known))
        if not lost:
            kind, lost = "models", self._missing(map(loaded_model, own))
        if not lost:
            kind, lost = "pipelines", self._missing(job.origin.file for job in own if job.is_pipeline)
        if not lost:
            return lineage
        message = (
            f"Some jobs in {self.where} are of {kind} that the project does not have: {some_of(lost)}. "
            "Their tables may no longer exist."
        )
        warnings = (*lineage.warnings, LineageWarning("OLDER_EXPORT", message))
        return Lineage(lineage.jobs.values(), warnings, lineage.datasets.values())

    def _missing(self, files: Iterable[str | None]) -> list[str]:
        inside = {file.removeprefix(_HOME) for file in files if file and file.startswith(_HOME)}
        return sorted(file for file in inside if not (self.project.home / file).is_file())
