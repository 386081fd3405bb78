import json
import signal
import subprocess

import httpx
import pytest

from tests.support.airflow import project_connection
from tests.support.samples import ROOT

EVERY_KIND = pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
INTO_AIRFLOW = pytest.mark.parametrize("kind", ["wheel", "sdist"])

_IMPORT_ALL = """
import importlib, pkgutil, hop_lineage_provider as package
for module in pkgutil.walk_packages(package.__path__, "hop_lineage_provider."):
    if not module.name.endswith((".__main__", ".openlineage_transport")):
        importlib.import_module(module.name)
"""
_USE_AIRFLOWS_TRANSPORT = """
from hop_lineage_provider.hooks.backend import AIRFLOW_OPENLINEAGE, AirflowConnections
AirflowConnections().transport(AIRFLOW_OPENLINEAGE)
"""


def hop_lineage(installed, *arguments, status=0):
    return installed.run("hop-lineage", *arguments, cwd=installed.project, status=status)


@INTO_AIRFLOW
def test_an_existing_airflow_keeps_every_package_as_it_was(install, kind):
    installed = install(kind)
    after = installed.versions()
    assert {name: after.get(name) for name in installed.before} == installed.before
    added = after.keys() - installed.before.keys()
    # Only newer Airflows have cachetools.
    assert added - {"cachetools"} == {"hop-lineage-provider", "lxml", "networkx", "pygraphviz", "sqlglot"}
    installed.uv_pip("check")


@EVERY_KIND
def test_the_commands_work_on_the_demo(install, kind):
    installed = install(kind)
    assert "rentals-trips.docked_at" in hop_lineage(installed, "trace", "f_trips.overtime_charge")
    drawing = hop_lineage(installed, "view", "f_trips-upstream", "--format", "svg")
    assert all(part in drawing for part in ("<svg", "sat_trip_route"))
    assert "SLOW_LOAD: sat_trip_route" in hop_lineage(installed, "ops", "slow", status=1)


@EVERY_KIND
def test_the_sample_of_pipelines_comes_with_its_dag_and_its_runs(install, kind, tmp_path):
    installed = install(kind)
    hop_lineage(installed, "demo", tmp_path, "--sample", "coffee-roaster")
    assert (tmp_path / "dags/coffee_roaster_nightly.py").is_file()
    assert "shop.orders" in hop_lineage(installed, "view", "roast_plan-upstream", "--project", tmp_path)
    slow = hop_lineage(installed, "ops", "slow", "--project", tmp_path, status=1)
    assert "SLOW_LOAD: dw.dim_customer" in slow


@EVERY_KIND
def test_the_page_is_served_with_its_bundle_and_draws_a_view(install, kind):
    installed = install(kind)
    command = [installed.bin / "hop-lineage", "serve", "--port", "0"]
    with subprocess.Popen(
        command, cwd=installed.project, env=installed.variables, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            with httpx.Client(
                base_url=server.stdout.readline().strip(), timeout=120, trust_env=False
            ) as page:
                assert "page.js" in page.get("").text
                for name in ("page.js", "page.css"):
                    bundled = ROOT / "hop_lineage_provider" / "render" / "page" / name
                    assert page.get(name).content == bundled.read_bytes()
                assert "<svg" in page.get("icon.svg").text
                graph = page.get(page.base_url.join("../api/graph?view=f_trips-upstream")).json()
        finally:
            server.send_signal(signal.SIGINT)
    assert {"f_trips", "sat_trip_route"} <= {node["name"] for node in graph["nodes"]}
    assert len({node["y"] for node in graph["nodes"]}) > 1


@INTO_AIRFLOW
def test_airflow_finds_the_plugin_and_runs_the_example_dag(install, kind):
    installed = install(kind)
    settings = {
        "AIRFLOW_CONN_HOP_DEFAULT": project_connection(home=installed.project),
        "AIRFLOW__CORE__DAGS_FOLDER": installed.project / "dags",
        "AIRFLOW__CORE__LOAD_EXAMPLES": False,
    }
    installed.run("airflow", "db", "migrate", **settings)
    assert "/hop-lineage" in installed.run("airflow", "plugins", "--output", "json", **settings)
    assert "hop-lineage-provider" in installed.run("airflow", "providers", "list", "-o", "json", **settings)
    installed.run("airflow", "dags", "test", "city_bikes_nightly", **settings)
    (drawing,) = (installed.folder / "airflow" / "city-bikes" / "views").rglob("*.svg")
    assert "sat_trip_route" in drawing.read_text()


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("postgres", ("ops", "slow", "--ops-url", "postgresql://127.0.0.1/ops")),
        ("mysql", ("ops", "slow", "--ops-url", "mysql://127.0.0.1/ops")),
        ("mssql", ("ops", "slow", "--ops-url", "mssql://127.0.0.1/ops")),
        ("snowflake", ("ops", "slow", "--ops-url", "snowflake://account/ops")),
        ("s3", ("check", "--project", "s3://bucket/project")),
        ("gcs", ("check", "--project", "gs://bucket/project")),
        ("azure", ("check", "--project", "abfs://container/project")),
    ],
)
def test_a_missing_driver_or_store_names_its_extra(install, extra, arguments):
    installed = install("sdist")
    drivers = {"psycopg", "psycopg2", "pymysql", "pymssql", "snowflake-sqlalchemy", "s3fs", "gcsfs", "adlfs"}
    assert not drivers & installed.versions().keys()
    refusal = hop_lineage(installed, *arguments, status=2)
    assert all(part in refusal for part in ("MISSING_EXTRA", f"[{extra}]")), refusal


def test_a_missing_openlineage_provider_names_its_extra(install):
    assert "[openlineage]" in install("sdist").run("python", "-c", _USE_AIRFLOWS_TRANSPORT, status=1)


def test_all_but_drawing_works_without_pygraphviz(install, tmp_path):
    installed = install("sdist")
    installed.uv_pip("uninstall", "pygraphviz")
    try:
        installed.run("python", "-c", _IMPORT_ALL)
        hop_lineage(installed, "export", "--to", tmp_path)
        hop_lineage(installed, "check", "--from", tmp_path)
        view = ("view", "f_trips-upstream", "--format")
        assert json.loads(hop_lineage(installed, *view, "json"))["nodes"]
        assert "sat_trip_route" in hop_lineage(installed, *view, "markdown")
        assert "MISSING_GRAPHVIZ" in hop_lineage(installed, *view, "svg", status=2)
    finally:
        installed.uv_pip("install", "pygraphviz")
