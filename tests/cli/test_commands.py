"""The commands on the sample, as a user runs them."""

import csv
import io
import json
import subprocess
import sys

import pytest
from lxml import etree

from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.projects import SmallProject, business_table, edit
from tests.support.samples import CITY_BIKES


@pytest.fixture(autouse=True)
def in_the_project(bikes, monkeypatch):
    monkeypatch.chdir(bikes / "models")


def test_export_writes_an_event_for_each_job_and_a_summary(tmp_path):
    result = hop_lineage_json("export", "--to", tmp_path / "out")
    summary = json.loads((tmp_path / "out" / "export-summary.json").read_text())
    assert result["eventCount"] == summary["eventCount"] == len(list((tmp_path / "out").iterdir())) - 1 == 32
    assert str(tmp_path / "out" / "dm_trips_f_trips.json") in summary["writtenPaths"]


def test_a_broken_model_is_exit_2_with_its_line_and_leaves_the_earlier_export(bikes, tmp_path):
    hop_lineage("export", "--to", tmp_path / "out")
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    edit(bikes / "models/trips.hdm", "</name_sync_with_filename>", "</oops>")
    command = [sys.executable, "-m", "hop_lineage_provider", "export", "--to", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "trips.hdm, line 2" in done.stderr
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize("view", sorted((CITY_BIKES / "views").glob("*.hlv")), ids=lambda file: file.stem)
def test_each_view_is_the_same_from_a_folder_with_no_project(view, tmp_path, monkeypatch):
    expected = hop_lineage_json("view", view, "--no-ops")
    hop_lineage("export", "--to", tmp_path / "out")
    (tmp_path / view.name).write_bytes(view.read_bytes())
    monkeypatch.chdir(tmp_path)
    assert {**hop_lineage_json("view", view.name, "--from", "./out", "--no-ops"), "source": ""} == {
        **expected,
        "source": "",
    }


def test_a_view_shows_the_slow_load_in_each_format():
    nodes = hop_lineage_json("view", "f_trips-upstream")["nodes"]
    assert {node["name"] for node in nodes if node["load"] and node["load"]["slow"]} == {
        "sat_trip_route",
        "dv/bike-vault/sat_trip_route",
    }
    assert "SLOW 6m 52s" in hop_lineage("view", "f_trips-upstream").stdout
    assert "6m 52s" in "".join(
        etree.fromstring(hop_lineage("view", "f_trips-upstream", "--format", "svg").stdout_bytes).itertext()
    )


@pytest.mark.parametrize(
    "seed",
    [
        ("--table", "d_member"),
        ("--table", "member-plans"),
        ("--dataset", "", "f_trips"),
        ("--job", "", "dm/trips/f_trips"),
    ],
)
def test_a_saved_question_gives_the_same_answer(seed, bikes):
    asked = hop_lineage_json(
        "view",
        *seed,
        "--direction",
        "both",
        "--depth",
        3,
        "--no-jobs",
        "--layer",
        "dm",
        "--save",
        bikes / "q.hlv",
    )
    assert {**hop_lineage_json("view", bikes / "q.hlv"), "name": None} == asked
    assert "<backendName>Models</backendName>" in (bikes / "q.hlv").read_text()


def test_check_names_the_misspelt_seed_and_what_is_near(bikes):
    assert hop_lineage_json("check")["ok"] is True
    edit(bikes / "views/f_trips-upstream.hlv", "<logicalTable>f_trips", "<logicalTable>f_tirps")
    result = hop_lineage("check", status=1)
    assert "MISSING  f_trips-upstream" in result.stdout
    assert all(
        part in result.stderr for part in ("SEED_NOT_FOUND", "DM/trips/f_tirps", "the models of", ":f_trips")
    )


def test_a_seed_that_is_only_in_the_models_is_reported_as_such(tmp_path):
    hop_lineage("export", "--model", "bike-vault.hdv", "--to", tmp_path / "out")
    assert (
        "not been exported"
        in hop_lineage("check", "f_trips-upstream", "--from", tmp_path / "out", status=1).stderr
    )


def test_trace_shows_the_expression_at_each_step():
    text = hop_lineage("trace", "f_trips.overtime_charge").stdout
    assert (
        "└─ trip_charges.overtime_charge [BV] = GREATEST(t.duration_minutes - 30, 0) * m.minute_rate" in text
    )
    assert "rentals-plans.minute_rate [SOURCE]" in text
    assert "(join)" not in text
    assert "(join)" in hop_lineage("trace", "f_trips.overtime_charge", "--indirect").stdout
    exact = hop_lineage_json("trace", "--dataset", "Warehouse", "f_trips", "--column", "overtime_charge")
    assert {"dataset": "rentals-trips", "column": "docked_at", "direct": True}.items() <= next(
        column for column in exact["columns"] if column["column"] == "docked_at"
    ).items()


def test_impact_of_a_column_and_of_a_table():
    rows = list(
        csv.DictReader(io.StringIO(hop_lineage("impact", "rentals-members.email", "--format", "csv").stdout))
    )
    assert [(row["dataset"], row["distance"], row["direct"]) for row in rows] == [
        ("sat_member", "1", "true"),
        ("member_history", "2", "true"),
        ("d_member", "3", "true"),
    ]
    affected = hop_lineage_json("impact", "rentals-plans")["affected"]
    assert {"d_member", "f_trips"} <= {one["dataset"] for one in affected if one["column"] is None}


def test_a_name_is_tried_whole_then_split_and_ambiguity_lists_the_choices(tmp_path):
    project = SmallProject(tmp_path)
    project.model("a.hbv", business_table("t", 'SELECT name AS "=cmd" FROM sat_person', schemaName="x"))
    project.model("b.hbv", business_table("t", "SELECT name FROM sat_person", schemaName="y"))
    assert hop_lineage_json("impact", "x.t", "--project", project.home)["start"]["column"] is None
    assert hop_lineage_json("trace", "y.t.NAME", "--project", project.home)["start"]["column"] == "name"
    assert "bv/b/t" in hop_lineage("trace", "t.name", "--project", project.home, status=2).stderr
    assert ",'=cmd," in hop_lineage("impact", "crm.name", "--project", project.home, "--format", "csv").stdout


@pytest.mark.parametrize(
    ("text", "hit"),
    [
        ("OVERTIME", ("column", "overtime_charge")),
        ("f_trips.over", ("column", "overtime_charge")),
        ("trip_route", ("table", "sat_trip_route")),
        ("trips.hdm", ("view", "f_trips-upstream")),
        ("dm/revenue/", ("view", "f_payments-sources")),
        ("models", ("view", "dock-telemetry")),
    ],
)
def test_search(text, hit):
    assert hit in {(one["kind"], one["name"]) for one in hop_lineage_json("search", text)["results"]}


@pytest.mark.parametrize(
    "command",
    [
        ("export", "--to", "./out"),
        ("view", "f_trips-upstream"),
        ("check",),
        ("trace", "f_trips.overtime_charge"),
        ("impact", "hub_bike"),
    ],
    ids=lambda command: command[0],
)
def test_strict_makes_a_warning_fail(command, bikes):
    edit(bikes / "models/bike-rules.hbv", "WHERE t.recency = 1", "WHERE (")
    assert "SQL_NOT_PARSED" in hop_lineage(*command, "--strict", status=2).stderr
    assert not (bikes / "models" / "out").exists()
    hop_lineage(*command)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("view",), "exactly one of"),
        (("view", "nothing"), "VIEW_NOT_FOUND"),
        (("view", "f_trips-upstream", "--backend", "Modles"), "UNKNOWN_BACKEND"),
        (("view", "f_trips-upstream", "--from", "/no/such/folder"), "FOLDER_NOT_FOUND"),
        (("check", "--group", "cars"), "UNKNOWN_GROUP"),
        (("check", "--var", "A"), "NAME=VALUE"),
        (("check", "--project", "/no/such/project"), "PROJECT_NOT_FOUND"),
        (("check", "--project", "."), "NO_VIEWS"),
        (("export", "--to", "./out", "--job-namespace", "${UNSET}"), "UNRESOLVED_VARIABLE"),
        (("trace", "f_trips"), "COLUMN_NEEDED"),
    ],
)
def test_bad_usage_is_exit_2_with_its_cause(arguments, cause):
    assert cause in hop_lineage(*arguments, status=2).stderr


def test_help_imports_no_heavy_library():
    heavy = (
        "{'airflow', 'fastapi', 'httpx', 'jinja2', 'lxml', 'networkx', 'pydantic', 'sqlalchemy', 'sqlglot'}"
    )
    script = (
        "import sys; from hop_lineage_provider.cli.main import cli;"
        f"cli(['--help'], standalone_mode=False); sys.exit(', '.join({heavy} & set(sys.modules)) or 0)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).stderr
        == ""
    )
