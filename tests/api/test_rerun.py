"""What is stale, and what must run again in which order."""

import json

import pytest

from hop_lineage_provider.api import HopLineageError, plan_rerun
from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.executions import START, record, write_files
from tests.support.hand_written import COFFEE_ROASTER, chain, copying, reader, writer
from tests.support.load_history import add_night, bikes_with
from tests.support.ops_rows import Failed, sqlite_ops
from tests.support.pipelines import transform, write_pipeline
from tests.support.projects import SmallProject, business_table, workspace_of
from tests.support.samples import CITY_BIKES


def stages(plan):
    return [[step.run.file.rpartition("/")[2] for step in stage] for stage in plan.stages]


def stale(plan, *reasons):
    return {key.name for key, reason in plan.stale if not reasons or reason in reasons}


def codes(plan):
    return {warning.code for warning in plan.warnings}


def business(project, file, **tables):
    own = (
        business_table(name, f"SELECT name FROM {read}", materialization="TABLE")
        for name, read in tables.items()
    )
    project.model(file, *own)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("raw", [["stage.hpl"], ["report.hpl"]]),
        ("staged", [["stage.hpl"], ["report.hpl"]]),
        ("report", [["report.hpl"]]),
        (["report", "staged"], [["stage.hpl"], ["report.hpl"]]),
    ],
)
def test_a_named_table_is_loaded_before_what_it_feeds(tmp_path, names, expected):
    assert stages(plan_rerun(workspace_of(chain(tmp_path)), names)) == expected


def test_a_step_waits_for_its_longest_way_and_others_run_side_by_side(tmp_path):
    home = chain(tmp_path)
    copying(home, "beside", "SELECT id FROM staged", "beside")
    copying(home, "both", "SELECT s.id FROM staged s JOIN report r ON r.id = s.id", "both")
    copying(home, "apart", "SELECT id FROM other", "apart")
    plan = plan_rerun(workspace_of(home), "staged")
    assert stages(plan) == [["stage.hpl"], ["beside.hpl", "report.hpl"], ["both.hpl"]]
    assert stale(plan, "downstream") == {"beside", "report", "both"}
    assert not plan.warnings


def test_a_model_waits_for_what_any_of_its_tables_reads(tmp_path):
    project = SmallProject(tmp_path)
    business(project, "a.hbv", a_stale="sat_person", a_fresh="z_fresh")
    business(project, "z.hbv", z_stale="sat_person", z_fresh="hub_person")
    plan = plan_rerun(project.workspace(), "sat_person")
    assert stale(plan) == {"sat_person", "a_stale", "z_stale"}
    assert stages(plan) == [["vault.hdv"], ["z.hbv"], ["a.hbv"]]


def test_models_that_read_each_other_are_listed_once_in_the_order_of_their_stale_tables(tmp_path):
    project = SmallProject(tmp_path)
    business(project, "a.hbv", a_stale="z_stale", a_fresh="hub_person")
    business(project, "z.hbv", z_stale="sat_person", z_fresh="a_fresh")
    plan = plan_rerun(project.workspace(), "sat_person")
    assert stages(plan) == [["vault.hdv"], ["z.hbv"], ["a.hbv"]]
    assert "LOAD_CYCLE" in codes(plan)


def test_a_table_in_another_group_is_stale_too(tmp_path):
    project = SmallProject(tmp_path)
    business(project, "a.hbv", people="sat_person")
    project.group("raw", "vault.hdv")
    project.metadata(
        "resource-definition-group", "marts", {"business_vault_model": ["${PROJECT_HOME}/models/a.hbv"]}
    )
    assert stages(plan_rerun(project.workspace(group="raw"), "sat_person")) == [["vault.hdv"], ["a.hbv"]]


