"""The one narrow seam between us and every place that lineage is kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import PRODUCER, Json
from hop_lineage_provider.events.reading import part, text


class Ownership(NamedTuple):
    """For whom we wrote an event."""

    job_namespace: str
    group: str | None
    project_key: str | None = None
    model_file: str | None = None

    @classmethod
    def of(cls, event: object) -> "Ownership | None":
        """None for another producer's event."""
        namespace = text(event, "job", "namespace")
        if namespace is None or text(event, "producer") != PRODUCER:
            return None
        facet = part(event, "run", "facets", "hop_export")
        group, project, model = (text(facet, key) for key in ("resourceGroup", "projectKey", "modelFilename"))
        return cls(namespace, group, project, model)


@dataclass(frozen=True)
class Replaced:
    """What an export of a whole group may remove: only what we wrote for this project and environment."""

    job_namespace: str
    project_key: str
    group: str | None
    #: All the project's groups. What any other left is replaced too. None if that list may be partial.
    groups: frozenset[str] | None = None
    #: The project's model files outside this export. They may have been exported singly, with no group.
    other_models: frozenset[str] = frozenset()

    def covers(self, owner: Ownership | None) -> bool:
        if not owner or (owner.job_namespace, owner.project_key) != (self.job_namespace, self.project_key):
            return False
        if owner.group == self.group:
            return True
        if owner.group:
            return self.groups is not None and owner.group not in self.groups
        model = owner.model_file or ""
        return model.startswith("${PROJECT_HOME}") and model not in self.other_models


@dataclass(frozen=True)
class Receipt:
    """What became of a delivery. Each error names an event that did not arrive."""

    target: str
    delivered: int = 0
    unchanged: int = 0
    failed: int = 0
    #: The jobs that are no longer in the models and were removed, or in a dry run would be.
    removed: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    warnings: tuple[LineageWarning, ...] = ()


@dataclass(frozen=True)
class Delivery:
    #: Can be gone through once.
    events: Iterable[Json]
    export_run_id: str
    #: Set when the events are all that there is of that group, so that what they lack may be removed.
    #: Without it nothing is removed.
    replaces: Replaced | None = None
    warnings: tuple[LineageWarning, ...] = ()
    #: What the events were made from, for a target that must know more than one job at a time.
    lineage: Lineage | None = None
    #: The events tell of real loads, not of the lineage: all are kept, and they replace nothing.
    runs: bool = False
    #: Leave out what the server already holds, where it can say so.
    skip_unchanged: bool = False
    #: Let a server drop what `replaces` allows. A folder always does.
    prune: bool = False
    #: Count what would be done, and change nothing.
    dry_run: bool = False
    #: What the servers of the same export said, for a folder's summary.
    posted: tuple[Receipt, ...] = ()


class Backend(Protocol):
    #: In words, for messages. It holds no secret.
    where: str
    #: Those that the backend is set up with.
    namespaces: Namespaces

    def fetch(self, question: Question | None = None) -> Lineage:
        """At least what the question needs, near matches of its seed included. Without one, everything.

        Depth 0 asks only whether the seed is there. Any other depth gets all that lies in that direction.
        """

    def deliver(self, delivery: Delivery) -> Receipt: ...

    def test(self) -> str:
        """What was found there, in words. It changes nothing, and raises if the backend cannot be used."""
