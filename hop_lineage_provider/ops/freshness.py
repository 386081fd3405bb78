"""Whether tables have loaded successfully since a given time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple, Self

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.history import History, TableHistory, read_history
from hop_lineage_provider.ops.records import MILLISECOND, Run, TableLoad, TableRef, stored_models

# Hop publishes a run within about a second of its last pipeline's end.
_PUBLISHING = timedelta(seconds=2)


class AwaitedTables(NamedTuple):
    """`unmeasurable` are those among `tables` for which Hop normally writes no row.

    `partial_loads` says that feeds have record source groups, so a batch may have left a table out.
    """

    tables: Sequence[TableRef]
    unmeasurable: frozenset[TableRef] = frozenset()
    partial_loads: bool = False

    def to_json(self) -> dict[str, Any]:
        tables = [[*table, table in self.unmeasurable] for table in self.tables]
        return {"version": 1, "tables": tables, "partialLoads": self.partial_loads}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        tables = {TableRef(*stored[:4]): stored[4] for stored in data["tables"]}
        return cls(list(tables), frozenset(filter(tables.get, tables)), data["partialLoads"])


@dataclass
class Freshness:
    since: datetime
    loaded: list[TableRef] = field(default_factory=list)
    #: Their batch ran without errors, and Hop lost their row.
    presumed: list[TableRef] = field(default_factory=list)
    never_measured: list[TableRef] = field(default_factory=list)
    #: With the reason.
    waiting: dict[TableRef, str] = field(default_factory=dict)
    warnings: Sequence[LineageWarning] = ()

    @property
    def ready(self) -> bool:
        return not self.waiting

    def __str__(self) -> str:
        total = len(self.loaded) + len(self.presumed) + len(self.never_measured) + len(self.waiting)
        since = f"since {self.since:%Y-%m-%d %H:%M:%S} UTC"
        lines = [
            f"Waiting for {len(self.waiting)} of {total} tables to load {since}:"
            if self.waiting
            else f"Loaded {since}."
        ]
        lines += [f"  {table}: {reason}" for table, reason in self.waiting.items()]
        for title, tables in (
            ("Never measured", self.never_measured),
            ("Presumed loaded, as Hop lost their rows", self.presumed),
        ):
            lines += [f"{title}: {', '.join(map(str, tables))}."] if tables else []
        return "\n".join([*lines, *map(str, self.warnings)])

    def to_json(self) -> dict[str, Any]:
        return {
            "ready": self.ready,
            "since": self.since.isoformat(),
            "loaded": len(self.loaded),
            "presumed": [str(table) for table in self.presumed],
            "neverMeasured": [str(table) for table in self.never_measured],
            "waitingFor": [str(table) for table in self.waiting],
            "warnings": [warning.to_json() for warning in self.warnings],
        }


def check_freshness(database: OpsDatabase, awaited: AwaitedTables, since: datetime) -> Freshness:
    """A load counts when it ended at or after `since`. One that is stamped in the future proves nothing."""
    history = read_history(database, awaited.tables)
    if all(table in awaited.unmeasurable and table.model_ref not in history.runs for table in awaited.tables):
        names = ", ".join(map(str, awaited.tables))
        raise InputError(
            "NOTHING_MEASURED", f"Hop records no load of {names}, so waiting would prove nothing."
        )
    history = history.until_now()
    found = Freshness(since, warnings=database.warnings(stored_models(awaited.tables)))
    lone: list[TableHistory] = []
    lost_positions = cache(_lost_positions)
    for table in awaited.tables:
        own = history.of(table)
        if table.layer == Layer.PIPELINE:
            _place_pipeline(own, history, found)
        # An unmeasurable table may have old rows, from before it got a second feed.
        elif not own.loads or (table in awaited.unmeasurable and own.loads[-1].finished_at < since):
            _place_unmeasured(table, history, awaited, found)
        elif any(not load.failed and load.finished_at >= since for load in own.loads):
            found.loaded.append(table)
        elif any(
            _lost_its_row(run, own.loads[-1], awaited, lost_positions)
            for run in _successful(own.missed_runs, since)
        ):
            found.presumed.append(table)
        else:
            last = own.loads[-1]
            outcome = "failed" if last.failed else "last loaded"
            found.waiting[table] = f"{outcome} at {last.finished_at:%Y-%m-%d %H:%M:%S} UTC"
            if len(last.run.pipelines) == 1 and last.run.wave and not last.failed and not own.missed_runs:
                lone.append(own)
    for table in _lost_with_their_runs(database, lone, since) if lone else ():
        del found.waiting[table]
        found.presumed.append(table)
    return found


def _place_pipeline(own: TableHistory, history: History, found: Freshness) -> None:
    """Hop records each run of a pipeline, so nothing is presumed. A later run may have emptied the table."""
    runs = history.runs.get(own.table.model_ref)
    if not runs:
        found.waiting[own.table] = "no run is on record"
    elif runs[-1].success and runs[-1].finished_at >= found.since:
        found.loaded.append(own.table)
    else:
        outcome = {True: "last loaded", False: "failed", None: "unfinished, last seen"}[runs[-1].success]
        found.waiting[own.table] = f"{outcome} at {runs[-1].finished_at:%Y-%m-%d %H:%M:%S} UTC"


def _place_unmeasured(table: TableRef, history: History, awaited: AwaitedTables, found: Freshness) -> None:
    """Its model's run stands in for it, if that model is ever recorded."""
    runs = history.runs.get(table.model_ref, [])
    recent = [run for run in runs if run.finished_at >= found.since.replace(microsecond=0)]
    if (recent and recent[-1].success is not False) or (not runs and table in awaited.unmeasurable):
        found.never_measured.append(table)
    else:
        found.waiting[table] = "never measured, and its model " + ("failed" if recent else "has not run")


