"""A workspace's semantic models."""

from weakref import WeakKeyDictionary

from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.workspace.workspace import Workspace

_READ: WeakKeyDictionary[Workspace, SemanticModels] = WeakKeyDictionary()


def semantic_models(workspace: Workspace) -> SemanticModels:
    """Always from the project's files, whichever backend has the lineage: no export holds them."""
    if not (workspace.has_project and workspace.project.files(".hsl")):
        return SemanticModels()
    from hop_lineage_provider.lineage.models.semantic import read_semantic_models

    if workspace not in _READ:
        _READ[workspace] = read_semantic_models(workspace.models)
    return _READ[workspace]
