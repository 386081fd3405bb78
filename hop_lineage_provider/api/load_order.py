"""Checks the order in which a project's groups and workflows load its tables."""

from collections.abc import Iterator
from itertools import pairwise

from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.graph.load_order import EarlyLoad, Schedule, early_loads
from hop_lineage_provider.hop.models.files import LOADED_SUFFIXES
from hop_lineage_provider.hop.pipelines.files import PipelineFiles
from hop_lineage_provider.workspace.sources import joined
from hop_lineage_provider.workspace.workspace import Workspace


def find_early_loads(workspace: Workspace, lineage: Lineage) -> list[EarlyLoad]:
    """:param lineage: Derived from the workspace's files."""
    lineage = joined(lineage)
    schedules = (*_groups(workspace, lineage), *_workflows(workspace, lineage))
    return [one for schedule in schedules for one in early_loads(lineage, schedule)]


def _groups(workspace: Workspace, lineage: Lineage) -> Iterator[Schedule]:
    """Hop loads layer by layer, and each layer's models as they are listed."""
    project, chosen = workspace.project, workspace.settings.group
    loaded = [
        (key, job.origin.file)
        for key, job in lineage.jobs.items()
        if job.identity and job.identity.integration_mode not in ("EXTERNAL_READ", "DESIGN_ONLY")
    ]
    for group in () if workspace.settings.models else project.metadata.groups():
        if chosen in (None, group.name):
            listed = [project.portable(path) for path in workspace.models.paths_of(group)]
            files = {file: None for kind in LOADED_SUFFIXES for file in listed if file.lower().endswith(kind)}
            steps = {key: [file] for key, file in loaded if file and file in files}
            yield Schedule(f"the group {group.name}", steps, pairwise(files))


def _workflows(workspace: Workspace, lineage: Lineage) -> Iterator[Schedule]:
    steps: dict[str, dict[NodeKey, list[str]]] = {}
    for key, job in lineage.jobs.items():
        for file, action in job.run_by:
            steps.setdefault(file, {}).setdefault(key, []).append(action)
    files = PipelineFiles(workspace.project)
    for file, own in steps.items():
        if file.lower().endswith(".hwf") and len(own) > 1:
            hops = [(start, end) for start, end, enabled in files.workflow(file).hops if enabled]
            yield Schedule(f"the workflow {file}", own, hops)
