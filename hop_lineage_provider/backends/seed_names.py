"""For backends that are searched by name: which nodes a seed might mean. The choice is made elsewhere."""

from hop_lineage_provider.core.names import Layer, NodeKey, job_name
from hop_lineage_provider.core.question import Seed, TableSeed


def seed_name(seed: Seed) -> str:
    return seed.table if isinstance(seed, TableSeed) else seed.name


def could_be(seed: Seed, key: NodeKey) -> bool:
    name = seed_name(seed)
    if key.kind == "dataset":
        return key.name == name or key.name.endswith(f".{name}")
    table = job_name(Layer.DV, "", name).rpartition("/")[2] if isinstance(seed, TableSeed) else name
    return key.name == name or key.name.endswith(f"/{table.rpartition('/')[2]}")
