import pytest

from hop_lineage_provider.ops.database import NoRunsError
from hop_lineage_provider.ops.records import TableRef
from hop_lineage_provider.ops.rule import SlowRule
from hop_lineage_provider.ops.slow_check import check_loads
from hop_lineage_provider.ops.slow_load import explain
from tests.support.ops_rows import Failed, Lost
from tests.support.samples import needs_retail


def check(ops, tables=None, wave=None, whole_models=False, **rule):
    with ops.open() as database:
        return check_loads(database, SlowRule(**rule), tables, wave, whole_models=whole_models)


def names(verdicts):
    return sorted(verdict.table.name for verdict in verdicts)


def nights(ops, *batches):
    for batch in batches:
        ops.next_wave()
        ops.run("dm/dims", batch)
    return ops


@needs_retail
def test_the_real_waves_replayed_one_by_one(any_ops):
    slow, too_short, failed = {}, {}, {}
    for number in range(1, 10):
        found = check(any_ops.add_real_waves(number), min_duration=1)
        assert not found.slow_batches
        slow |= dict.fromkeys(names(found.slow), number)
        too_short |= dict.fromkeys(names(v for v in found.loads if v.too_short), number)
        failed |= dict.fromkeys(names(found.failed), number)
    assert slow == {"d_date": 2, "customer_360_bv": 9}
    assert too_short == {"f_pit_inventory": 3, "d_warehouse": 4}
    assert failed == {"hub_package_line": 6}
    assert names(found.not_measured) == ["hub_order_shipment", "sat_order_shipment"]
    assert names(check(any_ops, wave=any_ops.waves[1]).slow) == ["d_date"]

    with any_ops.open() as database:
        (load,) = explain(database, found)
    assert (load.last_ms, load.baseline_ms, load.slowest_step) == (17001, 2988, "write_to_customer_360_bv")


def test_the_worst_comes_first(ops):
    found = check(nights(ops, {"a": 1000, "b": 1000, "c": 1000}, {"a": 1000, "b": 5000, "c": 9000}))
    assert [(v.table.name, v.slow) for v in found.loads] == [("c", True), ("b", True), ("a", False)]


def test_a_slow_load_whose_row_was_lost_shows_in_its_batch(any_ops):
    usual = {"d_small": 2000, "d_large": 20_000}
    found = check(nights(any_ops, usual, usual, {"d_small": 2000, "d_large": Lost(300_000)}))
    (batch,) = found.slow_batches
    assert (batch.run.duration_ms, batch.baseline_ms) == (302_000, 22_000)
    assert [table.name for table in batch.tables_without_row] == ["d_large"]
    assert found.slow or found.slow_batches
    assert not found.slow


def test_a_batch_is_not_reported_again_for_a_table_that_explains_it(ops):
    found = check(nights(ops, {"a": 2000, "b": 2000}, {"a": 60_000, "b": Lost(2000)}))
    assert (names(found.slow), found.slow_batches) == (["a"], [])


def test_a_batch_within_its_lost_table_s_limit_is_not_slow(ops):
    nights(ops, {"a": 2000, "b": 2000}, {"a": 2000, "b": Lost(60_000)})
    assert check(ops).slow_batches
    assert not check(ops, limits={"b": 120}).slow_batches


def test_one_wave_reports_only_its_own_loads(ops):
    nights(ops, {"a": 1000, "b": 1000}, {"a": 9000, "b": Failed(1)}, {"c": 1000})
    assert (names(check(ops).slow), names(check(ops).failed)) == (["a"], ["b"])
    third = check(ops, wave="wave-3")
    assert (names(third.loads), third.failed, names(third.not_measured)) == (["c"], [], ["a", "b"])


def test_a_table_that_the_models_do_not_know_yet_is_checked_too(ops):
    nights(ops, {"a": 1000, "retired": 1000}, {"a": 1000, "new": 1000}, {"a": 1000, "new": 9000})
    known = [TableRef("DM", "dims", "a")]
    assert names(check(ops, known, whole_models=True).loads) == ["a", "new"]
    assert names(check(ops, known).loads) == ["a"]


def test_a_failed_run_without_a_failed_row_is_a_warning(ops):
    ops.next_wave()
    ops.run("dm/dims", {"a": 1000}, success=False, error_count=1)
    assert [warning.code for warning in check(ops).warnings] == ["RUN_FAILED"]


def test_a_misspelt_limit_is_a_warning(ops):
    (warning,) = check(ops.series(1000), limits={"f_salse": 5}).warnings
    assert "f_salse" in warning.message


@pytest.mark.parametrize(
    "scope",
    [
        {"wave": "no-such-wave"},
        {"tables": [TableRef("DM", "other", "f")]},
        {"tables": [TableRef("DM", "sales", "x")]},
    ],
)
def test_nothing_to_judge_is_never_fine(ops, scope):
    with pytest.raises(NoRunsError):
        check(ops.series(1000), **scope)


def test_empty_tables_are_never_fine(any_ops):
    with pytest.raises(NoRunsError, match="no runs of any model"):
        check(any_ops)
