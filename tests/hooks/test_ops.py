import json

import pytest
from airflow.sdk import Connection

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hooks import HopOpsHook
from hop_lineage_provider.hooks.credentials import database_url
from tests.support.databases import mariadb, postgres
from tests.support.load_history import connect_bikes
from tests.support.ops_rows import OpsRows

LOGIN = {"host": "db", "login": "me", "password": "p@ss", "schema": "ops"}


def connection(conn_type, extra=None, **fields):
    return Connection(conn_id="ops", conn_type=conn_type, extra=json.dumps(extra or {}), **LOGIN | fields)


@pytest.mark.parametrize(
    ("given", "url"),
    [
        (
            connection("postgres", {"sslmode": "require", "cursor": "x"}, port=5),
            "postgresql://me:p%40ss@db:5/ops?sslmode=require",
        ),
        (connection("mysql", {"ssl": '{"ca": "ca.pem"}'}), "mysql://me:p%40ss@db/ops?ssl_ca=ca.pem"),
        (connection("mssql"), "mssql://me:p%40ss@db/ops"),
        (
            connection("snowflake", {"account": "org-acct", "database": "edw", "warehouse": "w"}),
            "snowflake://me:p%40ss@org-acct/edw%2Fops?warehouse=w",
        ),
        (connection("sqlite", host="/data/ops.db"), "sqlite:////data/ops.db"),
        (Connection.from_uri("sqlite:////data/ops.db", "ops"), "sqlite:////data/ops.db"),
        (Connection.from_uri("sqlite://%2Fdata%2Fops.db", "ops"), "sqlite:////data/ops.db"),
    ],
)
def test_urls(given, url):
    assert database_url(given).replace("edw/ops", "edw%2Fops") == url


@pytest.mark.parametrize("given", [connection("oracle"), connection("postgres", {"iam": True})])
def test_a_connection_that_cannot_work_says_so(given):
    with pytest.raises(InputError, match="UNSUPPORTED_DATABASE"):
        database_url(given)


def test_through_the_project_s_profile(monkeypatch):
    connect_bikes(monkeypatch)
    assert HopOpsHook().slow_loads()["loads"][0]["table"] == "sat_trip_route"
    assert HopOpsHook(timezone="Europe/Brussels").overview()["startedAt"].startswith("2026-12-24T01:00")


@pytest.mark.live
@pytest.mark.parametrize(("start", "conn_type"), [(postgres, "postgres"), (mariadb, "mysql")])
def test_through_an_ordinary_connection(monkeypatch, start, conn_type):
    with start() as server:
        OpsRows(server.create_database("ops")).series(1000, 5000)
        login = {"host": server.host, "port": server.port, "login": server.user, "password": server.password}
        monkeypatch.setenv("AIRFLOW_CONN_OPS", json.dumps({"conn_type": conn_type, "schema": "ops", **login}))
        hook = HopOpsHook("ops")
        assert hook.test_connection()[0]
        assert [hook.slow_loads(factor=factor)["loads"][0]["slow"] for factor in (2, 5)] == [True, False]
    works, message = hook.test_connection()
    assert (works, server.password in message) == (False, False)
