"""The transport that Airflow's OpenLineage provider is configured with.

The provider's own `emit` swallows delivery errors, as do two kinds of transport. So the configuration is
taken from the provider, and the events are handed to plain transports, which raise.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from openlineage.client import event_v2
from openlineage.client.transport import get_default_factory

from hop_lineage_provider.backends.config import DEFAULT_TIMEOUT
from hop_lineage_provider.backends.http import HttpError, Reply, within
from hop_lineage_provider.backends.marquez.names import storable
from hop_lineage_provider.backends.receiver import for_catalogue
from hop_lineage_provider.backends.sending import Transport
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json

_WHERE = "Airflow's OpenLineage transport"
_GOES_NOWHERE = ("console", "noop")
_REPORTS_FAILURES = ("http", "file")
_CLOSE_SECONDS = 60
# The transport tries up to six times, each with its timeout, and pauses between them.
_TIMEOUTS_PER_EVENT = 8


def configured_transport() -> Transport:
    leaves: list[Any] = []
    emit = _sender(_provider_transport(), leaves)
    kinds = sorted({str(leaf.kind) for leaf in leaves})
    if not kinds:
        raise InputError(
            "NO_TRANSPORT", "Airflow's OpenLineage provider has no transport that goes anywhere."
        )

    def close() -> None:
        with _as_service_error():
            done = [leaf.close(_CLOSE_SECONDS) for leaf in leaves]
        if False in done:
            raise ServiceError("BACKEND_TIMEOUT", f"{_WHERE} still held events after {_CLOSE_SECONDS} s.")

    warnings = tuple(
        LineageWarning("DELIVERY_UNCONFIRMED", f"A {kind} transport may not report an event that it lost.")
        for kind in kinds
        if kind not in _REPORTS_FAILURES
    )
    return Transport(f"{_WHERE} ({', '.join(kinds)})", emit, close, warnings)


def _provider_transport() -> Any:
    try:
        from airflow.providers.openlineage import conf
        from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter
    except ImportError as error:
        raise InputError("MISSING_EXTRA", f"{_WHERE} needs apache-airflow-providers-openlineage.") from error
    if conf.is_disabled():
        raise InputError(
            "NO_TRANSPORT", "Airflow's OpenLineage provider is switched off, or has no transport."
        )
    try:
        return OpenLineageAdapter().get_or_create_openlineage_client().transport
    except Exception as error:
        # Not its text, which may quote the configuration and so a key.
        raise InputError("NO_TRANSPORT", f"{_WHERE} cannot be set up ({type(error).__name__}).") from None


def _sender(transport: Any, leaves: list[Any]) -> Callable[[Json], None]:
    if transport.kind == "composite":
        parts = [_sender(one, leaves) for one in transport.transports if one.kind not in _GOES_NOWHERE]
        return lambda event: _to_several(parts, event, all_of_them=transport.config.continue_on_success)
    if transport.kind == "async_http":
        transport = _one_at_a_time(transport.config)
    if transport.kind not in _GOES_NOWHERE:
        leaves.append(transport)
    may_be_marquez = transport.kind == "http" and transport.endpoint.strip("/") == "api/v1/lineage"

    def emit(event: Json) -> None:
        if transport.kind != "file":
            event = for_catalogue(event)
        run_event = _run_event(storable(event)[0] if may_be_marquez else event)
        if transport.kind == "http":
            _post(transport, run_event)
        else:
            with _as_service_error():
                transport.emit(run_event)

    return emit


def _post(transport: Any, event: event_v2.RunEvent) -> None:
    # A redirect would take the key's header to another host, or turn the POST into a GET.
    transport.session.max_redirects = 0
    seconds = _TIMEOUTS_PER_EVENT * (transport.timeout or DEFAULT_TIMEOUT)

    def send() -> Any:
        with _as_service_error():
            return transport.emit(event)

    try:
        response = within(seconds, send)
    except TimeoutError:
        raise HttpError("BACKEND_TIMEOUT", f"{_WHERE} got no whole answer within {seconds:g} s.") from None
    kind = httpx.Headers({"content-type": response.headers.get("content-type", "")}, "latin-1")
    reply = Reply(response.status_code, kind, response.content)
    if not reply.ok or reply.is_web_page:
        raise HttpError("BAD_REPLY", f"{_WHERE} was answered with a web page, perhaps to sign in.")


def _to_several(senders: list[Callable[[Json], None]], event: Json, *, all_of_them: bool) -> None:
    failures = []
    for send in senders:
        try:
            send(event)
        except ServiceError as error:
            failures.append(error)
        else:
            if not all_of_them:
                return
    if failures:
        raise failures[0]


def _one_at_a_time(config: Any) -> Any:
    plain = get_default_factory().create({"type": "http", "url": config.url})
    for name in ("endpoint", "timeout", "verify", "auth", "compression", "custom_headers", "ssl_context"):
        if hasattr(config, name):
            setattr(plain.config, name, getattr(config, name))  # type: ignore[attr-defined]
    return type(plain)(plain.config)  # type: ignore[attr-defined, call-arg]


def _run_event(event: Json) -> event_v2.RunEvent:
    return event_v2.RunEvent(
        eventType=event_v2.RunState(event["eventType"]),
        eventTime=event["eventTime"],
        producer=event["producer"],
        run=event_v2.Run(**event["run"]),
        job=event_v2.Job(**event["job"]),
        inputs=[event_v2.InputDataset(**one) for one in event["inputs"]],
        outputs=[event_v2.OutputDataset(**one) for one in event["outputs"]],
    )


@contextmanager
def _as_service_error() -> Iterator[None]:
    """Only the status and the kind of error are told: the libraries' texts hold whole URLs."""
    try:
        yield
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"was answered with {status}" if status else f"failed with {type(error).__name__}"
        raise HttpError("BACKEND_FAILED", f"{_WHERE} {cause}.", status) from None
