"""When a Dag, a connection or a login stands in the way of a graph, the page says what to do next."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.live


@pytest.mark.parametrize(
    ("dag_id", "said"),
    [
        ("plain", "None of its tasks runs Hop or is a Hop lineage operator"),
        ("unlisted", "[hop_lineage] projects"),
        ("no_saved_views", "sat_trip_route"),
    ],
)
def test_a_dag_without_views(site, page, dag_id, said):
    page.go(f"{site.server.url}/hop-lineage/ui/?dag_id={dag_id}")
    expect(page("main")).to_contain_text(said)


def test_a_project_without_a_connection(show):
    expect(show("project=absent")(".notice")).to_contain_text("add a connection of type Hop project")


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
