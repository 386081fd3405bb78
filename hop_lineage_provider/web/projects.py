"""One project as the page sees it: through its folder, or through what its exports have published."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from hop_lineage_provider.api.check import check_seed
from hop_lineage_provider.api.columns import find_impact
from hop_lineage_provider.api.load_times import with_load_times
from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import HopLineageError, InputError, SeedNotFoundError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.question import DatasetSeed, Question
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.core.view import View
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.impact import Impact
from hop_lineage_provider.graph.seeds import SeedSearch
from hop_lineage_provider.graph.views import view_of
from hop_lineage_provider.hop.project.metadata import BACKEND
from hop_lineage_provider.ops.location import NoOpsDatabaseError
from hop_lineage_provider.publishing.definitions import Definitions, ProjectDefinitions
from hop_lineage_provider.publishing.folder import SavedViews, environment_name, read_published
from hop_lineage_provider.web.row_preview import PreviewTable, preview_table
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.git import Revision, revision_of
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.sources import backend_to_save, fetch, joined, source_for
from hop_lineage_provider.workspace.workspace import Workspace


class PageProject(ABC):
    _workspace: Workspace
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
    def _source(self, question: Question, name: str | None) -> Source:
        """The source that answers the question, given the one that the request names."""

    @property
    @abstractmethod
    def semantic(self) -> SemanticModels: ...

    @abstractmethod
    def backend_to_save(self, question: Question) -> str | None: ...

    def evaluate(self, question: Question, source: str | None, opened: Collection[str]) -> View:
        """The view, without load times."""
        try:
            untimed = replace(question, include_load_times=False)
            view = evaluate_view(self._workspace, untimed, self._source(question, source), opened=opened)
        except SeedNotFoundError as error:
            error.add_note(self._advice(self._source(question, source)))
            raise
        except InputError as error:
            if error.code != "GROUP_NEEDED":
                raise
            view = view_of(self.lineage(), question, SeedSearch(f"the models of {self.key}"), opened)
        return replace(view, question=question)

    def require_seed(self, question: Question, source: str | None) -> None:
        """:raises SeedNotFoundError: If the view has nowhere to start."""
        self.evaluate(replace(question, depth=1), source, ())

    def _advice(self, source: Source) -> str:
        """What to do about a seed that the source lacks."""
        if self.published_at:
            return (
                "This page shows the project as it was last published. If the table was renamed, update the "
                "view. Then, or if the table is new, run the Dag that exports the project."
            )
        if source.is_export:
            return f"If the table is new, export to {source.where}. If it was renamed, update the view."
        return (
            "The project's own files were read, so an export will not help. If the table was renamed, "
            "update the view. If it was removed, delete the view."
        )

    def impact(
        self, question: Question, source: str | None, table: DatasetSeed, column: str | None
    ) -> Impact:
        """The impact in all that the question's source knows, however little of it the question shows."""
        everything = self._source(question, source).without_default_group()
        return find_impact(self._workspace, table, column, source=everything)

    @property
    def ops(self) -> Workspace:
        """For the functions that read load times."""
        if self.ops_problem:
            raise self.ops_problem
        return self._ops()

    def timed(self, view: View, wave: str | None, limit_ms: int | None = None) -> View:
        if isinstance(self.ops_problem, NoOpsDatabaseError):
            return view
        if self.ops_problem:
            return replace(
                view, warnings=(*view.warnings, LineageWarning("OPS_UNAVAILABLE", self.ops_problem.message))
            )
        return with_load_times(self.ops, view, wave, limit_ms=limit_ms)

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
            return joined(self._workspace.readable_lineage)
        return fetch(self._workspace, self._workspace.source(), None).lineage

    @property
    def semantic(self) -> SemanticModels:
        return self._workspace.semantic_models

    def _source(self, question: Question, name: str | None) -> Source:
        # A new question comes from the search or the list of tables, which both read the models.
        name = name or self.settings.source or (None if question.name else MODELS)
        return source_for(self._workspace, question, name)

    def require_seed(self, question: Question, source: str | None) -> None:
        """As strict as the gate, so that the two agree."""
        try:
            check = check_seed(self._workspace, question, self._source(question, source))
        except InputError as error:
            if error.code != "GROUP_NEEDED":
                raise
            super().require_seed(question, source)
        else:
            if check.error:
                raise check.error

    def backend_to_save(self, question: Question) -> str | None:
        return backend_to_save(self._workspace, question)

    def preview_table(self, location: Location | None) -> PreviewTable | None:
        project = self._project
        return preview_table(project, self._workspace.readable_lineage, location) if project else None


class _Published(PageProject):
    def __init__(self, workspace: Workspace) -> None:
        self._publication = read_published(workspace)
        self._manifest = manifest = self._publication.manifest
        self.settings = workspace.settings
        self.key = manifest.project_key
        self.environment = manifest.environment or self.settings.job_namespace
        self.sources = []
        # The project's own folder is never opened, even if this machine has it.
        self._workspace = Workspace(Settings())
        self.published_at = manifest.published_at
        self.loads_at = None if self.settings.ops_url else self._publication.loads_at
        self.ops_problem = self._publication.ops_problem(self.settings)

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
        return self._publication.ops_workspace(self.settings)

    def lineage(self) -> Lineage:
        return joined(self._publication.lineage)

    def _source(self, question: Question, name: str | None) -> Source:
        return self._publication

    @property
    def semantic(self) -> SemanticModels:
        return self._publication.semantic

    def backend_to_save(self, question: Question) -> str | None:
        return question.backend or self._manifest.backend
