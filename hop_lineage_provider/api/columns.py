"""Where does this number come from, and what breaks if I change this?"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.errors import AmbiguousNameError, InputError, SeedNotFoundError
from hop_lineage_provider.core.job import ColumnRef
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import DatasetSeed, Direction, Question, Seed
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.columns import ColumnPath, column_path, find_column
from hop_lineage_provider.graph.impact import Impact, column_impact, table_impact
from hop_lineage_provider.graph.index import index_of, stated_schema
from hop_lineage_provider.graph.patterns import columns_matching, tables_matching
from hop_lineage_provider.graph.seeds import seed_candidates, table_seed
from hop_lineage_provider.graph.semantic import SemanticLayer
from hop_lineage_provider.graph.views import start_in
from hop_lineage_provider.workspace.sources import Fetched, fetch
from hop_lineage_provider.workspace.workspace import Workspace

_USUAL_SCHEMAS = ["public", "dbo", "main"]


class Trace(NamedTuple):
    path: ColumnPath
    #: For the types, layers and expressions of the columns on the path.
    lineage: Lineage


class _Start(NamedTuple):
    """Where a trace or an impact starts. `semantic` also holds the lineage."""

    semantic: SemanticLayer
    dataset: NodeKey
    column: str | None
    warnings: tuple[LineageWarning, ...] = ()


def trace_column(
    workspace: Workspace,
    target: str | DatasetSeed,
    column: str | None = None,
    *,
    direction: Direction | str = Direction.UPSTREAM,
    source: str | Source | None = None,
) -> Trace:
    """Follows a column to where it comes from, or to where it goes.

    :param target: `TABLE.COLUMN`; or, with `column`, a table's name or an exact dataset; or the name of
        a measure, attribute or selection.
    :param source: Default: the settings' source, else the models.
    """
    direction = Direction.of(direction)
    start = _start(workspace, workspace.source(source), target, column, direction)
    lineage = start.semantic.lineage
    if start.column is None:
        known = ", ".join(one.name for one in lineage.datasets[start.dataset].columns)
        raise InputError(
            "COLUMN_NEEDED", f"{start.dataset.name} is a table. Name one of its columns: {known}."
        )
    path = column_path(lineage, ColumnRef(start.dataset, start.column), direction, semantic=start.semantic)
    return Trace(replace(path, warnings=start.warnings + path.warnings), lineage)


def find_impact(
    workspace: Workspace,
    target: str | DatasetSeed,
    column: str | None = None,
    *,
    source: str | Source | None = None,
) -> Impact:
    """Finds all that is downstream of `TABLE` or `TABLE.COLUMN`. The arguments are as for `trace_column`."""
    start = _start(workspace, workspace.source(source), target, column, Direction.DOWNSTREAM)
    lineage = start.semantic.lineage
    if start.column is None:
        impact = table_impact(lineage, start.dataset, start.semantic)
    else:
        impact = column_impact(lineage, ColumnRef(start.dataset, start.column), start.semantic)
    return replace(impact, warnings=start.warnings + impact.warnings)


def find_impacts(
    workspace: Workspace, targets: Sequence[str], *, source: str | Source | None = None
) -> list[Impact]:
    """The impact of each table or column. In a name that nothing has, `*` and `?` are wildcards."""
    chosen, found = workspace.source(source), list[Impact]()
    for target in targets:
        try:
            found.append(find_impact(workspace, target, source=chosen))
        except SeedNotFoundError:
            if not {"*", "?"}.intersection(target):
                raise
            lineage = fetch(workspace, chosen, None).lineage
            starts: list[tuple[NodeKey, str | None]] = []
            starts += columns_matching(lineage, target) if "." in target else ()
            if not (starts := starts or [(key, None) for key in tables_matching(lineage, target)]):
                hint = "" if "." in target else f"For the columns of any table, write *.{target}"
                raise SeedNotFoundError(f"A match for {target}", chosen.where, hint=hint) from None
            for key, column in starts:
                found.append(
                    find_impact(workspace, DatasetSeed(key.name, key.namespace), column, source=chosen)
                )
    return list({(one.dataset, one.column): one for one in found}.values())


def _start(
    workspace: Workspace,
    source: Source,
    target: str | DatasetSeed,
    column: str | None,
    direction: Direction,
) -> _Start:
    """A table's name wins over the same name in a semantic model."""
    semantic = source.semantic_models() or workspace.semantic_models
    fetched, seed, name = _reading(workspace, source, target, column, direction)
    try:
        start = _table_start(fetched, semantic, seed, name, direction)
    except SeedNotFoundError as error:
        if isinstance(target, str) and semantic.models:
            layer = SemanticLayer(fetch(workspace, source, None).lineage, semantic)
            if item := layer.find(f"{target}.{column}" if column else target):
                return _Start(layer, *item.ref)
        source.require_complete()
        hint = " ".join((error.hint, *(warning.message for warning in semantic.warnings))).strip()
        raise SeedNotFoundError(error.sought, error.where, error.near_matches, hint) from None
    unread = () if direction is Direction.UPSTREAM else source.unread_consumers()
    return start._replace(warnings=start.warnings + unread)


