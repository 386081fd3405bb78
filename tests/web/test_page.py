"""Using the page, in Chromium, on `hop-lineage serve`."""

import pytest
from playwright.sync_api import expect

from tests.support.page_projects import MARKUP

pytestmark = pytest.mark.live

TRIPS = "view=f_trips-upstream"
LIT = ":not(.dimmed)"


def test_selecting_a_node_lights_up_both_its_sides_and_shows_its_details(show):
    page = show(TRIPS)
    page.card("sat_trip_route").click()
    upstream, downstream = {"rentals-routes", "rentals-trips", "hub_trip"}, {"d_trip_flags", "f_trips"}
    assert page.tables(LIT) == {"sat_trip_route", *upstream, *downstream}
    page.button("About").click()
    expect(page(".panel")).to_contain_text("models/bike-vault.hdv")
    markdown = page.copied("Copy as Markdown")
    assert markdown.startswith("# `sat_trip_route`")
    assert "- **Connection:** `Warehouse`" in markdown
    page.card("f_trips").click()
    page.button("SQL").click()
    expect(page(".panel pre")).to_contain_text("JOIN")


def test_cards_collapse_to_circles_with_a_hover_text(show):
    page = show(TRIPS)
    everything = page(".node").count()
    page.card("hub_trip").locator(".tile").click()
    expect(page.card("hub_trip").locator(".disc")).to_be_visible()
    assert page.tables(":has(.disc)") == {"hub_trip"}
    page.card("hub_trip").dblclick()
    assert page.tables(":has(.disc)") == set()
    page.button("Collapse all").click()
    expect(page(".node .disc")).to_have_count(everything)
    page.button("Expand all").click()
    expect(page(".node .card")).to_have_count(everything)


def test_a_node_that_the_depth_cut_can_be_opened_further(show):
    page = show("table=d_member&depth=2")
    before = page.tables()
    page.card("member_history").locator(".more").click()
    assert page.tables() - before == {"sat_member", "sat_member_plan"}
    expect(page.card("member_history").locator(".more")).to_have_count(0)


def test_a_column_shows_only_its_path_with_the_expression_at_each_step(show):
    page = show(TRIPS)
    page.card("f_trips").click()
    page(".columns button", has_text="distance_km").click()
    path = {"rentals-routes", "sat_trip_route", "f_trips"}
    assert page.tables() == path
    expect(page(".steps .picked")).to_contain_text("ROUND(r.distance_m / 1000.0, 2)")
    expect(page(".edge")).to_have_count(2)
    assert "= `ROUND(r.distance_m / 1000.0, 2)`, from `sat_trip_route.distance_m`" in page.copied(
        "Copy as Markdown"
    )
    page.button("Other tables").click()
    assert page.tables(LIT) == path < page.tables()
    page.button("Indirect edges").click()
    assert "hub_trip" in page.tables(LIT)


def test_a_path_that_leaves_the_view_says_so_and_can_be_followed(show):
    page = show("table=f_trips&depth=2&node=seed&column=distance_km")
    expect(page(".panel")).to_contain_text("may go on beyond the view's depth")
    page.link("Follow it through the whole warehouse").click()
    assert page.tables() == {"rentals-routes", "sat_trip_route", "f_trips"}


def test_load_times_bars_steps_critical_path_and_wave(show):
    page = show(TRIPS)
    expect(page.card("hub_station")).to_contain_text("not measured")
    page.button("1 slow").click()
    expect(page(".bars .slow")).to_have_count(1)
    expect(page(".timeline li", has_text="sort_sat_trip_route")).to_contain_text("6m 31s")
    page(".bars button").first.click()
    expect(page(".timeline li", has_text="sort_sat_trip_route")).not_to_contain_text("6m 31s")
    page.button("Critical path").click()
    assert {"sat_trip_route", "f_trips"} <= page.tables(LIT)
    assert "d_bike" not in page.tables(LIT)
    page.button("Latest wave").click()
    expect(page(".panel")).to_contain_text("Succeeded")
    expect(page(".timeline .slow")).to_contain_text("sat_trip_route")
    page.button("f_payments").click()
    assert page.tables(".seed") == {"f_payments"}
    page.button("Load times").click()
    page.settle()
    expect(page(".badge")).to_have_count(0)


def test_a_preview_shows_a_few_rows_as_text(show):
    page = show(TRIPS)
    page.card("workshop-bikes").click()
    page.button("Preview rows").click()
    expect(page("dialog tbody tr")).to_have_count(5)
    expect(page("dialog td").nth(1)).to_have_text(MARKUP)
