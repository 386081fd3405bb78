import socket
import traceback
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.ops.connect import Timeouts, parse_url, read_only_connection
from hop_lineage_provider.ops.database import NoRunsError, open_database
from hop_lineage_provider.ops.location import OpsLocation
from tests.support.databases import execute, free_port
from tests.support.ops_rows import FIRST_NIGHT, OpsRows

BRIEF = Timeouts(connect=2, query=1)


def runs_at(url, schema=None, timezone=None):
    with open_database(OpsLocation(parse_url(url), schema, timezone), BRIEF) as database:
        return database.recent_runs(None, None).runs


def failure_of(url, **location):
    with pytest.raises(ServiceError) as caught:
        runs_at(url, **location)
    return caught.value


def test_nothing_can_be_written(any_ops):
    with (
        pytest.raises(ServiceError, match=r"(?i)read.?only"),
        read_only_connection(parse_url(any_ops.series(1000).url), BRIEF, "CODE", "It") as connection,
    ):
        connection.execute(sa.text("DELETE FROM load_run"))
    assert len(runs_at(any_ops.url)) == 1


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    error = failure_of(f"sqlite:///{tmp_path}/ops.sqlite")
    assert (error.code, list(tmp_path.iterdir())) == ("OPS_UNAVAILABLE", [])
    assert "no such file" in error.message


def test_a_file_that_is_no_database(tmp_path):
    (tmp_path / "ops.sqlite").write_text("version https://git-lfs" * 20)
    assert failure_of(f"sqlite:///{tmp_path}/ops.sqlite").code == "OPS_UNAVAILABLE"


@pytest.mark.parametrize("change", ["load_run SET finished_at", "load_pipeline_metric SET duration_ms"])
def test_a_value_of_the_wrong_type(ops, change):
    ops.series(1000).sql(f"UPDATE {change} = 'soon'")
    assert "soon" in failure_of(ops.url).message


@pytest.mark.parametrize("stored", ["'2026-03-01T02:00:01'", "1772330401000"])
def test_sqlite_times_in_other_forms(ops, stored):
    ops.series(1000).sql(f"UPDATE load_run SET finished_at = {stored}")
    with ops.open() as database:
        (run,) = database.runs_finished_between(FIRST_NIGHT)
    assert run.finished_at == datetime(2026, 3, 1, 2, 0, 1, tzinfo=UTC)


@pytest.mark.parametrize(("stored", "success"), [("f", False), ("N", False), ("true", True), ("", None)])
def test_tables_imported_from_csv(ops, stored, success):
    ops.series(1000, 1000).sql(
        f"UPDATE load_run SET success = '{stored}'",
        "UPDATE load_run SET finished_at = '' WHERE run_id = 'run-00001'",
        "UPDATE load_pipeline_metric SET errors = '', execution_start_date = ''",
    )
    (run,) = runs_at(ops.url)
    assert (run.success, run.pipelines[0].errors) == (success, None)


def test_no_tables_is_no_runs(server):
    assert isinstance(failure_of(server.create_database()), NoRunsError)
    assert "schema nowhere" in failure_of(server.url(), schema="nowhere").message


def test_no_access_is_not_no_runs(server):
    url = sa.make_url(OpsRows(server.create_database()).series(1000).url)
    user = f"user_{url.database}"
    if "postgres" in server.driver:
        execute(url, f"CREATE USER {user} PASSWORD 'x'", f"GRANT SELECT ON load_insight TO {user}")
    else:
        execute(url, f"CREATE USER {user} IDENTIFIED BY 'x'", f"GRANT SELECT ON load_insight TO {user}")
    limited = url.set(username=user, password="x")
    error = failure_of(limited)
    assert (error.code, "denied" in error.message) == ("OPS_UNAVAILABLE", True)

    execute(url, *(f"GRANT SELECT ON {table} TO {user}" for table in ("load_run", "load_pipeline_metric")))
    assert len(runs_at(limited)) == 1


def test_tables_in_a_schema(server):
    url = server.create_database()
    schema = f"Ops_{sa.make_url(url).database}"
    execute(url, f"CREATE SCHEMA {schema}")
    OpsRows(url, schema.lower() if "postgres" in server.driver else schema).series(1000)
    assert len(runs_at(url, schema)) == 1


def test_a_wrong_password_is_not_shown(server):
    password = "".join(reversed("drowssap-gnorw"))
    error = failure_of(sa.make_url(server.url()).set(password=password))
    assert error.code == "OPS_UNAVAILABLE"
    assert f"127.0.0.1:{server.port}" in error.message
    assert password not in "".join(traceback.format_exception(error))


def test_a_locked_table_does_not_hang(server):
    url = OpsRows(server.create_database()).url
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as locker:
        locker.exec_driver_sql("LOCK TABLE load_run" + (" WRITE" if "mysql" in url else ""))
        assert failure_of(url).code == "OPS_UNAVAILABLE"


@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
def test_a_server_that_is_down_or_silent(dialect):
    assert failure_of(f"{dialect}://me:pw@127.0.0.1:{free_port()}/ops").code == "OPS_UNAVAILABLE"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert (
            failure_of(f"{dialect}://me:pw@127.0.0.1:{silent.getsockname()[1]}/ops").code == "OPS_UNAVAILABLE"
        )


@pytest.mark.parametrize(
    "url", ["", "hunter2", "postgresql://me:hunter2@db:port/x", "mysql://me:p@hunter2@db/x"]
)
def test_a_bad_url_is_not_repeated(url):
    with pytest.raises(InputError, match="BAD_DATABASE_URL") as caught:
        parse_url(url)
    assert "hunter2" not in str(caught.value)


def test_a_missing_driver_names_its_extra(mocker):
    mocker.patch.dict("sys.modules", {"pymssql": None})
    with pytest.raises(InputError, match=r"hop-lineage-provider\[mssql\]"):
        runs_at("mssql+pymssql://me@127.0.0.1/ops")


def test_an_unknown_time_zone(ops):
    with pytest.raises(InputError, match="UNKNOWN_TIME_ZONE"):
        runs_at(ops.url, timezone="Mars/Olympus")
