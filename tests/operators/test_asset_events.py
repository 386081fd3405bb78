"""An asset event says that its table was loaded."""

import sys
import time
from collections import defaultdict
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from airflow.sdk import AssetAlias

from hop_lineage_provider.assets import TABLES_ALIAS
from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.operators import LineageExportOperator, load_assets
from tests.support.airflow import project_connection
from tests.support.load_history import add_night, connect_bikes
from tests.support.ops_rows import Failed, Lost, sqlite_ops
from tests.support.projects import edit
from tests.support.samples import writable_copy
from tests.support.tasks import ROASTER, products_only_wave, vault_only_wave

PICKED = ["hub_member", "sat_member", "sat_trip_route", "f_trips"]


@pytest.fixture
def export(tmp_path, mocker):
    def events(started=None, **arguments):
        context = {"ti": mocker.Mock(), "outlet_events": defaultdict(mocker.Mock)}
        context["dag_run"] = SimpleNamespace(start_date=started)
        arguments = {"task_id": "export", "to": str(tmp_path / "out"), "assets": PICKED, **arguments}
        LineageExportOperator(**arguments).execute(context)
        calls = context["outlet_events"][AssetAlias(TABLES_ALIAS)].add.call_args_list
        return {call.kwargs["extra"]["name"]: call.kwargs["extra"] for call in calls}

    return events


def test_only_the_tables_of_the_wave_get_one(export, tmp_path, monkeypatch):
    ops = vault_only_wave(tmp_path)
    connect_bikes(monkeypatch, ops)
    ((name, extra),) = export().items()
    assert (name, extra["wave"], extra["rowsRead"], extra["rowsInserted"]) == (
        "hub_member",
        "partial",
        40,
        20,
    )
    # The first has two sources, so it never has a row. A link's hubs are no sources.
    assert export(assets=True).keys() == {"hub_station", "hub_member", "hub_trip"}
    assert export(wave=ops.waves[0]).keys() == set(PICKED)
    assert export(started=datetime(2026, 3, 1, tzinfo=UTC)).keys() == set(PICKED)
    assert {name: one["recorded"] for name, one in export(load_times=False).items()} == dict.fromkeys(
        PICKED, False
    )


def test_a_failed_load_gets_none_and_one_whose_row_was_lost_has_no_counts(export, tmp_path, monkeypatch):
    ops = sqlite_ops(tmp_path)
    add_night(ops)
    add_night(ops, f_trips=Failed(10), sat_trip_route=Lost(10))
    connect_bikes(monkeypatch, ops)
    counts = {name: extra["rowsRead"] for name, extra in export().items()}
    assert counts == {"hub_member": 100, "sat_member": 100, "sat_trip_route": None}


def test_unreadable_load_times_give_no_events(export, tmp_path, monkeypatch):
    (tmp_path / "broken").write_text("no database" * 100)
    connect_bikes(monkeypatch, SimpleNamespace(url=f"sqlite:///{tmp_path}/broken"))
    with pytest.raises(ServiceError, match="OPS_UNAVAILABLE"):
        export()
    assert export(on_failure="warn") == {}


def test_execution_information_decides_for_pipelines(export, tmp_path, monkeypatch):
    connection = project_connection(home=ROASTER, executions=products_only_wave(tmp_path))
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", connection)
    assert {name: one["wave"] for name, one in export(assets=True).items()} == {"dw.dim_product": "partial"}


def names(assets):
    return {asset.name.rpartition("/")[2] for asset in assets}


def test_a_load_tasks_assets_are_derived_once_for_each_edit(tmp_path, monkeypatch, mocker):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    home, file = writable_copy(ROASTER, tmp_path), "pipelines/warehouse/dim-product.hpl"
    time.sleep(0.05)  # A file that was written this instant has no stamp to go by.
    first = load_assets(file, home=home)
    assert names(first["inlets"]) == {"dim-product.hpl", "shop.products", "stage.countries"}
    assert names(first["outlets"]) == {"dw.dim_product"}
    with monkeypatch.context() as patched:
        patched.setitem(sys.modules, "hop_lineage_provider.workspace.workspace", None)
        assert load_assets(file, home=home)["outlets"] == first["outlets"]
    edit(home / file, "dim_product<", "dim_article<")
    assert names(load_assets(file, home=home)["outlets"]) == {"dw.dim_article"}


def test_a_missing_project_does_not_break_the_dag(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    assert load_assets("a.hwf", home=tmp_path / "absent")["outlets"] == []
    assert "PROJECT_NOT_FOUND" in caplog.text
