"""Reads the jobs that Marquez holds as they are needed, and caches them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hop_lineage_provider.backends.marquez.load_times import lineage_time, with_load_time
from hop_lineage_provider.backends.marquez.names import as_it_was, node_id, spellings
from hop_lineage_provider.backends.marquez.rest import JobNode, MarquezRest
from hop_lineage_provider.backends.protocol import Ownership
from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import NodeKey, job_key
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.event import Event
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.merging import current_run
from hop_lineage_provider.events.naming import renamed
from hop_lineage_provider.events.reading import part, read_time, text

# A job with a parent is stored as `<parent>.<name>`.
_HOP_JOB = re.compile(r"(?:^|\.)(?:(?:dv|bv|dm|source)/[^/]+/[^/]+|(?:pipeline|workflow)/.+)$")

#: For each job, the times of its events.
_Times = Mapping[NodeKey, Collection[datetime]]


class StoredJob(NamedTuple):
    """What a job's latest run said."""

    run: Event
    owner: Ownership | None
    #: The time of the event with its lineage, if later ones have brought only load times.
    lineage_at: datetime | None = None

    @property
    def job(self) -> Job:
        return self.run.job

    def with_job(self, job: Job) -> "StoredJob":
        return self._replace(run=self.run._replace(job=job))


def is_hop_job(key: NodeKey) -> bool:
    return _HOP_JOB.search(key.name) is not None


