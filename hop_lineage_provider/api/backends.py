"""Turns what a user calls a source or a target into a backend."""

from typing import TYPE_CHECKING

from hop_lineage_provider.backends.folder import FolderBackend
from hop_lineage_provider.backends.models import ModelsBackend
from hop_lineage_provider.backends.protocol import Backend
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.hop.metadata import BACKEND
from hop_lineage_provider.hop.metadata_objects import BackendDefinition

if TYPE_CHECKING:
    from hop_lineage_provider.api.workspace import Workspace

MODELS = "models"


def open_backend(workspace: "Workspace", name: str) -> Backend:
    """`name` is `models`, a backend of the project, a folder or a URL."""
    if name == MODELS:
        return _models(workspace, workspace.namespaces, None)
    if workspace.has_project and (definition := workspace.project.metadata.backend(name)):
        return _defined(workspace, definition)
    return FolderBackend(workspace.path(name), workspace.namespaces)


def require_defined(workspace: "Workspace", name: str) -> None:
    """For a name that must be a backend of the project, enabled or not, and never a path or a URL."""
    metadata = workspace.project.metadata
    if name != MODELS and metadata.backend(name) is None:
        known = ", ".join(metadata.names(BACKEND)) or "none"
        raise InputError("UNKNOWN_BACKEND", f"The project has no lineage backend {name}. It has: {known}.")


def _defined(workspace: "Workspace", definition: BackendDefinition) -> Backend:
    project = workspace.project
    own = Namespaces(
        *map(project.variables.if_resolved, (definition.job_namespace, definition.dataset_namespace))
    )
    namespaces = workspace.namespaces.otherwise(own)
    if definition.plugin_id == "LOCAL_MODELS":
        return _models(workspace, namespaces, definition.resource_definition_group)
    if definition.plugin_id == "FILE_FOLDER" and definition.folder:
        return FolderBackend(
            project.path(definition.folder, setting=f"The folder of {definition.name}"), namespaces
        )
    raise InputError(
        "UNKNOWN_BACKEND", f"The backend {definition.name} has the unknown type {definition.plugin_id}."
    )


def _models(workspace: "Workspace", namespaces: Namespaces, group: str | None) -> Backend:
    return ModelsBackend(workspace.lineage, f"the models of {workspace.project.key}", namespaces, group)
