"""The alert on a project with no models."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
from airflow.sdk.exceptions import AirflowFailException

from hop_lineage_provider.operators import SlowLoadAlertOperator
from tests.support.executions import DAY, START, record, write_files
from tests.support.samples import ROOT


@pytest.fixture
def alert(tmp_path, monkeypatch):
    def execute(executions=None, **arguments):
        extra = {"home": str(ROOT / "fixtures" / "coffee-roaster"), "executions": executions}
        monkeypatch.setenv(
            "AIRFLOW_CONN_HOP_DEFAULT", json.dumps({"conn_type": "hop_project", "extra": extra})
        )
        operator = SlowLoadAlertOperator(task_id="slow", state=str(tmp_path / "state"), **arguments)
        return operator.execute({"run_id": "run-1"})

    return execute


def test_the_link_leads_to_the_slow_pipeline(alert):
    sent = []
    summary = alert(on_slow="warn", notifier=lambda context: sent.append(context["alert"]))
    assert [load["pipeline"] for load in summary["slow"]] == ["pipelines/warehouse/dim-customer.hpl"]
    assert parse_qs(urlsplit(sent[0].url).query)["job"] == ["pipeline/pipelines/warehouse/dim-customer"]


def test_an_empty_load_fails_the_task_only_when_asked(alert, tmp_path):
    file = "pipelines/staging/stage-countries.hpl"
    runs = [
        record(f"r{day}", file, START + day * DAY, 500, steps={"countries.csv": (0, rows, rows + 1, 0)})
        for day, rows in enumerate((10, 0))
    ]
    write_files(tmp_path / "runs", runs)
    assert alert(str(tmp_path / "runs"))["empty"] == ["stage.countries"]
    with pytest.raises(AirflowFailException, match="EMPTY_LOAD"):
        alert(str(tmp_path / "runs"), on_empty="fail")
