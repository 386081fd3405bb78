"""Load times from Hop's execution information, and empty loads from both sources."""

import json
import os
import shutil
import time
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from hop_lineage_provider.api.freshness import freshness_of, tables_feeding
from hop_lineage_provider.api.load_times import load_steps, recent_runs, report_wave
from hop_lineage_provider.api.slow_loads import find_slow_loads
from hop_lineage_provider.cli.main import cli
from hop_lineage_provider.ops import execution_loads, execution_records
from hop_lineage_provider.ops.connect import LONG_WAIT, parse_url
from hop_lineage_provider.ops.waves import LoadTask
from hop_lineage_provider.publishing.folder import snapshot_load_history
from hop_lineage_provider.workspace.ops import loading_jobs, ops_location
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.executions import DAY, MARKER, START, record, write_files, write_folders, write_table
from tests.support.samples import RETAIL, ROOT, needs_retail

ROASTER = ROOT / "fixtures" / "coffee-roaster"
TILL, ORDERS = "pipelines/staging/stage-till.hpl", "pipelines/staging/stage-orders.hpl"
MARKET = "pipeline/pipelines/staging/stage-till[CAFE=market]"


def night(number, market_ms=1000, orders=12, home="/opt/etl/", **market):
    start, wave = START + number * DAY, f"wave-{number}"
    actions = {f"h{number}": "Harbour till", f"m{number}": "Market till", f"o{number}": "Web orders"}
    till = {"Till export": (0, 8, 9, 0), "stage.till_lines": (6, 6, 0, 6), "Rejected lines": (2, 2, 0, 3)}
    web = {"Orders": (0, orders, orders, 0), "exchange-rates.csv": (0, 4, 5, 0)}
    web["stage.order_lines"] = orders, orders, 0, orders
    return [
        record(wave, f"{home}workflows/load-staging.hwf", start, 3000 + market_ms, actions=actions, **market),
        record(f"orders-{number}", home + ORDERS, start, 1000, parent=f"o{number}", steps=web),
        record(f"harbour-{number}", home + TILL, start + 1000, 1000, parent=f"h{number}", steps=till),
        record(
            f"market-{number}",
            home + TILL,
            start + 2000,
            market_ms,
            parent=f"m{number}",
            steps=till,
            **market,
        ),
    ]


def nights(count=3, **last):
    return [one for number in range(count) for one in night(number)] + night(count, **last)


def workspace(folder=None):
    return Workspace(Settings(home=str(ROASTER), executions=folder and str(folder)))


def run(*arguments, project=ROASTER):
    return CliRunner().invoke(cli, [*map(str, arguments), "--project", str(project)])


def check(folder, records):
    write_files(folder, records)
    return find_slow_loads(workspace(folder)).check


def warnings(found):
    return {warning.code: warning.message for warning in found.warnings}


def test_the_sample_has_one_slow_pipeline():
    found = find_slow_loads(workspace())
    (load,) = found.loads
    assert (load.table, load.pipeline) == ("dw.dim_customer", "pipelines/warehouse/dim-customer.hpl")
    assert (load.samples, load.slowest_step) == (4, "dw.dim_customer")
    assert "mart.roast_plan" in load.marts
    assert not found.check.warnings
    assert not found.check.not_measured  # The SQL actions have times too.


@needs_retail
@pytest.mark.parametrize("location", ["cached", "files"])
def test_records_of_a_real_hop(location):
    result = run("ops", "slow", "--executions", location, "--format", "json", project=RETAIL.parent / "depot")
    assert [(one["pipeline"], one["slow"], one["samples"]) for one in json.loads(result.stdout)["loads"]] == [
        ("pipelines/stage-parcels.hpl", True, 4),
        ("pipelines/report-parcels.hpl", False, 4),
    ]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROASTER, tmp_path / "roaster", ignore=shutil.ignore_patterns("history"))


def define(project, kind, name, **content):
    (project / "metadata" / kind).mkdir(exist_ok=True)
    (project / "metadata" / kind / f"{name}.json").write_text(json.dumps(content))


def define_sqlite(project, name, file):
    define(project, "rdbms", name, rdbms={"SQLITE": {"pluginId": "SQLITE", "databaseName": str(file)}})


