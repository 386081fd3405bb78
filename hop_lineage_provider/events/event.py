"""A parsed OpenLineage event: its job, and the facets that are settled together with other events."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from hop_lineage_provider.core.job import ColumnRef, Job
from hop_lineage_provider.core.names import NodeKey, job_key
from hop_lineage_provider.core.redaction import masked_job
from hop_lineage_provider.events.batches import Batch
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import column_edges, items, part, read_job, read_key, text

#: For each target of the `lineage` facets, its sources. Both are datasets or jobs; None is the event's job.
Declared = Mapping[NodeKey | None, tuple[NodeKey | None, ...]]


class Removal(NamedTuple):
    """A dataset was dropped, or renamed."""

    name: NodeKey
    new_name: NodeKey | None = None


class Event(NamedTuple):
    """What one event, or all the events of a run, say about a job."""

    job: Job
    run_id: str
    complete: bool
    batch: Batch | None = None
    #: A streaming job or a service, whose current run has no end.
    continuous: bool = False
    declared: Declared = MappingProxyType({})
    removals: tuple[Removal, ...] = ()
    #: The output columns that its lineage lists, even with no source.
    columns: tuple[ColumnRef, ...] = ()
    #: From a DatasetEvent. The job is ours, and stands for the dataset's definition.
    describes_dataset: bool = False
    #: The run failed or was aborted.
    failed: bool = False

    @classmethod
    def of(cls, event: object) -> "Event | None":
        """None for what is no event."""
        described = None if part(event, "job") else read_key(part(event, "dataset"))
        if described:
            definition = {"namespace": described.namespace, "name": f"{described.name} (definition)"}
            event = {**part(event), "job": definition, "outputs": [part(event, "dataset")]}
        job = read_job(event)
        if job is None:
            return None
        run_id = text(event, "run", "runId") or str(job.exported_at)
        parsed = cls(job, run_id, text(event, "eventType") in ("COMPLETE", None), Batch.of(event))
        if not job.foreign:
            return parsed
        outputs = [(key, part(one, "facets")) for one in items(event, "outputs") if (key := read_key(one))]
        processing = text(event, "job", "facets", "jobType", "processingType") or ""
        parsed = parsed._replace(
            continuous=processing.upper() in ("STREAMING", "SERVICE"),
            failed=text(event, "eventType") in ("FAIL", "ABORT"),
            removals=tuple(filter(None, (_removal(*output) for output in outputs))),
            columns=tuple(
                ColumnRef(key, name)
                for key, facets in outputs
                for name in part(facets, "columnLineage", "fields")
            ),
            describes_dataset=described is not None,
        )
        entries: list[tuple[NodeKey | None, Json]] = [(key, part(its, "lineage")) for key, its in outputs]
        for holder in ("job", "run"):
            entries += _nodes(items(event, holder, "facets", "lineage", "entries"), job.key)
        stated = [(key, entry) for key, entry in entries if items(entry, "inputs") or part(entry, "fields")]
        stated += [(key, entry) for key, entry in entries if entry.get("inputs") == []]
        return _with_declared(parsed, stated) if stated else parsed

    def beyond_its_edges(self) -> set[NodeKey]:
        """The jobs and datasets of which it says more than its inputs and outputs show."""
        named = {*self.declared, *(one for sources in self.declared.values() for one in sources)}
        named.update(name for removal in self.removals for name in removal)
        if self.job.foreign:
            inputs = {one.key for one in self.job.inputs}
            if unlisted := {edge.source.dataset for edge in self.job.column_edges} - inputs:
                named |= unlisted | {one.key for one in self.job.outputs}
        return {key for key in named if key} | ({self.job.key} if named else set())


def _removal(output: NodeKey, facets: Json) -> Removal | None:
    facet = part(facets, "lifecycleStateChange")
    change = (text(facet, "lifecycleStateChange") or "").upper()
    previous = read_key(facet.get("previousIdentifier"))
    if change == "RENAME" and previous and previous != output:
        return Removal(previous, output)
    return Removal(output) if change == "DROP" else None


def _nodes(entries: list[object], own: NodeKey) -> list[tuple[NodeKey | None, Json]]:
    found: list[tuple[NodeKey | None, Json]] = []
    for entry in map(part, entries):
        key = read_key(entry)
        if text(entry, "type") == "JOB":
            job = key and job_key(key.namespace, key.name)
            found.append((None if job == own else job, entry))
        elif key:
            found.append((key, entry))
    return found


def _with_declared(parsed: Event, entries: list[tuple[NodeKey | None, Json]]) -> Event:
    """A target's `fields` take the place of its `columnLineage` facet."""
    job = parsed.job
    declared: dict[NodeKey | None, tuple[NodeKey | None, ...]] = {}
    with_fields = {target for target, entry in entries if part(entry, "fields")}
    edges = [edge for edge in job.column_edges if edge.target_dataset not in with_fields]
    columns = list(parsed.columns)
    for target, entry in entries:
        fields = {name: items(field, "inputs") for name, field in part(entry, "fields").items()}
        listed = [*items(entry, "inputs"), *(one for inputs in fields.values() for one in inputs)]
        sources = (key for key, _ in _nodes(listed, job.key))
        declared[target] = tuple(dict.fromkeys((*declared.get(target, ()), *sources)))
        if target and target.kind == "dataset":
            edges += column_edges([(None, items(entry, "inputs")), *fields.items()], target)
            columns += (ColumnRef(target, name) for name in fields)
    job = replace(job, column_edges=tuple(edges), traces_columns=job.traces_columns or bool(with_fields))
    return parsed._replace(job=masked_job(job), declared=declared, columns=tuple(columns))
