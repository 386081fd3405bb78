"""Marquez as a source and as a target."""

import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.marquez.export import export_to
from hop_lineage_provider.backends.marquez.holdings import Holdings, is_hop_job
from hop_lineage_provider.backends.marquez.names import stored_namespace
from hop_lineage_provider.backends.marquez.rest import MarquezRest
from hop_lineage_provider.backends.marquez.walk import Walker, stored
from hop_lineage_provider.backends.protocol import Delivery, Receipt
from hop_lineage_provider.backends.seed_names import could_be, seed_name
from hop_lineage_provider.core.errors import AmbiguousNameError, SeedNotFoundError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import DEFAULT_JOB_NAMESPACE, Namespaces, NodeKey
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, Seed, TableSeed
from hop_lineage_provider.events.merging import near_duplicates
from hop_lineage_provider.events.reading import NEVER
from hop_lineage_provider.graph.identities import with_names_joined
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed

# The list of jobs does not show that a dataset was deleted, or that a new job's first post has now ended.
_KEPT_SECONDS = 300


class MarquezBackend:
    """Keeps what it has learnt. Each fetch first lists the jobs, and forgets whatever may have changed."""

    def __init__(self, config: BackendConfig, namespaces: Namespaces, project_key: str | None = None) -> None:
        self.rest = MarquezRest(config)
        self.where = self.rest.where
        self.namespaces = namespaces
        self._exact = SeedSearch(self.where, namespaces, project_key, exact=True)
        self._lock = threading.Lock()
        self._holdings = Holdings(self.rest, {})
        self._walker = Walker(self.rest, self._holdings)
        self._expiry = 0.0
        self._last: tuple[object, Lineage] | None = None

    def fetch(self, question: Question | None = None) -> Lineage:
        with self._lock:
            listing = self.rest.search("job")
            expired = time.monotonic() > self._expiry
            if expired or listing != self._holdings.listing:
                self._holdings = Holdings(self.rest, listing, None if expired else self._holdings)
                self._expiry = time.monotonic() + _KEPT_SECONDS if expired else self._expiry
                self._walker, self._last = Walker(self.rest, self._holdings), None
            if question is None:
                self._walker.survey()
                return self._lineage(listing)
            jobs, seed = self._seed(question.seed)
            if seed and question.depth:
                jobs |= self._walk(question, seed, jobs)
            return self._lineage(jobs)

    def deliver(self, delivery: Delivery) -> Receipt:
        return export_to(self.rest, delivery)

    def test(self) -> str:
        return f"{self.rest.namespace_count()} namespaces."

    def _seed(self, seed: Seed) -> tuple[set[NodeKey], NodeKey | None]:
        """The jobs among which the seed is to be chosen, in any namespace, and the choice."""
        listing = self._holdings.listing
        jobs = {key for key in listing if could_be(seed, key)}
        wanted = (seed.namespace if isinstance(seed, DatasetSeed) else None) or self.namespaces.dataset
        jobs |= self._by_dataset_name(seed, jobs, wanted)
        found = self._chosen(jobs, seed, exact=True)
        if found is None:
            # An alias is known only to the event of its real table.
            own = stored_namespace(self._exact.job_namespace or DEFAULT_JOB_NAMESPACE)
            jobs.update(key for key in listing if key.namespace.startswith(own) and is_hop_job(key))
            found = self._chosen(jobs, seed, exact=True)
        if found is None:
            jobs.update(filter(is_hop_job, listing))
            jobs |= self._by_dataset_name(seed, jobs, None)
            found = self._chosen(jobs, seed)
        return self._touching(found, jobs) if found else jobs, found

    def _by_dataset_name(self, seed: Seed, known: set[NodeKey], namespace: str | None) -> set[NodeKey]:
        """The jobs of the datasets that the seed may mean, unless a known job writes them."""
        if isinstance(seed, JobSeed) or (isinstance(seed, TableSeed) and (seed.layer or seed.model)):
            return set()
        found = self._walker.datasets(seed_name(seed), namespace and stored_namespace(namespace))
        held = self._holdings.from_events(known).values()
        written = {stored(one.key) for job, _ in held for one in job.outputs}
        return self._walker.around({key for key in found if could_be(seed, key)} - written)

    def _touching(self, node: NodeKey, jobs: Collection[NodeKey]) -> set[NodeKey]:
        def names(job: Job) -> set[NodeKey]:
            return {
                job.key,
                *(key for one in (*job.inputs, *job.outputs) for key in (one.key, *one.symlinks)),
            }

        return {key for key, held in self._holdings.whole(jobs).items() if node in names(held.job)}

    def _chosen(self, jobs: Collection[NodeKey], seed: Seed, *, exact: bool = False) -> NodeKey | None:
        search = replace(self._exact, exact=exact)
        with suppress(SeedNotFoundError, AmbiguousNameError):
            return find_seed(with_names_joined(self._lineage(jobs)), seed, search).key
        return None

    def _walk(self, question: Question, seed: NodeKey, candidates: set[NodeKey]) -> set[NodeKey]:
        held = self._holdings.whole(candidates)
        own = [key for key, (job, _) in held.items() if seed in (job.key, *(one.key for one in job.outputs))]
        self._walker.look_at(own)
        # The graph may have shown that Marquez files the table under another name.
        start = own[0] if seed.kind == "job" else stored(self._chosen(candidates, question.seed) or seed)
        jobs = set(candidates)
        if question.direction is not Direction.DOWNSTREAM:
            self._follow(start, jobs, upstream=True)
        if question.direction is not Direction.UPSTREAM:
            # A job whose SQL could not be read may be downstream with no edge to show it. Its event warns.
            namespaces = {key.namespace for key in own or candidates if is_hop_job(key)}
            jobs |= {key for key in self._holdings.listing if key.namespace in namespaces and is_hop_job(key)}
            self._follow(start, jobs, upstream=False)
        return jobs

    def _follow(self, start: NodeKey, jobs: set[NodeKey], *, upstream: bool) -> None:
        """Adds to `jobs`. The walk goes on under a table's other names, which only events tell."""
        reached: set[NodeKey] = set()
        starts = {start}
        while starts:
            for key in starts:
                reached |= self._walker.reach(key, upstream=upstream)
            jobs.update(key for key in reached if key.kind == "job")
            datasets = self._lineage(jobs).datasets.values()
            links = [{stored(one.key), stored(link)} for one in datasets for link in one.symlinks]
            others = {key for link in links if link & reached for key in link - reached}
            starts = {key for key in others if key in self._walker.datasets(namespace=key.namespace)}

    def _lineage(self, keys: Collection[NodeKey]) -> Lineage:
        asked = frozenset(keys), len(self._holdings.nodes)
        if self._last is None or self._last[0] != asked:
            held = self._holdings.whole(sorted(keys)).values()
            # One job can be there twice, with and without a parent. The later one counts.
            jobs = sorted((one.job for one in held), key=lambda job: job.exported_at or NEVER)
            self._last = asked, Lineage(jobs, near_duplicates(jobs))
        return self._last[1]
