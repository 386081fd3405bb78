"""A Dag's tab and a table's tasks, from Dags that went through Airflow's serialization."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task
from airflow.serialization.serialized_objects import DagSerialization
from fastapi.testclient import TestClient

from hop_lineage_provider.assets import hop_file
from hop_lineage_provider.plugin.dag_tasks import hop_tasks
from hop_lineage_provider.web.app import create_app
from hop_lineage_provider.web.dag_loads import WHOLE_DAG
from hop_lineage_provider.web.host import DagUse, MissedSeed
from hop_lineage_provider.web.projects import page_project
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.tasks import ROASTER

PRODUCTS, CUSTOMERS = (f"pipelines/warehouse/dim-{name}.hpl" for name in ("product", "customer"))


def stored(dag):
    text = json.dumps(DagSerialization.to_dict(dag))
    return hop_tasks(dag.dag_id, DagSerialization.from_dict(json.loads(text)).tasks)


def running(dag_id, **commands):
    with DAG(dag_id) as dag:
        for task_id, command in commands.items():
            BashOperator(task_id=task_id, bash_command=command)
    return stored(dag)


@pytest.fixture(autouse=True)
def rendered(mocker):
    return mocker.patch("hop_lineage_provider.plugin.dag_tasks.rendered_fields", return_value={})


@pytest.fixture(scope="module")
def project():
    return page_project(Workspace(Settings(home=str(ROASTER))))


@pytest.fixture
def site(project):
    def opened(tasks, projects=("dw",), uses=(), readable=("night",), missed=()):
        host = SimpleNamespace(
            project_ids=lambda: projects,
            project=lambda _: project,
            uses_of=lambda _: uses,
            missed_seeds=lambda _: missed,
            hop_tasks=lambda dag_id: [one for one in tasks if dag_id in (None, one.dag_id)],
        )

        async def caller():
            return SimpleNamespace(may_explore=lambda: False, may_read_dag=readable.__contains__)

        client = TestClient(create_app(host, caller))
        return lambda route, **asked: client.get(f"/api/{route}", params={"dag_id": "night", **asked}).json()

    return opened


def test_mapped_declared_and_templated_tasks(rendered):
    with DAG("night") as dag:
        BashOperator.partial(task_id="mapped").expand(bash_command=["hop run -f a.hpl", "hop run -f b.hpl"])
        BashOperator.partial(task_id="rows").expand_kwargs([{"bash_command": "hop run -f c.hpl"}])
        BashOperator(task_id="declared", bash_command="hop run -f x.hpl", inlets=[hop_file("ä b.hwf", "dw")])
        BashOperator(task_id="templated", bash_command="hop run -f {{ params.file }}")
        BashOperator(task_id="other", bash_command="date")
        task.bash(task_id="decorated")(lambda: "hop run -f e.hpl")()
    rendered.return_value = {
        "templated": [{"bash_command": "hop run -f d.hpl"}],
        "decorated": [{"bash_command": "hop run -f e.hpl"}],
    }
    assert {(one.task_id, one.run.path, one.project) for one in stored(dag)} == {
        ("mapped", "a.hpl", None),
        ("mapped", "b.hpl", None),
        ("rows", "c.hpl", None),
        ("declared", "${PROJECT_HOME}/ä b.hwf", "dw"),
        ("templated", "d.hpl", None),
        ("decorated", "e.hpl", None),
    }
    assert sorted(rendered.call_args.args[1]) == ["decorated", "templated"]


def test_the_tab_shows_all_that_the_dag_loads_and_says_what_it_cannot_follow(site):
    get = site(
        running(
            "night",
            a=f"hop-run.sh -f /srv/{PRODUCTS}",
            b=f"hop-run.sh -f /srv/{CUSTOMERS}",
            gone="hop-run.sh -f sftp://me:tiger@box/gone.hwf -p PASSWORD=tiger",
            later="hop-run.sh -f {{ params.file }}",
        )
    )
    listing, graph = get("views"), get("graph", view=WHOLE_DAG)
    assert [view["name"] for view in listing["views"]] == [
        WHOLE_DAG,
        "What task a loads",
        "What task b loads",
    ]
    names = {node["name"] for node in graph["nodes"]}
    assert ({"dw.dim_product", "dw.dim_customer"} <= names, "dw.fact_sales" in names) == (True, False)
    said = [one["message"] for one in graph["warnings"] if one["code"] == "TASK_NOT_FOLLOWED"]
    assert ["gone.hwf" in said[0], "template" in said[1]] == [True, True]
    assert "tiger" not in json.dumps([listing, graph])
    assert get("graph", view="roast_plan-upstream")["error"]["code"] == "FORBIDDEN"


def test_a_named_view_comes_first_and_the_dags_own_project_settles_a_tie(site):
    tasks = running("night", a=f"hop-run.sh -f /srv/{PRODUCTS}")
    assert "several projects (dev, prod)" in site(tasks, ("dev", "prod"))("views")["notes"][0]["message"]
    views = site(tasks, ("dev", "prod"), [DagUse("prod", "roast_plan-upstream")])("views")["views"]
    assert [(one["project"], one["name"]) for one in views] == [
        ("prod", "roast_plan-upstream"),
        ("prod", WHOLE_DAG),
    ]


def test_a_table_names_its_tasks_only_in_dags_that_the_caller_may_read(site):
    tasks = [
        *running("night", a=f"hop run -f {PRODUCTS}", b=f"hop run -f {CUSTOMERS}"),
        *running("whole", load="hop run -f workflows/nightly.hwf"),
        *running("hidden", load="hop run -f workflows/nightly.hwf"),
    ]
    get = site(tasks, readable=("night", "whole"))
    found = get("node/tasks", view=WHOLE_DAG, node="dataset:Warehouse:dw.dim_product")["tasks"]
    assert [one["link"] for one in found] == ["dags/night/tasks/a", "dags/whole/tasks/load"]


@pytest.mark.parametrize(
    ("gated", "source", "marked"), [("dw", "/srv/events", 1), ("dw", "models", 0), ("dev", "/srv/events", 0)]
)
def test_a_gates_finding_counts_where_the_page_cannot_look_for_itself(site, gated, source, marked):
    missed = MissedSeed(gated, "roast_plan-upstream", source, "gate", datetime.now(UTC))
    views = site([], uses=[DagUse("dw", missed.view, source)], missed=[missed])("seeds")["views"]
    assert [view["name"] for view in views if view["missing"]] == [missed.view] * marked
