"""The Dag's tab and the top-level page, inside a live Airflow."""

import select
import socket
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.web.links import table_link
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.browser import lineage_page
from tests.support.page_projects import bikes, commit_of, edit

pytestmark = pytest.mark.live


def tab_of(server, dag_id):
    return f"{server.url}/dags/{dag_id}/plugin/hop-lineage-dag"


def views_of(site, dag_id):
    with site.server.client() as client:
        listing = client.get("/hop-lineage/api/views", params={"dag_id": dag_id}).json()
    return [view["name"] for view in listing["views"]]


def test_a_tab_works_before_the_dags_first_run(site, page):
    page.go(tab_of(site.server, "payments"))
    assert {"f_payments", "rentals-payments"} <= page.tables()


@pytest.mark.oldest_airflow
def test_the_example_dags_tab_shows_its_graph_with_the_slow_load(site, nightly_run, page):
    assert nightly_run.states()["export"] == "success", nightly_run.log("export")
    page.tab.goto(f"{site.server.url}/dags/city_bikes_nightly")
    page.tab.locator('a[href$="/plugin/hop-lineage-dag"]').click()
    page.find_frame()
    assert {"f_trips", "rentals-trips"} <= page.tables()
    assert page.tables(".slow") == {"sat_trip_route"}


def test_gate_export_tab_and_alert_on_a_project_with_bridges_and_identity_maps(site, page, tmp_path):
    run = site.airflow.run("clinic", {"to": str(tmp_path)})
    assert run.states() == {"gate": "success", "export": "success", "slow": "failed"}, run.log("export")
    assert {"bv_clinic_bridge_owner_vet", "bv_clinic_map_owner"} <= {file.stem for file in tmp_path.iterdir()}
    assert [(load["layer"], load["table"]) for load in run.xcom("slow")["slow"]] == [
        ("BV", "bridge_owner_vet")
    ]
    page.go(tab_of(site.server, "clinic"))
    assert {"map_owner", "owner_history", "app-owners"} <= page.tables()
    assert page.tables(".slow") == {"paths.bridge_owner_vet"}


def test_a_server_without_the_project_shows_what_was_published_under_a_sub_path(site, remote, browser):
    with lineage_page(browser, remote) as page:
        requested = []
        page.tab.on("request", lambda request: requested.append(request.url))
        page.go(tab_of(remote, "city_bikes_nightly"))
        assert page.tables(".slow") == {"sat_trip_route"}
        expect(page(".status-bar")).to_contain_text(f"commit {commit_of(site.home)[:8]}")
        expect(page(".status-bar")).to_contain_text("Load times as of")
        page.card("sat_trip_route").click()
        page.button("Show pipeline").click()
        expect(page(".timeline")).to_contain_text("sort_sat_trip_route")
        page.button("Open table").click()
        expect(page("dialog")).to_contain_text("tableType: SATELLITE")

        page.tab.locator('a[href$="/plugin/hop-lineage"]').click()
        page.tab.wait_for_url("**/plugin/hop-lineage/**")
        page.find_frame().link("dock-telemetry").first.click()
        assert "sat_station_docks" in page.tables()
        assert "sat_station_docks" in page.reload().tables()
        assert all(url.startswith(remote.url) for url in requested if "hop-lineage" in url)


@pytest.mark.oldest_airflow
def test_a_dag_gets_the_views_that_its_tasks_name(site):
    assert views_of(site, "trips") == ["f_trips-upstream"]
    assert views_of(site, "mapped") == ["dock-telemetry", "f_payments-sources"]
    assert len(views_of(site, "lone_export")) == len(list(site.home.glob("views/*.hlv")))


@pytest.mark.oldest_airflow
def test_a_templated_view_is_known_once_it_has_run_and_the_task_links_to_it(site, page):
    assert len(views_of(site, "templated")) > 1
    run = site.airflow.run("templated", {"view": "member-data-downstream"})
    assert views_of(site, "templated") == ["member-data-downstream"]
    link = site.airflow.rest("GET", f"{run.path}/taskInstances/view/links")["extra_links"]["Lineage"]
    page.go(f"{site.server.url}/{link}")
    assert page.tables(".seed") == {"rentals-members"}


def test_a_failed_gate_shows_on_its_tab_though_what_is_published_still_has_the_seed(site, page, tmp_path):
    project = {"home": str(bikes(tmp_path)), "published": str(tmp_path / "published")}
    export_lineage(Workspace(Settings(**project)))
    edit(tmp_path / "city-bikes/models/revenue.hdm", ">f_payments<", ">f_takings<")
    site.airflow.store_project("hop_default", **project)
    try:
        run = site.airflow.run("renamed")
        assert run.states() == {"gate": "failed"}
        page.go(tab_of(site.server, "renamed"))
        expect(page(".banner.danger")).to_contain_text("The seed is missing in a view: f_payments-sources")
        page.tab.goto(f"{site.server.url}/{run.path.replace('dagRuns', 'runs')}/tasks/gate/details")
        button = page.tab.locator('a[href*="view="]')
        page.go(button.evaluate("link => link.href"))
        expect(page(".banner.danger")).to_contain_text("Task gate did not find its seed")
        page.link("Views").click()
        expect(page(".view-tile.missing")).to_contain_text("f_payments-sources")

        edit(tmp_path / "city-bikes/models/revenue.hdm", ">f_takings<", ">f_payments<")
        export_lineage(Workspace(Settings(**project)))
        with site.server.client() as client:
            assert client.get("/hop-lineage/api/seeds?dag_id=renamed").json() == {"views": []}
    finally:
        site.airflow.store_project("hop_default", **site.project)


