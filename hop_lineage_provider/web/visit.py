"""One request, and what its caller may see. Every route gets its project and its question from here."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

from cachetools import LRUCache
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import (
    DatasetSeed,
    Direction,
    FileSeed,
    JobSeed,
    Question,
    Seed,
    TableSeed,
)
from hop_lineage_provider.core.view import View
from hop_lineage_provider.publishing.definitions import DefinitionKind
from hop_lineage_provider.web.dag_loads import DagLoads, dag_loads
from hop_lineage_provider.web.host import Caller, DagUse, Host
from hop_lineage_provider.web.problems import ForbiddenError, NotFoundError
from hop_lineage_provider.web.projects import PageProject
from hop_lineage_provider.workspace.backends import MODELS

_SEEDS = ("table", "dataset", "job", "file")
_OVERRIDES = ("direction", "depth", "jobs", "layers", "open")


class Parameters(BaseModel):
    """A request's query parameters. They are only names: none is opened as a path, URL or connection."""

    model_config = ConfigDict(frozen=True)

    dag_id: str | None = None
    project: str | None = None
    view: str | None = None
    table: str | None = None
    layer: Layer | None = None
    model: str | None = None
    dataset: str | None = None
    job: str | None = None
    #: A workflow or a pipeline, by its path in the project.
    file: str | None = None
    namespace: str | None = None
    source: str | None = None
    direction: Direction | None = None
    depth: Annotated[int, Field(ge=1)] | None = None
    jobs: bool | None = None
    times: bool | None = None
    layers: frozenset[Layer] | None = None
    #: Ids of nodes at which to go on past the depth.
    open: frozenset[str] | None = None
    wave: str | None = None
    #: A fixed longest time for the seed's load, in milliseconds.
    limit: Annotated[int, Field(ge=0, lt=10**15)] | None = None
    node: str | None = None
    column: str | None = None
    kind: DefinitionKind = "table"
    run_wave: str | None = None
    q: str = ""

    @classmethod
    def parse(cls, parameters: Iterable[tuple[str, str]]) -> Self:
        given = [(name, value) for name, value in parameters if value]
        values: dict[str, object] = dict(given)
        values["open"] = [value for name, value in given if name == "open"] or None
        if layers := values.get("layers"):
            values["layers"] = str(layers).split(",")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                "BAD_ADDRESS", f"{problem['loc'][0]} in the address: {problem['msg']}."
            ) from None

    @property
    def asks_anew(self) -> bool:
        """Whether the request names a seed or changes the saved view."""
        return any(getattr(self, name) is not None for name in (*_SEEDS, *_OVERRIDES, "source"))

    def question(self, saved: Question | None) -> Question:
        if sum(getattr(self, name) is not None for name in (*_SEEDS, "view")) != 1:
            raise InputError("BAD_ADDRESS", "The address must name one view, table, dataset, job or file.")
        base = saved or Question(self._seed())
        layers = base.layers if self.layers is None else self.layers
        return replace(
            base,
            direction=self.direction or base.direction,
            depth=self.depth or base.depth,
            include_jobs=base.include_jobs if self.jobs is None else self.jobs,
            include_load_times=base.include_load_times if self.times is None else self.times,
            layers=frozenset() if layers == set(Layer) else layers,
        )

    def _seed(self) -> Seed:
        if self.file:
            return FileSeed(self.file, self.namespace)
        if self.table:
            return TableSeed(self.table, self.layer, self.model)
        return (
            DatasetSeed(self.dataset, self.namespace)
            if self.dataset
            else JobSeed(self.job or "", self.namespace)
        )


class Asked(NamedTuple):
    project_id: str
    question: Question
    source: str | None
    opened: frozenset[str]


