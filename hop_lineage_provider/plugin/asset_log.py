"""Keeps two false alarms about our tables out of the API server's log.

At the first event of a table that no Dag names, Airflow warns that it "cannot create" the event and that
the asset is inactive. It then creates both.
"""

from collections.abc import MutableMapping
from typing import Any

import structlog

from hop_lineage_provider.assets import EMITTED_BY

_FALSE_ALARMS = ("not found; cannot create asset event", "Emitting event for inactive AssetModel")


def drop_false_alarms() -> None:
    processors = structlog.get_config()["processors"]
    if _filter not in processors:
        # In place, since loggers that are already in use hold this very list.
        processors.insert(0, _filter)


def _filter(_logger: object, level: str, entry: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    is_alarm = level == "warning" and any(alarm in str(entry.get("event")) for alarm in _FALSE_ALARMS)
    if is_alarm and str(EMITTED_BY) in str(entry):
        raise structlog.DropEvent
    return entry
