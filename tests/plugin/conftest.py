"""One live Airflow for all of these tests, with two API servers.

`site.server` reads the project folders, under the simple auth manager. `remote` stands for a typical
production server: under a sub-path, with FAB, and with no project folder, only what exports have published.
"""

import socket
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.airflow import FAB, PASSWORD, live_airflow, project_connection
from tests.support.browser import chromium, lineage_page
from tests.support.clinic import clinic_history
from tests.support.page_projects import GIT_URL, bikes, troubled
from tests.support.samples import BRIDGES_AND_MAPS, ROOT

_DAGS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from hop_lineage_provider.operators import (
    LineageExportOperator, LineageSeedCheckOperator, LineageViewOperator, SlowLoadAlertOperator
)

with DAG("trips"):
    LineageViewOperator(task_id="view", view="views/f_trips-upstream.hlv")
with DAG("payments"):
    LineageSeedCheckOperator(task_id="gate", views=["f_payments-sources"])
with DAG("lone_export"):
    LineageExportOperator(task_id="export", to=[])
with DAG("no_saved_views"):
    LineageExportOperator(task_id="export", to=[], hop_conn_id="bare")
with DAG("mapped"):
    LineageViewOperator.partial(task_id="view").expand(view=["dock-telemetry", "f_payments-sources"])
with DAG("templated", params={"view": "dock-telemetry"}):
    LineageViewOperator(task_id="view", view="{{ params.view }}")
with DAG("unlisted"):
    LineageViewOperator(task_id="view", view="dock-telemetry", hop_conn_id="private")
with DAG("clinic", default_args={"hop_conn_id": "clinic"}):
    LineageSeedCheckOperator(task_id="gate", views=["vet_mailing-upstream"], source="models") >> [
        LineageExportOperator(task_id="export", to=["{{ params.to }}"], params={"to": ""}),
        SlowLoadAlertOperator(task_id="slow"),
    ]
with DAG("plain"):
    EmptyOperator(task_id="nothing")
"""
_BASICS = [("can_read", name) for name in ("Website", "Plugins", "DAG Runs", "Task Instances")]
_ROLES = {
    "limited": [*_BASICS, ("can_read", "DAG:trips")],
    "explorer": [*_BASICS, ("can_read", "DAGs"), ("can_read", "Assets")],
    "analyst": [*_BASICS, ("can_read", "Assets"), ("can_read", "Hop Lineage Rows")],
}
_running = ExitStack()


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """The servers would otherwise take the processor from every later test of the session."""
    if nextitem is None or nextitem.path.parent != Path(__file__).parent:
        _running.close()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    # Nothing listens at the first. The second accepts connections and never answers.
    refusing, silent = (_running.enter_context(socket.socket()) for _ in range(2))
    for port in (refusing, silent):
        port.bind(("127.0.0.1", 0))
    silent.listen(100)
    home, bare = bikes(tmp_path_factory.mktemp("repository")), troubled(folder / "bare")
    for view in bare.glob("views/*.hlv"):
        view.unlink()
    broken = troubled(folder, refusing=refusing.getsockname()[1], silent=silent.getsockname()[1])
    project = {"home": home, "git_url": GIT_URL, "environment_files": "environments/prod.json"}
    published = {**project, "published": folder / "published"}
    clinic = {
        "AIRFLOW_CONN_CLINIC": project_connection(home=BRIDGES_AND_MAPS, ops_conn_id="clinic_ops"),
        "AIRFLOW_CONN_CLINIC_OPS": clinic_history(folder).url,
    }
    api_env = {
        "AIRFLOW__HOP_LINEAGE__PROJECTS": "hop_default, troubled, bare, absent, clinic",
        "AIRFLOW__HOP_LINEAGE__PREVIEW_ROWS": "5",
        "AIRFLOW_CONN_HOP_DEFAULT": project_connection(**project),
        "AIRFLOW_CONN_TROUBLED": project_connection(home=broken),
        "AIRFLOW_CONN_BARE": project_connection(home=bare, ops_conn_id="forgotten"),
        "AIRFLOW_CONN_PRIVATE": project_connection(home=home),
    }
    dags = {"page.py": _DAGS, "nightly.py": (ROOT / "dags/city_bikes_nightly.py").read_text()}
    env = {"AIRFLOW_CONN_HOP_DEFAULT": project_connection(**published), **clinic}
    airflow = _running.enter_context(
        live_airflow(folder / "airflow", dags, env, triggerer=False, api_env=api_env)
    )
    airflow.wait_for_dag("plain")
    return SimpleNamespace(
        airflow=airflow, server=airflow.server, home=home, published=published, silent=silent
    )


@pytest.fixture(scope="session")
def nightly_run(site):
    return site.airflow.run("city_bikes_nightly")


@pytest.fixture(scope="session")
def remote(site, nightly_run):
    env = FAB | {
        "AIRFLOW__HOP_LINEAGE__PROJECTS": "hop_default, local",
        "AIRFLOW__HOP_LINEAGE__PREVIEW_ROWS": "5",
        "AIRFLOW_CONN_HOP_DEFAULT": project_connection(**site.published | {"home": "/not/here/city-bikes"}),
        "AIRFLOW_CONN_LOCAL": project_connection(home=site.home),
    }
    site.airflow.command("fab-db", "migrate", env=FAB)
    server = site.airflow.add_api_server(env, sub_path="/team/airflow")
    person = ["-f", "Test", "-l", "User", "-e", "admin@example.com", "-p", PASSWORD]
    site.airflow.command("users", "create", "-u", "admin", "-r", "Admin", *person, env=FAB)
    site.airflow.command("sync-perm", "--include-dags", env=FAB)
    with server.client() as admin:
        admin.get("/hop-lineage/api/views").raise_for_status()
        for name, rights in _ROLES.items():
            actions = [
                {"action": {"name": action}, "resource": {"name": resource}} for action, resource in rights
            ]
            admin.post("/auth/fab/v1/roles", json={"name": name, "actions": actions}).raise_for_status()
            user = {
                "username": name,
                "email": f"{name}@example.com",
                "first_name": "Test",
                "last_name": "User",
            }
            user |= {"password": PASSWORD, "roles": [{"name": name}]}
            admin.post("/auth/fab/v1/users", json=user).raise_for_status()
    return server


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(site, browser):
    with lineage_page(browser, site.server) as opened:
        yield opened


@pytest.fixture
def show(site, page):
    """Opens the top-level page at an address. Airflow's own UI around it takes seconds more to load."""

    def open_at(query="", *, in_frame=False):
        return page.go(f"{site.server.url}/{'plugin/hop-lineage' if in_frame else 'hop-lineage/ui/'}?{query}")

    return open_at
