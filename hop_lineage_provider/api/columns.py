"""Where does this number come from, and what breaks if I change this?"""

import sys
from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.api.backends import MODELS
from hop_lineage_provider.api.sources import fetch
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.backends.models import ModelsBackend
from hop_lineage_provider.backends.protocol import Backend
from hop_lineage_provider.core.errors import InputError, SeedNotFoundError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import DatasetSeed, Direction, Question, Seed
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.columns import ColumnPath, column_path, find_column
from hop_lineage_provider.graph.identities import with_twins_joined
from hop_lineage_provider.graph.impact import Impact, column_impact, table_impact
from hop_lineage_provider.graph.seeds import find_seed, seed_candidates, table_seed
from hop_lineage_provider.graph.views import environment_of
from hop_lineage_provider.hop.metadata import GROUP


class Trace(NamedTuple):
    path: ColumnPath
    #: For the types, layers and expressions of the columns on the path.
    lineage: Lineage


class _Start(NamedTuple):
    lineage: Lineage
    dataset: NodeKey
    column: str | None
    where: str
    warnings: tuple[LineageWarning, ...]


def trace_column(
    workspace: Workspace,
    target: str | DatasetSeed,
    column: str | None = None,
    *,
    direction: Direction = Direction.UPSTREAM,
    source: str | None = None,
) -> Trace:
    """
    :param target: `TABLE.COLUMN`; or, with `column`, a table's name or an exact dataset.
    :param source: Default: the settings' source, else the models.
    """
    start = _start(workspace, target, column, direction, source)
    if start.column is None:
        known = ", ".join(one.name for one in start.lineage.datasets[start.dataset].columns)
        raise InputError(
            "COLUMN_NEEDED", f"{start.dataset.name} is a table. Name one of its columns: {known}."
        )
    path = column_path(
        start.lineage, find_column(start.lineage, start.dataset, start.column, start.where), direction
    )
    return Trace(replace(path, warnings=start.warnings + path.warnings), start.lineage)


def find_impact(
    workspace: Workspace, target: str | DatasetSeed, column: str | None = None, *, source: str | None = None
) -> Impact:
    """`target` is `TABLE` or `TABLE.COLUMN`; otherwise as for `trace_column`."""
    start = _start(workspace, target, column, Direction.DOWNSTREAM, source)
    if start.column is None:
        impact = table_impact(start.lineage, start.dataset)
    else:
        impact = column_impact(
            start.lineage, find_column(start.lineage, start.dataset, start.column, start.where)
        )
    return replace(impact, warnings=start.warnings + impact.warnings)


def _start(
    workspace: Workspace,
    target: str | DatasetSeed,
    column: str | None,
    direction: Direction,
    source: str | None,
) -> _Start:
    backend = workspace.backend(source or workspace.settings.source or MODELS)

    readings: list[tuple[Seed, str | None]] = [
        (table_seed(target) if isinstance(target, str) else target, column)
    ]
    if isinstance(target, str) and column is None and (table := target.rpartition(".")[0]):
        readings.append((table_seed(table), target[len(table) + 1 :]))
    for seed, column in readings:  # noqa: B007 - the reading that fits, or else the last, is used below
        lineage, search = fetch(workspace, backend, Question(seed, direction, depth=sys.maxsize))
        if candidates := seed_candidates(lineage, seed):
            break
    if direction is not Direction.UPSTREAM:
        lineage = with_twins_joined(lineage, candidates)
    found = find_seed(lineage, seed, search)
    if found.key.kind != "dataset":
        raise SeedNotFoundError(f"The {seed}", search.where, hint="Its job writes no dataset.")
    warnings = found.warnings + (
        () if direction is Direction.UPSTREAM else _unread_groups(workspace, backend)
    )
    return _Start(environment_of(lineage, found), found.key, column, search.where, warnings)


def _unread_groups(workspace: Workspace, backend: Backend) -> tuple[LineageWarning, ...]:
    settings = workspace.settings
    if not isinstance(backend, ModelsBackend) or not (settings.group or settings.models):
        return ()
    others = [name for name in workspace.project.metadata.names(GROUP) if name != settings.group]
    if not (others or settings.models):
        return ()
    left_out = "models" if settings.models else f"groups ({', '.join(others)})"
    return (LineageWarning("OTHER_MODELS_NOT_READ", f"The project's other {left_out} may read this too."),)
