"""Using the page where Airflow matters: inside its frame, and with several projects."""

import pytest
from lxml import etree
from playwright.sync_api import expect

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import Direction, TableSeed
from hop_lineage_provider.hop.variables import Variables
from hop_lineage_provider.hop.view_file import read_view
from tests.support.page_projects import GIT_URL, MARKUP, commit_of

pytestmark = pytest.mark.live

TRIPS = "view=f_trips-upstream"


def scale_of(page):
    return page(".canvas > svg > g").evaluate("world => world.getCTM().a")


def test_pan_zoom_fit_and_refresh(show):
    page = show(TRIPS, in_frame=True)
    fitted, place = scale_of(page), page.card("f_trips").bounding_box()
    mouse = page.tab.mouse
    mouse.move(700, 500)
    mouse.down()
    mouse.move(600, 450, steps=4)
    mouse.up()
    assert page.card("f_trips").bounding_box()["x"] == pytest.approx(place["x"] - 100, abs=1)
    expect(page(".panel")).to_have_count(0)
    page.button("Zoom in").click()
    with page.tab.expect_response("**/api/graph?*"):
        page.button("Refresh").click()
    page.settle()
    assert scale_of(page) > fitted
    page.button("Fit").click()
    assert scale_of(page) == fitted


def test_actions_show_definitions_and_are_hidden_where_they_cannot_work(site, show):
    page = show(TRIPS, in_frame=True)
    page.card("f_trips").click()
    page.button("Open model").click()
    expect(page("dialog mark")).to_contain_text("table f_trips")
    link = f"{GIT_URL}/blob/{commit_of(site.home)}/city-bikes/models/trips.hdm#L"
    assert page.copied("Copy git link").startswith(link)
    page.button("Close").click()
    for action in ("Open source", "Open catalog record"):
        expect(page.button(action)).to_have_count(0)

    page.card("member-plans").click()
    page.button("Open source").click()
    expect(page("dialog")).to_contain_text("drivingTableName: member")
    page.button("Close").click()
    page.button("Open catalog record").click()
    expect(page("dialog")).to_contain_text("sourceType: COMPOSITE")
    page.button("Close").click()
    for action in ("Open model", "Show pipeline", "Preview rows"):
        expect(page.button(action)).to_have_count(0)
    page.link("Show lineage").click()
    assert page.tables(".seed") == {"member-plans"}


def test_a_new_question_from_search_to_an_hlv_file(site, show):
    files = {file: file.stat().st_mtime_ns for file in site.home.rglob("*")}
    page = show(in_frame=True)
    page(".search input").fill("trip_charges")
    page("[role=option]", has_text="Business table in bike-rules").first.click()
    page.button("Downstream").click()
    page.button("Jobs").click()
    page.button("Sources").click()
    page.frame.get_by_label("Depth").fill("4")
    page.tab.keyboard.press("Enter")
    page.frame.get_by_label("Backend").select_option("Models")
    assert page.tables() == {"trip_charges", "d_trip_flags", "f_trips"}
    page.button("Share").click()
    saved = read_view(page.download("Download .hlv"), Variables({}))
    assert saved.seed == TableSeed("trip_charges", Layer.BV, "bike-rules")
    assert (saved.direction, saved.depth, saved.include_jobs) == (Direction.DOWNSTREAM, 4, False)
    assert (saved.layers, saved.backend) == ({Layer.DV, Layer.BV, Layer.DM}, "Models")
    assert files == {file: file.stat().st_mtime_ns for file in site.home.rglob("*")}


def test_the_svg_is_the_whole_graph_with_its_cards_as_on_screen(show):
    page = show(TRIPS, in_frame=True)
    page.card("hub_trip").locator(".tile").click()
    for _ in range(4):
        page.button("Zoom in").click()
    page.button("Share").click()
    svg = page.download("Download SVG").read_text()
    cards = {card.get("data-id"): card for card in etree.fromstring(svg).iterfind(".//*[@data-id]")}
    assert len(cards) == page(".canvas .node").count()
    assert cards["dataset:bikes-prod:hub_trip"].find("{*}circle") is not None
    assert "slow 6m 52s" in svg
    assert "var(" not in svg

    page.frame.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.button("Copy SVG").click()
    expect(page.frame.get_by_label("Text to copy")).to_have_value(svg)


def test_the_keyboard_reaches_everything(show):
    page = show(in_frame=True)
    keys = page.tab.keyboard
    page("h1").click()
    keys.press("/")
    keys.type("f_trips.distance")
    expect(page("#hits[aria-busy=false] [role=option]")).to_have_count(1)
    keys.press("Enter")
    assert page.tables() == {"rentals-routes", "sat_trip_route", "f_trips"}
    keys.press("Escape")
    assert len(page.tables()) > 3
    for key, selected in [("ArrowLeft", "dm/trips/f_trips"), ("ArrowRight", "f_trips")]:
        keys.press(key)
        expect(page(".panel h2")).to_have_text(selected)
    keys.press("c")
    assert page.tables(":has(.disc)") == {"f_trips"}
    keys.press("Enter")
    expect(page(".panel")).to_be_focused()
    keys.press("Escape")
    expect(page(".panel")).to_have_count(0)
    expect(page(".canvas > svg")).to_be_focused()


def test_with_several_projects_the_page_says_which_it_shows(show):
    page = show(TRIPS)
    chooser = page.frame.get_by_label("Project", exact=True)
    expect(chooser.locator(":checked")).to_have_text("city-bikes · prod (hop_default)")
    chooser.select_option("troubled")
    expect(page(".layers")).to_contain_text(MARKUP)