def test_cycles_own_outputs_and_doubts_are_said(tmp_path):
    home = chain(tmp_path)
    copying(home, "back", "SELECT id FROM report", "raw")
    copying(home, "grow", "SELECT r.id FROM report r JOIN sums s ON s.id = r.id", "sums")
    write_pipeline(home / "odd.hpl", reader("SELECT FROM WHERE ("), transform("x", "Dummy"), writer("odd"))
    plan = plan_rerun(workspace_of(home), "staged")
    assert sorted(file for stage in stages(plan)[:3] for file in stage) == [
        "back.hpl",
        "report.hpl",
        "stage.hpl",
    ]
    assert stages(plan)[3:] == [["grow.hpl"]]
    assert {"LOAD_CYCLE", "READS_OWN_OUTPUT", "SQL_NOT_PARSED"} <= codes(plan)
    hop_lineage("rerun", "staged", "--project", home, "--strict", status=2)


def test_the_writers_of_one_table_take_turns_after_the_one_that_empties_it():
    plan = plan_rerun(workspace_of(COFFEE_ROASTER), "dw.fact_sales")
    assert stages(plan)[0] == ["load-warehouse.hwf"]
    assert sorted(stages(plan)[1:3]) == [["fact-cafe-sales.hpl"], ["fact-web-sales.hpl"]]
    assert plan.workflows == ["workflows/load-warehouse.hwf", "workflows/nightly.hwf"]
    assert "SEVERAL_WRITERS" in codes(plan)


def test_a_whole_workflow_stands_for_all_that_it_runs():
    plan = plan_rerun(workspace_of(COFFEE_ROASTER), "dw.fact_sales", whole_workflows=True)
    assert stages(plan) == [["nightly.hwf"]]


def test_a_failed_wave_gives_what_failed_and_what_it_did_not_reach(tmp_path):
    ops = sqlite_ops(tmp_path)
    good = add_night(ops)
    ops.next_wave("bad")
    ops.run("bv/bike-history", {"member_history": Failed(10)})
    plan = plan_rerun(bikes_with(ops))
    assert stale(plan, "failed") == {"member_history"}
    assert {"f_trips", "f_station_days"} <= stale(plan, "not loaded")
    assert stages(plan)[0] == ["bike-history.hbv"]
    assert "hub_trip" not in stale(plan)
    assert not plan_rerun(bikes_with(ops), wave=good).stages

    options = "--project", CITY_BIKES, "--ops-url", ops.url
    assert hop_lineage_json("ops", "report", *options)["rerun"] == json.loads(json.dumps(plan.to_json()))
    for kind in ("text", "markdown", "html"):
        report = hop_lineage("ops", "report", *options, "--format", kind).stdout
        assert "models/trips.hdm" in report.partition("Run again")[2]
    assert "Run again" not in hop_lineage("ops", "report", *options, "--wave", good).stdout
    assert "no load to run again" in hop_lineage("rerun", *options, "--wave", good).stdout


def test_a_failed_workflow_gives_what_has_no_record(tmp_path):
    runs = [
        record("wave", "/etl/workflows/load-warehouse.hwf", START, 50, failed=True),
        record("one", "/etl/pipelines/warehouse/dim-product.hpl", START, 5, parent="wave"),
        record("two", "/etl/pipelines/warehouse/dim-customer.hpl", START, 5, parent="wave", failed=True),
    ]
    write_files(tmp_path, runs)
    plan = plan_rerun(workspace_of(COFFEE_ROASTER, executions=str(tmp_path)))
    assert (stale(plan, "failed"), stale(plan, "not loaded")) == ({"dw.dim_customer"}, {"dw.fact_sales"})
    assert "mart.roast_plan" in stale(plan, "downstream")
    assert not stale(plan) & {"dw.dim_product", "stage.order_lines"}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [({"tables": "f_trps"}, "f_trips"), ({"tables": "f_trips", "wave": "w"}, "only one")],
)
def test_a_bad_question_is_refused(arguments, said):
    with pytest.raises(HopLineageError, match=said):
        plan_rerun(bikes_with(), **arguments)
