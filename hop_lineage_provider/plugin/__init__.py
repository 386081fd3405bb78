"""The Lineage tab of a Dag, and the top-level page.

Every task process loads this module too, so the web application is built on its first request.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.plugins_manager import AirflowPlugin

from hop_lineage_provider.macros import hop_wave_id
from hop_lineage_provider.plugin.asset_log import drop_false_alarms
from hop_lineage_provider.web.links import DAG_TAB_ROUTE, PAGE_ROUTE

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

__all__ = ["HopLineagePlugin"]

drop_false_alarms()


class _LazyApp:
    def __init__(self) -> None:
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            from anyio import to_thread

            self._app = await to_thread.run_sync(_build_app)
        await self._app(scope, receive, send)


def _build_app() -> ASGIApp:
    # If Airflow's login check cannot be imported this raises, and nothing is served.
    from hop_lineage_provider.plugin.app import build_app

    return build_app()


class HopLineagePlugin(AirflowPlugin):
    name = "hop_lineage"
    macros = [hop_wave_id]  # noqa: RUF012
    fastapi_apps = [{"app": _LazyApp(), "url_prefix": "/hop-lineage", "name": "Hop lineage"}]  # noqa: RUF012
    # No leading slashes: they would lose the sub-path of `[api] base_url`.
    external_views = [  # noqa: RUF012
        {
            "name": "Lineage",
            "destination": "nav",
            "url_route": PAGE_ROUTE,
            "href": "hop-lineage/ui/",
            "icon": "hop-lineage/ui/icon.svg",
            "icon_dark_mode": "hop-lineage/ui/icon-dark.svg",
            "nav_top_level": True,
        },
        {
            "name": "Lineage",
            "destination": "dag",
            "url_route": DAG_TAB_ROUTE,
            "href": "hop-lineage/ui/?dag_id={DAG_ID}",
        },
    ]
