"""`hop-lineage serve` and the offline file, in Chromium."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from lxml import etree
from playwright.sync_api import expect

from hop_lineage_provider.api.columns import find_impact
from hop_lineage_provider.api.view_formats import view_html
from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.cli.main import cli
from hop_lineage_provider.core.job import ColumnRef
from hop_lineage_provider.core.question import Direction, Question, TableSeed
from hop_lineage_provider.graph.columns import column_path
from hop_lineage_provider.render.view_svg import view_svg
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.browser import lineage_page
from tests.support.samples import CITY_BIKES
from tests.support.views import view_of

pytestmark = pytest.mark.live

BIKES = Workspace(Settings(home=str(CITY_BIKES)))
NO_PROJECT = Workspace(Settings())


@pytest.fixture
def offline(browser, tmp_path):
    with lineage_page(browser, offline=True) as page:

        def show(workspace, view):
            (tmp_path / "view.html").write_text(view_html(workspace, view))
            return page.go((tmp_path / "view.html").as_uri())

        yield show


def test_serve_shows_the_project_and_ends_quietly(browser):
    command = [Path(sys.executable).with_name("hop-lineage"), "serve", "--project", CITY_BIKES, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            with lineage_page(browser) as page:
                page.go(server.stdout.readline().strip()).link("f_trips-upstream").click()
                assert page.tables(".slow") == {"sat_trip_route"}
                page.frame.get_by_role("combobox", name="Search").fill("Minutes empty")
                page.frame.get_by_role("option", name="Minutes empty").click()
                expect(page(".impact")).to_contain_text("availability.Empty stations by district")
                # The view shows none of what breaks.
                page.go(
                    f"{page.tab.url.partition('?')[0]}?table=hub_member&depth=1&node=seed&column=member_hk"
                )
                names = {one.dataset.name for one in find_impact(BIKES, "hub_member.member_hk").affected}
                assert set(page(".impact a").all_text_contents()) == names > page.tables() - {"hub_member"}
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.wait(), server.stderr.read()) == (0, "Press Ctrl+C to stop.\n")


def test_serve_refuses_a_missing_project_and_a_port_in_use(tmp_path):
    assert "PROJECT_NOT_FOUND" in CliRunner().invoke(cli, ["serve", "--project", str(tmp_path / "no")]).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(cli, ["serve", "--project", str(CITY_BIKES), "--port", port])
    assert (result.exit_code, "PORT_IN_USE" in result.stderr) == (2, True)


@pytest.mark.parametrize("indirect", [False, True])
def test_the_offline_file_finds_the_same_column_paths_as_trace(offline, indirect):
    view = evaluate_view(BIKES, Question(TableSeed("member_history"), Direction.BOTH, 20), "models")
    page, lineage = offline(BIKES, view), BIKES.lineage()
    page.card("member_history").click()
    for number, column in enumerate(lineage.datasets[view.seed].columns):
        page(".columns button").nth(number).click()
        if indirect and number == 0:
            page.button("Indirect edges").click()
        expect(page(".row.picked")).to_have_attribute("data-column", column.name)
        page.settle()
        rows = page(".row").evaluate_all(
            "rows => rows.map(row => [row.parentNode.dataset.id, row.dataset.column])"
        )
        drawn = {tuple(row) for row in rows}
        path = column_path(lineage, ColumnRef(view.seed, column.name), Direction.BOTH, indirect=indirect)
        traced = {(reference.dataset.id, reference.column) for reference in path.columns}
        assert {row for row in drawn if row[1]} <= traced
        # One row stands for all the columns of a table whose rows the picked column decides.
        assert all(row in drawn or (row[0], None) in drawn for row in traced)
        page.button("All columns").click()


@pytest.mark.parametrize(
    "name", ["f_trips-upstream", "f_payments-sources", "trip_charges-both-ways", "cycle"]
)
def test_the_page_and_an_svg_file_draw_the_same(offline, name):
    def shapes(svg):
        parts = etree.fromstring(svg.encode()).xpath(
            "//*[@data-id]/descendant-or-self::* | //*[contains(@class, 'edge')]"
        )
        geometry = ("transform", "d", "x", "y", "width", "height", "r")
        return [
            (part.tag, (part.text or "").strip(), [part.get(key) for key in geometry])
            for part in parts
            if any(map(part.get, geometry))
        ]

    view = (
        view_of({"sat_a": ["sat_b", "crm"], "sat_b": ["sat_a"]})
        if name == "cycle"
        else evaluate_view(BIKES, name)
    )
    page = offline(BIKES, view)
    page.button("Share").click()
    exported = page.download("Download SVG").read_text()
    assert shapes(exported) == shapes(view_svg(view))


def test_a_large_view_is_cut_with_a_count_and_exported_whole(offline):
    page = offline(NO_PROJECT, view_of({f"t{number}": ["crm"] for number in range(1500)}, "crm"))
    expect(page(".banner")).to_contain_text("501 of 3,001 nodes are not drawn")
    expect(page.card("crm")).to_be_in_viewport()
    assert page(".node").count() < 200
    page.button("Fit").click()
    expect(page(".node")).to_have_count(2500)
    page.button("Share").click()
    assert page.download("Download SVG").read_text().count("data-id=") == 2500
