import json

import pytest

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.ops.database import open_database
from hop_lineage_provider.ops.location import NoOpsDatabaseError, profile_location
from tests.support.ops_rows import OpsRows

LOGIN = {"hostname": "db", "databaseName": "ops", "username": "me", "password": "${PW}"}


def project_with(home, plugin="POSTGRESQL", connection=LOGIN, **profiles):
    objects = {"rdbms/OPS": {"rdbms": {plugin: connection}}}
    for name, profile in (profiles or {"metrics": {}}).items():
        usual = {"enabled": True, "targetDatabaseConnection": "OPS"}
        objects[f"execution-metrics-profile/{name}"] = usual | profile
    for name, content in objects.items():
        file = home / "metadata" / f"{name}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(content))
    return Project(home, variables={"PW": "Encrypted 2be98afc86aa7f2e4bb18bd63c99dbdde", "SCHEMA": "dv_ops"})


@pytest.mark.parametrize(
    ("plugin", "settings", "url"),
    [
        ("POSTGRESQL", {"port": "5433"}, "postgresql+psycopg://me:password@db:5433/ops"),
        (
            "POSTGRESQL",
            {
                "attributes": {
                    "EXTRA_OPTION_POSTGRESQL.sslmode": "require",
                    "EXTRA_OPTION_MYSQL.x": "${UNSET}",
                }
            },
            "postgresql+psycopg://me:password@db/ops?sslmode=require",
        ),
        ("MARIADB", {}, "mysql+pymysql://me:password@db/ops"),
        ("MSSQLNATIVE", {"instanceName": "edw"}, "mssql+pymssql://me:password@db\\edw/ops"),
        (
            "SNOWFLAKE",
            {"hostname": "Org-Acct.snowflakecomputing.com", "port": "443", "warehouse": "w"},
            "snowflake://me:password@org-acct/ops?warehouse=w",
        ),
        (
            "GENERIC",
            {
                "manualUrl": "jdbc:postgresql://[::1]:6/x?user=u&password=p%26q&ssl=true",
                "username": "",
                "password": "",
            },
            "postgresql+psycopg://u:p%26q@[::1]:6/x?sslmode=verify-full",
        ),
        (
            "MSSQLNATIVE",
            {"manualUrl": "jdbc:sqlserver://h:1;databaseName=x;password={a;b};encrypt=true", "password": ""},
            "mssql+pymssql://me:a%3Bb@h:1/x?encryption=require",
        ),
        (
            "MSSQL",
            {"manualUrl": "jdbc:jtds:sqlserver://h/x;instance=i"},
            "mssql+pymssql://me:password@h\\i/x",
        ),
        (
            "MYSQL",
            {"manualUrl": "jdbc:mysql://h/x?sslMode=REQUIRED"},
            "mysql+pymysql://me:password@h/x?ssl_check_hostname=false",
        ),
        ("GENERIC", {"manualUrl": "jdbc:sqlite:/data/ops.db"}, "sqlite:////data/ops.db"),
    ],
)
def test_connections(tmp_path, plugin, settings, url):
    location = profile_location(project_with(tmp_path, plugin, LOGIN | settings))
    assert location.url.render_as_string(hide_password=False) == url
    assert "password" not in repr(location)


def test_a_real_server_through_the_profile(tmp_path, server):
    url = OpsRows(server.create_database()).series(1000).url
    login = {"hostname": server.host, "port": str(server.port), "databaseName": url.rpartition("/")[2]}
    login |= {"username": server.user, "password": server.password}
    project = project_with(tmp_path, "MARIADB" if "mysql" in url else "POSTGRESQL", login)
    with open_database(profile_location(project)) as database:
        assert database.latest_wave() == "wave-1"


def test_the_schema_is_the_profile_s_or_else_the_connection_s(tmp_path):
    connection = LOGIN | {"attributes": {"PREFERRED_SCHEMA_NAME": "preferred"}}
    project = project_with(tmp_path, connection=connection, a={"operationsSchema": " ${SCHEMA} "}, b={})
    assert [profile_location(project, name).schema for name in "ab"] == ["dv_ops", "preferred"]
    with pytest.raises(InputError, match=r"AMBIGUOUS_PROFILE.*a, b"):
        profile_location(project)
    with pytest.raises(InputError, match="UNKNOWN_PROFILE"):
        profile_location(project, "c")


def test_profiles_that_agree_or_are_off_are_no_ambiguity(tmp_path):
    project = project_with(tmp_path, a={}, b={}, c={"enabled": False, "operationsSchema": "x"})
    assert profile_location(project).schema is None


def test_no_profile_is_no_database(tmp_path):
    with pytest.raises(NoOpsDatabaseError):
        profile_location(project_with(tmp_path, off={"enabled": False}))


@pytest.mark.parametrize(
    ("plugin", "settings", "profile", "code"),
    [
        ("ORACLE", {}, {}, "UNSUPPORTED_DATABASE"),
        ("POSTGRESQL", {"hostname": "${DB_HOST}"}, {}, "UNRESOLVED_VARIABLE"),
        ("POSTGRESQL", {"port": "five"}, {}, "BAD_VALUE"),
        ("GENERIC", {"manualUrl": "what"}, {}, "BAD_DATABASE_URL"),
        ("POSTGRESQL", {}, {"targetDatabaseConnection": "Gone"}, "UNKNOWN_CONNECTION"),
    ],
)
def test_what_cannot_be_opened_says_why(tmp_path, plugin, settings, profile, code):
    with pytest.raises(InputError, match=code):
        profile_location(project_with(tmp_path, plugin, LOGIN | settings, metrics=profile))
