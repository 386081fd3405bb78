"""A task's log, XCom and button lead to what it found."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowFailException

from hop_lineage_provider.operators import (
    LineageExportOperator,
    LineageSeedCheckOperator,
    SlowLoadAlertOperator,
)
from hop_lineage_provider.operators.links import LineageLink
from tests.support.load_history import connect_bikes
from tests.support.projects import edit
from tests.support.samples import CITY_BIKES, writable_copy


@pytest.fixture
def logged(monkeypatch):
    lines = []

    def note(message, *values):
        lines.append(message % values)

    log = SimpleNamespace(info=note, warning=note, log=lambda _level, *rest: note(*rest))
    for kind in (LineageExportOperator, LineageSeedCheckOperator, SlowLoadAlertOperator):
        monkeypatch.setattr(kind, "log", log)
    return lines


@pytest.mark.parametrize("on_slow", ["warn", "fail"])
def test_the_alerts_link_needs_no_notifier_and_survives_a_second_try(tmp_path, monkeypatch, logged, on_slow):
    connect_bikes(monkeypatch)
    for _ in range(2):
        logged.clear()
        found = {}
        task = SimpleNamespace(xcom_push=lambda key, value, found=found: found.update(value))
        alert = SlowLoadAlertOperator(task_id="slow", on_slow=on_slow, state=str(tmp_path))
        with suppress(AirflowFailException):
            found.update(alert.execute({"run_id": "one", "ti": task}))
        assert "table=sat_trip_route" in found["url"]
        assert found["slow"][0]["url"] == found["url"]
        assert f"  {found['url']}" in "\n".join(logged).splitlines()
        button = LineageLink().get_link(alert, ti_key=SimpleNamespace(dag_id="d"))
        assert found["url"].endswith(f"/{button}")


def test_a_failed_gate_logs_the_views_file_and_the_remedy(tmp_path, monkeypatch, logged):
    home = writable_copy(CITY_BIKES, tmp_path)
    view = next(home.rglob("f_trips-upstream.hlv"))
    edit(view, ">f_trips<", ">f_trip<")
    connect_bikes(monkeypatch, home=str(home))
    with pytest.raises(AirflowFailException, match="SEED_NOT_FOUND"):
        LineageSeedCheckOperator(task_id="gate", views="f_trips-upstream", source="models").execute({})
    assert f"View file: {view}" in logged
    assert logged[-1].startswith("Remedy: Restore the table")


def test_the_export_logs_where_it_published(tmp_path, monkeypatch, logged):
    connect_bikes(monkeypatch, published=str(tmp_path))
    assert LineageExportOperator(task_id="export").execute({})["published"] == str(tmp_path)
    assert f"Published to {tmp_path}" in logged
