"""Airflow's roles on a project that has only pipelines."""

import pytest
from airflow.sdk.exceptions import AirflowFailException

from hop_lineage_provider import operators
from hop_lineage_provider.hooks import HopProjectHook
from hop_lineage_provider.sensors import LineageSeedSensor
from tests.support.airflow import project_connection
from tests.support.hand_written import chain
from tests.support.projects import write, xml


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = chain(tmp_path)
    write(home / "report.hlv", xml("hop-lineage-view", {"seedKind": "DATASET", "datasetName": "report"}))
    connection = project_connection(home=home, published=tmp_path / "published")
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", connection)
    return home


def test_it_is_gated_exported_drawn_and_compared(home, tmp_path, mocker):
    context = {"ti": mocker.Mock(bundle_instance=None), "run_id": "run-1"}

    def run(name, **arguments):
        return getattr(operators, name)(task_id="task", **arguments).execute(context)

    assert run("LineageSeedCheckOperator")["ok"]
    assert LineageSeedSensor(task_id="wait").poke(context)
    assert run("LineageExportOperator", strict=True)["eventCount"] == 2
    run("LineageViewOperator", view="report", output=str(tmp_path / "view.json"))
    assert "staged" in (tmp_path / "view.json").read_text()
    assert run("LineageDriftOperator")["blocking"] == 0
    (home / "stage.hpl").unlink()
    with pytest.raises(AirflowFailException, match="staged is no longer written by pipeline/stage"):
        run("LineageDriftOperator")


def test_the_connections_test_counts_the_pipelines_and_refuses_a_glob_without_a_file(home, monkeypatch):
    assert "0 models, 2 pipelines and workflows, 2 jobs" in HopProjectHook().test_connection()[1]
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(home=home, pipelines="*.hpl, lodas/*"))
    assert HopProjectHook().test_connection() == (False, "BAD_VALUE: `pipelines`: no file matches lodas/*.")
