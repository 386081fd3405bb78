"""Waits in the triggerer for loads."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.core.errors import HopLineageError, InputError, ServiceError
from hop_lineage_provider.hooks.project import HopProjectHook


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
            settings = await sync_to_async(HopProjectHook(self.hop_conn_id).settings)()
            return await asyncio.to_thread(self._read, replace(settings, home=self.home))
        except HopLineageError as error:
            patient = self.silent_fail and isinstance(error, ServiceError)
            outcome = "bad input" if isinstance(error, InputError) else "timeout" if patient else "error"
            return {"outcome": outcome, "code": error.code, "text": error.message}

    def _read(self, settings: Settings) -> dict[str, Any]:
        from hop_lineage_provider.api.freshness import freshness_of
        from hop_lineage_provider.api.workspace import Workspace
        from hop_lineage_provider.ops.freshness import AwaitedTables

        awaited, since = AwaitedTables.from_json(self.awaited), datetime.fromisoformat(self.since)
        found = freshness_of(Workspace(settings), awaited, since)
        return {
            "outcome": "ready" if found.ready else "timeout",
            "text": str(found),
            "summary": found.to_json(),
        }
