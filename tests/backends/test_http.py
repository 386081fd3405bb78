"""Faults on the way to a server, shown with the plainest backend."""

import base64
import gzip
import itertools
import json
import logging
import ssl
import subprocess
import traceback

import pytest

from hop_lineage_provider.api.check import check_seeds
from hop_lineage_provider.core.errors import InputError, ServiceError
from tests.support.command import hop_lineage
from tests.support.exports import add_backend, export, exported, view
from tests.support.http_server import serving
from tests.support.projects import codes_of, hub

SECRET = "made-up/s3cr&t"
CREATED = 201, ""


@pytest.fixture
def five(small):
    small.model("vault.hdv", *(hub(f"hub_{number}") for number in range(5)))
    return small


def send(project, url, **settings):
    return export(project.workspace(), add_backend(project.home, "R", "OPENLINEAGE", url=url, **settings))


def in_turn(*replies):
    pending = itertools.chain(replies, itertools.repeat(CREATED))
    return lambda _: next(pending)


def jobs_sent(server):
    return [request.json["job"]["name"][-5:] for request in server.sent("POST")]


def test_events_go_to_exactly_that_url_one_after_another(five):
    with serving(lambda request: CREATED if request.method == "POST" else (405, "")) as server:
        assert exported(five.workspace(), f"{server.url}/hooks/lineage/?team=a%20b").delivered == 5
    posts = server.sent("POST")
    assert {(one.target, one.headers["content-type"]) for one in posts} == {
        ("/hooks/lineage/?team=a%20b", "application/json")
    }
    assert jobs_sent(server) == [f"hub_{number}" for number in range(5)]


@pytest.mark.parametrize(
    ("settings", "header", "value"),
    [
        ({"token": "${KEY}"}, "authorization", f"Bearer {SECRET}"),
        ({"apiKey": "${KEY}"}, "authorization", SECRET),
        (
            {"apiKey": "Encrypted 2be98afc86aa7f2e4cb79ff228dc6fa8c", "apiKeyHeader": "X-Key"},
            "x-key",
            "123456",
        ),
        ({"headers": {"X-Tenant": "${KEY}"}}, "x-tenant", SECRET),
        (
            {"login": "me", "password": "${KEY}"},
            "authorization",
            "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode(),
        ),
    ],
)
def test_keys_are_resolved_decoded_and_sent(small, settings, header, value):
    with serving(in_turn()) as server:
        add_backend(small.home, "R", "OPENLINEAGE", url=server.url, **settings)
        exported(small.workspace(variables={"KEY": SECRET}), "R")
    assert server.requests[0].headers[header] == value


@pytest.mark.parametrize(
    "fault", [None, (429, "", {"retry-after": "0"}), (500, ""), (502, ""), (503, ""), (504, "")]
)
def test_a_passing_fault_is_tried_again(five, fault):
    with serving(in_turn(CREATED, fault, fault)) as server:
        assert send(five, server.url).errors == []
    assert jobs_sent(server) == ["hub_0", "hub_1", "hub_1", "hub_1", "hub_2", "hub_3", "hub_4"]


def test_the_pauses_grow_and_the_servers_wish_is_bounded(small, mocker):
    pauses = mocker.patch("time.sleep")
    with serving(in_turn((503, ""), (503, ""), (429, "", {"retry-after": "86400"}))) as server:
        send(small, server.url)
    assert [call.args[0] for call in pauses.call_args_list] == [0.001, 0.002, 30]


@pytest.mark.parametrize(
    "refusal",
    [
        (400, "<html><p>Bad</p></html>"),
        (422, {"errors": ["Bad"]}),
        (500, {"code": 400, "message": "Bad"}),
        (501, "Bad"),
    ],
)
def test_a_refused_event_is_named_is_not_tried_again_and_does_not_stop_the_rest(five, refusal):
    with serving(in_turn(CREATED, refusal)) as server:
        result = send(five, server.url)
    [error] = result.errors
    assert "dv/vault/hub_1 was not delivered" in error
    assert f"answered {refusal[0]}: Bad." in error
    assert (len(server.requests), result.receipts[0].delivered, result.receipts[0].failed) == (5, 4, 1)


def test_many_bad_events_in_a_row_do_not_stop_the_good_one(five):
    with serving(lambda request: CREATED if b"hub_4" in request.body else (500, "")) as server:
        assert send(five, server.url).receipts[0].delivered == 1


@pytest.mark.parametrize(("reply", "tried"), [((503, ""), 3), (None, 3), ((404, ""), 3), ((401, ""), 1)])
def test_a_server_that_is_down_is_not_tried_for_every_event(five, reply, tried):
    with serving(lambda _: reply) as server:
        result = send(five, server.url)
    assert (len(set(jobs_sent(server))), result.receipts[0].failed) == (tried, 5)
    assert f"{5 - tried} more events were not sent" in result.errors[-1]


