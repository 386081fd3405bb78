"""Asset events for the tables that really loaded."""

from __future__ import annotations

import logging
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from hop_lineage_provider.assets import table_asset

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.core.lineage import Lineage
    from hop_lineage_provider.core.names import NodeKey
    from hop_lineage_provider.ops.waves import LoadTask
    from hop_lineage_provider.workspace.workspace import Workspace

_log = logging.getLogger(__name__)


def events_due(
    workspace: Workspace | None,
    lineage: Lineage,
    tables: Collection[NodeKey],
    wave: str | LoadTask | None,
    context: Context,
) -> dict[NodeKey, dict[str, Any]]:
    """The `extra` of each table that is to get an event. Without a workspace, no load times are read.

    A load is announced once, unless its wave is named outright.
    """
    from hop_lineage_provider.api.loaded_tables import LoadedTables, loaded_tables
    from hop_lineage_provider.core.wording import some_of

    jobs = {job.key: job for key in tables for job in lineage.jobs_of(key)}
    since = getattr(context.get("dag_run"), "start_date", None)
    loaded = (
        loaded_tables(workspace, lineage, list(jobs.values()), wave, since) if workspace else LoadedTables()
    )
    due: dict[NodeKey, dict[str, Any]] = {}
    told: dict[str, list[str]] = {}
    for key in tables:
        named = {"namespace": key.namespace, "name": key.name}
        load = loaded.loads.get(key)
        if load and not isinstance(wave, str) and _last_announced(key) == load["loadRunId"]:
            outcome = "No asset event, as their last load has had one"
        elif load:
            outcome, due[key] = f"Asset events, for wave {load['wave']}", {**named, "recorded": True, **load}
        elif any(job.key in loaded.recorded for job in lineage.jobs_of(key)):
            outcome = "No asset event, as they did not load or had errors"
        else:
            outcome, due[key] = "Asset events, with no load times to check", {**named, "recorded": False}
        told.setdefault(outcome, []).append(key.name)
    for outcome, names in told.items():
        _log.info("%s (%d): %s", outcome, len(names), some_of(names, 50))
    return due


def _last_announced(key: NodeKey) -> object:
    """The run in the table's latest event. If Airflow does not tell, a second event is the lesser harm."""
    try:
        # No public interface: `inlet_events` answers only for the task's declared inlets.
        from airflow.sdk.execution_time.context import InletEventsAccessor

        asset = table_asset(key.namespace, key.name)
        events = InletEventsAccessor(asset_name=asset.name, asset_uri=asset.uri).ascending(False).limit(1)
        return next(((event.extra or {}).get("loadRunId") for event in events), None)
    except Exception as error:
        _log.debug("The last event of %s cannot be read (%s).", key.name, type(error).__name__)
        return None
