"""Workflows, the variables of calls, which files are read, and how jobs are named."""

import gc
import json

import pytest

from hop_lineage_provider.hop.pipelines.files import Pipeline
from hop_lineage_provider.hop.pipelines.selection import select_pipelines
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.pipelines.call import Invocation
from hop_lineage_provider.lineage.pipelines.units import PipelineScheduler
from tests.support.pipelines import (
    action,
    run,
    scheduler_of,
    sources,
    transform,
    workflow,
    write_pipeline,
)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "project-config.json").write_text("{}")
    (tmp_path / "metadata/rdbms").mkdir(parents=True)
    connection = {
        "name": "dw",
        "rdbms": {"POSTGRESQL": {"pluginId": "POSTGRESQL", "password": "${DW_LOGIN}"}},
    }
    (tmp_path / "metadata/rdbms/dw.json").write_text(json.dumps(connection))
    write_pipeline(
        tmp_path / "load.hpl", reader("SELECT id FROM src"), writer("${T}"), parameters={"T": "usual"}
    )
    return tmp_path


def reader(sql):
    return transform("read", "TableInput", connection="dw", sql=sql, variables_active=True)


def writer(table):
    return transform("write", "TableOutput", connection="dw", table=table)


def setting(name="set", scope="CURRENT_WORKFLOW", **values):
    listed = [
        {"variable_name": key, "variable_value": one, "variable_type": scope} for key, one in values.items()
    ]
    return action(name, "SET_VARIABLES", replacevars=True, fields={"field": listed})


def set_from(field, variable):
    entry = {"field_name": field, "variable_name": variable, "variable_type": "PARENT_WORKFLOW"}
    return transform("set", "SetVariable", fields={"field": entry})


def derived(home, **variables):
    project = Project(home, variables=variables)
    return PipelineScheduler(scheduler_of(project), ()).run(select_pipelines(project).chosen)


def tables(calls):
    return {
        name: [one.relation.key.name for one in loads[0].effects.writes] for name, loads in calls.jobs.items()
    }


def written(calls):
    return sorted(name for names in tables(calls).values() for name in names)


def columns(calls, job):
    [write] = calls.jobs[job][0].effects.writes
    return {one.name: sources(one.origins) for one in write.rows.fields} | {
        "*": sources(write.rows.row_origins)
    }


def codes(calls):
    of_jobs = (one for loads in calls.jobs.values() for load in loads for one in load.effects.warnings)
    return sorted({one.code for one in (*calls.warnings, *of_jobs)})


def test_a_file_that_nobody_calls_has_its_defaults_unless_the_project_has_the_variable(home):
    assert tables(derived(home)) == {"pipeline/load": ["usual"]}
    assert tables(derived(home, T="ours")) == {"pipeline/load": ["ours"]}


def test_calls_that_touch_different_tables_are_different_jobs(home):
    calls = (
        run("load.hpl", "a", T="east"),
        run("load.hpl", "b", T="west"),
        run("load.hpl", "c", T="west", X="1"),
    )
    workflow(home / "night.hwf", *calls)
    found = derived(home, T="ours")
    assert tables(found) == {"pipeline/load[T=east]": ["east"], "pipeline/load[T=west]": ["west"]}
    assert len(found.jobs["pipeline/load[T=west]"]) == 1
    assert [run[:4] for run in found.runs] == [("night.hwf", name, "pipeline", "load.hpl") for name in "abc"]


def test_a_called_workflow_has_only_its_callers_values(home):
    workflow(home / "a.hwf", run("load.hpl", T="${AREA}_sales"), parameters={"AREA": "nowhere"})
    workflow(home / "z.hwf", run("a.hwf", AREA="north", T="not declared"))
    assert tables(derived(home)) == {"pipeline/load": ["north_sales"]}


def test_a_parameter_without_a_value_stays_as_written(home):
    workflow(home / "night.hwf", run("load.hpl", T="sales_${T}"), parameters={"T": ""})
    assert (written(found := derived(home)), codes(found)) == (["sales_${T}"], ["NAME_AT_RUN_TIME"])


def test_each_branch_has_the_variables_that_it_set(home):
    actions = action("check", "SIMPLE_EVAL"), setting("a", T="full"), setting("b", T="delta"), run("load.hpl")
    workflow(home / "w.hwf", *actions, hops=["Start check", "check a ok", "check b failed", "a run", "b run"])
    assert written(derived(home)) == ["delta", "full"]


