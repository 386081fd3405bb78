"""`hop-config.json`: the projects and environments that a Hop installation knows by name."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.core.text_files import read_json_object
from hop_lineage_provider.hop.json_object import JsonObject
from hop_lineage_provider.hop.paths import resolve_path
from hop_lineage_provider.hop.variables import Variables, listed_variables

INSTALLATION_FILE = "hop-config.json"
CONFIG_FILE = "project-config.json"


class RegisteredProject(JsonObject):
    project_name: str = ""
    project_home: str = ""
    config_filename: str = CONFIG_FILE


class Environment(JsonObject):
    name: str = ""
    project_name: str = ""
    configuration_files: tuple[str, ...] = ()


class _Registry(JsonObject):
    project_configurations: tuple[RegisteredProject, ...] = ()
    lifecycle_environments: tuple[Environment, ...] = ()
    default_project: str | None = None
    default_environment: str | None = None


class _Stored(JsonObject):
    shared_metadata_folder: str | None = None
    projects_config: _Registry | None = None


@dataclass(frozen=True)
class Installation:
    file: AnyPath
    variables: Mapping[str, str]
    shared_metadata_folder: str | None
    registry: _Registry

    @classmethod
    def read(cls, file: AnyPath, explicit: Mapping[str, str], *, optional: bool = False) -> "Installation":
        """:param optional: A missing file is an empty one, as in Hop."""
        content = {} if optional and not file.exists() else read_json_object(file)
        stored = _Stored.from_json(content, file)
        listed = {name: value for name, value in listed_variables(content, file).items() if value is not None}
        variables = {
            "HOP_CONFIG_FOLDER": str(file.parent),
            "user.home": str(Path.home()),
            **listed,
            **explicit,
        }
        return cls(file, variables, stored.shared_metadata_folder, stored.projects_config or _Registry())

    def path(self, text: str, setting: str) -> AnyPath:
        """A relative one starts from Hop's own folder, which holds the configuration folder."""
        resolved = Variables(self.variables).require(text, f"{setting} in {self.file}")
        return resolve_path(resolved, self.file.parent.parent, self.file.parent.parent)

    def home_of(self, project: RegisteredProject) -> AnyPath:
        return self.path(project.project_home, f"The home of {project.project_name}")

    def project(self, name: str) -> RegisteredProject | None:
        return next(
            (one for one in self.registry.project_configurations if one.project_name.lower() == name.lower()),
            None,
        )

    def project_at(self, home: AnyPath) -> RegisteredProject | None:
        variables = Variables(self.variables)
        resolvable = (
            one for one in self.registry.project_configurations if variables.if_resolved(one.project_home)
        )
        return next((one for one in resolvable if _real(self.home_of(one)) == _real(home)), None)

    def environment(self, name: str) -> Environment:
        for environment in self.registry.lifecycle_environments:
            if environment.name == name:
                return environment
        known = ", ".join(one.name for one in self.registry.lifecycle_environments) or "none"
        raise InputError("UNKNOWN_ENVIRONMENT", f"{self.file} has no environment {name}. It has: {known}.")

    def required_project(self, name: str | None) -> RegisteredProject:
        project = self.project(name or "")
        if project is None:
            known = ", ".join(one.project_name for one in self.registry.project_configurations) or "none"
            wanted = f"project {name}" if name else "default project"
            raise InputError("PROJECT_NOT_FOUND", f"{self.file} has no {wanted}. It has: {known}.")
        return project


def _real(path: AnyPath) -> str:
    return os.path.realpath(path) if isinstance(path, Path) else str(path).rstrip("/")
