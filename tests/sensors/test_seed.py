import asyncio

import pytest
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, TaskDeferred

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.sensors import LineageSeedSensor
from tests.support.airflow import project_connection
from tests.support.exports import add_backend, exported
from tests.support.http_server import serving
from tests.support.projects import SmallProject, hub


@pytest.fixture
def small(tmp_path, monkeypatch):
    project = SmallProject(tmp_path)
    project.view("shops", modelLayer="DV", modelName="shops", logicalTable="hub_shop")
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(home=project.home))
    return project


@pytest.fixture(params=["poking", "deferred"])
def wait(request, mocker):
    def until_the_end(**arguments):
        options = {"poke_interval": 0.01, "timeout": 0.1, "deferrable": request.param == "deferred"}
        sensor, context = LineageSeedSensor(task_id="wait", **{**options, **arguments}), {"ti": mocker.Mock()}
        try:
            return sensor.execute(context)
        except TaskDeferred as deferred:
            trigger = type(deferred.trigger)(**deferred.trigger.serialize()[1])

        async def first_event():
            return await anext(trigger.run())

        return sensor.execute_complete(context, asyncio.run(first_event()).payload)

    return until_the_end


def test_it_waits_for_the_folder_and_then_for_the_seed(small, wait, tmp_path, mocker):
    from hop_lineage_provider.triggers import seed

    out, look = tmp_path / "out", seed.look_for_seeds
    steps = [lambda: exported(small.workspace(), out), lambda: small.model("shops.hdv", hub("hub_shop"))]
    steps += [steps[0], lambda: None]

    def look_then_act(*arguments):
        found = look(*arguments)
        steps.pop(0)()
        return found

    mocker.patch.object(seed, "look_for_seeds", look_then_act)
    assert wait(source=str(out), timeout=60)["ok"]
    assert steps == []


def test_when_the_time_is_up_it_fails_skips_or_warns(small, wait):
    with pytest.raises(AirflowFailException, match=r"SEED_NOT_FOUND: Gave up after 0.1 seconds.*hub_shop"):
        wait()
    with pytest.raises(AirflowSkipException):
        wait(on_missing="skip")
    assert wait(on_missing="warn")["views"][0]["code"] == "SEED_NOT_FOUND"


@pytest.mark.parametrize("silent_fail", [False, True])
def test_a_backend_that_is_down_is_never_a_missing_seed(small, wait, silent_fail):
    with serving(lambda _: (503, "")) as server, pytest.raises(ServiceError, match="503"):
        wait(
            source=add_backend(small.home, "M", "MARQUEZ", baseUrl=server.url, retries=0),
            on_missing="skip",
            silent_fail=silent_fail,
        )


def test_an_unknown_view_fails_at_once(small, wait):
    with pytest.raises(AirflowFailException, match="VIEW_NOT_FOUND"):
        wait(views="shopz", timeout=600, on_missing="warn")
