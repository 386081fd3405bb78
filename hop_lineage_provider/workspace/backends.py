"""Turns what a user calls a source or a target into a backend."""

import difflib
import re
from typing import Any, Protocol

from hop_lineage_provider.backends.config import BackendConfig, Kind
from hop_lineage_provider.backends.folder.backend import FolderBackend
from hop_lineage_provider.backends.protocol import Backend
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.json_object import variant_of
from hop_lineage_provider.hop.project.metadata import BACKEND, BackendDefinition
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.hop.variables import decode_password
from hop_lineage_provider.workspace.lineage import ModelLineage, ModelsSource
from hop_lineage_provider.workspace.settings import Connections, Settings

MODELS = "models"
KINDS: dict[str, Kind] = {
    "LOCAL_MODELS": "models",
    "FILE_FOLDER": "folder",
    "MARQUEZ": "marquez",
    "OPENLINEAGE": "openlineage",
    "ENTROPY_DATA": "entropy_data",
    "ATLAS": "atlas",
}

_BARE_WORD = re.compile(r"(?![.~]+$)[^/\\]*")
_SECRET_KEYS = ("apiKey", "token", "password")
_LIKENESS = 0.7


class BackendContext(Protocol):
    """The part of a `Workspace` that is needed to open a backend."""

    settings: Settings
    connections: Connections

    @property
    def has_project(self) -> bool: ...
    @property
    def project(self) -> Project: ...
    @property
    def project_key(self) -> str | None: ...
    @property
    def derived(self) -> ModelLineage: ...
    @property
    def namespaces(self) -> Namespaces: ...
    def resolve(self, text: str, setting: str) -> str: ...


def open_backend(workspace: BackendContext, name: str) -> Backend:
    """`name` is `models`, a backend of the project, an Airflow connection, a folder or a URL."""
    if name == MODELS:
        return configured(workspace, BackendConfig(name=name, kind="models"))
    place = workspace.resolve(name, "The source or target").strip()
    if scheme_of(place) in ("http", "https"):
        return configured(workspace, BackendConfig(name=safe_url(place), kind="url", url=place))
    if not _BARE_WORD.fullmatch(place):
        return FolderBackend(workspace.connections.path(place), workspace.namespaces)
    return _named(workspace, place)


def require_defined(workspace: BackendContext, name: str) -> None:
    """For a name that must be a backend of the project, enabled or not, and never a path or a URL."""
    metadata = workspace.project.metadata
    if name != MODELS and metadata.backend(name) is None:
        known = ", ".join(metadata.names(BACKEND)) or "none"
        raise InputError("UNKNOWN_BACKEND", f"The project has no lineage backend {name}. It has: {known}.")


def configured(workspace: BackendContext, config: BackendConfig) -> Backend:
    """Opens the backend of that kind. Servers' modules are imported late, since httpx is slow to load."""
    namespaces = workspace.namespaces.otherwise(
        Namespaces(config.job_namespace, config.dataset_namespace, config.naming)
    )
    match config.kind:
        case "models":
            return ModelsSource(workspace.derived, workspace.settings, namespaces, config.group)
        case "folder":
            if not config.folder:
                raise InputError("BAD_BACKEND", f"The backend {config.name} names no folder.")
            return FolderBackend(workspace.connections.path(config.folder), namespaces)
        case "marquez":
            from hop_lineage_provider.backends.marquez.backend import MarquezBackend

            return MarquezBackend(config, namespaces, workspace.project_key)
        case "entropy_data":
            from hop_lineage_provider.backends.entropy_data import EntropyDataBackend

            return EntropyDataBackend(config, namespaces, workspace.project_key)
        case "atlas":
            from hop_lineage_provider.backends.atlas.backend import AtlasBackend

            return AtlasBackend(config, namespaces, workspace.project_key)
        case "url":
            from hop_lineage_provider.backends.url import UrlBackend

            return UrlBackend(config, namespaces, workspace.project_key)
        case "openlineage":
            from hop_lineage_provider.backends.receiver import ReceiverBackend

            return ReceiverBackend(config, namespaces)


def _named(workspace: BackendContext, name: str) -> Backend:
    if workspace.has_project and (definition := workspace.project.metadata.backend(name)):
        return configured(workspace, _config_of(workspace.project, definition))
    connections = workspace.connections
    if transport := connections.transport(name):
        from hop_lineage_provider.backends.sending import TransportBackend

        return TransportBackend(transport, workspace.namespaces)
    if config := connections.backend(name):
        return configured(workspace, config)
    known = [*(workspace.project.metadata.names(BACKEND) if workspace.has_project else ()), MODELS]
    if name and connections.bare_word_may_be_folder:
        folder = connections.path(name)
        if folder.is_dir() or not (_resembles(name, known) or ":" in name):
            return FolderBackend(folder, workspace.namespaces, guessed=not folder.is_dir())
    elsewhere = f", nor {connections.also_looks_in}" if connections.also_looks_in else ""
    raise InputError(
        "UNKNOWN_BACKEND",
        f"{safe_url('//' + name)[2:] or 'An empty name'} is no backend ({', '.join(known)}){elsewhere}. "
        "Write a folder with a slash, and a URL with http:// or https://.",
    )


def _resembles(name: str, known: list[str]) -> bool:
    """Whether a name looks like a backend's, as `marquez-prod` does if there is a `Marquez-Dev`."""
    names = [one.lower() for one in known]
    first_words = {re.split(r"[\W_]", one)[0] for one in names} - {"export", "local", "lineage"}
    servers = {*first_words, "marquez", "atlas", "entropy", "datahub", "openmetadata"}
    return re.split(r"[\W_]", name.lower())[0] in servers or bool(
        difflib.get_close_matches(name.lower(), names, 1, _LIKENESS)
    )


def _config_of(project: Project, definition: BackendDefinition) -> BackendConfig:
    name, variables = definition.name, project.variables
    kind = KINDS.get(definition.plugin_id)
    if kind is None:
        raise InputError(
            "UNKNOWN_BACKEND",
            f"The backend {name} has the type {definition.plugin_id}. Known are: {', '.join(KINDS)}.",
        )

    def resolved(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {inner: resolved(one, key) for inner, one in value.items()}
        if not isinstance(value, str):
            return value
        setting = f"{key} of the backend {name}"
        value = variables.require(value, setting)
        return decode_password(value, setting) if key in _SECRET_KEYS else value

    _, stored = variant_of(project.metadata.stored(BACKEND)[name].read().get("settings"))
    ours = {field.alias for field in BackendConfig.model_fields.values()} - {
        "jobNamespace",
        "datasetNamespace",
    }
    values = {key: resolved(value, key) for key, value in stored.items() if key in ours - {"folder"}}
    values |= {
        "name": name,
        "kind": kind,
        "group": definition.resource_definition_group,
        "jobNamespace": variables.if_resolved(definition.job_namespace),
        "datasetNamespace": variables.if_resolved(definition.dataset_namespace),
    }
    if kind == "folder" and definition.folder:
        folder = resolved(definition.folder, "folder").strip()
        values["folder"] = folder if scheme_of(folder) else str(project.path(folder))
    if kind not in ("folder", "models") and ("baseUrl" in stored or kind == "marquez"):
        values["url"] = resolved(definition.base_url, "baseUrl")
    milliseconds = variables.if_resolved(definition.timeout_ms) or ""
    if milliseconds.isdecimal() and int(milliseconds):
        values["timeout"] = int(milliseconds) / 1000
    return BackendConfig.of(values)
