"""`diff --base` of projects that read more than their own tracked files, by both of its ways."""

from unittest.mock import patch

import pytest

from hop_lineage_provider.api.drift import find_drift_since
from tests.support.git import commit
from tests.support.hand_written import copying, writer
from tests.support.pipelines import run, transform, workflow, write_pipeline
from tests.support.projects import SmallProject, edit, write


@pytest.fixture(params=["cached", "uncached", "from a whole checkout"])
def changes(request):
    def found(project, **settings):
        workspace = project.workspace(cache=None if request.param == "cached" else "none", **settings)
        drift = find_drift_since(workspace, "HEAD")
        assert "BASELINE_MISSING" not in [one.code for one in drift.warnings]
        return {(str(one.type), one.column) for one in drift.changes}

    if request.param == "from a whole checkout":
        with patch("hop_lineage_provider.api.drift.check_out_edits", return_value=None):
            yield found
    else:
        yield found


def test_a_model_that_is_a_link(tmp_path, changes):
    project = SmallProject(tmp_path)
    model = project.home / "models/vault.hdv"
    target = model.rename(write(project.home / ".store/vault.hdv", ""))
    model.symlink_to("../.store/vault.hdv")
    commit(project.home)
    edit(target, "<name>city</name>", "")
    assert changes(project) == {("FIELD_REMOVED", "city")}


@pytest.mark.parametrize("where", ["outside the repository", "ignored", "tracked"])
def test_a_parent_project(tmp_path, changes, where):
    project = SmallProject(tmp_path)
    (project.home / "metadata").rename(write(tmp_path / "base/project-config.json", {}).with_name("metadata"))
    write(tmp_path / ".gitignore", "base" if where == "ignored" else "")
    commit(project.home if where == "outside the repository" else tmp_path)
    edit(project.home / "models/vault.hdv", "<name>city</name>", "")
    assert changes(project, parents=("../base",)) == {("FIELD_REMOVED", "city")}


@pytest.mark.parametrize("file", ["small/q.sql", "small/q.txt", "common/q.sql", "common/q.txt"])
@pytest.mark.parametrize("start", ["{top}", "${{PROJECT_HOME}}/.."])
def test_a_query_in_a_file_of_any_name_and_place(tmp_path, changes, file, start):
    project, query = SmallProject(tmp_path), write(tmp_path / file, "SELECT id, sign FROM shop")
    reader = transform(
        "read", "TableInput", connection="DW", sql_from_file=f"{start.format(top=tmp_path)}/{file}"
    )
    write_pipeline(project.home / "copy.hpl", reader, writer("copy"))
    commit(tmp_path)
    assert changes(project) == set()
    edit(query, ", sign", "")
    assert ("FIELD_REMOVED", "sign") in changes(project)


@pytest.mark.parametrize("tracked", [True, False])
def test_a_pipeline_beside_the_project(tmp_path, changes, tracked):
    project = SmallProject(tmp_path)
    pipeline = copying(tmp_path / "common", "copy", "SELECT id, sign FROM shop", "copy")
    workflow(project.home / "night.hwf", run("../common/copy.hpl"))
    commit(tmp_path if tracked else project.home)
    assert changes(project) == set()
    edit(pipeline, ", sign", "")
    found = changes(project)
    assert found == ({("FIELD_REMOVED", "sign"), ("SQL_CHANGED", None)} if tracked else set())