def test_what_another_branch_may_have_set_is_not_known(home):
    workflow(home / "w.hwf", setting(T="full"), run("load.hpl"), hops=["Start set", "Start run"])
    assert written(derived(home)) == ["${T}"]


def test_a_disabled_hop_runs_nothing(home):
    workflow(home / "w.hwf", run("load.hpl", T="never"), hops=["Start run off"])
    assert (written(found := derived(home)), found.runs) == (["usual"], ())


@pytest.mark.parametrize(
    ("scope", "table"), [("CURRENT_WORKFLOW", "usual"), ("PARENT_WORKFLOW", "set"), ("JVM", "set")]
)
def test_a_variable_reaches_as_far_up_as_its_scope(home, scope, table):
    workflow(home / "inner.hwf", setting(scope=scope, T="set"))
    workflow(home / "outer.hwf", run("inner.hwf", "first"), run("load.hpl"))
    assert written(derived(home)) == [table]


def test_variables_come_from_a_properties_file(home):
    (home / "night.properties").write_text("# T=no\nT = from_\\\n  file\n")
    workflow(home / "w.hwf", action("set", "SET_VARIABLES", filename="night.properties"), run("load.hpl"))
    assert written(derived(home)) == ["from_file"]


def test_a_pipeline_sets_a_constant_for_the_next(home):
    constant = transform("row", "RowGenerator", limit=1, fields={"field": {"name": "t", "nullif": "fixed"}})
    write_pipeline(home / "set.hpl", constant, set_from("t", "T"))
    workflow(home / "w.hwf", run("set.hpl", "first"), run("load.hpl"))
    assert tables(derived(home)) == {"pipeline/load": ["fixed"]}


def test_a_name_from_data_stays_as_written_and_its_column_decides(home):
    write_pipeline(home / "set.hpl", reader("SELECT t FROM plan"), set_from("t", "T"))
    workflow(home / "w.hwf", run("set.hpl", "first"), run("load.hpl"))
    found = derived(home)
    assert (written(found), codes(found)) == (["${T}"], ["NAME_AT_RUN_TIME"])
    assert columns(found, "pipeline/load") == {"id": "src.id", "*": "plan.t:FILTER"}


def test_a_parameter_from_a_result_field_is_known_only_at_run_time(home):
    write_pipeline(home / "list.hpl", reader("SELECT t, other FROM plan"), transform("out", "RowsToResult"))
    workflow(home / "w.hwf", run("list.hpl", "first"), run("load.hpl", T={"stream_name": "t"}))
    assert (written(found := derived(home)), columns(found, "pipeline/load")["*"]) == (
        ["${T}"],
        "plan.t:FILTER",
    )


def test_a_field_passed_as_a_variable_keeps_its_source(home):
    passing = {"variable_mapping": {"variable": "V", "field": "v"}}
    call = transform("call", "PipelineExecutor", filename="each.hpl", parameters=passing)
    write_pipeline(home / "load.hpl", reader("SELECT v FROM plan"), call)
    get = transform("get", "GetVariable", fields={"field": {"name": "got", "variable": "${V}"}})
    write_pipeline(home / "each.hpl", get, writer("log"))
    found = derived(home)
    assert columns(found, "pipeline/each") == {"got": "plan.v", "*": ""}
    assert found.runs == (Invocation("load.hpl", "call", "pipeline", "each.hpl"),)


def test_result_rows_reach_the_next_pipeline_which_can_be_derived_alone(home):
    write_pipeline(home / "a.hpl", reader("SELECT id FROM src"), transform("out", "RowsToResult"))
    write_pipeline(home / "load.hpl", transform("in", "RowsFromResult"), writer("kept"))
    workflow(home / "w.hwf", run("a.hpl", "first"), run("load.hpl"))
    found = derived(home)
    assert (columns(found, "pipeline/load"), codes(found)) == ({"id": "src.id", "*": ""}, [])
    [call] = (one for one in found.results if one.file == "load.hpl")
    alone = PipelineScheduler(scheduler_of(Project(home)), ()).result(call)
    assert alone.opened == ("load.hpl", "a.hpl")
    assert [one.key.name for one in alone.loads[0].effects.reads] == ["src"]


