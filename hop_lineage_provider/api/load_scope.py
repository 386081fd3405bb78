"""Which tables' loads a question is about, and what depends on them."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.core.errors import AmbiguousNameError, InputError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.view import View
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.ops.records import ModelRef, TableRef
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.ops import loading_jobs, timed_tables
from hop_lineage_provider.workspace.workspace import Workspace


@dataclass(frozen=True)
class LoadScope:
    #: None stands for all that OPS knows.
    tables: Sequence[TableRef] | None = None
    #: The tables are all that their models hold.
    whole_models: bool = False
    warnings: tuple[LineageWarning, ...] = ()


class Upstream(NamedTuple):
    """Everything that feeds a view's seed, and the layers that the saved view shows (empty: all)."""

    view: View
    layers: frozenset[Layer]


def project_scope(workspace: Workspace) -> LoadScope:
    """The workspace's group or models. Without a project, everything."""
    return LoadScope(list(loading_jobs(workspace)), True) if workspace.has_project else LoadScope()


def model_scope(workspace: Workspace, model: str) -> LoadScope:
    """`model` is a name, `layer/name`, or the name or path of the model's file."""
    found: dict[ModelRef, list[TableRef]] = {}
    jobs = loading_jobs(workspace)
    for table, job in jobs.items():
        file = job.origin.file or ""
        names = table.model, str(table.model_ref), f"{table.layer}/{table.model}", file
        if model in names or file.endswith(f"/{model}"):
            found.setdefault(table.model_ref, []).append(table)
    if len(found) > 1:
        raise AmbiguousNameError(f"The model {model}", [str(choice) for choice in found])
    if not found:
        listing = some_of(dict.fromkeys(str(table.model_ref) for table in jobs), 20)
        raise InputError("MODEL_NOT_FOUND", f"There is no model {model}. There are: {listing}.")
    return LoadScope(next(iter(found.values())), True)


def view_scope(workspace: Workspace, view: str) -> LoadScope:
    """The view's seed and all that feeds it."""
    upstream = whole_upstream(workspace, view).view
    tables_of = timed_tables(workspace)
    tables = dict.fromkeys(table for node in upstream.nodes for job in node.jobs for table in tables_of(job))
    if not tables:
        raise InputError("NOTHING_MEASURED", f"No load of Hop feeds the view {view}.")
    return LoadScope(list(tables), warnings=upstream.warnings)


def whole_upstream(workspace: Workspace, view: str) -> Upstream:
    """From the models, which say what Hop loads, and at any depth, which only limits a picture."""
    saved = workspace.question(view)
    question = replace(
        saved,
        direction=Direction.UPSTREAM,
        depth=sys.maxsize,
        include_jobs=True,
        include_load_times=False,
        layers=frozenset(),
    )
    return Upstream(evaluate_view(workspace, question, MODELS), saved.layers)
