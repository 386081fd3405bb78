"""What a backend is: a `Source` gives lineage, and a `Target` takes events. A service is one or both."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import PRODUCER, Json
from hop_lineage_provider.events.reading import part, pipeline_origin, text


class Ownership(NamedTuple):
    """The project, group and model that one of our events was written for."""

    job_namespace: str
    group: str | None
    project_key: str | None = None
    model_file: str | None = None
    #: Instead of a group and a model.
    pipeline_file: str | None = None

    @classmethod
    def of(cls, event: object) -> "Ownership | None":
        """None for another producer's event."""
        namespace = text(event, "job", "namespace")
        if namespace is None or text(event, "producer") != PRODUCER:
            return None
        if origin := pipeline_origin(event):
            return cls(namespace, None, text(origin, "projectKey"), pipeline_file=text(origin, "file"))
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
    #: Pipelines and workflows that could not be read. Their jobs are unknown, not gone.
    unread_pipelines: frozenset[str] = frozenset()

    def covers(self, owner: Ownership | None) -> bool:
        if not owner or (owner.job_namespace, owner.project_key) != (self.job_namespace, self.project_key):
            return False
        if owner.pipeline_file:
            return owner.pipeline_file not in self.unread_pipelines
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


class Backend(ABC):
    #: In words, for messages. It holds no secret.
    where: str
    #: Those that the backend is set up with.
    namespaces = Namespaces()

    @abstractmethod
    def test(self) -> str:
        """Says what is there, and changes nothing. It raises if the backend cannot be used."""

    def as_source(self) -> "Source":
        raise InputError("NOT_A_SOURCE", f"Lineage can be sent to {self.where}, but not read from there.")

    def as_target(self) -> "Target":
        raise InputError(
            "NOT_A_TARGET", "The models are a source of lineage; nothing can be exported to them."
        )

    def job_namespaces_of(self, project_key: str) -> set[str]:
        """The job namespaces in which it holds that project, if it can tell cheaply."""
        return set()


class Source(Backend):
    """A subclass needs only `fetch` and `test`."""

    #: It holds what was exported, which may be older than the project's files.
    is_export = True

    @abstractmethod
    def fetch(self, question: Question | None = None) -> Lineage:
        """At least all that lies in the question's direction, and its seed's near matches. Default: all."""

    def fetch_for(self, project_key: str | None, question: Question | None = None) -> Lineage:
        """Like `fetch`, but it may leave out the projects that have nothing to do with this one."""
        return self.fetch(question)

    def fetch_seed(self, project_key: str | None, question: Question) -> Lineage:
        """Like `fetch_for`, but only the seed or its near matches are needed. The gate asks this."""
        return self.fetch_for(project_key, question)

    def require_complete(self, question: Question | None = None) -> None:
        """Raises the error of any file that `fetch` skipped, since a missing seed may be in it."""

    def adapt(self, question: Question) -> Question:
        """The question with its seed named as this source names it."""
        return question

    def unread_consumers(self) -> tuple[LineageWarning, ...]:
        """Warns if the settings leave out jobs that may be downstream."""
        return ()

    def without_default_group(self) -> "Source":
        return self

    def semantic_models(self) -> SemanticModels | None:
        """None if it holds none of its own, so that the project's are used."""
        return None

    def as_source(self) -> "Source":
        return self


class Target(Backend):
    """A subclass needs only `deliver` and `test`."""

    #: It stores the receipts of the export's other targets, so it gets its events last.
    keeps_receipts = False

    @property
    def label(self) -> str:
        """Its name on a receipt."""
        return self.where

    @abstractmethod
    def deliver(self, delivery: Delivery) -> Receipt: ...

    def delete(
        self, *, run_id: str | None = None, job_namespace: str | None = None, job_name: str | None = None
    ) -> int:
        """Deletes the events of one run, or of one job, and returns how many there were."""
        raise InputError("BAD_VALUE", f"Events cannot be deleted from {self.where}. Export with prune.")

    def as_target(self) -> "Target":
        return self
