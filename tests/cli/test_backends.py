"""`hop-lineage backends`, and what `export --to` makes of a name."""

import pytest

from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.exports import add_backend
from tests.support.http_server import serving
from tests.support.marquez import StandInMarquez
from tests.support.projects import SmallProject, hub, write


@pytest.fixture
def small(tmp_path, monkeypatch):
    project = SmallProject(tmp_path)
    monkeypatch.chdir(project.home)
    return project


@pytest.fixture
def server(small):
    with serving(StandInMarquez()) as started:
        add_backend(
            small.home, "Catalogue-Dev", "MARQUEZ", enabled=True, baseUrl=started.url, apiKey="made-up-key"
        )
        yield started


def test_all_are_listed_and_only_an_enabled_ones_failure_counts(small, server):
    add_backend(small.home, "Folder", "FILE_FOLDER", folder="${PROJECT_HOME}/out")
    add_backend(small.home, "Models", "LOCAL_MODELS")
    listed = hop_lineage_json("backends")["backends"]
    assert [(one["name"], one["type"], one["enabled"], one["code"]) for one in listed] == [
        ("Catalogue-Dev", "marquez", True, None),
        ("Folder", "folder", False, "FOLDER_NOT_FOUND"),
        ("Models", "models", False, None),
    ]
    hop_lineage("backends", "Folder", status=2)
    server.answer = lambda request: (403, request.headers["authorization"])
    result = hop_lineage("backends", status=3)
    assert "FAILED   Catalogue-Dev (marquez)" in result.stdout
    assert "made-up-key" not in result.output


def test_a_broken_definition_does_not_hide_the_others(small, server):
    write(small.home / "metadata" / "lineage-backend" / "Broken.json", "{")
    add_backend(small.home, "Newer", "SOMETHING_NEW")
    codes = [one["code"] for one in hop_lineage_json("backends", status=2)["backends"]]
    assert codes == ["BAD_JSON", None, "UNKNOWN_BACKEND"]


def test_a_project_without_backends_has_its_models(small):
    assert "2 jobs" in hop_lineage("backends").stdout


@pytest.mark.parametrize(
    "name", ["catalogue_dev", "Catalog-Dev", "Catalogue-Prod", "Marquez", "model", "me:pw@host:5000", ""]
)
def test_a_misspelt_backend_does_not_become_a_folder(small, server, name):
    before = sorted(small.home.iterdir())
    error = hop_lineage("export", "--to", name, status=2).stderr
    assert ("UNKNOWN_BACKEND" in error, "Catalogue-Dev, models" in error, ":pw" in error) == (
        True,
        True,
        False,
    )
    assert sorted(small.home.iterdir()) == before


def test_any_other_word_becomes_a_folder_and_says_so_once(small, server):
    assert ["NEW_FOLDER" in hop_lineage("export", "--to", "out").stderr for _ in range(2)] == [True, False]
    assert hop_lineage("export", "--to", "./Marquez").stderr == ""


def test_pruning_can_be_tried_first_and_needs_a_whole_group(small, server):
    command = "export", "--to", "Catalogue-Dev"
    hop_lineage(*command)
    small.model("vault.hdv", hub("hub_person"))
    assert "would be removed: dv/vault/sat_person" in hop_lineage(*command, "--prune", "--dry-run").stdout
    hop_lineage(*command, "--prune", "--model", "models/vault.hdv", status=2)
    assert server.sent("DELETE") == []
    assert hop_lineage_json(*command, "--prune")["removedJobs"] == ["dv/vault/sat_person"]


def test_the_models_are_no_target_and_nothing_else_is_written_first(small):
    assert "NOT_A_TARGET" in hop_lineage("export", "--to", "./out", "--to", "models", status=2).stderr
    assert not (small.home / "out").exists()
