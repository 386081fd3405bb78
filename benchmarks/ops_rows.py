"""The slow check over a million pipeline rows in PostgreSQL, against one window query over them all."""

import statistics
from collections.abc import Iterator

from benchmarks.measure import Result, print_results, seconds_of
from hop_lineage_provider.api.slow_loads import find_slow_loads
from hop_lineage_provider.ops.schema import ddl_statements
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.databases import execute, postgres

ROWS = 1_000_000
REPEATS = 5
# A subject area is a DV model with three phases of 8 tables, and seven DM models with 10 tables in all.
TABLES_PER_AREA = 34

_BATCHES = """
FROM generate_series(1, {waves}) wave, generate_series(1, {areas}) area, generate_series(1, 10) batch,
     LATERAL (SELECT md5(concat_ws('-', wave, area, batch))::uuid::text AS run_id,
                     timestamp '2020-01-01' + wave * interval '1 day'
                         + (area * 10 + batch) * interval '6 s' AS started) run
"""
_RUNS = """
INSERT INTO load_run (run_id, started_at, finished_at, model_type, model_name, workflow_execution_id, success)
SELECT run_id, started, started + interval '5 s', CASE WHEN batch <= 3 THEN 'dv' ELSE 'dm' END,
       concat_ws('-', 'model', area, greatest(batch, 3)), md5(wave::text), true
"""
_PIPELINES = """
INSERT INTO load_pipeline_metric (run_id, pipeline_name, element_name, source_rows_read, target_rows_inserted,
                                  errors, execution_start_date, duration_ms)
SELECT run_id, lpad(place::text, 4, '0') || '-load', concat_ws('_', 't', area, batch, place), 1000, 10, 0,
       started, CASE WHEN (wave, area, batch) = ({waves}, 1, 10) THEN 30000 ELSE 3000 + wave * place % 999 END
"""
_PLACES = ", generate_series(1, CASE WHEN batch <= 3 THEN 8 WHEN batch = 4 THEN 4 ELSE 1 END) place"
_ONE_WINDOW = """
SELECT model_type, model_name, element_name FROM (
    SELECT model_type, model_name, element_name, duration_ms, row_number() OVER (
        PARTITION BY model_type, model_name, element_name ORDER BY finished_at DESC) AS recency
    FROM load_run JOIN load_pipeline_metric USING (run_id)) ranked
WHERE recency <= 20 GROUP BY 1, 2, 3
HAVING max(duration_ms) FILTER (WHERE recency = 1) > 2 * avg(duration_ms) FILTER (WHERE recency > 1)
"""


def run() -> Iterator[Result]:
    with postgres() as server:
        for areas in (30, 300):
            yield _measure(server.create_database(), areas)


def _measure(url: str, areas: int) -> Result:
    tables = areas * TABLES_PER_AREA
    size = {"areas": areas, "waves": -(-ROWS // tables)}
    indexes = ddl_statements("postgresql", indexes_only=True)
    creation = [statement for statement in ddl_statements("postgresql") if statement not in indexes]
    rows = [(_RUNS + _BATCHES).format(**size), (_PIPELINES + _BATCHES + _PLACES).format(**size)]
    execute(url, *creation, *rows, *indexes, "VACUUM ANALYZE")

    def check() -> None:
        found = find_slow_loads(Workspace(Settings(ops_url=url)))
        assert (len(found.check.loads), [load.table for load in found.loads]) == (tables, ["t_1_10_1"])

    # In turns, so that whatever else the machine does slows both alike.
    turns = [(seconds_of(check), seconds_of(lambda: execute(url, _ONE_WINDOW))) for _ in range(REPEATS)]
    ours, window = map(statistics.median, zip(*turns, strict=True))
    return Result(
        f"The slow check over a million OPS rows: {tables:,} tables, {size['waves']:,} waves",
        f"{ours:.2f} s, against {window:.2f} s for one window query: {ours / window:.1f} times as long",
    )


if __name__ == "__main__":
    print_results(run())
