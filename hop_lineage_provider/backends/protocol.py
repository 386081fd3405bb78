"""The one narrow seam between us and every place that lineage is kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json


class Ownership(NamedTuple):
    """An export may remove only what we wrote earlier for the same job namespace and group."""

    job_namespace: str
    group: str | None


@dataclass(frozen=True)
class Delivery:
    #: Can be gone through once.
    events: Iterable[Json]
    export_run_id: str
    #: Set when the events are all that there is of that group, so that what they lack may be removed.
    replaces: Ownership | None = None
    warnings: tuple[LineageWarning, ...] = ()


@dataclass(frozen=True)
class Receipt:
    """What became of a delivery. Each error names an event that did not arrive."""

    target: str
    delivered: int = 0
    unchanged: int = 0
    removed: int = 0
    errors: tuple[str, ...] = ()
    warnings: tuple[LineageWarning, ...] = ()


class Backend(Protocol):
    #: In words, for messages. It holds no secret.
    where: str
    #: Those that the backend is set up with.
    namespaces: Namespaces

    def fetch(self, question: Question | None = None) -> Lineage:
        """At least what the question needs, near matches of its seed included. Without one, everything."""

    def deliver(self, delivery: Delivery) -> Receipt: ...
