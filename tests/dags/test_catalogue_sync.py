"""The example Dag, a deferred sensor and the connection forms, on a live Airflow."""

import json

import pytest

from tests.support.http_server import serving
from tests.support.marquez import StandInMarquez
from tests.support.samples import CITY_BIKES, ROOT

pytestmark = pytest.mark.live

KEY = "made-up-catalogue-key"
_WAITING = """
from airflow.sdk import DAG
from hop_lineage_provider.sensors import LineageSeedSensor

with DAG("waiting", schedule=None):
    LineageSeedSensor(task_id="wait", source="catalogue", deferrable=True, poke_interval=1, timeout=900)
"""


def test_an_export_ends_a_deferred_wait_and_starts_the_dag_scheduled_on_a_table(airflow):
    airflow.store_project("hop_default", home=CITY_BIKES)
    airflow.add_dags([ROOT / "dags" / "catalogue_sync.py"])
    airflow.add_dags({"waiting.py": _WAITING})
    with serving(StandInMarquez()) as server:
        connection = {
            "connection_id": "catalogue",
            "conn_type": "hop_marquez",
            "host": server.url,
            "password": KEY,
        }
        assert airflow.rest("POST", "connections/test", json=connection)["status"] is True
        airflow.rest("POST", "connections", json=connection)
        with airflow.server.client() as client:
            forms = {form["connection_type"]: form for form in client.get("/ui/connections/hook_meta").json()}
        assert "data_product_id" in forms["hop_entropy_data"]["extra_fields"]

        waiting = airflow.trigger("waiting")
        airflow.wait_for_dag("trips_report")
        airflow.rest("PATCH", "dags/trips_report", json={"is_paused": False})
        airflow.wait_for(
            lambda: waiting.states().get("wait") in ("deferred", "failed"), "the sensor to defer"
        )
        run = airflow.run("catalogue_sync")

        assert set(run.states().values()) == {"success"}, run.log("export")
        assert waiting.wait().state == "success", waiting.log("wait")
        assert waiting.xcom("wait")["ok"]
        airflow.wait_for(
            lambda: airflow.rest("GET", "dags/trips_report/dagRuns")["dag_runs"], "the asset's Dag"
        )
        assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}
        shown = [run.log(task) + json.dumps(run.xcom(task)) for task in run.states()]
        assert KEY not in "".join((*shown, waiting.log("wait")))