def test_rows_go_through_an_executed_workflow_and_back(home):
    write_pipeline(home / "echo.hpl", transform("in", "RowsFromResult"), transform("out", "RowsToResult"))
    workflow(home / "w.hwf", run("echo.hpl"))
    call = transform(
        "call",
        "WorkflowExecutor",
        filename="w.hwf",
        result_rows_target_transform="write",
        result_rows_field={"name": "n"},
    )
    write_pipeline(home / "load.hpl", reader("SELECT id FROM src"), call, writer("kept"))
    assert (columns(found := derived(home), "pipeline/load"), codes(found)) == ({"n": "src.id", "*": ""}, [])


def test_a_sub_pipeline_is_no_job_of_its_own(home):
    write_pipeline(home / "a.hpl", transform("in", "RowsFromResult"), writer("kept"))
    write_pipeline(
        home / "load.hpl",
        reader("SELECT id FROM src"),
        transform("call", "PipelineExecutor", filename="a.hpl"),
    )
    assert (tables(found := derived(home)), codes(found)) == ({"pipeline/load": ["kept"]}, [])


@pytest.mark.parametrize("name", ["DB_PASSWORD", "DW_LOGIN"])
def test_a_secret_stays_a_variable(home, name):
    write_pipeline(
        home / "load.hpl", reader("SELECT 1 AS n"), writer(f"t_${{{name}}}"), parameters={name: "hunter1"}
    )
    assert written(derived(home)) == [f"t_${{{name}}}"]
    workflow(home / "w.hwf", run("load.hpl", **{name: "hunter2"}))
    assert written(found := derived(home)) == [f"t_${{{name}}}"]
    assert "hunter" not in str([(call.passed, call.inherited) for call in found.results])


def test_cycles_and_loops_end(home):
    workflow(home / "a.hwf", setting(N="${N}x"), run("b.hwf"), hops=["Start set", "set run", "run set"])
    workflow(home / "b.hwf", run("load.hpl", "load"), run("a.hwf"))
    assert (written(found := derived(home)), codes(found)) == (["usual"], ["CALL_CYCLE"])


def test_a_broken_or_missing_file_is_a_warning(home):
    (home / "bad.hpl").write_text("<pipeline>")
    workflow(home / "w.hwf", run("bad.hpl", "a"), run("gone.hpl", "b"), run("load.hpl"))
    found = derived(home)
    assert [(one.code, one.file) for one in found.warnings] == [
        ("BAD_XML", "bad.hpl"),
        ("CALL_NOT_FOLLOWED", "w.hwf"),
    ]
    assert written(found) == ["usual"]
    assert any("gone.hpl" in result.opened for result in found.results.values())


def test_a_repeat_action_passes_its_parameters(home):
    workflow(home / "w.hwf", {**run("load.hpl", T="again"), "type": "Repeat"})
    assert written(derived(home)) == ["again"]


def test_the_references_actions_run_models_and_groups(home):
    (home / "bv.hbv").write_text("<x/>")
    workflow(
        home / "w.hwf",
        action(
            "all", "UPDATE_RESOURCE_DEFINITION_GROUP", resourceDefinitionGroup="edw", includeDimensional=False
        ),
        action("some", "BUSINESS_VAULT_UPDATE", businessVaultModelFile="bv.hbv", selectedTableNames="a, b"),
        action(
            "dry", "BUSINESS_VAULT_UPDATE", businessVaultModelFile="bv.hbv", doNotUpdateTargetDatabase=True
        ),
        action("check", "VALIDATE_RESOURCE_DEFINITIONS", resourceDefinitionGroup="edw"),
    )
    assert derived(home).runs == (
        Invocation("w.hwf", "all", "group", "edw", suffixes=(".hdv", ".hbv")),
        Invocation("w.hwf", "some", "model", "bv.hbv", ("a", "b")),
    )


def test_actions_that_move_data_are_jobs(home):
    (home / "fill.sql").write_text("INSERT INTO ${T} (n) SELECT id FROM src;")
    copied = {
        "source_filefolder": "EMPTY_SOURCE_URL-0-${PROJECT_HOME}/in/a.csv",
        "destination_filefolder": "done",
    }
    workflow(
        home / "w.hwf",
        action(
            "empty", "TRUNCATE_TABLES", connection="dw", fields={"field": {"name": "t", "schemaname": "s"}}
        ),
        action("inline", "SQL", connection="dw", sql="INSERT INTO b (n) SELECT id FROM src"),
        action(
            "file",
            "SQL",
            connection="dw",
            sqlfromfile=True,
            sqlfilename="fill.sql",
            useVariableSubstitution=True,
        ),
        action(
            "bulk", "MYSQL_BULK_LOAD", connection="dw", tablename="c", filename="in/a.csv", listattribut="x"
        ),
        action("move", "MOVE_FILES", fields={"field": copied}),
        parameters={"T": "filled"},
    )
    found = derived(home)
    assert {
        name.removeprefix("workflow/w/"): one for name, one in tables(found).items() if "/w/" in name
    } == {
        "empty": ["s.t"],
        "inline": ["b"],
        "file": ["filled"],
        "bulk": ["c"],
        "move": ["done/a.csv"],
    }
    assert columns(found, "workflow/w/file")["n"] == "src.id"
    assert columns(found, "workflow/w/bulk")["x"] == "in/a.csv.x"