@pytest.mark.parametrize("manner", ["silent", "body", "headers", "continuing"])
def test_the_wait_for_a_server_that_never_finishes_is_bounded(five, manner):
    def trickle(start, drop):
        yield start
        while not server.stopping.wait(0.02):
            yield drop

    answers = {
        "silent": lambda _: server.stopping.wait() and None,
        "body": lambda _: (200, trickle(b" ", b" ")),
        "headers": lambda _: trickle(b"HTTP/1.1 200 OK\r\nx-slow: ", b"x"),
        "continuing": lambda _: trickle(b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
    }
    with serving(answers[manner]) as server:
        result = send(five, server.url, timeoutMs="150")
    assert "did not answer within 0.15 s" in result.errors[0]
    assert jobs_sent(server) == ["hub_0", "hub_0"]


def test_redirects_share_the_deadline(small):
    def answer(request):
        server.stopping.wait(0.06)
        return CREATED if len(request.path) == 4 else (307, "", {"location": f"{request.target}/x"})

    with serving(answer) as server:
        assert "BACKEND_TIMEOUT" in send(small, f"{server.url}/x", timeoutMs="150").errors[0]


@pytest.mark.parametrize("plugin", ["OPENLINEAGE", "MARQUEZ", "ENTROPY_DATA", "ATLAS", None])
@pytest.mark.parametrize("redirect", [None, 302, 303, 307])
def test_a_sign_in_page_is_no_delivery_and_fails_the_test(small, plugin, redirect):
    def answer(request):
        if redirect and request.path != ["login"]:
            return redirect, "", {"location": "/login"}
        return 200, "\ufeff\n<!DOCTYPE html><form>Who are you?</form>"

    with serving(answer) as server:
        settings = {"baseUrl": server.url, "dataProductId": "p"}
        target = add_backend(small.home, "B", plugin, **settings) if plugin else server.url
        [receipt] = export(small.workspace(), target).receipts
        with pytest.raises(ServiceError, match="web page"):
            small.workspace().backend(target).test()
    assert (receipt.delivered, receipt.failed) == (0, 2)


@pytest.mark.parametrize(
    ("body", "kind", "delivered"),
    [
        (b"OK", "text/html", 2),
        (b'{"echo": "<html>"}', "text/html", 2),
        (b"<ack/>", "application/xml", 2),
        (b"Please sign in", "text/html", 0),
        (b"Notice: x <html></html>", "text/plain", 0),
        ("<div>Anmelden</div>".encode("utf-16"), "text/html", 0),
        (b'{"status": "error"}', "application/json", 0),
        (b'{"error": "unauthorized"}', "application/json", 0),
        (b'{"error": null}', "application/json", 2),
        (b'{"status": "partial_success", "summary": {"successful": 0, "failed": 1}}', "application/json", 0),
    ],
)
def test_a_200_is_judged_by_what_it_says(small, body, kind, delivered):
    with serving(lambda _: (200, iter([body]), {"content-type": kind})) as server:
        assert send(small, server.url).receipts[0].delivered == delivered


@pytest.mark.parametrize("reply", [(200, {"status": "partial_success"}), (207, "")])
def test_a_partial_success_names_the_job(five, reply):
    with serving(in_turn(CREATED, reply)) as server:
        [warning] = send(five, server.url).warnings
    assert warning.code == "PARTLY_DELIVERED"
    assert warning.message.endswith("lineage of dv/vault/hub_1.")


@pytest.mark.parametrize("compressed", [False, True])
def test_an_endless_reply_is_refused(monkeypatch, compressed):
    monkeypatch.setattr("hop_lineage_provider.backends.http.MAX_REPLY_BYTES", 1 << 20)
    reply = (
        (200, iter([gzip.compress(bytes(8 << 20))]), {"content-encoding": "gzip"})
        if compressed
        else (200, itertools.repeat(bytes(65536)))
    )
    with serving(lambda _: reply) as server, pytest.raises(ServiceError, match="REPLY_TOO_LARGE"):
        view(server.url, "t")


@pytest.mark.parametrize("plugin", ["MARQUEZ", "ENTROPY_DATA", "ATLAS"])
@pytest.mark.parametrize(
    "reply", [None, (503, ""), (404, "<html>Not Found</html>"), (200, "<html>Log in</html>"), (401, "")]
)
def test_a_backend_that_is_down_is_never_a_missing_seed(small, plugin, reply):
    small.view("people", modelLayer="DV", modelName="vault", logicalTable="hub_person")
    with serving(lambda _: reply) as server:
        add_backend(small.home, "B", plugin, baseUrl=server.url)
        for use in (lambda: check_seeds(small.workspace(), source="B"), small.workspace().backend("B").test):
            with pytest.raises(ServiceError):
                use()


def test_the_command_exits_3_and_still_serves_the_other_targets(small, tmp_path):
    with serving(lambda _: None) as server:
        result = hop_lineage(
            "export", "--project", small.home, "--to", server.url, "--to", tmp_path / "out", status=3
        )
    assert "0 of 2 events sent to the OpenLineage receiver" in result.stdout
    assert f"2 of 2 events sent to {tmp_path / 'out'}" in result.stdout


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_nothing_follows_a_redirect_to_another_server(small, status):
    with (
        serving(in_turn()) as other,
        serving(lambda _: (status, "", {"location": f"{other.url}/x?token=t0ken"})) as server,
    ):
        [error, _] = send(small, server.url, apiKey=SECRET, apiKeyHeader="X-Key").errors
    assert other.requests == []
    assert f"redirects to {other.url}/x. Nothing was sent there" in error


@pytest.mark.parametrize(("status", "delivered"), [(307, 2), (302, 0)])
def test_a_redirect_on_the_same_server_is_followed_only_if_it_keeps_the_post(small, status, delivered):
    with serving(
        lambda request: CREATED if request.path == ["new"] else (status, "", {"location": "/new"})
    ) as server:
        assert send(small, f"{server.url}/old").receipts[0].delivered == delivered


@pytest.mark.parametrize("where", ["login", "query", "token", "header"])
def test_no_secret_is_shown_even_if_the_server_quotes_it(small, tmp_path, caplog, where):
    caplog.set_level(logging.DEBUG)
    with serving(lambda request: (400, {"message": f"{request.target} {request.headers}"})) as server:
        url = {
            "login": server.url.replace("//", "//me:made-up%2Fs3cr%26t@"),
            "query": f"{server.url}/?api_key=made-up%2Fs3cr%26t",
        }.get(where, server.url)
        settings = {"token": {"token": SECRET}, "header": {"headers": {"X-Key": SECRET}}}.get(where, {})
        target = add_backend(small.home, "M", "MARQUEZ", baseUrl=url, **settings) if settings else url
        result = export(small.workspace(), target, tmp_path / "out")
        with pytest.raises(ServiceError) as raised:
            view(target, "t", workspace=small.workspace())
    files = [path.read_text() for path in (tmp_path / "out").iterdir()]
    shown = " ".join(
        (json.dumps(result.to_json()), *files, caplog.text, *traceback.format_exception(raised.value))
    )
    assert server.url.removeprefix("http://") in result.errors[0]
    assert "s3cr" not in shown
    assert base64.b64encode(f"me:{SECRET}".encode()).decode() not in shown


def test_a_databases_password_reaches_no_event(small):
    small.connection("DW", manualUrl="jdbc:postgresql://me:made-up-pw@db:5432/dw")
    small.connection(
        "CRM", "MSSQLNATIVE", manualUrl="jdbc:sqlserver://crm:1433;password=made-up-pw;databaseName=crm"
    )
    with serving(in_turn()) as server:
        send(small, server.url, naming="openlineage")
    sent = b"".join(request.body for request in server.requests).decode()
    assert "made-up-pw" not in sent
    assert all(place in sent for place in ("postgres://db:5432", "mssql://crm:1433"))


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "127.0.0.1:1"},
        {"url": "http://me:s3cr/t@127.0.0.1"},
        {"token": "s3cr\nt"},
        {"retries": "s3cr"},
        {"headers": "s3cr"},
        {"naming": "s3cr"},
        {"token": "${UNSET}"},
        {"proxy": "ftp://me:s3cr@127.0.0.1"},
    ],
)
def test_bad_settings_are_bad_input_and_are_not_quoted(small, settings):
    with serving(in_turn()) as server, pytest.raises(InputError) as raised:
        send(small, **{"url": server.url, **settings})
    assert "s3cr" not in "".join(traceback.format_exception(raised.value))
    assert server.requests == []


