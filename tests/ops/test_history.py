from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from hop_lineage_provider.core.view import LoadState
from hop_lineage_provider.ops.history import read_history
from hop_lineage_provider.ops.queries import Queries
from hop_lineage_provider.ops.records import TableRef
from hop_lineage_provider.ops.rule import SlowRule
from tests.support.ops_rows import Lost

SALES = TableRef("DM", "sales", "f_sales")


def history_of(ops, table, wave=None, timezone=None):
    with ops.open(timezone) as database:
        return read_history(database, [table], wave).of(table)


def durations(ops, table, wave=None):
    return [load.duration_ms for load in history_of(ops, table, wave).loads]


def test_names_match_exactly(ops):
    ops.next_wave()
    ops.run("dv/core", {"lnk_order_line": 1, "LNK_ORDER": 2})
    ops.run("bv/core", {"lnk_order": 3})
    ops.run("dv/other", {"lnk_order": 4})
    assert history_of(ops, TableRef("DV", "core", "lnk_order")).state is LoadState.NOT_MEASURED


def test_the_logical_name_is_tried_before_the_physical_one(ops):
    ops.next_wave()
    ops.run("dm/sales", {"Sales": 1, "f_sales": 2})
    assert durations(ops, TableRef("DM", "sales", "Sales", "f_sales")) == [1]
    assert durations(ops, TableRef("DM", "sales", "Orders", "f_sales")) == [2]


def test_a_staged_table_is_found_under_its_own_model_name(ops):
    ops.next_wave()
    ops.run("dv/core", {"hub_a": 1})
    ops.next_wave()
    ops.run("dv/core-hub_a", {"hub_a": 2})
    assert durations(ops, TableRef("DV", "core", "hub_a")) == [1, 2]


def test_pipelines_that_overlap_count_once(any_ops):
    any_ops.next_wave()
    run_id = any_ops.run("dv/core", {"sat_a": 10_000})
    for name, second, duration in (("0002-sts", 6, 6000), ("0003-other-source", 20, 1000)):
        row = {"run_id": run_id, "pipeline_name": name, "element_name": "sat_a", "duration_ms": duration}
        start = datetime.fromisoformat(f"2026-03-01 02:00:{second:02}")
        any_ops.insert("load_pipeline_metric", [row | {"execution_start_date": start}])
    assert durations(any_ops, TableRef("DV", "core", "sat_a")) == [13_000]


def test_phases_do_not_use_up_the_window(ops):
    for night in range(30):
        ops.next_wave()
        for table in ("ref", "hub", "link", "sat"):
            ops.run("dv/core", {table: 1000 + night})
    history = history_of(ops, TableRef("DV", "core", "hub"))
    assert [load.duration_ms for load in history.loads] == list(range(1010, 1030))
    assert history.state is LoadState.MEASURED


def test_a_rarely_loaded_table_keeps_its_history(any_ops):
    any_ops.series(1000, 2000, 3000, *[None] * 30)
    assert durations(any_ops, SALES) == [1000, 2000, 3000]
    assert history_of(any_ops, SALES).state is LoadState.NOT_IN_LAST_WAVE


def test_history_as_of_a_wave(any_ops):
    any_ops.series(1000, 2000, 3000)
    assert durations(any_ops, SALES, "wave-2") == [1000, 2000]
    assert history_of(any_ops, SALES, "wave-2").state is LoadState.MEASURED


def test_a_model_left_out_of_its_next_wave_says_so_but_other_waves_do_not_count(any_ops):
    any_ops.series(1000)
    any_ops.run("dm/stock", {"f_stock": 1000})
    any_ops.series(1000, model="dm/unrelated")
    assert history_of(any_ops, SALES).state is LoadState.MEASURED
    any_ops.series(1000, model="dm/stock", table="f_stock")
    assert history_of(any_ops, SALES).state is LoadState.NOT_IN_LAST_WAVE


