"""Spares a gate with many views from reading everything for each, where a server cannot say what changed."""

import time
from collections.abc import Callable

from hop_lineage_provider.core.errors import HopLineageError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed

_SECONDS = 30


class GateMemory:
    """Only a gate's yes is ever given from memory. A no, and any view, comes from a new reading."""

    def __init__(self, search: SeedSearch) -> None:
        self._search = search
        self._last: tuple[float, Lineage] | None = None

    def fetch(self, question: Question | None, read: Callable[[], Lineage]) -> Lineage:
        last = self._last
        if last and question and question.depth == 0 and time.monotonic() - last[0] < _SECONDS:
            try:
                find_seed(last[1], question.seed, self._search)
            except HopLineageError:
                pass
            else:
                return last[1]
        lineage = read()
        self._last = time.monotonic(), lineage
        return lineage
