"""Waits in the triggerer for seeds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from asgiref.sync import sync_to_async

from hop_lineage_provider.core import codes
from hop_lineage_provider.core.errors import InputError, as_product_error
from hop_lineage_provider.hooks.project import HopProjectHook
from hop_lineage_provider.triggers.polling import PollingTrigger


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
        result = check_seeds(Workspace(settings, hook.connections()), views)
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


class LineageSeedTrigger(PollingTrigger):
    """It reads the views, so the triggerer needs the project folder.

    Its event is that of `look_for_seeds`, or has `code`, `text` and `badInput`.
    """

    arguments = ("views", "source", "group")
    sleeps_first = True

    def __init__(self, *, views: list[str], source: str | None, group: str | None, **polling: Any) -> None:
        super().__init__(**polling)
        self.views = views
        self.source = source
        self.group = group

    def is_final(self, event: dict[str, Any]) -> bool:
        return bool(event["badInput"] or not self.silent_fail if "code" in event else event["found"])

    async def poll(self) -> dict[str, Any]:
        # In a thread of its own, so that a slow backend holds up no other trigger.
        look = sync_to_async(look_for_seeds, thread_sensitive=False)
        try:
            return await look(self.hop_conn_id, self.views, self.source, self.group, self.home)
        except Exception as raised:
            error = as_product_error(raised)
            return {"code": error.code, "text": error.message, "badInput": isinstance(error, InputError)}
