"""The badges of marked columns, in Chromium."""

import pytest
from playwright.sync_api import expect

from hop_lineage_provider.api import Question, TableSeed, evaluate_view
from hop_lineage_provider.api.view_formats import view_html
from tests.support.projects import SmallProject, dimension, write

pytestmark = pytest.mark.live


def test_a_marked_column_has_a_badge(tmp_path, page):
    project = SmallProject(tmp_path)
    write(project.home / "lineage-policy.toml", "[marks]\n'<b>who' = 'crm.name'")
    sql = "SELECT city, name, md5(name) AS hashed FROM sat_person"
    project.model("m.hdm", dimension("d_person", sql, "city", "name", "hashed"))
    workspace = project.workspace()
    view = evaluate_view(workspace, Question(TableSeed("d_person")))
    page.go(write(tmp_path / "view.html", view_html(workspace, view)).as_uri())
    page.card("d_person").click()
    expect(page(".columns .mark")).to_have_text(["<b>who", "<b>who, masked"])
