from datetime import timedelta

import pytest

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.view import LoadState
from hop_lineage_provider.ops.history import read_history
from hop_lineage_provider.ops.records import TableRef
from hop_lineage_provider.ops.rule import SlowRule
from tests.support.ops_rows import Failed

SALES = TableRef("DM", "sales", "f_sales")


def judge(ops, series, **options):
    with ops.series(*series).open() as database:
        return SlowRule(**options).judge(read_history(database, [SALES]).of(SALES))


@pytest.mark.parametrize(
    ("series", "last", "average", "slow", "label"),
    [
        pytest.param([45000], 45000, None, False, "45s", id="a first load has no average"),
        pytest.param([30000, 30000], 30000, 30000, False, "30s", id="an equal average is not shown"),
        pytest.param([10000, 10000, 20000], 20000, 10000, False, "20s / 10s", id="twice as long"),
        pytest.param([10000, 10000, 20001], 20001, 10000, True, "20s / 10s", id="a millisecond over"),
        pytest.param([10000, 0, 0, 30000], 30000, 10000, True, "30s / 10s", id="zeros are unknown"),
        pytest.param([10000, 50000, 0], 50000, 10000, True, "50s earlier", id="an older time says so"),
        pytest.param([100, 101, 201], 201, 100, True, "0s / 0s", id="the mean is rounded down"),
        pytest.param(
            [60000, Failed(2000), 70000], 70000, 60000, False, "1m 10s / 1m 0s", id="a quick failure"
        ),
        pytest.param(
            [600000, 10000, 10000, 60000], 60000, 206666, False, "1m 0s / 3m 26s", id="initial load"
        ),
        pytest.param([0, 0], None, None, False, "not measured", id="nothing but zeros"),
    ],
)
def test_the_default_rule(ops, series, last, average, slow, label):
    load = judge(ops, series).load_time
    assert (load.last_ms, load.average_ms, load.slow, load.label) == (last, average, slow, label)


@pytest.mark.parametrize(
    ("series", "options", "slow"),
    [
        ([100_000, 100_000, 100_000, 250_000], {}, True),
        ([100_000, 100_000, 100_000, 250_000], {"factor": 3}, False),
        ([100_000, 115_000], {"factor": 1.15}, False),
        ([100_000, 115_001], {"factor": 1.15}, True),
        ([100, 100, 400], {"min_duration": 1}, False),
        ([100, 100, 1000], {"min_duration": timedelta(seconds=1)}, True),
        ([10_000, 10_000, 60_000], {"min_samples": 3}, False),
        ([10_000, 10_000, 60_000], {"min_samples": 2}, True),
        ([600_000, Failed(1000), 10_000, 10_000, 60_000], {"baseline": "median"}, True),
        ([10_000, 60_000], {"limits": {"f_sales": 60}}, False),
        ([61_000], {"limits": {"f_sales": timedelta(minutes=1)}}, True),
        ([500], {"limits": {"f_sales": 9, "dm/sales/f_sales": 0.4}, "min_duration": 1}, True),
        ([10_000, 60_000], {"limits": {"another": 600}}, True),
    ],
)
def test_options(ops, series, options, slow):
    assert judge(ops, series, **options).slow is slow


def test_a_load_under_the_minimum_is_noted(ops):
    assert judge(ops, [100, 100, 400], min_duration=1).too_short


def test_a_failure_is_its_own_state_and_never_slow(ops):
    load = judge(ops, [1000, 9000, Failed(90_000)]).load_time
    assert (load.state, load.slow, load.last_ms, load.wave) == (LoadState.FAILED, False, 9000, "wave-2")
    assert load.label == "failed"


def test_the_baseline_is_from_the_last_twenty_loads(any_ops):
    verdict = judge(any_ops, [9_000_000] * 7 + [1000] * 19 + [2001])
    assert (len(verdict.earlier), verdict.baseline_ms, verdict.slow) == (19, 1000, True)


@pytest.mark.parametrize(
    "options",
    [
        {"factor": 0.5},
        {"factor": float("nan")},
        {"factor": "2"},
        {"min_samples": 0},
        {"min_samples": 20},
        {"baseline": "mode"},
        {"min_duration": -1},
        {"limits": {"f_sales": "soon"}},
    ],
)
def test_a_rule_that_could_not_work_is_refused(options):
    with pytest.raises(InputError, match="BAD_VALUE"):
        SlowRule(**options)
