"""Helps a server's backend to look for a seed with few requests. `graph.seeds` makes the final choice."""

import threading
from collections.abc import Callable
from contextlib import suppress

from cachetools import TTLCache

from hop_lineage_provider.core.errors import HopLineageError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey, job_name
from hop_lineage_provider.core.question import Seed, TableSeed
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed

_GATE_SECONDS = 30


class GateCache:
    """Keeps a reading of the whole server briefly, so that a gate with many views does not repeat it.

    The cache only ever confirms a seed. One that it lacks is looked for in a new reading.
    """

    def __init__(self, read: Callable[[], Lineage], search: SeedSearch) -> None:
        self._read = read
        self._search = search
        self._lock = threading.Lock()
        self._kept: TTLCache[str, Lineage] = TTLCache(1, _GATE_SECONDS)

    def read(self) -> Lineage:
        lineage = self._read()
        with self._lock:
            self._kept["lineage"] = lineage
        return lineage

    def lineage_with(self, seed: Seed) -> Lineage:
        with self._lock, suppress(KeyError, HopLineageError):
            find_seed(kept := self._kept["lineage"], seed, self._search)
            return kept
        return self.read()


def seed_name(seed: Seed) -> str:
    return seed.table if isinstance(seed, TableSeed) else seed.name


def could_be(seed: Seed, key: NodeKey) -> bool:
    name = seed_name(seed)
    if key.kind == "dataset":
        return key.name == name or key.name.endswith(f".{name}")
    table = job_name(Layer.DV, "", name).rpartition("/")[2] if isinstance(seed, TableSeed) else name
    return key.name == name or key.name.endswith(f"/{table.rpartition('/')[2]}")