def test_only_actions_that_may_move_data_warn(home):
    workflow(
        home / "w.hwf",
        action("say", "SHELL", insertScript=True, script="#!/bin/sh\necho done"),
        action("log", "WRITE_TO_LOG"),
        action("dump", "SHELL", insertScript=True, script="echo a; pg_dump x"),
        action("odd", "SOME_PLUGIN"),
    )
    assert [one.table for one in derived(home).warnings] == ["dump", "odd"]


@pytest.mark.parametrize(
    ("globs", "chosen"),
    [
        (None, "a/b/two.hpl a/one.hpl load.hpl"),
        ("none", ""),
        ("a/*.hpl", "a/one.hpl"),
        ("**/t*.hpl, load.hpl", "a/Tests/t.hpl a/b/two.hpl load.hpl"),
        (["a\\b"], "a/b/two.hpl"),
    ],
)
def test_which_files_are_chosen(home, globs, chosen):
    for name in ("a/one.hpl", "a/b/two.hpl", "a/Tests/t.hpl", ".old/x.hpl"):
        write_pipeline(home / name)
    selection = select_pipelines(Project(home), globs)
    assert (" ".join(selection.chosen), len(selection.left_out)) == (chosen, 4 - len(chosen.split()))


def test_a_called_file_is_read_wherever_it_is(home):
    write_pipeline(home / "tests/t.hpl", reader("SELECT 1 AS n"), writer("checks"))
    workflow(home / "w.hwf", run("tests/t.hpl"))
    assert tables(derived(home))["pipeline/tests/t"] == ["checks"]


def test_results_keep_no_xml(home):
    write_pipeline(home / "kept-in-memory.hpl", transform("odd", "SomePlugin"), writer("t"))
    found = derived(home)
    gc.collect()
    assert not [one for one in gc.get_objects() if type(one) is Pipeline and one.name == "kept-in-memory"]
    assert "pipeline/kept-in-memory" in found.jobs


def test_a_variable_that_a_mapping_sets_reaches_the_workflow(home):
    write_pipeline(home / "sub.hpl", reader("SELECT t FROM plan"), set_from("t", "T"))
    write_pipeline(home / "set.hpl", transform("call", "SimpleMapping", filename="sub.hpl"))
    workflow(home / "w.hwf", run("set.hpl", "first"), run("load.hpl"))
    assert written(derived(home)) == ["${T}"]


def test_calls_that_multiply_lose_their_values_and_spare_other_workflows(home, monkeypatch):
    monkeypatch.setattr("hop_lineage_provider.lineage.pipelines.call_tree.MAX_EXACT_WALKS", 30)
    monkeypatch.setattr("hop_lineage_provider.lineage.pipelines.call_tree.MAX_WORKFLOW_WALKS", 1000)
    for level in range(15):
        calls = (run(f"w{level + 1}.hwf", name, T="${T}" + name) for name in "abc")
        workflow(home / f"w{level}.hwf", *calls, parameters={"T": "x"})
    workflow(home / "w15.hwf", run("load.hpl"), parameters={"T": "x"})
    workflow(home / "z.hwf", run("load.hpl", T="spared"))
    found = derived(home)
    assert "TOO_MANY_CALLS" in codes(found)
    assert sorted(written(found)) == ["${T}", "spared"]


def test_calls_that_multiply_are_cut_off(home, monkeypatch):
    monkeypatch.setattr("hop_lineage_provider.lineage.pipelines.call_tree.MAX_WORKFLOW_WALKS", 50)
    for level in range(15):
        calls = (run(f"w{level + 1}.hwf", name, X="${X}" + name) for name in "abc")
        workflow(home / f"w{level}.hwf", *calls, parameters={"X": "x"})
    assert "TOO_MANY_CALLS" in codes(derived(home))
