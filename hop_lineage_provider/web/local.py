"""The page for one project, and whoever is at this machine."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fastapi import FastAPI
from starlette.middleware.trustedhost import TrustedHostMiddleware

from hop_lineage_provider.ops.location import NoOpsDatabaseError
from hop_lineage_provider.web.app import create_app
from hop_lineage_provider.web.host import DagUse, HopTask, MissedSeed
from hop_lineage_provider.web.projects import PageProject, page_project
from hop_lineage_provider.workspace.cache import WorkspaceCache
from hop_lineage_provider.workspace.settings import Settings


@dataclass(frozen=True)
class _LocalHost:
    settings: Settings
    preview_rows: int
    load_times: bool
    workspaces: WorkspaceCache = field(default_factory=WorkspaceCache)

    def project_ids(self) -> Sequence[str]:
        return ["local"]

    def project(self, project_id: str) -> PageProject:
        project = page_project(self.workspaces.get(self.settings))
        if not self.load_times:
            project.ops_problem = NoOpsDatabaseError("Load times are switched off.")
        return project

    def uses_of(self, dag_id: str) -> Sequence[DagUse]:
        return []

    def missed_seeds(self, dag_id: str) -> Sequence[MissedSeed]:
        return []

    def hop_tasks(self, dag_id: str | None) -> Sequence[HopTask]:
        return []

    def preview_limit(self) -> int:
        return self.preview_rows


class _Owner:
    def may_explore(self) -> bool:
        return True

    def may_read_dag(self, dag_id: str) -> bool:
        return False

    def may_preview_rows(self) -> bool:
        return True


async def _owner() -> _Owner:
    return _Owner()


def local_app(settings: Settings, preview_rows: int = 0, *, load_times: bool = True) -> FastAPI:
    """It has no login, so it must listen on loopback only."""
    app = create_app(_LocalHost(settings, preview_rows, load_times), _owner)
    # A web site could point a name of its own at 127.0.0.1, and read the answers.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    return app
