"""One project in one environment, opened: what every use case works on."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property

from hop_lineage_provider.backends.protocol import Backend
from hop_lineage_provider.core.errors import AmbiguousNameError, InputError
from hop_lineage_provider.core.file_watch import FileWatch
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.hop.models.files import ModelFiles, Selection
from hop_lineage_provider.hop.project.installation import INSTALLATION_FILE, Environment, Installation
from hop_lineage_provider.hop.project.layout import Surroundings
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.hop.variables import Variables
from hop_lineage_provider.hop.view_file import read_view
from hop_lineage_provider.workspace.backends import open_backend
from hop_lineage_provider.workspace.lineage import ModelLineage
from hop_lineage_provider.workspace.settings import Outside, Settings


class Workspace:
    """Nothing is read until it is needed, and then it is kept: make a new one to see changed files."""

    def __init__(
        self, settings: Settings, outside: Outside | None = None, watch: FileWatch | None = None
    ) -> None:
        self.settings = settings
        self.outside = outside or Outside()
        self._watch = watch
        self._lock = threading.RLock()
        self._backends: dict[str, Backend] = {}
        self._model_lineage: ModelLineage | None = None

    def with_settings(self, settings: Settings) -> "Workspace":
        return Workspace(settings, self.outside)

    def after_edits(self, paths: Collection[str]) -> "Workspace":
        """For when only the content of these model or view files has changed. It keeps what still holds."""
        later = Workspace(self.settings, self.outside, self._watch)
        later._model_lineage = self._model_lineage and self._model_lineage.after_edits(paths)
        return later

    @property
    def has_project(self) -> bool:
        return self.settings.home is not None or self.settings.hop_config is not None

    @property
    def project(self) -> Project:
        return self.models.project

    @property
    def models(self) -> ModelFiles:
        return self._derived.models

    @property
    def _derived(self) -> ModelLineage:
        with self._lock:
            if self._model_lineage is None:
                project = open_project(self.settings, self.outside.path, self._watch)
                self._model_lineage = ModelLineage(ModelFiles(project), self.settings.models)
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
        return self.outside.path(self.resolve(text, f"The path {text}"))

    def selection(self, group: str | None = None) -> Selection:
        """The settings' models or group win over `group`, which a view or a backend may suggest."""
        return self._derived.selection(self.settings.group or group)

    def lineage(self, namespaces: Namespaces | None = None, group: str | None = None) -> Lineage:
        """From the model files. A broken one, or a broken catalog record, is an error."""
        return self._derived.lineage(namespaces or self.namespaces, self.settings.group or group)

    def readable_lineage(self, namespaces: Namespaces | None = None, group: str | None = None) -> Lineage:
        """The same for questions: it goes without the broken files, and warns of each."""
        return self._derived.lineage(namespaces or self.namespaces, self.settings.group or group, whole=False)

    def names_in(self, model: str, namespaces: Namespaces, group: str | None = None) -> Lineage:
        """One model's jobs and tables, without columns or inputs: enough for the gate."""
        return self._derived.names_in(model, namespaces, self.settings.group or group)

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
    around = Surroundings(
        installation,
        environment,
        settings.parents,
        settings.metadata,
        frozenset(settings.secrets),
        open_path,
        watch,
    )
    return Project(home, settings.environment_files, explicit, settings.project_key, around)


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
