"""One project as the page sees it: through its folder, or through what its exports have published."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from weakref import WeakKeyDictionary

from hop_lineage_provider.api.columns import impact_in_backend, impact_in_lineage
from hop_lineage_provider.api.load_times import with_load_times
from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.backends.models import ModelsBackend
from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import HopLineageError, InputError, ServiceError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.question import DatasetSeed, Question
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.core.view import View
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.impact import Impact
from hop_lineage_provider.graph.seeds import SeedSearch
from hop_lineage_provider.graph.views import view_of
from hop_lineage_provider.hop.project.metadata import BACKEND, GROUP
from hop_lineage_provider.ops.location import NoOpsDatabaseError
from hop_lineage_provider.publishing.definitions import Definitions, ProjectDefinitions
from hop_lineage_provider.publishing.folder import SavedViews, environment_name, read_published
from hop_lineage_provider.web.row_preview import PreviewTable, preview_table
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.git import Revision, revision_of
from hop_lineage_provider.workspace.semantic import semantic_models
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.sources import Source, backend_for, backend_to_save, fetch, joined
from hop_lineage_provider.workspace.workspace import Workspace

_ALL_GROUPS: WeakKeyDictionary[Workspace, Lineage] = WeakKeyDictionary()


class PageProject(ABC):
    settings: Settings
    key: str | None
    environment: str | None
    #: The backends that a request may name.
    sources: list[str]
    published_at: datetime | None = None
    #: Set when the load times are a copy from then, and not read live.
    loads_at: datetime | None = None
    #: Set by a host that already knows why load times cannot be read.
    ops_problem: HopLineageError | None = None

    @property
    @abstractmethod
    def views(self) -> Mapping[str, Question | InputError]: ...

    @property
    @abstractmethod
    def view_files(self) -> dict[str, str]:
        """Each view's path in the project."""

    @property
    @abstractmethod
    def definitions(self) -> Definitions: ...

    @property
    @abstractmethod
    def revision(self) -> Revision: ...

    @abstractmethod
    def _ops(self) -> Workspace: ...

    @abstractmethod
    def lineage(self) -> Lineage:
        """Everything, for search and the list of tables."""

    @abstractmethod
    def evaluate(self, question: Question, source: str | None, opened: Collection[str]) -> View:
        """Without load times."""

    @property
    @abstractmethod
    def semantic(self) -> SemanticModels: ...

    @abstractmethod
    def impact(
        self, question: Question, source: str | None, table: DatasetSeed, column: str | None
    ) -> Impact:
        """Over all that the question's source knows, however little of it the question shows."""

    @abstractmethod
    def backend_to_save(self, question: Question) -> str | None: ...

    @property
    def ops(self) -> Workspace:
        """For the functions that read load times."""
        if self.ops_problem:
            raise self.ops_problem
        return self._ops()

    def timed(self, view: View, wave: str | None) -> View:
        if isinstance(self.ops_problem, NoOpsDatabaseError):
            return view
        if self.ops_problem:
            return replace(
                view, warnings=(*view.warnings, LineageWarning("OPS_UNAVAILABLE", self.ops_problem.message))
            )
        return with_load_times(self.ops, view, wave)

    def preview_table(self, location: Location | None) -> PreviewTable | None:
        return None

    def view_name(self, reference: str) -> str:
        """A task may name a view by its path. What matches no view stays as it is."""
        if reference in self.views:
            return reference
        path = "/" + reference.replace("\\", "/").removesuffix(".hlv") + ".hlv"
        files = sorted(self.view_files.items(), key=lambda pair: -len(pair[1]))
        found = (name for name, file in files if path.endswith(f"/{file}") or path == f"/{name}.hlv")
        return next(found, reference)


def page_project(workspace: Workspace) -> PageProject:
    return _Published(workspace) if workspace.settings.published else _Live(workspace)


