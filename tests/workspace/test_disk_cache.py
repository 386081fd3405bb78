import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest

from hop_lineage_provider.api.drift import find_drift_since
from hop_lineage_provider.core import file_watch
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import to_path
from hop_lineage_provider.lineage.sql import template_worker
from hop_lineage_provider.workspace import disk_cache, edits
from hop_lineage_provider.workspace.cache import WorkspaceCache
from hop_lineage_provider.workspace.keeping import Keeper
from hop_lineage_provider.workspace.settings import Settings
from tests.support.command import hop_lineage
from tests.support.git import commit, git
from tests.support.hand_written import writer
from tests.support.pipelines import transform, write_pipeline
from tests.support.projects import (
    SmallProject,
    business_table,
    dimension,
    edit,
    hub,
    outcome,
    workspace_of,
    write,
)
from tests.support.random_project import RandomProject


@pytest.fixture
def project(tmp_path):
    small = SmallProject(tmp_path)
    # Until a file is older than the clock's tick it has no stamp, and a later command stores that too.
    time.sleep(0.03)
    return small


@pytest.fixture
def derivations(mocker):
    return mocker.spy(Keeper, "_whole")


def entries():
    return sorted(Path(os.environ["XDG_CACHE_HOME"]).glob("hop-lineage/lineages/*"))


def jobs(project, **settings):
    return project.workspace(**settings).lineage().jobs


def test_a_second_command_gives_the_same_answer_without_a_sql_parser(project):
    program = """
import sys
from hop_lineage_provider.cli.main import cli
cli(sys.argv[1:], standalone_mode=False)
print(sorted({"sqlglot", "networkx", "jinja2"} & sys.modules.keys()))
"""
    command = [sys.executable, "-c", program, "trace", "sat_person.city", "--project", project.home]
    first, second = (subprocess.check_output(command, text=True).splitlines() for _ in range(2))
    assert first[:-1] == second[:-1]
    assert "crm.city" in "".join(first)
    assert "sqlglot" in first[-1]
    assert second[-1] == "[]"


def test_where_it_is_and_how_it_is_turned_off(project, tmp_path, monkeypatch, derivations):
    def ask(*options):
        hop_lineage("impact", "hub_person", "--project", project.home, *options)

    ask("--no-cache")
    assert entries() == []
    ask()
    ask()
    assert (len(entries()), derivations.call_count) == (1, 2)
    ask("--no-cache", "--cache", tmp_path / "never")
    monkeypatch.setenv("HOP_LINEAGE_CACHE", str(tmp_path / "shared"))
    ask()
    ask("--cache", tmp_path / "given")
    assert derivations.call_count == 5
    assert sorted(one.parts[-3] for one in tmp_path.glob("*/lineages/*")) == ["given", "shared"]


def test_workers_share_one_in_a_store(project, tmp_path, derivations):
    place = f"memory://{tmp_path.name}"
    assert jobs(project, cache=place) == jobs(project, cache=place)
    assert (derivations.call_count, entries()) == (1, [])


def test_a_project_in_a_store_that_tells_no_versions(project, tmp_path, derivations):
    home = to_path(f"memory://{tmp_path.name}/small")
    for file in (one for one in project.home.rglob("*") if one.is_file()):
        (home / file.relative_to(project.home).as_posix()).write_bytes(file.read_bytes())
    assert workspace_of(home).lineage().jobs == workspace_of(home).lineage().jobs
    assert derivations.call_count == 1
    model = home / "models/vault.hdv"
    model.write_text(model.read_text().replace("sat_person", "sat_people"))
    assert "sat_people" in {key.name for key in workspace_of(home).lineage().datasets}


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: old[: len(old) // 2],
        lambda old: old.replace(b"sat_person", b"sat_parson"),
    ],
    ids=["empty", "cut short", "one letter"],
)
def test_a_damaged_entry_is_derived_again_and_replaced(project, damage, derivations):
    fresh = jobs(project)
    [entry] = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert jobs(project) == jobs(project) == fresh
    assert derivations.call_count == 2


