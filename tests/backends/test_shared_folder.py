"""An export folder that other projects and other people use too, and files that users have set up."""

import os
import stat

import pytest

from hop_lineage_provider.api.check import check_seeds
from hop_lineage_provider.backends.folder import stores
from hop_lineage_provider.backends.folder.export import SUMMARY
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.question import TableSeed
from tests.support.command import hop_lineage
from tests.support.exports import export, exported, shape, view
from tests.support.projects import business_table, codes_of, hub, write

FILE = "dv_vault_hub_person.json"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != SUMMARY}


def test_a_project_that_has_not_exported_is_not_shown_anothers_lineage(small, out):
    exported(small.workspace(project_key="theirs"), out)
    with pytest.raises(InputError, match=r"small has exported nothing.*theirs"):
        view(out, TableSeed("sat_person"), workspace=small.workspace())


@pytest.mark.parametrize("namespace", [None, "one/for-both"])
@pytest.mark.parametrize("damage", [None, 0, 40, -5])
def test_another_projects_files_whole_or_damaged_change_nothing(small, out, namespace, damage):
    exported(small.workspace(project_key="theirs", job_namespace=namespace), out)
    theirs = contents(out)
    exported(small.workspace(job_namespace=namespace), out)
    assert theirs.items() < contents(out).items()
    write(out / SUMMARY, "{")
    (out / FILE).write_bytes(theirs[FILE][:damage])

    ours = small.workspace(job_namespace=namespace)
    held, derived = (view(source, "crm", "BOTH", workspace=ours) for source in (out, "models"))
    assert shape(held) == shape(derived)
    small.view("people", modelLayer="DV", modelName="vault", logicalTable="sat_person")
    assert not check_seeds(small.workspace(job_namespace=namespace), source=str(out), strict=True).missing
    exported(ours, out)
    assert (out / FILE).read_bytes() == theirs[FILE][:damage]


def test_ones_own_damaged_file_is_still_reported(small, out):
    for key in (None, "theirs"):
        exported(small.workspace(project_key=key), out)
    write(out / FILE, "")
    found = view(out, TableSeed("sat_person"), workspace=small.workspace())
    assert codes_of(found) == ["EVENT_FILE_SKIPPED", "EXPORT_INCOMPLETE"]


def test_a_project_that_reads_our_tables_is_part_of_our_lineage(small, out):
    small.model("rules.hbv", business_table("people", "select name from sat_person"))
    exported(small.workspace(project_key="marts", models=("models/rules.hbv",)), out)
    exported(small.workspace(models=("models/vault.hdv",)), out)
    found = view(out, TableSeed("sat_person"), "DOWNSTREAM", workspace=small.workspace())
    assert "people" in {node.key.name for node in found.nodes}


def test_an_export_waits_only_for_its_own_project(small, out, mocker):
    mocker.patch.object(stores, "_LOCK_SECONDS", 0)
    place, errors = stores.DiskStore._place, {}

    def meanwhile(*arguments):
        mocker.patch.object(stores.DiskStore, "_place", place)
        errors.update({key: export(small.workspace(project_key=key), out).errors for key in (None, "theirs")})
        return place(*arguments)

    mocker.patch.object(stores.DiskStore, "_place", meanwhile)
    exported(small.workspace(), out)
    assert (errors["theirs"], len(contents(out))) == ([], 4)
    assert "another export of this project" in errors[None][0]


def test_a_summary_that_may_not_be_replaced_is_only_a_warning(small, out, mocker):
    def replace(draft, path, real=os.replace):
        if path.name == SUMMARY:
            raise PermissionError
        real(draft, path)

    mocker.patch("os.replace", replace)
    assert codes_of(exported(small.workspace(), out)) == ["SUMMARY_NOT_WRITTEN"]


@pytest.mark.parametrize("content", ["my notes", '{"half": ', "{}", '{"eventType": "START", "eve'])
def test_somebodys_file_with_a_jobs_name_is_kept(small, out, content):
    write(out / FILE, content)
    for _ in range(2):
        exported(small.workspace(), out)
    assert ((out / FILE).read_text(), len(contents(out))) == (content, 3)


def test_our_own_file_that_was_cut_short_is_mended(small, out):
    exported(small.workspace(), out)
    (out / FILE).write_bytes((out / FILE).read_bytes()[:300])
    exported(small.workspace(), out)
    assert (len(contents(out)), view(out, "sat_person").warnings) == (2, ())


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("name", [FILE, SUMMARY, "view.txt"])
def test_a_write_keeps_a_link_and_a_files_mode(small, out, tmp_path, name, linked):
    exported(small.workspace(), out)
    write(out / "view.txt", "old")
    file = (out / name).rename(tmp_path / "elsewhere") if linked else out / name
    if linked:
        (out / name).symlink_to(file)
    file.chmod(0o600)
    before = file.read_bytes()
    exported(small.workspace(), out)
    hop_lineage("impact", "hub_person", "--project", small.home, "-o", out / "view.txt")
    assert ((out / name).is_symlink(), stat.S_IMODE(file.stat().st_mode)) == (linked, 0o600)
    assert file.read_bytes() != before


def test_the_tables_of_a_renamed_model_file_fail_a_strict_check(small, tmp_path):
    out = tmp_path / "out"
    small.model("old.hdv", hub("hub_shop"))
    small.view("shops", modelLayer="DV", modelName="old", logicalTable="hub_shop")
    exported(small.workspace(), out)
    assert not check_seeds(small.workspace(), ["shops"], str(out), strict=True).missing
    (small.home / "models/old.hdv").unlink()
    small.model("new.hdv", hub("hub_store"))
    exported(small.workspace(models=("models/new.hdv",)), out)
    with pytest.raises(InputError, match=r"OLDER_EXPORT.*models/old\.hdv"):
        check_seeds(small.workspace(), ["shops"], str(out), strict=True)
