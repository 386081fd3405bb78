"""A SQLite copy of the recent OPS rows, for a reader that cannot reach the database. Its times are UTC."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from datetime import datetime

import sqlalchemy as sa

from hop_lineage_provider.ops.connect import SHORT_WAIT, read_only_connection
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.history import read_history
from hop_lineage_provider.ops.queries import INSIGHT_COLUMNS, PIPELINE_COLUMNS, RUN_COLUMNS, STEP_COLUMNS
from hop_lineage_provider.ops.records import WORKFLOW, Run, Step, TableRef
from hop_lineage_provider.ops.schema import ddl_statements

_FORMAT_VERSION = 1
_EXECUTIONS = int.from_bytes(b"HopX")


def take_snapshot(database: OpsDatabase, tables: Collection[TableRef]) -> bytes:
    """Each table's history, the steps of its latest load, and the insights of the latest wave."""
    history = read_history(database, tables)
    runs = [run for own in history.runs.values() for run in own]
    if database.has_executions:
        # The workflows' own runs have the waves' outcomes, also of one that failed before any load.
        own_runs = database.recent_runs(None, None).runs
        runs += [run for run in own_runs if run.model.layer == WORKFLOW]
    latest = {load.run.id for table in tables for load in history.loads(table)[-1:]}
    newest_wave = max(runs, key=lambda run: run.order).wave if runs else None
    insights = database.insights(newest_wave) if newest_wave else []
    steps = [*database.steps(latest), *_estimates(run for run in runs if run.id not in latest)]

    with closing(ops_copy(runs, steps, executions=database.has_executions)) as copy:
        # So that the copy's reader gets the same warning about the clock.
        misdated = (
            (f"misdated-{number}", run.model.layer.lower(), run.model.name, run.wave, str(run.finished_at))
            for number, run in enumerate(database.misdated)
            if isinstance(run.finished_at, datetime)
        )
        _insert(copy, "load_run", (*RUN_COLUMNS[:4], "finished_at"), misdated)
        numbered = ((*insight, number) for number, insight in enumerate(insights, 1))
        _insert(copy, "load_insight", (*INSIGHT_COLUMNS, "insight_seq"), numbered)
        copy.commit()
        return copy.serialize()


def ops_copy(runs: Sequence[Run], steps: Iterable[Step], *, executions: bool) -> sqlite3.Connection:
    """OPS tables in memory with these rows. `executions` says that they came from execution information."""
    copy = sqlite3.connect(":memory:")
    marks = f"PRAGMA user_version = {_FORMAT_VERSION}", f"PRAGMA application_id = {_EXECUTIONS * executions}"
    copy.executescript(";".join([*marks, *ddl_statements("sqlite")]))
    _insert(copy, "load_run", RUN_COLUMNS, map(_run_row, runs))
    pipelines = (
        (run.id, *own[:-3], _text(own.started_at), None if own.approximate else own.duration_ms)
        for run in runs
        for own in run.pipelines
    )
    _insert(copy, "load_pipeline_metric", ("run_id", *PIPELINE_COLUMNS), pipelines)
    _insert(copy, "load_transform_metric", STEP_COLUMNS, steps)
    copy.commit()
    return copy


def is_copy_of_executions(url: sa.URL) -> bool:
    if url.get_backend_name() != "sqlite":
        return False
    with read_only_connection(url, SHORT_WAIT, "OPS_UNAVAILABLE", "The OPS database") as connection:
        return bool(connection.exec_driver_sql("PRAGMA application_id").scalar() == _EXECUTIONS)


def _estimates(runs: Iterable[Run]) -> list[Step]:
    """An old row's time is that of its longest step, so that step must come along."""
    return [
        Step(run.id, pipeline.name, "longest step", None, None, None, None, pipeline.duration_ms)
        for run in runs
        for pipeline in run.pipelines
        if pipeline.approximate
    ]


def _run_row(run: Run) -> tuple[object, ...]:
    identity = run.id, run.model.layer.lower(), run.model.name, run.wave, run.workflow
    return *identity, _text(run.started_at), _text(run.finished_at), run.success, run.error_count


def _text(instant: datetime | None) -> str | None:
    return instant.replace(tzinfo=None).isoformat(" ") if instant else None


def _insert(
    copy: sqlite3.Connection, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    marks = ", ".join("?" for _ in columns)
    copy.executemany(f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)
