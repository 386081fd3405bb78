"""What the page needs from whatever serves it: Airflow's plugin, or `hop-lineage serve`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from hop_lineage_provider.web.projects import PageProject


class Caller(Protocol):
    """Somebody who has logged in."""

    def may_explore(self) -> bool:
        """Every project: its views, new seeds, search and definitions."""

    def may_read_dag(self, dag_id: str) -> bool: ...

    def may_preview_rows(self) -> bool: ...


class DagUse(NamedTuple):
    """One task's use of a project."""

    project: str
    view: str | None = None
    source: str | None = None
    #: What the Dag's templates gave in its runs could not be read.
    templates_unread: bool = False


class Host(Protocol):
    def project_ids(self) -> Sequence[str]: ...

    def project(self, project_id: str) -> PageProject:
        """It is called only with one of `project_ids`."""

    def uses_of(self, dag_id: str) -> Sequence[DagUse]: ...

    def preview_limit(self) -> int:
        """The most rows that a preview may show; 0 is off."""
