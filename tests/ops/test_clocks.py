"""Times in the OPS tables that cannot be right."""

from datetime import UTC, datetime, timedelta

import pytest

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.ops.clock import parse_instant
from hop_lineage_provider.ops.connect import parse_url
from hop_lineage_provider.ops.database import NoRunsError, open_database
from hop_lineage_provider.ops.freshness import AwaitedTables, check_freshness
from hop_lineage_provider.ops.location import OpsLocation
from hop_lineage_provider.ops.overview import read_overview
from hop_lineage_provider.ops.records import TableRef
from hop_lineage_provider.ops.rule import SlowRule
from hop_lineage_provider.ops.slow_check import check_loads
from hop_lineage_provider.ops.snapshot import take_snapshot

SALES = TableRef("DM", "sales", "f_sales")
MINUTE = 60_000


def load_ahead(ops, duration, wave="ahead", **ahead):
    ops.next_wave(wave, datetime.now(UTC) + timedelta(**ahead))
    ops.run("dm/sales", {"f_sales": duration})


def codes(result):
    return [warning.code for warning in result.warnings]


def slow(check):
    return [(verdict.load.run.wave, verdict.load.duration_ms) for verdict in check.slow]


@pytest.mark.parametrize("hours", [2, 24, 24 * 900])
def test_an_old_wave_stamped_in_the_future_hides_no_slow_load(any_ops, hours):
    load_ahead(any_ops.series(1000, 1000, 10_000), 1000, hours=hours)
    with any_ops.open() as database:
        check = check_loads(database, SlowRule(), [SALES])
        assert read_overview(database, "ahead").execution_id == "ahead"
        report = read_overview(database)
    assert (slow(check), codes(check)) == ([("wave-3", 10_000)], ["CLOCK_AHEAD"])
    assert (report.execution_id, codes(report)) == ("ahead" if hours == 2 else "wave-3", ["CLOCK_AHEAD"])


def test_a_wave_a_few_minutes_ahead_hides_no_slow_load(ops):
    load_ahead(ops.series(1000, 1000, 10_000), 1000, minutes=3)
    with ops.open() as database:
        check = check_loads(database, SlowRule(), [SALES])
    assert (slow(check), codes(check)) == ([("wave-3", 10_000)], ["CLOCK_AHEAD"])


def test_the_latest_load_in_an_unstated_zone_is_still_judged(ops):
    load_ahead(ops.series(1000, 1000), 10_000, hours=9)
    with ops.open() as database:
        check = check_loads(database, SlowRule())
    assert (slow(check), codes(check)) == ([("ahead", 10_000)], ["CLOCK_AHEAD"])
    with ops.open("Asia/Tokyo") as database:
        assert codes(check_loads(database, SlowRule())) == []


def test_a_clock_that_was_always_ahead_is_judged_by_its_own_order(ops):
    load_ahead(ops, 1000, "first", days=400)
    load_ahead(ops, 9000, "second", days=401)
    with ops.open() as database:
        check = check_loads(database, SlowRule())
    assert (slow(check), codes(check)) == ([("second", 9000)], ["CLOCK_AHEAD"])


def test_another_projects_clock_is_not_ours_to_warn_of(ops):
    ops.series(1000).next_wave("theirs", datetime.now(UTC) + timedelta(days=9))
    ops.run("dm/other", {"f_other": 5})
    with ops.open() as database:
        assert codes(check_loads(database, SlowRule(), [SALES])) == []


@pytest.mark.parametrize("hours", [2, 2400])
def test_a_load_in_the_future_is_not_fresh(ops, hours):
    load_ahead(ops.series(1000), 1000, hours=hours)
    with ops.open() as database:
        found = check_freshness(database, AwaitedTables([SALES]), datetime.now(UTC) - timedelta(hours=1))
    assert not found.ready
    assert "CLOCK_AHEAD" in str(found)


def test_a_published_copy_warns_too(ops, tmp_path):
    load_ahead(ops.series(1000, 10_000), 1000, days=30)
    with ops.open() as database:
        (tmp_path / "copy.db").write_bytes(take_snapshot(database, [SALES]))
    with open_database(OpsLocation(parse_url(f"sqlite:///{tmp_path}/copy.db"))) as database:
        check = check_loads(database, SlowRule(), [SALES])
    assert (slow(check), codes(check)) == ([("wave-2", 10_000)], ["CLOCK_AHEAD"])


@pytest.mark.parametrize("minutes", [(6, 5, 6), (8, 3, 6), (17,), (2, 2, 3, 10)])
def test_a_wave_across_the_autumn_clock_change(ops, minutes):
    ops.next_wave()
    elapsed = 52
    for number, length in enumerate(minutes):
        ops.clock = datetime(2026, 10, 25, 2, elapsed % 60, tzinfo=UTC)
        elapsed += length
        end = datetime(2026, 10, 25, 2, elapsed % 60)  # noqa: DTZ001
        ops.run(f"dm/m{number}", {"t": length * MINUTE}, finished_at=end)
    with ops.open("Europe/Brussels") as database:
        wave = read_overview(database)
    assert (wave.duration_ms, codes(wave)) == (17 * MINUTE, ["CLOCK_CHANGED"])
    assert wave.started_at == datetime(2026, 10, 25, 0, 52, tzinfo=UTC)


def test_with_no_zone_a_run_that_ends_before_it_starts_is_named(ops):
    ops.next_wave(at=datetime(2026, 10, 25, 2, 52, tzinfo=UTC))
    ops.run("dm/sales", {"f_sales": 17 * MINUTE}, finished_at=datetime(2026, 10, 25, 2, 9))  # noqa: DTZ001
    with ops.open() as database:
        wave = read_overview(database)
    assert (wave.duration_ms, codes(wave)) == (17 * MINUTE, ["CLOCK_CHANGED"])


@pytest.mark.parametrize("zone", [None, "Pacific/Auckland", "America/Lima"])
@pytest.mark.parametrize(
    "damage",
    [
        f"load_pipeline_metric SET duration_ms = {2**63 - 1}",
        "load_pipeline_metric SET duration_ms = -5",
        *(
            f"{column} = '{time}'"
            for column in (
                "load_pipeline_metric SET execution_start_date",
                "load_run SET started_at",
                "load_run SET finished_at",
            )
            for time in ("0001-01-01 00:00:00", "9999-12-31 23:59:59")
        ),
    ],
)
def test_an_impossible_value_costs_only_itself(ops, damage, zone):
    ops.series(1000, 1000, 10_000).sql(f"UPDATE {damage} WHERE run_id = 'run-00002'")
    with ops.open(zone) as database:
        check = check_loads(database, SlowRule(), [SALES])
        if "finished_at" in damage:
            with pytest.raises(NoRunsError, match="as its finish"):
                read_overview(database, "wave-2")
        else:
            assert read_overview(database, "wave-2").to_json()["durationMs"] == 1000
    assert (slow(check), codes(check)) == ([("wave-3", 10_000)], ["BAD_LOAD_TIME"])


@pytest.mark.parametrize("time", ["0001-01-01T00:00+05:00", "9999-12-31T23:59-05:00"])
def test_an_impossible_time_from_a_user(time):
    with pytest.raises(InputError, match="BAD_TIME: since is in the year"):
        parse_instant(time, "since")