def _successful(runs: Sequence[Run], since: datetime) -> list[Run]:
    return [run for run in runs if run.success and run.finished_at >= since.replace(microsecond=0)]


def _lost_its_row(
    run: Run, last: TableLoad, awaited: AwaitedTables, lost_positions: Callable[[Run], set[int]]
) -> bool:
    left_out_maybe = run.model.layer == "DV" and awaited.partial_loads
    return not left_out_maybe or last.pipelines[0].position in lost_positions(run)


def _lost_positions(run: Run) -> set[int]:
    """Hop numbers a batch's pipelines from 1, in a partial load too, so a gap is a lost row.

    Losing the last one leaves no gap, but shows if the run went on after all the others had ended.
    """
    taken = {pipeline.position or 0 for pipeline in run.pipelines}
    ends = [interval[1] for pipeline in run.pipelines if (interval := pipeline.interval)]
    outlasted = bool(ends) and run.finished_at - max(ends) > _PUBLISHING
    return set(range(1, max(taken, default=0) + outlasted + 1)) - taken


def _lost_with_their_runs(
    database: OpsDatabase, tables: Sequence[TableHistory], since: datetime
) -> list[TableRef]:
    """A batch of one pipeline that loses its row has no run either.

    It shows as a gap of about its length between the runs that came just before and after it last time.
    """
    former = _with_neighbours(database.runs_in_waves({own.loads[-1].run.wave or "" for own in tables}))
    gaps: dict[tuple[object, object], int] = {}
    for run, (_, following) in _with_neighbours(database.runs_finished_between(since)).values():
        if following and not following.in_future and run.success and run.finished_at >= since:
            pair = run.model, following.model
            gaps[pair] = max(gaps.get(pair, 0), (following.started_at - run.finished_at) // MILLISECOND)
    lost = []
    for own in tables:
        last = own.loads[-1]
        _, (before, after) = former.get(last.run.id, (None, (None, None)))
        gap = gaps.get((before.model, after.model)) if before and after else None
        shortest = min(load.duration_ms or 0 for load in own.loads if not load.failed)
        # Phases of one model cannot be told apart by their model, and a gap under a second does not show.
        if gap and gap >= shortest // 2 and last.run.model.layer != "DV":
            lost.append(own.table)
    return lost


def _with_neighbours(runs: Sequence[Run]) -> dict[str, tuple[Run, tuple[Run | None, Run | None]]]:
    waves: dict[str | None, list[Run]] = {}
    for run in runs:
        waves.setdefault(run.wave, []).append(run)
    return {
        run.id: (run, (before, after))
        for wave, own in waves.items()
        if wave
        for before, run, after in zip([None, *own], own, [*own[1:], None], strict=False)
    }
