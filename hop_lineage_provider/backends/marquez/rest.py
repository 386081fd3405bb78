"""The requests that we make of Marquez. Keys are as it stores them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.http import PASSING_STATUSES, HttpClient, HttpError
from hop_lineage_provider.backends.marquez.names import node_id
from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import items, part, read_dataset, read_time, text

_TICK = timedelta(microseconds=1)
# A request costs about as much as this many events that were not asked for.
_GAP = 8 * _TICK
_PAGE = 200
_AT_ONCE = 3
# Search has no offset, so one page must hold everything.
_NO_LIMIT = 2**31 - 1
_PROBE_SECONDS = 5
_RUN_ENDS = ("startedAt", "endedAt")


class JobNode(NamedTuple):
    """A job as the graph has it."""

    inputs: tuple[Dataset, ...]
    outputs: tuple[Dataset, ...]
    own_name: str | None
    description: str | None
    run_id: str | None
    #: Of the events of its latest run.
    times: tuple[datetime, ...]


class MarquezRest:
    def __init__(self, config: BackendConfig) -> None:
        self._http = HttpClient(config, "Marquez", r"/api/v1(-beta)?(/lineage)?")
        self.where = self._http.where

    def answers(self) -> bool | None:
        """Whether this is a Marquez. None when that cannot be told just now."""
        try:
            url = self._url("namespaces")
            reply = self._http.request("GET", url, {"limit": 1}, retry=False, timeout=_PROBE_SECONDS)
        except HttpError:
            return None
        if reply.status in PASSING_STATUSES:
            return None
        return reply.ok and isinstance(part(reply.json()).get("namespaces"), list)

    def namespace_count(self) -> int:
        found = self._http.get(self._url("namespaces"), {"limit": _NO_LIMIT}, holding="namespaces")
        return sum(not part(one).get("isHidden") for one in items(found, "namespaces"))

    def post(self, event: Json, retry: bool) -> None:
        reply = self._http.request("POST", self._url("lineage"), body=event, retry=retry)
        if not reply.ok:
            raise self._http.refusal(reply)

    def delete(self, job: NodeKey) -> None:
        reply = self._http.request("DELETE", self._url("namespaces", job.namespace, "jobs", job.name))
        if not reply.ok and reply.status != 404:
            raise self._http.refusal(reply)

    def search(
        self, kind: Literal["job", "dataset"], name: str = "%", namespace: str | None = None
    ) -> dict[NodeKey, datetime | None]:
        """With the time of each one's last event. The list of jobs takes a thousand times longer."""
        query = {"q": name.replace("\\", "_"), "filter": kind, "namespace": namespace, "limit": _NO_LIMIT}
        found = self._http.get(self._url("search"), query, holding="results")
        return {
            key: read_time(one.get("updatedAt"))
            for one in items(found, "results")
            if (key := _key(kind, one))
        }

    def graph(self, start: NodeKey, depth: int) -> dict[NodeKey, JobNode]:
        """`depth` counts steps between jobs that share a dataset, in any direction."""
        reply = self._http.request("GET", self._url("lineage"), {"nodeId": node_id(start), "depth": depth})
        if reply.status == 404:
            return {}
        nodes = [
            (text(one, "type"), part(one, "data"))
            for one in items(self._http.content(reply, "graph"), "graph")
        ]
        fields = {_key("dataset", data): data.get("fields") for kind, data in nodes if kind == "DATASET"}
        datasets: dict[NodeKey | None, Dataset | None] = {}

        def ends(data: Json, side: str) -> tuple[Dataset, ...]:
            entries = {_key("dataset", entry): entry for entry in items(data, side)}
            for key in entries.keys() - datasets.keys():
                datasets[key] = read_dataset(
                    {**part(entries[key]), "facets": {"schema": {"fields": fields.get(key)}}}
                )
            return tuple(sorted(filter(None, map(datasets.get, entries)), key=lambda one: one.key))

        return {
            key: JobNode(
                ends(data, "inputs"),
                ends(data, "outputs"),
                text(data, "simpleName"),
                text(data, "description"),
                text(data, "latestRun", "id"),
                tuple(filter(None, (read_time(text(data, "latestRun", end)) for end in _RUN_ENDS))),
            )
            for kind, data in nodes
            if kind == "JOB" and (key := _key("job", data))
        }

    def events_at(self, times: Iterable[datetime]) -> Iterator[Json]:
        """Time is all that events can be asked for by. Others of about the same time come too."""
        windows = list(_windows(times))
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for first in range(0, len(windows), 4 * _AT_ONCE):
                for events in pool.map(self._events_between, windows[first : first + 4 * _AT_ONCE]):
                    yield from events

    def run_facets(self, run_id: str) -> Json:
        return self._facets(self._url("jobs", "runs", run_id, "facets"), {"type": "run"})

    def job_facets(self, key: NodeKey) -> Json:
        return self._facets(self._url("namespaces", key.namespace, "jobs", key.name), {})

    def dataset_facets(self, key: NodeKey) -> Json:
        return self._facets(self._url("namespaces", key.namespace, "datasets", key.name), {})

    def _facets(self, url: str, query: Json) -> Json:
        reply = self._http.request("GET", url, query)
        if not reply.ok and reply.status != 404:
            raise self._http.refusal(reply)
        return part(reply.json(), "facets")

    def _events_between(self, window: tuple[datetime, datetime]) -> list[Json]:
        after, before = (time.astimezone(UTC).isoformat(timespec="microseconds") for time in window)
        events: list[Json] = []
        while True:
            query = {"after": after, "before": before, "limit": 5 * _PAGE, "offset": len(events)}
            reply = self._http.request("GET", self._url("events", "lineage"), query)
            # Behind a gateway that hides this path, the jobs are pieced together from their facets.
            page = [] if reply.status == 404 else items(self._http.content(reply, "events"), "events")
            events += page
            if len(page) < 5 * _PAGE:
                return events

    def _url(self, *path: str) -> str:
        return self._http.at("api", "v1", *path)


def _key(kind: Literal["job", "dataset"], entry: object) -> NodeKey | None:
    namespace, name = text(entry, "namespace"), text(entry, "name")
    return NodeKey(kind, namespace, name) if namespace and name else None


def _windows(times: Iterable[datetime]) -> Iterator[tuple[datetime, datetime]]:
    first = last = None
    for time in sorted(set(times)):
        if first and last and (time - last > _GAP or time - first >= _PAGE * _TICK):
            yield first, last + _TICK
            first = None
        first, last = first or time, time
    if first and last:
        yield first, last + _TICK
