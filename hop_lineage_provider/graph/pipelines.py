"""What questions need to know of pipelines: which output depends on which input, and who runs what."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hop_lineage_provider.core.job import ColumnEdge, Flow, Job, JobKind
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey

_HOME = "${PROJECT_HOME}/"


class Dependency(NamedTuple):
    """One output of a pipeline on one of its inputs."""

    source: NodeKey
    target: NodeKey
    #: The output's columns that an edge from the input ends at. None is its rows.
    columns: frozenset[str | None]
    #: The output's rows are made from the input's, whereas a lookup only fills in columns.
    gives_rows: bool


def is_pipeline(job: Job) -> bool:
    """A workflow's action that moves data counts too."""
    return job.layer is Layer.PIPELINE


def dependencies(job: Job) -> list[Dependency]:
    """An input or output that no edge touches, as with `COUNT(*)`, may depend on anything in the job."""
    edges: dict[NodeKey, dict[NodeKey, list[ColumnEdge]]] = {output.key: {} for output in job.outputs}
    for edge in job.column_edges:
        edges.setdefault(edge.target_dataset, {}).setdefault(edge.source.dataset, []).append(edge)
    used = {source for sources in edges.values() for source in sources}
    read = dict.fromkeys((*(one.key for one in job.inputs), *(one.dataset for one in job.referenced_columns)))
    found = []
    for target, traced in edges.items():
        untraced = (key for key in read if key != target and not (traced and key in used))
        sources: dict[NodeKey, list[ColumnEdge]] = {key: [] for key in untraced} | traced
        lookups = {key for key, own in sources.items() if _is_lookup(own)}
        for key, own in sources.items():
            gives_rows = key not in lookups or len(lookups) == len(sources)
            found.append(Dependency(key, target, frozenset(one.target_column for one in own), gives_rows))
    return found


def _is_lookup(edges: list[ColumnEdge]) -> bool:
    """It gives values, and each by a join on a key of its own."""
    joined = {edge.target_column for edge in edges if edge.flow is Flow.JOIN} - {None}
    return any(edge.flow.direct for edge in edges) and all(edge.target_column in joined for edge in edges)


def file_of(job: Job) -> str | None:
    """The path in the project of the file that defines the job."""
    return job.origin.file and job.origin.file.removeprefix(_HOME)


def files_running(job: Job) -> Iterator[str]:
    """The job's own pipeline or workflow, and each that runs it."""
    if is_pipeline(job) and (own := file_of(job)):
        yield own
    yield from (one.file for one in job.run_by)


def pipeline_files(lineage: Lineage) -> list[str]:
    """The pipelines and workflows that have or run a job."""
    return sorted({file for job in lineage.jobs.values() for file in files_running(job)})


def files_named(name: str, files: Iterable[str]) -> list[str]:
    """By the path in the project, else by its end, with or without the extension."""
    name = name.replace("\\", "/").removeprefix(_HOME).removeprefix("./")
    files = list(files)
    ends = tuple(f"/{name}{suffix}".lower() for suffix in ("", ".hpl", ".hwf"))
    return [name] if name in files else [file for file in files if f"/{file}".lower().endswith(ends)]


def jobs_run_by(lineage: Lineage, files: Iterable[str]) -> list[Job]:
    wanted = set(files)
    return [job for job in lineage.jobs.values() if not wanted.isdisjoint(files_running(job))]


def short_name(job: Job) -> str:
    """A pipeline's or action's own name, with what tells its calls apart."""
    own = job.origin.name
    _, found, call = job.key.name.rpartition(f"/{own}[")
    return f"{own}[{call}" if found else own or job.key.name


def kind_in_words(job: Job) -> str:
    return {JobKind.PIPELINE: "Pipeline", JobKind.WORKFLOW_ACTION: "Workflow action"}.get(
        job.origin.kind, "Job"
    )
