"""One request, and what its caller may see. Every route gets its project and its question from here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.view import View
from hop_lineage_provider.web.address import Address
from hop_lineage_provider.web.host import Caller, DagUse, Host
from hop_lineage_provider.web.problems import ForbiddenError, NotFoundError
from hop_lineage_provider.web.projects import PageProject


class Asked(NamedTuple):
    project_id: str
    question: Question
    source: str | None
    opened: frozenset[str]


@dataclass
class Visit:
    host: Host
    caller: Caller
    address: Address
    #: The views that this application drew last, so that a click on a node need not ask the backend again.
    drawn: dict[Asked, View]

    def admit(self) -> None:
        dag_id = self.address.dag_id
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
        return list(self.host.uses_of(self.address.dag_id)) if self.address.dag_id else []

    @cached_property
    def project_ids(self) -> list[str]:
        """On a Dag's tab, only those that the Dag uses."""
        configured = list(self.host.project_ids())
        if self.address.dag_id is None:
            return configured
        return list(dict.fromkeys(use.project for use in self.uses if use.project in configured))

    @cached_property
    def project_id(self) -> str:
        allowed = list(self.host.project_ids()) if self.may_explore else self.project_ids
        wanted = self.address.project or next(iter(self.project_ids or allowed), None)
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
        offered = named or dict.fromkeys(project.views, source)
        # A task may read any folder or URL. This server opens only what the project itself defines.
        return {name: source if source in project.sources else None for name, source in offered.items()}

    @cached_property
    def asked(self) -> Asked:
        address = self.address
        if address.asks_anew:
            self.require_explorer("A new question")
        project, saved, source = self.project, None, address.source
        if source is not None and source not in project.sources:
            known = ", ".join(project.sources) or "only what was published"
            raise NotFoundError("UNKNOWN_BACKEND", f"The project has no such backend. It has: {known}.")
        if address.view is not None:
            offered = self.offered_views(self.project_id, project)
            name = self._view_name(address.view, offered)
            saved, source = saved_question(project, name), source or offered.get(name)
        return Asked(self.project_id, address.question(saved), source, address.open or frozenset())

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