class JobCache:
    """Jobs are looked up by the keys that Marquez stores, and are given back under their true names.

    :param listing: Every job, with the time of its last event.
    """

    def __init__(self, rest: MarquezRest, listing: Mapping[NodeKey, datetime | None]) -> None:
        self.listing = listing
        self.nodes: dict[NodeKey, JobNode] = {}
        self._rest = rest
        self._held: dict[NodeKey, StoredJob | None] = {}
        self._true_namespaces: dict[str, str] = {}
        #: The other producers' jobs of which every event that can be found has been read.
        self._thorough: set[NodeKey] = set()
        self._definitions: dict[NodeKey, Event | None] = {}

    def update(self, listing: Mapping[NodeKey, datetime | None]) -> None:
        """Takes a newer list of jobs. Only the events of the jobs that have had no other since are kept."""
        self._held = {
            key: one for key, one in self._held.items() if listing.get(key) == self.listing.get(key)
        }
        self.listing, self.nodes, self._thorough, self._definitions = listing, {}, set(), {}

    def from_events(self, keys: Collection[NodeKey]) -> dict[NodeKey, StoredJob]:
        """Without the jobs whose event has been purged, or was never stored to its end."""
        self._learn([key for key in keys if key not in self._held])
        return {key: held for key in keys if (held := self._held[key])}

    def whole(self, keys: Collection[NodeKey]) -> dict[NodeKey, StoredJob]:
        """Every one of the jobs. Only Hop's events are sure to be whole, so others' edges are the graph's."""
        held = self.from_events(keys)
        for key in keys:
            if key not in self.nodes and (key not in held or held[key].job.foreign) and node_id(key):
                self.nodes |= self._rest.graph(key, 0)
        # The graph tells when the latest run started, and so where its first event is.
        foreign = [key for key in keys if key in self.nodes and not is_hop_job(key)]
        self._learn([key for key in foreign if key not in self._thorough and self._may_have_more(key)])
        found = {}
        for key in keys:
            node, one = self.nodes.get(key), self._held[key]
            if node and not one and key not in self._thorough:
                one = self._held[key] = self._from_facets(key, node)
            if node:
                one = one or StoredJob(Event(Job(self.true_key(key), traces_columns=False), "", True), None)
                found[key] = _still_running(one, node) or one.with_job(self._as_in_graph(one.job, node))
            elif one:
                found[key] = one
        self._thorough.update(foreign)
        return found

    def definitions(self, datasets: Mapping[NodeKey, datetime | None]) -> list[Event]:
        """What other producers said of datasets that no job writes. Marquez gives no DatasetEvent back."""
        for key, time in datasets.items():
            if key not in self._definitions:
                facets = self._rest.dataset_facets(key)
                event: Json = {"dataset": {**self.true_key(key)._asdict(), "facets": facets}}
                if time and "lifecycleStateChange" in facets:
                    event["eventTime"] = time.isoformat()
                is_hops = any(name.startswith("hop_") for name in facets)
                self._definitions[key] = None if is_hops else Event.of(event)
        return [one for key in datasets if (one := self._definitions[key])]

    def _may_have_more(self, key: NodeKey) -> bool:
        return any(time != self.listing.get(key) for time in self.nodes[key].times)

    def true_key(self, key: NodeKey) -> NodeKey:
        return key._replace(namespace=self._true_namespaces.get(key.namespace, key.namespace))

    def _learn(self, keys: Collection[NodeKey]) -> None:
        times: dict[NodeKey, list[datetime]] = {}
        for key in keys:
            node = self.nodes.get(key)
            latest_run = node.times if node and not is_hop_job(key) else ()
            times[key] = [*filter(None, [self.listing.get(key)]), *latest_run]
        seen: dict[NodeKey, list[StoredJob]] = {}
        for key, event in self._whole_events(times):
            true_event = as_it_was(event)
            if parsed := Event.of(true_event):
                one = StoredJob(parsed, Ownership.of(true_event), lineage_time(event))
                seen.setdefault(key, []).append(one)
        self._held |= dict.fromkeys(keys)
        for key, events in seen.items():
            held = events[0]._replace(run=current_run(one.run for one in events))
            self._held[key] = held if is_hop_job(key) else held.with_job(_named(held.job, key))
            self._note_namespaces(held.job)

    def _whole_events(self, times: _Times) -> Iterator[tuple[NodeKey, Json]]:
        """An event with only a load time counts together with the one that it points to, or not at all."""
        short: dict[NodeKey, Json] = {}
        earlier: dict[NodeKey, list[datetime]] = {}
        for key, event in self._events(times):
            if time := lineage_time(event):
                short[key], earlier[key] = event, [time]
            else:
                yield key, event
        for key, event in self._events(earlier):
            if text(event, "run", "runId") == text(short[key], "run", "runId"):
                yield key, with_load_time(event, short[key])

    def _events(self, times: _Times) -> Iterator[tuple[NodeKey, Json]]:
        wanted: dict[tuple[str, str], list[NodeKey]] = {}
        for key in times:
            wanted.setdefault((key.namespace, key.name.rpartition(".")[2]), []).append(key)
        for event in self._rest.events_at(time for some in times.values() for time in some):
            for key in _stored_as(event, wanted):
                if _is_at(read_time(text(event, "eventTime")), times[key]):
                    yield key, event

    def _from_facets(self, key: NodeKey, node: JobNode) -> StoredJob | None:
        """Marquez keeps facets apart from the event that brought them, and gives no JobEvent back."""
        ours = is_hop_job(key)
        facets = self._rest.run_facets(node.run_id) if node.run_id and ours else {}

        def entries(datasets: Iterable[Dataset], *, ask: bool) -> list[Json]:
            keys = (dataset.key for dataset in datasets)
            return [
                {**one._asdict(), "facets": self._rest.dataset_facets(one) if ask else {}} for one in keys
            ]

        event = as_it_was(
            {
                "producer": text(facets, "hop_export", "_producer")
                or text(facets, "hop_lineage", "_producer"),
                "run": {"facets": facets},
                "job": {
                    "namespace": key.namespace,
                    "name": (ours and node.own_name) or key.name,
                    "facets": {} if ours else self._rest.job_facets(key),
                },
                "inputs": entries(node.inputs, ask=ours),
                "outputs": entries(node.outputs, ask=True),
            }
        )
        run = Event.of(event)
        if run is None:
            return None
        job = replace(run.job, description=node.description)
        if not ours:
            # A dataset's facets may have come from another of its writers.
            read = {one.key for one in job.inputs}.union(*run.declared.values())
            edges = tuple(edge for edge in job.column_edges if edge.source.dataset in read)
            job = replace(
                job, column_edges=edges, traces_columns=bool(edges), exported_at=self.listing.get(key)
            )
        self._note_namespaces(job)
        return StoredJob(run._replace(job=job, removals=()), Ownership.of(event))

    def _as_in_graph(self, job: Job, node: JobNode) -> Job:
        inputs, outputs = (
            [replace(one, key=self.true_key(one.key)) for one in side] for side in (node.inputs, node.outputs)
        )
        if not job.foreign and (len(inputs) < len(job.inputs) or len(outputs) < len(job.outputs)):
            message = f"Marquez's graph lacks edges of {job.key.name}, so more may be missing. Export again."
            return replace(job, warnings=(*job.warnings, LineageWarning("BACKEND_INCOMPLETE", message)))
        job = renamed(job, _aliases(job.inputs, inputs) | _aliases(job.outputs, outputs))
        if job.is_pipeline:
            return job  # It may write no column at all, and the graph's are those of other writers.
        return replace(
            job,
            inputs=_described(inputs, job.inputs),
            outputs=_described(outputs, job.outputs),
            description=job.description or node.description,
        )

    def _note_namespaces(self, job: Job) -> None:
        for namespace in {job.key.namespace, *(one.key.namespace for one in (*job.inputs, *job.outputs))}:
            self._true_namespaces |= dict.fromkeys(spellings(namespace) - {namespace}, namespace)


