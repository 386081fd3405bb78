"""Requests that always end, are tried again when that can help, and give no secret away."""

import base64
import html
import json
import logging
import re
import ssl
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote, urlencode

import httpx
import tenacity

from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.files import load_json
from hop_lineage_provider.core.redaction import is_secret_name, redact, safe_url
from hop_lineage_provider.events.reading import items, text

_Result = TypeVar("_Result")


def within(seconds: float, call: Callable[[], _Result]) -> _Result:
    """Raises TimeoutError when the time is up. The call goes on until the caller closes its connection."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    # Not an executor's thread: Python waits for those before it exits.
    threading.Thread(target=run, name="hop-lineage-request", daemon=True).start()
    return outcome.result(seconds)


MAX_REPLY_BYTES = 256 * 1024 * 1024
PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504})

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
# Somebody is waiting for a read.
_READ_RETRIES = 2
_MAX_REDIRECTS = 5
_MAX_DETAIL = 500
_SHORTEST_SECRET = 4
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_PAGE_TAG = re.compile(rb"<(!doctype html|html|head|body|form|script|meta|title)\b", re.IGNORECASE)
_SIGN_IN = re.compile(rb"\b(sign|log)[ -]?(in|on)\b", re.IGNORECASE)

# httpx logs each request's whole URL, which may carry a token.
_OUR_REQUEST = ContextVar("hop_lineage_request", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _OUR_REQUEST.get())


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        """None when the body is not JSON."""
        try:
            return load_json(self.body)
        except (ValueError, RecursionError):
            return None

    @property
    def is_web_page(self) -> bool:
        """As a gateway's sign-in page is. The type alone does not tell: servers label a plain "OK" HTML."""
        start = self.body[:65536].replace(b"\0", b"").lstrip(b" \t\r\n\xef\xbb\xbf\xfe\xff")
        if start.startswith((b"{", b"[")):
            return False
        kind = self.headers.get("content-type", "").lower()
        markup = start.startswith(b"<") and ("xml" not in kind or "html" in kind)
        return bool(markup or _PAGE_TAG.search(start) or _SIGN_IN.search(start))


class HttpError(ServiceError):
    """`status` is None when no reply came. `passing` is true when trying again may help."""

    def __init__(self, code: str, message: str, status: int | None = None, *, passing: bool = False) -> None:
        super().__init__(code, message)
        self.status = status
        self.passing = passing


