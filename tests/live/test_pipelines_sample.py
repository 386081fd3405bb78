"""The example Dag of the sample that has no models, in a live Airflow."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import lineage_page
from tests.support.samples import COFFEE_ROASTER, ROOT

pytestmark = pytest.mark.live

NOTIFYING = """
from airflow.sdk import DAG
from hop_lineage_provider.operators import SlowLoadAlertOperator

def keep_the_link(context):
    context["ti"].xcom_push("sent", context["alert"].url)

with DAG("roaster_alert"):
    SlowLoadAlertOperator(task_id="slow", hop_conn_id="coffee_roaster", notifier=keep_the_link)
"""


@pytest.fixture(scope="module")
def run(airflow):
    airflow.store_project("coffee_roaster", home=COFFEE_ROASTER)
    airflow.add_dags([ROOT / "dags/coffee_roaster_nightly.py"])
    airflow.add_dags({"roaster_alert.py": NOTIFYING})
    return airflow.run("coffee_roaster_nightly")


@pytest.fixture
def page(airflow, browser):
    with lineage_page(browser, airflow.server, viewport={"width": 1366, "height": 768}) as opened:
        yield opened


def test_it_is_gated_and_exported_with_no_hop_installed(airflow, run):
    assert run.states() == dict.fromkeys(("gate", "load", "export", "slow"), "success")
    assert run.xcom("gate")["ok"]
    assert run.xcom("load").startswith("Hop was not run")
    assert run.xcom("export")["eventCount"] == 15
    assert any("plan-roasts" in file.name for file in (airflow.home / "coffee-roaster/events").iterdir())


def test_its_tab_draws_the_saved_view_with_the_slow_load(airflow, run, page):
    page.go(f"{airflow.url}/dags/{run.dag_id}/plugin/hop-lineage-dag")
    assert {"mart.roast_plan", "output/demand.csv", "shop.orders"} <= page.tables()
    assert page.tables(".slow") == {"dw.dim_customer"}
    expect(page.card("mart.roast_plan")).to_be_in_viewport()


def test_the_alerts_link_lands_on_the_slow_pipeline(airflow, run, page):
    (slow,) = run.xcom("slow")["slow"]
    assert (slow["table"], slow["pipeline"]) == ("dw.dim_customer", "pipelines/warehouse/dim-customer.hpl")
    alert = airflow.run("roaster_alert")
    assert alert.states() == {"slow": "failed"}
    page.go(alert.xcom("slow", "sent"))
    assert page.tables(".slow") == {"dw.dim_customer"}
    expect(page(".panel")).to_contain_text("dim-customer")
    expect(page(".panel")).to_contain_text("took 25.8s")
