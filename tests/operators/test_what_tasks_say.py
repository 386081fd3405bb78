"""A task's log, XCom and button lead to what it found."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.operators import (
    LineageExportOperator,
    LineageSeedCheckOperator,
    SlowLoadAlertOperator,
)
from hop_lineage_provider.operators.links import LineageLink
from hop_lineage_provider.sensors import LineageSeedSensor, UpstreamFreshnessSensor
from tests.support.load_history import connect_bikes
from tests.support.projects import edit
from tests.support.samples import CITY_BIKES, writable_copy

TRACEBACK = "::group::Python traceback"


@pytest.fixture
def logged(monkeypatch):
    lines = []

    def note(message, *values):
        lines.append(message % values)

    log = SimpleNamespace(info=note, warning=note, error=note)
    monkeypatch.setattr("hop_lineage_provider.operators.base._log", log)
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


@pytest.fixture
def misspelt_view(tmp_path, monkeypatch):
    home = writable_copy(CITY_BIKES, tmp_path)
    view = next(home.rglob("f_trips-upstream.hlv"))
    edit(view, ">f_trips<", ">f_trip<")
    connect_bikes(monkeypatch, home=str(home))
    return view


def test_a_failed_gate_shows_only_the_cause_the_views_file_and_the_remedy(misspelt_view, logged):
    with pytest.raises(AirflowFailException, match=r"(?s)^SEED_NOT_FOUND: View f_trips-upstream: .*Remedy"):
        LineageSeedCheckOperator(task_id="gate", source="models").execute({})
    assert "::group::Seeds found: 4 of 5" in logged
    cause, file, _near_matches, remedy, rest = logged[logged.index("::endgroup::") + 1 :]
    assert cause.startswith("SEED_NOT_FOUND: View f_trips-upstream: The table DM/trips/f_trip is not in")
    assert (file, rest) == (f"View file: {misspelt_view}", TRACEBACK)
    assert remedy.startswith("Remedy: Restore the table")


@pytest.mark.parametrize(
    ("task", "code"),
    [
        (lambda: LineageExportOperator(task_id="input"), "NO_TARGET"),
        (lambda: SlowLoadAlertOperator(task_id="service", wave="unknown"), "OPS_NO_RUNS"),
        (lambda: LineageSeedSensor(task_id="timeout", source="models", timeout=0), "SEED_NOT_FOUND"),
        (
            lambda: UpstreamFreshnessSensor(task_id="s", view="f_trips-upstream", since="2026-01-01"),
            "SEED_NOT_FOUND",
        ),
    ],
)
def test_any_failure_is_logged_once_and_its_traceback_is_folded(misspelt_view, logged, task, code):
    with pytest.raises((AirflowFailException, ServiceError), match=code) as raised:
        task().execute({})
    lines = [*str(raised.value).splitlines(), TRACEBACK]
    assert (logged[-len(lines) :], logged.count(TRACEBACK)) == (lines, 1)


@pytest.mark.parametrize("on_missing", ["warn", "skip"])
def test_a_gate_that_does_not_fail_leaves_no_group_open(misspelt_view, logged, on_missing):
    with suppress(AirflowSkipException):
        LineageSeedCheckOperator(task_id="gate", source="models", on_missing=on_missing).execute({})
    assert f"View file: {misspelt_view}" in logged
    assert TRACEBACK not in logged


def test_the_export_logs_where_it_published(tmp_path, monkeypatch, logged):
    connect_bikes(monkeypatch, published=str(tmp_path))
    assert LineageExportOperator(task_id="export").execute({})["published"] == str(tmp_path)
    assert f"Published to {tmp_path}" in logged
