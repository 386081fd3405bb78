"""What breaks, what is wrong, why a load was slow and what is inside a pipeline, in Chromium on `serve`."""

import json

import pytest
from playwright.sync_api import expect

from hop_lineage_provider.api.columns import find_impact
from hop_lineage_provider.render.columns import impact_csv
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.samples import CITY_BIKES

pytestmark = pytest.mark.live

TRIPS = "view=f_trips-upstream"


def rewrite(page, route, change):
    """Lets `change` edit the route's answers on their way to the page."""

    def answer(request):
        body = request.fetch().json()
        change(body)
        request.fulfill(body=json.dumps(body))

    page.tab.route(f"**/api/{route}?*", answer)


def test_a_join_key_lists_what_breaks_beyond_the_view_by_layer_with_counts_and_csv(show):
    impact = find_impact(Workspace(Settings(home=str(CITY_BIKES))), "rentals-members.member_no")
    names = {one.dataset.name for one in impact.affected}
    direct = {one.dataset.name for one in impact.affected if one.direct}
    page = show("dataset=rentals-members&depth=1&node=seed&column=member_no")
    expect(page(".breaks")).to_contain_text(
        f"{len(names)} tables ({len(direct)} direct, {len(names - direct)} indirect)"
    )
    assert set(page(".impact a").all_text_contents()) == names > direct
    assert set(page(".impact li:has(.direct) a").all_text_contents()) == direct
    marts = page.frame.get_by_role("list", name="Dimensional").locator("a")
    assert set(marts.all_text_contents()) == {
        one.dataset.name for one in impact.affected if one.layer == "DM"
    }
    copied = page.copied("Copy CSV")
    assert page.download("Download CSV").read_text() == copied
    assert [row.partition(",")[2] for row in copied.splitlines()] == [
        row.partition(",")[2] for row in impact_csv(impact).splitlines()
    ]


def test_a_column_that_only_joins_opens_with_the_tables_that_it_decides(show):
    page = show("dataset=rentals-plans&direction=DOWNSTREAM&depth=20&node=seed&column=plan_code")
    assert {"member-plans", "f_trips"} <= page.tables()
    page.button("Indirect edges").click()
    assert page.tables() == {"rentals-plans"}


def test_a_path_is_a_tree_from_the_picked_column_with_its_formula_first(show):
    page = show(f"{TRIPS}&node=seed&column=distance_km")
    expect(page(".steps li").first).to_contain_text("ROUND(r.distance_m / 1000.0, 2)")
    upstream = page('[aria-label="Comes from"] li')
    assert upstream.locator("small:first-child").all_text_contents() == ["sat_trip_route", "rentals-routes"]
    assert upstream.evaluate_all("all => all.map(one => one.style.getPropertyValue('--depth'))") == ["0", "1"]


def test_a_copied_column_begins_with_the_formula_that_made_its_value(show):
    page = show(f"{TRIPS}&node=seed&column=overtime_charge")
    expect(page(".steps .picked .rule")).to_contain_text("* m.minute_rate")
    expect(page(".steps .picked")).to_contain_text("computed in trip_charges")


def test_a_view_without_its_seed_is_marked_in_the_list_and_gets_advice_for_its_source(page, show):
    page.expected_statuses.add(404)
    show(project="troubled")
    expect(page(".view-tile.missing")).to_have_count(1)
    expect(page(".view-tile", has_text="on-refusing")).to_contain_text("seed not checked")
    page(".view-tile.missing", has_text="misspelt").click()
    expect(page(".notice")).to_contain_text("an export will not help")


def test_a_dags_tab_names_its_views_without_a_seed(page, show):
    page.expected_statuses |= {403, 404}
    # `serve` has no Dags, so it answers as for the top-level page.
    page.tab.route("**/api/**", lambda route: route.continue_(url=route.request.url.replace("dag_id=", "x=")))
    show(f"dag_id=nightly&{TRIPS}", project="troubled")
    page(".banner.danger").get_by_role("link", name="misspelt").click()
    expect(page(".notice")).to_contain_text("SEED_NOT_FOUND")


@pytest.mark.parametrize("jobs", [0, 1])
def test_a_table_has_its_jobs_warnings_in_its_details_its_paths_and_its_markdown(show, jobs):
    page = show(f"table=bike_service&node=seed&jobs={jobs}", project="troubled")
    code = page(".panel .warning code").first.text_content()
    assert code.startswith("SQL_")
    assert code in page.copied("Copy as Markdown")
    page(".columns button").first.click()
    expect(page(".steps .picked")).to_be_visible()
    expect(page(".panel > .warning code").first).to_have_text(code)
    assert code in page.copied("Copy as Markdown")


