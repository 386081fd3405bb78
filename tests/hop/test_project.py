import pytest

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.connection import Connection
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.hop.variables import Variables
from tests.support.projects import SmallProject, codes_of, write


def listed(**values):
    return {"variables": [{"name": name, "value": value} for name, value in values.items()]}


def test_explicit_values_beat_the_projects_which_beat_later_and_earlier_environments(tmp_path):
    write(tmp_path / "project-config.json", {"config": listed(OWN="project", GIVEN="project")})
    write(tmp_path / "one.json", listed(OWN="one", LATER="one", GONE="one"))
    write(tmp_path / "two.json", {"config": listed(LATER="two", GONE=None)})
    project = Project(tmp_path, ["one.json", "${PROJECT_HOME}/two.json"], {"GIVEN": "caller"})
    assert project.variables.expand("${OWN} ${GIVEN} ${LATER} ${GONE}") == "project caller two ${GONE}"
    assert codes_of(project) == ["VARIABLE_OVERRIDDEN"]


def test_a_missing_environment_file_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"FILE_NOT_FOUND.*prod\.json"):
        Project(tmp_path, ["prod.json"])


def test_the_key_is_the_folders_name_as_given(tmp_path, monkeypatch):
    (tmp_path / "edw").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "edw")
    monkeypatch.chdir(tmp_path / "edw")
    assert [Project(tmp_path.joinpath(name)).key for name in ("edw", "link", "edw/../edw")] == [
        "edw",
        "link",
        "edw",
    ]
    assert Project(tmp_path / "edw", key="given").key == "given"


def test_a_backend_has_hops_defaults_for_absent_keys_only(tmp_path):
    project = SmallProject(tmp_path)
    project.metadata("lineage-backend", "Bare", {"name": "ignored"})
    project.metadata(
        "lineage-backend", "Cleared", {"enabled": True, "settings": {"LOCAL_MODELS": {"jobNamespace": None}}}
    )
    bare, cleared = Project(project.home).metadata.backends()
    assert (bare.name, bare.plugin_id, bare.enabled, bare.job_namespace) == (
        "Bare",
        "MARQUEZ",
        False,
        "${MARQUEZ_NAMESPACE_JOB}",
    )
    assert (cleared.job_namespace, cleared.dataset_namespace) == ("", "${MARQUEZ_NAMESPACE_DATASET}")


@pytest.mark.parametrize(
    ("plugin", "more", "url"),
    [
        ("POSTGRESQL", {}, "jdbc:postgresql://db:1/dw"),
        ("MYSQL", {"port": ""}, "jdbc:mysql://db/dw"),
        ("MSSQLNATIVE", {"port": "", "instanceName": "i"}, "jdbc:sqlserver://db\\i;databaseName=dw"),
        ("ORACLE", {}, "jdbc:oracle:thin:@db:1:dw"),
        ("ORACLE", {"connectionType": "SERVICE_NAME"}, "jdbc:oracle:thin:@//db:1/dw"),
        (
            "SNOWFLAKE",
            {"port": "", "warehouse": "w"},
            "jdbc:snowflake://db.snowflakecomputing.com/?warehouse=w&db=dw",
        ),
        ("SQLITE", {}, "jdbc:sqlite:dw"),
        ("POSTGRESQL", {"hostname": "${UNSET}"}, None),
    ],
)
def test_a_connections_url(plugin, more, url):
    stored = {
        "name": "c",
        "rdbms": {plugin: {"hostname": "db", "port": 1, "databaseName": "dw", "password": "sesame", **more}},
    }
    connection = Connection.from_json(stored, "c.json")
    assert connection.public_url(Variables({})) == url
    assert "sesame" not in repr(connection)


@pytest.mark.parametrize(
    ("url", "safe"),
    [
        (
            "jdbc:postgresql://me:sesame@db:5432/dw?user=me&password=sesame&ssl=true",
            "jdbc:postgresql://db:5432/dw",
        ),
        ("postgresql://me:se@sa?me@db:5432/dw", "postgresql://db:5432/dw"),
        ("postgresql://me:12;sesame@db:5432/dw", "postgresql://db:5432/dw"),
        (
            "jdbc:sqlserver://db:1433;password={se;db=same};databaseName=dw",
            "jdbc:sqlserver://db:1433;databaseName=dw",
        ),
        ("jdbc:sqlserver://db:1433;user=me@corp;password=se@same", "jdbc:sqlserver://db:1433"),
        ("jdbc:oracle:thin:me/sesame@//db:1521/dw", "jdbc:oracle:thin:@//db:1521/dw"),
        ("jdbc:db2://db:50000/dw:user=me;password=sesame;", "jdbc:db2://db:50000/dw"),
        ("jdbc:teradata://db/DATABASE=dw,USER=me,PASSWORD=sesame", "jdbc:teradata://db/DATABASE=dw"),
        ("https://catalogue/api?token=sesame", "https://catalogue/api"),
        ("abfss://raw@lake.dfs.core.windows.net/in", "abfss://raw@lake.dfs.core.windows.net/in"),
    ],
)
def test_a_url_loses_its_credentials_and_keeps_its_place(url, safe):
    assert safe_url(url) == safe
