"""The description of pipelines, as text and data."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from hop_lineage_provider.core.job import Flow, RunBy
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.render.text import one_line


class FieldSource(NamedTuple):
    dataset: NodeKey
    column: str
    flow: Flow


class TransformDescription(NamedTuple):
    name: str
    type: str
    #: False when the fields may be wrong or too few.
    complete: bool
    #: Its main output in order, each field with its sources.
    fields: list[tuple[str, list[FieldSource]]]


class PipelineDescription(NamedTuple):
    #: Its path in the project.
    file: str
    reads: list[NodeKey]
    writes: list[NodeKey]
    run_by: list[RunBy]
    transforms: list[TransformDescription]


def pipelines_json(
    pipelines: Iterable[PipelineDescription], warnings: Iterable[LineageWarning]
) -> dict[str, Any]:
    return {
        "pipelines": [
            {
                "file": pipeline.file,
                "reads": [*map(_dataset, pipeline.reads)],
                "writes": [*map(_dataset, pipeline.writes)],
                "runBy": [one._asdict() for one in pipeline.run_by],
                "transforms": [*map(_transform, pipeline.transforms)],
            }
            for pipeline in pipelines
        ],
        "warnings": [warning.to_json() for warning in warnings],
    }


def _dataset(key: NodeKey) -> dict[str, str]:
    return {"namespace": key.namespace, "dataset": key.name}


def _transform(transform: TransformDescription) -> dict[str, Any]:
    fields = [{"name": name, "sources": [*map(_source, sources)]} for name, sources in transform.fields]
    return {**transform._asdict(), "fields": fields}


def _source(source: FieldSource) -> dict[str, str]:
    kind = "DIRECT" if source.flow.direct else "INDIRECT"
    return {**_dataset(source.dataset), "column": source.column, "type": kind, "subtype": str(source.flow)}


def pipelines_text(pipelines: Sequence[PipelineDescription]) -> str:
    return ("\n\n".join("\n".join(_lines(one)) for one in pipelines) or "No pipeline is read.") + "\n"


def _lines(pipeline: PipelineDescription) -> Iterator[str]:
    yield one_line(pipeline.file)
    for label, names in (
        ("Reads", [key.name for key in pipeline.reads]),
        ("Writes", [key.name for key in pipeline.writes]),
        ("Run by", [f"{one.file} ({one.action})" for one in pipeline.run_by]),
    ):
        yield "  " + one_line(f"{label}: {', '.join(names) or 'nothing'}")
    for transform in pipeline.transforms:
        names = [name for name, _ in transform.fields]
        doubt = "" if transform.complete else "  (may be wrong or short)"
        yield "  " + one_line(
            f"{transform.name} [{transform.type}]: {', '.join(names) or 'no fields'}{doubt}"
        )
