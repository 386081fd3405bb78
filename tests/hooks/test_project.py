"""The Test of a `hop_project` connection, and its object stores."""

import json
import shutil
from types import SimpleNamespace

import pytest

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import to_path
from hop_lineage_provider.hooks import HopProjectHook, credentials
from tests.support.airflow import project_connection
from tests.support.command import hop_lineage

MISTYPED = [
    ({"source": "Marqez"}, "UNKNOWN_BACKEND: `source`"),
    ({"ops_timezone": "Europe/Brusels"}, "UNKNOWN_TIME_ZONE"),
    ({"ops_conn_id": "opz"}, "CONNECTION_NOT_FOUND"),
    ({"ops_conn_id": "nowhere"}, "OPS_"),
    ({"naming": "open-lineage"}, "naming"),
    ({"group": "no-such-group"}, "UNKNOWN_GROUP"),
    ({"git_url": "git@example.com:a/b.git"}, "git_url"),
    ({"published": "s4://bucket/folder"}, "UNKNOWN_FILE_SYSTEM"),
]


@pytest.fixture
def tested(bikes, tmp_path, monkeypatch):
    for name, file in (("OPS", bikes / "ops" / "ops.sqlite"), ("NOWHERE", tmp_path / "no.db")):
        monkeypatch.setenv(f"AIRFLOW_CONN_{name}", json.dumps({"conn_type": "sqlite", "host": str(file)}))

    def with_fields(**extra):
        monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(**{"home": bikes, **extra}))
        return HopProjectHook().test_connection()

    return with_fields


@pytest.fixture
def published(bikes, tmp_path):
    """The fields for a server that sees only what was published."""
    hop_lineage("export", "--project", bikes, "--to", tmp_path / "out", "--published", tmp_path / "page")
    return {"home": "/on/the/workers/city-bikes", "published": tmp_path / "page"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        *MISTYPED,
        ({"ops_profile": "no-such-profile"}, "UNKNOWN_PROFILE"),
        ({"environment_files": "environments/dve.json"}, "dve.json"),
        ({"source": "./no/such/export"}, "`source`"),
    ],
)
def test_a_mistyped_field_is_red(tested, fields, cause):
    passed, message = tested(**fields)
    assert not passed
    assert cause in message


def test_good_fields_are_green_and_unknown_ones_named(tested):
    passed, message = tested(source="Models", ops_conn_id="ops", ops_timezone="Europe/Brussels", grup="a")
    assert passed
    assert message.endswith("ignored: grup.")


def test_a_published_project_needs_no_folder_here(tested, published):
    passed, message = tested(**published, source="models", ops_conn_id="ops")
    assert passed
    assert "as published on" in message
    for fields, cause in MISTYPED:
        passed, message = tested(**published | fields)
        assert (passed, cause in message) == (False, True), message
    shutil.rmtree(published["published"])
    assert tested(**published)[1].startswith("NOT_PUBLISHED")


def test_az_takes_its_login_from_the_provider_of_abfs(mocker):
    mocker.patch("airflow.sdk.io.has_fs", lambda scheme: scheme == "abfs")
    get_fs = mocker.patch("airflow.sdk.io.get_fs")
    get_fs.return_value.storage_options = {"account_name": "lake"}
    opened = mocker.patch.object(credentials, "to_path")
    credentials.path_with_credentials("az://azure@box/folder", lambda name: SimpleNamespace(conn_id=name))
    get_fs.assert_called_once_with("abfs", "azure")
    opened.assert_called_once_with("az://box/folder", {"account_name": "lake"})


def test_azure_without_an_account_says_so(mocker):
    mocker.patch("upath.UPath", side_effect=ValueError("Must provide either a connection_string or account"))
    with pytest.raises(InputError, match="needs an Azure storage account"):
        to_path("abfs://box/folder")
