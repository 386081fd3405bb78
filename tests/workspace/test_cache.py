import os

import pytest

from hop_lineage_provider.workspace.cache import WorkspaceCache
from hop_lineage_provider.workspace.settings import Connections, Settings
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
    "an environment file": lambda project: write(
        project.home.parent / "env.json", {"variables": [{"name": "T", "value": "b"}]}
    ),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_kept_workspace_is_never_stale(tmp_path, change):
    project, cache = SmallProject(tmp_path), WorkspaceCache()
    project.model("other.hdv", hub("other", tableName="${T}"))
    environment = write(tmp_path / "env.json", {"variables": [{"name": "T", "value": "a"}]})
    settings = Settings(home=str(project.home), environment_files=(str(environment),))
    before = cache.get(settings).lineage()
    assert cache.get(settings).lineage() is before
    change(project)
    fresh = project.workspace(environment_files=settings.environment_files).lineage()
    assert cache.get(settings).lineage().jobs == fresh.jobs != before.jobs


def test_an_edited_airflow_connection_opens_the_workspace_anew(tmp_path):
    class Edited(Connections):
        def changed(self):
            return True

    cache, settings = WorkspaceCache(), Settings(home=str(SmallProject(tmp_path).home))
    first, now = cache.get(settings, Edited()), Connections()
    assert cache.get(settings, now).connections is now is not first.connections
    assert cache.get(settings, Connections()).connections is now
