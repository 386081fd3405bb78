"""Whatever stands in the way of a graph says what to do next, and every state passes axe."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import lineage_page
from tests.support.page_projects import MARKUP

pytestmark = pytest.mark.live


def test_loading_is_said(site, page):
    held = []
    page.tab.route("**/api/graph?*", lambda route: held.append(route))
    page.tab.goto(f"{site.server.url}/hop-lineage/ui/?view=dock-telemetry")
    expect(page.text("Tracing the lineage")).to_be_visible()
    held[0].continue_()
    assert "sat_station_docks" in page.tables()


@pytest.mark.parametrize(
    ("dag_id", "said"),
    [
        ("plain", "None of its tasks is a Hop lineage operator"),
        ("unlisted", "[hop_lineage] projects"),
        ("no_saved_views", "sat_trip_route"),
    ],
)
def test_a_dag_without_views(site, page, dag_id, said):
    page.go(f"{site.server.url}/hop-lineage/ui/?dag_id={dag_id}")
    expect(page("main")).to_contain_text(said)


def test_a_project_without_a_connection(show):
    expect(show("project=absent")(".notice")).to_contain_text("add a connection of type Hop project")


def test_a_missing_seed_offers_near_matches(page, show):
    page.expected_statuses.add(404)
    show("project=troubled&view=misspelt")
    expect(page(".notice")).to_contain_text("SEED_NOT_FOUND")
    page(".matches").get_by_role("link", name="f_trips", exact=True).click()
    assert page.tables(".seed") == {"f_trips"}


def test_a_backend_that_is_down_offers_the_models(page, show):
    page.expected_statuses.add(502)
    show("project=troubled&view=on-refusing")
    expect(page(".notice")).to_contain_text("The backend is not answering")
    page.button("Read the models instead").click()
    assert page.tables(".seed") == {"f_trips"}


def test_a_broken_view_names_its_file_and_line(page, show):
    page.expected_statuses.add(400)
    show("project=troubled").link("torn").click()
    expect(page(".notice")).to_contain_text("torn.hlv, line 2")


@pytest.mark.parametrize("project", ["troubled", "bare"])
def test_without_ops_and_with_sql_that_does_not_parse_the_graph_says_what_it_lacks(show, project):
    page = show(f"project={project}&table=f_trips&depth=14&jobs=0")
    assert page.tables(":has(.doubt)") >= {"bike_service"}
    expect(page(".banner").first).to_contain_text("No load times; the lineage is not affected")
    expect(page(".banner").last).to_contain_text("This answer may be partial")
    page(".banner button").last.click()
    expect(page(".panel")).to_contain_text("bike-rules.hbv")


def test_an_ended_login_is_said(page, show):
    page.expected_statuses.add(401)
    show("view=dock-telemetry")
    page.tab.route(
        "**/hop-lineage/api/**", lambda route: route.fulfill(status=401, json={"detail": "Token Expired"})
    )
    page.button("Refresh").click()
    expect(page.button("Log in again")).to_be_visible()


def test_names_from_the_models_stay_text(show):
    page = show("project=troubled&table=d_trip_flags&node=seed&tab=about")
    assert page.tables(".seed") == {MARKUP}
    expect(page(".panel h2")).to_have_text(MARKUP)
    page.button("Open table").click()
    expect(page("dialog")).to_contain_text(MARKUP)
    expect(page("img")).to_have_count(0)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(site, browser, theme):
    trips = "view=f_trips-upstream&node=dataset:bikes-prod"
    states = [
        "panel=wave",
        f"{trips}:sat_trip_route&tab=load&critical=1",
        f"{trips}:f_trips&tab=about&show=model",
        f"{trips}:workshop-bikes&show=rows",
        f"{trips}:f_trips&column=overtime_charge&indirect=1",
        "project=troubled&view=misspelt",
        "project=troubled&table=f_trips&panel=warnings",
        f"{trips}:f_trips&tab=sql",
    ]
    with lineage_page(browser, site.server, color_scheme=theme) as page:
        page.expected_statuses.add(404)
        for state in states:
            page.go(f"{site.server.url}/hop-lineage/ui/?{state}")
            assert page("html").evaluate("root => root.classList.contains('dark')") == (theme == "dark")
            assert page.accessibility_faults() == [], state
        page(".search input").fill("trip")
        expect(page("[role=option]").first).to_be_visible()
        assert page.accessibility_faults() == []
        for dialog in ("Share", "Legend and keys"):
            page.button(dialog).click()
            assert page.accessibility_faults() == [], dialog
            page.button("Close").click()
