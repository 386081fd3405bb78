"""Who still reads what a change took away."""

import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress

from hop_lineage_provider.core import codes
from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.errors import AmbiguousNameError, SeedNotFoundError
from hop_lineage_provider.core.job import ColumnRef, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey, bare_name
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.graph.drift.pairing import Pairs, pair_outputs, place, table_name
from hop_lineage_provider.graph.index import consumers_of, index_of
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed
from hop_lineage_provider.graph.semantic import SemanticLayer
from hop_lineage_provider.hop.variables import first_unresolved

#: Stands for the columns of a writer whose fields are not all known.
_ANY = "*"


class Breakage:
    """A reader that was not updated mostly shows in today's lineage as a warning that names what it misses.

    `today` may hold more than was compared: the readers in the project's other groups.
    """

    def __init__(
        self,
        old: Lineage,
        today: Lineage,
        pairs: Pairs,
        views: Mapping[str, Question],
        semantic: SemanticModels,
    ) -> None:
        #: Today's reports on the earlier tables: what they would still find there, they still need.
        self._reports = SemanticLayer(old, semantic)
        self._unbound = SemanticLayer(today, semantic).unbound
        self._old = old
        self._lineage = today
        self._today = {before.key: today.jobs.get(after.key, after) for before, after in pairs.both}
        self._before = {after.key: before for before, after in pairs.both}
        self._missing_tables: dict[str, list[Job]] = {}
        #: Readers of `${SCHEMA}.name`. With the variable unset, that may be any table of the name.
        self._may_read: dict[str, list[Job]] = {}
        #: Today's jobs by the tables that they read, and the columns that today's jobs fill, by table.
        self._reading: dict[Hashable, list[tuple[Job, NodeKey]]] = {}
        self._filled: dict[Hashable, set[str]] = {}
        for job in today.jobs.values():
            for one in job.inputs:
                self._reading.setdefault(place(one), []).append((job, one.key))
            for one in job.outputs:
                filled = self._filled.setdefault(place(one), set())
                filled.update(column.name.lower() for column in one.columns)
                filled.update([_ANY] if job.is_pipeline and _hides_fields(job) else [])
            for name in _missing(job, "UNKNOWN_TABLE"):
                self._missing_tables.setdefault(name, []).append(job)
            for read in (one for one in job.inputs if first_unresolved(one.key.name.rpartition(".")[0])):
                self._may_read.setdefault(bare_name(read.key.name), []).append(job)
        #: The saved views that resolved before and no longer do, by the node they started from.
        self.broken_views: dict[NodeKey, list[str]] = {}
        for name, view in views.items():
            if (seed := _seed(old, view)) and not _seed(today, view):
                self.broken_views.setdefault(seed, []).append(f"view {name}")

    def of_table(self, before: Job) -> tuple[str, ...]:
        """For a table that is gone, or goes by another name. Its broken views are then accounted for."""
        names = {table_name(before), *(alias.logical_name for alias in before.aliases)}
        names |= {output.key.name for output in before.outputs}
        readers = [job for name in sorted(names) for job in self._missing_tables.get(name.lower(), ())]
        for output in before.outputs:
            readers += self._may_read.get(bare_name(output.key.name), ())
            readers += (
                today for _, today in self._readers(output.key) if self._reads_unloaded(today, output.key)
            )
            if place(output) not in self._filled:
                readers += (job for job, _ in self._reading.get(place(output), ()) if job.is_pipeline)
        keys = (before.key, *(output.key for output in before.outputs))
        views = [view for key in keys for view in self.broken_views.pop(key, ())]
        items = (item for key in keys for item in self._reports.readers.get(key, ()) if item in self._unbound)
        reports = (str(self._reports.items[item]) for item in items)
        return tuple(dict.fromkeys((*map(table_name, readers), *views, *reports)))

    def of_job(self, before: Job) -> tuple[str, ...]:
        """The saved views that started from a job which has another name today, or is gone."""
        return tuple(self.broken_views.pop(before.key, ()))

    def of_output(self, before: Job, output: Dataset) -> tuple[str, ...]:
        """For a table that a pipeline stopped writing. Other writers may fill it, or some of its columns."""
        own, filled = self._today.get(before.key), self._filled.get(place(output))
        if filled or (filled is not None and not output.columns):
            columns = (ColumnRef(output.key, column.name) for column in output.columns)
            return tuple(dict.fromkeys(name for one in columns for name in self.of_column(one, output.key)))
        readers = (job for job, _ in self._reading.get(place(output), ()) if job is not own)
        reports = (str(self._reports.items[item]) for item in self._reports.readers.get(output.key, ()))
        views = self.broken_views.pop(output.key, ())
        return tuple(dict.fromkeys((*map(table_name, readers), *views, *reports)))

    def is_reported(self, column: ColumnRef) -> bool:
        return column in self._reports.steps_from

    def missed_columns(self, dataset_today: NodeKey) -> set[str]:
        """The names that the dataset's readers miss today and did not miss before."""
        return {
            name
            for job in index_of(self._lineage).consumers.get(dataset_today, ())
            for name in _missing(job, "UNKNOWN_COLUMN")
            - _missing(self._before.get(job.key), "UNKNOWN_COLUMN")
            if not _misses_it_elsewhere(job, name, dataset_today)
        }

    def of_column(self, column: ColumnRef, dataset_today: NodeKey) -> tuple[str, ...]:
        """Follows the column through readers that lost it too, as one with `SELECT *` does."""
        writers = self._old.producers.get(column.dataset, ())
        by_hand = any(job.is_pipeline for job in writers)
        table = place(self._old.datasets[column.dataset])
        if by_hand and self._filled.get(table, set()) & {column.column.lower(), _ANY}:
            return ()
        everyone = index_of(self._lineage).consumers.get(dataset_today, ())
        readers = [job for job in everyone if column.column.lower() in _missing(job, "UNKNOWN_COLUMN")]
        # Nothing warns of a column that a pipeline stopped writing, and a reader may be new.
        readers += (
            job
            for job, key in self._reading.get(table, ())
            if (by_hand or job.is_pipeline)
            and (key, column.column.lower())
            in {(one.dataset, one.column.lower()) for one in _columns_named(job)}
        )
        lost_name = (bare_name(column.dataset.name), column.column.lower())
        readers += (job for job in self._may_read.get(lost_name[0], ()) if lost_name in _columns_read(job))
        pending, seen, reports = [column], {column}, []
        while pending:
            lost = pending.pop()
            reports += self._reports.consumers_of(lost)
            readers += (today for _, today in self._readers(lost.dataset) if _may_name(today, lost))
            for before, edges in consumers_of(self._old, lost):
                if (today := self._today.get(before.key)) is None:
                    continue
                if self._still_uses(before, today, lost):
                    readers.append(today)
                outputs = pair_outputs(before, today)[0]
                kept = {(was.key, one.name.lower()) for was, now in outputs for one in now.columns}
                targets = (
                    ColumnRef(edge.target_dataset, edge.target_column) for edge in edges if edge.target_column
                )
                gone = {
                    target for target in targets if (target.dataset, target.column.lower()) not in kept
                } - seen
                pending += sorted(gone)
                seen |= gone
        return tuple(dict.fromkeys((*map(table_name, readers), *map(str, reports))))

    def _readers(self, dataset: NodeKey) -> Iterator[tuple[Job, Job]]:
        """Those of before that are still there, as they were and as they are."""
        earlier = index_of(self._old).consumers.get(dataset, ())
        return ((job, self._today[job.key]) for job in earlier if job.key in self._today)

    def _reads_unloaded(self, job: Job, table: NodeKey) -> bool:
        """A table of that name that nothing loads any more. SQL may put the default schema before it."""
        unloaded = (one for one in job.inputs if one.key not in self._lineage.producers)
        names = (one.key.name for one in unloaded if not (one.location and one.location.catalog_key))
        return bare_name(table.name) in map(bare_name, names)

    def _still_uses(self, before: Job, today: Job, lost: ColumnRef) -> bool:
        name = lost.column.lower()
        unread = {warning.code for warning in today.warnings} & codes.UNREAD_SQL
        # A bare name that no model has any more is put down to a table whose columns are unknown.
        sources = {(one.dataset.name, one.column.lower()) for one in _columns_named(before)}
        moved_outside = today.query == before.query and any(
            one.column.lower() == name
            and (one.dataset.name, name) not in sources
            and one.dataset not in self._lineage.producers
            for one in _columns_named(today)
        )
        newly_unread = unread - {warning.code for warning in before.warnings} and today.query == before.query
        # Only a model table is sure to warn of a column that it misses.
        dangling = today.identity is None and any(
            (one.dataset.name, one.column.lower()) == (lost.dataset.name, name) and not self._is_written(one)
            for one in _columns_named(today)
        )
        return name in _missing(today, "UNKNOWN_COLUMN") or moved_outside or bool(newly_unread) or dangling

    def _is_written(self, column: ColumnRef) -> bool:
        """By any of its table's writers. A table that nothing writes may have any column."""
        if column.dataset not in self._lineage.producers:
            return True
        filled = self._filled.get(place(self._lineage.datasets[column.dataset]), {_ANY})
        return bool(filled & {column.column.lower(), _ANY})


