"""Puts marks and the catalog's tags on a lineage's datasets, so that events and the page have them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from operator import is_
from typing import TYPE_CHECKING

from hop_lineage_provider.core.dataset import Dataset, Mark
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.hop.project.project import Project

if TYPE_CHECKING:
    from hop_lineage_provider.graph.marks import MarkedColumn

#: Where Data Hopper EDW publishes a record of each model table.
_FOLDERS = {Layer.DV: "models", Layer.BV: "business-vault", Layer.DM: "dimensional"}


def by_table(marked: Iterable["MarkedColumn"]) -> dict[NodeKey, list[Mark]]:
    found: dict[NodeKey, list[Mark]] = {}
    for one in marked:
        found.setdefault(one.dataset, []).append(Mark(one.column, one.mark, one.clear, one.source))
    return found


def catalog_tags(project: Project, lineage: Lineage) -> dict[NodeKey, tuple[str, ...]]:
    found = {}
    for key, dataset in lineage.datasets.items():
        place, own = dataset.location, lineage.identity_of(key)
        if place and place.catalog_key:
            catalog, path = place.catalog_connection, place.catalog_key
        elif own and own.layer in _FOLDERS:
            catalog = own.catalog_connection
            path = f"hop/{project.key}/{_FOLDERS[own.layer]}/{own.model_name}/{own.logical_name}"
        else:
            continue
        # A broken record that the lineage needs has been reported.
        with suppress(InputError):
            if (record := project.catalog(catalog).summary(*path.rsplit("/", 1))) and record.tags:
                found[key] = record.tags
    return found


def tagged(
    lineage: Lineage,
    marks: Mapping[NodeKey, Iterable[Mark]],
    tags: Mapping[NodeKey, tuple[str, ...]] | None = None,
) -> Lineage:
    """With these marks and no others. The same for tags, if any are given."""
    done: dict[int, Dataset] = {}

    def dataset(one: Dataset) -> Dataset:
        labels, own = one.tags if tags is None else tags.get(one.key, ()), tuple[Mark, ...]()
        if one.key in marks:
            names = {column.name for column in one.columns}
            own = tuple(sorted(mark for mark in marks[one.key] if mark.column in names))
        if (one.marks, one.tags) == (own, labels):
            return one
        # Its readers share one object, and go on doing so.
        return done.get(id(one)) or done.setdefault(id(one), replace(one, marks=own, tags=labels))

    def job(one: Job) -> Job:
        inputs, outputs = tuple(map(dataset, one.inputs)), tuple(map(dataset, one.outputs))
        same = all(map(is_, inputs + outputs, one.inputs + one.outputs))
        return one if same else replace(one, inputs=inputs, outputs=outputs)

    jobs = [*map(job, lineage.jobs.values())]
    return Lineage(jobs, lineage.warnings, map(dataset, lineage.datasets.values())) if done else lineage