def test_the_load_tab_begins_with_what_the_alert_says(show):
    page = show("table=sat_trip_route&node=seed&tab=load")
    expect(page(".cause strong")).to_contain_text("times its mean of")
    expect(page(".cause li").first).to_contain_text("First step to run long")
    expect(page(".cause")).to_contain_text("Rows:")
    show("table=hub_trip&node=seed&tab=load&limit=1")
    expect(page(".cause strong")).to_contain_text("over its limit of")


def test_a_pipelines_alert_leads_to_it_under_its_own_name(show):
    page = show("job=pipeline/pipelines/warehouse/dim-customer&node=seed&tab=load", project="roaster")
    expect(page("h1, .panel h2")).to_have_text(["dim-customer"] * 2)
    expect(page(".cause strong")).to_contain_text("dw.dim_customer")


def test_an_unknown_wave_is_said_and_has_no_times(show):
    page = show(f"{TRIPS}&wave=last-year")
    expect(page(".banner")).to_contain_text("no load times of wave last-year")
    expect(page(".badge")).to_have_count(0)


def test_refresh_reads_the_wave_and_the_load_tab_again(show):
    page = show(f"{TRIPS}&panel=wave")
    expect(page(".panel")).to_contain_text("Succeeded")
    assert page(".timeline .track").first.bounding_box()["width"] > 400
    rewrite(page, "wave", lambda wave: wave.update(success=False))
    page.button("Refresh").click()
    expect(page(".panel .danger")).to_contain_text("Failed")
    show(f"{TRIPS}&node=seed&tab=load")
    rewrite(page, "node/runs", lambda body: body["runs"][-1].update(failed=True))
    page.button("Refresh").click()
    expect(page(".bars .failed")).to_have_count(1)


def test_only_the_chosen_projects_views_are_listed(page, show):
    def second_project(listing):
        listing["projects"].append({**listing["projects"][0], "id": "other"})
        listing["views"].append({**listing["views"][0], "project": "other", "name": "elsewhere"})

    rewrite(page, "views", second_project)
    show()
    expect(page(".home")).to_contain_text("Other projects have 1 more view")
    expect(page.link("elsewhere")).to_have_count(0)


def test_share_says_what_the_file_leaves_out_and_renames_a_changed_view(show):
    page = show(f"{TRIPS}&direction=DOWNSTREAM&depth=3&node=seed")
    page.button("Share").click()
    expect(page("dialog")).to_contain_text("It leaves out the selection")
    expect(page("dialog")).to_contain_text("named f_trips-downstream-3")


def test_a_view_without_its_sources_can_be_saved(show):
    page = show(TRIPS)
    page.button("Sources").click()
    assert "rentals-trips" not in page.tables()
    page.button("Share").click()
    assert "<layerFilter>DV" in page.copied("Copy .hlv")


def test_search_waits_for_its_hits_after_enter_and_hands_the_focus_on(show):
    page = show()
    page(".search input").fill("f_trips overtime")
    page(".search input").press("Enter")
    expect(page(".panel h2")).to_have_text("overtime_charge")
    expect(page(".canvas > svg")).to_be_focused()


def test_the_critical_path_says_where_it_counts_an_earlier_time(page, show):
    rewrite(page, "graph", lambda graph: graph["nodes"][graph["seed"]]["load"].update(state="failed"))
    show(f"{TRIPS}&critical=1")
    expect(page(".banner.info")).to_contain_text("an earlier time for f_trips (failed)")


def test_a_pipeline_opens_as_its_transforms_with_the_columns_way_lit(show):
    page = show("dataset=dw.dim_customer&node=seed&column=full_name", project="roaster")
    page(".picked").get_by_role("button", name="Look inside").click()
    expect(page(".transform.working", has_text="Join the names")).to_be_visible()
    assert page(".chart .lit").count() > 0
    expect(page("dialog")).to_contain_text("load-warehouse.hwf")
    assert page.accessibility_faults() == []
    # This column passes a sub-pipeline on its way, whose own transforms are not drawn.
    page("dialog select").select_option("email_hash")
    expect(page(".transform.passing", has_text="Join the names")).to_be_visible()
    page("dialog select").select_option("")
    expect(page(".transform.working, .chart .lit")).to_have_count(0)
