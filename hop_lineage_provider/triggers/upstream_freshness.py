"""Waits in the triggerer for loads."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from asgiref.sync import sync_to_async

from hop_lineage_provider.core.errors import InputError, ServiceError, as_product_error
from hop_lineage_provider.hooks.project import HopProjectHook
from hop_lineage_provider.triggers.polling import PollingTrigger

if TYPE_CHECKING:
    from hop_lineage_provider.ops.location import ExecutionLocation, OpsLocation


class UpstreamFreshnessTrigger(PollingTrigger):
    """It needs the project folder only without `ops_conn_id`, and reads its jobs only for executions.

    Its event has `outcome` (`ready`, `timeout`, `error` or `bad input`), `text` and `summary`.
    """

    arguments = ("awaited", "since")

    def __init__(self, *, awaited: dict[str, Any], since: str, **polling: Any) -> None:
        super().__init__(**polling)
        self.awaited = awaited
        self.since = since
        self._location: OpsLocation | ExecutionLocation | None = None

    def is_final(self, event: dict[str, Any]) -> bool:
        return bool(event["outcome"] != "timeout")

    async def poll(self) -> dict[str, Any]:
        try:
            # Airflow's connections are read in its one synchronous thread, which a query must not hold up.
            self._location = self._location or await sync_to_async(self._locate)()
            return await asyncio.to_thread(self._read, self._location)
        except Exception as raised:
            error = as_product_error(raised)
            patient = self.silent_fail and isinstance(error, ServiceError)
            outcome = "bad input" if isinstance(error, InputError) else "timeout" if patient else "error"
            return {"outcome": outcome, "code": error.code, "text": error.message}

    def _locate(self) -> OpsLocation | ExecutionLocation:
        from hop_lineage_provider.workspace.ops import ops_location
        from hop_lineage_provider.workspace.workspace import Workspace

        hook = HopProjectHook(self.hop_conn_id)
        return ops_location(Workspace(replace(hook.settings(), home=self.home), hook.connections()))

    def _read(self, location: OpsLocation | ExecutionLocation) -> dict[str, Any]:
        from hop_lineage_provider.api.freshness import freshness_of
        from hop_lineage_provider.ops.freshness import AwaitedTables

        found = freshness_of(
            location, AwaitedTables.from_json(self.awaited), datetime.fromisoformat(self.since)
        )
        outcome = "ready" if found.ready else "timeout"
        return {"outcome": outcome, "text": str(found), "summary": found.to_json()}
