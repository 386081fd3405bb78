"""Says so when one dataset name stands for two things."""

from collections.abc import Sequence

from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.table import Table


def warn_of_clashes(tables: Sequence[Table]) -> None:
    writers: dict[NodeKey, Table] = {}
    for table in tables:
        first = writers.setdefault(table.relation.key, table)
        if first is not table and first.address == table.address:
            cause = f"{first.name} in {first.file_name} loads the same table, {table.relation.key.name}"
            table.warn("DUPLICATE_TABLE", cause)
            first.warn("DUPLICATE_TABLE", f"{table.name} in {table.file_name} loads the same table")
    owners = {key: table.relation for key, table in writers.items()}
    for table in tables:
        for relation in (table.relation, *table.inputs):
            other = owners.setdefault(relation.key, relation)
            if other is not relation and _place(other) != _place(relation):
                table.warn(
                    "NAME_CLASH",
                    f"the name {relation.key.name} stands for both {_place(other)} and {_place(relation)}, "
                    "which are shown as one",
                )


def _place(relation: Relation) -> str:
    location = relation.location
    if location is None or location.kind != "DATABASE":
        return f"the feed {relation.key.name}"
    return (
        f"{'.'.join(filter(None, (location.schema_name, location.table_name)))} on {location.connection_name}"
    )
