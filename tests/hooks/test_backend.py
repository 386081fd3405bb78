import json

import pytest
from airflow.sdk import Connection

from hop_lineage_provider.backend_connection_types import CONNECTION_TYPES
from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.hooks import HopProjectHook, LineageBackendHook
from tests.support import atlas, entropy_data
from tests.support.airflow import project_connection
from tests.support.catalogues import StandInDataHub
from tests.support.exports import event, export, exported
from tests.support.http_server import serving
from tests.support.marquez import StandInMarquez
from tests.support.projects import SmallProject

KEY = "made-up-key"


@pytest.fixture
def connect(monkeypatch):
    def as_catalogue(conn_type, **fields):
        monkeypatch.setenv("AIRFLOW_CONN_CATALOGUE", json.dumps({"conn_type": conn_type, **fields}))
        return LineageBackendHook("catalogue")

    return as_catalogue


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(home=SmallProject(tmp_path).home))
    return HopProjectHook()


@pytest.mark.parametrize(
    ("conn_type", "service", "fields"),
    [
        ("hop_marquez", StandInMarquez, {}),
        ("http", StandInMarquez, {}),
        ("hop_atlas", atlas.StandInAtlas, {"login": atlas.USER, "password": atlas.PASSWORD}),
        ("hop_entropy_data", entropy_data.StandInEntropyData, {"password": entropy_data.KEY}),
        ("hop_folder", StandInMarquez, {}),
    ],
)
def test_each_type_is_tested_written_and_read_under_its_own_namespaces(
    connect, project, tmp_path, conn_type, service, fields
):
    extra = {"job_namespace": "prod", "products": '{"DV": "warehouse"}', "timeout": None, "headers": ""}
    (tmp_path / "out").mkdir()
    with serving(service()) as server:
        host = str(tmp_path / "out") if conn_type == "hop_folder" else server.url
        hook = connect(conn_type, host=host, extra=extra, **fields)
        assert hook.test_connection()[0]
        exported(project.workspace(), "catalogue")
        assert {key.namespace for key in hook.lineage().jobs} == {"prod/small"}


def test_every_form_has_a_hook_and_only_fields_that_are_read(connect):
    for form in CONNECTION_TYPES:
        hook = Connection(conn_id="catalogue", conn_type=form["connection-type"]).get_hook()
        assert (hook.conn_type, hook.hook_name, hook.backend_conn_id) == (
            form["connection-type"],
            form["hook-name"],
            "catalogue",
        )
        assert form["conn-fields"].keys() - BackendConfig.model_fields.keys() <= {"key_header"}


@pytest.mark.parametrize(
    ("fields", "target", "header"),
    [
        ({"password": KEY}, "/", ("authorization", f"Bearer {KEY}")),
        (
            {"password": KEY, "extra": {"key_header": "X-Key"}, "schema": "in/events"},
            "/in/events",
            ("x-key", KEY),
        ),
        ({"extra": {"headers": '{"X-Tenant": "a"}'}, "schema": "http"}, "/", ("x-tenant", "a")),
    ],
)
def test_a_receivers_address_and_key_come_from_the_usual_fields(connect, fields, target, header):
    with serving(lambda _: (200, "")) as server:
        port = int(server.url.rpartition(":")[2])
        assert connect("hop_openlineage", host="127.0.0.1", port=port, **fields).send([event("mine")]) == 1
    assert server.requests[0].target == target
    assert header in server.requests[0].headers.items()


def test_a_failed_test_says_why_without_the_key(connect):
    with serving(lambda request: (401, {"message": f"bad {request.headers['authorization']}"})) as server:
        hook = connect("hop_marquez", host=server.url, password=KEY)
        ok, message = hook.test_connection()
        with pytest.raises(ServiceError, match="mine was not delivered"):
            hook.send([event("mine")])
    assert (ok, "answered 401" in message, KEY in message) == (False, True, False)


def test_only_entropy_data_deletes_events(connect, tmp_path):
    with serving(entropy_data.StandInEntropyData()) as server:
        hook = connect(
            "hop_entropy_data",
            host=server.url,
            password=entropy_data.KEY,
            extra={"data_product_id": "warehouse"},
        )
        hook.send([event("mine")])
        assert hook.delete_events(job_namespace="db", job_name="mine") == 1
    with pytest.raises(InputError, match="cannot be deleted"):
        connect("hop_folder", host=str(tmp_path)).delete_events(run_id="r")


