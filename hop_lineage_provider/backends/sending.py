"""Sends events one after another. A refused one does not stop the rest; a server that is down does."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.backends.http import HttpError
from hop_lineage_provider.backends.protocol import Delivery, Receipt, Target
from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.core.names import Namespaces, NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import text

#: Takes an event and whether to try it again. Raises a ServiceError if it did not arrive.
Send = Callable[[Json, bool], object]

_ABOUT_THE_EVENT = frozenset({400, 409, 413, 422, 500})
_FAILURES_IN_A_ROW = 3


def send_each(where: str, events: Iterable[Json], send: Send, *, dry_run: bool = False) -> Receipt:
    pending = iter(events)
    if dry_run:
        return Receipt(where, sum(1 for _ in pending))
    delivered = in_a_row = outages = 0
    errors: list[str] = []
    for event in pending:
        try:
            # When every event fails, pausing over each would take hours.
            send(event, in_a_row < _FAILURES_IN_A_ROW - 1)
        except ServiceError as error:
            errors.append(not_delivered(event, error))
            in_a_row += 1
            outages = outages + 1 if _is_outage(error) else 0
            if outages >= _FAILURES_IN_A_ROW or _is_hopeless(error):
                break
        else:
            delivered, in_a_row, outages = delivered + 1, 0, 0
    left = sum(1 for _ in pending)
    failed = len(errors) + left
    if left:
        errors.append(f"NOT_SENT: {left} more events were not sent to {where} after that.")
    return Receipt(where, delivered, failed=failed, errors=tuple(errors))


def pruned(
    receipt: Receipt,
    delivery: Delivery,
    stale: Callable[[], Sequence[NodeKey]],
    remove: Callable[[NodeKey], object],
) -> Receipt:
    """After the events: removes the jobs that are no longer in the models, or only warns of them."""
    if receipt.failed and delivery.prune:
        skipped = LineageWarning(
            "NOT_PRUNED", f"Nothing was removed from {receipt.target}, as events failed."
        )
        return replace(receipt, warnings=(*receipt.warnings, skipped))
    if receipt.failed or delivery.replaces is None:
        return receipt
    removed: list[str] = []
    try:
        jobs = stale()
        for job in jobs if delivery.prune else ():
            if not delivery.dry_run:
                remove(job)
            removed.append(job.name)
    except ServiceError as error:
        message = f"Old jobs could not be {'removed' if delivery.prune else 'looked for'}: {error.message}"
        if delivery.prune:
            return replace(receipt, removed=tuple(removed), errors=(f"{error.code}: {message}",))
        return replace(receipt, warnings=(*receipt.warnings, LineageWarning("NOT_COMPARED", message)))
    if jobs and not delivery.prune:
        message = (
            f"{receipt.target} still holds {some_of(job.name for job in jobs)}, which the models no longer "
            "have. Export with prune to remove them."
        )
        return replace(receipt, warnings=(*receipt.warnings, LineageWarning("STALE_JOBS", message)))
    return replace(receipt, removed=tuple(removed))


def cannot_prune(where: str, delivery: Delivery) -> tuple[LineageWarning, ...]:
    warning = LineageWarning("NOT_PRUNED", f"Nothing can be removed from {where}.")
    return (warning,) if delivery.prune else ()


def not_delivered(event: Json, error: ServiceError) -> str:
    return f"{error.code}: {text(event, 'job', 'name')} was not delivered: {error.message}"


def _is_outage(error: ServiceError) -> bool:
    return isinstance(error, HttpError) and error.status not in _ABOUT_THE_EVENT


def _is_hopeless(error: ServiceError) -> bool:
    return error.code in ("BACKEND_TIMEOUT", "BACKEND_REDIRECTS") or getattr(error, "status", None) == 401


class Transport(NamedTuple):
    """A way of sending that is set up elsewhere, as that of Airflow's OpenLineage provider is."""

    where: str
    #: Raises a ServiceError if the event did not arrive. It does its own retrying.
    emit: Callable[[Json], None]
    #: Waits for what is still on its way.
    close: Callable[[], None]
    warnings: tuple[LineageWarning, ...] = ()


class TransportBackend(Target):
    def __init__(self, transport: Transport, namespaces: Namespaces) -> None:
        self.where = transport.where
        self.namespaces = namespaces
        self._transport = transport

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