class HttpClient:
    """Safe to share between threads. It connects on first use.

    :param ending: For a service whose paths we know, a pattern of those that the URL may already end in.
    """

    def __init__(self, config: BackendConfig, service: str, ending: str | None = None) -> None:
        self._config = config
        address = _address(config)
        #: Without the login.
        self.url = address.copy_with(userinfo=b"", fragment=None)
        if ending:
            base, mark, query = str(self.url).partition("?")
            self.url = httpx.URL(re.sub(rf"/*({ending})?/*$", "", base, count=1) + mark + query)
        self.where = f"{service} at {safe_url(str(self.url))}"
        login = (config.login or address.username, config.password or address.password)
        self._headers = _headers(config, login)
        self._secrets = _secrets(config, address, login, self._headers)

    def at(self, *path: str) -> str:
        """Below the URL. Each part may be any name."""
        address, mark, query = str(self.url).partition("?")
        return f"{address.rstrip('/')}/{'/'.join(map(_segment, path))}{mark}{query}"

    def request(
        self,
        method: str,
        url: str,
        query: Mapping[str, object] | None = None,
        body: object = None,
        *,
        retry: bool = True,
        timeout: float | None = None,
    ) -> Reply:
        """The last reply, whatever its status. Raises if there was none, or a web page posed as success.

        Each try has one deadline, from looking up the host to the last byte after any redirects.
        """
        given = urlencode({k: v for k, v in (query or {}).items() if v is not None}, quote_via=quote)
        target = httpx.URL(f"{url}{'&' if '?' in url else '?'}{given}" if given else url)
        content = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        retries = min(self._config.retries, _READ_RETRIES) if method == "GET" else self._config.retries
        wait = min(timeout or self._config.timeout, self._config.timeout)
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_result(_may_pass)
            | tenacity.retry_if_exception(lambda error: isinstance(error, HttpError) and error.passing),
            stop=lambda state: not retry or state.attempt_number > retries or _silent_again(state),
            wait=_pause,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        reply: Reply = attempts(self._in_time, method, target, content, wait)
        if reply.ok and reply.is_web_page:
            raise self.unexpected("it sent a web page, perhaps to sign in")
        return reply

    def get(self, url: str, query: Mapping[str, object] | None = None, *, holding: str) -> Any:
        """The JSON object, which must have the key `holding`. Another service's answer is no answer."""
        return self.content(self.request("GET", url, query), holding)

    def content(self, reply: Reply, holding: str) -> Any:
        if not reply.ok:
            raise self.refusal(reply)
        found = reply.json()
        if not isinstance(found, dict) or holding not in found:
            raise self.unexpected(f'it has no "{holding}"')
        return found

    def unexpected(self, what: str) -> HttpError:
        return HttpError("BAD_REPLY", f"{self.where} did not answer as expected: {what}. Check the URL.")

    def refusal(self, reply: Reply, explanation: str = "") -> HttpError:
        denied = reply.status in (401, 403)
        explanation = explanation or ("Check the key or login, and its rights." if denied else "")
        detail = self.without_secrets(_detail(reply))
        detail = " ".join(re.sub(r"(?s)<head.*</head>|<[^<>]*>|[\x00-\x1f]", " ", detail).split())
        said = f": {self.without_secrets(detail)[:_MAX_DETAIL].rstrip('.')}" if detail else ""
        return HttpError(
            "BACKEND_DENIED" if denied else "BACKEND_FAILED" if reply.status >= 429 else "BACKEND_REFUSED",
            f"{self.where} answered {reply.status}{said}. {explanation}".strip(),
            reply.status,
            passing=_may_pass(reply),
        )

    def without_secrets(self, message: str) -> str:
        return redact(message, self._secrets)

    @cached_property
    def _client(self) -> httpx.Client:
        try:
            return httpx.Client(verify=_tls(self._config), proxy=self._config.proxy or None)
        except OSError as error:
            cause = f"a certificate or key file cannot be used: {error.strerror or error}"
        except (ValueError, ImportError, httpx.InvalidURL):
            cause = "the proxy should be an http:// or https:// URL"
        raise InputError("BAD_BACKEND", f"The settings for {self.where}: {cause}.")

    def _in_time(self, method: str, url: httpx.URL, content: bytes | None, timeout: float) -> Reply:
        client = self._client
        with suppress(TimeoutError):
            return within(timeout, lambda: self._following(client, method, url, content, timeout))
        # That ends the request. One of another thread that it cuts off is tried again.
        vars(self).pop("_client", None)
        client.close()
        raise HttpError("BACKEND_TIMEOUT", f"{self.where} did not answer within {timeout:g} s.", passing=True)

    def _following(
        self, client: httpx.Client, method: str, url: httpx.URL, content: bytes | None, timeout: float
    ) -> Reply:
        for _ in range(_MAX_REDIRECTS):
            reply = self._once(client, method, url, content, timeout)
            if not (300 <= reply.status < 400 and "location" in reply.headers):
                return reply
            target = url.join(reply.headers["location"])
            # After any other status a write would be repeated as a read, and be lost unnoticed.
            if not _same_server(url, target) or (method != "GET" and reply.status not in (307, 308)):
                break
            url = target
        named = self.without_secrets(safe_url(str(target)))
        raise HttpError(
            "BACKEND_REDIRECTS",
            f"{self.where} redirects to {named}. Nothing was sent there. "
            "If it is a sign-in page, check the key or login; if it is the right address, make it the URL.",
            reply.status,
        )

    def _once(
        self, client: httpx.Client, method: str, url: httpx.URL, content: bytes | None, timeout: float
    ) -> Reply:
        failure: Exception
        headers = {**({"content-type": "application/json"} if content else {}), **self._headers}
        mark = _OUR_REQUEST.set(True)
        try:
            with client.stream(method, url, content=content, headers=headers, timeout=timeout) as reply:
                return Reply(reply.status_code, reply.headers, self._body(reply))
        except httpx.TimeoutException:
            failure = TimeoutError()
        # A client that another thread has just closed raises a RuntimeError.
        except (httpx.HTTPError, httpx.InvalidURL, RuntimeError) as error:
            cause = self.without_secrets(str(error) or type(error).__name__).rstrip(".")
            failure = HttpError(
                "BACKEND_UNREACHABLE",
                f"{self.where} cannot be reached: {cause}.",
                passing="CERTIFICATE_VERIFY_FAILED" not in cause,
            )
        finally:
            _OUR_REQUEST.reset(mark)
        # Raised out here so that it has no context: httpx's errors hold the request, headers and all.
        raise failure

    def _body(self, reply: httpx.Response) -> bytes:
        body = bytearray()
        for chunk in reply.iter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                limit = MAX_REPLY_BYTES >> 20
                raise HttpError("REPLY_TOO_LARGE", f"{self.where} sent a reply of more than {limit} MB.")
        return bytes(body)


