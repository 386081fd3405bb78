import json
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from hop_lineage_provider import operators
from hop_lineage_provider.hooks import HopProjectHook
from hop_lineage_provider.operators import (
    LineageDriftOperator,
    LineageExportOperator,
    LineageSeedCheckOperator,
    LineageViewOperator,
)
from tests.support.airflow import project_connection
from tests.support.projects import edit


@pytest.fixture(autouse=True)
def connect(bikes, tmp_path, monkeypatch):
    def with_fields(**extra):
        fields = {"home": bikes, "published": tmp_path / "published", "group": None, **extra}
        monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(**fields))

    with_fields()
    return with_fields


@pytest.fixture
def run(mocker):
    def execute(kind, **arguments):
        return kind(task_id="task", **arguments).execute(execute.context)

    execute.context = {"ti": mocker.Mock(bundle_instance=None)}
    return execute


def test_the_connection_gives_the_settings(connect, bikes, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(bikes.parent))
    connect(
        home="city-bikes",
        environment_files=" environments/dev.json, ",
        variables='{"A": 1}',
        job_namespace="",
    )
    settings = HopProjectHook().settings()
    assert (settings.home, settings.environment_files) == (str(bikes), ("environments/dev.json",))
    assert (settings.variables, settings.job_namespace) == ({"A": "1"}, None)
    assert HopProjectHook().test_connection() == (
        True,
        "Project city-bikes: 7 models, 32 jobs, 5 views, 0 warnings. "
        "Nothing is published yet, so the page is empty until the first export.",
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"home": ""}, "no `home`"),
        ({"variables": "A=1"}, "not a JSON object"),
        ({"home": "/no/such"}, "does not exist"),
    ],
)
def test_a_bad_connection_says_why(connect, fields, cause):
    connect(**fields)
    passed, message = HopProjectHook().test_connection()
    assert not passed
    assert cause in message


@pytest.mark.parametrize("name", [name for name in operators.__all__ if name.endswith("Operator")])
def test_a_constructor_does_no_work_and_templates_its_connection(name):
    required = {"LineageViewOperator": {"view": "v"}, "LoadRunExportOperator": {"to": "x"}}.get(name, {})
    operator = getattr(operators, name)(task_id="task", hop_conn_id="{{ params.missing }}", **required)
    assert "hop_conn_id" in operator.template_fields
    assert all(hasattr(operator, field) for field in operator.template_fields)


def test_export_then_view_from_the_export(run, tmp_path):
    assert run(LineageExportOperator, to=str(tmp_path / "out"))["eventCount"] == 32
    summary = run(
        LineageViewOperator,
        view="views/f_trips-upstream.hlv",
        source=str(tmp_path / "out"),
        output=str(tmp_path / "kept"),
    )
    assert (summary["seed"], summary["slow"]) == ("dataset:Warehouse:f_trips", ["sat_trip_route"])
    assert (
        len(json.loads((tmp_path / "kept" / "f_trips-upstream.json").read_text())["nodes"])
        == summary["nodeCount"]
    )
    assert "<svg" in (tmp_path / "kept" / "f_trips-upstream.svg").read_text()


@pytest.mark.parametrize(
    ("on_missing", "raised"), [("fail", AirflowFailException), ("skip", AirflowSkipException)]
)
def test_a_misspelt_seed_ends_the_gate_and_keeps_its_summary(run, bikes, on_missing, raised):
    assert run(LineageSeedCheckOperator, on_missing=on_missing)["ok"] is True
    edit(bikes / "views/f_trips-upstream.hlv", "<logicalTable>f_trips", "<logicalTable>f_tirps")
    with pytest.raises(raised, match=r"SEED_NOT_FOUND.*f_tirps"):
        run(LineageSeedCheckOperator, on_missing=on_missing)
    assert run.context["ti"].xcom_push.call_args.kwargs["value"]["views"][0]["view"] == "f_trips-upstream"
    assert run(LineageSeedCheckOperator, on_missing="warn")["ok"] is False


def test_a_failed_gates_button_opens_the_view_that_lacks_its_seed(bikes):
    edit(bikes / "views/f_trips-upstream.hlv", "<logicalTable>f_trips", "<logicalTable>f_tirps")
    gate = LineageSeedCheckOperator(task_id="gate", views=["dock-telemetry", "f_trips-upstream"])
    with pytest.raises(AirflowFailException):
        gate.execute({})
    link = gate.operator_extra_links[0].get_link(gate, ti_key=SimpleNamespace(dag_id="d"))
    assert link.endswith("view=f_trips-upstream")


def test_a_bad_argument_or_view_fails_even_a_gate_that_only_warns(run):
    with pytest.raises(AirflowFailException, match="on_missing"):
        run(LineageSeedCheckOperator, on_missing="ignore")
    with pytest.raises(AirflowFailException, match="VIEW_NOT_FOUND"):
        run(LineageSeedCheckOperator, views="nothing", on_missing="warn")


def test_the_gate_never_opens_the_ops_connection(run, connect):
    connect(ops_conn_id="missing")
    assert run(LineageSeedCheckOperator)["ok"] is True


def test_drift_follows_the_operators_own_policy(run, bikes):
    run(LineageExportOperator)
    edit(bikes / "models/bike-rules.hbv", "AS overtime_charge", "+ 1 AS overtime_charge")
    assert run(LineageDriftOperator)["blocking"] == 0
    for policy in ({"fail_on": "warning"}, {"severity": {"sql_changed": "blocking"}}):
        with pytest.raises(AirflowFailException, match="trip_charges has different SQL"):
            run(LineageDriftOperator, **policy)
    for typo in ({"fail_on": "warn"}, {"severity": {"SQL": "blocking"}}):
        with pytest.raises(AirflowFailException, match="BAD_VALUE"):
            run(LineageDriftOperator, **typo)


def test_drift_passes_its_first_run_and_then_stops_a_break(run, bikes):
    assert run(LineageDriftOperator)["warnings"][0]["code"] == "BASELINE_MISSING"
    run(LineageExportOperator)
    assert run(LineageDriftOperator)["changes"] == []
    edit(bikes / "models/bike-rules.hbv", "AS overtime_charge", "AS late_fee")
    with pytest.raises(AirflowFailException, match=r"BREAKING_DRIFT[\s\S]*trip_charges\.late_fee"):
        run(LineageDriftOperator)
    assert "f_trips" in run(LineageDriftOperator, on_blocking="warn")["changes"][0]["consumers"]
