"""Waits in the triggerer for loads."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from hop_lineage_provider.core.errors import InputError, ServiceError, as_product_error
from hop_lineage_provider.hooks.project import HopProjectHook

if TYPE_CHECKING:
    from hop_lineage_provider.ops.location import OpsLocation


class UpstreamFreshnessTrigger(BaseTrigger):
    """It reads no model. It needs the project folder only to find the OPS database without `ops_conn_id`.

    Its event has `outcome` (`ready`, `timeout`, `error` or `bad input`), `text` and `summary`.

    :param home: The project folder as the task found it, since a triggerer has no Dag bundle.
    :param deadline: Seconds since the epoch.
    """

    def __init__(
        self,
        *,
        hop_conn_id: str,
        home: str | None,
        awaited: dict[str, Any],
        since: str,
        poke_interval: float,
        deadline: float,
        silent_fail: bool = False,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.hop_conn_id = hop_conn_id
        self.home = home
        self.awaited = awaited
        self.since = since
        self.poke_interval = poke_interval
        self.deadline = deadline
        self.silent_fail = silent_fail
        self._location: OpsLocation | None = None

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = "hop_conn_id", "home", "awaited", "since", "poke_interval", "deadline", "silent_fail"
        return f"{__name__}.{type(self).__name__}", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        told = ""
        while True:
            event = await self._look()
            if event["text"] != told:
                self.log.info("%s", told := event["text"])
            left = self.deadline - time.time()
            if event["outcome"] != "timeout" or left <= 0:
                yield TriggerEvent(event)  # type: ignore[no-untyped-call]
                return
            await asyncio.sleep(min(self.poke_interval, left))

    async def _look(self) -> dict[str, Any]:
        """The event to end on, should there be no time for another look."""
        try:
            # Airflow's connections are read in its one synchronous thread, which a query must not hold up.
            self._location = self._location or await sync_to_async(self._locate)()
            return await asyncio.to_thread(self._read, self._location)
        except Exception as raised:
            error = as_product_error(raised)
            patient = self.silent_fail and isinstance(error, ServiceError)
            outcome = "bad input" if isinstance(error, InputError) else "timeout" if patient else "error"
            return {"outcome": outcome, "code": error.code, "text": error.message}

    def _locate(self) -> OpsLocation:
        from hop_lineage_provider.workspace.ops import ops_location
        from hop_lineage_provider.workspace.workspace import Workspace

        hook = HopProjectHook(self.hop_conn_id)
        return ops_location(Workspace(replace(hook.settings(), home=self.home), hook.outside()))

    def _read(self, location: OpsLocation) -> dict[str, Any]:
        from hop_lineage_provider.api.freshness import freshness_of
        from hop_lineage_provider.ops.freshness import AwaitedTables

        found = freshness_of(
            location, AwaitedTables.from_json(self.awaited), datetime.fromisoformat(self.since)
        )
        outcome = "ready" if found.ready else "timeout"
        return {"outcome": outcome, "text": str(found), "summary": found.to_json()}
