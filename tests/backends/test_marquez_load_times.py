"""An export after a load sends Marquez the new times, and leaves the lineage there whole."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import httpx
import pytest

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.api.load_runs import export_load_runs
from hop_lineage_provider.backends.protocol import Delivery
from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ExportedLoad
from hop_lineage_provider.core.names import dataset_key, job_key
from hop_lineage_provider.events.batches import batch_events
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.exports import unique
from tests.support.http_server import serving
from tests.support.load_history import add_night, bikes_with
from tests.support.marquez import StandInMarquez, marquez
from tests.support.ops_rows import sqlite_ops
from tests.support.samples import COFFEE_ROASTER

FACT = "dm/trips/f_trips"
LOADED = 7


class Nightly:
    """The city-bikes sample, with an OPS database and namespaces of its own in one Marquez."""

    def __init__(self, url, folder):
        self.url, self.ops, self.space = url, sqlite_ops(folder), unique("night")

    def workspace(self):
        return bikes_with(self.ops, job_namespace=self.space, dataset_namespace=self.space)

    def export(self, **options):
        result = export_lineage(self.workspace(), [self.url], **options)
        assert result.errors == []
        return result.receipts[0]

    def night(self, milliseconds, **options):
        add_night(self.ops, f_trips=milliseconds)
        return self.export(**options)

    def jobs(self):
        jobs = Workspace(Settings()).backend(self.url).fetch().jobs.values()
        return {job.key.name: job for job in jobs if job.key.namespace.startswith(self.space)}

    def get(self, *path, **query):
        address = "/".join((self.url, "api/v1", *(quote(one, safe="") for one in path)))
        return httpx.get(address, params=query, trust_env=False, timeout=60).raise_for_status().json()

    def graph(self):
        return self.get("lineage", nodeId=f"dataset:{self.space}:f_trips")["graph"]

    def latest_run(self):
        [node] = (one for one in self.graph() if one["data"]["name"] == FACT)
        return node["data"]["latestRun"]


@pytest.fixture
def nightly(tmp_path):
    with marquez() as url:
        yield Nightly(url, tmp_path)


@pytest.fixture
def server():
    with serving(StandInMarquez()) as started:
        yield started


def lineage_of(jobs):
    return {name: replace(job, exported_at=None, exported_load=None) for name, job in jobs.items()}


def is_whole(request):
    return "hop_lineage" in request.json["run"]["facets"]


def test_only_the_loaded_jobs_are_posted_and_without_their_lineage(server, tmp_path):
    nightly = Nightly(server.url, tmp_path)
    nightly.night(1000)
    for milliseconds in (2000, 3000):
        server.requests.clear()
        assert nightly.night(milliseconds).delivered == len(server.sent("POST")) == LOADED
        sent = json.dumps([request.json for request in server.sent("POST")])
        assert not any(name in sent for name in ("columnLineage", "hop_lineage", '"sql"'))
    assert nightly.export().delivered == 0


def test_we_read_back_the_same_lineage_with_each_new_time(nightly):
    nightly.export(load_times=False)
    before = nightly.jobs()
    assert before[FACT].column_edges
    for milliseconds in (1000, 2000):
        assert nightly.night(milliseconds).delivered == LOADED
        after = nightly.jobs()
        assert lineage_of(after) == lineage_of(before)
        assert after[FACT].exported_load.duration_ms == milliseconds


def test_marquez_shows_the_same_graph_fields_and_facets(nightly):
    def shown():
        nodes = {
            node["id"]: (
                [sorted(tuple(edge.values()) for edge in node[end]) for end in ("inEdges", "outEdges")],
                [node["data"].get(key) for key in ("description", "fields", "sourceName")],
            )
            for node in nightly.graph()
        }
        tables = [
            nightly.get("namespaces", nightly.space, "datasets", name)
            for name in ("f_trips", "member_history", "hub_trip")
        ]
        assert all(table["facets"]["columnLineage"] for table in tables)
        keys = ("facets", "fields", "currentVersion", "sourceName")
        return nodes, [[table.get(key) for key in keys] for table in tables]

    nightly.night(1000)
    before = shown()
    nightly.night(2000)
    assert shown() == before
    facets = nightly.get("jobs", "runs", nightly.latest_run()["id"], "facets", type="run")["facets"]
    assert (facets["hop_ops"]["durationMs"], facets["hop_export"]["logicalName"]) == (2000, "f_trips")


# The stand-in has no column lineage and no versions of jobs.
@pytest.mark.real_marquez
def test_a_real_marquez_keeps_its_column_lineage_and_the_jobs_page(nightly):
    def shown():
        columns = nightly.get("column-lineage", nodeId=f"dataset:{nightly.space}:f_trips")["graph"]
        namespace = nightly.jobs()[FACT].key.namespace
        job = nightly.get("namespaces", namespace, "jobs", FACT)
        ends = [sorted(one["name"] for one in job[side]) for side in ("inputs", "outputs")]
        edges = {tuple(edge.values()) for node in columns for edge in node["inEdges"]}
        return edges, ends, job["facets"]["sql"], job["currentVersion"], len(job["latestRuns"])

    nightly.night(1000)
    before = shown()
    nightly.night(2000)
    assert all(before)
    assert shown() == before


def test_a_load_time_that_is_no_longer_wanted_goes(nightly):
    nightly.night(1000)
    nightly.night(2000)
    assert nightly.export(load_times=False).delivered == LOADED
    assert nightly.jobs()[FACT].exported_load is None


def test_the_run_of_a_real_load_is_left_as_it_ended(nightly):
    nightly.night(1000)
    export_load_runs(nightly.workspace(), [nightly.url])
    real = nightly.latest_run()
    assert nightly.export().delivered == nightly.export(load_times=False).delivered == 0
    nightly.night(2000)
    assert nightly.latest_run()["id"] != real["id"]
    assert nightly.jobs()[FACT].exported_load.duration_ms == 2000


def test_when_the_event_with_the_lineage_was_purged_it_is_read_from_facets_and_sent_again(server, tmp_path):
    nightly = Nightly(server.url, tmp_path)
    nightly.night(1000)
    before = nightly.jobs()[FACT]
    nightly.night(2000)
    del server.answer.events[:-LOADED]
    after = nightly.jobs()[FACT]
    assert (set(after.column_edges), after.exported_load.duration_ms) == (set(before.column_edges), 2000)
    server.requests.clear()
    nightly.night(3000)
    assert [is_whole(request) for request in server.sent("POST")] == [True] * len(nightly.jobs())


@pytest.fixture
def pipeline():
    """One that leaves its connection to a variable, so that Marquez has the namespace under another name."""
    jobs = Workspace(Settings(home=str(COFFEE_ROASTER))).lineage().jobs.values()
    job = next(job for job in jobs if job.is_pipeline and job.outputs)
    table = Dataset(dataset_key(unique("${HOST}"), "t"), (Column("a", "String"),))
    key = job_key(unique("jobs"), job.key.name)
    return replace(job, key=key, inputs=(), outputs=(table,), column_edges=(), referenced_columns=())


def send(url, job, milliseconds, clock_error=timedelta()):
    [event] = batch_events([replace(job, exported_load=ExportedLoad(milliseconds))], "export", whole=False)
    event["eventTime"] = (datetime.now(UTC) + clock_error).isoformat()
    backend = Workspace(Settings()).backend(url)
    assert backend.deliver(Delivery([event], "export", skip_unchanged=True)).errors == ()
    return backend.fetch().jobs[job.key]


def test_a_pipeline_keeps_its_true_names_and_a_change_to_it_is_sent_whole(server, pipeline):
    send(server.url, pipeline, 1000)
    held = send(server.url, pipeline, 2000)
    assert (held.outputs[0].key, held.exported_load.duration_ms) == (pipeline.outputs[0].key, 2000)
    assert send(server.url, replace(pipeline, description="Changed"), 3000).description == "Changed"
    assert [is_whole(request) for request in server.sent("POST")] == [True, False, True]


def test_a_worker_whose_clock_is_behind_sends_the_whole_job(server, pipeline):
    send(server.url, pipeline, 1000)
    assert send(server.url, pipeline, 2000, -timedelta(minutes=5)).exported_load.duration_ms == 2000
    assert [is_whole(request) for request in server.sent("POST")] == [True, True]
