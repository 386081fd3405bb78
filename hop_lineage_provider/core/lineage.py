"""All the jobs and datasets that one source knows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import HopIdentity, Job
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.warning import LineageWarning

T = TypeVar("T")


class Lineage:
    """Every backend builds one of these from its jobs, so all agree on layers and columns.

    `warnings` are about the source as a whole; a job carries its own. `datasets` adds those no job names.
    """

    def __init__(
        self, jobs: Iterable[Job], warnings: Iterable[LineageWarning] = (), datasets: Iterable[Dataset] = ()
    ) -> None:
        self.jobs: dict[NodeKey, Job] = {job.key: job for job in jobs}
        self.warnings = tuple(dict.fromkeys(warnings))
        self.datasets: dict[NodeKey, Dataset] = {}
        #: All the jobs that write each dataset, those of a model first.
        self.producers: dict[NodeKey, list[Job]] = {}
        self._derived: dict[object, Any] = {}
        # A producer's description of a dataset beats a consumer's, which may be partial.
        for job in sorted(self.jobs.values(), key=_models_first):
            for output in job.outputs:
                self.producers.setdefault(output.key, []).append(job)
                self._mention(output)
        for key in (key for key, writers in self.producers.items() if len(writers) > 1):
            self._describe_by_all_writers(key)
        for job in self.jobs.values():
            for read in job.inputs:
                writers = self.producers.get(read.key)
                # A pipeline states only the columns that it writes.
                if not writers or not self.datasets[read.key].columns or writers[0].layer is Layer.PIPELINE:
                    self._mention(read)
        for dataset in datasets:
            self._mention(dataset)

    def __contains__(self, key: NodeKey) -> bool:
        return key in self.jobs or key in self.datasets

    def derived(self, compute: Callable[["Lineage"], T]) -> T:
        """`compute(self)`, called once and kept for as long as this lineage is."""
        if compute not in self._derived:
            result = compute(self)
            # A reference to itself would keep a large lineage in memory until the next collection.
            self._derived.setdefault(compute, ... if result is self else result)
        kept: T = self if self._derived[compute] is ... else self._derived[compute]  # type: ignore[assignment]
        return kept

    def all_warnings(self) -> tuple[LineageWarning, ...]:
        own = (warning for job in self.jobs.values() for warning in job.warnings)
        return tuple(dict.fromkeys((*self.warnings, *own)))

    def jobs_of(self, key: NodeKey) -> tuple[Job, ...]:
        """The job itself, or all that write the dataset."""
        return (self.jobs[key],) if key in self.jobs else tuple(self.producers.get(key, ()))

    def job_of(self, key: NodeKey) -> Job | None:
        """The first of `jobs_of`, which gives a dataset its layer and its place in the models."""
        return self.jobs.get(key) or next(iter(self.producers.get(key, ())), None)

    def identity_of(self, key: NodeKey) -> HopIdentity | None:
        job = self.job_of(key)
        return job.identity if job else None

    def layer_of(self, key: NodeKey) -> Layer:
        """A dataset has its producer's layer. A feed, and what Hop does not load, is SOURCE."""
        job, dataset = self.job_of(key), self.datasets.get(key)
        if job and (dataset is None or job.layer is not Layer.PIPELINE):
            return job.layer or Layer.SOURCE
        if dataset and dataset.elsewhere:
            return dataset.elsewhere.layer
        is_feed = dataset and dataset.location and dataset.location.catalog_key
        return Layer.PIPELINE if job and not is_feed else Layer.SOURCE

    def _describe_by_all_writers(self, key: NodeKey) -> None:
        """A column that its writers fill in different ways has all their expressions."""
        ways: dict[str, dict[str | None, None]] = {}
        for output in (one for job in self.producers[key] for one in job.outputs if one.key == key):
            for column in output.columns:
                ways.setdefault(column.name, {})[column.expression] = None
        columns = (
            column._replace(expression="; ".join(filter(None, ways[column.name])) or None)
            for column in self.datasets[key].columns
        )
        self.datasets[key] = replace(self.datasets[key], columns=tuple(columns))

    def _mention(self, dataset: Dataset) -> None:
        known = self.datasets.setdefault(dataset.key, dataset)
        if known is dataset or known == dataset:
            return
        names = {column.name for column in known.columns}
        self.datasets[dataset.key] = replace(
            known,
            columns=known.columns + tuple(column for column in dataset.columns if column.name not in names),
            location=known.location or dataset.location,
            symlinks=tuple(dict.fromkeys(known.symlinks + dataset.symlinks)),
            elsewhere=known.elsewhere or dataset.elsewhere,
            marks=known.marks + tuple(mark for mark in dataset.marks if mark.column not in names),
            tags=known.tags or dataset.tags,
        )


def _models_first(job: Job) -> tuple[bool, bool, NodeKey]:
    return job.identity is None, job.foreign, job.key
