"""Derives a project's lineage: a fragment for each unit, then the linking pass."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.core.redaction import masked_text
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.models.files import ModelFiles, Selection
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.lineage.fragments import Draft
from hop_lineage_provider.lineage.linking import LinkedJob, link
from hop_lineage_provider.lineage.models.index import ModelIndex
from hop_lineage_provider.lineage.models.resolver import TableJob
from hop_lineage_provider.lineage.models.units import BuiltFeed, Scheduler, Unit, UnitResult
from hop_lineage_provider.lineage.pipelines.call import Call
from hop_lineage_provider.lineage.pipelines.call_graph import CallGraph, CallResult, FileLoad
from hop_lineage_provider.lineage.pipelines.jobs import (
    Runners,
    draft_of,
    with_files_joined,
    with_known_writers,
)
from hop_lineage_provider.lineage.pipelines.units import DerivedCall, PipelineScheduler

#: A change that is still spreading after this many rounds is cheaper to derive from nothing.
_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Derivation:
    """The lineage, and what it takes to bring it up to date after an edit."""

    lineage: Lineage
    index: ModelIndex
    calls: CallGraph
    results: Mapping[Unit, UnitResult]
    derived_calls: Mapping[Hashable, DerivedCall]
    #: The jobs of pipelines and actions, by their name and their loads.
    drafts: Mapping[tuple[str, tuple[FileLoad, ...]], Draft]
    linked: Mapping[Draft, LinkedJob]


def derive(
    models: ModelFiles, selection: Selection, namespaces: Namespaces, earlier: Derivation | None = None
) -> Derivation:
    """A job for each table that is really loaded, in load order, then for each built feed and each pipeline.

    :param earlier: From before some files were edited. The fragments that still hold are kept.
    """
    index = ModelIndex(models, selection, namespaces, earlier.index if earlier else None)
    scheduler = _scheduler(index, earlier.results if earlier else {})
    results: dict[Unit, UnitResult] = {
        file: scheduler.result(file) for file in tracked(selection.files, "Deriving lineage")
    }
    tables = [draft for result in results.values() for draft in result.fragment.drafts]
    feeds = _add_feeds(scheduler, results, [unit for result in results.values() for unit in result.feeds])
    uses = [use for result in results.values() for use in result.pipelines]
    pipelines = PipelineScheduler(scheduler, uses, earlier.derived_calls if earlier else {})
    with index.broken.tolerated(index.advisory):
        calls = pipelines.run(selection.pipelines.chosen)
        derived = pipelines.calls_of(calls)
        feeds += _add_feeds(scheduler, results, [unit for one in derived for unit in one.feeds])
    if earlier and scheduler.met_a_cycle():
        return derive(models, selection, namespaces)

    layouts = {load: one.layouts for one in derived for load in one.result.loads}
    staging = {use.file for use in uses if use.inline}
    drafts = {
        job: (earlier and earlier.drafts.get(job)) or draft_of(index, *job, layouts[job[1][0]])
        for job in calls.jobs.items()
        # One that only gives a model's table its rows is part of that table's job.
        if job[1][0].file not in staging or any(load.effects.writes for load in job[1])
    }
    runners = Runners(calls)
    run_by = [
        *map(runners.of_table, tables),
        *(() for _ in feeds),
        *(runners.of_loads(job[1]) for job in drafts),
    ]
    of_models = [*tables, *sorted(feeds, key=lambda draft: draft.job.key)]
    every = [*with_known_writers(of_models, list(drafts.values())), *drafts.values()]
    every = with_files_joined(every, as_text(index.project.home))
    fragments = (result.fragment for result in results.values())
    linked = link(every, fragments, run_by, earlier.linked if earlier else {})
    lineage = _lineage(index, linked, (*selection.pipelines.warnings, *calls.warnings))
    return Derivation(lineage, index, calls, results, pipelines.derived, drafts, linked)


def derive_alone(derivation: Derivation, file: str) -> CallResult:
    """A file as if it were run by itself, such as one that is left out or is only a sub-pipeline."""
    pipelines = PipelineScheduler(Scheduler(derivation.index, derivation.results), (), {})
    return pipelines.result(Call.of(file))


def derive_names(models: ModelFiles, selection: Selection, namespaces: Namespaces) -> Lineage:
    """Only the models' jobs and their outputs' names, for which no SQL, catalog or other file is read."""
    index = ModelIndex(models, selection, namespaces)
    jobs = [TableJob(table) for file in selection.files for table in index.tables_in(file)]
    for job in jobs:
        job.warnings += job.table.file.warnings
    drafts = [job.finish(index, job.output.build()) for job in jobs]
    return _lineage(index, link(drafts, (), [()] * len(drafts), {}))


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
        holding = {
            unit: result for unit, result in kept.items() if scheduler.holds(result.fragment.consulted)
        }
        if len(holding) == len(kept):
            return scheduler
        kept = holding
    return Scheduler(index, {})


def _add_feeds(
    scheduler: Scheduler, results: dict[Unit, UnitResult], pending: list[BuiltFeed]
) -> list[Draft]:
    """Derives these built feeds and those behind them, unless `results` has them."""
    known = {unit.feed for unit in results if isinstance(unit, BuiltFeed)}
    drafts: list[Draft] = []
    for unit in pending:
        if unit.feed not in known:
            known.add(unit.feed)
            result = results[unit] = scheduler.result(unit)
            drafts += result.fragment.drafts
            pending += result.feeds
    return drafts


def _lineage(
    index: ModelIndex, linked: Mapping[Draft, LinkedJob], of_pipelines: Iterable[LineageWarning] = ()
) -> Lineage:
    doubts = (one._replace(message=masked_text(one.message), advisory=index.advisory) for one in of_pipelines)
    # A file's warnings travel with its jobs, and one without tables has none.
    jobless = (one for file in index.selection.files if not file.model.tables for one in file.warnings)
    warnings = (*index.project.warnings, *index.broken.warnings, *jobless, *doubts)
    return Lineage((one.job for one in linked.values()), warnings)
