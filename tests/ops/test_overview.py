import csv

import pytest

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.ops.database import NoRunsError
from hop_lineage_provider.ops.overview import read_overview
from hop_lineage_provider.ops.records import TableRef
from tests.support.samples import REFERENCE, needs_retail

EXPECTED = [TableRef("DV", "core", "hub"), TableRef("BV", "rules", "pit"), TableRef("DM", "sales", "f_sales")]


def overview(ops, *arguments, **options):
    with ops.open() as database:
        return read_overview(database, *arguments, **options)


def load(ops, *tables):
    ops.next_wave()
    for table in tables:
        ops.run(str(table.model_ref), {table.name: 1000})
    return ops


@needs_retail
def test_the_real_waves(any_ops):
    last = overview(any_ops.add_real_waves())
    models = {str(model.model): model for model in last.models}
    assert (last.execution_id, last.success, len(models)) == (any_ops.waves[8], True, 8)
    assert models["dm/retail-conformed-dims"].duration_ms == pytest.approx(25_000, abs=100)
    assert models["dv/retail-360"].not_measured == ["hub_order_shipment", "sat_order_shipment"]
    assert [table.name for table in last.slow_tables] == ["customer_360_bv"]
    assert sum(model.duration_ms for model in last.models) <= last.duration_ms
    assert [table.name for table in overview(any_ops, any_ops.waves[5]).failed_tables] == ["hub_package_line"]

    with (REFERENCE / "ops" / "workflow_load_overview.csv").open() as file:
        for stored in csv.DictReader(file):
            ours = overview(any_ops, stored["workflow_execution_id"])
            assert ours.success is (stored["success"] == "t")
            assert ours.pipeline_count == int(stored["pipeline_count"])
            assert ours.rows_inserted == int(stored["total_target_rows_inserted"])


def test_totals_cover_every_pipeline(ops):
    ops.next_wave()
    ops.run("dm/wide", {f"d_{number}": 100 for number in range(60)})
    wave = overview(ops)
    assert (wave.pipeline_count, wave.rows_inserted, wave.duration_ms) == (60, 3000, 6000)


def test_a_wave_that_stops_short_is_unknown_until_the_task_s_outcome_decides(ops):
    load(ops, *EXPECTED[:2])
    unknown = overview(ops, groups=[EXPECTED])
    assert (unknown.success, [warning.code for warning in unknown.warnings]) == (None, ["WAVE_INCOMPLETE"])
    assert overview(ops, groups=[EXPECTED], task_succeeded=True).success is True
    failed = overview(ops, groups=[EXPECTED], task_succeeded=False)
    assert (failed.success, [warning.code for warning in failed.warnings]) == (False, ["LOAD_TASK_FAILED"])


def test_a_model_missing_in_the_middle_did_not_fail(ops):
    wave = overview(load(ops, EXPECTED[0], EXPECTED[2]), groups=[EXPECTED])
    assert (wave.success, [str(model) for model in wave.models_without_runs]) == (True, ["bv/rules"])


def test_another_group_s_models_are_not_expected(ops):
    wave = overview(load(ops, *EXPECTED), groups=[EXPECTED, [TableRef("DM", "stock", "f_stock")]])
    assert (wave.success, wave.models_without_runs) == (True, [])


def test_a_null_outcome_is_unknown(ops):
    ops.series(1000).sql("UPDATE load_run SET success = NULL")
    assert overview(ops).success is None


def test_the_latest_wave_is_that_of_the_expected_models(any_ops):
    load(any_ops, *EXPECTED).series(1000, model="dm/another-project")
    assert overview(any_ops, groups=[EXPECTED]).execution_id == "wave-1"
    assert overview(any_ops).execution_id == "wave-2"


def test_a_staged_table_belongs_to_its_model(ops):
    ops.next_wave()
    ops.run("dv/core-hub", {"hub": 2000})
    ops.run("dv/core", {"sat": 3000})
    (model,) = overview(ops, groups=[EXPECTED[:1]]).models
    assert ([table.name for table in model.tables], model.duration_ms) == (["hub", "sat"], 5000)


def test_insights_are_passed_on_without_notes(any_ops):
    insights = [(1, "note", "BULK_LOAD_USED"), (2, "warning", "SORT_MEMORY_RISK")]
    any_ops.series(1000).insert(
        "load_insight",
        [{"run_id": "run-00001", "insight_seq": n, "severity": level, "code": c} for n, level, c in insights],
    )
    assert [insight.code for insight in overview(any_ops).models[0].insights] == ["SORT_MEMORY_RISK"]


def test_no_such_wave(ops):
    with pytest.raises(NoRunsError, match="wave typo"):
        overview(ops.series(1000), "typo")


def test_an_older_wave_does_not_pass_for_a_newer_run_that_has_none(ops):
    ops.series(1000).run("dm/sales", {"f_sales": 1000}, workflow_execution_id=None)
    with pytest.raises(ServiceError, match="OPS_NO_WAVE"):
        overview(ops)
