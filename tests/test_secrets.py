"""A marker is planted wherever users keep a secret, and sought in everything that the product gives out."""

import json
import logging
import socket
import traceback
import zipfile
from typing import get_args

import click
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

from hop_lineage_provider import operators
from hop_lineage_provider.cli.main import cli
from hop_lineage_provider.hooks import HopProjectHook
from hop_lineage_provider.publishing.definitions import DefinitionKind
from hop_lineage_provider.web.app import API_ROUTES
from hop_lineage_provider.web.local import local_app
from hop_lineage_provider.workspace.settings import Settings
from tests.support.airflow import project_connection
from tests.support.projects import SmallProject, business_table, edit, sources_of
from tests.support.secrets import MARKER, NUMBER_MARKER, QUERIES, project_full_of_secrets


def assert_clean(text, where):
    for marker in (MARKER, NUMBER_MARKER):
        at = text.lower().find(marker)
        assert at < 0, f"{where}: {text[max(at - 150, 0) : at + 30]}"


def assert_clean_files(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    for file in files:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                for name in archive.namelist():
                    assert_clean(archive.read(name).decode("latin-1"), f"{file.name}/{name}")
        assert_clean(file.read_text("latin-1"), file.name)


@pytest.fixture(scope="module")
def port():
    """Ours, and refusing every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def project(tmp_path, port, caplog, monkeypatch):
    monkeypatch.setattr("tenacity.nap.time.sleep", lambda _: None)
    caplog.set_level(logging.INFO)
    yield project_full_of_secrets(tmp_path, port)
    assert_clean("\n".join(map(logging.Formatter().format, caplog.get_records("call"))), "the log")


def run(project, *arguments):
    options = ["--project", project.home, "--env", "live.json", "--os-var", "GIVEN"]
    result = CliRunner().invoke(cli, list(map(str, (*arguments, *options))), env={"GIVEN": MARKER})
    assert "Usage:" not in result.output, result.output
    assert_clean(result.output, arguments)
    return result


def formats_of(*names):
    command = cli
    for name in names:
        command = (
            command.get_command(click.Context(cli), name) if isinstance(command, click.Group) else command
        )
    return next(option.type.choices for option in command.params if "--format" in option.opts)


def test_exports_and_published_files(project, tmp_path):
    out = tmp_path / "out"
    for naming in ("hop", "openlineage"):
        folders = ("--to", out / naming, "--published", out / f"published-{naming}")
        assert run(project, "export", *folders, "--naming", naming).exit_code == 0
    assert_clean_files(out)
    assert len([*(out / "hop").glob("pipeline_*"), *(out / "hop").glob("workflow_*")]) == 4
    assert any("password=***" in file.read_text() for file in (out / "hop").glob("*.json"))


@pytest.mark.parametrize("naming", ["hop", "openlineage"])
def test_the_cache(project, tmp_path, naming):
    run(project, "search", "person", "--naming", naming, "--cache", tmp_path / "cache")
    assert_clean_files(tmp_path / "cache")


def test_a_project_whose_paths_hold_a_secret_is_not_cached(tmp_path):
    project, cache = SmallProject(tmp_path), tmp_path / "cache"
    project.metadata("data-catalog", "local-catalog", {"catalog": {"FILE": {"storageDirectory": "${TOKEN}"}}})
    assert project.workspace(secrets={"TOKEN": MARKER}, cache=str(cache)).lineage().jobs
    assert not cache.exists()


def test_every_command_in_every_format(project, tmp_path, port):
    before = SmallProject(tmp_path / "before")
    before.model("rules.hbv", business_table("q0", f"SELECT link('pwd={MARKER}') AS x"))
    url = f"http://me:{MARKER}@127.0.0.1:{port}/?key={MARKER}"
    database = ("--ops-url", f"postgresql://me:{MARKER}@127.0.0.1:{port}/ops")
    for arguments in [
        ("export", "--to", "Marquez", "--to", url, "--no-ops"),
        ("view", "--table", "sat_person", "--direction", "both", "--depth", 9),
        ("check",),
        ("trace", "sat_person.city", "--direction", "both", "--indirect"),
        ("trace", "d_person.x"),
        ("impact", "sat_person"),
        ("impact", "sat_person.city"),
        ("impact", "sat_person", "--from", url),
        ("trace", "mailing.z", "--indirect"),
        ("pipelines",),
        ("diff", before.home),
        ("search", "e"),
        ("backends", "Marquez", url),
        ("doctor",),
        ("ops", "report", *database),
        ("ops", "slow"),
        ("ops", "export", "--to", url, *database),
    ]:
        for name in formats_of(*arguments[:2]):
            assert run(project, *arguments, "--format", name).output
    assert run(project, "export", "--to", tmp_path / "out", "--strict").exit_code == 2


@pytest.mark.parametrize("published", [False, True])
def test_every_route_of_the_page(project, tmp_path, published):
    settings = {"environment_files": ("live.json",), "secrets": {"GIVEN": MARKER}}
    if published:
        run(project, "export", "--published", tmp_path / "published")
        settings = {"published": str(tmp_path / "published"), "project_key": "small"}
    app = local_app(Settings(home=None if published else str(project.home), **settings), preview_rows=5)
    client, answered = TestClient(app, base_url="http://127.0.0.1/api/"), set()

    def get(route, **parameters):
        reply = client.get(route, params={"times": False, **parameters})
        assert_clean(reply.text, (route, parameters))
        answered.update([(route, parameters.get("kind"))] if reply.is_success else [])
        return reply.json()

    for table in (
        "hub_person",
        "hub_erp",
        "hub_old",
        "hub_files",
        "hub_lake",
        "hub_free",
        "hub_masked",
        "mailing",
        "a",
    ):
        for node in get("graph", table=table, direction="UPSTREAM", depth=9)["nodes"]:
            asked = {"table": table, "direction": "UPSTREAM", "depth": 9, "node": node["id"]}
            for kind in get_args(DefinitionKind):
                get("node/definition", kind=kind, **asked)
            get("node/rows", **asked)
    nodes = get("graph", view="people")["nodes"]
    for node in (node for node in nodes if node["name"].endswith(("q0", "d_person"))):
        for route in API_ROUTES:
            get(route, view="people", node=node["id"], kind="model", q="e", times=True)
    assert answered >= {("node/definition", kind) for kind in get_args(DefinitionKind)}


def test_operators_logs_xcoms_and_errors(project, tmp_path, port, monkeypatch, mocker):
    out, here = tmp_path / "out", {"host": "127.0.0.1", "port": port, "login": "me", "password": MARKER}
    fields = {
        "home": project.home,
        "environment_files": "live.json",
        "variables": {"OTHER_PASSWORD": MARKER},
        "secrets": {"GIVEN": "connection:ops"},
        "published": out / "published",
        "ops_conn_id": "ops",
    }
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(**fields))
    monkeypatch.setenv("AIRFLOW_CONN_OPS", json.dumps({"conn_type": "postgres", **here}))
    marquez = {"conn_type": "hop_marquez", **here, "host": f"http://127.0.0.1:{port}", "port": None}
    monkeypatch.setenv("AIRFLOW_CONN_LINEAGE", json.dumps(marquez))
    tasks = [
        ("LineageExportOperator", {"to": str(out / "events")}),
        ("LineageExportOperator", {"to": "lineage", "on_failure": "warn"}),
        ("LineageExportOperator", {"to": str(out / "events"), "strict": True}),
        ("LineageBackendTestOperator", {"backends": ["lineage", "Marquez"]}),
        ("LineageSeedCheckOperator", {}),
        ("LineageViewOperator", {"view": "people", "output": [str(out / "v.html"), str(out / "v.json")]}),
        ("LoadOverviewOperator", {}),
        ("LoadRunExportOperator", {"to": "lineage"}),
        ("SlowLoadAlertOperator", {}),
        ("LineageDriftOperator", {}),
    ]
    assert {name for name, _ in tasks} >= {name for name in operators.__all__ if name.endswith("Operator")}
    for name, arguments in tasks:
        if name == "LineageDriftOperator":
            edit(project.home / "models/rules.hbv", "host=h password", "host=other password")
        instance = mocker.Mock(bundle_instance=None)
        operator = getattr(operators, name)(task_id="task", **arguments)
        try:
            result = repr(operator.execute({"ti": instance, "run_id": "run-1"}))
        except Exception as error:  # Failing is one of the ways out.
            result = "".join(traceback.format_exception(error))
        assert_clean(f"{result} {instance.mock_calls}", name)
    assert_clean(HopProjectHook().test_connection()[1], "the connection's test")
    assert_clean_files(out)


def test_the_sql_of_an_older_export_or_another_producer_is_masked_when_read(project, tmp_path):
    run(project, "export", "--to", tmp_path / "out", "--no-ops")
    for file in (tmp_path / "out").glob("*.json"):
        file.write_text(file.read_text().replace("password=***", f"password={MARKER}"))
    assert (
        run(project, "view", "--table", "q0", "--from", tmp_path / "out", "--format", "html").exit_code == 0
    )
    assert run(project, "diff", tmp_path / "out").exit_code == 0


def test_masking_leaves_the_lineage_as_it_is(project, monkeypatch):
    def lineage():
        jobs = project.workspace(environment_files=("live.json",)).lineage().jobs.values()
        return {job.key.name: (sources_of(job), [one.code for one in job.warnings]) for job in jobs}

    masked = lineage()
    monkeypatch.setattr("hop_lineage_provider.core.redaction._may_hold_secret", lambda _: False)
    monkeypatch.setattr("hop_lineage_provider.lineage.sql.templates.is_secret_name", lambda _: False)
    clear = lineage()
    readable = [f"q{at}" for at in range(sum(dialect == "postgres" for dialect, _ in QUERIES))]
    for name in (*readable, "library_variable", "number_variable", "macro", "default", "assigned"):
        assert masked[f"bv/rules/{name}"] == clear[f"bv/rules/{name}"]
        assert masked[f"bv/rules/{name}"][0]["name"] == ["sat_person.name"]
