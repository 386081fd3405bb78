"""The graph in a frame as small as a Dag's tab on a laptop."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import lineage_page

pytestmark = pytest.mark.live

TRIPS = "view=f_trips-upstream"


@pytest.fixture
def page(browser):
    with lineage_page(browser, viewport={"width": 1000, "height": 480}) as opened:
        yield opened


def name_size(page):
    page.settle()
    return page(".name").first.evaluate("it => parseFloat(getComputedStyle(it).fontSize) * it.getCTM().a")


def expect_in_sight(page, name):
    page.settle()
    card, canvas = page.card(name).bounding_box(), page(".canvas").bounding_box()
    for start, length in (("x", "width"), ("y", "height")):
        assert canvas[start] <= card[start] <= canvas[start] + canvas[length] - card[length]


def test_a_view_opens_readable_and_the_panel_only_pans(show):
    page = show(TRIPS)
    size = name_size(page)
    assert size >= 11
    assert page(".canvas").bounding_box()["y"] < 50
    expect_in_sight(page, "f_trips")
    page(".minimap").click(position={"x": 8, "y": 30})
    expect(page.card("f_trips")).not_to_be_in_viewport()
    page.button("1 slow").click()
    expect_in_sight(page, "sat_trip_route")
    assert name_size(page) == pytest.approx(size)
    spare = page(".name").evaluate_all(
        "all => all.map(it => it.parentNode.querySelector('.card').getBBox().width - it.getBBox().width)"
    )
    assert min(spare) > 12


def test_after_zooming_and_selecting_a_reload_shows_the_same(show):
    page = show(TRIPS)
    page.button("Zoom in").click()
    page.button("1 slow").click()
    expect_in_sight(page, "sat_trip_route")
    before = page.card("sat_trip_route").bounding_box()
    assert page.reload().card("sat_trip_route").bounding_box() == pytest.approx(before, abs=3)
    expect_in_sight(show(f"{TRIPS}&node=seed&at=1,-5000,9000"), "f_trips")


def test_pointing_picks_out_a_tables_own_neighbours_and_back_leaves_only_the_column(show):
    page = show("table=sat_trip_route&direction=BOTH&node=seed")
    page.card("sat_trip_route").hover()
    expect(page(".hovered rect.upstream[data-end=hub_trip]")).to_have_count(1)
    expect(page(".hovered rect.downstream[data-end=f_trips]")).to_have_count(1)
    expect(page(".hovered [data-end=rentals-trips]")).to_have_count(0)
    page(".columns button", has_text="distance_m").click()
    expect(page(".row.picked")).to_have_count(1)
    page.tab.go_back()
    expect(page(".row")).to_have_count(0)
    assert page.tables(".selected") == {"sat_trip_route"}


def test_a_columns_path_goes_on_through_a_hidden_layer(show):
    page = show("dataset=rentals-routes&direction=DOWNSTREAM&depth=20&node=seed&column=distance_m")
    whole = page.tables()
    page(".more-options").click()
    page.button("DV").click()
    assert {"f_trips"} <= page.tables() == whole - {"sat_trip_route"} < whole


def test_in_a_low_frame_the_cause_of_a_slow_load_and_a_whole_pipeline_are_in_sight(show):
    page = show("view=roast_plan-upstream", project="roaster")
    assert name_size(page) >= 11
    expect_in_sight(page, "mart.roast_plan")
    page.button("1 slow").click()
    expect_in_sight(page, "dw.dim_customer")
    for part in (".panel h2", ".cause strong", ".cause li:first-child"):
        expect(page(part)).to_be_in_viewport(ratio=1)
    page.button("Look inside").click()
    expect(page(".transform").last).to_be_in_viewport(ratio=1)


def test_a_formula_stays_in_its_row_at_any_zoom(show):
    page = show(f"{TRIPS}&node=seed&column=distance_km&at=0.706,0,0")
    row, formula = (page(f".row.picked {part}").bounding_box() for part in ("rect", ".rule"))
    assert formula["x"] + formula["width"] < row["x"] + row["width"]


def test_a_workflows_view_marks_none_of_its_many_ends_as_the_seed(show):
    page = show("file=workflows/nightly.hwf", project="roaster")
    assert {"mart.roast_plan", "output/newsletter.csv"} <= page.tables()
    expect(page(".seed")).to_have_count(0)
