"""Whatever stands in the way of a graph says what to do next, and every state passes axe."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import lineage_page
from tests.support.page_projects import MARKUP

pytestmark = pytest.mark.live


def test_loading_is_said(served, page):
    held = []
    page.tab.route("**/api/graph?*", lambda route: held.append(route))
    page.tab.goto(f"{served['bikes']}?view=dock-telemetry")
    expect(page.text("Tracing the lineage")).to_be_visible()
    held[0].continue_()
    assert "sat_station_docks" in page.tables()


def test_a_missing_seed_offers_near_matches(page, show):
    page.expected_statuses.add(404)
    show("view=misspelt", project="troubled")
    expect(page(".notice")).to_contain_text("SEED_NOT_FOUND")
    page(".matches").get_by_role("link", name="f_trips", exact=True).click()
    assert page.tables(".seed") == {"f_trips"}


def test_a_backend_that_is_down_offers_the_models(page, show):
    page.expected_statuses.add(502)
    show("view=on-refusing", project="troubled")
    expect(page(".notice")).to_contain_text("The backend is not answering")
    page.button("Read the models instead").click()
    assert page.tables(".seed") == {"f_trips"}


def test_a_broken_view_names_its_file_and_line(page, show):
    page.expected_statuses.add(400)
    show(project="troubled").link("torn").click()
    expect(page(".notice")).to_contain_text("torn.hlv, line 2")


def test_names_from_the_models_stay_text(show):
    page = show("table=d_trip_flags&node=seed&tab=about", project="troubled")
    assert page.tables(".seed") == {MARKUP}
    expect(page(".panel h2")).to_have_text(MARKUP)
    page.button("Open table").click()
    expect(page("dialog")).to_contain_text(MARKUP)
    expect(page("img")).to_have_count(0)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(served, browser, theme):
    bikes, troubled = served["bikes"], served["troubled"]
    trips = f"{bikes}?view=f_trips-upstream&node=dataset:bikes-prod"
    states = [
        f"{bikes}?panel=wave",
        f"{trips}:sat_trip_route&tab=load&critical=1",
        f"{trips}:f_trips&tab=about&show=model",
        f"{trips}:workshop-bikes&show=rows",
        f"{trips}:f_trips&column=overtime_charge&indirect=1",
        f"{troubled}?view=misspelt",
        f"{troubled}?table=f_trips&panel=warnings",
        f"{trips}:f_trips&tab=sql",
    ]
    with lineage_page(browser, color_scheme=theme) as page:
        page.expected_statuses.add(404)
        for state in states:
            page.go(state)
            assert page("html").evaluate("root => root.classList.contains('dark')") == (theme == "dark")
            assert page.accessibility_faults() == [], state
        page(".search input").fill("trip")
        expect(page("[role=option]").first).to_be_visible()
        assert page.accessibility_faults() == []
        for dialog in ("Share", "Legend and keys"):
            page.button(dialog).click()
            assert page.accessibility_faults() == [], dialog
            page.button("Close").click()