@dataclass
class Visit:
    host: Host
    caller: Caller
    parameters: Parameters
    #: The views that this application drew last, so that a click on a node need not ask the backend again.
    drawn: LRUCache[Asked, View]

    def admit(self) -> None:
        dag_id = self.parameters.dag_id
        if dag_id is None:
            self.require_explorer("The Lineage page")
        elif not self.caller.may_read_dag(dag_id):
            raise ForbiddenError(f"This tab needs the right to read the Dag {dag_id}.")

    @cached_property
    def may_explore(self) -> bool:
        return self.caller.may_explore()

    def require_explorer(self, what: str) -> None:
        if not self.may_explore:
            raise ForbiddenError(f"{what} needs the right to read Airflow's assets.")

    @cached_property
    def uses(self) -> list[DagUse]:
        return list(self.host.uses_of(self.parameters.dag_id)) if self.parameters.dag_id else []

    @cached_property
    def loads(self) -> DagLoads:
        """What the Dag's own tasks run in Hop."""
        tasks = self.host.hop_tasks(self.parameters.dag_id) if self.parameters.dag_id else []
        return dag_loads(self.host, tasks, [use.project for use in self.uses])

    @cached_property
    def project_ids(self) -> list[str]:
        """On a Dag's tab, only those that the Dag uses."""
        configured = list(self.host.project_ids())
        if self.parameters.dag_id is None:
            return configured
        named = [use.project for use in self.uses if use.view]
        used = (*named, *(load.project for load in self.loads.loads), *(use.project for use in self.uses))
        return list(dict.fromkeys(project for project in used if project in configured))

    @cached_property
    def project_id(self) -> str:
        allowed = list(self.host.project_ids()) if self.may_explore else self.project_ids
        wanted = self.parameters.project or next(iter(self.project_ids or allowed), None)
        if wanted is not None and wanted in allowed:
            return wanted
        self.require_explorer("A project that this Dag does not use")
        raise NotFoundError(
            "UNKNOWN_PROJECT", f"[hop_lineage] projects does not list {wanted or 'any project'}."
        )

    @cached_property
    def project(self) -> PageProject:
        return self.host.project(self.project_id)

    def offered_views(self, project_id: str, project: PageProject) -> dict[str, str | None]:
        """The names of the views to list, each with the source that the Dag's task gives it."""
        uses = [use for use in self.uses if use.project == project_id]
        named: dict[str, str | None] = {}
        for use in uses:
            if use.view:
                named.setdefault(project.view_name(use.view), use.source)
        source = next((use.source for use in uses if use.source), None)
        loaded: dict[str, str | None] = dict.fromkeys(self.loads.views(project_id), MODELS)
        # A Dag that only runs Hop gives no right to the project's saved views.
        saved = project.views if uses or not loaded else ()
        offered = named | loaded if named else loaded | dict.fromkeys(saved, source)
        # A task may read any folder or URL. This server opens only what the project itself defines.
        return {name: source if source in project.sources else None for name, source in offered.items()}

    def question_of(self, project_id: str, project: PageProject, name: str) -> Question:
        """Of a saved view, or of a view of what the Dag loads."""
        return self.loads.views(project_id).get(name) or saved_question(project, name)

    @cached_property
    def asked(self) -> Asked:
        parameters = self.parameters
        if parameters.asks_anew:
            self.require_explorer("A new question")
        project, saved, source = self.project, None, parameters.source
        if source is not None and source not in project.sources:
            known = ", ".join(project.sources) or "only what was published"
            raise NotFoundError("UNKNOWN_BACKEND", f"The project has no such backend. It has: {known}.")
        if parameters.view is not None:
            offered = self.offered_views(self.project_id, project)
            name = self._view_name(parameters.view, offered)
            saved, source = self.question_of(self.project_id, project, name), source or offered.get(name)
        return Asked(self.project_id, parameters.question(saved), source, parameters.open or frozenset())

    def _view_name(self, wanted: str, offered: dict[str, str | None]) -> str:
        # A task's link names the view as the task does, which may be by its path.
        name = self.project.view_name(wanted) if any(use.view == wanted for use in self.uses) else wanted
        if name not in offered:
            self.require_explorer("A view that this Dag does not name")
        return name


def saved_question(project: PageProject, name: str) -> Question:
    found = project.views.get(name)
    if found is None:
        raise NotFoundError("VIEW_NOT_FOUND", f"The project has no view {name}.")
    if isinstance(found, InputError):
        raise InputError(found.code, found.message)
    return found