@pytest.fixture
def larger(project):
    for number in range(12):
        project.model(f"rule{number}.hbv", business_table(f"rule{number}", "SELECT name FROM sat_person"))
    jobs(project)
    return project


def edit_rule(project, number):
    edit(project.home / f"models/rule{number}.hbv", "SELECT name", "SELECT city")
    assert jobs(project) == jobs(project) == jobs(project, cache="none")


def test_edits_are_stored_beside_the_whole_until_they_are_many(larger):
    [whole] = entries()
    content = whole.read_bytes()
    for number in range(3):
        edit_rule(larger, number)
    [changes] = set(entries()) - {whole}
    assert whole.read_bytes() == content
    assert (b"rule2" in changes.read_bytes(), changes.stat().st_size < len(content)) == (True, True)
    edit_rule(larger, 3)
    assert whole.read_bytes() != content
    edit_rule(larger, 4)


@pytest.mark.parametrize("lost", ["whole", "changes"])
def test_either_entry_of_an_edited_project_may_be_lost(larger, lost, derivations):
    [whole] = entries()
    edit_rule(larger, 0)
    [changes] = set(entries()) - {whole}
    {"whole": whole, "changes": changes}[lost].unlink()
    edit(larger.home / "models/rule1.hbv", "SELECT name", "SELECT city")
    derivations.reset_mock()
    kept = [jobs(larger), jobs(larger)]
    assert derivations.call_count == (lost == "whole")
    assert kept == [jobs(larger, cache="none")] * 2


def test_an_entry_under_another_name_is_not_taken(project):
    jobs(project, variables={"A": "1"}, dataset_namespace="one")
    [first] = entries()
    fresh = jobs(project)
    [second] = set(entries()) - {first}
    second.write_bytes(first.read_bytes())
    assert jobs(project) == fresh


@pytest.mark.parametrize("place", ["a-file/cache", "/proc/no-cache", "nowhere://bucket/cache"])
def test_one_that_cannot_be_used_costs_only_time(project, tmp_path, monkeypatch, place):
    monkeypatch.chdir(write(tmp_path / "a-file", "").parent)
    assert jobs(project, cache=place) == jobs(project, cache=place) == jobs(project, cache="none")
    assert "CACHE_UNAVAILABLE" in hop_lineage("doctor", "--project", project.home, "--cache", place).stdout


def test_a_full_disk_leaves_the_entry_as_it_was(project, mocker):
    jobs(project)
    [entry] = entries()
    content = entry.read_bytes()
    edit(project.home / "models/vault.hdv", "city", "town")
    mocker.patch("os.replace", side_effect=OSError(28, "No space left on device"))
    assert jobs(project) == jobs(project, cache="none")
    assert (entries(), entry.read_bytes()) == ([entry], content)


