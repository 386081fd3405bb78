"""Finds views, tables, pipelines, columns and semantic items by parts of their name, in any letter case."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey, job_name
from hop_lineage_provider.core.question import DatasetSeed, Question, TableSeed
from hop_lineage_provider.core.semantic import SemanticKind
from hop_lineage_provider.graph.pipelines import pipeline_files
from hop_lineage_provider.graph.semantic import SemanticItem

_KINDS = ("view", "table", "pipeline", "workflow", "column", "selection", "measure", "attribute")


class Hit(NamedTuple):
    kind: Literal["view", "table", "pipeline", "workflow", "column"] | SemanticKind
    #: The view's name, the dataset's, the file's path, or the item's in full.
    name: str
    #: What held the text, such as `alias` or `backend`, and its value.
    field: str
    value: str
    dataset: NodeKey | None = None
    column: str | None = None
    layer: Layer | None = None
    item: SemanticItem | None = None


def search_lineage(
    lineage: Lineage,
    views: Mapping[str, Question],
    text: str,
    items: Iterable[SemanticItem] = (),
    files: Iterable[str] = (),
) -> list[Hit]:
    """By kind; within each, whole names before beginnings before the rest.

    :param files: Pipelines and workflows besides those that have or run a job.
    """
    sought = text.strip().casefold()
    words = sought.split()
    may_qualify = "." in sought or len(words) > 1
    hits = [
        Hit("view", name, *found)
        for name, view in views.items()
        if (found := _first(_view_fields(name, view), words))
    ]
    for key, dataset in lineage.datasets.items():
        if found := _first(_table_fields(lineage, key), words):
            hits.append(Hit("table", key.name, *found, key, None, lineage.layer_of(key)))
        for column in dataset.columns:
            qualified = f"{key.name}.{column.name}" if may_qualify and not found else column.name
            if _holds(qualified, words):
                hits.append(
                    Hit("column", key.name, "name", qualified, key, column.name, lineage.layer_of(key))
                )
    for file in dict.fromkeys((*pipeline_files(lineage), *files)):
        if _holds(file, words):
            hits.append(Hit("workflow" if file.lower().endswith(".hwf") else "pipeline", file, "name", file))
    for item in items:
        names = (("name", item.full_name if "." in sought else item.name), ("header", item.header))
        if found := _first((*names, ("column", item.expression)), words):
            hits.append(Hit(item.kind, item.full_name, *found, item=item))

    def rank(hit: Hit) -> tuple[int, bool, bool, str, str]:
        value = hit.value.casefold()
        return (
            _KINDS.index(hit.kind),
            sought not in (value, (hit.column or value).casefold()),
            not value.startswith(sought),
            hit.name,
            value,
        )

    return sorted(hits, key=rank)


def _first(fields: Iterable[tuple[str, str | None]], words: list[str]) -> tuple[str, str] | None:
    return next(((field, value) for field, value in fields if value and _holds(value, words)), None)


def _holds(value: str, words: list[str]) -> bool:
    return all(map(value.casefold().__contains__, words))


def _view_fields(name: str, view: Question) -> Iterator[tuple[str, str | None]]:
    yield "name", name
    seed = view.seed
    if isinstance(seed, TableSeed):
        yield "table", seed.table
        yield "job", seed.layer and job_name(seed.layer, seed.model or "", seed.table)
    else:
        yield "dataset" if isinstance(seed, DatasetSeed) else "job", seed.name
    yield from (
        ("backend", view.backend),
        ("model file", view.model_filename),
        ("description", view.description),
    )


def _table_fields(lineage: Lineage, key: NodeKey) -> Iterator[tuple[str, str | None]]:
    yield "name", key.name
    for job in lineage.producers.get(key, ()):
        yield "logical name", job.identity.logical_name if job.identity else None
        yield from (("alias", alias.logical_name) for alias in job.aliases)
    yield from (("physical name", link.name) for link in lineage.datasets[key].symlinks)