@pytest.mark.parametrize("kind", ["local-folder", "caching-file-location", "caching-database-location"])
def test_each_kind_gives_the_slow_call_and_no_secret(project, tmp_path, kind):
    records = nights(market_ms=9000)
    settings = {"rootFolder": "${PROJECT_HOME}/history", "connection": "Runs"}
    define(project, "execution-info-location", "history", executionInfoLocation={kind: settings})
    if kind == "caching-database-location":
        define_sqlite(project, "Runs", tmp_path / "runs.db")
        write_table(f"sqlite:///{tmp_path / 'runs.db'}", records)
    else:
        (write_folders if kind == "local-folder" else write_files)(project / "history", records)
    own = Workspace(Settings(home=str(project)))
    found = find_slow_loads(own)
    assert {(one.model, one.table, one.rows_read, one.rows_inserted, one.wave) for one in found.loads} == {
        (MARKET, "stage.till_lines", 8, 6, "wave-3"),
        (MARKET, "output/rejected-market.csv", 8, 2, "wave-3"),
    }
    assert run("ops", "export", "--to", tmp_path / "events", project=project).exit_code == 0
    events = "".join(file.read_text() for file in (tmp_path / "events").rglob("*.json*"))
    assert events.count('"COMPLETE"') == events.count('"START"') == 3
    shown = (
        repr(found),
        str(report_wave(own).to_json()),
        events,
        str(snapshot_load_history(own, own.lineage())),
    )
    assert MARKER not in "".join(shown)


@pytest.mark.live
def test_the_table_on_a_server(server):
    url = parse_url(server.create_database())
    write_table(url, nights())
    records = execution_records.ExecutionTable(url, None, "hop_executions").read(4, LONG_WAIT)
    assert records.cut
    assert {"wave-3", "market-3"} <= records.executions.keys()
    assert "wave-1" not in records.executions


def test_a_project_with_ops_keeps_it(project, ops):
    define_sqlite(project, "OPS", ops.url.removeprefix("sqlite:///"))
    define(project, "execution-metrics-profile", "p", enabled=True, targetDatabaseConnection="OPS")
    assert "OPS records only the loads of models" in run("ops", "slow", project=project).stderr
    assert loading_jobs(Workspace(Settings(home=str(project), executions="history")))


def test_a_location_that_is_unknown_or_not_the_only_one(project):
    assert "UNKNOWN_EXECUTIONS" in run("ops", "slow", "--executions", "nope", project=project).stderr
    assert "OPS_NO_RUNS" in run("ops", "slow", project=project).stderr
    define(project, "execution-info-location", "other", executionInfoLocation={"neo4j-location": {}})
    define(project, "pipeline-run-configuration", "remote", executionInfoLocationName="other")
    assert "AMBIGUOUS_EXECUTIONS" in run("ops", "slow", project=project).stderr
    assert "neo4j-location" in run("ops", "slow", "--executions", "other", project=project).stderr


@pytest.mark.parametrize("home", ["C:\\etl\\", "file:///my%20etl/", "/etl/workflows/../", ""])
def test_paths_of_another_machine(tmp_path, home):
    assert {one.table.model for one in check(tmp_path, nights(market_ms=9000, home=home)).slow} == {MARKET}


def test_runs_that_fit_no_job_or_several_are_named(tmp_path):
    later = START + 9 * DAY
    gone = record("gone", "/opt/etl/old.hpl", START + 3 * DAY, 5, parent="o3")
    found = check(tmp_path, [*nights(), gone, record("by-hand", TILL, later, 9000)])
    assert not found.slow
    assert TILL in warnings(found)["AMBIGUOUS_RUN"]
    assert "old" in warnings(found)["LOAD_WITHOUT_JOB"]


