"""Marquez for tests: the real one that HOP_LINEAGE_TEST_MARQUEZ_URL names, or else a stand-in.

No package registry has Marquez, so CI has only the stand-in. It is held to replies recorded from 0.50.0,
and copies the faults that we have to live with. A real server keeps what tests send, so each test uses
namespaces of its own.
"""

import json
import os
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.http_server import serving

REAL_URL = os.environ.get("HOP_LINEAGE_TEST_MARQUEZ_URL")

_LEGAL = re.compile(r"[A-Za-z0-9_.@+:;=/-]{1,1024}")
_FAILED = 500, {"code": 500, "message": "There was an error processing your request."}
_ENDS = {"COMPLETE": "COMPLETED", "FAIL": "FAILED", "ABORT": "ABORTED"}


@contextmanager
def marquez():
    """Gives the base URL."""
    if REAL_URL:
        yield REAL_URL
    else:
        with serving(StandInMarquez()) as server:
            yield server.url


@dataclass
class _Run:
    id: str
    state: str = "RUNNING"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    facets: dict = field(default_factory=dict)
    inputs: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)


@dataclass
class _Job:
    simple_name: str
    updated_at: datetime
    run: _Run
    parent: str | None = None
    description: str | None = None
    inputs: tuple = ()
    outputs: tuple = ()
    hidden: bool = False
    facets: dict = field(default_factory=dict)


