"""Who may see what, in a live Airflow."""

import pytest
from playwright.sync_api import expect

from hop_lineage_provider.web.app import API_ROUTES, PAGE_FILES
from tests.support.browser import lineage_page

pytestmark = pytest.mark.live

ROUTES = [
    *("", "ui", "ui/", "docs", "openapi.json", "api/unknown"),
    *(f"ui/{name}" for name in PAGE_FILES),
    *(f"api/{name}" for name in API_ROUTES),
]
OWN = "dag_id=trips&view=f_trips-upstream"
BIKES = "project=local&view=f_trips-upstream&node=dataset:hop:workshop-bikes"


def statuses(server, user, *paths):
    with server.client(user) as client:
        return {path: client.get(f"/hop-lineage/{path}").status_code for path in paths}


def test_without_a_login_every_route_answers_401(site, remote):
    paths = [f"{route}{query}" for route in ROUTES for query in ("", f"?{OWN}")]
    for server in (site.server, remote):
        assert statuses(server, None, *paths) == dict.fromkeys(paths, 401)


def test_a_user_limited_to_one_dag_gets_its_tab_as_saved(remote, browser):
    with lineage_page(browser, remote, "limited") as page:
        page.go(f"{remote.url}/dags/trips/plugin/hop-lineage-dag")
        assert page.tables(".slow") == {"sat_trip_route"}
        page.card("sat_trip_route").click()
        page.button("Load").click()
        expect(page(".bars button")).to_have_count(12)
        page.button("Columns").click()
        page(".columns button", has_text="distance_m").click()
        assert page.tables() == {"rentals-routes", "sat_trip_route", "f_trips"}
        page.button("All columns").click()
        for control in (
            page(".search"),
            page.button("Downstream"),
            page.button("Open model"),
            page.link("Show lineage"),
        ):
            expect(control).to_have_count(0)


def test_a_user_limited_to_one_dag_is_refused_everything_else(remote):
    node = "node=dataset:Warehouse:f_trips"
    refused = [
        *(f"{route}?dag_id={dag_id}" for route in ("ui/", "api/views") for dag_id in ("payments", "~", "")),
        *("ui/", "api/views", "api/graph?view=f_trips-upstream"),
        "api/graph?dag_id=payments&view=f_payments-sources",
        *(
            f"api/graph?dag_id=trips&{asked}"
            for asked in ("table=f_payments", "dataset=f_trips", "job=dm/trips/f_trips")
        ),
        *(f"api/graph?dag_id=trips&view={view}" for view in ("f_payments-sources", "unknown")),
        *(
            f"api/graph?{OWN}&{more}"
            for more in ("depth=99", "direction=BOTH", "layers=DV", "jobs=0", "open=x")
        ),
        *(f"api/graph?{OWN}&{more}" for more in ("source=models", "project=local", "dag_id=payments")),
        *(f"api/{route}?{OWN}&{node}&q=f" for route in ("search", "tables", "wave")),
        *(f"api/node/{route}?{OWN}&{node}" for route in ("actions", "definition", "rows")),
        "api/node/runs?dag_id=trips&table=f_payments&node=dataset:Warehouse:f_payments",
    ]
    assert statuses(remote, "limited", *refused) == dict.fromkeys(refused, 403)
    allowed = ["ui/?dag_id=trips", f"api/graph?{OWN}", f"api/node/runs?{OWN}&{node}"]
    assert statuses(remote, "limited", *allowed) == dict.fromkeys(allowed, 200)
    outside = f"api/node/runs?{OWN}&node=dataset:Warehouse:f_payments"
    assert statuses(remote, "limited", outside) == {outside: 404}


def test_the_top_level_page_tells_a_limited_user_what_right_is_missing(remote, browser):
    with lineage_page(browser, remote, "limited") as page:
        page.expected_statuses.add(403)
        page.go(f"{remote.url}/plugin/hop-lineage")
        expect(page(".notice")).to_contain_text("needs the right to read Airflow's assets")


def test_previewing_rows_needs_a_permission_of_its_own(site, remote):
    rows = f"api/node/rows?{BIKES}"
    assert statuses(remote, "explorer", rows, f"api/graph?{BIKES}") == {rows: 403, f"api/graph?{BIKES}": 200}
    assert statuses(remote, "analyst", rows) == {rows: 200}
    rows = rows.replace("local", "hop_default").replace(":hop:", ":bikes-prod:")
    assert statuses(site.server, "viewer", rows) == {rows: 403}
    assert statuses(site.server, "admin", rows) == {rows: 200}


def test_a_connection_that_is_not_listed_is_never_opened(site):
    paths = ["api/tables?project=private", "api/graph?dag_id=unlisted&project=private&view=dock-telemetry"]
    assert statuses(site.server, "admin", *paths) == dict.fromkeys(paths, 404)
