"""Real PostgreSQL and MariaDB servers, each on a free loopback port and gone afterwards.

The fixtures `postgres_server` and `mariadb_server` share one of each. `server.create_database()` gives a
test the SQLAlchemy URL of an empty database.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import sqlalchemy as sa

PASSWORD = "tr1cky/p@ss"
_STARTUP_SECONDS = 240


@dataclass(frozen=True)
class DatabaseServer:
    driver: str
    port: int
    user: str
    first_database: str
    host: str = "127.0.0.1"
    password: str = PASSWORD

    def url(self, database=None):
        database = database or self.first_database
        url = sa.URL.create(self.driver, self.user, self.password, self.host, self.port, database)
        return url.render_as_string(hide_password=False)

    def create_database(self, name=None):
        name = name or f"test_{uuid.uuid4().hex[:12]}"
        execute(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


def execute(url, *statements):
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def postgres():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, program = (_program(name, *debian) for name in ("initdb", "postgres"))
    server = DatabaseServer("postgresql+psycopg", free_port(), "postgres", "postgres")
    with _folder_of("postgres") as (folder, owner):
        (folder / "password").write_text(PASSWORD)
        data = folder / "data"
        login = ["-U", server.user, "-A", "scram-sha-256", f"--pwfile={folder / 'password'}"]
        _prepare([initdb, "-D", data, "--no-sync", "-E", "UTF8", "--locale=C", *login], folder, owner)
        address = ["-h", server.host, "-p", str(server.port), "-k", folder]
        with _running([program, "-D", data, "-F", *address], server, folder, owner, signal.SIGQUIT):
            yield server


@contextmanager
def mariadb():
    install, program = (_program(name, "/usr/sbin") for name in ("mariadb-install-db", "mariadbd"))
    server = DatabaseServer("mysql+pymysql", free_port(), "tester", "mysql")
    with _folder_of("mysql") as (folder, owner):
        (folder / "login.sql").write_text(
            f"CREATE USER tester@'{server.host}' IDENTIFIED BY '{PASSWORD}';\n"
            f"GRANT ALL ON *.* TO tester@'{server.host}' WITH GRANT OPTION;\n"
        )
        storage = ["--no-defaults", f"--datadir={folder / 'data'}", "--innodb-log-file-size=8M"]
        _prepare([install, *storage, "--skip-test-db", "--skip-name-resolve"], folder, owner)
        command = [
            program,
            *storage,
            f"--bind-address={server.host}",
            f"--port={server.port}",
            f"--socket={folder / 'socket'}",
            f"--init-file={folder / 'login.sql'}",
            "--skip-name-resolve",
            "--character-set-server=utf8mb4",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        with _running(command, server, folder, owner, signal.SIGKILL):
            yield server


def _program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")]))
    if found is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{name} is not installed")
    return found


@contextmanager
def _folder_of(account):
    """Both servers refuse to run as root, and their own accounts cannot enter pytest's folders."""
    owner = account if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix=f"hop-{account}-", ignore_cleanup_errors=True) as folder:
        if owner:
            shutil.chown(folder, owner)
        yield Path(folder), owner


def _prepare(command, folder, owner):
    done = subprocess.run(command, cwd=folder, user=owner, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def _running(command, server, folder, owner, stop_signal):
    log = folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, user=owner, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _STARTUP_SECONDS
        while not _answers(server):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield server
    finally:
        process.send_signal(stop_signal)
        process.wait()


def _answers(server):
    try:
        execute(server.url(), "SELECT 1")
    except sa.exc.OperationalError:
        return False
    return True
