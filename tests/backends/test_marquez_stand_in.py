"""Holds the stand-in to replies recorded from Marquez 0.50.0, with Hop's own export of its sample in it."""

import json

import httpx
import pytest

from hop_lineage_provider.core.question import DatasetSeed
from tests.support.exports import event, shape, view
from tests.support.http_server import serving
from tests.support.marquez import StandInMarquez
from tests.support.samples import REFERENCE, needs_retail

pytestmark = needs_retail

# We never call the lists of jobs and datasets, nor column lineage.
_USED = ("dataset.", "delete-", "events-", "lineage-", "namespaces", "post-", "run-facets", "search-")
RECORDED = sorted(file for file in (REFERENCE / "marquez").glob("*.json") if file.name.startswith(_USED))


@pytest.fixture(scope="module")
def client():
    files = (file for file in (REFERENCE / "export").glob("*.json") if file.name != "export-summary.json")
    events = sorted((json.loads(file.read_text()) for file in files), key=lambda one: one["eventTime"])
    # The replies were recorded from another run of the same export.
    [fact] = (one for one in events if one["job"]["name"].endswith("/f_orders"))
    fact["run"]["runId"] = json.loads((REFERENCE / "marquez" / "run-facets.json").read_text())["body"][
        "runId"
    ]
    fact["run"]["facets"].pop("hop_ops", None)
    parent = {"run": event("task")["run"], "job": {"namespace": "probe", "name": "dag.task"}}
    probes = (
        event("dm/m/child", ["a"], ["c"], namespace="probe", parent=parent),
        event("moved", namespace="probe"),
    )
    with serving(StandInMarquez()) as server, httpx.Client(base_url=server.url, trust_env=False) as client:
        for one in (*events, *probes):
            client.post("/api/v1/lineage", json=one).raise_for_status()
        yield client


def essence(body):
    """What we rely on."""
    if not isinstance(body, dict):
        return body[:6]
    if "graph" in body:
        return [
            [
                (node["id"], node["type"], node["data"]["name"], node["data"].get("simpleName")),
                [sorted(tuple(edge.values()) for edge in node[end]) for end in ("inEdges", "outEdges")],
                [sorted(one["name"] for one in node["data"].get(side, ())) for side in ("inputs", "outputs")],
            ]
            for node in body["graph"]
        ]
    if "results" in body:
        return sorted((sorted(one), one["nodeId"], one["type"]) for one in body["results"])
    if "events" in body:
        return sorted(body), [(sorted(one), one["job"]["namespace"]) for one in body["events"]]
    if "namespaces" in body:
        return [one["isHidden"] for one in body["namespaces"] if one["name"].startswith("retail")]
    return body.get("code"), body.get("errors"), body.get("name"), sorted(body.get("facets", ()))


@pytest.mark.parametrize("file", RECORDED, ids=lambda file: file.stem)
def test_the_stand_in_answers_as_the_real_one_did(client, file):
    recorded = json.loads(file.read_text())
    request = recorded["request"]
    reply = client.request(request["method"], request["target"], json=request.get("body"))
    body = reply.json() if isinstance(recorded["body"], dict) else reply.text
    assert (reply.status_code, essence(body)) == (recorded["status"], essence(recorded["body"]))


def test_hops_own_export_reads_the_same_from_marquez_as_from_its_folder(client):
    seed = DatasetSeed("sat_order", "retail-dataset")
    held, filed = (view(source, seed, "BOTH") for source in (client.base_url, REFERENCE / "export"))
    assert shape(held) == shape(filed)
