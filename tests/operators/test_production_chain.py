"""The example chain, the alert's Variable and the deferred sensor on a live Airflow.

Hop is not installable here, so `hop-run.sh` is a script that waits while the test writes the OPS rows.
"""

import email
import email.policy
import re
import socketserver
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from hop_lineage_provider.core.wave_id import wave_id
from tests.support.airflow import DagRun
from tests.support.load_history import BATCHES, add_night
from tests.support.ops_rows import Failed, sqlite_ops
from tests.support.samples import CITY_BIKES, ROOT

pytestmark = pytest.mark.live

HOP_RUN = """#!/bin/sh
cd "$HOP_HOME"
echo "$@" > draft && mv draft arguments
while [ ! -f status ]; do sleep 0.1; done
status=$(cat status)
rm arguments status
exit $status
"""
OTHER_DAGS = """
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG

from hop_lineage_provider.operators import SlowLoadAlertOperator
from hop_lineage_provider.sensors import UpstreamFreshnessSensor

with DAG("alert"):
    mail = SmtpNotifier(to="ops@example.test", subject="{{ alert.subject }}", html_content="{{ alert.html }}")
    SlowLoadAlertOperator(task_id="slow", hop_conn_id="bikes", notifier=mail)

with DAG("wait"):
    UpstreamFreshnessSensor(
        task_id="fresh",
        view="f_trips-upstream",
        since="{{ dag_run.run_after }}",
        deferrable=True,
        poke_interval=1,
    )
"""


class MailSink(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"QUIT"):
                self.wfile.write(b"221 bye\r\n")
                return
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(email.message_from_bytes(content, policy=email.policy.default))
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture(scope="module")
def site(airflow):
    folder = Path(airflow.env["HOP_HOME"])
    (folder / "hop-run.sh").write_text(HOP_RUN)
    (folder / "hop-run.sh").chmod(0o755)
    ops = sqlite_ops(folder)
    add_night(ops, at=datetime.now(UTC) - timedelta(days=1), **quick())
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), MailSink) as smtp:
        smtp.mails = []
        threading.Thread(target=smtp.serve_forever, daemon=True).start()
        plain = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.test"}
        airflow.store_connection("smtp_default", "smtp", plain, host="127.0.0.1", port=smtp.server_address[1])
        # Stored, not in the environment, so that the triggerer has to ask Airflow for it.
        airflow.store_connection("ops", "sqlite", host=str(folder / "ops.sqlite"))
        airflow.store_project("bikes", home=CITY_BIKES)
        airflow.store_project("hop_default", home=CITY_BIKES, ops_conn_id="ops")
        # A scheduled run would come between those of the tests, so the Dag as shipped is only parsed.
        chain = (ROOT / "dags" / "production_chain.py").read_text()
        unscheduled, schedules = re.subn(r'schedule="[^"]+"', "schedule=None", chain)
        assert schedules == 1
        shipped = chain.replace('DAG("production_chain"', 'DAG("as_shipped"')
        airflow.add_dags({"chain.py": unscheduled, "shipped.py": shipped, "others.py": OTHER_DAGS})
        airflow.wait_for_dag("as_shipped")
        yield SimpleNamespace(airflow=airflow, ops=ops, folder=folder, mails=smtp.mails)
        smtp.shutdown()


def quick(**durations):
    return {table: 10 for _, tables in BATCHES for table in tables} | durations


def load_now(ops, wave, **durations):
    ops.next_wave(wave)
    for model, tables in BATCHES:
        ops.clock = datetime.now(UTC)
        batch = {table: quick(**durations)[table] for table in tables}
        ops.run(model, batch)
        time.sleep(sum(batch.values()) / 1000)


def run_chain(site, logical_date, *, status=0, overwrite_with=None, **durations):
    airflow, arguments = site.airflow, site.folder / "arguments"
    airflow.wait_for_dag("production_chain")
    airflow.rest("PATCH", "dags/production_chain", json={"is_paused": False})
    started = airflow.rest("POST", "dags/production_chain/dagRuns", json={"logical_date": logical_date})
    run = DagRun(airflow, "production_chain", started["dag_run_id"])
    airflow.wait_for(lambda: arguments.exists() or run.state == "failed", "the load to start")
    assert arguments.exists(), run.log("gate_models") + run.log("load")
    offered = arguments.read_text().split("DV_WORKFLOW_EXECUTION_ID=")[1].strip()
    load_now(site.ops, overwrite_with or offered, **durations)
    (site.folder / "draft").write_text(str(status))
    (site.folder / "draft").rename(site.folder / "status")
    return run.wait(), offered


def test_two_runs_over_one_slow_load_notify_once(site):
    site.mails.clear()
    first = site.airflow.run("alert")
    assert first.states() == {"slow": "failed"}
    assert "SLOW_LOAD" in first.log("slow")
    second = site.airflow.run("alert")
    assert second.states() == {"slow": "success"}, second.log("slow")
    assert second.xcom("slow")["alreadyReported"] == ["sat_trip_route"]

    first.clear("slow")
    site.airflow.wait_for(lambda: first.tries("slow") == 2 and first.state == "failed", "the cleared task")
    (mail,) = site.mails
    assert mail["subject"] == "Slow load in bikes (city-bikes): sat_trip_route"
    assert f'href="{site.airflow.url}/plugin/' in mail.get_body().get_content()


def test_the_chain_finds_its_wave_by_the_id_that_it_gave_hop(site):
    site.mails.clear()
    run, offered = run_chain(site, None, sat_member=1200)
    assert set(run.states().values()) == {"success"}, run.states()
    assert offered == wave_id(run.dag_id, run.run_id, "load", -1, 1)
    assert (run.xcom("alert")["wave"], run.xcom("runs")["waves"]) == (offered, [offered])
    assert (site.folder / "reports" / f"wave-{offered}.html").is_file()
    assert [mail["subject"].split()[-1] for mail in site.mails] == ["sat_member"]


def test_a_failed_load_stays_red_and_is_reported_though_hop_overwrote_the_id(site):
    run, _ = run_chain(site, "2026-01-01T00:00:00Z", status=1, overwrite_with="hop-s-own", f_trips=Failed(10))
    states = run.states()
    assert (run.state, states["report"], states["runs"]) == ("failed", "success", "success"), run.log(
        "report"
    )
    report = run.xcom("report")
    assert (report["executionId"], report["success"], report["failed"]) == ("hop-s-own", False, ["f_trips"])

    # A later wave does not confuse the task when it is run again.
    load_now(site.ops, "later")
    run.clear("report")
    site.airflow.wait_for(lambda: run.tries("report") == 2 and run.state == "failed", "the cleared task")
    assert run.xcom("report")["executionId"] == "hop-s-own", run.log("report")


def test_the_sensor_waits_in_the_triggerer(site):
    run = site.airflow.trigger("wait")
    site.airflow.wait_for(lambda: run.states()["fresh"] in ("deferred", "failed"), "the sensor to defer")
    assert "Waiting for" in run.log("fresh")
    site.ops.next_wave(at=datetime.now(UTC))
    for model in ("bv/bike-rules", "dm/shared-dimensions"):
        site.ops.run(model, {"another": 1})
    load_now(site.ops, "awaited")
    assert run.wait().states() == {"fresh": "success"}, run.log("fresh")
    assert run.xcom("fresh")["loaded"] == 6
