import json
import shutil
from urllib.parse import parse_qsl, urlsplit

import pytest
from airflow.sdk import BaseNotifier
from airflow.sdk.exceptions import AirflowFailException

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.operators import SlowLoadAlertOperator
from tests.support.load_history import add_night, connect_bikes
from tests.support.ops_rows import Lost, sqlite_ops
from tests.support.samples import RETAIL, ROOT, needs_retail


class Inbox(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, down=False):
        super().__init__()
        self.text = "{{ alert.text }}"
        self.down = down
        self.messages = []

    def notify(self, context):
        if self.down:
            raise ConnectionError("https://chat.test/hooks/secret-token")
        self.messages.append(self.text)


@pytest.fixture
def ops(tmp_path, monkeypatch):
    ops = sqlite_ops(tmp_path)
    connect_bikes(monkeypatch, ops)
    return ops


@pytest.fixture
def slow_night(ops):
    add_night(ops)
    return add_night(ops, sat_member=60_000)


@pytest.fixture
def check(tmp_path):
    def execute(run_id="run-1", **arguments):
        arguments = {"state": str(tmp_path / "state"), **arguments}
        return SlowLoadAlertOperator(task_id="slow", **arguments).execute({"run_id": run_id})

    return execute


def tables(summary):
    return [load["table"] for load in summary["slow"]]


def test_the_message_has_cause_impact_and_a_link(monkeypatch, check):
    connect_bikes(monkeypatch, environment_files="environments/prod.json")
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://airflow.test/team/")
    inbox = Inbox()
    summary = check(notifier=inbox, on_slow="warn")
    (text,) = inbox.messages
    for expected in (
        "hop_default (city-bikes, prod)",
        "sat_trip_route (dv/bike-vault) took 6m 52.0s, 10.8 times its mean of 38.2s",
        "2,914,380 read (usually 61,610",
        "Slowest step: write_sat_trip_route",
        "Marts downstream: d_trip_flags, f_trips.",
    ):
        assert expected in text
    link = text.split()[-1]
    assert link.startswith("https://airflow.test/team/plugin/")
    assert (
        dict(parse_qsl(urlsplit(link).query)).items()
        >= {"table": "sat_trip_route", "wave": summary["wave"]}.items()
    )


def test_a_load_alerts_once_and_a_retry_keeps_its_verdict(ops, slow_night, check):
    inbox = Inbox()
    for _ in range(2):
        with pytest.raises(AirflowFailException, match="SLOW_LOAD: sat_member"):
            check(notifier=inbox)
    assert check("run-2", notifier=inbox)["alreadyReported"] == ["sat_member"]
    add_night(ops)
    assert check("run-3", notifier=inbox)["alreadyReported"] == []
    with pytest.raises(AirflowFailException, match="sat_member"):
        check("run-1", notifier=inbox)
    assert len(inbox.messages) == 1

    add_night(ops, f_trips=90_000)
    assert tables(check("run-4", notifier=inbox, on_slow="warn")) == ["f_trips"]
    assert "f_trips (dm/trips)" in inbox.messages[1]


def test_a_load_that_was_run_again_gets_a_new_verdict(ops, slow_night, check):
    assert tables(check(wave=slow_night, on_slow="warn")) == ["sat_member"]
    assert tables(check(wave=add_night(ops))) == []


def test_an_undelivered_message_is_sent_later_to_those_who_missed_it(ops, slow_night, check):
    chat, mail = Inbox(down=True), Inbox()
    with pytest.raises(ServiceError, match=r"(?s)ALERT_NOT_DELIVERED.*sat_member") as caught:
        check(notifier=[chat, mail], on_slow="warn")
    assert "secret-token" not in str(caught.value)
    chat.down = False
    add_night(ops)
    for run_id in ("run-2", "run-3"):
        assert tables(check(run_id, notifier=[chat, mail])) == []
    assert len(chat.messages) == 1
    assert chat.messages == mail.messages


def test_a_slow_batch_names_the_table_without_a_row(ops, check):
    add_night(ops)
    add_night(ops, sat_trip_route=Lost(600_000))
    inbox = Inbox()
    assert check(notifier=inbox, on_slow="warn")["slow"][0]["wholeBatch"]
    assert "Likely cause: sat_trip_route" in inbox.messages[0]
    assert "f_trips" in inbox.messages[0]


def test_loads_under_a_second_are_only_logged(ops, check, mocker):
    add_night(ops, f_trips=100)
    add_night(ops, f_trips=900)
    log = mocker.patch.object(SlowLoadAlertOperator, "log")
    assert tables(check()) == []
    assert "Under the minimum duration: f_trips" in str(log.info.call_args_list)
    assert tables(check(min_duration=0, on_slow="warn")) == ["f_trips"]