def _hides_fields(job: Job) -> bool:
    return any(warning.code == "UNKNOWN_COLUMNS" for warning in job.warnings)


def _may_name(job: Job, column: ColumnRef) -> bool:
    """Its SQL could not be read whole, and has the word."""
    unread = any(warning.code in codes.UNREAD_SQL for warning in job.warnings)
    return bool(unread and job.query and column.column.lower() in re.findall(r"\w+", job.query.text.lower()))


def _columns_named(job: Job) -> tuple[ColumnRef, ...]:
    return (*(edge.source for edge in job.column_edges), *job.referenced_columns)


def _columns_read(job: Job) -> set[tuple[str, str]]:
    return {(bare_name(one.dataset.name), one.column.lower()) for one in _columns_named(job)}


def _missing(job: Job | None, code: str) -> set[str]:
    warnings = job.warnings if job else ()
    return {warning.missing.lower() for warning in warnings if warning.code == code and warning.missing}


def _misses_it_elsewhere(job: Job, column: str, dataset: NodeKey) -> bool:
    """Its warnings say that another of its inputs lacks the column, and not this one."""
    said = " ".join(warning.message.lower() for warning in job.warnings)
    lacking = {one.key for one in job.inputs if f" {one.key.name.lower()}.{column}," in said}
    return bool(lacking) and dataset not in lacking


def _seed(lineage: Lineage, view: Question) -> NodeKey | None:
    with suppress(SeedNotFoundError, AmbiguousNameError):
        return find_seed(lineage, view.seed, SeedSearch("")).key
    return None