class _Live(PageProject):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.settings = workspace.settings
        self.environment = environment_name(workspace) or self.settings.job_namespace
        self._project = workspace.project if workspace.has_project or not self.settings.source else None
        self.key = self._project.key if self._project else self.settings.project_key
        self.sources = [MODELS, *self._project.metadata.names(BACKEND)] if self._project else []

    @cached_property
    def views(self) -> Mapping[str, Question | InputError]:
        return SavedViews(self._workspace) if self._project else {}

    @property
    def view_files(self) -> dict[str, str]:
        project = self._project
        return (
            {name: project.relative(file) for name, file in self._workspace.views().items()}
            if project
            else {}
        )

    @cached_property
    def definitions(self) -> Definitions:
        return ProjectDefinitions(self._project) if self._project else Definitions()

    @property
    def revision(self) -> Revision:
        return revision_of(self._workspace.project.home)

    def _ops(self) -> Workspace:
        return self._workspace

    def lineage(self) -> Lineage:
        if self._project:
            return joined(self._models())
        return fetch(self._workspace, self._workspace.backend(self.settings.source or MODELS), None).lineage

    def evaluate(self, question: Question, source: str | None, opened: Collection[str]) -> View:
        source = self._source(question, source)
        try:
            view = evaluate_view(
                self._workspace, replace(question, include_load_times=False), source, opened=opened
            )
        except InputError as error:
            if error.code != "GROUP_NEEDED":
                raise
            view = view_of(self.lineage(), question, SeedSearch(f"the models of {self.key}"), opened)
        return replace(view, question=question)

    @property
    def semantic(self) -> SemanticModels:
        return semantic_models(self._workspace)

    def impact(
        self, question: Question, source: str | None, table: DatasetSeed, column: str | None
    ) -> Impact:
        backend = backend_for(self._workspace, question, self._source(question, source))
        if isinstance(backend, ModelsBackend):
            backend = copy(backend)
            backend.group = None
        return impact_in_backend(self._workspace, backend, table, column)

    def _source(self, question: Question, source: str | None) -> str | None:
        # A new question comes from the search or the list of tables, which both read the models.
        return source or self.settings.source or (None if question.name else MODELS)

    def backend_to_save(self, question: Question) -> str | None:
        return backend_to_save(self._workspace, question)

    def preview_table(self, location: Location | None) -> PreviewTable | None:
        return preview_table(self._project, self._models(), location) if self._project else None

    def _models(self) -> Lineage:
        """Of every group, unless the settings choose."""
        groups = self._workspace.project.metadata.names(GROUP)
        if len(groups) < 2 or self.settings.group or self.settings.models:
            return self._workspace.readable_lineage()
        if self._workspace not in _ALL_GROUPS:
            parts = [self._workspace.readable_lineage(group=group) for group in groups]
            jobs = (job for part in parts for job in part.jobs.values())
            _ALL_GROUPS[self._workspace] = Lineage(jobs, (one for part in parts for one in part.warnings))
        return _ALL_GROUPS[self._workspace]


class _Published(PageProject):
    def __init__(self, workspace: Workspace) -> None:
        self._publication = read_published(workspace)
        self._manifest = manifest = self._publication.manifest
        self.settings = workspace.settings
        self.key = manifest.project_key
        self.environment = manifest.environment or self.settings.job_namespace
        self.sources = []
        self._search = SeedSearch(f"the last export of {self.key}")
        self.published_at = manifest.published_at
        self.loads_at = None if self.settings.ops_url else self._publication.loads_at
        if manifest.ops_problem and not self.settings.ops_url:
            self.ops_problem = ServiceError("OPS_UNAVAILABLE", f"At the last export: {manifest.ops_problem}")

    @property
    def views(self) -> Mapping[str, Question | InputError]:
        return self._publication.views

    @property
    def view_files(self) -> dict[str, str]:
        return {name: view.file for name, view in self._manifest.views.items()}

    @property
    def definitions(self) -> Definitions:
        return self._publication.definitions

    @property
    def revision(self) -> Revision:
        return Revision(self._manifest.commit, self._manifest.git_folder)

    def _ops(self) -> Workspace:
        if self.settings.ops_url:
            return Workspace(replace(self.settings, home=None))
        return Workspace(Settings(ops_url=self._publication.ops_url))

    def lineage(self) -> Lineage:
        return joined(self._publication.lineage)

    def evaluate(self, question: Question, source: str | None, opened: Collection[str]) -> View:
        return view_of(self.lineage(), question, self._search, opened)

    @property
    def semantic(self) -> SemanticModels:
        return self._publication.semantic

    def impact(
        self, question: Question, source: str | None, table: DatasetSeed, column: str | None
    ) -> Impact:
        return impact_in_lineage(Source(self.lineage(), self._search), self.semantic, table, column)

    def backend_to_save(self, question: Question) -> str | None:
        return question.backend or self._manifest.backend
