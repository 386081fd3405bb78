import json
from dataclasses import replace

import pytest

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.api.load_times import (
    load_steps,
    recent_runs,
    report_wave,
    stamp_load_times,
)
from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.core.question import Question, TableSeed
from hop_lineage_provider.core.view import LoadState
from hop_lineage_provider.publishing.folder import snapshot_load_history
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.load_history import add_night, bikes_with
from tests.support.ops_rows import Failed, sqlite_ops
from tests.support.samples import REFERENCE, RETAIL, RETAIL_ENVIRONMENT, needs_retail

TRIPS = Question(TableSeed("f_trips"), depth=30)


@pytest.fixture
def ops(tmp_path):
    return sqlite_ops(tmp_path)


def loads(view):
    return {node.key.name: node.load for node in view.nodes}


def codes(view):
    return [warning.code for warning in view.warnings]


def job_of(workspace, table):
    return next(job for key, job in workspace.lineage().jobs.items() if key.name.endswith(f"/{table}"))


def test_jobs_and_their_datasets_get_times_and_feeds_none():
    view = evaluate_view(bikes_with(), TRIPS)
    found = loads(view)
    assert found["sat_trip_route"] == found["dv/bike-vault/sat_trip_route"]
    assert {name for name, load in found.items() if load and load.slow} == {
        "sat_trip_route",
        "dv/bike-vault/sat_trip_route",
    }
    assert (found["hub_station"].label, found["hub_station"].last_ms) == ("not measured", None)
    assert found["rentals-routes"] is None
    assert not view.warnings


@pytest.mark.parametrize("include_jobs", [True, False])
def test_the_critical_path_goes_through_the_slow_load(include_jobs):
    view = evaluate_view(bikes_with(), replace(TRIPS, include_jobs=include_jobs))
    assert "sat_trip_route" in [key.name for key in view.critical_path]
    assert view.critical_path[-1] == view.seed


def test_a_view_as_of_a_wave(ops):
    first, second = add_night(ops), add_night(ops, f_trips=Failed(5))
    assert loads(evaluate_view(bikes_with(ops), TRIPS, wave=first))["f_trips"].state is LoadState.MEASURED
    assert loads(evaluate_view(bikes_with(ops), TRIPS, wave=second))["f_trips"].state is LoadState.FAILED
    assert codes(evaluate_view(bikes_with(ops), TRIPS, wave="typo")) == ["OPS_NO_RUNS"]


def test_an_exported_time_stands_in_and_is_never_slow(tmp_path, ops):
    folder = str(tmp_path / "export")
    export_lineage(bikes_with(), [folder])
    for settings, warnings in [
        (Settings(), []),
        (Settings(ops_url=ops.url), []),
        (Settings(ops_url=f"sqlite:///{tmp_path}/gone.sqlite"), ["OPS_UNAVAILABLE"]),
        (Settings(ops_url="not a URL"), ["OPS_UNAVAILABLE"]),
    ]:
        view = evaluate_view(Workspace(settings), TRIPS, folder)
        load = loads(view)["sat_trip_route"]
        assert (load.label, load.slow, load.average_ms, codes(view)) == (
            "6m 52s export",
            False,
            None,
            warnings,
        )
    assert loads(evaluate_view(bikes_with(), TRIPS, folder))["sat_trip_route"].origin == "ops"
    assert not any(
        loads(evaluate_view(Workspace(Settings()), replace(TRIPS, include_load_times=False), folder)).values()
    )


def test_the_stamp_is_the_table_s_own_last_success(ops):
    add_night(ops, sat_member=4000)
    add_night(ops, sat_member=Failed(1))
    workspace = bikes_with(ops)
    stamps = {
        k.name: job.exported_load for k, job in stamp_load_times(workspace, workspace.lineage()).jobs.items()
    }
    assert stamps["dv/bike-vault/sat_member"][:2] == (4000, "2026-03-01T02:00:25.000Z")
    assert stamps["dv/bike-vault/sat_member_plan"] is None


def test_trouble_while_stamping_is_a_warning(tmp_path):
    workspace = bikes_with(ops_url=f"sqlite:///{tmp_path}/gone.sqlite")
    stamped = stamp_load_times(workspace, workspace.lineage())
    assert (codes(stamped), stamped.jobs) == (["OPS_UNAVAILABLE"], workspace.lineage().jobs)


def test_a_snapshot_answers_as_the_database_does(tmp_path):
    live = bikes_with(ops_timezone="Europe/Brussels")
    (tmp_path / "copy.sqlite").write_bytes(snapshot_load_history(live, live.lineage()))
    copy = bikes_with(ops_url=f"sqlite:///{tmp_path}/copy.sqlite")
    job = job_of(live, "sat_trip_route")

    answers = [
        [recent_runs(one, job), load_steps(one, job), report_wave(one).to_json()] for one in (live, copy)
    ]
    assert json.dumps(answers[0]) == json.dumps(answers[1])
    runs, steps, _ = answers[0]
    assert [run["slow"] for run in runs["runs"]] == [False] * 11 + [True]
    assert steps["steps"][0]["name"] == "write_sat_trip_route"
    assert snapshot_load_history(Workspace(Settings()), live.lineage()) is None


@needs_retail
@pytest.mark.parametrize("source", ["models", str(REFERENCE / "export")])
def test_the_real_waves_on_the_retail_sample(ops, source):
    workspace = Workspace(
        Settings(
            home=str(RETAIL), environment_files=(str(RETAIL_ENVIRONMENT),), ops_url=ops.add_real_waves().url
        )
    )

    def load_of(table):
        view = evaluate_view(workspace, Question(TableSeed(table), depth=1), source)
        return next(node.load for node in view.nodes if node.key == view.seed)

    assert load_of("customer_360_bv").label == "17s / 2s"
    assert load_of("hub_customer").label == "not measured"
    shipment = load_of("sat_order_shipment")
    assert (shipment.last_ms, shipment.wave) == (1997, ops.waves[7])
    assert shipment.explanation.startswith("Not measured in the last wave.")
