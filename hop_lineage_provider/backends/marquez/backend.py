"""Marquez as a source and as a target."""

import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from cachetools import TTLCache

from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.marquez.cache import JobCache, is_hop_job
from hop_lineage_provider.backends.marquez.export import export_to
from hop_lineage_provider.backends.marquez.names import stored_namespace
from hop_lineage_provider.backends.marquez.rest import MarquezRest
from hop_lineage_provider.backends.marquez.walk import Listing, Walker, stored
from hop_lineage_provider.backends.protocol import Delivery, Receipt, Source, Target
from hop_lineage_provider.backends.seeds import could_be, seed_name
from hop_lineage_provider.core.errors import AmbiguousNameError, SeedNotFoundError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import DEFAULT_JOB_NAMESPACE, Namespaces, NodeKey
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, Seed, TableSeed
from hop_lineage_provider.events.event import Event
from hop_lineage_provider.events.merging import current_graph, near_duplicates
from hop_lineage_provider.events.reading import NEVER
from hop_lineage_provider.graph.identities import with_names_joined
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed

# The list of jobs does not show that a dataset was deleted, or that a new job's first post has now ended.
_KEPT_SECONDS = 300
# Each costs a request: other producers' jobs that a walk did not meet, and datasets that no job writes.
_FEW_JOBS = 500
_FEW_DATASETS = 200


