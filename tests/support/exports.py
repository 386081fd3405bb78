"""Events as other producers write them, backends in a project, and ways of comparing what comes back."""

import json
import uuid
from dataclasses import replace

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.core.question import DatasetSeed, Direction, Question
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.projects import write

_ORIGIN = {"_producer": "urn:another-tool", "_schemaURL": "urn:another-tool"}


def unique(prefix):
    """For a namespace, as a real server keeps what earlier tests sent."""
    return f"{prefix}-x{uuid.uuid4().hex[:8]}"


def dataset(name, namespace="db", **facets):
    return {
        "namespace": namespace,
        "name": name,
        "facets": {key: {**_ORIGIN, **one} for key, one in facets.items()},
    }


def event(
    job,
    inputs=(),
    outputs=(),
    *,
    state="COMPLETE",
    run=None,
    time="2026-01-01T10:00:00Z",
    namespace="db",
    **facets,
):
    """A dataset may be just a name. The job and its datasets share `namespace`."""
    return {
        "eventType": state,
        "eventTime": time,
        "producer": "urn:another-tool",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {
            "runId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace} {job} {run or time}")),
            "facets": {key: {**_ORIGIN, **one} for key, one in facets.items()},
        },
        "job": {"namespace": namespace, "name": job},
        "inputs": [dataset(one, namespace) if isinstance(one, str) else one for one in inputs],
        "outputs": [dataset(one, namespace) if isinstance(one, str) else one for one in outputs],
    }


def folder_of(folder, *events):
    for number, one in enumerate(events):
        write(folder / f"{number}.json", one)
    return str(folder)


def add_backend(home, name, plugin, enabled=False, **settings):
    content = {"name": name, "enabled": enabled, "settings": {plugin: {"pluginId": plugin, **settings}}}
    write(home / "metadata" / "lineage-backend" / f"{name}.json", content)
    return name


def export(workspace, *to, **options):
    return export_lineage(workspace, [str(one) for one in to], load_times=False, **options)


def exported(workspace, *to, **options):
    """The first target's receipt, of an export with no errors."""
    result = export(workspace, *to, **options)
    assert result.errors == []
    return result.receipts[0]


def view(source, seed, direction="UPSTREAM", depth=50, workspace=None):
    """`seed` may be a dataset's name."""
    seed = DatasetSeed(seed) if isinstance(seed, str) else seed
    question = Question(seed, Direction(direction), depth, include_load_times=False)
    return evaluate_view(workspace or Workspace(Settings()), question, str(source))


def saved_view(workspace, name, source, **changes):
    return evaluate_view(
        workspace, replace(workspace.question(name), include_load_times=False, **changes), source
    )


def shape(found):
    """Everything that must be the same on every backend."""
    nodes = {
        (node.key, node.layer, node.cut_upstream, node.cut_downstream, node.dataset and node.dataset.columns)
        for node in found.nodes
    }
    return found.seed, nodes, set(found.edges), set(found.warnings)


def arrows(found):
    return sorted(f"{edge.source.name} > {edge.target.name}" for edge in found.edges)


def summary_of(folder):
    return json.loads((folder / "export-summary.json").read_text())
