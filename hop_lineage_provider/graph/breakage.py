"""Who still reads what a change took away."""

from collections.abc import Mapping
from contextlib import suppress

from hop_lineage_provider.core.errors import AmbiguousNameError, SeedNotFoundError
from hop_lineage_provider.core.job import ColumnRef, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.graph.index import index_of
from hop_lineage_provider.graph.pairing import Pairs, table_name
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed


class Breakage:
    """A reader that was not updated shows in today's lineage as a warning that names what it misses."""

    def __init__(self, old: Lineage, new: Lineage, pairs: Pairs, views: Mapping[str, Question]) -> None:
        self._old = old
        self._today = {before.key: after for before, after in pairs.both}
        self._before = {after.key: before for before, after in pairs.both}
        self._new_consumers = index_of(new).consumers
        self._missing_tables: dict[str, list[Job]] = {}
        for job in new.jobs.values():
            for name in _missing(job, "UNKNOWN_TABLE"):
                self._missing_tables.setdefault(name, []).append(job)
        #: The saved views that resolved before and no longer do, by the node they started from.
        self.broken_views: dict[NodeKey, list[str]] = {}
        for name, view in views.items():
            if (seed := _seed(old, view)) and not _seed(new, view):
                self.broken_views.setdefault(seed, []).append(f"view {name}")

    def of_table(self, before: Job) -> tuple[str, ...]:
        """For a table that is gone, or goes by another name. Its broken views are then accounted for."""
        names = {table_name(before), *(alias.logical_name for alias in before.aliases)}
        names |= {output.key.name for output in before.outputs}
        readers = [job for name in sorted(names) for job in self._missing_tables.get(name.lower(), ())]
        # SQL may put the default schema before the name.
        for output in before.outputs:
            for reader in index_of(self._old).consumers.get(output.key, ()):
                today = self._today.get(reader.key)
                missed = (
                    {name.rpartition(".")[2] for name in _missing(today, "UNKNOWN_TABLE")} if today else ()
                )
                if today and output.key.name.lower().rpartition(".")[2] in missed:
                    readers.append(today)
        keys = (before.key, *(output.key for output in before.outputs))
        views = [view for key in keys for view in self.broken_views.pop(key, ())]
        return tuple(dict.fromkeys((*map(table_name, readers), *views)))

    def missed_columns(self, dataset_today: NodeKey) -> set[str]:
        """The names that the dataset's readers miss today and did not miss before."""
        missed: set[str] = set()
        for job in self._new_consumers.get(dataset_today, ()):
            before = self._before.get(job.key)
            missed |= _missing(job, "UNKNOWN_COLUMN") - (
                _missing(before, "UNKNOWN_COLUMN") if before else set()
            )
        return missed

    def of_column(self, column: ColumnRef, dataset_today: NodeKey) -> tuple[str, ...]:
        """Follows the column through readers that lost it too, as one with `SELECT *` does."""
        name = column.column.lower()
        readers = [
            job
            for job in self._new_consumers.get(dataset_today, ())
            if name in _missing(job, "UNKNOWN_COLUMN")
        ]
        pending, seen = [column], {column}
        while pending:
            lost = pending.pop()
            for before in index_of(self._old).consumers.get(lost.dataset, ()):
                edges = [edge for edge in before.column_edges if edge.source == lost]
                today = self._today.get(before.key)
                if not edges or today is None:
                    continue
                if lost.column.lower() in _missing(today, "UNKNOWN_COLUMN"):
                    readers.append(today)
                kept = {one.name.lower() for output in today.outputs for one in output.columns}
                targets = (
                    ColumnRef(edge.target_dataset, edge.target_column) for edge in edges if edge.target_column
                )
                gone = {target for target in targets if target.column.lower() not in kept} - seen
                pending += sorted(gone)
                seen |= gone
        return tuple(dict.fromkeys(map(table_name, readers)))


def _missing(job: Job, code: str) -> set[str]:
    return {warning.missing.lower() for warning in job.warnings if warning.code == code and warning.missing}


def _seed(lineage: Lineage, view: Question) -> NodeKey | None:
    with suppress(SeedNotFoundError, AmbiguousNameError):
        return find_seed(lineage, view.seed, SeedSearch("")).key
    return None
