"""From settings to a project: by its folder, or by its name in a Hop installation."""

import os
from collections.abc import Callable

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.file_watch import FileWatch
from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.hop.installation import INSTALLATION_FILE, Environment, Installation
from hop_lineage_provider.hop.layout import Surroundings
from hop_lineage_provider.hop.project import Project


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