def test_calls_in_a_loop_are_one_load(tmp_path):
    loop = [record(f"again-{n}", ORDERS, START + 3 * DAY + n * 1000, 1000, parent="o3") for n in (1, 2)]
    (slow,) = check(tmp_path, [*nights(), *loop]).slow
    assert (slow.load.duration_ms, len(slow.earlier)) == (3000, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(night(4)[0])[:300], "half written"),
        (f'["{MARKER}"]', "not an execution record"),
        (json.dumps(record("x", ORDERS, 10**30, 1)), "impossible time"),
    ],
)
def test_a_damaged_record_is_named_and_left_out(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    (tmp_path / "next.json.new").write_text("{")
    found = check(tmp_path, nights(market_ms=9000))
    message = warnings(found)["BAD_EXECUTION_RECORD"]
    assert found.slow
    assert message.startswith("bad.json")
    assert cause in message
    assert MARKER not in message


def test_an_unfinished_run_is_no_load_but_can_be_slow(tmp_path):
    found = check(tmp_path, nights(market_ms=60_000, running=True))
    assert MARKET in warnings(found)["RUN_UNFINISHED"]
    assert [batch.run.id for batch in found.slow_batches] == ["market-3"]
    assert report_wave(workspace(tmp_path)).success is None


def test_a_clock_far_ahead_hides_no_load(tmp_path):
    ahead = (int(time.time() * 1000) - START) // DAY + 30
    found = check(tmp_path, [*nights(market_ms=9000), *night(ahead)])
    assert found.slow
    assert "CLOCK_AHEAD" in warnings(found)


def test_a_workflow_that_fails_before_any_load_is_the_latest_wave(tmp_path):
    found = check(tmp_path, [*nights(), night(4, failed=True)[0]])
    assert "RUN_FAILED" in warnings(found)
    wave = report_wave(workspace(tmp_path))
    assert (wave.execution_id, wave.success) == ("wave-4", False)


def test_the_wave_of_a_task():
    start, end = (datetime(2026, 12, 22, hour, tzinfo=UTC) for hour in (1, 3))
    wave = report_wave(workspace(), LoadTask(name="load", started_at=start, finished_at=end))
    assert (wave.started_at.day, wave.workflow, wave.pipeline_count, wave.success) == (
        22,
        "nightly",
        12,
        True,
    )


def test_freshness_presumes_nothing(tmp_path):
    awaited, _ = tables_feeding(workspace(), "roast_plan-upstream")
    since = datetime(2026, 12, 24, tzinfo=UTC)
    assert freshness_of(ops_location(workspace()), awaited, since).ready
    assert not freshness_of(ops_location(workspace()), awaited, since.replace(day=25)).loaded
    write_files(tmp_path, nights(failed=True))
    found = freshness_of(ops_location(workspace(tmp_path)), awaited, datetime(2025, 3, 4, tzinfo=UTC))
    reasons = {table.model: reason for table, reason in found.waiting.items()}
    assert reasons[MARKET].startswith("failed")
    assert reasons["pipeline/pipelines/reports/plan-roasts"] == "no run is on record"


def test_badges_and_steps_are_the_same_from_a_published_copy(tmp_path):
    own = workspace()
    job = next(job for job in own.lineage().jobs.values() if job.origin.name == "dim-customer")
    (tmp_path / "copy").write_bytes(snapshot_load_history(own, own.lineage()))
    copy = Workspace(Settings(ops_url=f"sqlite:///{tmp_path / 'copy'}"))
    assert recent_runs(own, job)["load"]["slow"]
    assert recent_runs(copy, job) == recent_runs(own, job)
    assert load_steps(copy, job)["steps"][0]["name"] == "dw.dim_customer"
    assert report_wave(copy).summary() == report_wave(own).summary()


def test_only_the_newest_files_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(execution_loads, "RUNS_READ", 100)
    monkeypatch.setattr(execution_loads, "RUNS_PER_FILE", 1)
    read, read_bytes = [], execution_records.read_bytes
    monkeypatch.setattr(execution_records, "read_bytes", lambda path: read.append(path) or read_bytes(path))
    found = check(tmp_path, nights(200, market_ms=9000))
    assert len(read) <= 100 + execution_records.PROBES
    assert [len(one.earlier) for one in found.slow] == [19, 19]
    assert "plan-roasts" in warnings(found)["HISTORY_CUT"]

    for number, file in enumerate(sorted(tmp_path.iterdir())):  # As after a copy.
        os.utime(file, (number, number))
    found = find_slow_loads(workspace(tmp_path)).check
    assert len(found.slow) == 2
    assert "EXECUTIONS_UNORDERED" in warnings(found)


def test_an_empty_input_is_not_hidden_by_a_lookup(tmp_path):
    (empty,) = check(tmp_path, nights(orders=0)).empty
    assert (empty.table.name, empty.missing_rows) == ("stage.order_lines", 16)


@pytest.mark.parametrize(
    ("rows", "empty"), [((90, 110, 0), True), ((0, 0, 50, 0), False), ((0,), False), ((100, 0, 7), False)]
)
def test_empty_loads_in_ops(ops, rows, empty):
    for count in rows:
        ops.next_wave()
        ops.run("dm/sales", {"f_sales": 1000}, rows_read=count)

    def ask(*arguments):
        return CliRunner().invoke(cli, ["ops", *arguments, "--ops-url", ops.url])

    plain, gate = ask("slow"), ask("slow", "--fail-on-empty")
    assert (plain.exit_code, gate.exit_code) == (0, int(empty))
    assert ("EMPTY  f_sales (dm/sales) read 0 rows, usually 100." in plain.stdout) is empty
    assert ("1 load read no rows: f_sales (usually 100)." in ask("report").stdout) is empty
