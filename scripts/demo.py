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
DAG_ID = "city_bikes_nightly"
AIRFLOW = (sys.executable, "-m", "airflow")
# Without --skip-serve-logs these two would listen on every interface.
COMPONENTS = (
    ("api-server",),
    ("dag-processor",),
    ("scheduler", "--skip-serve-logs"),
    ("triggerer", "--skip-serve-logs"),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description="Runs the example Dag on the sample.")
    parser.add_argument("--ui", action="store_true", help="leave Airflow up on loopback")
    parser.add_argument("--port", type=int, help="default: 8080, or a free one if that is taken")
    arguments = parser.parse_args()
    port = arguments.port or free_port()
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    environment = airflow_environment(port)
    say("Setting up Airflow in .demo ...")
    run_quietly("migrate", (*AIRFLOW, "db", "migrate"), environment)
    say(f"Running the Dag {DAG_ID} on fixtures/city-bikes ...")
    run_quietly("dag", (*AIRFLOW, "dags", "test", DAG_ID), environment)
    print_findings(environment)
    if arguments.ui:
        serve(port, environment)
    else:
        say("\nTo see it in Airflow's Lineage tab: scripts/demo --ui")


def airflow_environment(port: int) -> dict[str, str]:
    project = {"home": str(ROOT / "fixtures" / "city-bikes")}
    return {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")} | {
        "PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", ""))),
        "AIRFLOW_HOME": str(HOME),
        "AIRFLOW_CONN_HOP_DEFAULT": json.dumps({"conn_type": "hop_project", "extra": project}),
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


def print_findings(environment: dict[str, str]) -> None:
    found = task_results()
    say(f"\ngate    {len(found['gate']['views'])} views resolve in {found['gate']['views'][0]['source']}")
    say(f"drift   {found['drift']['blocking']} blocking changes")
    say(f"export  {found['export']['eventCount']} events in {shown(found['export']['targets'][0]['target'])}")
    view = found["view"]
    say(f"view    {view['view']}: {view['nodeCount']} nodes, in {' and '.join(map(shown, view['files']))}")
    for load in found["slow"]["slow"]:
        took, usual = load["lastMs"] / 1000, load["averageMs"] / 1000
        say(f"slow    {load['table']} took {took:.0f} s against an average of {usual:.0f} s")
    say("\n$ hop-lineage trace f_trips.overtime_charge")
    command = (sys.executable, "-m", "hop_lineage_provider", "trace", "f_trips.overtime_charge")
    subprocess.run(command, cwd=ROOT / "fixtures" / "city-bikes", env=environment, check=True)


def task_results() -> dict[str, dict]:
    """Each task's XCom, straight from the demo's own SQLite file."""
    with closing(sqlite3.connect(HOME / "airflow.db")) as database:
        rows = database.execute("SELECT task_id, value FROM xcom WHERE key = 'return_value'").fetchall()
    return {task_id: json.loads(value) for task_id, value in rows}


def serve(port: int, environment: dict[str, str]) -> None:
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
        say(f"\nOpen {address}/dags/{DAG_ID}/plugin/hop-lineage-dag")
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
