import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from hop_lineage_provider.cli.main import cli
from tests.support.load_history import add_night
from tests.support.ops_rows import Failed, sqlite_ops
from tests.support.samples import CITY_BIKES, RETAIL, needs_retail

BIKES = ("--project", str(CITY_BIKES))


@pytest.fixture
def ops(tmp_path):
    return sqlite_ops(tmp_path)


def run(*arguments):
    return CliRunner().invoke(cli, ["ops", *map(str, arguments)], catch_exceptions=False)


def as_json(*arguments):
    result = run(*arguments, "--format", "json")
    return result.exit_code, json.loads(result.stdout)


def test_slow_gives_cause_and_impact():
    result = run("slow", *BIKES)
    assert result.exit_code == 1
    for expected in ("sat_trip_route", "2,914,380 read", "sort_sat_trip_route", "f_trips", "hub_station"):
        assert expected in result.stdout
    assert "SLOW_LOAD" in result.stderr


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--factor", "11"], 0),
        (["--min-duration", "500"], 0),
        (["--min-samples", "12"], 0),
        (["--limit", "sat_trip_route=500"], 0),
        (["--baseline", "median"], 1),
        (["--view", "f_trips-upstream"], 1),
        (["--view", "f_payments-sources"], 0),
        (["--model", "models/trips.hdm"], 0),
        (["--limit", "sat_trip_route"], 2),
        (["--factor", "0"], 2),
        (["--wave", ""], 2),
        (["--ops-timezone", "Nowhere"], 2),
        (["--wave", "typo"], 3),
    ],
)
def test_slow_options(options, status):
    assert run("slow", *BIKES, *options).exit_code == status


def test_marts_are_found_beyond_the_chosen_model():
    assert "f_trips" in run("slow", *BIKES, "--model", "models/bike-vault.hdv").stdout


def test_no_database_no_runs_and_an_error_are_three_answers(ops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = [
        as_json("slow", *options) for options in ([], ["--ops-url", ops.url], ["--ops-url", f"{ops.url}x"])
    ]
    assert [(status, found["status"], found["loads"]) for status, found in answers] == [
        (2, "NO_DATABASE", []),
        (3, "NO_RUNS", []),
        (3, "ERROR", []),
    ]


def test_a_failed_load_is_shown(ops):
    add_night(ops, hub_trip=Failed(1))
    assert "FAILED  hub_trip" in run("slow", "--ops-url", ops.url).stdout


@needs_retail
@pytest.mark.parametrize("project", [[], ["--project", RETAIL]])
def test_the_real_waves(ops, project):
    options = ["--ops-url", ops.add_real_waves().url, *project]
    status, found = as_json("slow", *options)
    slow = [
        [load[key] for key in ("layer", "model", "table", "lastMs", "averageMs")]
        for load in found["loads"]
        if load["slow"]
    ]
    assert (status, slow) == (1, [["BV", "retail-360", "customer_360_bv", 17001, 2988]])
    states = {table["table"]: table["state"] for table in found["notMeasured"]}
    assert states["sat_order_shipment"] == "not_in_last_wave"
    assert states.get("hub_customer") == ("not_measured" if project else None)
    outcomes = [as_json("report", *options, "--wave", wave)[1]["success"] for wave in ops.waves]
    assert outcomes == [True] * 5 + [False] + [True] * 3


def test_report_as_json():
    status, wave = as_json("report", *BIKES)
    assert (status, wave["success"], len(wave["models"])) == (0, True, 7)
    assert {"layer", "model", "durationMs", "success"} <= wave["models"][0].keys()


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_report_formats(tmp_path, form):
    assert run("report", *BIKES, "--format", form, "-o", tmp_path / "report").exit_code == 0
    text = (tmp_path / "report").read_text()
    for expected in ("6m 52.0s", "HIGH_TARGET_READ_RATIO", "hub_station", "Timeline", "Recent runs"):
        assert expected in text


def test_export_leaves_the_lineage_alone_and_can_be_repeated(tmp_path):
    CliRunner().invoke(cli, ["export", *BIKES, "--to", str(tmp_path)], catch_exceptions=False)
    lineage = {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()}
    for _ in range(2):
        status, sent = as_json("export", *BIKES, "--to", tmp_path)
        assert (status, sent["runCount"], len(list((tmp_path / "runs").iterdir()))) == (0, 28, 56)
    assert {file: file.read_bytes() for file in lineage} == lineage

    _, sent = as_json("export", *BIKES, "--to", tmp_path, "--since", "2026-12-19")
    assert (len(sent["waves"]), sent["failedCount"]) == (6, 1)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--since", "yesterday"], 2),
        (["--since", "2026-01-01", "--wave", "x"], 2),
        (["--since", "2099-01-01"], 3),
    ],
)
def test_export_with_nothing_to_send(tmp_path, options, status):
    assert run("export", *BIKES, "--to", tmp_path, *options).exit_code == status
    assert not list(tmp_path.iterdir())


def test_ddl_is_a_script_that_runs():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(run("ddl", "--dialect", "sqlite").stdout)
        assert database.execute("SELECT count(*) FROM load_run").fetchone() == (0,)
    indexes = run("ddl", "--ops-url", "mssql://db/ops", "--ops-schema", "dv ops", "--indexes-only").stdout
    assert "ON [dv ops].load_run" in indexes
    assert "TABLE" not in indexes
