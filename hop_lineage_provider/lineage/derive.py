"""Derives a project's lineage: a fragment for each unit, then the linking pass."""

from collections.abc import Mapping
from dataclasses import dataclass

from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.hop.models.files import ModelFiles, Selection
from hop_lineage_provider.lineage.fragments import Draft
from hop_lineage_provider.lineage.linking import LinkedJob, link
from hop_lineage_provider.lineage.models.index import ModelIndex
from hop_lineage_provider.lineage.models.resolver import TableJob
from hop_lineage_provider.lineage.models.units import BuiltFeed, Scheduler, Unit, UnitResult

#: A change that is still spreading after this many rounds is cheaper to derive from nothing.
_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Derivation:
    """The lineage, and what it takes to bring it up to date after an edit."""

    lineage: Lineage
    index: ModelIndex
    results: Mapping[Unit, UnitResult]
    linked: Mapping[Draft, LinkedJob]


def derive(
    models: ModelFiles, selection: Selection, namespaces: Namespaces, earlier: Derivation | None = None
) -> Derivation:
    """One job for each table that is really loaded, in load order, then one for each built feed.

    :param earlier: From before some model files were edited. The fragments that still hold are kept.
    """
    index = ModelIndex(models, selection, namespaces, earlier.index if earlier else None)
    scheduler = _scheduler(index, earlier.results if earlier else {})
    results: dict[Unit, UnitResult] = {
        file: scheduler.result(file) for file in tracked(selection.files, "Deriving lineage")
    }
    drafts = [draft for result in results.values() for draft in result.fragment.drafts]
    feeds, pending = {}, [unit for result in results.values() for unit in result.feeds]
    for unit in pending:
        if unit.feed not in feeds:
            result = results[unit] = scheduler.result(unit)
            feeds[unit.feed] = result.fragment.drafts[0]
            pending += result.feeds
    if earlier and scheduler.met_a_cycle():
        return derive(models, selection, namespaces)
    drafts += sorted(feeds.values(), key=lambda draft: draft.job.key)
    linked = link(drafts, (result.fragment for result in results.values()), earlier.linked if earlier else {})
    return Derivation(_lineage(index, linked), index, results, linked)


def derive_names(models: ModelFiles, selection: Selection, namespaces: Namespaces) -> Lineage:
    """Only the jobs and their outputs' names, for which no SQL, catalog or other model is read."""
    index = ModelIndex(models, selection, namespaces)
    jobs = [TableJob(table) for file in selection.files for table in index.tables_in(file)]
    for job in jobs:
        job.warnings += job.table.file.warnings
    return _lineage(index, link([job.finish(index, job.output.build()) for job in jobs], (), {}))


def _scheduler(index: ModelIndex, earlier: Mapping[Unit, UnitResult]) -> Scheduler:
    """One that keeps the fragments which still hold. Dropping one may change what others consulted."""
    chosen = set(index.selection.files)
    kept = {
        unit: result
        for unit, result in earlier.items()
        if (index.models.is_current(unit.file) if isinstance(unit, BuiltFeed) else unit in chosen)
    }
    for _ in range(_MAX_ROUNDS):
        scheduler = Scheduler(index, kept)
        holding = {unit: result for unit, result in kept.items() if scheduler.holds(result.fragment)}
        if len(holding) == len(kept):
            return scheduler
        kept = holding
    return Scheduler(index, {})


def _lineage(index: ModelIndex, linked: Mapping[Draft, LinkedJob]) -> Lineage:
    # A file's warnings travel with its jobs, and one without tables has none.
    jobless = (one for file in index.selection.files if not file.model.tables for one in file.warnings)
    warnings = (*index.project.warnings, *index.broken.warnings, *jobless)
    return Lineage((one.job for one in linked.values()), warnings)
