"""The export's faults and assets, and the test of backends."""

from collections import defaultdict

import pytest
from airflow.sdk import AssetAlias
from airflow.sdk.exceptions import AirflowFailException

from hop_lineage_provider.assets import TABLES_ALIAS
from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.operators import LineageBackendTestOperator, LineageExportOperator
from tests.support.airflow import project_connection
from tests.support.exports import add_backend
from tests.support.hand_written import chain, copying
from tests.support.http_server import serving
from tests.support.marquez import StandInMarquez
from tests.support.projects import SmallProject, business_table


@pytest.fixture
def small(tmp_path, monkeypatch):
    project = SmallProject(tmp_path)
    project.model("rules.hbv", business_table("report", "select name from sat_person"))
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(home=project.home))
    return project


@pytest.fixture
def context(mocker):
    return {"ti": mocker.Mock(), "outlet_events": defaultdict(mocker.Mock)}


@pytest.fixture
def refusing(small):
    with serving(lambda _: (422, {"errors": ["no"]})) as server:
        yield add_backend(small.home, "Refusing", "MARQUEZ", enabled=True, baseUrl=server.url)


def announced(context, alias=TABLES_ALIAS):
    return sorted(call.args[0].uri for call in context["outlet_events"][AssetAlias(alias)].add.call_args_list)


def test_a_failed_target_fails_the_task_with_its_retries_or_warns(refusing, context, tmp_path, caplog):
    arguments = {"task_id": "export", "to": [refusing, str(tmp_path / "out")], "assets": True}
    with pytest.raises(ServiceError, match="EXPORT_FAILED"):
        LineageExportOperator(**arguments).execute(context)
    pushed = context["ti"].xcom_push.call_args.kwargs["value"]
    assert ([one["delivered"] for one in pushed["targets"]], announced(context)) == ([0, 3], [])

    summary = LineageExportOperator(**arguments, on_failure="warn").execute(context)
    assert (summary["targets"], summary["assetEvents"]) == (pushed["targets"], 3)
    assert "EXPORT_FAILED" in caplog.text


@pytest.mark.parametrize(
    ("assets", "tables"),
    [
        (True, ["hub_person", "report", "sat_person"]),
        ("BV", ["report"]),
        (["BV/rules", "hub_person"], ["hub_person", "report"]),
    ],
)
def test_asset_events_are_emitted_for_the_chosen_tables(small, context, tmp_path, assets, tables):
    task = LineageExportOperator(
        task_id="export", to=str(tmp_path / "out"), assets=assets, outlets=[AssetAlias("mine")]
    )
    task.execute(context)
    assert announced(context, "mine") == [f"hop://tables/DW/{table}" for table in tables]


def test_a_pipelines_tables_are_assets_if_they_are_asked_for_or_there_are_no_models(
    small, mocker, tmp_path, monkeypatch
):
    def tables(assets):
        context = {"ti": mocker.Mock(), "outlet_events": defaultdict(mocker.Mock)}
        LineageExportOperator(task_id="export", to=str(tmp_path / "out"), assets=assets).execute(context)
        return [uri.rpartition("/")[2] for uri in announced(context)]

    copying(small.home, "mail", "SELECT city FROM sat_person", "mailing")
    assert tables(True) == ["hub_person", "report", "sat_person"]
    assert tables("PIPELINE") == tables("mailing") == tables("pipeline/mail") == ["mailing"]
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(home=chain(tmp_path)))
    assert tables(True) == ["report", "staged"]
    chosen = project_connection(home=chain(tmp_path), pipelines="stage.hpl")
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", chosen)
    assert tables(True) == ["staged"]


def test_a_misspelt_asset_fails_and_a_dry_run_emits_none(small, context, tmp_path):
    arguments = {"task_id": "export", "to": str(tmp_path / "out")}
    with pytest.raises(AirflowFailException, match="assets names reprot"):
        LineageExportOperator(**arguments, assets=["reprot"]).execute(context)
    assert LineageExportOperator(**arguments, assets=True, dry_run=True).execute(context)["dryRun"]
    assert announced(context) == []


def test_every_enabled_backend_is_tested_whatever_became_of_the_others(small, refusing, context):
    with serving(StandInMarquez()) as server:
        add_backend(small.home, "Well", "MARQUEZ", enabled=True, baseUrl=server.url)
        add_backend(small.home, "Unused", "MARQUEZ", baseUrl="${UNSET}")
        summary = LineageBackendTestOperator(task_id="test", on_failure="warn").execute(context)
        assert [(one["name"], one["ok"]) for one in summary["backends"]] == [
            ("Refusing", False),
            ("Well", True),
        ]
        with pytest.raises(ServiceError, match="Refusing: BACKEND_REFUSED"):
            LineageBackendTestOperator(task_id="test").execute(context)
        with pytest.raises(AirflowFailException, match="UNRESOLVED_VARIABLE"):
            LineageBackendTestOperator(task_id="test", backends=["Unused", "Well"]).execute(context)