def test_a_proxy_is_used(small):
    with serving(in_turn()) as server, serving(in_turn()) as proxy:
        assert send(small, f"{server.url}/events", proxy=proxy.url).errors == []
    assert ([one.target for one in proxy.requests], server.requests) == ([f"{server.url}/events"] * 2, [])


def test_tls_is_verified_unless_a_ca_file_or_the_setting_says_otherwise(small, tmp_path):
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run(
        [*make.split(), "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key],
        check=True,
        capture_output=True,
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    tls.load_cert_chain(cert, key)
    with serving(in_turn(), tls) as server:
        assert "CERTIFICATE_VERIFY_FAILED" in send(small, server.url).errors[0]
        assert send(small, server.url, caFile=cert).errors == []
        assert send(small, server.url, verifyTls="N").errors == []
        tls.verify_mode = ssl.CERT_REQUIRED
        assert send(small, server.url, caFile=cert, retries=0).errors != []
        assert send(small, server.url, caFile=cert, clientCertFile=cert, clientKeyFile=key).errors == []
        with pytest.raises(InputError, match="certificate or key file"):
            send(small, server.url, caFile=f"{cert}.missing")


def test_openmetadatas_200_that_stores_nothing_is_a_warning(small):
    with serving(lambda _: (200, {"status": "success", "lineageEdgesCreated": 0})) as server:
        assert codes_of(send(small, server.url)) == ["EVENTS_IGNORED"]


def test_a_receiver_is_no_source(small):
    with serving(in_turn()) as server, pytest.raises(InputError, match="NOT_A_SOURCE"):
        view(add_backend(small.home, "R", "OPENLINEAGE", url=server.url), "t", workspace=small.workspace())
