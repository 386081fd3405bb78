"""The page as Airflow's API server hosts it."""

import logging
from collections.abc import Sequence

from airflow.configuration import conf
from fastapi import FastAPI

from hop_lineage_provider.core.errors import HopLineageError
from hop_lineage_provider.hooks.project import HopProjectHook
from hop_lineage_provider.plugin.dag_gates import missed_seeds
from hop_lineage_provider.plugin.dag_tasks import all_tasks, tasks_of
from hop_lineage_provider.plugin.dag_uses import uses_of
from hop_lineage_provider.plugin.rights import logged_in_caller, offer_rows_permission
from hop_lineage_provider.web.app import create_app
from hop_lineage_provider.web.host import DagUse, HopTask, MissedSeed
from hop_lineage_provider.web.projects import PageProject, page_project
from hop_lineage_provider.workspace.cache import WorkspaceCache

_SECTION = "hop_lineage"
_log = logging.getLogger(__name__)


class AirflowHost:
    def __init__(self) -> None:
        self._workspaces = WorkspaceCache()

    def project_ids(self) -> Sequence[str]:
        listed = conf.get(_SECTION, "projects", fallback="hop_default")
        return list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))

    def project(self, project_id: str) -> PageProject:
        hook, ops_problem = HopProjectHook(project_id), None
        try:
            settings = hook.settings()
        except HopLineageError as error:
            # If only `ops_conn_id` is wrong, the lineage can still be shown.
            settings, ops_problem = hook.settings(ops=False), error
        project = page_project(self._workspaces.get(settings, hook.connections()))
        project.ops_problem = ops_problem or project.ops_problem
        return project

    def uses_of(self, dag_id: str) -> Sequence[DagUse]:
        return uses_of(dag_id)

    def missed_seeds(self, dag_id: str) -> Sequence[MissedSeed]:
        return missed_seeds(dag_id)

    def hop_tasks(self, dag_id: str | None) -> Sequence[HopTask]:
        return all_tasks() if dag_id is None else tasks_of(dag_id)

    def preview_limit(self) -> int:
        rows = conf.get(_SECTION, "preview_rows", fallback="0").strip() or "0"
        if not rows.isdecimal():
            _log.warning("Preview rows is off: [%s] preview_rows is %r, not a number.", _SECTION, rows)
            return 0
        return int(rows)


def build_app() -> FastAPI:
    host = AirflowHost()
    if host.preview_limit() > 0:
        offer_rows_permission()
    return create_app(host, logged_in_caller)