def test_the_least_recently_used_and_what_a_killed_process_left_make_room(project, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_ENTRIES", 2)
    jobs(project, dataset_namespace="a")
    [first] = entries()
    jobs(project, dataset_namespace="b")
    [second] = set(entries()) - {first}
    left, busy = (write(first.with_name(f".{name}.tmp"), "half") for name in ("left", "busy"))
    for file in (first, second, left):
        os.utime(file, (time.time() - 7200,) * 2)
    jobs(project, dataset_namespace="a")
    jobs(project, dataset_namespace="c")
    assert [file.exists() for file in (first, second, left, busy)] == [True, False, False, True]
    monkeypatch.setattr(disk_cache, "MAX_BYTES", first.stat().st_size * 2 + 100)
    monkeypatch.setattr(disk_cache, "MAX_ENTRIES", 100)
    jobs(project, dataset_namespace="d")
    assert len(entries()) == 3


def test_an_upgrade_starts_anew(project, derivations, mocker):
    jobs(project)
    mocker.patch.object(edits, "_code", return_value=b"later")
    jobs(project)
    assert derivations.call_count == 2


def test_a_checkout_is_followed_and_new_times_alone_derive_nothing(project, derivations):
    commit(project.home)
    before = jobs(project)
    edit(project.home / "models/vault.hdv", "city", "town")
    assert jobs(project) != before
    git(project.home, "checkout", ".")
    assert jobs(project) == before
    for file in project.home.rglob("*.json"):
        file.touch()
    assert (jobs(project), derivations.call_count) == (before, 1)


def test_an_edit_within_one_tick_of_a_coarse_clock(project, mocker):
    mocker.patch.object(file_watch, "local_stamp", return_value="the same")
    mocker.patch.object(file_watch, "has_settled", return_value=False)
    before = jobs(project)
    edit(project.home / "models/vault.hdv", "city", "town")
    assert jobs(project) == jobs(project, cache="none") != before


def test_what_was_derived_while_a_file_changed_is_not_kept(project):
    workspace = project.workspace()
    workspace.selection()
    edit(project.home / "models/vault.hdv", "city", "town")
    workspace.lineage()
    assert entries() == []


def test_a_template_that_met_a_limit_of_this_machine_is_tried_again(project, mocker):
    project.model(
        "rules.hbv", business_table("t", "SELECT {% for c in ['name'] %}{{ c }}{% endfor %} FROM sat_person")
    )
    failing = mocker.patch.object(template_worker, "renderings_in_worker", side_effect=OSError("No memory"))
    assert project.workspace().lineage().all_warnings()
    mocker.stop(failing)
    assert project.workspace().lineage().all_warnings() == ()


def test_a_broken_model_is_a_warning_or_an_error_as_without_it(project):
    write(project.home / "models/broken.hdv", "<data-vault-model>")
    for _ in range(2):
        assert [one.code for one in project.workspace().source().fetch().warnings] == ["MODEL_NOT_READ"]
        with pytest.raises(InputError, match=r"broken\.hdv"):
            jobs(project)


def answer(project, **settings):
    return outcome(project.workspace(**settings))


def assert_followed(project, change):
    before = answer(project)
    change()
    assert answer(project) == answer(project, cache="none") != before


def copy_into_a_table(project, reader):
    write_pipeline(project.home / "copy.hpl", reader, writer("copy"))


def test_a_model_that_is_read_through_either_of_two_links(project, tmp_path):
    shared = (project.home / "models").rename(tmp_path / "shared")
    for name in ("models", "again"):
        (project.home / name).symlink_to(shared)
    for old, new, folder in (("city", "town", "models"), ("town", "place", "again")):
        project.metadata("resource-definition-group", "all", {"data_vault_model": [f"{folder}/vault.hdv"]})
        assert_followed(project, partial(edit, shared / "vault.hdv", old, new))


def test_a_folder_that_is_named_like_a_model_and_a_link_to_itself(project):
    (project.home / "loop").symlink_to("loop")
    folder = project.home / "old.hdv"
    folder.mkdir()
    model = project.model("shops.hdv", hub("hub_shop")).rename(folder / "shops.hdv")
    assert_followed(project, partial(edit, model, "hub_shop", "hub_store"))


def test_a_catalog_folder_that_comes_empty(project, tmp_path):
    (project.home / "catalog-data").rename(tmp_path / "away")
    answer(project)
    (project.home / "catalog-data/hop/small/sources").mkdir(parents=True)
    assert answer(project) == answer(project, cache="none")


def test_a_record_that_a_pipeline_could_not_read_is_mended(project):
    record = project.feed("shop", "id", "sign")
    content = record.read_text()
    record.write_text("{")
    copy_into_a_table(project, transform("read", "RecordDefinitionDataInput", name_value="shop"))
    assert_followed(project, partial(record.write_text, content))


def test_a_connection_that_a_pipeline_could_not_read_is_mended(project):
    file = project.metadata("rdbms", "Shop", "{")
    copy_into_a_table(project, transform("read", "TableInput", connection="Shop", sql="SELECT id FROM shop"))
    assert_followed(project, partial(project.connection, file.stem))


@pytest.mark.parametrize("setting", ["metadataBaseFolder", "autoExportMetadataFilename"])
def test_nothing_is_kept_of_a_project_with_a_secret_in_a_configured_path(project, tmp_path, setting):
    write(project.home / "project-config.json", {setting: f"{tmp_path}/${{DB_PASSWORD}}"})
    shutil.copytree(project.home / "metadata", tmp_path / "hunter2")
    assert jobs(project, variables={"DB_PASSWORD": "hunter2"})
    assert entries() == []


def test_processes_at_once(project):
    command = [sys.executable, "-m", "hop_lineage_provider", "impact", "crm.city", "--project", project.home]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    answers = {process.communicate()[0] for process in running}
    assert answers == {hop_lineage(*command[3:]).stdout}
    assert len(entries()) == 1


def drift(project, **settings):
    found = find_drift_since(project.workspace(**settings), "HEAD")
    return found.changes, found.warnings, found.not_compared


def drift_from_a_checkout(project):
    with patch("hop_lineage_provider.api.drift.check_out_edits", return_value=None):
        return drift(project, cache="none")


@pytest.mark.parametrize("seed", range(3))
def test_drift_since_a_revision_is_the_same_from_only_the_edited_files(tmp_path, seed):
    project = RandomProject(tmp_path, seed)
    commit(project.home)
    for _ in range(3):
        project.rewrite()
        assert drift(project) == drift(project, cache="none") == drift_from_a_checkout(project)
    assert jobs(project) == jobs(project, cache="none")


def test_drift_of_one_edit_derives_nothing_whole_unless_a_file_is_new(project, derivations):
    commit(project.home)
    jobs(project)
    edit(project.home / "models/vault.hdv", "<name>city</name>", "")
    assert [one.column for one in find_drift_since(project.workspace(), "HEAD").changes] == ["city"]
    assert derivations.call_count == 1
    project.model("new.hdv", hub("hub_new"))
    assert "hub_new" in [one.table for one in find_drift_since(project.workspace(), "HEAD").changes]


def test_drift_with_an_edited_policy_takes_only_the_edited_files(project, derivations):
    policy = write(project.home / "lineage-policy.toml", '[marks]\npersonal = "crm.name"\n')
    commit(project.home)
    jobs(project)
    edit(policy, "crm.name", "crm.city")
    edit(project.home / "models/vault.hdv", "<name>name</name>", "")
    quick = drift(project)
    assert ([one.column for one in quick[0]], derivations.call_count) == (["name"], 1)
    assert quick == drift_from_a_checkout(project)


@pytest.mark.parametrize("now", ["town", "city"], ids=["an edit", "new times alone"])
def test_a_server_stores_no_secret_path_that_it_remembers(project, now):
    write(project.home / "hunter2/q.sql", "SELECT id FROM shop")
    file = "${PROJECT_HOME}/${DB_PASSWORD}/q.sql"
    copy_into_a_table(project, transform("read", "TableInput", connection="DW", sql_from_file=file))
    server, settings = WorkspaceCache(), Settings(home=str(project.home), secrets={"DB_PASSWORD": "hunter2"})
    server.get(settings).lineage()
    edit(project.home / "models/vault.hdv", "city", now)
    workspace = server.get(settings)
    assert "shop" in {key.name for key in workspace.lineage().datasets}
    assert entries() == []


def test_marks_that_came_through_a_stopped_template_of_another_model_are_not_kept(project, mocker):
    def marks(**settings):
        lineage = project.workspace(models=("models/last.hdm",), **settings).lineage()
        return [mark.name for one in lineage.datasets.values() for mark in one.marks]

    sql = "SELECT {% for part in ['name'] %}{{ part }}{% endfor %} FROM sat_person"
    project.model("rules.hbv", business_table("t", sql))
    project.feed("again", "name", table="t", connection="DW")
    project.model("again.hdv", hub("hub_again", "name", "again"))
    project.model("last.hdm", dimension("d_last", "SELECT name FROM hub_again", "name"))
    write(project.home / "lineage-policy.toml", '[marks]\npersonal = "crm.name"\n')
    failing = mocker.patch.object(template_worker, "renderings_in_worker", side_effect=OSError("No memory"))
    assert marks() == []
    mocker.stop(failing)
    assert marks() == marks(cache="none") != []
