"""Finds the node that a question starts from."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.errors import AmbiguousNameError, SeedNotFoundError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import DEFAULT_JOB_NAMESPACE, Layer, Namespaces, NodeKey, job_name
from hop_lineage_provider.core.question import DatasetSeed, JobSeed, Seed, TableSeed
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.naming import other_names
from hop_lineage_provider.graph.index import index_of

_MAX_NEAR_MATCHES = 5


@dataclass(frozen=True)
class SeedSearch:
    """Where a seed is sought, and which environment's it should be."""

    where: str
    namespaces: Namespaces = Namespaces()  # noqa: RUF009 - immutable
    project_key: str | None = None
    #: The gate's rule: a seed in another namespace than the configured one is not found.
    exact: bool = False

    def is_own(self, job_namespace: str) -> bool:
        base = self.namespaces.job
        if base and self.project_key is None and "/" not in base:
            return job_namespace.partition("/")[0] == base
        return job_namespace == self.job_namespace

    @property
    def job_namespace(self) -> str | None:
        if self.namespaces.job and self.project_key:
            return self.namespaces.job_namespace(self.project_key)
        return self.namespaces.job


class FoundSeed(NamedTuple):
    key: NodeKey
    #: The environment that the seed belongs to, where that is known.
    job_namespace: str | None = None
    warnings: tuple[LineageWarning, ...] = ()


class _Match(NamedTuple):
    key: NodeKey
    #: The name that matched: the job, the dataset, or one of the dataset's other names.
    through: NodeKey


def find_seed(lineage: Lineage, seed: Seed, search: SeedSearch) -> FoundSeed:
    matches = _matches(lineage, seed)
    wanted = _wanted_namespace(seed, search)
    own = [match for match in matches if _is_expected(lineage, match, seed, search)]
    sought = f"The {seed} (namespace {wanted})" if wanted else f"The {seed}"
    if not matches:
        raise SeedNotFoundError(sought, search.where, near_matches(lineage, seed))
    if not own and search.exact:
        hint = "It is there only in another namespace, which does not count."
        raise SeedNotFoundError(sought, search.where, [match.through for match in matches], hint)
    chosen = _likeliest(lineage, own or matches, seed, search)
    warnings: tuple[LineageWarning, ...] = ()
    if not own or _is_foreign(lineage, chosen, search):
        message = f"{sought} is not in {search.where}; this shows {chosen.through.id} instead."
        warnings = (LineageWarning("SEED_IN_OTHER_NAMESPACE", message),)
    jobs = (
        [chosen.through]
        if chosen.through.kind == "job"
        else [job.key for job in _neighbours(lineage, chosen.key)]
    )
    namespaces = (job.namespace for job in jobs if job == chosen.through or search.is_own(job.namespace))
    return FoundSeed(chosen.key, next(namespaces, None), warnings)


def seed_candidates(lineage: Lineage, seed: Seed) -> list[NodeKey]:
    """In any namespace. It spares the search for near matches, which goes through every name."""
    return [match.key for match in _matches(lineage, seed)]


def near_matches(lineage: Lineage, seed: Seed) -> list[NodeKey]:
    index = index_of(lineage)
    name = (seed.table if isinstance(seed, TableSeed) else seed.name).rpartition("/")[2].lower()
    candidates: dict[str, list[NodeKey]] = {}
    for table, jobs in index.jobs_by_table.items():
        for job in jobs:
            keys = [job.key] if isinstance(seed, JobSeed) else [output.key for output in job.outputs]
            candidates.setdefault(table.lower(), []).extend(keys)
    for known, pairs in ({} if isinstance(seed, JobSeed) else index.datasets_by_name).items():
        candidates.setdefault(known.rpartition("/")[2].lower(), []).extend(key for _, key in pairs)
    close = difflib.get_close_matches(name, candidates, _MAX_NEAR_MATCHES)
    close += sorted((known for known in candidates if name in known), key=len)
    return list(dict.fromkeys(key for known in close for key in candidates[known]))[:_MAX_NEAR_MATCHES]


def table_seed(text: str) -> TableSeed:
    """From `NAME` or `LAYER/MODEL/NAME`."""
    layer, _, rest = text.partition("/")
    model, _, table = rest.partition("/")
    if table and layer.upper() in Layer.__members__.keys() - {Layer.PIPELINE}:
        return TableSeed(table, Layer(layer.upper()), model)
    return TableSeed(text)


