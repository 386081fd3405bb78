"""Anything that takes OpenLineage events by POST, such as DataHub or OpenMetadata."""

from collections.abc import Callable
from dataclasses import replace

from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.http import PASSING_STATUSES, HttpClient
from hop_lineage_provider.backends.protocol import Delivery, Receipt
from hop_lineage_provider.backends.sending import send_each
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import part


class ReceiverBackend:
    def __init__(
        self, config: BackendConfig, namespaces: Namespaces, prepare: Callable[[Json], Json] = dict
    ) -> None:
        self._prepare = prepare
        self._http = HttpClient(config, "the OpenLineage receiver")
        self.where = self._http.where
        self.namespaces = namespaces

    def fetch(self, question: Question | None = None) -> Lineage:
        raise write_only(self.where)

    def deliver(self, delivery: Delivery) -> Receipt:
        ignored = 0

        def post(event: Json, retry: bool) -> None:
            nonlocal ignored
            reply = self._http.request("POST", str(self._http.url), body=self._prepare(event), retry=retry)
            if not reply.ok:
                hint = "The URL must be the whole endpoint." if reply.status in (404, 405) else ""
                raise self._http.refusal(reply, hint)
            # OpenMetadata answers 200 to an event whose tables it does not know.
            ignored += bool(event.get("inputs")) and part(reply.json()).get("lineageEdgesCreated") == 0

        receipt = send_each(self.where, delivery.events, post, dry_run=delivery.dry_run)
        warnings = cannot_prune(self.where, delivery)
        if ignored:
            message = (
                f"{self.where} accepted {ignored} events but made no lineage of them. "
                "It must already know the tables, usually by their OpenLineage names (naming: openlineage)."
            )
            warnings += (LineageWarning("EVENTS_IGNORED", message),)
        return replace(receipt, warnings=warnings)

    def test(self) -> str:
        reply = self._http.request("GET", str(self._http.url))
        if reply.status in (401, 403) or reply.status in PASSING_STATUSES - {500}:
            raise self._http.refusal(reply)
        return f"It answers ({reply.status} to a GET). Only an export shows whether it takes events."


def write_only(where: str) -> InputError:
    return InputError("NOT_A_SOURCE", f"Lineage can be sent to {where}, but not read from there.")


def cannot_prune(where: str, delivery: Delivery) -> tuple[LineageWarning, ...]:
    warning = LineageWarning("NOT_PRUNED", f"Nothing can be removed from {where}.")
    return (warning,) if delivery.prune else ()
