"""A real Airflow on free loopback ports, gone afterwards.

It takes 20 to 60 s to start, so the tests share one, the `airflow` fixture. Each module brings its own Dags,
under ids of its own, and stores the connections that they use:

    airflow.add_dags([ROOT / "dags" / "a.py"])
    airflow.store_project("hop_default", home=CITY_BIKES)
    run = airflow.run("a", conf={...})
    assert run.states() == {"gate": "success"}, run.log("gate")
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.support.databases import free_port

PASSWORD = "a-test-password"
#: The simple auth manager's logins. Each is named after its role.
USERS = ("admin", "viewer")
FAB = {"AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"}
_PATIENCE_SECONDS = 600


def project_connection(**extra):
    """The value of `AIRFLOW_CONN_<ID>` for a Hop project."""
    return json.dumps({"conn_type": "hop_project", "extra": extra}, default=str)


@dataclass(frozen=True)
class ApiServer:
    #: With its sub-path, and without a closing slash.
    url: str

    def token(self, user="admin"):
        login = {"username": user, "password": PASSWORD}
        reply = httpx.post(f"{self.url}/auth/token", json=login, timeout=180, trust_env=False)
        return reply.raise_for_status().json()["access_token"]

    def client(self, user="admin"):
        """An HTTP client, logged in unless `user` is None."""
        headers = {"Authorization": f"Bearer {self.token(user)}"} if user else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=180, trust_env=False)


@dataclass(frozen=True)
class DagRun:
    airflow: "LiveAirflow"
    dag_id: str
    run_id: str

    @property
    def path(self):
        return f"dags/{self.dag_id}/dagRuns/{quote(self.run_id, safe='')}"

    @property
    def state(self):
        return self.airflow.rest("GET", self.path)["state"]

    def wait(self):
        self.airflow.wait_for(lambda: self.state in ("success", "failed"), f"{self.dag_id} to end")
        return self

    def task_instances(self):
        return self.airflow.rest("GET", f"{self.path}/taskInstances")["task_instances"]

    def states(self):
        """By task id; a mapped task is `id[index]`."""
        return {
            each["task_id"] + (f"[{each['map_index']}]" if each["map_index"] >= 0 else ""): each["state"]
            for each in self.task_instances()
        }

    def tries(self, task_id):
        return max(each["try_number"] for each in self.task_instances() if each["task_id"] == task_id)

    def xcom(self, task_id, key="return_value", map_index=-1):
        path = f"{self.path}/taskInstances/{task_id}/xcomEntries/{key}"
        return self.airflow.rest("GET", path, params={"map_index": map_index, "stringify": False})["value"]

    def log(self, task_id):
        """Every try of the task, as the JSON lines that Airflow wrote."""
        folder = self.airflow.home / "logs" / f"dag_id={self.dag_id}" / f"run_id={self.run_id}"
        return "".join(file.read_text() for file in sorted((folder / f"task_id={task_id}").rglob("*.log")))

    def clear(self, *task_ids):
        body = {"dry_run": False, "only_failed": False, "dag_run_id": self.run_id, "task_ids": task_ids}
        self.airflow.rest("POST", f"dags/{self.dag_id}/clearTaskInstances", json=body)
        return self


class LiveAirflow:
    def __init__(self, home, env, stack):
        self.home = home
        self._stack = stack
        self._processes = {}
        self._port = free_port()
        self.env = _environment(home, self._port) | {name: str(value) for name, value in env.items()}
        self.server = ApiServer(f"http://127.0.0.1:{self._port}")
        self.url = self.server.url

    def start(self, components):
        self.command("db", "migrate")
        self._spawn(f"api-server-{self._port}", ["api-server"], {})
        for component in components:
            # Their log servers would listen on every interface.
            quiet = [] if component == "dag-processor" else ["--skip-serve-logs"]
            self._spawn(component, [component, *quiet], {})
        self._wait_until_healthy(self.server)
        self._client = self._stack.enter_context(self.server.client())

    def add_dags(self, dags):
        """`dags` is a list of files to copy, or a mapping of file name to source text."""
        sources = dags if isinstance(dags, dict) else {file.name: file.read_text() for file in dags}
        for name, source in sources.items():
            # The Dag processor must not see half a file.
            (self.home / "draft").write_text(source)
            (self.home / "draft").replace(self.home / "dags" / name)

    def store_connection(self, conn_id, conn_type, extra=None, **fields):
        """Adds the connection to Airflow's database, in place of any with that id."""
        self._client.delete(f"/api/v2/connections/{conn_id}")
        extra = json.dumps(extra, default=str) if extra else None
        body = {"connection_id": conn_id, "conn_type": conn_type, "extra": extra, **fields}
        self.rest("POST", "connections", json=body)

    def store_project(self, conn_id, **extra):
        self.store_connection(conn_id, "hop_project", extra)

    def add_api_server(self, env=None, sub_path=""):
        """Another API server on the same database, as on a machine with settings of its own."""
        port = free_port()
        server = ApiServer(f"http://127.0.0.1:{port}{sub_path}")
        address = {"AIRFLOW__API__PORT": str(port), "AIRFLOW__API__BASE_URL": server.url}
        self._spawn(f"api-server-{port}", ["api-server"], address | (env or {}))
        self._wait_until_healthy(server)
        return server

    def command(self, *arguments, env=None):
        """Runs `airflow ...` and gives its output."""
        done = subprocess.run(
            [sys.executable, "-m", "airflow", *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=self.home,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def rest(self, method, path, **options):
        """Calls the REST API as admin; `path` follows `/api/v2/`."""
        for _ in range(5):
            reply = self._client.request(method, f"/api/v2/{path}", **options)
            # SQLite refuses a write while the scheduler holds the database.
            if not (reply.status_code == 500 and "Database error" in reply.text):
                break
            time.sleep(1)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def wait_for_dag(self, dag_id):
        def parsed():
            if self._client.get(f"/api/v2/dags/{dag_id}/tasks").is_success:
                return True
            errors = self.rest("GET", "importErrors")["import_errors"]
            assert not errors, errors
            return False

        self.wait_for(parsed, f"{dag_id} to be parsed")

    def trigger(self, dag_id, conf=None):
        self.wait_for_dag(dag_id)
        self.rest("PATCH", f"dags/{dag_id}", json={"is_paused": False})
        body = {"logical_date": None, "conf": conf or {}}
        return DagRun(self, dag_id, self.rest("POST", f"dags/{dag_id}/dagRuns", json=body)["dag_run_id"])

    def run(self, dag_id, conf=None):
        """Triggers the Dag and waits until the run has succeeded or failed."""
        return self.trigger(dag_id, conf).wait()

    def wait_for(self, condition, what):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            for name, process in self._processes.items():
                assert process.poll() is None, f"{name} ended:\n{self._output_of(name)}"
            assert time.monotonic() < deadline, f"Gave up waiting for {what}; see the logs in {self.home}"
            time.sleep(0.5)

    def _wait_until_healthy(self, server):
        def healthy():
            with suppress(httpx.TransportError):
                return httpx.get(f"{server.url}/api/v2/monitor/health", trust_env=False).is_success
            return False

        self.wait_for(healthy, "the API server")

    def _output_of(self, name):
        return (self.home / f"{name}.log").read_text()[-4000:]

    def _spawn(self, name, arguments, env):
        with (self.home / f"{name}.log").open("w") as output:
            self._processes[name] = process = subprocess.Popen(
                [sys.executable, "-m", "airflow", *arguments],
                env=self.env | env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._stack.callback(_stop, process)


@contextmanager
def live_airflow(home, dags=(), env=None, *, triggerer=True):
    """Starts the API server, the scheduler, the Dag processor and the triggerer."""
    home = Path(home)
    (home / "dags").mkdir(parents=True, exist_ok=True)
    (home / "passwords.json").write_text(json.dumps(dict.fromkeys(USERS, PASSWORD)))
    with ExitStack() as stack:
        airflow = LiveAirflow(home, env or {}, stack)
        airflow.add_dags(dags)
        airflow.start(["scheduler", "dag-processor", *(["triggerer"] if triggerer else [])])
        yield airflow


def shared_airflow(folder):
    """The tests' Airflow, with those of their settings that cannot be changed once it runs."""
    env = {
        "AIRFLOW__CORE__TEST_CONNECTION": "Enabled",
        "AIRFLOW__HOP_LINEAGE__PROJECTS": "hop_default, troubled, bare, absent, clinic, coffee_roaster",
        "AIRFLOW__HOP_LINEAGE__PREVIEW_ROWS": "5",
        # For dags/production_chain.py.
        "HOP_HOME": folder,
        "EDW_LINEAGE_TARGET": folder / "lineage",
        "EDW_REPORTS": folder / "reports",
        "EDW_ON_CALL": "on-call@example.test",
    }
    return live_airflow(folder / "airflow", env=env)


def _environment(home, port):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    return inherited | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__API_AUTH__JWT_SECRET": "only-for-tests-" * 5,
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PARALLELISM": "3",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{user}:{user}" for user in USERS),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "600",
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "2",
        "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "2",
        # Airflow's own limits are too short for a machine whose cores are all busy.
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": str(_PATIENCE_SECONDS),
        "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": str(_PATIENCE_SECONDS),
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db?timeout=60",
    }


def _stop(process):
    """Each component leads a process group of its own, which holds its workers too."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        process.wait(2)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
