"""The SELECT statements that we send. Values are always bound, and missing columns read as NULL."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hop_lineage_provider.ops.schema import ops_tables

#: How many of a table's loads make its history.
WINDOW = 20
# A DV model writes up to four runs a load. The spare runs cover failures and lost rows.
_RUNS_PER_LOAD = {"dv": 4}
_SPARE_RUNS = 4
# SQL Server takes 2,100 values in a statement. A list that is too long is applied after reading instead.
_LONGEST_LIST = {"mssql": 1000}
_LONGEST_LIST_ELSEWHERE = 10_000
_EPOCH_JULIAN_DAY = 2440587.5

RUN_COLUMNS = (
    *("run_id", "model_type", "model_name", "workflow_execution_id", "workflow_name"),
    *("started_at", "finished_at", "success", "error_count"),
)
PIPELINE_COLUMNS = (
    *("pipeline_name", "element_type", "element_name", "source_name", "source_rows_read"),
    *("target_rows_read", "target_rows_inserted", "errors", "execution_start_date", "duration_ms"),
)
STEP_COLUMNS = (
    *("run_id", "pipeline_name", "transform_name", "logical_role"),
    *("rows_read", "rows_written", "errors", "duration_ms"),
)
INSIGHT_COLUMNS = ("run_id", "severity", "code", "message", "element_name")

Statement = Any  # The type parameters of Select differ between SQLAlchemy 2.0 and 2.1.
Condition = sa.ColumnElement[bool]


def runs_read_per_model(model_type: str) -> int:
    return WINDOW * _RUNS_PER_LOAD.get(model_type.lower(), 1) + _SPARE_RUNS


class Queries:
    """`present` maps each table that exists to its columns. Statements for runs give RUN_COLUMNS."""

    def __init__(self, dialect: str, schema: str | None, present: Mapping[str, Collection[str]]) -> None:
        tables = {table.name: table for table in ops_tables(schema).tables.values()}
        self._dialect = dialect
        self._present = present
        self._run = tables["load_run"]
        self._pipeline = tables["load_pipeline_metric"]
        self._step = tables["load_transform_metric"]
        self._insight = tables["load_insight"]
        self._wave = self._column(self._run, "workflow_execution_id")
        #: Where set, only runs that finished between these count for "the latest".
        self.credible: tuple[datetime, datetime] | None = None

    def finishes_outside(self, start: datetime, end: datetime) -> Statement:
        """The type, name, wave, and first and last finish of each model's such runs in a wave."""
        run = self._run
        keys: list[sa.ColumnElement[Any]] = [run.c.model_type, run.c.model_name]
        keys += [self._wave] if "workflow_execution_id" in self._present[run.name] else []
        ends = sa.func.min(run.c.finished_at), sa.func.max(run.c.finished_at)
        return (
            sa.select(run.c.model_type, run.c.model_name, self._wave, *ends)
            .where(~self._finished_within(start, end))
            .group_by(*keys)
        )

    def count_finished(self, start: datetime, end: datetime) -> Statement:
        return sa.select(sa.func.count()).select_from(self._run).where(self._finished_within(start, end))

    def model_spans(self, models: Collection[str] | None, up_to_wave: str | None) -> Statement:
        """Each model's type, name, number of runs, and first and last finish."""
        run = self._run
        span = sa.func.count(), sa.func.min(run.c.finished_at), sa.func.max(run.c.finished_at)
        return (
            sa.select(run.c.model_type, run.c.model_name, *span)
            .where(self._among(run.c.model_name, models), self._ended_by(up_to_wave))
            .group_by(run.c.model_name, run.c.model_type)
        )

    def recent_runs(self, models: Mapping[datetime, Collection[str]], up_to_wave: str | None) -> Statement:
        """The newest runs of each model. `models` are by how far back to look."""
        run = self._run
        if sum(map(len, models.values())) > self.longest_list:
            reached = self._finished_since(min(models))
        else:
            reached = sa.or_(
                *(
                    self._among(run.c.model_name, names) & self._finished_since(t)
                    for t, names in models.items()
                )
            )
        ranked = (
            sa.select(*self._columns(run, RUN_COLUMNS), self._recency(run.c.model_name, run.c.model_type))
            .where(reached, self._ended_by(up_to_wave))
            .subquery("ranked")
        )
        deepest = sa.case(
            (sa.func.lower(ranked.c.model_type) == "dv", runs_read_per_model("dv")),
            else_=runs_read_per_model(""),
        )
        return sa.select(*(ranked.c[name] for name in RUN_COLUMNS)).where(ranked.c.recency <= deepest)

    def runs_that_loaded(self, tables: Collection[str], up_to_wave: str | None) -> Statement:
        """The runs that hold the newest loads of each table, however long ago."""
        run, pipeline = self._run, self._pipeline
        recency = self._recency(run.c.model_name, run.c.model_type, pipeline.c.element_name, dense=True)
        ranked = (
            sa.select(run.c.run_id, recency)
            .join_from(run, pipeline, run.c.run_id == pipeline.c.run_id)
            .where(self._among(pipeline.c.element_name, tables), self._ended_by(up_to_wave))
            .subquery("ranked")
        )
        wanted = sa.select(ranked.c.run_id).where(ranked.c.recency <= WINDOW + _SPARE_RUNS)
        return self._runs(run.c.run_id.in_(wanted))

    def runs_in_waves(self, waves: Collection[str]) -> Statement:
        return self._runs(self._among(self._wave, waves))

    def runs_finished_between(self, start: datetime, end: datetime | None) -> Statement:
        early_enough = self._run.c.finished_at <= end if end else sa.true()
        return self._runs(self._finished_since(start) & early_enough & self._ended_by(None))

    def pipelines(self, run_ids: Collection[str], runs: Statement) -> Statement:
        """The run's id, PIPELINE_COLUMNS and the longest transform's time. `runs` is what gave the ids."""
        pipeline = self._pipeline
        rows = sa.select(pipeline.c.run_id, *self._columns(pipeline, PIPELINE_COLUMNS), self._longest_step())
        if len(run_ids) <= self.longest_list:
            return rows.where(pipeline.c.run_id.in_(run_ids))
        chosen = runs.subquery("chosen")
        return rows.join_from(chosen, pipeline, chosen.c.run_id == pipeline.c.run_id)

    def newest_run(self, models: Collection[str] | None) -> Statement:
        """Each model's newest finish with its wave; the caller picks among them."""
        run = self._run
        newest = self._newest_finishes(self._among(run.c.model_name, models), self._ended_by(None))
        return sa.select(run.c.model_type, run.c.model_name, self._wave, run.c.finished_at).join_from(
            run, newest, self._same_model(newest) & (run.c.finished_at == newest.c.finished_at)
        )

    def overtaken_waves(self, waves: Collection[str]) -> Statement:
        """The waves after whose end one of their models has run again."""
        newest = self._newest_finishes(self._ended_by(None))
        return (
            sa.select(self._wave)
            .join_from(self._run, newest, self._same_model(newest))
            .where(self._among(self._wave, waves))
            .group_by(self._wave)
            .having(sa.func.max(newest.c.finished_at) > sa.func.max(self._run.c.finished_at))
        )

    def steps(self, run_ids: Collection[str]) -> Statement:
        return sa.select(*self._columns(self._step, STEP_COLUMNS)).where(self._step.c.run_id.in_(run_ids))

    def insights(self, wave: str) -> Statement:
        insight = self._insight
        return (
            sa.select(*self._columns(insight, INSIGHT_COLUMNS))
            .join_from(insight, self._run, insight.c.run_id == self._run.c.run_id)
            .where(self._wave == wave)
            .order_by(insight.c.run_id, insight.c.insight_seq)
        )

    @property
    def longest_list(self) -> int:
        return _LONGEST_LIST.get(self._dialect, _LONGEST_LIST_ELSEWHERE)

    def _runs(self, condition: Condition) -> Statement:
        return sa.select(*self._columns(self._run, RUN_COLUMNS)).where(condition)

    def _longest_step(self) -> sa.Label[Any]:
        step, pipeline = self._step, self._pipeline
        if "duration_ms" not in self._present.get(step.name, ()):
            return sa.null().label("longest_step_ms")
        longest = sa.select(sa.func.max(step.c.duration_ms)).where(
            step.c.run_id == pipeline.c.run_id, step.c.pipeline_name == pipeline.c.pipeline_name
        )
        untimed = self._column(pipeline, "duration_ms").is_(None)
        return sa.case((untimed, longest.scalar_subquery())).label("longest_step_ms")

    def _newest_finishes(self, *conditions: Condition) -> sa.Subquery:
        run = self._run
        finish = sa.func.max(run.c.finished_at).label("finished_at")
        by_model = (run.c.model_name, run.c.model_type)
        return sa.select(*by_model, finish).where(*conditions).group_by(*by_model).subquery("newest")

    def _same_model(self, other: sa.Subquery) -> Condition:
        return (self._run.c.model_name == other.c.model_name) & (self._run.c.model_type == other.c.model_type)

    def _recency(self, *partition: sa.ColumnElement[Any], dense: bool = False) -> sa.Label[int]:
        # Ties are ranked alike, so that every database gives the same rows.
        rank = sa.func.dense_rank() if dense else sa.func.rank()
        order = self._run.c.finished_at.desc()
        return rank.over(partition_by=partition, order_by=order).label("recency")

    def _finished_since(self, start: datetime) -> Condition:
        since = self._run.c.finished_at >= start
        if self._dialect == "sqlite":
            # A time stored as a number sorts before every text.
            return since | (sa.func.typeof(self._run.c.finished_at) != "text")
        return since

    def _ended_by(self, wave: str | None) -> Condition:
        finished_at = self._run.c.finished_at
        credible = self._finished_within(*self.credible) if self.credible else finished_at.is_not(None)
        if wave is None:
            return credible
        end = sa.select(sa.func.max(finished_at)).where(self._wave == wave).correlate(None)
        by_then = finished_at <= end.scalar_subquery()
        return by_then & (credible | (self._wave == wave)) if self.credible else by_then

    def _finished_within(self, start: datetime, end: datetime) -> Condition:
        finished_at = self._run.c.finished_at
        if self._dialect != "sqlite":
            return finished_at.between(start, end)
        # Text in any ISO form, or epoch milliseconds.
        day = sa.case(
            (sa.func.typeof(finished_at) == "text", sa.func.julianday(finished_at)),
            else_=sa.type_coerce(finished_at, sa.Float) / 86_400_000 + _EPOCH_JULIAN_DAY,
        )
        return day.between(sa.func.julianday(start.isoformat()), sa.func.julianday(end.isoformat()))

    def _among(self, column: sa.ColumnElement[Any], values: Collection[str] | None) -> Condition:
        if values is None or len(values) > self.longest_list:
            return column.is_not(None)
        return column.in_(sorted(values))

    def _column(self, table: sa.Table, name: str) -> sa.ColumnElement[Any]:
        column = table.c[name]
        return column if name in self._present.get(table.name, ()) else sa.type_coerce(sa.null(), column.type)

    def _columns(self, table: sa.Table, names: tuple[str, ...]) -> list[sa.Label[Any]]:
        return [self._column(table, name).label(name) for name in names]
