"""One connection to the OPS database, giving runs, steps and insights as records."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.ops.clock import (
    CLOCK_DRIFT,
    EARLIEST,
    LATEST,
    ZONE_REACH,
    OpsClock,
    is_plausible,
    plausible_ms,
)
from hop_lineage_provider.ops.connect import (
    LONG_WAIT,
    Timeouts,
    cause_of,
    describe,
    read_only_connection,
    stored_schema_name,
)
from hop_lineage_provider.ops.location import OpsLocation
from hop_lineage_provider.ops.queries import Queries, Statement, runs_read_per_model
from hop_lineage_provider.ops.records import Insight, ModelRef, Run, Step
from hop_lineage_provider.ops.run_rows import RunReader, model_of

_NEEDED_COLUMNS = {
    "load_run": ("run_id", "model_type", "model_name", "finished_at"),
    "load_pipeline_metric": ("run_id", "pipeline_name", "element_name"),
}
_OPTIONAL_TABLES = ("load_transform_metric", "load_insight")
_REFUSAL = re.compile("denied|not authorized", re.IGNORECASE)
# Wide enough for any clock change, and for SQLite comparing times as text.
_MARGIN = timedelta(days=1)


class NoRunsError(ServiceError):
    """The database answered, and has nothing on what was asked. That is never "all fine"."""

    def __init__(self, message: str) -> None:
        super().__init__("OPS_NO_RUNS", message)


class RecentRuns(NamedTuple):
    runs: list[Run]
    #: The models that have older runs too.
    cut: set[ModelRef]


class Misdated(NamedTuple):
    model: ModelRef
    wave: str | None
    #: As stored.
    finished_at: object


class _Span(NamedTuple):
    model: ModelRef
    runs: int
    first: datetime
    last: datetime


@contextmanager
def open_database(location: OpsLocation, timeouts: Timeouts = LONG_WAIT) -> Iterator["OpsDatabase"]:
    clock = OpsClock(location.timezone)
    with read_only_connection(location.url, timeouts, "OPS_UNAVAILABLE", "The OPS database") as connection:
        yield OpsDatabase(connection, location, clock)


class OpsDatabase:
    """Lists of runs are oldest first, and each run has all its pipelines."""

    title = "The OPS database"
    #: The rows were made from Hop's execution information.
    has_executions = False

    def __init__(self, connection: sa.Connection, location: OpsLocation, clock: OpsClock) -> None:
        self._connection = connection
        self._url = location.url
        self._clock = clock
        dialect = connection.dialect.name
        self._schema = stored_schema_name(location.schema, dialect)
        self.where = describe(location.url) + (f", schema {self._schema}" if self._schema else "")
        self._present = {table: self._columns_of(table) for table in (*_NEEDED_COLUMNS, *_OPTIONAL_TABLES)}
        self._queries = Queries(dialect, self._schema, self._present)
        self._reader = RunReader(clock)
        #: The runs whose finish is too far off to count for "the latest".
        self.misdated = self._find_misdated()

    def warnings(self, models: Collection[ModelRef] | None = None) -> list[LineageWarning]:
        """About the times of these models' runs. Ask after reading them."""
        return self._reader.warnings(models)

    def in_repeated_hour(self, runs: Collection[Run]) -> bool:
        """Whether the clocks showed one of their times twice that night."""
        return any(self._clock.repeats(time) for run in runs for time in (run.started_at, run.finished_at))

    def recent_runs(self, models: Collection[str] | None, up_to_wave: str | None) -> RecentRuns:
        """The first query says how far back to look, so that the next ranks few of the runs."""
        spans = [
            _Span(
                model_of(layer, name),
                count,
                _as_stored(first if is_plausible(first) else last),
                _as_stored(last),
            )
            for layer, name, count, first, last in self._rows(self._queries.model_spans(models, up_to_wave))
            if is_plausible(last) and (models is None or name in models)
        ]
        if not spans:
            return RecentRuns([], set())
        runs = self._runs(self._queries.recent_runs(_reach(spans), up_to_wave))
        read = Counter(run.model for run in runs)
        return RecentRuns(runs, {span.model for span in spans if span.runs > read[span.model]})

    def runs_that_loaded(self, tables: Collection[str], up_to_wave: str | None) -> list[Run]:
        return self._runs(self._queries.runs_that_loaded(tables, up_to_wave))

    def runs_in_waves(self, waves: Collection[str]) -> list[Run]:
        wanted = set(waves)
        return [run for run in self._runs(self._queries.runs_in_waves(wanted)) if run.wave in wanted]

    def runs_finished_between(self, start: datetime, end: datetime | None = None) -> list[Run]:
        """A run's finish is cut to whole seconds, so `start` is too."""
        start = start.replace(microsecond=0)
        stored_start = self._clock.to_stored(start) - _MARGIN
        stored_end = self._clock.to_stored(end) + _MARGIN if end else None
        runs = self._runs(self._queries.runs_finished_between(stored_start, stored_end))
        return [run for run in runs if start <= run.finished_at <= (end or run.finished_at)]

    def latest_wave(self, models: Collection[ModelRef] | None = None) -> str:
        names = None if models is None else {model.name for model in models}
        rows = self._rows(self._queries.newest_run(names))
        newest = [
            (self._clock.to_utc(finished_at), wave or "")
            for layer, name, wave, finished_at in rows
            if is_plausible(finished_at) and (models is None or model_of(layer, name) in models)
        ]
        if not newest:
            raise self.no_runs("these models" if models is not None else "any model")
        if not (wave := max(newest)[1]):
            raise ServiceError(
                "OPS_NO_WAVE",
                f"The newest run in {self.where} belongs to no wave: "
                "Hop ran it with no DV_WORKFLOW_EXECUTION_ID, or load_run has no column for it.",
            )
        return str(wave)

    def overtaken_waves(self, waves: Collection[str]) -> set[str]:
        return {wave for (wave,) in self._rows(self._queries.overtaken_waves(waves))}

    def steps(self, run_ids: Collection[str]) -> list[Step]:
        """One query for each thousand runs, or more where the database allows."""
        if not self._present["load_transform_metric"]:
            return []
        ids, size = sorted(run_ids), self._queries.longest_list
        lists = (ids[start : start + size] for start in range(0, len(ids), size))
        rows = (row for some in lists for row in self._rows(self._queries.steps(some)))
        return [Step._make((*row[:-1], row[-1] and plausible_ms(row[-1]))) for row in rows]

    def insights(self, wave: str) -> list[Insight]:
        if not self._present["load_insight"]:
            return []
        return [Insight(*row) for row in self._rows(self._queries.insights(wave))]

    def no_runs(self, subject: str) -> NoRunsError:
        trouble = "".join(f" {warning.message}" for warning in self.warnings())
        return NoRunsError(f"{self.title} at {self.where} has no runs of {subject}.{trouble}")

    def _columns_of(self, table: str) -> frozenset[str]:
        # A query, not the catalog: it finds views and synonyms, and fails where we may not read.
        probe = sa.select(sa.text("*")).select_from(sa.table(table, schema=self._schema)).where(sa.false())
        try:
            with self._connection.execute(probe) as result:
                columns = frozenset(map(str.lower, result.keys()))
        except sa.exc.DBAPIError as error:
            self._connection.rollback()
            if not _is_missing_table(error):
                if table in _OPTIONAL_TABLES and _REFUSAL.search(cause_of(error, self._url)):
                    return frozenset()
                raise
            if table in _OPTIONAL_TABLES:
                return frozenset()
            raise NoRunsError(
                f"The OPS database at {self.where} has no table {table}. "
                "Either Hop has not recorded a load there yet, or the schema is wrong."
            ) from None
        if lacking := [name for name in _NEEDED_COLUMNS.get(table, ()) if name not in columns]:
            message = f"{table} in {self.where} is not Hop's table: it has no column {', '.join(lacking)}."
            raise ServiceError("OPS_UNAVAILABLE", message)
        return columns

    def _rows(self, statement: Statement) -> Sequence[Any]:
        try:
            return self._connection.execute(statement).all()
        except (ValueError, TypeError, OverflowError) as error:
            message = f"The OPS database at {self.where} holds a value that cannot be read: {error}"
            raise ServiceError("OPS_UNAVAILABLE", message) from error

    def _runs(self, statement: Statement) -> list[Run]:
        """Two queries: a join would send each run again with every one of its pipelines."""
        runs = self._rows(statement)
        pipelines = self._rows(self._queries.pipelines([run[0] for run in runs], statement)) if runs else ()
        return self._reader.runs(runs, pipelines)

    def _find_misdated(self) -> list[Misdated]:
        """Keeps runs from long ago or far ahead out of later queries: one would hide every later load."""
        now, stored = self._reader.now, self._clock.to_stored
        earliest, horizon = _as_stored(EARLIEST), stored(now + ZONE_REACH)
        # SQLite may hold UTC whatever the zone.
        present = min(stored(now), _as_stored(now)) + CLOCK_DRIFT
        found = [
            Misdated(model_of(layer, name), wave, finish)
            for layer, name, wave, *ends in self._rows(self._queries.finishes_outside(earliest, present))
            for finish in dict.fromkeys(ends)
        ]
        found = [
            run for run in found if not is_plausible(at := run.finished_at) or self._clock.to_utc(at) > now
        ]
        alone = bool(found) and not self._rows(self._queries.count_finished(earliest, horizon))[0][0]
        ignored = [run for run in found if self._reader.note_finish(*run, alone=alone)]
        if ignored:
            self._queries.credible = earliest, _as_stored(LATEST) if alone else horizon
        return ignored


def _reach(spans: Sequence[_Span]) -> dict[datetime, set[str]]:
    """Models by how far back their recent runs lie at their usual pace, in a few steps of doubling size."""
    newest, oldest = max(span.last for span in spans), min(span.first for span in spans)
    models: dict[datetime, set[str]] = {}
    for span in spans:
        share = min(runs_read_per_model(span.model.layer) / span.runs, 1)
        days = (newest - span.last + (span.last - span.first) * share + _MARGIN) / timedelta(days=1)
        back = min(timedelta(days=2 ** math.ceil(math.log2(days))), newest - oldest + _MARGIN)
        models.setdefault(newest - back, set()).add(span.model.name)
    return models


def _as_stored(time: datetime) -> datetime:
    return time.replace(tzinfo=None)


def _is_missing_table(error: sa.exc.DBAPIError) -> bool:
    original = error.orig
    state = getattr(original, "sqlstate", None) or getattr(original, "pgcode", None)
    first = original.args[0] if original is not None and original.args else None
    # PostgreSQL's and ODBC's states, then MySQL's and SQL Server's numbers, then SQLite's words.
    return (
        state in ("42P01", "3F000", "42S02")
        or first in ("42S02", 1146, 1049, 208)
        or "no such table" in str(original)
    )