@pytest.mark.parametrize(
    ("arguments", "slow"),
    [
        ({"group": "bikes"}, True),
        ({"model": "bike-vault"}, True),
        ({"model": "models/bike-vault.hdv"}, True),
        ({"model": "dm/trips"}, False),
        ({"view": "f_trips-upstream"}, True),
        ({"wave": "wave-1"}, False),
        ({"factor": 6}, False),
        ({"min_samples": 2}, False),
        ({"limits": {"sat_member": 60}}, False),
    ],
)
def test_scopes_and_options(slow_night, check, arguments, slow):
    assert bool(tables(check(on_slow="warn", **arguments))) is slow


@pytest.mark.parametrize(
    "arguments",
    [
        {"on_slow": "ignore"},
        {"model": "typo"},
        {"view": "typo"},
        {"model": "trips", "view": "f_trips-upstream"},
        {"wave": "None"},
        {"wave": "wave-1", "load_task": "load"},
        {"workflow": "nightly"},
        {"notifier": "#alerts"},
    ],
)
def test_bad_arguments_fail_without_retries(ops, check, arguments):
    add_night(ops)
    with pytest.raises(AirflowFailException):
        check(**arguments)


def test_no_rows_and_no_database_fail_even_a_task_that_only_warns(ops, tmp_path, check):
    add_night(ops)
    with pytest.raises(ServiceError, match="OPS_NO_RUNS"):
        check(on_slow="warn", wave="never-ran")
    (tmp_path / "ops.sqlite").unlink()
    with pytest.raises(ServiceError, match="OPS_UNAVAILABLE"):
        check(on_slow="warn")


@pytest.mark.parametrize("content", ['{"mine": 1}', "[", '{"version": 2, "alerts": []}'])
def test_a_state_that_cannot_be_read_is_kept_and_holds_no_alert_back(slow_night, tmp_path, check, content):
    file, inbox = tmp_path / "state.json", Inbox()
    file.write_text(content)
    summary = check(state=str(file), notifier=inbox, on_slow="warn")
    assert [warning["code"] for warning in summary["warnings"]] == ["ALERT_STATE_UNAVAILABLE"]
    assert (len(inbox.messages), file.read_text()) == (1, content)


def test_state_at_a_uri(slow_night, tmp_path, check):
    inbox = Inbox()
    for run_id in ("run-1", "run-2"):
        check(run_id, state=f"memory://{tmp_path.name}/alerts", notifier=inbox, on_slow="warn")
    assert len(inbox.messages) == 1


def test_version_1_of_the_state_opens_and_old_entries_go(slow_night, tmp_path, check):
    def entry(run_id):
        load = {"layer": "DV", "model": "bike-vault", "tables": ["sat_member"], "run_id": run_id}
        load |= {"finished_at": "2020-01-01T00:00:00+00:00", "last_ms": 9, "baseline": "mean", "samples": 1}
        return {
            "load": load,
            "owner": "x",
            "lastSeen": "2020-01-01T00:00:00+00:00",
            "deliveredTo": [],
            "settled": True,
        }

    file = tmp_path / "state.json"
    file.write_text(json.dumps({"version": 1, "alerts": [entry("long-ago"), entry("run-00007")]}))
    assert check(state=str(file))["alreadyReported"] == ["sat_member"]
    assert len(json.loads(file.read_text())["alerts"]) == 1


@needs_retail
def test_the_real_waves_replayed_one_by_one(ops, monkeypatch, check):
    connect_bikes(monkeypatch, ops, home=str(RETAIL))
    inbox, alerts = Inbox(), {}
    for number in range(1, 10):
        ops.add_real_waves(number)
        alerts |= dict.fromkeys(tables(check(f"run-{number}", notifier=inbox, on_slow="warn")), number)
    assert (alerts, len(inbox.messages)) == ({"d_date": 2, "customer_360_bv": 9}, 2)


def test_a_stored_state_of_version_1_still_delivers_its_message(ops, tmp_path, check):
    """A Variable holds the same text as a file."""
    add_night(ops)
    state = shutil.copy(ROOT / "tests" / "stored" / "alert-state-1.json", tmp_path)
    inbox = Inbox()
    assert check(state=state, notifier=inbox)["warnings"] == []
    (text,) = inbox.messages
    for expected in ("6m 52.0s", "usually 61,610", "sort_sat_trip_route", "f_trips", "https://airflow.test/"):
        assert expected in text
