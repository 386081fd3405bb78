"""Finds the jobs upstream or downstream of a node, in few requests.

Marquez has no direction, and the cost of its graph grows with the depth times the square of the number of
jobs. So we ask for a few steps at a time, and only where the walk leads.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from hop_lineage_provider.backends.marquez.cache import JobCache, is_hop_job
from hop_lineage_provider.backends.marquez.names import node_id, stored_namespace
from hop_lineage_provider.backends.marquez.rest import JobNode, MarquezRest
from hop_lineage_provider.core.names import NodeKey

#: With the time of each one's last event.
Listing = Mapping[NodeKey, datetime | None]

# Past these, reading all of Hop's events is quicker than asking on.
_WIDE = 40
_MANY_REQUESTS = 30
# Jobs in one reply, and on the server.
_BUSY = 100
_LARGE_SERVER = 3000


class Walker:
    """Keys are as Marquez stores them."""

    def __init__(self, rest: MarquezRest, cache: JobCache) -> None:
        self._rest = rest
        self._cache = cache
        self._unseen = set(cache.listing)
        self._before: dict[NodeKey, set[NodeKey]] = {}
        self._after: dict[NodeKey, set[NodeKey]] = {}
        #: The datasets all of whose writers and readers are known.
        self._settled: set[NodeKey] = set()
        self._searches: dict[tuple[str, str | None], Listing] = {}
        self._requests = 0

    def reach(self, start: NodeKey, *, upstream: bool) -> set[NodeKey]:
        """The jobs and datasets in that direction, however far."""
        edges = self._before if upstream else self._after
        self._requests = 0
        reached = level = {start}
        while level:
            self._settle([key for key in level if key.kind == "dataset"])
            self.look_at(sorted(level))
            level = {one for key in level for one in edges.get(key, ())} - reached
            reached |= level
        return reached

    def look_at(self, jobs: Iterable[NodeKey]) -> None:
        for job in jobs:
            if job in self._unseen and node_id(job):
                self._ask(job, 1)
            elif job in self._unseen:
                self.survey()

    def datasets(self, name: str = "%", namespace: str | None = None) -> Listing:
        if (name, namespace) not in self._searches:
            self._searches[name, namespace] = self._rest.search("dataset", name, namespace)
        return self._searches[name, namespace]

    def around(self, datasets: Collection[NodeKey]) -> set[NodeKey]:
        """For each dataset its writers or, if it has none, its readers."""
        self._settle(datasets)
        return {job for key in datasets for job in self._before.get(key) or self._after.get(key) or ()}

    def survey(self) -> None:
        """Learns the edges of every job."""
        self._read_hop_events()
        depth = max(1, min(8, 4_000_000 // max(1, len(self._cache.listing)) ** 2))
        for job in sorted(self._unseen):
            if job in self._unseen and node_id(job):
                self._ask(job, depth)
        # What is left cannot be asked for by name, so it can only be met through a dataset.
        for dataset in self.datasets() if self._unseen else ():
            if self._unseen and dataset not in self._settled and node_id(dataset):
                self._ask(dataset, 1)
        self._unseen.clear()

    def _settle(self, datasets: Collection[NodeKey]) -> None:
        pending = sorted(key for key in datasets if key not in self._settled)
        few_left = self._requests and len(self._unseen) < _BUSY
        if pending and (few_left or len(pending) > _WIDE or self._requests > _MANY_REQUESTS):
            self._read_hop_events()
        if pending and len(self._unseen) <= len(pending) + self._requests:
            self.survey()
        for dataset in pending:
            if not self._unseen or dataset in self._settled:
                continue
            known = sorted(job for job in self._neighbours(dataset) if node_id(job))
            if known:
                job = min(known, key=self._crowd)
                self._ask(job, self._safe_depth(job))
            elif node_id(dataset):
                self._ask(dataset, 1)
            if dataset not in self._settled:
                # Marquez starts from one job of a dataset, and gives up if that no longer touches it.
                self.survey()

    def _safe_depth(self, job: NodeKey) -> int:
        """As far as no busy table is known to lie. An unknown one costs too much on a large server."""
        deepest = 4 if len(self._cache.listing) < _LARGE_SERVER else 2
        jobs = {job}
        for depth in range(1, deepest + 1):
            datasets = {one for each in jobs for one in self._neighbours(each)}
            jobs = {each for one in datasets for each in self._neighbours(one)}
            if len(jobs) > _BUSY or self._settled.isdisjoint(datasets):
                return max(1, depth - 1)
        return deepest

    def _ask(self, start: NodeKey, depth: int) -> None:
        self._requests += 1
        nodes = self._rest.graph(start, depth)
        self._cache.nodes |= nodes
        for job, node in nodes.items():
            self._note(job, (one.key for one in node.inputs), (one.key for one in node.outputs))
        self._unseen.discard(start)
        if start.kind == "dataset":
            # Which of its jobs Marquez chose is not said, but all that it may have chosen have it.
            touching = [_datasets(node) for node in nodes.values() if start in _datasets(node)]
            writing = [
                _datasets(node) for node in nodes.values() if any(o.key == start for o in node.outputs)
            ]
            self._settled |= set.intersection(*(writing or touching)) if touching else set()
            return
        jobs = {start} & nodes.keys()
        for _ in range(depth):
            datasets = {one for job in jobs for one in _datasets(nodes[job])}
            self._settled |= datasets
            jobs = {job for one in datasets for job in self._neighbours(one) if job in nodes}

    def _read_hop_events(self) -> None:
        for key, held in self._cache.from_events([*filter(is_hop_job, self._unseen)]).items():
            if not (job := held.job).foreign:
                self._note(key, (stored(one.key) for one in job.inputs), (stored(o.key) for o in job.outputs))

    def _note(self, job: NodeKey, inputs: Iterable[NodeKey], outputs: Iterable[NodeKey]) -> None:
        self._unseen.discard(job)
        for source, target in (*((one, job) for one in inputs), *((job, one) for one in outputs)):
            self._after.setdefault(source, set()).add(target)
            self._before.setdefault(target, set()).add(source)

    def _neighbours(self, key: NodeKey) -> set[NodeKey]:
        return self._before.get(key, set()) | self._after.get(key, set())

    def _crowd(self, job: NodeKey) -> int:
        sides = (self._before, self._after)
        return sum(len(side.get(one, ())) for one in self._neighbours(job) for side in sides)


def stored(key: NodeKey) -> NodeKey:
    return key._replace(namespace=stored_namespace(key.namespace))


def _datasets(node: JobNode) -> set[NodeKey]:
    return {one.key for one in (*node.inputs, *node.outputs)}
