"""What the panels are told, from a project's folder and from what it published."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.web.links import table_link
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.page_projects import bikes, edit
from tests.support.samples import CITY_BIKES, COFFEE_ROASTER, writable_copy
from tests.web.test_routes import TRIPS, client_of


@pytest.fixture(params=["live", "published"])
def served_as(request, tmp_path):
    def client(home):
        if request.param == "live":
            return client_of(home)
        export_lineage(Workspace(Settings(home=str(home), published=str(tmp_path / "published"))))
        return client_of(home, published=str(tmp_path / "published"))

    client.published = request.param == "published"
    return client


def node_of(graph, name):
    return next(node for node in graph["nodes"] if node["name"] == name)


def test_a_missing_seed_is_listed_and_its_advice_fits_the_source(served_as, tmp_path):
    home = bikes(tmp_path)
    edit(home / "views/f_trips-upstream.hlv", "<logicalTable>f_trips", "<logicalTable>f_tirps")
    client = served_as(home)
    listed = client.get("seeds").json()["views"]
    assert [(view["name"], view["missing"]) for view in listed] == [("f_trips-upstream", True)]
    advice = client.get("graph", params=TRIPS).json()["error"]["advice"]
    assert ("last published" if served_as.published else "an export will not help") in advice


def test_an_unknown_wave_gets_no_other_times_and_a_plain_feed_has_its_source(served_as, tmp_path):
    client = served_as(bikes(tmp_path))
    graph = client.get("graph", params={**TRIPS, "wave": "last-year"}).json()
    assert not any(node["load"] for node in graph["nodes"])
    assert "OPS_NO_RUNS" in [warning["code"] for warning in graph["warnings"]]
    asked = {**TRIPS, "node": node_of(graph, "rentals-members")["id"], "kind": "source"}
    found = client.get("node/definition", params=asked).json()
    assert (found["file"], found["title"]) == ("models/rentals.hsm", "member")


def test_a_pipeline_has_hops_places_and_no_option(served_as, tmp_path):
    client = served_as(writable_copy(COFFEE_ROASTER, tmp_path))
    asked = {"dataset": "dw.dim_customer", "node": "dataset:Warehouse:dw.dim_customer"}
    reply = client.get("node/pipelines", params=asked)
    [pipeline] = reply.json()["pipelines"]
    assert ["Join the names", "ConcatFields", 272, 96] in pipeline["boxes"]
    assert len(pipeline["hops"]) == len(pipeline["boxes"]) - 1
    assert any(way[1] == "full_name" and "Join the names" in way[3] for way in pipeline["ways"])
    assert "select " not in reply.text.lower()


def test_an_alerts_limit_marks_its_own_table_only():
    link = table_link("hub_trip", layer=Layer.DV, model="bike-vault", limit_ms=1)
    client, asked = client_of(CITY_BIKES), dict(parse_qsl(urlsplit(link).query))
    graph = client.get("graph", params=asked).json()
    tables = [node for node in graph["nodes"] if node["kind"] == "dataset" and node["load"]]
    assert {node["name"] for node in tables if node["load"]["slow"]} == {"hub_trip", "sat_trip_route"}

    def cause(name):
        return client.get("node/runs", params={**asked, "node": node_of(graph, name)["id"]}).json()["cause"]

    assert "over its limit" in cause("hub_trip")[0]
    headline, step, *_ = cause("sat_trip_route")
    assert "limit" not in headline
    assert "(usually" in step
    assert cause("f_trips") == []


def test_a_changed_view_is_saved_without_the_description_of_the_old_one():
    client = client_of(CITY_BIKES)
    saved = client.get("graph", params=TRIPS).json()
    changed = client.get("graph", params={**TRIPS, "direction": "DOWNSTREAM"}).json()
    assert saved["hlvName"] is None
    assert saved["description"] in saved["hlv"]
    assert saved["description"] not in changed["hlv"]
