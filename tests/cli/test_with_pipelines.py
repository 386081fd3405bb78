"""The commands on pipelines, and on a project of models that has some beside them."""

import shutil

import pytest

from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.hand_written import chain, copying, reader, writer
from tests.support.pipelines import transform, write_pipeline
from tests.support.projects import SmallProject, write, xml


def add_doubtful_pipelines(home):
    copying(home, "mail", "SELECT city, nothing FROM sat_person", "mailing")
    copying(home, "again", "SELECT name FROM raw", "sat_person")
    copying(home, "fill", "SELECT * FROM ${UNSET}.raw", "person", "CRM")
    copying(home, "far", "SELECT name FROM sat_person", "${TABLE}", "${CONNECTION}")
    copying(home, "unparsed", "SELEC ((", "MAILING", "Undefined")
    write_pipeline(
        home / "odd.hpl", reader("SELECT * FROM hub_person"), transform("x", "Novel"), writer("odd")
    )
    write(home / "broken.hpl", "<pipeline><transform>")
    write(home / "empty.hwf", "")


@pytest.mark.parametrize("naming", ["hop", "openlineage"])
def test_a_project_of_models_keeps_its_jobs_and_exit_codes(tmp_path, naming):
    small = SmallProject(tmp_path)
    small.view("people", modelLayer="DV", modelName="vault", logicalTable="sat_person")
    project, out = ("--project", small.home, "--naming", naming), tmp_path / "out"
    hop_lineage("export", *project, "--to", tmp_path / "before")
    before = small.workspace(naming=naming).lineage().jobs
    add_doubtful_pipelines(small.home)

    after = small.workspace(naming=naming).lineage().jobs
    assert {key: job for key, job in after.items() if not job.is_pipeline} == before
    strict = [
        ("export", "--to", out),
        ("check",),
        ("check", "--from", out),
        ("view", "people"),
        ("view", "people", "--from", out),
        ("trace", "sat_person.city"),
        ("impact", "sat_person.city"),
        ("impact", "hub_person", "--from", out),
    ]
    for command in strict:
        hop_lineage(*command, *project, "--strict")
    for command in (*strict, ("diff", tmp_path / "before"), ("search", "person"), ("doctor",), ("backends",)):
        hop_lineage(*command, *project)
        hop_lineage(*command, *project, "--pipelines", "**")
    for command in (one for one in strict if "--from" not in one):
        hop_lineage(*command, *project, "--strict", "--pipelines", "**", status=2)
        hop_lineage(*command, *project, "--strict", "--pipelines", "none")


def test_the_option_chooses_the_files(tmp_path):
    home = chain(tmp_path)
    copying(home, "tests/trial", "SELECT id FROM raw", "trial")

    def count(*options):
        return hop_lineage_json("export", "--project", home, "--to", tmp_path / "out", *options)["eventCount"]

    assert (count(), count("--pipelines", "tests"), count("--pipelines", "tests, *.hpl")) == (2, 1, 3)
    refused = hop_lineage(
        "export", "--project", home, "--to", tmp_path / "out", "--pipelines", "none", status=2
    )
    assert "left out by the setting pipelines" in refused.output


def test_a_bare_folder_of_pipelines_is_a_project_with_warnings(tmp_path, monkeypatch):
    home = chain(tmp_path)
    (home / "project-config.json").unlink()
    shutil.rmtree(home / "metadata")
    monkeypatch.chdir(home)
    result = hop_lineage_json("export", "--to", tmp_path / "out")
    assert result["eventCount"] == 2
    assert {one["code"] for one in result["warnings"]} == {"NO_PROJECT_CONFIG", "UNKNOWN_CONNECTION"}

    write(home / "project-config.json", {"parentProjectName": "shared"})
    assert "PARENT_NOT_FOUND" in hop_lineage("export", "--to", tmp_path / "out").output


def test_the_gate_takes_a_pipelines_table_or_job_as_a_seed(tmp_path):
    home = chain(tmp_path)
    copying(home, "marts/daily", "SELECT id FROM report", "daily")
    write(home / "table.hlv", xml("hop-lineage-view", {"seedKind": "DATASET", "datasetName": "daily"}))
    write(home / "job.hlv", xml("hop-lineage-view", {"seedKind": "JOB", "jobName": "pipeline/marts/daily"}))
    hop_lineage("export", "--project", home, "--to", tmp_path / "out")
    for source in ("models", tmp_path / "out"):
        hop_lineage("check", "--project", home, "--from", source, "--strict")
    (home / "marts/daily.hpl").unlink()
    assert [one["ok"] for one in hop_lineage_json("check", "--project", home, status=1)["views"]] == [
        False
    ] * 2


def test_doctor_says_what_was_read_and_left_out_and_groups_the_warnings(tmp_path):
    home = chain(tmp_path)
    copying(home, "test/trial", "SELECT id FROM raw", "trial")
    for number in range(7):
        write_pipeline(home / f"{number}.hpl", reader("SELECT id FROM raw"), transform("x", "Novel"))
    findings = hop_lineage_json("doctor", "--project", home, "--no-ops")["findings"]
    read, left_out, unknown = (one for one in findings if one["section"] == "Pipelines")
    assert "9 pipelines and 0 workflows" in read["message"]
    assert left_out["message"].endswith("test/trial.hpl")
    assert (unknown["code"], unknown["message"][:7]) == ("UNKNOWN_TRANSFORM", "7 times")
