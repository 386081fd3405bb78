import json
import uuid
from dataclasses import replace

import httpx
import pytest
from openlineage.client import facet_v2

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.api.load_runs import export_load_runs
from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.core.question import Question, TableSeed
from hop_lineage_provider.events.merging import Event, current_jobs
from hop_lineage_provider.events.writing import export_events
from tests.support.load_history import add_night, bikes_with
from tests.support.marquez import marquez
from tests.support.ops_rows import Failed, sqlite_ops

HUB, SATELLITE = "dv/bike-vault/hub_trip", "dv/bike-vault/sat_member"


@pytest.fixture
def ops(tmp_path):
    ops = sqlite_ops(tmp_path)
    add_night(ops, hub_trip=1500, sat_member=Failed(2000))
    step = {"run_id": "run-00002", "pipeline_name": "0001-load-sat_member", "transform_name": "read members"}
    ops.insert("load_transform_metric", [step | {"errors": 1}])
    return ops


def sent(workspace, folder):
    export_load_runs(workspace, [str(folder)])
    events = [json.loads(file.read_text()) for file in (folder / "runs").iterdir()]
    return {(event["job"]["name"], event["eventType"]): event for event in events}


def test_a_load_has_its_real_times_and_rows(ops, tmp_path):
    events = sent(bikes_with(ops), tmp_path / "out")
    start, end = events[HUB, "START"], events[HUB, "COMPLETE"]
    assert (start["eventTime"], end["eventTime"]) == (
        "2026-03-01T02:00:00.000000Z",
        "2026-03-01T02:00:01.500000Z",
    )
    assert start["run"]["runId"] == end["run"]["runId"]
    statistics = end["outputs"][0]["outputFacets"]["outputStatistics"]
    schema = facet_v2.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet._get_schema()
    assert (statistics["rowCount"], statistics["_schemaURL"]) == (50, schema)
    facets = end["run"]["facets"]
    assert (facets["hop_load"]["executionId"], facets["hop_ops"]["durationMs"]) == ("wave-1", 1500)


def test_a_failure_names_its_step_and_is_no_last_success(ops, tmp_path):
    events = sent(bikes_with(ops), tmp_path / "out")
    facets = events[SATELLITE, "FAIL"]["run"]["facets"]
    assert "1 error in 0001-load-sat_member, at read members" in facets["errorMessage"]["message"]
    assert (
        facets["errorMessage"]["_schemaURL"] == facet_v2.error_message_run.ErrorMessageRunFacet._get_schema()
    )
    assert "hop_ops" not in facets
    assert ("dv/bike-vault/sat_trip_route", "COMPLETE") in events


def test_run_ids_repeat_but_differ_by_table_and_namespace(ops, tmp_path):
    def ids(folder, **settings):
        return {
            event["run"]["runId"] for event in sent(bikes_with(ops, **settings), tmp_path / folder).values()
        }

    first = ids("a")
    assert (len(first), first) == (7, ids("b", ops_timezone="Asia/Tokyo"))
    assert first.isdisjoint(ids("c", job_namespace="other"))


def test_every_event_alone_holds_the_job_s_whole_lineage(ops, tmp_path):
    def job_in(event):
        (job,) = current_jobs([Event.of(event)])
        identity = replace(job.identity, export_run_id=None)
        return replace(job, exported_at=None, exported_load=None, identity=identity)

    workspace = bikes_with(ops)
    exported = {e["job"]["name"]: job_in(e) for e in export_events(workspace.lineage().jobs.values(), "x")}
    for (name, _), event in sent(workspace, tmp_path / "out").items():
        assert job_in(event) == exported[name]


def test_marquez_keeps_edges_and_columns_and_gains_each_run_once(ops):
    namespace = f"runs-{uuid.uuid4().hex[:8]}"
    question = Question(TableSeed("member_history"), include_load_times=False)

    def lineage_in(url):
        view = evaluate_view(bikes_with(job_namespace=namespace, dataset_namespace=namespace), question, url)
        columns = {node.key: set(node.job.column_edges) for node in view.nodes if node.job}
        return view.edges, columns, view.warnings

    workspace = bikes_with(ops, job_namespace=namespace, dataset_namespace=namespace)
    with marquez() as url:
        export_lineage(workspace, [url])
        before = lineage_in(url)
        for _ in range(2):
            assert not export_load_runs(workspace, [url]).sent.errors
            assert lineage_in(url) == before
        period = {"after": "2026-03-01T00:00:00Z", "before": "2026-03-02T00:00:00Z", "limit": 1000}
        events = httpx.get(f"{url}/api/v1/events/lineage", params=period, trust_env=False).json()["events"]
    assert all(before[1].values())
    assert len({e["run"]["runId"] for e in events if e["job"]["namespace"].startswith(namespace)}) == 7