class StandInMarquez:
    def __init__(self):
        self.events = []
        self.jobs = {}
        self.datasets = {}
        self.namespaces = {"default"}
        #: Names of jobs whose post dies before any edge is written.
        self.crash_on = set()
        self._runs = {}
        self._aliases = {}
        #: For each dataset, what made its current version.
        self._versions = {}
        self._hidden_datasets = set()
        #: For each dataset, every job that ever touched it, the first choice last.
        self._touched = {}
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            return self._answer(request, request.query)

    def _answer(self, request, query):
        match request.method, request.path[2:] if request.path[:2] == ["api", "v1"] else []:
            case "POST", ["lineage"]:
                return self._post(request.json)
            case "GET", ["lineage"]:
                return self._lineage(query["nodeId"], int(query.get("depth", 20)))
            case "GET", ["namespaces"]:
                if not all(map(_LEGAL.fullmatch, self.namespaces)):
                    return _FAILED
                names = sorted(self.namespaces)[: int(query.get("limit", 100))]
                return 200, {"namespaces": [{"name": name, "isHidden": False} for name in names]}
            case "GET", ["search"]:
                return self._search(query)
            case "GET", ["events", "lineage"]:
                return self._events(query)
            case "GET", ["jobs", "runs", run_id, "facets"] if run_id in self._runs:
                facets = self._runs[run_id].facets if query["type"] == "run" else None
                return 200, {"runId": run_id, "facets": facets} if facets else ""
            case method, ["namespaces", namespace, kind, name]:
                return self._entity(method, kind, (namespace, name))
        return 404, {"code": 404, "message": "HTTP 404 Not Found"}

    def _entity(self, method, kind, key):
        if kind == "datasets" and key in self.datasets:
            if method == "DELETE":
                self._hidden_datasets.add(key)
            return 200, {**self._dataset_data(key), "facets": self.datasets[key]}
        if kind == "jobs" and key in self.jobs:
            self.jobs[key].hidden |= method == "DELETE"
            return 200, {**self._job_data(key), "facets": self.jobs[key].facets}
        return 404, {"code": 404, "message": f"'{key[1]}' not found."}

    def _post(self, event):
        if "producer" not in event:
            return 422, {"errors": ["producer must not be null"]}
        if "T" not in event["eventTime"]:
            return 500, {"code": 400, "message": "Cannot deserialize value of type `java.time.ZonedDateTime`"}
        time = _time(event["eventTime"])
        if "dataset" in event:
            return self._store(event["dataset"], "outputs", _Run("")) or (201, "")
        if "run" in event:
            self.events.append((time, json.loads(json.dumps(event, sort_keys=True))))
        else:
            # A JobEvent is applied at once, has no run, and is never given back.
            self._runs.pop("", None)
            event = {**event, "eventType": "COMPLETE", "run": {"runId": ""}}
        return self._apply(event, time)

    def _apply(self, event, time):
        key, job = self._job_of(event, time)
        streaming = job.facets.get("jobType", {}).get("processingType") == "STREAMING"
        for side in ("inputs", "outputs"):
            for dataset in event.get(side) or ():
                if refusal := self._store(dataset, side, job.run):
                    return refusal
            if not (event.get(side) or (streaming and event["eventType"] in _ENDS)):
                setattr(job, side, ())
        if job.simple_name in self.crash_on:
            return _FAILED
        job.run.state = _ENDS.get(event["eventType"], "RUNNING")
        if event["eventType"] == "START":
            job.run.started_at = time
        if event["eventType"] in _ENDS:
            job.updated_at = job.run.ended_at = time
        if (event.get("inputs") or event.get("outputs")) if streaming else event["eventType"] in _ENDS:
            job.inputs, job.outputs = tuple(job.run.inputs), tuple(job.run.outputs)
            for dataset in job.inputs:
                self._touched.setdefault(dataset, []).insert(0, key)
            for dataset in job.outputs:
                self._touched.setdefault(dataset, []).append(key)
        return 201, ""

    def _job_of(self, event, time):
        namespace = re.sub(r"[^A-Za-z0-9:/_.@+-]", "_", event["job"]["namespace"])
        facets, name = event["run"].get("facets") or {}, event["job"]["name"]
        parent = facets.get("parent", {}).get("job", {}).get("name")
        key = namespace, f"{parent}.{name}" if parent else name
        run = self._runs.setdefault(event["run"]["runId"], _Run(event["run"]["runId"]))
        run.facets |= facets
        self.namespaces.add(namespace)
        if key in self.jobs:
            self.jobs[key].updated_at = datetime.now(UTC)
        job = self.jobs.setdefault(key, _Job(name, time, run, parent))
        job.run, job.hidden = run, False
        job.facets = event["job"].get("facets") or {}
        job.description = job.facets.get("documentation", {}).get("description")
        return key, job

    def _store(self, dataset, side, run):
        facets, key = dataset.get("facets") or {}, (dataset["namespace"], dataset["name"])
        if side == "outputs" or _LEGAL.fullmatch(key[0]):
            self.namespaces.add(key[0])
        if not _LEGAL.fullmatch(key[0]):
            return 400, "<html><head><title>Error 400 Bad Request</title></head></html>"
        if "dataSource" in facets and " " in facets["dataSource"].get("uri", " "):
            return 500, "<html><head><title>Error 500 Internal Server Error</title></head></html>"
        key = self._aliases.setdefault(key, key)
        for link in facets.get("symlinks", {}).get("identifiers", ()):
            self.namespaces.add(link["namespace"])
            self._aliases.setdefault((link["namespace"], link["name"]), key)
        self._hidden_datasets.discard(key)
        known = self.datasets.get(key, {})
        if side == "outputs":
            # A new version has none of the facets of the one before.
            version = run.id, facets.get("dataSource", {}).get("name"), facets.get("schema", {}).get("fields")
            known = known if self._versions.get(key) == version else {}
            self._versions[key] = version
        self.datasets[key] = known | facets if side == "outputs" else facets | known
        getattr(run, side)[key] = None
        return None

    def _search(self, query):
        wildcards = {"%": ".*", "_": "."}
        pattern = re.compile("".join(wildcards.get(mark, re.escape(mark)) for mark in query["q"]), re.I)
        times = {("job", *key): job.updated_at for key, job in self.jobs.items() if not job.hidden}
        times |= {
            ("dataset", *key): datetime.now(UTC) for key in self.datasets.keys() - self._hidden_datasets
        }
        results = [
            {
                "type": kind.upper(),
                "name": name,
                "updatedAt": _text(time),
                "namespace": namespace,
                "nodeId": f"{kind}:{namespace}:{name}",
            }
            for (kind, namespace, name), time in times.items()
            if pattern.search(name)
            and query.get("filter", kind) == kind
            and query.get("namespace", namespace) == namespace
        ][: int(query.get("limit", 10))]
        return 200, {"results": results, "totalCount": len(results)}

    def _events(self, query):
        after, before = (
            _time(query.get("after", "1970-01-01T00:00Z")),
            _time(query.get("before", "2030-01-01T00:00Z")),
        )
        found = sorted((one for one in self.events if after <= one[0] < before), key=lambda one: one[0])[::-1]
        page = found[int(query.get("offset", 0)) :][: int(query.get("limit", 100))]
        return 200, {"totalCount": len(found), "events": [event for _, event in page]}

    def _lineage(self, node_id, depth):
        parts = node_id.split(":")
        if len(parts) != 3:
            parts = re.split(r":(?!//|\d)", node_id, maxsplit=2)
        if parts[0] not in ("job", "dataset"):
            return 404, {"code": 404, "message": "HTTP 404 Not Found"}
        if len(parts) != 3 or "#" in node_id:
            return _FAILED
        kind, key = parts[0], tuple(parts[1:])
        key = self._aliases.get(key, key) if kind == "dataset" else key
        visible = {key for key, job in self.jobs.items() if not job.hidden}
        if key not in (visible if kind == "job" else self.datasets.keys() - self._hidden_datasets):
            return 404, {"code": 404, "message": f"{kind.title()} '{key[1]}' not found."}
        jobs = {key} if kind == "job" else set(self._touched.get(key, ())[-1:])
        for _ in range(depth):
            shared = {one for job in jobs for one in self._ends(job)}
            jobs |= {job for job in self.jobs if not shared.isdisjoint(self._ends(job))}
        jobs &= visible
        datasets = {one for job in jobs for one in self._ends(job)} - self._hidden_datasets
        if kind == "dataset" and key not in datasets:
            jobs, datasets = set(), {key}
        return 200, {"graph": self._graph(jobs, datasets)}

    def _graph(self, jobs, datasets):
        edges = [(_id("dataset", one), _id("job", job)) for job in jobs for one in self.jobs[job].inputs]
        edges += [(_id("job", job), _id("dataset", one)) for job in jobs for one in self.jobs[job].outputs]
        nodes = {
            _id(kind, key): {
                "id": _id(kind, key),
                "type": kind.upper(),
                "data": data(key),
                "inEdges": [],
                "outEdges": [],
            }
            for kind, keys, data in (("job", jobs, self._job_data), ("dataset", datasets, self._dataset_data))
            for key in keys
        }
        for origin, destination in sorted(edges):
            if origin in nodes and destination in nodes:
                nodes[origin]["outEdges"].append({"origin": origin, "destination": destination})
                nodes[destination]["inEdges"].append({"origin": origin, "destination": destination})
        return [nodes[one] for one in sorted(nodes)]

    def _ends(self, key):
        return (*self.jobs[key].inputs, *self.jobs[key].outputs)

    def _job_data(self, key):
        job, run = self.jobs[key], self.jobs[key].run
        ends = {
            side: [_named(one) for one in getattr(job, side) if one not in self._hidden_datasets]
            for side in ("inputs", "outputs")
        }
        latest = {
            "id": run.id,
            "state": run.state,
            "startedAt": _text(run.started_at),
            "endedAt": _text(run.ended_at),
        }
        about = {"simpleName": job.simple_name, "parentJobName": job.parent, "description": job.description}
        return {
            **_named(key),
            **about,
            **ends,
            "latestRun": None if job.parent or not run.id else {**latest, "facets": {}},
        }

    def _dataset_data(self, key):
        fields = self.datasets[key].get("schema", {}).get("fields", ())
        return {**_named(key), "fields": [{"name": one["name"], "type": one.get("type")} for one in fields]}


def _named(key):
    return {"namespace": key[0], "name": key[1]}


def _id(kind, key):
    return ":".join((kind, *key))


def _time(text):
    """PostgreSQL rounds to microseconds."""
    digits = re.search(r"\.(\d{7,})", text)
    time = datetime.fromisoformat(text)
    return time + time.resolution if digits and digits[1][6] >= "5" else time


def _text(time):
    return time and time.astimezone(UTC).isoformat().replace("+00:00", "Z")
