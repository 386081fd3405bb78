"""From a task to its tables, under a real scheduler: the Dag's tab, and the asset events."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import lineage_page
from tests.support.projects import write
from tests.support.tasks import ROASTER, bikes_with_workflow, products_only_wave, vault_only_wave

pytestmark = pytest.mark.live

DAGS = """
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from hop_lineage_provider.assets import table_asset
from hop_lineage_provider.operators import LineageExportOperator, load_assets

with DAG("{name}_night"):
    load = BashOperator(
        task_id="load",
        bash_command="cd {folder} && ./hop-run.sh -r local -f /srv/etl/{file} -s PASSWORD=tiger"
    )
    load >> LineageExportOperator(task_id="export", to="{folder}/events", assets=True)

with DAG("{name}_helped"):
    BashOperator(task_id="own", bash_command={command!r}, **load_assets("{file}", home="{home}"))

for table in {tables!r}:
    followed = [table_asset("Warehouse", table)]
    with DAG(f"{name}_after_{{table}}", schedule=followed, is_paused_upon_creation=False):
        BashOperator(task_id="use", bash_command="true")
"""


def deploy(airflow, folder, name, home, file, tables, command="true"):
    write(folder / "hop-run.sh", "#!/bin/sh\n").chmod(0o755)
    source = DAGS.format(name=name, folder=folder, home=home, file=file, tables=tables, command=command)
    airflow.add_dags({f"{name}_night.py": source})
    airflow.wait_for_dag(f"{name}_after_{tables[-1]}")


def events_of(run):
    """From the database: the REST API fails on an event whose triggered run is still queued."""
    with closing(sqlite3.connect(run.airflow.home / "airflow.db", timeout=60)) as database:
        query = "select extra from asset_event where source_dag_id = ? and source_run_id = ?"
        extras = [json.loads(extra) for (extra,) in database.execute(query, (run.dag_id, run.run_id))]
    return {extra.get("name"): extra for extra in extras}


def assert_only_first_is_triggered(airflow, name, tables):
    def runs(table):
        return airflow.rest("GET", f"dags/{name}_after_{table}/dagRuns")["dag_runs"]

    airflow.wait_for(lambda: runs(tables[0]), "the Dag that follows the loaded table")
    assert [len(runs(table)) for table in tables] == [1, *[0] * len(tables[1:])]


def assert_tab_shows(airflow, browser, name, tables, screenshot):
    with lineage_page(browser, airflow.server, viewport={"width": 1366, "height": 768}) as page:
        page.go(f"{airflow.url}/dags/{name}_night/plugin/hop-lineage-dag")
        expect(page("h1")).to_have_text("What this Dag loads")
        shown = page.tables()
        assert set(tables) <= shown
        page.tab.screenshot(path=screenshot)
        page.card(tables[0]).dispatch_event("click")
        expect(page.link(f"task load of Dag {name}_night")).to_be_visible()
        page.tab.screenshot(path=screenshot.with_stem("details"))
        assert "tiger" not in page.frame.content()
        page.link(f"task own of Dag {name}_helped").click()
        page.tab.wait_for_url(f"**/dags/{name}_helped/tasks/own")
        expect(page.tab.locator('iframe[title="Lineage"]')).to_have_count(0)
    return shown


def test_a_warehouse_of_models(airflow, browser, tmp_path):
    home, ops = bikes_with_workflow(tmp_path), vault_only_wave(tmp_path)
    file = ops.url.removeprefix("sqlite:///")
    airflow.store_connection("partial_ops", "sqlite", host=file)
    airflow.store_project("hop_default", home=home, ops_conn_id="partial_ops")
    # Stands in for Hop, which stores the wave under the id that it is given.
    update = "update load_run set workflow_execution_id = ? where run_id = ?"
    script = write(
        tmp_path / "record.py",
        f"import sqlite3, sys\nwith sqlite3.connect({file!r}) as db: db.execute({update!r}, sys.argv[1:])",
    )
    command = f"{sys.executable} {script} {{{{ macros.hop_lineage.hop_wave_id(ti) }}}} run-00003"
    tables = ["hub_trip", "f_station_days"]
    deploy(airflow, tmp_path, "bikes", home, "workflows/nightly.hwf", tables, command)
    assert_tab_shows(airflow, browser, "bikes", tables, tmp_path / "tab.png")

    run = airflow.run("bikes_night")
    events = events_of(run)
    assert events.keys() == {"hub_trip", "hub_member", "hub_station"}, run.log("export")
    assert [events["hub_trip"][key] for key in ("wave", "rowsRead", "rowsInserted")] == ["partial", 40, 20]
    assert_only_first_is_triggered(airflow, "bikes", tables)
    assert events_of(airflow.run("bikes_night")) == {}

    helped = airflow.run("bikes_helped")
    assert list(events_of(helped)) == ["member_history"], helped.log("own")


def test_a_warehouse_of_pipelines(airflow, browser, tmp_path):
    airflow.store_project("hop_default", home=ROASTER, executions=products_only_wave(tmp_path))
    tables = ["dw.dim_product", "dw.fact_sales", "dw.dim_customer"]
    deploy(airflow, tmp_path, "roaster", ROASTER, "workflows/load-warehouse.hwf", tables)
    shown = assert_tab_shows(airflow, browser, "roaster", tables, tmp_path / "tab.png")
    assert not [name for name in shown if "roast_plan" in name]

    run = airflow.run("roaster_night")
    assert {name: extra["wave"] for name, extra in events_of(run).items()} == {tables[0]: "partial"}
    assert_only_first_is_triggered(airflow, "roaster", tables)


def test_a_table_that_no_dag_names_causes_no_warning(airflow, tmp_path):
    airflow.store_project("hop_default", home=ROASTER, dataset_namespace="unfollowed")
    source = f"""
from airflow.sdk import DAG
from hop_lineage_provider.operators import LineageExportOperator
with DAG("unfollowed"):
    LineageExportOperator(task_id="export", to="{tmp_path}/events", assets=True, load_times=False)
"""
    airflow.add_dags({"unfollowed.py": source})
    events = events_of(airflow.run("unfollowed"))
    assert {extra["recorded"] for extra in events.values()} == {False}
    logged = "".join(file.read_text() for file in airflow.home.glob("api-server-*.log"))
    assert "Dynamically creating" in logged
    assert "cannot create asset event" not in logged
    assert "inactive AssetModel" not in logged
