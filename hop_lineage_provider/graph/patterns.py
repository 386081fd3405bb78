"""Finds tables and columns by patterns, in which `*` and `?` are wildcards and letter case is ignored."""

from collections.abc import Iterable
from fnmatch import filter as matching

from hop_lineage_provider.core.job import ColumnRef
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey


def matches(pattern: str, names: Iterable[str]) -> list[str]:
    """:param names: In lower case."""
    return matching(names, pattern.strip().lower().replace("[", "[[]"))


def tables_matching(lineage: Lineage, pattern: str) -> list[NodeKey]:
    """By a dataset's name, its name in the model, or its name in the database, with or without the schema."""
    tables = lineage.derived(_tables_by_name)
    return sorted({key for name in matches(pattern, tables) for key in tables[name]})


def columns_matching(lineage: Lineage, pattern: str) -> list[ColumnRef]:
    """:param pattern: `TABLE.COLUMN`, or `COLUMN` for that of any table."""
    table, _, column = pattern.rpartition(".")
    columns = lineage.derived(_columns_by_name)
    tables = set(tables_matching(lineage, table)) if table else lineage.datasets
    return sorted(one for name in matches(column, columns) for one in columns[name] if one.dataset in tables)


def table_name(lineage: Lineage, key: NodeKey) -> str:
    """The name in its model, else in Hop, which is the same in every environment and naming."""
    if identity := lineage.identity_of(key):
        return identity.logical_name
    location = lineage.datasets[key].location
    return (location and location.hop_name) or key.name


def _tables_by_name(lineage: Lineage) -> dict[str, list[NodeKey]]:
    found: dict[str, list[NodeKey]] = {}
    for key, dataset in lineage.datasets.items():
        names = [key.name, table_name(lineage, key), *(one.name for one in dataset.symlinks)]
        names += (alias.logical_name for job in lineage.jobs_of(key) for alias in job.aliases)
        if (place := dataset.location) and place.table_name:
            names += (place.table_name, ".".join(filter(None, (place.schema_name, place.table_name))))
        if place and place.folder:
            names.append(key.name.rpartition("/")[2])
        for name in {name.lower() for name in names}:
            found.setdefault(name, []).append(key)
    return found


def _columns_by_name(lineage: Lineage) -> dict[str, list[ColumnRef]]:
    found: dict[str, list[ColumnRef]] = {}
    for key, dataset in lineage.datasets.items():
        for column in dataset.columns:
            found.setdefault(column.name.lower(), []).append(ColumnRef(key, column.name))
    return found