def test_older_tables_without_waves_or_pipeline_times(any_ops):
    any_ops.series(1000, 1000)
    steps = [("run-00001", "read", 700), ("run-00001", "write", 900), ("run-00002", "write", 2000)]
    any_ops.insert(
        "load_transform_metric",
        [
            {"run_id": run, "pipeline_name": "0001-load-f_sales", "transform_name": name, "duration_ms": ms}
            for run, name, ms in steps
        ],
    )
    any_ops.sql(
        "DROP INDEX ix_load_run_wave" + (" ON load_run" if "mysql" in any_ops.url else ""),
        *(f"ALTER TABLE load_run DROP {c}" for c in ("workflow_execution_id", "pipeline_run_configuration")),
        *(
            f"ALTER TABLE load_pipeline_metric DROP {column}"
            for column in ("execution_start_date", "execution_end_date", "duration_ms")
        ),
        *(
            f"DROP TABLE {t}"
            for t in ("load_insight", "workflow_load_overview", "workflow_load_overview_model")
        ),
    )
    load = SlowRule().judge(history_of(any_ops, SALES)).load_time
    assert (load.last_ms, load.average_ms, load.slow, load.wave) == (2000, 900, True, None)
    assert load.label == "~2s / 0s"
    assert history_of(any_ops, SALES, "wave-1").state is LoadState.NOT_MEASURED


def test_an_estimate_is_no_baseline_for_a_real_time(ops):
    ops.series(1000, 9000)
    step = {"run_id": "run-00001", "pipeline_name": "0001-load-f_sales", "transform_name": "write"}
    ops.insert("load_transform_metric", [step | {"duration_ms": 900}])
    ops.sql("UPDATE load_pipeline_metric SET duration_ms = NULL WHERE run_id = 'run-00001'")
    verdict = SlowRule().judge(history_of(ops, SALES))
    assert (verdict.baseline_ms, verdict.slow) == (None, False)


def test_without_wave_ids_a_lost_row_still_shows(ops):
    for satellite in (1000, Lost(1000)):
        ops.next_wave()
        ops.run("dv/core", {"hub": 1000}, workflow_execution_id=None)
        ops.run("dv/core", {"sat_a": 1000, "sat_b": satellite}, workflow_execution_id=None)
    assert history_of(ops, TableRef("DV", "core", "hub")).state is LoadState.MEASURED
    assert history_of(ops, TableRef("DV", "core", "sat_b")).state is LoadState.NOT_IN_LAST_WAVE


def test_rows_are_read_in_their_zone(any_ops):
    (load,) = history_of(any_ops.series(5000), SALES, timezone="Asia/Tokyo").loads
    assert load.finished_at == datetime(2026, 2, 28, 17, 0, 5, tzinfo=UTC)


def test_a_run_across_the_repeated_hour(ops):
    ops.next_wave(at=datetime(2026, 10, 25, 2, 50, tzinfo=UTC))
    ops.run("dm/sales", {"f_sales": 20 * 60_000}, finished_at=datetime.fromisoformat("2026-10-25 02:10"))
    (load,) = history_of(ops, SALES, timezone="Europe/Brussels").loads
    assert load.run.finished_at == load.finished_at == datetime(2026, 10, 25, 1, 10, tzinfo=UTC)


def test_names_are_values_not_sql(any_ops):
    table = TableRef("DM", "o'brien; -- %s :x", 'f_"顧客"%')
    any_ops.next_wave("it's a wave")
    any_ops.run(f"dm/{table.model}", {table.name: 1234})
    assert durations(any_ops, table, "it's a wave") == [1234]


def test_more_runs_than_a_statement_can_list_have_their_pipelines_too(any_ops, monkeypatch):
    any_ops.series(1000, *[None] * 25, 2000, 3000)
    monkeypatch.setattr(Queries, "longest_list", 1)
    assert durations(any_ops, SALES) == [1000, 2000, 3000]


@pytest.mark.parametrize("models", [1, 40, 12_000])
def test_the_number_of_queries_does_not_grow_with_the_models(any_ops, models):
    any_ops.series(1000, *[None] * 25)
    tables = [SALES, *(TableRef("DM", f"model-{number}", "f") for number in range(models))]
    statements = []
    with any_ops.open() as database:
        sa.event.listen(database._connection, "before_execute", lambda *call: statements.append(call[1]))
        assert len(read_history(database, tables).loads(SALES)) == 1
    assert len(statements) == 6
