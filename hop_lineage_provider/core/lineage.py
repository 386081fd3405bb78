"""All the jobs and datasets that one source knows."""

from collections.abc import Iterable
from dataclasses import replace

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import HopIdentity, Job
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.warning import LineageWarning

_LAYER_BY_PREFIX = {layer.lower(): layer for layer in Layer}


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
        self.producers: dict[NodeKey, list[Job]] = {}
        # A producer's description of a dataset beats a consumer's, which may be partial.
        for job in sorted(self.jobs.values(), key=_real_tables_first):
            for output in job.outputs:
                self.producers.setdefault(output.key, []).append(job)
                self._mention(output)
        for job in self.jobs.values():
            for read in job.inputs:
                if read.key not in self.producers or not self.datasets[read.key].columns:
                    self._mention(read)
        for dataset in datasets:
            self._mention(dataset)

    def __contains__(self, key: NodeKey) -> bool:
        return key in self.jobs or key in self.datasets

    def all_warnings(self) -> tuple[LineageWarning, ...]:
        own = (warning for job in self.jobs.values() for warning in job.warnings)
        return tuple(dict.fromkeys((*self.warnings, *own)))

    def job_of(self, key: NodeKey) -> Job | None:
        """The job itself, or the one that writes the dataset."""
        return self.jobs.get(key) or next(iter(self.producers.get(key, ())), None)

    def identity_of(self, key: NodeKey) -> HopIdentity | None:
        job = self.job_of(key)
        return job.identity if job else None

    def layer_of(self, key: NodeKey) -> Layer:
        """A dataset has its producer's layer. What Hop does not load is SOURCE."""
        if job := self.job_of(key):
            return stated_layer(job) or Layer.SOURCE
        elsewhere = self.datasets[key].elsewhere
        return elsewhere.layer if elsewhere else Layer.SOURCE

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
        )


def stated_layer(job: Job) -> Layer | None:
    if job.identity:
        return job.identity.layer
    prefix, slash, _ = job.key.name.partition("/")
    return _LAYER_BY_PREFIX.get(prefix.lower()) if slash else None


def _real_tables_first(job: Job) -> tuple[bool, NodeKey]:
    return stated_layer(job) is None, job.key
