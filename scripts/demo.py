"""The demo, in an Airflow home of its own that is made anew each time. Start it with `scripts/demo`."""

import argparse
import json
import os
import secrets
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".demo"
#: Each sample's Dag, and a column to trace.
SAMPLES = {
    "city-bikes": ("city_bikes_nightly", "f_trips.overtime_charge"),
    "coffee-roaster": ("coffee_roaster_nightly", "dw.dim_customer.email_hash"),
}
AIRFLOW = (sys.executable, "-m", "airflow")
# Without --skip-serve-logs these two would listen on every interface.
COMPONENTS = (
    ("api-server",),
    ("dag-processor",),
    ("scheduler", "--skip-serve-logs"),
    ("triggerer", "--skip-serve-logs"),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description="Runs a sample's example Dag.")
    parser.add_argument(
        "sample", nargs="?", choices=SAMPLES, default="city-bikes", help="default: city-bikes"
    )
    parser.add_argument("--ui", action="store_true", help="leave Airflow up on loopback")
    parser.add_argument("--port", type=int, help="default: 8080, or a free one if that is taken")
    arguments = parser.parse_args()
    port = arguments.port or free_port()
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    environment = airflow_environment(port)
    say("Setting up Airflow in .demo ...")
    run_quietly("migrate", (*AIRFLOW, "db", "migrate"), environment)
    dag_id, column = SAMPLES[arguments.sample]
    say(f"Running the Dag {dag_id} on fixtures/{arguments.sample} ...")
    run_quietly("dag", (*AIRFLOW, "dags", "test", dag_id), environment)
    print_findings()
    forget_alerts()
    say(f"\n$ hop-lineage trace {column}")
    command = (sys.executable, "-m", "hop_lineage_provider", "trace", column)
    subprocess.run(command, cwd=ROOT / "fixtures" / arguments.sample, env=environment, check=True)
    if arguments.ui:
        serve(dag_id, port, environment)
    else:
        say(f"\nTo see it in Airflow's Lineage tab: scripts/demo {arguments.sample} --ui")


def connection(sample: str) -> str:
    return json.dumps({"conn_type": "hop_project", "extra": {"home": str(ROOT / "fixtures" / sample)}})


def airflow_environment(port: int) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")} | {
        "PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", ""))),
        "AIRFLOW_HOME": str(HOME),
        "AIRFLOW_CONN_HOP_DEFAULT": connection("city-bikes"),
        "AIRFLOW_CONN_COFFEE_ROASTER": connection("coffee-roaster"),
        "AIRFLOW__HOP_LINEAGE__PROJECTS": "hop_default, coffee_roaster",
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_urlsafe(64),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PARALLELISM": "4",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(HOME / "passwords.json"),
    }


def run_quietly(name: str, command: tuple[str, ...], environment: dict[str, str]) -> None:
    log = HOME / f"{name}.log"
    with log.open("w") as output:
        done = subprocess.run(command, env=environment, stdout=output, stderr=output, check=False)
    if done.returncode:
        sys.exit(f"{log.read_text()[-3000:]}\nThat failed. The whole log is {log}")


def print_findings() -> None:
    found = task_results()
    views = found["gate"]["views"]
    say(f"\ngate    {', '.join(one['view'] for one in views)}: found in {views[0]['source']}")
    if drift := found.get("drift"):
        say(f"drift   {drift['blocking']} blocking changes")
    say(f"load    {found['load']}")
    say(f"export  {found['export']['eventCount']} events in {shown(found['export']['targets'][0]['target'])}")
    if view := found.get("view"):
        files = " and ".join(map(shown, view["files"]))
        say(f"view    {view['view']}: {view['nodeCount']} nodes, in {files}")
    for load in found["slow"]["slow"]:
        took, usual = load["lastMs"] / 1000, load["averageMs"] / 1000
        say(f"slow    {load['table']} took {took:.1f} s against an average of {usual:.1f} s")


def forget_alerts() -> None:
    """A load alerts once. Without this, the user's own first run would find it already reported."""
    with closing(sqlite3.connect(HOME / "airflow.db")) as database, database:
        database.execute("DELETE FROM variable WHERE key LIKE 'hop_lineage_alerts.%'")


def task_results() -> dict[str, dict]:
    """Each task's XCom, straight from the demo's own SQLite file."""
    with closing(sqlite3.connect(HOME / "airflow.db")) as database:
        rows = database.execute("SELECT task_id, value FROM xcom WHERE key = 'return_value'").fetchall()
    return {task_id: json.loads(value) for task_id, value in rows}


def serve(dag_id: str, port: int, environment: dict[str, str]) -> None:
    password = secrets.token_urlsafe(9)
    (HOME / "passwords.json").write_text(json.dumps({"admin": password}))
    say("\nStarting Airflow ...")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    processes = []
    try:
        for component in COMPONENTS:
            with (HOME / f"{component[0]}.log").open("w") as log:
                command = (*AIRFLOW, *component)
                processes.append(
                    subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
                )
        address = f"http://127.0.0.1:{port}"
        while not is_healthy(address):
            watch(processes)
        say(f"\nOpen {address}/dags/{dag_id}/plugin/hop-lineage-dag")
        if alert := task_results()["slow"]["url"]:
            say(f"The slow load: {alert}")
        say(f"Login: admin  Password: {password}\nCtrl+C stops it.")
        while True:
            watch(processes)
    except KeyboardInterrupt:
        pass
    finally:
        stop_all(processes)


def watch(processes: list[subprocess.Popen]) -> None:
    time.sleep(1)
    for process, component in zip(processes, COMPONENTS, strict=True):
        if process.poll() is not None:
            sys.exit(f"Airflow's {component[0]} ended. See {HOME / component[0]}.log")


def stop_all(processes: list[subprocess.Popen]) -> None:
    for stop in (signal.SIGTERM, signal.SIGKILL):
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, stop)
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(3)


def is_healthy(address: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"{address}/api/v2/monitor/health", timeout=5):
        return True
    return False


def free_port() -> int:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", 8080))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def shown(path: str) -> str:
    return path.replace(f"{ROOT}{os.sep}", "")


def say(text: str) -> None:
    print(text, flush=True)


if __name__ == "__main__":
    main()