def _still_running(held: StoredJob, node: JobNode) -> StoredJob | None:
    """A continuous job whose run is not in the graph: Marquez waits for a service to end."""
    run, job = held.run, held.job
    in_graph = {one.key.name for one in (*node.inputs, *node.outputs)}
    if (
        run.complete
        or not run.continuous
        or in_graph >= {one.key.name for one in (*job.inputs, *job.outputs)}
    ):
        return None
    sources = tuple(one.key for one in job.inputs)
    targets: list[NodeKey | None] = [one.key for one in job.outputs]
    return held._replace(run=run._replace(declared=run.declared or dict.fromkeys(targets or [None], sources)))


def _stored_as(event: Json, wanted: Mapping[tuple[str, str], list[NodeKey]]) -> list[NodeKey]:
    name = text(event, "job", "name") or ""
    has_parent = bool(part(event, "run", "facets", "parent"))
    return [
        key
        for namespace in spellings(text(event, "job", "namespace") or "")
        for key in wanted.get((namespace, name.rpartition(".")[2]), ())
        if key.name == name or (has_parent and key.name.endswith(f".{name}"))
    ]


def _is_at(time: datetime | None, wanted: Iterable[datetime]) -> bool:
    """Marquez rounds nanoseconds, and Python cuts them off."""
    return time is not None and any(0 <= (one - time).total_seconds() < 1.5e-6 for one in wanted)


def _named(job: Job, key: NodeKey) -> Job:
    """Two parents' children may have one name, so only Hop's jobs lose their parent's."""
    return replace(job, key=job_key(job.key.namespace, key.name))


def _aliases(sent: Iterable[Dataset], stored: Iterable[Dataset]) -> dict[NodeKey, NodeKey]:
    """Marquez files a dataset under another name once some producer has said that the two are one."""
    ours, theirs = {one.key for one in sent}, {one.key for one in stored}
    unmatched = (*(ours - theirs), *(theirs - ours))
    return {unmatched[0]: unmatched[1]} if len(ours) == len(theirs) and len(unmatched) == 2 else {}


def _described(stored: Iterable[Dataset], sent: tuple[Dataset, ...]) -> tuple[Dataset, ...]:
    in_graph = {one.key: one for one in stored}
    known = [
        one if one.columns else replace(one, columns=in_graph[one.key].columns)
        for one in sent
        if one.key in in_graph
    ]
    keys = {one.key for one in known}
    return (*known, *(one for key, one in in_graph.items() if key not in keys))
