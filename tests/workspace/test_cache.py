import os
from dataclasses import replace

import pytest

from hop_lineage_provider.workspace.cache import WorkspaceCache
from hop_lineage_provider.workspace.settings import Connections, Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.pipelines import transform, write_pipeline
from tests.support.projects import SmallProject, edit, hub, write


def same_size_and_time(project):
    file = project.home / "models" / "vault.hdv"
    status = file.stat()
    edit(file, "city", "town")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = {
    "a model, keeping its size and time": same_size_and_time,
    "a new model": lambda project: project.model("more.hdv", hub("hub_shop")),
    "a removed model": lambda project: (project.home / "models" / "other.hdv").unlink(),
    "a catalog record": lambda project: project.feed("crm", "id"),
    "a connection": lambda project: project.connection("DW", hostname="elsewhere"),
    "a new group": lambda project: project.group("all", "vault.hdv"),
    "a SQL file": lambda project: edit(project.home / "tables.sql", "FROM b", "FROM c"),
    "a missing file, in other letter case": lambda project: write(
        project.home / "Later.SQL", "SELECT x FROM y"
    ),
    "the policy": lambda project: write(project.home / "lineage-policy.toml", '[marks]\npii = ["city"]'),
    "the tags of a record": lambda project: project.feed(
        "crm", "id", "name", "city", table="person", tags=["gold"]
    ),
    "a project inside it": lambda project: write(project.home / "models/project-config.json", {}),
    "an environment file": lambda project: write(
        project.home.parent / "env.json", {"variables": [{"name": "T", "value": "b"}]}
    ),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("kept_in", ["a server", "a server without a disk", "the disk"])
def test_what_is_kept_is_never_stale(tmp_path, change, kept_in):
    project = SmallProject(tmp_path)
    workspace = Workspace if kept_in == "the disk" else WorkspaceCache().get
    write(project.home / "tables.sql", "SELECT a FROM b")
    for name in ("tables", "later"):
        reader = transform("in", "TableInput", connection="DW", sql_from_file=f"${{PROJECT_HOME}}/{name}.sql")
        write_pipeline(
            project.home / f"{name}.hpl", reader, transform("out", "TableOutput", connection="DW", table=name)
        )
    project.model("other.hdv", hub("other", tableName="${T}"))
    environment = write(tmp_path / "env.json", {"variables": [{"name": "T", "value": "a"}]})
    settings = Settings(home=str(project.home), environment_files=(str(environment),))
    settings = replace(settings, cache="none" if "without" in kept_in else None)
    before = workspace(settings).lineage()
    assert (workspace(settings).lineage() is before) == (kept_in != "the disk")
    change(project)
    fresh = project.workspace(environment_files=settings.environment_files, cache="none").lineage()
    assert workspace(settings).lineage().jobs == fresh.jobs != before.jobs


def test_an_edited_airflow_connection_opens_the_workspace_anew(tmp_path):
    class Edited(Connections):
        def changed(self):
            return True

    cache, settings = WorkspaceCache(), Settings(home=str(SmallProject(tmp_path).home))
    first, now = cache.get(settings, Edited()), Connections()
    assert cache.get(settings, now).connections is now is not first.connections
    assert cache.get(settings, Connections()).connections is now