def _table_start(
    fetched: Fetched, semantic: SemanticModels, seed: Seed, column: str | None, direction: Direction
) -> _Start:
    lineage, found = start_in(fetched.lineage, seed, fetched.search, direction)
    if found.key.kind != "dataset":
        raise SeedNotFoundError(f"The {seed}", fetched.search.where, hint="Its job writes no dataset.")
    if column is not None:
        column = find_column(lineage, found.key, column, fetched.search.where).column
    return _Start(SemanticLayer(lineage, semantic), found.key, column, found.warnings)


def _reading(
    workspace: Workspace,
    source: Source,
    target: str | DatasetSeed,
    column: str | None,
    direction: Direction,
) -> tuple[Fetched, Seed, str | None]:
    """The first way to read the target that finds a table, else the last."""

    def fetch_from(seed: Seed) -> Fetched:
        return fetch(workspace, source, Question(seed, direction, depth=sys.maxsize))

    if not isinstance(target, str):
        return fetch_from(target), target, column
    readings = [(target, column)]
    if column is None and (table := target.rpartition(".")[0]):
        readings.append((table, target[len(table) + 1 :]))
    for table, column in readings:
        seed = table_seed(table)
        if seed_candidates((fetched := fetch_from(seed)).lineage, seed):
            return fetched, seed, column
    for table, name in readings:
        # A server answers only for the name that it is asked for.
        lineage = fetch_from(table_seed(table.rpartition(".")[2])).lineage
        if keys := _stored_as(workspace, lineage, table):
            stored = DatasetSeed(keys[0].name, keys[0].namespace)
            return fetch_from(stored), stored, name
    return fetched, seed, column


def _stored_as(workspace: Workspace, lineage: Lineage, name: str) -> list[NodeKey]:
    """The datasets that are one table, named as in SQL: in any letter case, with or without its schema."""
    from hop_lineage_provider.lineage.databases import Databases

    *qualifiers, table = (part.strip('"`[]').lower() for part in name.split("."))
    databases = Databases(workspace.project) if workspace.has_project else None
    found: dict[object, list[NodeKey]] = {}
    for key in index_of(lineage).stored_tables.get(table, ()):
        location = lineage.datasets[key].location
        connection = location.connection_name if location else None
        database = databases[connection] if databases and connection else None
        stated = stated_schema(lineage.datasets[key])
        schemas = [stated] if stated else [database.default_schema] if database else _USUAL_SCHEMAS
        places = (f".{database.name if database else ''}.{schema}".lower() for schema in schemas)
        if any(place.endswith("".join(f".{part}" for part in qualifiers)) for place in places):
            found.setdefault((connection, schemas[0].lower()) if connection else key, []).append(key)
    if len(found) > 1:
        choices = (f"{key.name}  (a dataset in {key.namespace})" for key, *_ in found.values())
        raise AmbiguousNameError(f"The table {name}", sorted(choices))
    return next(iter(found.values()), [])
