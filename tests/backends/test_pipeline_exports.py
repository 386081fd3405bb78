"""What is peculiar to pipelines in an export. `test_contract` has what holds on every backend."""

import json

from hop_lineage_provider.publishing.folder import read_published
from tests.support.exports import exported, view
from tests.support.hand_written import chain, copying, reader, writer
from tests.support.pipelines import write_pipeline
from tests.support.projects import codes_of, edit, hub, workspace_of, write


def test_long_and_look_alike_paths_get_files_of_their_own(tmp_path):
    home, out = chain(tmp_path), tmp_path / "out"
    deep = "/".join(["départements" * 5] * 5)
    for name in ("a/b", "a_b", "A_B", "c[x=1]?", f"{deep}/one", f"{deep}/two"):
        copying(home, name, "SELECT id FROM raw", "copy")
    exported(workspace_of(home), out)
    files = sorted(out.glob("pipeline_*.json"))
    assert len({file.name.lower() for file in files}) == 8
    assert not any("hop_export" in json.loads(file.read_text())["run"]["facets"] for file in files)
    exported(workspace_of(home), out)
    assert sorted(out.glob("pipeline_*.json")) == files


def test_an_export_that_stopped_before_its_pipelines_is_incomplete(small, tmp_path):
    copying(small.home, "mail", "SELECT city FROM sat_person", "mailing")
    exported(small.workspace(), tmp_path / "out")
    assert codes_of(view(tmp_path / "out", "sat_person")) == []
    (tmp_path / "out/pipeline_mail.json").unlink()
    assert codes_of(view(tmp_path / "out", "sat_person")) == ["EXPORT_INCOMPLETE"]


def test_projects_share_a_folder_and_a_deleted_pipeline_is_noticed(tmp_path):
    home, out = chain(tmp_path), tmp_path / "out"
    exported(workspace_of(home, project_key="other"), out)
    exported(workspace_of(home), out)
    (home / "report.hpl").unlink()
    assert codes_of(view(out, "report", workspace=workspace_of(home))) == ["OLDER_EXPORT"]
    assert exported(workspace_of(home), out).removed == ("pipeline/report",)
    assert len(list(out.glob("pipeline_*.json"))) == 3


def test_a_broken_pipeline_keeps_its_job(tmp_path):
    home, out = chain(tmp_path), tmp_path / "out"
    exported(workspace_of(home), out)
    write(home / "report.hpl", "<pipeline><transform>")
    assert exported(workspace_of(home), out).removed == ()
    assert "OLDER_EXPORT" in codes_of(view(out, "report"))


def test_another_groups_published_file_does_not_bring_a_deleted_pipeline_back(small, tmp_path):
    small.model("other.hdv", hub("hub_shop"))
    small.group("people", "vault.hdv")
    small.group("shops", "other.hdv")
    pipeline = copying(small.home, "mail", "SELECT city FROM sat_person", "mailing")

    def published_by(group):
        workspace = small.workspace(published=str(tmp_path / "published"), group=group)
        exported(workspace, tmp_path / "out")
        jobs = read_published(small.workspace(published=str(tmp_path / "published"))).lineage.jobs
        return [key.name for key in jobs if key.name.startswith("pipeline/")]

    assert published_by("people") == published_by("shops") == ["pipeline/mail"]
    pipeline.unlink()
    assert published_by("shops") == []


def test_tables_have_the_names_that_hops_own_sink_gives_them(tmp_path):
    home = chain(tmp_path)
    write_pipeline(home / "stage.hpl", reader("SELECT id, name FROM Sales.Raw"), writer("staged"))

    def names():
        datasets = workspace_of(home, naming="openlineage").lineage().datasets
        return {
            f"{key.namespace} {key.name}": [link.name for link in one.symlinks]
            for key, one in datasets.items()
        }

    assert names() == {
        "postgres://db:5432 dw.Sales.Raw": ["dw.sales.raw"],
        "postgres://db:5432 dw.staged": ["dw.public.staged"],
        "postgres://db:5432 dw.report": ["dw.public.report"],
    }
    edit(
        home / "metadata/rdbms/DW.json",
        '"hostname"',
        '"attributes": {"PREFERRED_SCHEMA_NAME": "mart"}, "hostname"',
    )
    assert names()["postgres://db:5432 dw.mart.report"] == []