def _matches(lineage: Lineage, seed: Seed) -> list[_Match]:
    index = index_of(lineage)
    if isinstance(seed, JobSeed):
        jobs = index.jobs_by_table.get(seed.name.rpartition("/")[2], ())
        return [_Match(job.key, job.key) for job in jobs if seed.name in _job_names(job)]
    name = seed.name if isinstance(seed, DatasetSeed) else seed.table
    named = [_Match(key, known_as) for known_as, key in index.datasets_named(name)]
    if isinstance(seed, DatasetSeed):
        by_alias = [
            _Match(output.key, output.key)
            for job in index.jobs_by_table.get(name, ())
            if any(alias.logical_name == name for alias in job.aliases)
            for output in job.outputs
        ]
        return named or by_alias
    spellings = dict.fromkeys((name, job_name(Layer.DV, "", name).rpartition("/")[2]))
    jobs = [
        job for spelling in spellings for job in index.jobs_by_table.get(spelling, ()) if _is_table(job, seed)
    ]
    by_job = [_Match(job.outputs[0].key if len(job.outputs) == 1 else job.key, job.key) for job in jobs]
    if seed.layer or seed.model:
        # A file's path, such as source/crm/orders.csv, reads like a layer, a model and a table.
        paths = (f"{layer}/{seed.model}/{name}" for layer in _spellings(seed.layer))
        return by_job or [_Match(key, as_) for path in paths for as_, key in index.datasets_named(path)]
    # A bare name may also be a physical table's or a feed's; a dataset's other names come last.
    loaded = {match.key for match in by_job}
    return [
        *by_job,
        *(match for match in named if match.key == match.through and match.key not in loaded),
    ] or named


def _job_names(job: Job) -> list[str]:
    names = [job.key.name, *(job_name(*alias) for alias in job.aliases)]
    if job.identity:
        names.append(job_name(job.identity.layer, job.identity.model_name, job.identity.logical_name))
    return names


def _is_table(job: Job, seed: TableSeed) -> bool:
    layers = [seed.layer] if seed.layer else list(Layer)
    if seed.model and job.identity:
        return any(job_name(layer, seed.model, seed.table) in _job_names(job) for layer in layers)
    return job.layer in layers and job.layer is not Layer.PIPELINE


def _spellings(layer: Layer | None) -> tuple[str, ...]:
    return (layer.lower(), layer.capitalize(), str(layer)) if layer else ()


def _wanted_namespace(seed: Seed, search: SeedSearch) -> str | None:
    if isinstance(seed, DatasetSeed):
        return seed.namespace or search.namespaces.dataset
    if isinstance(seed, JobSeed):
        return seed.namespace or search.job_namespace
    return search.job_namespace or search.namespaces.dataset


def _is_expected(lineage: Lineage, match: _Match, seed: Seed, search: SeedSearch) -> bool:
    stored = None if isinstance(seed, TableSeed) else seed.namespace
    if stored and match.through.namespace != stored:
        return False
    hop_jobs = [job for job in _neighbours(lineage, match.through, match.key) if not job.foreign]
    if stored and not (search.exact and hop_jobs):
        return True
    if search.namespaces.job and hop_jobs:
        return any(search.is_own(job.key.namespace) for job in hop_jobs)
    dataset = search.namespaces.dataset
    return (
        dataset is None
        or match.key.kind == "job"
        or any(dataset == key.namespace for key in (*match, *other_names(lineage.datasets[match.key])))
    )


def _neighbours(lineage: Lineage, *keys: NodeKey) -> list[Job]:
    """The job itself, else those that write the dataset, else those that read it."""
    if keys[0].kind == "job":
        return [lineage.jobs[keys[0]]]
    return lineage.producers.get(keys[-1]) or index_of(lineage).consumers.get(keys[-1], [])


def _is_foreign(lineage: Lineage, match: _Match, search: SeedSearch) -> bool:
    identity = lineage.jobs[match.through].identity if match.through.kind == "job" else None
    return bool(identity and search.project_key and identity.project_key not in (None, search.project_key))


def _likeliest(lineage: Lineage, matches: Sequence[_Match], seed: Seed, search: SeedSearch) -> _Match:
    stored = (seed.job_namespace, seed.dataset_namespace) if isinstance(seed, TableSeed) else ()
    usual = f"{DEFAULT_JOB_NAMESPACE}/{search.project_key}"

    def rank(match: _Match) -> tuple[bool, ...]:
        jobs = _neighbours(lineage, match.through, match.key)
        return (
            any(job.identity and job.identity.project_key == search.project_key for job in jobs),
            match.through.namespace in stored or match.key.namespace in stored,
            any(job.key.namespace == usual for job in jobs),
        )

    best = max(map(rank, matches))
    tied = [match for match in matches if rank(match) == best]
    # Two jobs that write one table are one answer, unless they are two environments.
    if len({(match.key, match.through.kind == "job" and match.through.namespace) for match in tied}) > 1:
        # Feeds over one table match through the same name, and only their own tell them apart.
        names = {one.through for one in tied}
        choices = names if len(names) > 1 else {one.key for one in tied}
        raise AmbiguousNameError(
            f"The {seed}", sorted(f"{one.name}  (a {one.kind} in {one.namespace})" for one in choices)
        )
    return tied[0]
