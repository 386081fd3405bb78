"""Sends Marquez what it does not hold yet, and removes what should no longer be there."""

from collections.abc import Iterator
from dataclasses import replace

from hop_lineage_provider.backends.marquez.holdings import Held, Holdings, is_hop_job
from hop_lineage_provider.backends.marquez.names import node_id, storable, stored_namespace
from hop_lineage_provider.backends.marquez.rest import MarquezRest
from hop_lineage_provider.backends.marquez.walk import stored
from hop_lineage_provider.backends.protocol import Delivery, Ownership, Receipt
from hop_lineage_provider.backends.sending import pruned, send_each
from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import NodeKey, job_key
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import NEVER, read_job


def export_to(rest: MarquezRest, delivery: Delivery) -> Receipt:
    """Posts are serial: Marquez loses races between parallel ones."""
    server = _Server(rest)
    exported: set[NodeKey] = set()
    mended: dict[str, str] = {}
    unchanged = 0

    def changed() -> Iterator[Json]:
        nonlocal unchanged
        for event in delivery.events:
            exported.add(stored(job_key(event["job"]["namespace"], event["job"]["name"])))
            if delivery.skip_unchanged and not delivery.runs and server.holds(event):
                unchanged += 1
            else:
                yield event

    def post(event: Json, retry: bool) -> None:
        event, originals = storable(event)
        mended.update(originals)
        if not delivery.dry_run:
            rest.post(event, retry)

    receipt = replace(send_each(rest.where, changed(), post), unchanged=unchanged)
    renamings = (
        LineageWarning("NAMESPACE_CHANGED", f"Marquez cannot store the namespace {name}; there it is {new}.")
        for new, name in mended.items()
    )
    receipt = replace(receipt, warnings=tuple(renamings))
    if server.unreadable and not (receipt.failed or delivery.prune):
        message = f"Every event was sent, since what is there cannot be read: {server.unreadable.message}"
        return replace(receipt, warnings=(*receipt.warnings, LineageWarning("NOT_COMPARED", message)))
    owner = delivery.replaces
    return pruned(receipt, delivery, lambda: server.stale(owner, exported) if owner else [], rest.delete)


class _Server:
    """What it held before this export."""

    def __init__(self, rest: MarquezRest) -> None:
        self.unreadable: ServiceError | None = None
        self._rest = rest
        self._holdings: dict[str, Holdings] = {}
        self._held: dict[str, dict[NodeKey, Held]] = {}
        self._datasets: dict[str, set[NodeKey]] = {}

    def holds(self, event: Json) -> bool:
        """A key may be good for writing only, and then everything is sent."""
        try:
            return self.unreadable is None and self._holds(event)
        except ServiceError as error:
            self.unreadable = error
            return False

    def _holds(self, event: Json) -> bool:
        job = read_job(event)
        held = job and self._intact(stored_namespace(job.key.namespace)).get(stored(job.key))
        if not (job and held and held.owner and _content(held.job) == _content(job)):
            return False
        # Somebody may have deleted a dataset, which takes its edges out of the graph.
        keys = (stored(one.key) for one in (*job.inputs, *job.outputs))
        return all(key in self._datasets_in(key.namespace) for key in keys)

    def stale(self, owner: Ownership, exported: set[NodeKey]) -> list[NodeKey]:
        holdings = self._in(stored_namespace(owner.job_namespace))
        others = [key for key in holdings.listing if key not in exported and is_hop_job(key)]
        return sorted(key for key, held in holdings.whole(others).items() if held.owner == owner)

    def _in(self, namespace: str) -> Holdings:
        if namespace not in self._holdings:
            self._holdings[namespace] = Holdings(self._rest, self._rest.search("job", namespace=namespace))
        return self._holdings[namespace]

    def _intact(self, namespace: str) -> dict[NodeKey, Held]:
        """An event is stored apart from its edges, so the last one before a crash may be only half there."""
        if namespace not in self._held:
            holdings = self._in(namespace)
            held = holdings.from_events([*filter(is_hop_job, holdings.listing)])
            in_order = sorted(held, key=lambda key: held[key].job.exported_at or NEVER)
            for key in {held[key].owner: key for key in in_order}.values():
                node = self._rest.graph(key, 0).get(key) if node_id(key) else None
                if not node or len(node.outputs) < len(held[key].job.outputs):
                    del held[key]
            self._held[namespace] = held
        return self._held[namespace]

    def _datasets_in(self, namespace: str) -> set[NodeKey]:
        if namespace not in self._datasets:
            self._datasets[namespace] = set(self._rest.search("dataset", namespace=namespace))
        return self._datasets[namespace]


def _content(job: Job) -> tuple[Job, frozenset[object]]:
    """Without what differs in every export, or in the order that Marquez gives back."""
    identity = job.identity and replace(job.identity, export_run_id=None)
    return replace(job, identity=identity, exported_at=None, column_edges=()), frozenset(job.column_edges)
