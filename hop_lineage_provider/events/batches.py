"""The events of one export belong together. Each says how many there are, so a reader can miss the rest.

Pipelines belong to no group, and go out with every group. So they are a batch of their own, which the next
export of any group replaces.
"""

import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import NEVER, part, pipeline_origin, text
from hop_lineage_provider.events.writing import job_event


class Batch(NamedTuple):
    export_run_id: str
    job_namespace: str
    group: str | None
    #: None in an export by Hop itself, which does not say.
    size: int | None
    #: False when only some of the group's models were exported.
    whole: bool
    project_key: str | None = None
    of_pipelines: bool = False
    #: Of a batch of models: how many pipelines went with it. None if the export knew no pipelines.
    pipeline_count: int | None = None

    @property
    def scope(self) -> tuple[object, ...]:
        return self.job_namespace, self.project_key, self.group, self.of_pipelines

    @classmethod
    def of(cls, event: object) -> "Batch | None":
        facets = part(event, "run", "facets")
        origin = pipeline_origin(event)
        owner = origin or part(facets, "hop_export")
        run_id, namespace = text(owner, "exportRunId"), text(event, "job", "namespace")
        if not (run_id and namespace) or "hop_load" in facets:
            return None
        group, stated = text(owner, "resourceGroup"), part(facets, "hop_lineage", "export")
        size, project = stated.get("eventCount"), text(owner, "projectKey")
        if type(size) is not int:
            return cls(run_id, namespace, group, None, group is not None, project, bool(origin))
        pipelines = count if type(count := stated.get("pipelineCount")) is int else None
        whole = stated.get("wholeGroup") is True
        return cls(run_id, namespace, group, size, whole, project, bool(origin), pipelines)

    @property
    def pipelines(self) -> "Batch | None":
        """The batch that went out after this one, of which no event may have arrived."""
        if self.pipeline_count is None:
            return None
        return self._replace(group=None, size=self.pipeline_count, of_pipelines=True, pipeline_count=None)


def loaded_model(job: Job) -> str | None:
    """The job's model file, if every export of that file has all its jobs. A source model's has not."""
    return job.identity.model_filename if job.identity and job.identity.layer is not Layer.SOURCE else None


def batch_events(
    jobs: Collection[Job], export_run_id: str, *, whole: bool, task: str = "Exporting"
) -> Iterator[Json]:
    """Made as they are asked for. Each has a time of its own: Marquez finds an event only by its time."""
    start = datetime.now(UTC)
    pipelines = sum(job.is_pipeline for job in jobs)
    of_models = {"eventCount": len(jobs) - pipelines, "pipelineCount": pipelines}
    for number, job in enumerate(tracked(jobs, task)):
        event = job_event(job, start + timedelta(microseconds=number), str(uuid.uuid4()), export_run_id)
        counts = {"eventCount": pipelines} if job.is_pipeline else of_models
        event["run"]["facets"]["hop_lineage"]["export"] = {**counts, "wholeGroup": whole}
        yield event


class Exports:
    """The exports that some events come from.

    :param one_per_job: The place keeps one event of a job, even if several groups have that job.
    """

    def __init__(self, events: Iterable[tuple[Job, Batch]], *, one_per_job: bool = False) -> None:
        self._one_per_job = one_per_job
        self._present: Counter[Batch] = Counter()
        self._time: dict[Batch, datetime] = {}
        self._of_job: dict[NodeKey, list[Batch]] = {}
        self._models: dict[NodeKey, tuple[object, ...]] = {}
        self._of_model: dict[tuple[object, ...], set[Batch]] = {}
        # A copy of an event is not another event.
        for (key, batch), job in {(job.key, batch): job for job, batch in events}.items():
            self._present[batch] += 1
            self._time[batch] = max(self._time.get(batch, NEVER), job.exported_at or NEVER)
            self._of_job.setdefault(key, []).append(batch)
            if batch.size is not None and (model := loaded_model(job)):
                self._models[key] = batch.job_namespace, batch.project_key, model
                self._of_model.setdefault(self._models[key], set()).add(batch)
        for batch in list(self._time):
            if (pipelines := batch.pipelines) and pipelines not in self._time:
                self._present[pipelines], self._time[pipelines] = 0, self._time[batch]
        wholes = sorted((batch for batch in self._time if batch.whole), key=self._time.__getitem__)
        self._latest_whole = {batch.scope: batch for batch in wholes}

    def left_behind(self) -> list[NodeKey]:
        """The jobs that a later export of their whole group, or of their model, does not have."""
        latest = {model: max(map(self._time.__getitem__, of)) for model, of in self._of_model.items()}
        return sorted(
            key
            for key, batches in self._of_job.items()
            if all(map(self._is_outdated, batches))
            or latest.get(self._models.get(key, ()), NEVER) > max(map(self._time.__getitem__, batches))
        )

    def unfinished(self, where: str) -> Iterator[LineageWarning]:
        for batch, present in self._present.items():
            missing = (batch.size or 0) - present
            if missing > 0 and not self._is_outdated(batch) and missing > self._written_over(batch):
                group = f"group {batch.group}" if batch.group else "models"
                group = "pipelines" if batch.of_pipelines else group
                yield LineageWarning(
                    "EXPORT_INCOMPLETE",
                    f"Only {present} of the {batch.size} events of the export of {group} in "
                    f"{batch.job_namespace} at {self._time[batch]:%Y-%m-%d %H:%M:%S %Z} are in {where}. "
                    "It is still running, was cut short or met another export. Export again.",
                )

    def _is_outdated(self, batch: Batch) -> bool:
        latest = self._latest_whole.get(batch.scope, batch)
        return self._time[latest] > self._time[batch]

    def _written_over(self, batch: Batch) -> int:
        """At most how many of its events later exports have rightly replaced."""
        return sum(
            present
            for later, present in self._present.items()
            if (later.job_namespace, later.project_key) == (batch.job_namespace, batch.project_key)
            and self._time[later] > self._time[batch]
            and later.of_pipelines == batch.of_pipelines
            and (self._one_per_job or later.group == batch.group or None in (later.group, batch.group))
        )
