"""OPS databases for tests: made by `ops ddl`, filled with invented waves or with the real ones."""

import csv
import itertools
import weakref
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from hop_lineage_provider.ops.connect import parse_url
from hop_lineage_provider.ops.database import open_database
from hop_lineage_provider.ops.location import OpsLocation
from hop_lineage_provider.ops.schema import Count, Flag, Timestamp, ddl_statements, ops_tables
from tests.support.databases import execute
from tests.support.samples import REFERENCE

FIRST_NIGHT = datetime(2026, 3, 1, 2, 0, tzinfo=UTC)


class Failed(int):
    """The duration of a load that had an error."""


class Lost(int):
    """The duration of a load for which Hop wrote no row."""


class OpsRows:
    def __init__(self, url, schema=None):
        self.url = url
        self.schema = schema
        self.clock = FIRST_NIGHT
        self.waves = []
        self._tables = {table.name: table for table in ops_tables(schema).tables.values()}
        self._run_numbers = itertools.count(1)
        # Logging in to a server for every insert would take most of a test's time.
        pool = sa.NullPool if url.startswith("sqlite") else sa.QueuePool
        self._engine = sa.create_engine(url, poolclass=pool)
        weakref.finalize(self, self._engine.dispose)
        execute(url, *ddl_statements(self._engine.dialect.name, schema))

    @contextmanager
    def open(self, timezone=None):
        with open_database(OpsLocation(parse_url(self.url), self.schema, timezone)) as database:
            yield database

    def sql(self, *statements):
        execute(self.url, *statements)

    def insert(self, table, rows):
        if rows:
            with self._engine.begin() as connection:
                connection.execute(self._tables[table].insert(), rows)

    def next_wave(self, wave=None, at=None):
        self.clock = at or FIRST_NIGHT + timedelta(days=len(self.waves))
        self.waves.append(wave or f"wave-{len(self.waves) + 1}")
        return self.waves[-1]

    def series(self, *durations, table="f_sales", model="dm/sales"):
        """One wave for each duration. None is a run with no row for the table."""
        for duration in durations:
            self.next_wave()
            self.run(model, {table: duration} if duration is not None else {"another": 10})
        return self

    def run(self, model, loads, rows_read=100, **stored):
        """One batch of the current wave, its pipelines one after another."""
        run_id, started = f"run-{next(self._run_numbers):05}", self.clock
        pipelines = []
        for position, (table, duration) in enumerate(loads.items(), 1):
            start, self.clock = self.clock, self.clock + timedelta(milliseconds=duration)
            if not isinstance(duration, Lost):
                pipelines.append(
                    {
                        "run_id": run_id,
                        "pipeline_name": f"{position:04}-load-{table}",
                        "element_type": "fact",
                        "element_name": table,
                        "source_rows_read": rows_read,
                        "target_rows_inserted": rows_read // 2,
                        "errors": int(isinstance(duration, Failed)),
                        "execution_start_date": _stored(start),
                        "execution_end_date": _stored(self.clock),
                        "duration_ms": int(duration),
                    }
                )
        errors = sum(isinstance(duration, Failed) for duration in loads.values())
        layer, name = model.split("/", 1)
        run = {
            "run_id": run_id,
            "started_at": _stored(started).replace(microsecond=0),
            "finished_at": _stored(self.clock).replace(microsecond=0),
            "model_type": layer,
            "model_name": name,
            "workflow_name": "nightly",
            "workflow_execution_id": self.waves[-1],
            "success": not errors,
            "error_count": errors,
        }
        self.insert("load_run", [run | stored])
        self.insert("load_pipeline_metric", pipelines)
        self.clock += timedelta(seconds=1)
        return run_id

    def add_real_waves(self, *numbers):
        """Waves 1 to 9 of Data Hopper EDW's retail sample; by default all."""
        waves = [real_waves()[number - 1] for number in numbers] or real_waves()
        run_ids = {run["run_id"] for run in _real_rows("load_run") if run["workflow_execution_id"] in waves}
        for name in ("load_run", "load_pipeline_metric", "load_transform_metric", "load_insight"):
            columns = self._tables[name].c
            rows = [row for row in _real_rows(name) if row["run_id"] in run_ids]
            self.insert(name, [{key: _typed(row[key], columns[key].type) for key in row} for row in rows])
        self.waves += waves
        return self


def sqlite_ops(folder):
    return OpsRows(f"sqlite:///{folder / 'ops.sqlite'}")


def real_waves():
    return list(dict.fromkeys(run["workflow_execution_id"] for run in _real_rows("load_run")))


def _real_rows(table):
    with (REFERENCE / "ops" / f"{table}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def _typed(text, column_type):
    if text == "":
        return None
    if isinstance(column_type, Timestamp):
        return datetime.fromisoformat(text)
    if isinstance(column_type, Flag):
        return text == "t"
    return int(text) if isinstance(column_type, Count) else text


def _stored(instant):
    return instant.replace(tzinfo=None)