class MarquezBackend(Source, Target):
    """Each fetch first lists the jobs, and drops from its cache whatever may have changed."""

    def __init__(self, config: BackendConfig, namespaces: Namespaces, project_key: str | None = None) -> None:
        self.rest = MarquezRest(config)
        self.where = self.rest.where
        self.namespaces = namespaces
        self._exact = SeedSearch(self.where, namespaces, project_key, exact=True)
        self._lock = threading.Lock()
        self._cache = JobCache(self.rest, {})
        self._walker = Walker(self.rest, self._cache)
        self._unexpired: TTLCache[str, JobCache] = TTLCache(1, _KEPT_SECONDS)
        self._last: tuple[object, Lineage] | None = None

    def fetch(self, question: Question | None = None) -> Lineage:
        with self._lock:
            self._refresh()
            if question is None:
                return self._everything([])
            jobs, seed = self._seed(question.seed)
            if seed:
                jobs |= self._walk(question, seed, jobs)
            return self._completed(question, jobs, found=seed is not None)

    def fetch_seed(self, project_key: str | None, question: Question) -> Lineage:
        with self._lock:
            self._refresh()
            jobs, seed = self._seed(question.seed)
            if seed and not any(one.job.foreign for one in self._cache.whole(jobs).values()):
                return self._lineage(jobs)
            return self._completed(question, jobs, found=seed is not None)

    def deliver(self, delivery: Delivery) -> Receipt:
        return export_to(self.rest, delivery)

    def test(self) -> str:
        return f"{self.rest.namespace_count()} namespaces."

    def _refresh(self) -> None:
        listing = self.rest.search("job")
        cache = self._unexpired.setdefault("jobs", JobCache(self.rest, {}))
        if cache is not self._cache or listing != cache.listing:
            cache.update(listing)
            self._cache, self._walker, self._last = cache, Walker(self.rest, cache), None

    def _seed(self, seed: Seed) -> tuple[set[NodeKey], NodeKey | None]:
        """The jobs among which the seed is to be chosen, in any namespace, and the choice."""
        listing = self._cache.listing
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
        held = self._cache.from_events(known).values()
        written = {stored(one.key) for each in held for one in each.job.outputs}
        return self._walker.around({key for key in found if could_be(seed, key)} - written)

    def _touching(self, node: NodeKey, jobs: Collection[NodeKey]) -> set[NodeKey]:
        def touches(job: Job) -> bool:
            ends = (*job.inputs, *job.outputs)
            return node == job.key or any(node in (one.key, *one.symlinks) for one in ends)

        return {key for key, held in self._cache.whole(jobs).items() if touches(held.job)}

    def _chosen(self, jobs: Collection[NodeKey], seed: Seed, *, exact: bool = False) -> NodeKey | None:
        search = replace(self._exact, exact=exact)
        with suppress(SeedNotFoundError, AmbiguousNameError):
            return find_seed(with_names_joined(self._lineage(jobs)), seed, search).key
        return None

    def _walk(self, question: Question, seed: NodeKey, candidates: set[NodeKey]) -> set[NodeKey]:
        held = self._cache.whole(candidates)
        own = [key for key, it in held.items() if seed in (it.job.key, *(one.key for one in it.job.outputs))]
        self._walker.look_at(own)
        # The graph may have shown that Marquez files the table under another name.
        start = own[0] if seed.kind == "job" else stored(self._chosen(candidates, question.seed) or seed)
        jobs = set(candidates)
        if question.direction is not Direction.DOWNSTREAM:
            self._follow(start, jobs, upstream=True)
        if question.direction is not Direction.UPSTREAM:
            # A job whose SQL could not be read may be downstream with no edge to show it. Its event warns.
            namespaces = {key.namespace for key in own or candidates if is_hop_job(key)}
            jobs |= {key for key in self._cache.listing if key.namespace in namespaces and is_hop_job(key)}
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

    def _completed(self, question: Question, jobs: set[NodeKey], *, found: bool) -> Lineage:
        """Marquez's graph knows no rename, drop or `lineage` facet. If one bears on these, read all jobs."""
        cache = self._cache
        runs = [held.run for held in cache.whole(jobs).values()]
        only_hop = found and not any(run.job.foreign for run in runs)
        names = {one.key for run in runs for one in (*run.job.inputs, *run.job.outputs)}
        names.update(run.job.key for run in runs)
        foreign = [key for key in cache.listing if not is_hop_job(key)]
        if not only_hop or len(foreign) <= _FEW_JOBS:
            held = cache.from_events(foreign)
            held |= cache.whole([key for key in foreign if key not in held])
            runs += (one.run for one in held.values())
        near = {stored(key) for key in names if key.kind == "dataset"}
        unwritten = self._unwritten(runs)
        near.update(key for key in unwritten if not found and could_be(question.seed, key))
        described = cache.definitions({key: unwritten[key] for key in near & unwritten.keys()})
        namespaces = {key.namespace for key in near}
        beside = {key: time for key, time in unwritten.items() if key.namespace in namespaces}
        if question.direction is not Direction.UPSTREAM and len(beside) <= _FEW_DATASETS:
            described += (one for one in cache.definitions(beside) if one.beyond_its_edges())
        for key in {key for run in (*runs, *described) for key in run.beyond_its_edges()}:
            if key in names or could_be(question.seed, key):
                return self._everything(described)
        return self._lineage(jobs, described)

    def _everything(self, described: list[Event]) -> Lineage:
        self._walker.survey()
        listing = self._cache.listing
        unwritten = self._unwritten(held.run for held in self._cache.whole(listing).values())
        more = self._cache.definitions(unwritten) if len(unwritten) <= _FEW_DATASETS else []
        return self._lineage(listing, [*described, *more])

    def _unwritten(self, runs: Iterable[Event]) -> Listing:
        """The datasets that none of these jobs writes, and that Hop's jobs do not describe."""
        jobs = (run.job for run in runs)
        ends = (one for job in jobs for one in (*job.outputs, *(() if job.foreign else job.inputs)))
        known = {stored(one.key) for one in ends}
        return {key: time for key, time in self._walker.datasets().items() if key not in known}

    def _lineage(self, keys: Collection[NodeKey], described: Collection[Event] = ()) -> Lineage:
        asked = frozenset((*keys, *(one.job.key for one in described))), len(self._cache.nodes)
        if self._last is None or self._last[0] != asked:
            held = self._cache.whole(sorted(keys)).values()
            # One job can be there twice, with and without a parent. The later one counts.
            runs = sorted((one.run for one in held), key=lambda run: run.job.exported_at or NEVER)
            jobs, datasets = current_graph({run.job.key: run for run in (*runs, *described)}.values())
            self._last = asked, Lineage(jobs, near_duplicates(jobs), datasets)
        return self._last[1]
