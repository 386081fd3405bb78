"""Waits in the triggerer for seeds."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from hop_lineage_provider.core import codes
from hop_lineage_provider.core.errors import InputError, as_product_error
from hop_lineage_provider.hooks.project import HopProjectHook


def look_for_seeds(
    hop_conn_id: str, views: Sequence[str], source: str | None, group: str | None, home: str | None = None
) -> dict[str, Any]:
    """Reads the project and the backend anew. Gives `found`, `text` and `summary`."""
    from hop_lineage_provider.api.check import check_seeds
    from hop_lineage_provider.workspace.workspace import Workspace

    hook = HopProjectHook(hop_conn_id)
    settings = hook.settings(ops=False, source=source, group=group)
    settings = replace(settings, home=home or settings.home)
    try:
        result = check_seeds(Workspace(settings, hook.outside()), views)
    except InputError as error:
        if error.code not in codes.NOTHING_EXPORTED:
            raise
        return {"found": False, "text": error.message, "summary": {"ok": False, "views": [], "warnings": []}}
    summary = result.to_json()
    summary["views"].sort(key=lambda view: view["ok"])
    missing = result.error()
    return {
        "found": not missing,
        "text": missing.message if missing else "Every seed is there.",
        "summary": summary,
    }


class LineageSeedTrigger(BaseTrigger):
    """It reads the views, so the triggerer needs the project folder.

    Its event is that of `look_for_seeds`, or has `code`, `text` and `badInput`.

    :param home: The project folder as the task found it, since a triggerer has no Dag bundle.
    :param deadline: Seconds since the epoch.
    """

    def __init__(
        self,
        *,
        hop_conn_id: str,
        home: str | None,
        views: list[str],
        source: str | None,
        group: str | None,
        poke_interval: float,
        deadline: float,
        silent_fail: bool = False,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.hop_conn_id = hop_conn_id
        self.home = home
        self.views = views
        self.source = source
        self.group = group
        self.poke_interval = poke_interval
        self.deadline = deadline
        self.silent_fail = silent_fail

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = "hop_conn_id", "home", "views", "source", "group", "poke_interval", "deadline", "silent_fail"
        return f"{__name__}.{type(self).__name__}", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        told = ""
        while True:
            await asyncio.sleep(max(0, min(self.poke_interval, self.deadline - time.time())))
            event = await self._look()
            if event["text"] != told:
                self.log.info("%s", told := event["text"])
            hopeless = "code" in event and (event["badInput"] or not self.silent_fail)
            if event.get("found") or hopeless or time.time() >= self.deadline:
                yield TriggerEvent(event)  # type: ignore[no-untyped-call]
                return

    async def _look(self) -> dict[str, Any]:
        # In a thread of its own, so that a slow backend holds up no other trigger.
        look = sync_to_async(look_for_seeds, thread_sensitive=False)
        try:
            return await look(self.hop_conn_id, self.views, self.source, self.group, self.home)
        except Exception as raised:
            error = as_product_error(raised)
            return {"code": error.code, "text": error.message, "badInput": isinstance(error, InputError)}
