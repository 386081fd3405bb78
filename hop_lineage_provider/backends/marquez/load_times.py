"""A short event that gives a job a new load time, when Marquez already holds the job's lineage.

It is one more event of the run that brought the lineage. A new run would not do: Marquez makes a new
version of each dataset that a run writes, and that version has only the facets of that run.
"""

from datetime import datetime

from hop_lineage_provider.events.facets import FORMAT_VERSION, Json, facet
from hop_lineage_provider.events.reading import part, read_time, text

_POINTER = "hop_update"
_LOAD_TIME = "hop_ops"


def load_time_event(event: Json, run_id: str, lineage_at: datetime) -> Json:
    """In place of `event`, which says no more than that run's event of `lineage_at`, but for its load time.

    What stays is what Marquez would otherwise lose. It drops a job's description, and for a moment its edges,
    unless every event has them. It knows a version of a dataset by its source and fields.
    """
    pointer = facet(_POINTER, {"version": FORMAT_VERSION, "lineageEventTime": lineage_at.isoformat()})
    return {
        **event,
        "run": {"runId": run_id, "facets": _only(event["run"], _LOAD_TIME)["facets"] | pointer},
        "job": _only(event["job"], "documentation"),
        "inputs": [_only(one, "dataSource") for one in event["inputs"]],
        "outputs": [_only(one, "dataSource", "schema") for one in event["outputs"]],
    }


def lineage_time(event: Json) -> datetime | None:
    """When the event with the job's lineage was sent. None if this is that event."""
    return read_time(text(event, "run", "facets", _POINTER, "lineageEventTime"))


def with_load_time(whole: Json, short: Json) -> Json:
    """The event that `short` was sent in place of."""
    facets = part(whole, "run", "facets") | part(short, "run", "facets")
    return {**whole, "eventTime": short["eventTime"], "run": {**whole["run"], "facets": facets}}


def _only(holder: Json, *names: str) -> Json:
    return {**holder, "facets": {name: one for name, one in holder["facets"].items() if name in names}}
