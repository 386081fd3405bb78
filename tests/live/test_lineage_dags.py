"""The gate, and mapped tasks, under a real scheduler."""

import json

import pytest

from hop_lineage_provider.api import export_lineage
from hop_lineage_provider.hop.project.metadata import GROUP
from tests.support.projects import edit, workspace_of, write
from tests.support.samples import CITY_BIKES, ROOT, writable_copy

pytestmark = [pytest.mark.live, pytest.mark.oldest_airflow]

GATES = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from hop_lineage_provider.operators import LineageSeedCheckOperator

with DAG("gates", default_args={"retries": 2}):
    for action in ("fail", "skip", "warn"):
        gate = LineageSeedCheckOperator(task_id=action, views="{{ 'misspelt' }}", on_missing=action)
        gate >> EmptyOperator(task_id=f"after_{action}")
"""


@pytest.fixture(scope="module", autouse=True)
def _deployed(airflow):
    """The sample in two groups, deployed inside the Dags' bundle under another name."""
    project = writable_copy(CITY_BIKES, airflow.home).rename(airflow.home / "dags" / "current")
    view = write(project / "views/misspelt.hlv", (project / "views/f_trips-upstream.hlv").read_text())
    edit(view, "<logicalTable>f_trips", "<logicalTable>f_tirps")
    groups = project / "metadata" / GROUP
    vault = json.loads((groups / "bikes.json").read_text())
    write(groups / "marts.json", {"dimensional_model": vault.pop("dimensional_model")})
    write(groups / "bikes.json", vault)
    airflow.store_project("hop_default", home="current", source="models")
    airflow.add_dags([ROOT / "dags" / "export_by_group.py"])
    airflow.add_dags({"gates.py": GATES})


def test_a_misspelt_seed_stops_skips_or_warns_and_is_never_retried(airflow):
    run = airflow.run("gates")
    assert run.states() == {
        "fail": "failed",
        "after_fail": "upstream_failed",
        "skip": "skipped",
        "after_skip": "skipped",
        "warn": "success",
        "after_warn": "success",
    }
    assert run.tries("fail") == 1
    said = [json.loads(line)["event"] for line in run.log("fail").splitlines()]
    marks = ("SEED_NOT_FOUND", "Remedy", "::group::Python traceback", "Task failed")
    assert [mark for line in said for mark in marks if line.startswith(mark)] == list(marks)
    assert "dataset:Warehouse:f_trips" in run.xcom("fail")["views"][0]["nearMatches"]


def test_tasks_mapped_over_groups_give_the_same_lineage_as_one_task(airflow, tmp_path):
    conf = {
        "groups": ["bikes", "marts"],
        "views": ["f_trips-upstream", "dock-telemetry"],
        "to": str(tmp_path / "mapped"),
    }
    run = airflow.run("export_by_group", conf)
    assert set(run.states().values()) == {"success"}, run.states()
    export_lineage(workspace_of(CITY_BIKES), [str(tmp_path / "whole")])

    def content(name):
        lineage = workspace_of(CITY_BIKES).backend(str(tmp_path / name)).fetch()
        jobs = {
            key: (job.outputs, [one.key for one in job.inputs], job.column_edges, job.aliases)
            for key, job in lineage.jobs.items()
        }
        return jobs, {key: lineage.layer_of(key) for key in lineage.datasets}, lineage.all_warnings()

    assert content("mapped") == content("whole")
    assert [[load["table"] for load in run.xcom("slow", map_index=at)["slow"]] for at in (0, 1)] == [
        ["sat_trip_route"],
        [],
    ]
