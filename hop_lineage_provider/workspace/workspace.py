"""One project in one environment, opened: what every use case works on."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property

from hop_lineage_provider.backends.protocol import Backend, Source, Target
from hop_lineage_provider.core.errors import AmbiguousNameError, InputError
from hop_lineage_provider.core.file_watch import FileWatch
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.hop.models.files import ModelFiles, Selection
from hop_lineage_provider.hop.project.configuration import ProjectContext
from hop_lineage_provider.hop.project.installation import INSTALLATION_FILE, Environment, Installation
from hop_lineage_provider.hop.project.metadata import GROUP
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES, Project
from hop_lineage_provider.hop.variables import Variables
from hop_lineage_provider.hop.view_file import read_view
from hop_lineage_provider.workspace.backends import MODELS, open_backend
from hop_lineage_provider.workspace.disk_cache import DiskCache, cache_place
from hop_lineage_provider.workspace.keeping import Keeper
from hop_lineage_provider.workspace.lineage import ModelLineage
from hop_lineage_provider.workspace.settings import Connections, Settings
from hop_lineage_provider.workspace.snapshots import Snapshot


class Workspace:
    """A project and its backends. Files are read on first use and kept: make a new one to see changes."""

    def __init__(
        self,
        settings: Settings,
        connections: Connections | None = None,
        watch: FileWatch | None = None,
        *,
        outside: Connections | None = None,
    ) -> None:
        """:param outside: Another name for `connections`."""
        self.settings = settings
        self.connections = connections or outside or Connections()
        self._watch = watch
        self._lock = threading.RLock()
        self._backends: dict[str, Backend] = {}
        self._model_lineage: ModelLineage | None = None
        self._earlier: Mapping[str, Snapshot] = {}

    def with_settings(self, settings: Settings) -> "Workspace":
        return self._succeeded_by(Workspace(settings, self.connections))

    def reopened(self, connections: Connections | None, watch: FileWatch) -> "Workspace":
        """A new workspace that sees the files as they are now."""
        return self._succeeded_by(Workspace(self.settings, connections, watch))

    def _succeeded_by(self, later: "Workspace") -> "Workspace":
        """It then derives only what differs from what this one has derived."""
        later._earlier = self._model_lineage.keeper.kept if self._model_lineage else self._earlier
        return later

    @property
    def has_project(self) -> bool:
        return self.settings.home is not None or self.settings.hop_config is not None

    @property
    def project(self) -> Project:
        return self.models.project

    @property
    def project_key(self) -> str | None:
        return self.project.key if self.has_project else self.settings.project_key

    @property
    def models(self) -> ModelFiles:
        return self.derived.models

    @property
    def derived(self) -> ModelLineage:
        with self._lock:
            if self._model_lineage is None:
                place = cache_place(self.settings.cache)
                disk = DiskCache(place, self.connections.path) if place else None
                watch = self._watch or (FileWatch() if disk else None)
                models = ModelFiles(
                    open_project(self.settings, self.connections.path, watch), self.settings.pipelines
                )
                keeper, lasting = (
                    Keeper(models, disk, self._earlier),
                    self._watch is not None and not self._earlier,
                )
                self._model_lineage = ModelLineage(models, self.settings.models, keeper, lasting=lasting)
                self._earlier = {}
            return self._model_lineage

    @cached_property
    def variables(self) -> Variables:
        return (
            self.project.variables
            if self.has_project
            else Variables({**self.settings.variables, **self.settings.secrets})
        )

    @cached_property
    def namespaces(self) -> Namespaces:
        """Those given in the settings. They win over a backend's own."""
        given = {
            "The job namespace": self.settings.job_namespace,
            "The dataset namespace": self.settings.dataset_namespace,
        }
        job, dataset = (
            self.resolve(value or "", setting).strip() or None for setting, value in given.items()
        )
        if self.settings.naming not in (None, "hop", "openlineage"):
            raise InputError("BAD_VALUE", f"naming is {self.settings.naming}; it must be hop or openlineage.")
        return Namespaces(job, dataset, self.settings.naming)

    def resolve(self, text: str, setting: str) -> str:
        """The project is opened only if the text has a variable."""
        return self.variables.require(text, setting) if "${" in text or "%%" in text else text

    def path(self, text: str) -> AnyPath:
        """A path or URI that the user gave. It may hold Hop variables."""
        return self.connections.path(self.resolve(text, f"The path {text}"))

    def selection(self, group: str | None = None) -> Selection:
        """The settings' models or group win over `group`, which a view or a backend may suggest."""
        return self.derived.selection(self.settings.group or group)

    def group_name(self, namespaces: Namespaces | None = None) -> str | None:
        """The one group of the models in `lineage`, if there is exactly one."""
        return self.derived.group_of(namespaces or self.namespaces, self.settings.group)

    def lineage(self, namespaces: Namespaces | None = None, group: str | None = None) -> Lineage:
        """From the model files. A broken one, or a broken catalog record, is an error."""
        namespaces, group = namespaces or self.namespaces, self.settings.group or group
        lineage = self.derived.lineage(namespaces, group)
        return self._with_shared_pipelines(lineage, namespaces) if group else lineage

    def _with_shared_pipelines(self, lineage: Lineage, namespaces: Namespaces) -> Lineage:
        """Pipelines as all groups together see them: one that fills a feed of another group still does."""
        if (
            self.settings.models
            or len(self.project.metadata.names(GROUP)) < 2
            or not self.project.file_names(*PIPELINE_SUFFIXES)
        ):
            return lineage
        try:
            everything = self.derived.lineage(namespaces, None, whole=False)
        except InputError:
            return lineage  # What is wrong with another group must not stop this one.
        own = (job for job in lineage.jobs.values() if not job.is_pipeline)
        return Lineage(
            (*own, *(job for job in everything.jobs.values() if job.is_pipeline)), lineage.warnings
        )

    @cached_property
    def readable_lineage(self) -> Lineage:
        """Of every group, unless the settings choose. Broken files are skipped, with a warning for each."""
        groups = self.project.metadata.names(GROUP)
        if len(groups) < 2 or self.settings.group or self.settings.models:
            return self.source(MODELS).fetch()
        parts = [self.derived.lineage(self.namespaces, group, whole=False) for group in groups]
        jobs = (job for part in parts for job in part.jobs.values())
        joined = Lineage(jobs, (warning for part in parts for warning in part.warnings))
        return self._with_shared_pipelines(joined, self.namespaces)

    @cached_property
    def semantic_models(self) -> SemanticModels:
        """From the project's files, whichever backend has the lineage: no export holds them."""
        if not (self.has_project and self.project.files(".hsl")):
            return SemanticModels()
        from hop_lineage_provider.lineage.models.semantic import read_semantic_models

        return read_semantic_models(self.models)

    def source(self, name: str | Source | None = None) -> Source:
        """The source of that name. Default: that of the settings, else the models."""
        named = name or self.settings.source or MODELS
        return self.backend(named).as_source() if isinstance(named, str) else named

    def target(self, name: str) -> Target:
        return self.backend(name).as_target()

    def backend(self, name: str) -> Backend:
        with self._lock:
            if name not in self._backends:
                self._backends[name] = open_backend(self, name)
            return self._backends[name]

    def views(self) -> dict[str, AnyPath]:
        """Every `.hlv` of the project, by its file's stem or, where two share that, by its path."""
        files = self.project.files(".hlv")
        stems = Counter(file.stem for file in files)
        return {file.stem if stems[file.stem] == 1 else self.project.relative(file): file for file in files}

    def view_file(self, name: str) -> AnyPath:
        if "/" in name or "\\" in name or name.lower().endswith(".hlv"):
            file = name if name.lower().endswith(".hlv") else f"{name}.hlv"
            path = self.project.path(file) if self.has_project else self.path(file)
            if path.is_file() or "/" in name or not self.has_project:
                return path
        files = self.project.files(".hlv")
        found = [file for file in files if name in (file.stem, file.name)]
        if len(found) > 1:
            raise AmbiguousNameError(f"The view {name}", [self.project.relative(file) for file in found])
        if not found:
            known = ", ".join(list(self.views())[:20]) or "none"
            raise InputError("VIEW_NOT_FOUND", f"The project has no view {name}. It has: {known}.")
        return found[0]

    def question(self, view: str) -> Question:
        """A saved view, named by its file's stem or by its path."""
        variables = self.project.public_variables if self.has_project else self.variables
        return read_view(self.view_file(view), variables)


