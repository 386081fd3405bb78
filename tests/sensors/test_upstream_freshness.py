import asyncio
import json
from datetime import timedelta
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, TaskDeferred

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.sensors import UpstreamFreshnessSensor
from tests.support.load_history import connect_bikes
from tests.support.ops_rows import sqlite_ops
from tests.support.samples import CITY_BIKES, writable_copy

LAST_NIGHT = "2026-12-24T02:00:00"
TONIGHT = "2026-12-25T02:00:00"


@pytest.fixture(autouse=True)
def bikes(monkeypatch):
    connect_bikes(monkeypatch)


def sensor(since=TONIGHT, view="f_trips-upstream", **arguments):
    return UpstreamFreshnessSensor(
        task_id="wait", view=view, since=since, **{"poke_interval": 0.05, **arguments}
    )


def waiting_for(**arguments):
    return {name.rpartition("/")[2] for name in sensor(**arguments).poke({}).xcom_value["waitingFor"]}


def event_after_deferring(task, meanwhile=lambda: None):
    with pytest.raises(TaskDeferred) as deferred:
        task.execute({})
    _, arguments = deferred.value.trigger.serialize()
    trigger = type(deferred.value.trigger)(**json.loads(json.dumps(arguments)))
    meanwhile()

    async def first_event():
        return (await anext(trigger.run())).payload

    return asyncio.run(first_event())


@pytest.mark.parametrize("deferrable", [False, True])
def test_unmeasured_tables_do_not_block_and_are_named(deferrable):
    summary = sensor(LAST_NIGHT, deferrable=deferrable).execute({})
    assert sorted(summary["neverMeasured"]) == ["dm/trips/d_trip_flags", "dv/bike-vault/hub_station"]


def test_the_seed_counts_unless_it_is_left_out():
    view = "dock-telemetry"
    assert waiting_for(view=view) - waiting_for(view=view, include_seed=False) == {"sat_station_docks"}


def test_a_view_s_layers_count():
    names = waiting_for(view="f_payments-sources")
    assert "f_payments" in names
    assert not [name for name in names if name.startswith(("hub", "sat", "lnk"))]


def test_since_may_be_a_time_before_the_run():
    context = {"dag_run": SimpleNamespace(run_after=TONIGHT)}
    assert sensor(timedelta(hours=24)).poke(context)
    assert not sensor(timedelta(hours=23)).poke(context)


def test_a_record_source_group(tmp_path, monkeypatch):
    home = writable_copy(CITY_BIKES, tmp_path)
    (file,) = home.rglob("rentals-routes.json")
    record = json.loads(file.read_text())
    record["dvSource"]["group"] = "hourly"
    file.write_text(json.dumps(record))
    connect_bikes(monkeypatch, home=str(home))
    assert waiting_for(record_source_group="hourly") == {"sat_trip_route", "d_trip_flags", "f_trips"}
    with pytest.raises(AirflowFailException, match="Its groups: hourly"):
        waiting_for(record_source_group="hourli")


def test_a_timeout_says_what_is_missing():
    missing = "dm/trips/f_trips: last loaded at 2026-12-24"
    with pytest.raises(AirflowSensorTimeout, match=missing):
        sensor(timeout=0.1).execute({})
    deferred = sensor(timeout=0.1, deferrable=True)
    with pytest.raises(AirflowSensorTimeout, match=missing):
        deferred.execute_complete({}, event_after_deferring(deferred))


def test_a_database_that_goes_away_fails_the_deferred_task(tmp_path, monkeypatch):
    connect_bikes(monkeypatch, sqlite_ops(tmp_path))
    task = sensor(deferrable=True)
    event = event_after_deferring(task, (tmp_path / "ops.sqlite").unlink)
    with pytest.raises(ServiceError, match="OPS_UNAVAILABLE"):
        task.execute_complete({}, event)
    assert (
        event_after_deferring(sensor(deferrable=True, silent_fail=True, timeout=0.1))["outcome"] == "timeout"
    )


@pytest.mark.parametrize("arguments", [{"since": ""}, {"since": "None"}, {"view": "typo"}])
def test_bad_arguments_fail_at_once(arguments):
    with pytest.raises(AirflowFailException):
        sensor(**arguments).execute({})