def test_a_bare_word_is_never_a_folder_and_a_database_is_no_backend(connect, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    with pytest.raises(InputError, match=r"out is no backend .* nor an Airflow connection"):
        export(project.workspace(), "out")
    connect("postgres")
    with pytest.raises(InputError, match="BAD_CONNECTION"):
        export(project.workspace(), "catalogue")


def test_an_edited_connection_is_noticed(connect, project, tmp_path):
    connect("hop_folder", host=str(tmp_path / "a"))
    workspace = project.workspace()
    workspace.backend("catalogue")
    assert not workspace.connections.changed()
    connect("hop_folder", host=str(tmp_path / "b"))
    assert workspace.connections.changed()


def test_a_store_whose_provider_is_missing_names_it(connect, project):
    connect("google_cloud_platform")
    with pytest.raises(InputError, match="apache-airflow-providers-google"):
        project.connections().path("gs://catalogue@bucket/x")


class TestAirflowsOpenLineageTransport:
    @pytest.fixture
    def send(self, project, monkeypatch):
        from airflow.providers.openlineage import conf

        def through(transport):
            monkeypatch.setenv("AIRFLOW__OPENLINEAGE__TRANSPORT", json.dumps(transport) if transport else "")
            for setting in vars(conf).values():
                getattr(setting, "cache_clear", lambda: None)()
            return export(project.workspace(dataset_namespace="Sales DB"), "airflow-openlineage")

        return through

    @staticmethod
    def http(server, kind="http"):
        retry = {"total": 0}
        return {"type": kind, "url": server.url, "custom_headers": {"X-Key": KEY}, "retry": retry}

    @pytest.mark.parametrize("kind", ["http", "async_http"])
    def test_events_arrive_whole_under_names_that_marquez_takes(self, send, project, kind):
        with serving(StandInMarquez()) as server:
            assert send(self.http(server, kind)).errors == []
            assert exported(project.workspace(dataset_namespace="Sales DB"), server.url).unchanged == 2
        assert server.requests[0].headers["x-key"] == KEY

    def test_datahub_takes_the_events(self, send):
        with serving(StandInDataHub()) as server:
            assert send(self.http(server) | {"url": f"{server.url}/openapi/openlineage/"}).errors == []
        assert {platform for edge in server.answer.edges for platform, _ in edge} == {"Sales_DB"}

    def test_a_sign_in_page_is_no_delivery(self, send):
        with serving(lambda _: (200, "<html>Who are you?</html>")) as server:
            assert send(self.http(server)).receipts[0].delivered == 0

    def test_a_reply_that_trickles_is_given_up(self, send):
        def trickle():
            while not server.stopping.wait(0.01):
                yield b" "

        with serving(lambda _: (200, trickle())) as server:
            assert "BACKEND_TIMEOUT" in send(self.http(server) | {"timeout": 0.1}).errors[0]

    @pytest.mark.parametrize("kind", ["http", "async_http", "composite"])
    def test_a_failed_delivery_is_not_swallowed(self, send, tmp_path, kind):
        with serving(lambda _: (400, KEY)) as server:
            file = {"type": "file", "log_file_path": str(tmp_path / "events.jsonl"), "append": True}
            several = {
                "type": "composite",
                "transports": [self.http(server), file],
                "continue_on_failure": True,
            }
            result = send(several if kind == "composite" else self.http(server, kind))
        assert [("answered with 400" in error, KEY in error) for error in result.errors] == [
            (True, False)
        ] * 2
        assert (tmp_path / "events.jsonl").exists() == (kind == "composite")

    def test_a_redirect_is_not_followed(self, send):
        with (
            serving(lambda _: (201, "")) as other,
            serving(lambda _: (307, "", {"location": other.url})) as server,
        ):
            assert send(self.http(server)).receipts[0].failed == 2
        assert other.requests == []

    @pytest.mark.parametrize("transport", [None, {"type": "console"}, {"type": "no.such.Transport"}])
    def test_a_transport_that_goes_nowhere_is_refused(self, send, transport):
        with pytest.raises(InputError, match="NO_TRANSPORT"):
            send(transport)
