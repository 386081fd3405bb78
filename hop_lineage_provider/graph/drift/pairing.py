"""Pairs the jobs and outputs of today's lineage with those of an earlier one. Namespaces may differ."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage

T = TypeVar("T")


class Pairs(NamedTuple):
    both: list[tuple[Job, Job]]
    removed: list[Job]
    added: list[Job]


def pair_jobs(old: Lineage, new: Lineage) -> Pairs:
    """By job name, then logical name, then physical table, then by what the table is made of."""
    keys: list[Callable[[Job], Hashable]] = [
        lambda job: job.key,
        lambda job: job.key.name,
        lambda job: job.key.name.lower(),
        lambda job: (job.layer, table_name(job).lower()),
        lambda job: (
            job.outputs and (target_database(job), frozenset(one.key.name.lower() for one in job.outputs))
        ),
        _fingerprint,
        lambda job: (
            job.is_pipeline
            and job.inputs
            and (frozenset(map(place, job.inputs)), frozenset(map(place, job.outputs)))
        ),
    ]
    return Pairs(*pair_up(old.jobs.values(), new.jobs.values(), keys))


def pair_outputs(
    before: Job, after: Job
) -> tuple[list[tuple[Dataset, Dataset]], list[Dataset], list[Dataset]]:
    """By dataset, then by their columns. A model table is the same one, whatever it is stored as."""
    if before.is_pipeline or after.is_pipeline:
        return pair_up(before.outputs, after.outputs, [place])
    keys: list[Callable[[Dataset], Hashable]] = [
        lambda _: len(before.outputs) == len(after.outputs) == 1,
        lambda table: table.key,
        stored_as,
        lambda table: frozenset(column.name.lower() for column in table.columns),
    ]
    return pair_up(before.outputs, after.outputs, keys)


def pair_up(
    old: Iterable[T], new: Iterable[T], keys: Iterable[Callable[[T], Hashable]]
) -> tuple[list[tuple[T, T]], list[T], list[T]]:
    """The pairs, and what is left of each side. A key pairs two items only if no others share it."""
    before, after = dict(enumerate(old)), dict(enumerate(new))
    pairs = {}
    for key in keys:
        theirs = _unique(before, key)
        for value, at in _unique(after, key).items():
            if value in theirs:
                pairs[at] = (before.pop(theirs[value]), after.pop(at))
    return [pairs[at] for at in sorted(pairs)], list(before.values()), list(after.values())


def table_name(job: Job) -> str:
    return job.identity.logical_name if job.identity else job.key.name


def stored_as(table: Dataset) -> str:
    """Its name in lower case, without a schema that is the usual default."""
    lower = table.key.name.lower()
    return lower.partition(".")[2] if lower.startswith(("public.", "dbo.")) else lower


def place(dataset: Dataset) -> Hashable:
    """The same for a dataset in every environment, and whether a feed or a pipeline names its table."""
    location = dataset.location
    if location is None or not (location.kind == "DATABASE" and location.table_name):
        return stored_as(dataset)
    schema = (location.schema_name or "").lower()
    return (
        location.connection_name,
        "" if schema in ("public", "dbo") else schema,
        location.table_name.lower(),
    )


def target_database(job: Job) -> str | None:
    return job.identity.target_database if job.identity else None


def _unique(items: dict[int, T], key: Callable[[T], Hashable]) -> dict[Hashable, int]:
    places: dict[Hashable, list[int]] = {}
    for at, item in items.items():
        places.setdefault(key(item), []).append(at)
    return {value: found[0] for value, found in places.items() if value and len(found) == 1}


def _fingerprint(job: Job) -> Hashable:
    sources = frozenset(
        (edge.source.dataset.name.lower(), edge.source.column.lower())
        for edge in job.column_edges
        if edge.flow.direct
    )
    columns = frozenset(column.name.lower() for output in job.outputs for column in output.columns)
    return (
        (job.is_pipeline, job.identity and job.identity.table_type, sources or columns)
        if sources or columns
        else None
    )
