"""Derives a project's lineage, or a part of it: a fragment for each unit, then the linking pass."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.core.redaction import masked_text
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.models.files import AnyModelFile, ModelFiles, Selection
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.lineage.derived import Derived, Part, in_order
from hop_lineage_provider.lineage.fragments import Draft
from hop_lineage_provider.lineage.linking import link
from hop_lineage_provider.lineage.models.index import ModelIndex
from hop_lineage_provider.lineage.models.masking import Masked, masked_columns
from hop_lineage_provider.lineage.models.resolver import TableJob
from hop_lineage_provider.lineage.models.units import BuiltFeed, Scheduler, UnitResult
from hop_lineage_provider.lineage.pipelines.call import Call
from hop_lineage_provider.lineage.pipelines.call_graph import CallGraph, CallResult
from hop_lineage_provider.lineage.pipelines.jobs import (
    Runners,
    draft_of,
    with_files_joined,
    with_known_writers,
)
from hop_lineage_provider.lineage.pipelines.units import PipelineScheduler
from hop_lineage_provider.lineage.relation import Relation


class Stages(NamedTuple):
    """One job on its way."""

    unit: str
    draft: Draft
    #: As it went into the linking pass, fitted to the pipelines' jobs.
    fitted: Draft
    job: Job


@dataclass(frozen=True)
class Derivation:
    index: ModelIndex
    #: The models that were derived.
    files: Sequence[AnyModelFile]
    tables: Scheduler
    pipelines: PipelineScheduler
    calls: CallGraph
    #: Of models and built feeds, by unit.
    results: Mapping[str, UnitResult]
    jobs: Sequence[Stages]
    #: Each dataset as it was settled, by id.
    relations: Mapping[Hashable, Relation]
    warnings: dict[str, tuple[LineageWarning, ...]]
    masked: Mapping[str, Masked]

    @property
    def is_repeatable(self) -> bool:
        """False if something went wrong that may go right next time, with the same files."""
        doubts = (*self.warnings.values(), *(one.job.warnings for one in self.jobs))
        codes = {one.code for one in self.index.broken.errors} | {one.code for own in doubts for one in own}
        return self.index.is_repeatable and "UNREADABLE_FILE" not in codes

    def derived(self) -> Derived:
        jobs, owners = in_order(((one.unit, one.job) for one in self.jobs), self.index.chosen)
        marks = {unit: one.marks for unit, one in self.masked.items() if one.marks}
        return Derived(jobs, owners, self.warnings, marks, self.index.only_group)


def derive(
    models: ModelFiles,
    selection: Selection,
    namespaces: Namespaces,
    part: Part | None = None,
    *,
    only: Collection[str] | None = None,
) -> Derivation:
    """A job for each table that is really loaded, for each built feed, and for each pipeline.

    :param part: To derive only these units. `selection` then has only their files.
    :param only: To derive only these files, as if the others had no jobs.
    """
    index = ModelIndex(models, selection, namespaces, part)
    scheduler = Scheduler(index)
    only = part.units if part else only
    files = [file for file in selection.files if only is None or index.name_of(file) in only]
    results = {
        index.name_of(file): scheduler.model_result(file) for file in tracked(files, "Deriving lineage")
    }
    tables = [(unit, draft) for unit, result in results.items() for draft in result.fragment.drafts]
    feeds = _add_feeds(scheduler, results, [unit for result in results.values() for unit in result.feeds])
    uses = [use for result in results.values() for use in result.pipelines]
    pipelines = PipelineScheduler(scheduler, uses, only)
    with index.broken.tolerated(index.advisory):
        calls = pipelines.run(selection.pipelines.chosen)
        derived = pipelines.calls_of(calls)
        feeds += _add_feeds(scheduler, results, [unit for one in derived for unit in one.feeds])
    feeds.sort(key=lambda one: (one[1].job.key, one[0]))

    layouts = {load: one.layouts for one in derived for load in one.result.loads}
    staging = {use.file for use in uses if use.inline}
    loads = {
        name: own
        for name, own in calls.jobs.items()
        # One that only gives a model's table its rows is part of that table's job.
        if own[0].file not in staging or any(load.effects.writes for load in own)
    }
    of_models = [draft for _, draft in (*tables, *feeds)]
    of_pipelines = [draft_of(index, name, own, layouts[own[0]]) for name, own in loads.items()]
    runners = Runners(calls)
    run_by = [
        *(runners.of_table(draft) for _, draft in tables),
        *(() for _ in feeds),
        *map(runners.of_loads, loads.values()),
    ]
    fitted = [*with_known_writers(of_models, of_pipelines), *of_pipelines]
    fitted = with_files_joined(fitted, as_text(index.project.home))
    jobs, relations = link(fitted, (result.fragment for result in results.values()), run_by, part)
    units = [*(unit for unit, _ in (*tables, *feeds)), *(own[0].file for own in loads.values())]
    stages = list(map(Stages, units, (*of_models, *of_pipelines), fitted, jobs))
    warnings = _warnings(index, files, {"": selection.pipelines.warnings, **calls.doubts})
    masked = masked_columns(scheduler, files, only)
    return Derivation(index, files, scheduler, pipelines, calls, results, stages, relations, warnings, masked)


def derive_alone(derivation: Derivation, file: str) -> CallResult:
    """A file as if it were run by itself, such as one that is left out or is only a sub-pipeline."""
    return PipelineScheduler(derivation.tables, ()).result(Call.of(file))


def derive_names(models: ModelFiles, selection: Selection, namespaces: Namespaces) -> Lineage:
    """Only the models' jobs and their outputs' names, for which no SQL, catalog or other file is read."""
    index = ModelIndex(models, selection, namespaces)
    jobs = [TableJob(table) for file in selection.files for table in index.tables_in(file)]
    for job in jobs:
        job.warnings += job.table.file.warnings
    drafts = [job.finish(index, job.output.build()) for job in jobs]
    warnings = (one for own in _warnings(index, selection.files, {}).values() for one in own)
    return Lineage(link(drafts, (), [()] * len(drafts))[0], warnings)


def _add_feeds(
    scheduler: Scheduler, results: dict[str, UnitResult], pending: list[BuiltFeed]
) -> list[tuple[str, Draft]]:
    """Derives these built feeds and those behind them, unless `results` has them."""
    drafts: list[tuple[str, Draft]] = []
    for feed in pending:
        if feed.unit not in results:
            result = results[feed.unit] = scheduler.feed_result(feed)
            drafts += ((feed.unit, draft) for draft in result.fragment.drafts)
            pending += result.feeds
    return drafts


def _warnings(
    index: ModelIndex, files: Iterable[AnyModelFile], of_pipelines: Mapping[str, Iterable[LineageWarning]]
) -> dict[str, tuple[LineageWarning, ...]]:
    found = {"": (*index.project.warnings, *index.broken.warnings)}
    # A file's warnings travel with its jobs, and one without tables has none.
    found |= {index.name_of(file): file.warnings for file in files if not file.model.tables}
    for unit, doubts in of_pipelines.items():
        safe = (one._replace(message=masked_text(one.message), advisory=index.advisory) for one in doubts)
        found[unit] = (*found.get(unit, ()), *safe)
    return {unit: own for unit, own in found.items() if own}
