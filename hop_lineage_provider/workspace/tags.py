"""Puts marks and the catalog's tags on a lineage's datasets, so that events and the page have them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from hop_lineage_provider.core.dataset import Dataset, Mark
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.marks import MarkedColumn
from hop_lineage_provider.hop.project.project import Project

#: Where Data Hopper EDW publishes a record of each model table.
_FOLDERS = {Layer.DV: "models", Layer.BV: "business-vault", Layer.DM: "dimensional"}


def by_table(marked: Iterable[MarkedColumn]) -> dict[NodeKey, list[Mark]]:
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
            if (record := project.catalog(catalog).record(*path.rsplit("/", 1))) and record.tags:
                found[key] = record.tags
    return found


def tagged(
    lineage: Lineage,
    marks: Mapping[NodeKey, Iterable[Mark]],
    tags: Mapping[NodeKey, tuple[str, ...]],
    warnings: Iterable[LineageWarning] = (),
) -> Lineage:
    """With these in place of the marks and tags that those datasets had."""
    if not (marks or tags or warnings):
        return lineage

    def dataset(one: Dataset) -> Dataset:
        names = {column.name for column in one.columns}
        own = sorted(mark for mark in marks.get(one.key, one.marks) if mark.column in names)
        return replace(one, marks=tuple(own), tags=tags.get(one.key, one.tags))

    jobs = (
        replace(job, inputs=tuple(map(dataset, job.inputs)), outputs=tuple(map(dataset, job.outputs)))
        if any(one.key in marks or one.key in tags for one in (*job.inputs, *job.outputs))
        else job
        for job in lineage.jobs.values()
    )
    return Lineage(jobs, (*lineage.warnings, *warnings))
