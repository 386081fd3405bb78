"""A way of sending events that is set up elsewhere, as that of Airflow's OpenLineage provider is."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.backends.protocol import Delivery, Receipt
from hop_lineage_provider.backends.receiver import cannot_prune, write_only
from hop_lineage_provider.backends.sending import send_each
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json


class Transport(NamedTuple):
    where: str
    #: Raises a ServiceError if the event did not arrive. It does its own retrying.
    emit: Callable[[Json], None]
    #: Waits for what is still on its way.
    close: Callable[[], None]
    warnings: tuple[LineageWarning, ...] = ()


class TransportBackend:
    def __init__(self, transport: Transport, namespaces: Namespaces) -> None:
        self.where = transport.where
        self.namespaces = namespaces
        self._transport = transport

    def fetch(self, question: Question | None = None) -> Lineage:
        raise write_only(self.where)

    def deliver(self, delivery: Delivery) -> Receipt:
        receipt = send_each(
            self.where,
            delivery.events,
            lambda event, _: self._transport.emit(event),
            dry_run=delivery.dry_run,
        )
        self._transport.close()
        return replace(receipt, warnings=self._transport.warnings + cannot_prune(self.where, delivery))

    def test(self) -> str:
        return "It is set up. Only an export shows whether it takes events."
