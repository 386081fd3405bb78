"""The example Dag on a live Airflow, with a script in place of `hop-run.sh`."""

import re

import pytest

from tests.support.samples import CITY_BIKES, ROOT

pytestmark = pytest.mark.live


def test_the_stages_run_in_order_and_the_spare_ones_are_skipped(airflow, tmp_path):
    (tmp_path / "hop-run.sh").write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\n')
    (tmp_path / "hop-run.sh").chmod(0o755)
    airflow.store_project("hop_default", home=CITY_BIKES)
    # The shared Airflow's HOP_HOME holds another test's script.
    dag = (ROOT / "dags" / "load_by_stage.py").read_text()
    airflow.add_dags({"load_by_stage.py": re.sub(r"\$\{HOP_HOME.*?\}", str(tmp_path), dag)})

    run = airflow.run("load_by_stage", {"tables": ["hub_station"]})

    assert run.state == "success", run.log("plan") + run.log("stage_1")
    calls = (tmp_path / "calls").read_text().splitlines()
    models = [call.rpartition("/")[2] for call in calls]
    assert models[:2] == ["bike-vault.hdv", "bike-history.hbv"]
    assert {"trips.hdm", "availability.hdm"} <= set(models[2:])
    assert len(set(models)) == len(models)
    assert "-f ${PROJECT_HOME}/workflows/update-hdv.hwf" in calls[0]
    assert "models/trips.hdm" in {one["rendered_map_index"] for one in run.task_instances()}
    assert run.states()["stage_10"] == "skipped"