def _segment(name: str) -> str:
    """A name as one part of a URL's path. Dots are encoded too, or `..` would leave the path."""
    return quote(name, safe="") if name.strip(".") else name.replace(".", "%2E")


def _address(config: BackendConfig) -> httpx.URL:
    try:
        url = httpx.URL(config.url.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise InputError(
        "BAD_BACKEND",
        f"The backend {config.name} needs a URL such as https://host:5000. "
        "Special characters in a password must be percent-encoded.",
    )


def _headers(config: BackendConfig, login: tuple[str, str]) -> dict[str, str]:
    headers = {"accept": "application/json", "user-agent": "hop-lineage-provider"}
    if any(login):
        headers["authorization"] = "Basic " + base64.b64encode(":".join(login).encode()).decode()
    if config.token:
        headers["authorization"] = f"Bearer {config.token.strip()}"
    if config.api_key:
        headers[config.api_key_header.strip().lower() or "authorization"] = config.api_key.strip()
    headers |= {name.strip().lower(): value.strip() for name, value in config.headers.items()}
    if not all(_HEADER_NAME.fullmatch(k) and _HEADER_VALUE.fullmatch(v) for k, v in headers.items()):
        raise InputError(
            "BAD_BACKEND",
            f"The backend {config.name} has a key or header with a character that HTTP forbids.",
        )
    return headers


def _secrets(
    config: BackendConfig, address: httpx.URL, login: tuple[str, str], headers: Mapping[str, str]
) -> set[str]:
    """Also in the forms in which a server may quote them back."""
    plain = {config.api_key.strip(), config.token.strip(), login[1], headers.get("authorization", "")}
    plain |= {*config.headers.values(), *map(unquote, re.findall(r"//[^:]*:(.*)@", config.proxy))}
    plain |= {
        value
        for name, value in address.params.multi_items()
        if is_secret_name(name) or re.search("key|sig|auth|code", name, re.IGNORECASE)
    }
    plain |= {secret.rpartition(" ")[2] for secret in plain}
    forms = (str, html.escape, lambda secret: quote(secret, safe=""), lambda secret: json.dumps(secret)[1:-1])
    return {form(secret) for secret in plain if len(secret) >= _SHORTEST_SECRET for form in forms}


def _tls(config: BackendConfig) -> ssl.SSLContext:
    if not config.url.strip().lower().startswith("https:"):
        # Never used, and loading the usual certificates takes longer than most requests.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if config.ca_file and config.verify_tls:
        context = ssl.create_default_context(cafile=config.ca_file)
    else:
        context = httpx.create_ssl_context(verify=config.verify_tls)
    if config.client_cert_file:
        # With no password given, OpenSSL would ask for an encrypted key's on the terminal.
        context.load_cert_chain(config.client_cert_file, config.client_key_file or None, password="")
    return context


def _same_server(old: httpx.URL, new: httpx.URL) -> bool:
    return (old.scheme, old.host, old.port) == (new.scheme, new.host, new.port)


def _may_pass(reply: Reply) -> bool:
    # Marquez answers JSON that it cannot read with status 500 and the true code in the body.
    return reply.status in PASSING_STATUSES and not re.match(rb'\{\s*"code":\s*4\d\d\b', reply.body)


def _silent_again(state: tenacity.RetryCallState) -> bool:
    """A silent server costs a whole timeout for each try, so it gets only one more."""
    error = state.outcome.exception() if state.outcome else None
    return state.attempt_number > 1 and isinstance(error, HttpError) and error.code == "BACKEND_TIMEOUT"


def _pause(state: tenacity.RetryCallState) -> float:
    reply = state.outcome.result() if state.outcome and not state.outcome.failed else None
    asked = reply.headers.get("retry-after", "") if reply else ""
    usual = _FIRST_PAUSE * 2.0 ** (state.attempt_number - 1)
    return min(float(asked) if asked.isdecimal() else usual, _LONGEST_PAUSE)


def _detail(reply: Reply) -> str:
    found = reply.json()
    said = (text(found, key) for key in ("detail", "message", "errorMessage", "title"))
    listed = "; ".join(map(str, items(found, "errors")))
    return next(filter(None, said), listed) or reply.body[:100_000].decode(errors="replace")
