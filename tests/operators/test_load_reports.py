import json
from pathlib import Path

import pytest

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.operators import LoadOverviewOperator, LoadRunExportOperator
from tests.support.load_history import add_night, connect_bikes
from tests.support.ops_rows import Failed, sqlite_ops


@pytest.fixture
def ops(tmp_path, monkeypatch):
    ops = sqlite_ops(tmp_path)
    connect_bikes(monkeypatch, ops)
    add_night(ops)
    add_night(ops, "../second night", f_trips=Failed(1000), sat_member=90_000)
    return ops


def test_the_overview_goes_to_files_and_folders(ops, tmp_path):
    output = [str(tmp_path / "reports"), str(tmp_path / "latest.md")]
    summary = LoadOverviewOperator(task_id="report", output=output).execute({})
    assert (summary["success"], summary["slow"], summary["failed"]) == (False, ["sat_member"], ["f_trips"])
    html, data, markdown = map(Path, summary["files"])
    assert html == tmp_path / "reports" / "wave-.._second_night.html"
    assert json.loads(data.read_text())["executionId"] == "../second night"
    assert markdown.read_text().startswith("# Load overview")


def test_an_overview_that_cannot_be_written(ops, tmp_path):
    with pytest.raises(ServiceError, match="WRITE_FAILED"):
        LoadOverviewOperator(task_id="report", output=str(tmp_path / "ops.sqlite" / "x")).execute({})


@pytest.mark.parametrize(
    ("arguments", "runs", "failed"),
    [({}, 7, 1), ({"wave": "wave-1"}, 7, 0), ({"since": "2026-03-01"}, 14, 1)],
)
def test_runs_are_sent(ops, tmp_path, arguments, runs, failed):
    summary = LoadRunExportOperator(task_id="runs", to=str(tmp_path / "out"), **arguments).execute({})
    assert (summary["runCount"], summary["failedCount"]) == (runs, failed)
    assert len(list((tmp_path / "out" / "runs").iterdir())) == 2 * runs


def test_a_load_that_no_model_holds_is_named(ops, tmp_path):
    ops.run("dm/trips", {"f_renamed": 1000})
    summary = LoadRunExportOperator(task_id="runs", to=str(tmp_path / "out")).execute({})
    assert [(warning["code"], warning["table"]) for warning in summary["warnings"]] == [
        ("LOAD_WITHOUT_JOB", "f_renamed")
    ]