def open_project(settings: Settings, open_path: Callable[[str], AnyPath], watch: FileWatch | None) -> Project:
    explicit = {**settings.variables, **settings.secrets}
    installation = None
    if settings.hop_config:
        place = open_path(settings.hop_config)
        file = place if place.suffix.lower() == ".json" else place / INSTALLATION_FILE
        if watch:
            watch.watch(file)
        # Only names need the file. A folder that is not there may be a typing error, though.
        optional = not settings.environment and place.is_dir() and open_path(settings.home or "").is_dir()
        installation = Installation.read(file.absolute(), explicit, optional=bool(settings.home) and optional)
    elif settings.environment:
        message = f"To look up the environment {settings.environment}, name a {INSTALLATION_FILE}."
        raise InputError("UNKNOWN_ENVIRONMENT", message)
    home, environment = _chosen(settings, installation, open_path)
    context = ProjectContext(
        installation,
        environment,
        settings.parents,
        settings.metadata,
        frozenset(settings.secrets),
        open_path,
        watch,
    )
    return Project(home, settings.environment_files, explicit, settings.project_key, context)


def _chosen(
    settings: Settings, installation: Installation | None, open_path: Callable[[str], AnyPath]
) -> tuple[AnyPath, Environment | None]:
    home = open_path(settings.home) if settings.home else None
    if installation is None:
        if home is None:
            message = "This needs a Hop project, and no folder from here upwards has a project-config.json."
            raise InputError("PROJECT_NOT_FOUND", f"{message} Name it with --project.")
        return home, None
    registry = installation.registry
    name = settings.environment or (None if settings.environment_files else registry.default_environment)
    environment = installation.environment(name) if name else None
    if home is None or not (home.is_dir() or os.sep in str(settings.home)):
        wanted = settings.home or (environment.project_name if environment else registry.default_project)
        home = installation.home_of(installation.required_project(wanted))
    registered = installation.project_at(home)
    if environment and (
        registered is None or registered.project_name.lower() != environment.project_name.lower()
    ):
        # Hop would switch to the environment's project. Another checkout of that project may use it, though.
        if not settings.environment:
            return home, None
        if registered:
            message = f"The environment {name} belongs to another project, {environment.project_name}."
            raise InputError("UNKNOWN_ENVIRONMENT", message)
    return home, environment
