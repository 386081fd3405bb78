"""Sends Marquez what it does not hold yet, and removes what should no longer be there."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from hop_lineage_provider.backends.marquez.cache import JobCache, StoredJob, is_hop_job
from hop_lineage_provider.backends.marquez.load_times import load_time_event
from hop_lineage_provider.backends.marquez.names import node_id, storable, stored_namespace
from hop_lineage_provider.backends.marquez.rest import MarquezRest
from hop_lineage_provider.backends.marquez.walk import stored
from hop_lineage_provider.backends.protocol import Delivery, Receipt
from hop_lineage_provider.backends.sending import pruned, send_each
from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import NodeKey, job_key
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.batches import loaded_model
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.merging import as_outdated
from hop_lineage_provider.events.reading import NEVER, read_job
from hop_lineage_provider.events.writing import job_event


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
            rest.post(server.shortened(event), retry)

    receipt = send_each(rest.where, changed(), post)
    renamings = (
        LineageWarning("NAMESPACE_CHANGED", f"Marquez cannot store the namespace {name}; there it is {new}.")
        for new, name in mended.items()
    )
    receipt = replace(receipt, unchanged=unchanged, warnings=tuple(renamings))
    if server.unreadable and not (receipt.failed or delivery.prune):
        message = f"Every event was sent, since what is there cannot be read: {server.unreadable.message}"
        return replace(receipt, warnings=(*receipt.warnings, LineageWarning("NOT_COMPARED", message)))
    replaces = delivery.replaces

    def stale() -> list[NodeKey]:
        others = server.others(replaces.job_namespace, exported) if replaces else {}
        return sorted(key for key, held in others.items() if replaces and replaces.covers(held.owner))

    receipt = pruned(receipt, delivery, stale, rest.delete)
    if receipt.errors or delivery.runs or delivery.dry_run or server.unreadable:
        return receipt
    try:
        for event in _marks(server, delivery, exported):
            post(event, True)
    except ServiceError as error:
        message = f"Old jobs could not be looked for, or marked as old: {error.message}"
        if not any(warning.code == "NOT_COMPARED" for warning in receipt.warnings):
            return replace(receipt, warnings=(*receipt.warnings, LineageWarning("NOT_COMPARED", message)))
    return receipt


def _marks(server: "_Server", delivery: Delivery, exported: set[NodeKey]) -> Iterator[Json]:
    """The old jobs that stay, each with a warning.

    Unchanged jobs are not sent, so a reader cannot tell by its time that a job was left behind.
    """
    jobs = delivery.lineage.jobs.values() if delivery.lineage else ()
    models = {(job.key.namespace, job.project_key, model) for job in jobs if (model := loaded_model(job))}
    for namespace in {job.key.namespace for job in jobs}:
        for held in server.others(namespace, exported).values():
            job, owner = held.job, held.owner
            if delivery.replaces and delivery.replaces.covers(owner):
                outdated = not delivery.prune
            else:
                outdated = bool(
                    owner and (owner.job_namespace, owner.project_key, owner.model_file) in models
                )
            if outdated and not job.foreign and (marked := as_outdated(job)) != job:
                batch = held.run.batch
                yield job_event(
                    marked, datetime.now(UTC), str(uuid.uuid4()), batch.export_run_id if batch else None
                )


class _Server:
    """What it held before this export."""

    def __init__(self, rest: MarquezRest) -> None:
        self.unreadable: ServiceError | None = None
        self._rest = rest
        #: By a new event's run id: the run that lacks only its load time, and when that got its lineage.
        self._lacking_load_time: dict[str, tuple[str, datetime]] = {}
        # Each is asked once for a namespace.
        self._in = cache(lambda namespace: JobCache(rest, rest.search("job", namespace=namespace)))
        self._datasets_in = cache(lambda namespace: rest.search("dataset", namespace=namespace))
        self._intact = cache(self._read_intact)

    def holds(self, event: Json) -> bool:
        """A key may be good for writing only, and then everything is sent."""
        try:
            return self.unreadable is None and self._holds(event)
        except ServiceError as error:
            self.unreadable = error
            return False

    def shortened(self, event: Json) -> Json:
        """Without the lineage, if `holds` found that only its load time is new."""
        run = self._lacking_load_time.pop(event["run"]["runId"], None)
        return load_time_event(event, *run) if run else event

    def _holds(self, event: Json) -> bool:
        job = read_job(event)
        held = job and self._intact(stored_namespace(job.key.namespace)).get(stored(job.key))
        if not (job and held and held.owner and _content(held.job) == _content(job)):
            return False
        # Somebody may have deleted a dataset, which takes its edges out of the graph.
        keys = (stored(one.key) for one in (*job.inputs, *job.outputs))
        if not all(key in self._datasets_in(key.namespace) for key in keys):
            return False
        if job.exported_load == held.job.exported_load:
            return True
        if held.run.batch is None:
            # The run of a real load has that load's time, and must keep its end.
            return job.exported_load is None
        # Only a later event replaces a run's facet, and none removes it.
        sent_at = held.job.exported_at
        if job.exported_load and sent_at and sent_at < (job.exported_at or NEVER):
            self._lacking_load_time[event["run"]["runId"]] = held.run.run_id, held.lineage_at or sent_at
        return False

    def others(self, namespace: str, exported: set[NodeKey]) -> dict[NodeKey, StoredJob]:
        jobs = self._in(stored_namespace(namespace))
        return jobs.whole([key for key in jobs.listing if key not in exported and is_hop_job(key)])

    def _read_intact(self, namespace: str) -> dict[NodeKey, StoredJob]:
        """An event is stored apart from its edges, so the last one before a crash may be only half there."""
        jobs = self._in(namespace)
        held = jobs.from_events([*filter(is_hop_job, jobs.listing)])
        in_order = sorted(held, key=lambda key: held[key].job.exported_at or NEVER)
        for key in {(owner := held[key].owner) and owner.group: key for key in in_order}.values():
            node = self._rest.graph(key, 0).get(key) if node_id(key) else None
            if not node or len(node.outputs) < len(held[key].job.outputs):
                del held[key]
        return held


def _content(job: Job) -> tuple[Job, frozenset[object]]:
    """Without what differs in every export, after every load, or in the order that Marquez gives back."""
    identity = job.identity and replace(job.identity, export_run_id=None)
    lasting = replace(job, identity=identity, exported_at=None, exported_load=None, column_edges=())
    return lasting, frozenset(job.column_edges)
