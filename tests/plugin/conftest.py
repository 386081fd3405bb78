"""The page's projects and Dags in the shared Airflow, and a second API server.

`site.server` reads the project folders, under the simple auth manager. `remote` stands for a typical
production server: under a sub-path, with FAB, and with no project folder, only what exports have published.
"""

import socket
from types import SimpleNamespace

import pytest
from sqlalchemy import make_url

from tests.support.airflow import FAB, PASSWORD, project_connection
from tests.support.browser import lineage_page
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
with DAG("renamed"):
    LineageSeedCheckOperator(task_id="gate", views=["f_trips-upstream", "f_payments-sources"])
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


@pytest.fixture(scope="session")
def deployed(airflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    home, bare = bikes(tmp_path_factory.mktemp("repository")), troubled(folder / "bare")
    for view in bare.glob("views/*.hlv"):
        view.unlink()
    airflow.store_project("bare", home=bare, ops_conn_id="forgotten")
    airflow.store_project("private", home=home)
    airflow.store_project("clinic", home=BRIDGES_AND_MAPS, ops_conn_id="clinic_ops")
    airflow.store_connection("clinic_ops", "sqlite", host=make_url(clinic_history(folder).url).database)
    airflow.add_dags([ROOT / "dags/city_bikes_nightly.py"])
    airflow.add_dags({"page.py": _DAGS})
    airflow.wait_for_dag("plain")
    project = {"home": home, "git_url": GIT_URL, "environment_files": "environments/prod.json"}
    # It accepts connections and never answers.
    with socket.create_server(("127.0.0.1", 0), backlog=100) as silent:
        airflow.store_project("troubled", home=troubled(folder, silent=silent.getsockname()[1]))
        yield SimpleNamespace(
            airflow=airflow,
            server=airflow.server,
            home=home,
            project=project,
            published={**project, "published": folder / "published"},
            silent=silent,
        )


@pytest.fixture(scope="module")
def site(airflow, deployed):
    """Other modules store a `hop_default` of their own."""
    airflow.store_project("hop_default", **deployed.project)
    return deployed


@pytest.fixture(scope="session")
def nightly_run(airflow, deployed):
    """Only this run publishes, so that `site.server` has nothing but the folder to read."""
    airflow.store_project("hop_default", **deployed.published)
    run = airflow.run("city_bikes_nightly")
    airflow.store_project("hop_default", **deployed.project)
    return run


@pytest.fixture(scope="session")
def remote(airflow, deployed, nightly_run):
    env = FAB | {
        "AIRFLOW__HOP_LINEAGE__PROJECTS": "hop_default, local",
        "AIRFLOW__HOP_LINEAGE__PREVIEW_ROWS": "5",
        "AIRFLOW_CONN_HOP_DEFAULT": project_connection(
            **deployed.published | {"home": "/not/here/city-bikes"}
        ),
        "AIRFLOW_CONN_LOCAL": project_connection(home=deployed.home),
    }
    airflow.command("fab-db", "migrate", env=FAB)
    server = airflow.add_api_server(env, sub_path="/team/airflow")
    person = ["-f", "Test", "-l", "User", "-e", "admin@example.com", "-p", PASSWORD]
    airflow.command("users", "create", "-u", "admin", "-r", "Admin", *person, env=FAB)
    airflow.command("sync-perm", "--include-dags", env=FAB)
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
