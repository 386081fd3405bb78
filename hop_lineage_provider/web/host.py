"""What the page needs from whatever serves it: Airflow's plugin, or `hop-lineage serve`."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from hop_lineage_provider.hop.hop_run import HopRun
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


class MissedSeed(NamedTuple):
    """A view whose seed a gate did not find when it last ran."""

    project: str
    view: str
    source: str | None
    task_id: str
    at: datetime


class HopTask(NamedTuple):
    """One task's start of Hop."""

    dag_id: str
    task_id: str
    run: HopRun
    #: The project's id, if the task declares it. The path is then one in that project.
    project: str | None = None


class Host(Protocol):
    def project_ids(self) -> Sequence[str]: ...

    def project(self, project_id: str) -> PageProject:
        """It is called only with one of `project_ids`."""

    def uses_of(self, dag_id: str) -> Sequence[DagUse]: ...

    def missed_seeds(self, dag_id: str) -> Sequence[MissedSeed]: ...

    def hop_tasks(self, dag_id: str | None) -> Sequence[HopTask]:
        """Of one Dag, or of all, whoever may read them."""

    def preview_limit(self) -> int:
        """The most rows that a preview may show; 0 is off."""