def test_an_alerts_link_shows_the_table_as_it_was_in_that_wave(site, page):
    with site.server.client() as client:
        asked = {"table": "sat_lnk_payment", "node": "dataset:Warehouse:sat_lnk_payment"}
        runs = client.get("/hop-lineage/api/node/runs", params=asked).json()["runs"]
    (wave,) = (run["wave"] for run in runs if run["failed"])
    table = {"layer": Layer.DV, "model": "bike-vault", "wave": wave, "project": "hop_default"}
    page.go(table_link("sat_lnk_payment", **table, base_url=site.server.url))
    assert page.tables(".failed") == {"sat_lnk_payment"}
    expect(page(".panel")).to_contain_text("The last load failed")
    page.button("Show the latest").click()
    assert page.tables(".failed") == set()


@pytest.mark.parametrize("where", ["plugin/hop-lineage", "dags/trips/plugin/hop-lineage-dag"])
def test_airflows_own_address_holds_the_whole_state(site, page, where):
    page.go(f"{site.server.url}/{where}?view=f_trips-upstream")
    page.button("Jobs").click()
    page.settle()
    page.card("hub_bike").locator(".tile").click()
    page.card("sat_trip_route").click()
    page.button("About").click()
    page.button("Zoom in").click()
    page.settle()
    before = page(".canvas > svg > g").inner_html(), page.card("sat_trip_route").bounding_box()
    page.button("Share").click()
    link = page.copied("Copy link")
    assert link == page.tab.url

    page.tab.goto("about:blank")
    page.go(link)
    assert page(".canvas > svg > g").inner_html() == before[0]
    assert page.card("sat_trip_route").bounding_box() == pytest.approx(before[1], abs=3)
    expect(page.button("About")).to_have_attribute("aria-pressed", "true")


def test_back_returns_to_the_previous_question(show):
    page = show("view=f_payments-sources", in_frame=True)
    before = page.tables()
    page.button("Downstream").click()
    assert page.tables() == {"f_payments"}
    page.tab.evaluate("history.back()")
    expect(page.card("rentals-payments")).to_be_visible()
    assert page.tables() == before
    assert "direction" not in page.tab.url


def test_the_menus_entry_leaves_the_view(show):
    page = show("view=f_payments-sources", in_frame=True)
    page.tab.locator('a[href$="/plugin/hop-lineage"]').click()
    expect(page(".home")).to_be_visible()


def test_the_page_follows_airflows_theme_and_not_the_systems(site, browser):
    with lineage_page(browser, site.server, color_scheme="dark") as page:
        page.tab.add_init_script("localStorage.setItem('theme', 'light')")
        page.go(tab_of(site.server, "trips"))
        expect(page("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        page.tab.evaluate("document.documentElement.classList.replace('light', 'dark')")
        expect(page("body")).to_have_css("background-color", "rgb(11, 17, 30)")


def test_the_graph_fits_a_small_tab(site, browser):
    with lineage_page(browser, site.server, viewport={"width": 1280, "height": 720}) as page:
        page.go(tab_of(site.server, "trips"))
        expect(page.card("f_trips")).to_be_in_viewport()
        expect(page(".minimap")).to_be_visible()
        page.button("Full window").click()
        page.frame.wait_for_function("() => innerWidth === 1280 && innerHeight === 720")
        page.button("Back to Airflow").click()
        page.frame.wait_for_function("() => innerWidth < 1280")
        assert page("html").evaluate("root => root.scrollWidth <= root.clientWidth")


def test_a_backend_that_hangs_holds_up_neither_airflow_nor_other_views(site):
    """Airflow's own routes share 40 threads, so more requests than that are left hanging."""
    with site.server.client() as client, ExitStack() as stack:
        hanging = [HTTPConnection(client.base_url.host, client.base_url.port) for _ in range(45)]
        for connection in hanging:
            stack.callback(connection.close)
            connection.request(
                "GET", "/hop-lineage/api/graph?project=troubled&view=on-silent", headers=client.headers
            )
        site.silent.settimeout(180)
        stack.enter_context(site.silent.accept()[0])
        stack.callback(site.silent.shutdown, socket.SHUT_RDWR)
        assert client.get("/api/v2/dags/trips").json()["dag_id"] == "trips"
        assert client.get("/hop-lineage/api/graph?project=troubled&view=dock-telemetry").json()["nodes"]
        assert select.select([connection.sock for connection in hanging], [], [], 0)[0] == []
