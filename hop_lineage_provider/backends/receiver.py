"""Anything that takes OpenLineage events by POST, such as DataHub or OpenMetadata."""

from collections.abc import Callable
from dataclasses import replace

from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.http import PASSING_STATUSES, HttpClient, HttpError, Reply
from hop_lineage_provider.backends.protocol import Delivery, Receipt
from hop_lineage_provider.backends.receiver_events import TablesOnly, for_catalogue
from hop_lineage_provider.backends.sending import send_each
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.merging import some_of
from hop_lineage_provider.events.reading import items, part, text

_OPENMETADATA_PATH = "/v1/openlineage/lineage"
_MUST_KNOW = "It must already know the tables, usually by their OpenLineage names (naming: openlineage)."


class ReceiverBackend:
    def __init__(
        self, config: BackendConfig, namespaces: Namespaces, prepare: Callable[[Json], Json] = dict
    ) -> None:
        self._prepare = prepare
        self._http = HttpClient(config, "the OpenLineage receiver")
        self._config = config
        self.where = self._http.where
        self.namespaces = receiver_namespaces(config, namespaces)

    def fetch(self, question: Question | None = None) -> Lineage:
        raise write_only(self.where)

    def deliver(self, delivery: Delivery) -> Receipt:
        outcome, tables = _Outcome(self._http), TablesOnly(delivery.lineage)

        def post(event: Json, retry: bool) -> None:
            body = self._prepare(for_catalogue(event, schemas=self._config.send_schemas))
            outcome.note(event, self._http.request("POST", str(self._http.url), body=body, retry=retry))

        events = tables.events(delivery.events) if _is_openmetadata(self._config) else delivery.events
        receipt = send_each(self.where, events, post, dry_run=delivery.dry_run)
        warnings = cannot_prune(self.where, delivery) + tables.warnings(self.where) + outcome.warnings()
        return replace(receipt, delivered=receipt.delivered - outcome.skipped, warnings=warnings)

    def test(self) -> str:
        reply = self._http.request("GET", str(self._http.url))
        if reply.status in (401, 403) or reply.status in PASSING_STATUSES - {500}:
            raise self._http.refusal(reply)
        return f"It answers ({reply.status} to a GET). Only an export shows whether it takes events."


class _Outcome:
    """Reads the replies of one delivery. A 200 may say that only part of an event was stored, or nothing."""

    def __init__(self, http: HttpClient) -> None:
        self._http = http
        #: Events that were refused only because the receiver does not know their sources.
        self.skipped = 0
        self._ignored = 0
        self._partial: list[str] = []
        self._unknown: set[str] = set()

    def note(self, event: Json, reply: Reply) -> None:
        """Raises if the event was refused."""
        said = part(reply.json())
        status, edges = (text(said, "status") or "").lower(), said.get("lineageEdgesCreated")
        inputs, outputs = ({text(one, "name") for one in items(event, s)} for s in ("inputs", "outputs"))
        unknown = {
            self._http.without_secrets(text(one, "name") or str(one))
            for one in items(said, "unresolvedDatasets")
        }
        if not reply.ok or status in ("failure", "failed", "error") or said.get("success") is False:
            if not unknown or not unknown <= inputs - outputs:
                raise self._refusal(reply, unknown)
            self.skipped += 1
        elif edges == 0 and not unknown:
            self._ignored += bool(inputs) and event.get("eventType") == "COMPLETE"
            return
        # Older releases of OpenMetadata show it only by making too few edges.
        too_few = isinstance(edges, int) and edges < len(inputs - outputs) * len(outputs)
        if unknown or too_few or status.startswith("partial") or reply.status == 207:
            self._partial.append(text(event, "job", "name") or "")
            self._unknown |= unknown

    def warnings(self) -> tuple[LineageWarning, ...]:
        where, found = self._http.where, []
        if self._ignored:
            message = f"{where} accepted {self._ignored} events but made no lineage of them. {_MUST_KNOW}"
            found.append(LineageWarning("EVENTS_IGNORED", message))
        if self._partial:
            cause = f" It does not know {some_of(sorted(self._unknown))}." if self._unknown else ""
            message = f"{where} did not store all the lineage of {some_of(self._partial)}.{cause}"
            found.append(LineageWarning("PARTLY_DELIVERED", message))
        return tuple(found)

    def _refusal(self, reply: Reply, unknown: set[str]) -> HttpError:
        hint = "The URL must be the whole endpoint." if reply.status in (404, 405) else ""
        error = self._http.refusal(
            reply, f"It does not know {some_of(sorted(unknown))}. {_MUST_KNOW}" if unknown else hint
        )
        if reply.ok:
            # It is about this event, and says nothing against the server.
            error.status = 400
        return error


def receiver_namespaces(config: BackendConfig, namespaces: Namespaces) -> Namespaces:
    """OpenMetadata cannot find a table by Hop's name, so there the default naming is OpenLineage's."""
    return (
        namespaces.otherwise(Namespaces(None, None, "openlineage"))
        if _is_openmetadata(config)
        else namespaces
    )


def _is_openmetadata(config: BackendConfig) -> bool:
    return _OPENMETADATA_PATH in config.url


def write_only(where: str) -> InputError:
    return InputError("NOT_A_SOURCE", f"Lineage can be sent to {where}, but not read from there.")


def cannot_prune(where: str, delivery: Delivery) -> tuple[LineageWarning, ...]:
    warning = LineageWarning("NOT_PRUNED", f"Nothing can be removed from {where}.")
    return (warning,) if delivery.prune else ()
