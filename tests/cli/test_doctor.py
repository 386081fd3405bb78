from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.projects import edit, write


def troubles(*arguments, status):
    findings = hop_lineage_json("doctor", "--project", *arguments, status=status)["findings"]
    assert all(finding["fix"] for finding in findings if finding["status"] != "ok")
    return {(finding["section"], finding["code"]) for finding in findings if finding["status"] != "ok"}


def test_a_healthy_project_shows_where_everything_came_from(bikes):
    text = hop_lineage(
        "doctor", "--project", bikes, "--env", "environments/dev.json", "--var", "DB_PASSWORD=sesame"
    ).stdout
    for line in (
        "Key: city-bikes (the folder's name)",
        "DB_PASSWORD: given explicitly",
        "rdbms OPS: metadata/rdbms/OPS.json",
        "DM trips: models/trips.hdm, in group bikes",
        "the latest wave is",
        "Problems: 0.",
    ):
        assert line in text
    assert "sesame" not in text


def test_each_kind_of_trouble_is_found_in_one_run_with_its_fix(bikes):
    edit(bikes / "views/f_trips-upstream.hlv", "<logicalTable>f_trips", "<logicalTable>f_tirps")
    edit(bikes / "views/dock-telemetry.hlv", "BOTH", "SIDEWAYS")
    edit(bikes / "models/bike-rules.hbv", "WHERE t.recency = 1", "WHERE (")
    write(bikes / "metadata/rdbms/Old.json", {"rdbms": {"MYSQL": {"hostname": "${OLD_HOST}"}}})
    (bikes / "ops/ops.sqlite").unlink()
    assert troubles(bikes, "--env", "environments/dev.json", "--job-namespace", "mine", status=1) >= {
        ("Metadata", "UNRESOLVED_VARIABLE"),
        ("Models", "SQL_NOT_PARSED"),
        ("Backends", "NAMESPACE_MISMATCH"),
        ("Views", "SEED_NOT_FOUND"),
        ("Views", "BAD_VALUE"),
        ("Load times", "OPS_UNAVAILABLE"),
    }


def test_broken_models_do_not_hide_the_rest(bikes):
    write(bikes / "models/trips.hdm", "<<<<<<< HEAD\n")
    write(bikes / "models/revenue.hdm", "<")
    assert {("Models", "MERGE_CONFLICT"), ("Models", "BAD_XML")} <= troubles(bikes, status=1)
    assert "the latest wave is" in hop_lineage("doctor", "--project", bikes, status=1).stdout


def test_a_folder_that_was_exported_under_another_namespace(bikes, tmp_path):
    hop_lineage("export", "--project", bikes, "--to", tmp_path / "out", "--job-namespace", "prod")
    assert ("Backends", "NAMESPACE_MISMATCH") in troubles(bikes, "--from", tmp_path / "out", status=0)


def test_demo_writes_a_working_project_under_any_name_and_overwrites_nothing(tmp_path):
    hop_lineage("demo", tmp_path / "try it")
    assert (
        hop_lineage_json("export", "--project", tmp_path / "try it", "--to", tmp_path / "out")["warnings"]
        == []
    )
    assert (tmp_path / "try it/dags/city_bikes_nightly.py").is_file()
    assert "FOLDER_NOT_EMPTY" in hop_lineage("demo", tmp_path / "try it", status=2).stderr
