"""What `diff` makes of edits to hand-written pipelines."""

import shutil

import pytest

from hop_lineage_provider.api.drift import find_drift, find_drift_since
from tests.support.exports import exported
from tests.support.git import commit
from tests.support.hand_written import COFFEE_ROASTER, chain, copying, reader
from tests.support.pipelines import transform, write_pipeline
from tests.support.projects import SmallProject, business_table, edit, hub, satellite, workspace_of
from tests.support.samples import writable_copy


def changes(drift):
    return {(one.severity, one.type, one.subject, *one.consumers) for one in drift.changes}


def since_now(home, **settings):
    """Exports the project. The function that it gives compares the project with that."""
    folder = home.parent / "baseline"
    exported(workspace_of(home, **settings), folder)
    return lambda **now: changes(find_drift(workspace_of(home, **now), str(folder)))


@pytest.fixture
def small(tmp_path):
    return SmallProject(tmp_path)


@pytest.fixture
def home(tmp_path):
    return chain(tmp_path)


def test_a_column_that_is_no_longer_written_blocks_only_while_it_is_read(home):
    drift = since_now(home)
    copying(home, "stage", "SELECT id FROM raw", "staged")
    assert drift() >= {
        ("BLOCKING", "FIELD_REMOVED", "staged.name", "pipeline/report"),
        ("WARNING", "FIELD_REMOVED", "staged.city"),
    }
    copying(home, "names", "SELECT id, name FROM other", "staged")
    assert "BLOCKING" not in {one[0] for one in drift()}


@pytest.mark.parametrize(("table", "connection"), [(None, None), ("elsewhere", "DW"), ("staged", "CRM")])
def test_a_table_that_is_no_longer_written_blocks_while_it_is_read(home, table, connection):
    drift = since_now(home)
    (home / "stage.hpl").unlink()
    if table:
        copying(home, "stage", "SELECT id, name, city FROM raw", table, connection)
    assert {one for one in drift() if one[0] == "BLOCKING"} == {
        ("BLOCKING", "TABLE_REMOVED", "staged", "pipeline/report")
    }
    copying(home, "report", "SELECT id, name FROM raw", "report")
    assert "BLOCKING" not in {one[0] for one in drift()}


def test_a_moved_pipeline_breaks_nothing_and_a_tidied_one_is_no_change(home):
    drift = since_now(home)
    edit(home / "stage.hpl", "</type>", "</type>\n  <GUI><xloc>80</xloc><yloc>16</yloc></GUI>")
    edit(home / "stage.hpl", "SELECT id, name, city FROM", "select id,\n  name,\n  city\nfrom")
    assert drift() == set()
    (home / "loads").mkdir()
    (home / "stage.hpl").rename(home / "loads/first.hpl")
    assert drift() == {("INFO", "TABLE_MOVED", "pipeline/loads/first")}


def test_a_pipeline_that_the_setting_leaves_out_is_not_removed(home):
    assert since_now(home)(pipelines=("report.hpl",)) == set()


def test_a_folder_of_pipelines_can_be_the_baseline(home, tmp_path):
    (home / "project-config.json").unlink()
    shutil.rmtree(home / "metadata")
    before = shutil.copytree(home, tmp_path / "before")
    assert changes(find_drift(workspace_of(home), str(before))) == set()


def test_pipelines_are_only_news_to_a_baseline_without_them(small):
    copying(small.home, "fill", "SELECT id, name FROM raw", "person", "CRM")
    write_pipeline(small.home / "odd.hpl", reader("SELECT name FROM sat_person"), transform("x", "Novel"))
    assert since_now(small.home, pipelines=("none",))() == {
        ("INFO", "TABLE_ADDED", "pipeline/fill"),
        ("INFO", "TABLE_ADDED", "pipeline/odd"),
    }


@pytest.mark.parametrize("baseline", [(), ("none",)])
def test_a_pipeline_is_a_consumer_of_a_models_column_and_table(small, baseline):
    copying(small.home, "mail", "SELECT city FROM sat_person", "mailing")
    drift = since_now(small.home, pipelines=baseline)
    small.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", "name"))
    assert ("BLOCKING", "FIELD_REMOVED", "sat_person.city", "pipeline/mail") in drift()
    small.model("vault.hdv", hub("hub_person"))
    assert ("BLOCKING", "TABLE_REMOVED", "sat_person", "pipeline/mail") in drift()


def test_a_model_is_a_consumer_of_a_pipelines_column_and_table(small):
    copying(small.home, "fill", "SELECT id, name, city FROM raw", "person", "CRM")
    copying(small.home, "rates", "SELECT day, rate FROM raw", "rates")
    small.model("rules.hbv", business_table("priced", "SELECT r.day, r.rate FROM rates r"))
    drift = since_now(small.home)
    copying(small.home, "fill", "SELECT id, name FROM raw", "person", "CRM")
    (small.home / "rates.hpl").unlink()
    assert {one for one in drift() if one[0] == "BLOCKING"} == {
        ("BLOCKING", "FIELD_REMOVED", "crm.city", "sat_person"),
        ("BLOCKING", "TABLE_REMOVED", "rates", "priced"),
    }


@pytest.mark.parametrize("settings", [{}, {"naming": "openlineage"}])
def test_a_git_revision_of_the_sample_needs_no_environment(tmp_path, settings):
    home = writable_copy(COFFEE_ROASTER, tmp_path / "repository")
    edit(home / "project-config.json", "${PROJECT_HOME}/output", "${PROJECT_HOME}/../output")
    commit(home.parent)
    assert changes(find_drift_since(workspace_of(home, **settings), "HEAD")) == set()

    (home / "pipelines/staging/stage-countries.hpl").unlink()
    [blocking] = find_drift_since(workspace_of(home, **settings), "HEAD").blocking
    assert (blocking.table, blocking.consumers) == (
        "stage.countries",
        ("pipeline/pipelines/warehouse/dim-customer", "pipeline/pipelines/warehouse/dim-product"),
    )
