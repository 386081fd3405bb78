"""What nobody foresaw ends in a code, never in a traceback, a 500, a secret or a gate's exit status."""

import os
import shutil
import subprocess
import sys

import pytest
from airflow.sdk.exceptions import AirflowSkipException
from fastapi.testclient import TestClient

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.operators import LineageViewOperator
from hop_lineage_provider.web.local import local_app
from tests.support.airflow import project_connection
from tests.support.command import hop_lineage
from tests.support.samples import CITY_BIKES

SECRET = "hunter2"
VIEW = "f_trips-upstream"
LATIN_1 = os.fsdecode(b"caf\xe9")


def page(home):
    return TestClient(local_app(Settings(home=str(home))), base_url="http://127.0.0.1")


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (KeyError(SECRET), 3, "UNEXPECTED_ERROR: KeyError at "),
        (OSError(f"no access with {SECRET}"), 3, "IO_FAILED"),
        (FileNotFoundError(2, "No such file", "models"), 2, "FILE_NOT_FOUND: models"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_a_command(mocker, error, status, said):
    mocker.patch.object(Workspace, "question", side_effect=error)
    shown = hop_lineage("view", VIEW, "--project", CITY_BIKES, status=status).output
    assert said in shown
    assert SECRET not in shown


@pytest.mark.parametrize("arguments", [["--help"], ["ops", "ddl", "--dialect", "sqlite"]])
def test_a_closed_pipe(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "hop_lineage_provider", *arguments]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_route(mocker):
    mocker.patch.object(Workspace, "views", side_effect=KeyError(SECRET))
    reply = page(CITY_BIKES).get(f"/api/graph?view={VIEW}")
    assert (reply.status_code, reply.json()["error"]["code"]) == (502, "UNEXPECTED_ERROR")
    assert SECRET not in reply.text


def test_a_folder_that_vanishes_during_a_request(bikes, mocker):
    views = Workspace.views

    def vanishing(workspace):
        shutil.rmtree(bikes)
        return views(workspace)

    mocker.patch.object(Workspace, "views", vanishing)
    reply = page(bikes).get(f"/api/graph?view={VIEW}")
    assert reply.status_code in (400, 404)
    assert reply.json()["error"]["code"].endswith("NOT_FOUND")


def test_a_task(mocker, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(home=CITY_BIKES))
    mocker.patch.object(Workspace, "question", side_effect=[KeyError(SECRET), AirflowSkipException()])
    task = LineageViewOperator(task_id="view", view=VIEW)
    with pytest.raises(ServiceError, match="UNEXPECTED_ERROR") as raised:
        task.execute({})
    assert SECRET not in str(raised.value)
    assert raised.value.__suppress_context__
    with pytest.raises(AirflowSkipException):
        task.execute({})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_latin_1_file_name_costs_only_its_file(bikes, tmp_path):
    shutil.copy(bikes / "views" / f"{VIEW}.hlv", bikes / "views" / f"{LATIN_1}.hlv")
    assert "its name is not UTF-8" in hop_lineage("check", "--project", bikes, status=2).stderr
    assert "f_trips" in hop_lineage("search", "trips", "--project", bikes, "--format", "json").stdout
    listed = page(bikes).get("/api/views").json()["views"]
    assert {one["name"]: one["problem"]["code"] for one in listed if one["problem"]} == {
        "caf\ufffd": "BAD_ENCODING"
    }
    hop_lineage("export", "--project", bikes, "--to", tmp_path / "out", "--published", tmp_path / "page")
    assert list((tmp_path / "page").iterdir())
