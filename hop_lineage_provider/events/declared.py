"""Jobs as OpenLineage's `lineage` facets declare them.

Everywhere else, each input of a job feeds each output. So a job whose outputs have different sources is
split into parts, and data that one job hands to another becomes a dataset between them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey, dataset_key, job_key
from hop_lineage_provider.events.sightings import Sighting


def as_declared(runs: Sequence[Sighting]) -> list[Job]:
    reads: dict[NodeKey, list[NodeKey]] = {}
    hands_over: set[NodeKey] = set()
    for run in runs:
        for target, sources in run.declared.items():
            named = [one or run.job.key for one in sources if one or (target and target.kind == "job")]
            hands_over.update(one for one in named if one.kind == "job")
            if target is None or target.kind == "job":
                reads.setdefault(target or run.job.key, []).extend(map(_data, named))
    unknown = sorted((reads.keys() | hands_over) - {run.job.key for run in runs})
    jobs: list[Job] = []
    for run in (*runs, *(Sighting(Job(key, traces_columns=False), "", True) for key in unknown)):
        job = run.job
        if not job.identity:
            # A column's source is an input, whether or not the event lists it.
            named = [edge.source.dataset for edge in job.column_edges]
            job = replace(job, inputs=_with(job.inputs, named))
        if job.key in reads or job.key in hands_over:
            handed = [_data(job.key)] if job.key in hands_over else []
            job = replace(
                job, inputs=_with(job.inputs, reads.get(job.key, ())), outputs=_with(job.outputs, handed)
            )
        jobs += _parts(run._replace(job=job), reads.get(job.key, [])) if run.declared else [job]
    return jobs


def with_job_whole(lineage: Lineage, name: str) -> Lineage:
    """For a question that starts from a job that was split: its parts as one job again."""
    parts = [job for key, job in lineage.jobs.items() if key.name.startswith(f"{name} [")]
    if not parts or any(key.name == name for key in lineage.jobs):
        return lineage
    jobs = dict(lineage.jobs)
    for one in parts:
        del jobs[one.key]
        key = job_key(one.key.namespace, name)
        known = jobs.get(key) or replace(one, key=key)
        jobs[key] = replace(
            known,
            inputs=tuple(dict.fromkeys(known.inputs + one.inputs)),
            outputs=tuple(dict.fromkeys(known.outputs + one.outputs)),
            column_edges=tuple(dict.fromkeys(known.column_edges + one.column_edges)),
            traces_columns=known.traces_columns and one.traces_columns,
        )
    return Lineage(jobs.values(), lineage.warnings, lineage.datasets.values())


def _parts(run: Sighting, own_sources: list[NodeKey]) -> Iterator[Job]:
    """One for each set of sources. An output of which nothing is declared has all the job's inputs."""
    job = run.job
    listed = [one.key for one in job.inputs]
    through_job = own_sources if None in run.declared else listed
    traced = {column.dataset for column in run.columns}
    targets = (key for key in run.declared if key and key.kind == "dataset")
    groups: dict[tuple[frozenset[NodeKey], bool], list[Dataset]] = {}
    for output in _with(job.outputs, targets):
        declared = run.declared.get(output.key, (None,) if output.key == _data(job.key) else listed)
        sources = {key for one in declared for key in ([_data(one)] if one else through_job)}
        sources.update(edge.source.dataset for edge in job.column_edges if edge.target_dataset == output.key)
        groups.setdefault((frozenset(sources), output.key in traced), []).append(output)
    # What feeds no output is still read, and the job fails without it.
    if (unused := frozenset(listed).difference(*(sources for sources, _ in groups))) or not groups:
        groups[unused, False] = []
    inputs = {one.key: one for one in job.inputs}
    labels: set[str] = set()
    for (feeding, traces_columns), outputs in groups.items():
        label = outputs[0].key.name if outputs else "reads"
        label = outputs[0].key.id if outputs and label in labels | {"reads"} else label
        labels.add(label)
        written = {one.key for one in outputs}
        yield replace(
            job,
            key=job.key if len(groups) == 1 else job_key(job.key.namespace, f"{job.key.name} [{label}]"),
            inputs=tuple(inputs.get(key) or Dataset(key) for key in sorted(feeding)),
            outputs=tuple(outputs),
            column_edges=tuple(edge for edge in job.column_edges if edge.target_dataset in written),
            traces_columns=traces_columns,
        )


def _data(node: NodeKey) -> NodeKey:
    return node if node.kind == "dataset" else dataset_key(node.namespace, f"{node.name} (result)")


def _with(datasets: tuple[Dataset, ...], keys: Iterable[NodeKey]) -> tuple[Dataset, ...]:
    known = {one.key for one in datasets}
    return (*datasets, *(Dataset(key) for key in dict.fromkeys(keys) if key not in known))
