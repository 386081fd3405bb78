"""The JSON routes, without Airflow."""

import json

import pytest
from fastapi.testclient import TestClient

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.web.local import local_app
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.page_projects import bikes, edit
from tests.support.samples import CITY_BIKES, REFERENCE, RETAIL, TABLE_TYPES, needs_retail

TRIPS = {"view": "f_trips-upstream"}


def client_of(home, preview_rows=0, load_times=True, **settings):
    app = local_app(Settings(home=home and str(home), **settings), preview_rows, load_times=load_times)
    return TestClient(app, base_url="http://127.0.0.1/api/")


def names_in(graph):
    return {node["name"] for node in graph["nodes"]}


@pytest.fixture
def home(tmp_path):
    return bikes(tmp_path)


@pytest.mark.parametrize("name", ["view", "source", "project"])
def test_a_request_cannot_name_a_path_or_a_url(home, tmp_path, name):
    export_lineage(Workspace(Settings(home=str(home))), [str(tmp_path / "events")])
    places = [
        tmp_path / "events",
        home / "views/f_trips-upstream.hlv",
        "views/f_trips-upstream.hlv",
        "../events",
    ]
    for place in (*places, f"file://{tmp_path}/events", "${PROJECT_HOME}"):
        assert client_of(home).get("graph", params={**TRIPS, name: str(place)}).status_code == 404, place


@pytest.mark.parametrize(
    "query", ["", "view=dock-telemetry&table=a", "table=a&depth=0", "table=a&depth=x", "table=a&layers=DV,XX"]
)
def test_a_bad_address_is_explained(query):
    reply = client_of(CITY_BIKES).get(f"graph?{query}")
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "BAD_ADDRESS")


def test_another_site_cannot_reach_the_local_server_under_its_own_name():
    assert client_of(CITY_BIKES).get("views", headers={"Host": "example.com"}).status_code == 400


def test_the_page_may_load_nothing_from_elsewhere_and_its_script_is_cached():
    client = client_of(CITY_BIKES)
    page = client.get("http://127.0.0.1/?view=a")
    assert page.url == "http://127.0.0.1/ui/?view=a"
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
    tag = client.get("http://127.0.0.1/ui/page.js").headers["ETag"]
    assert client.get("http://127.0.0.1/ui/page.js", headers={"If-None-Match": tag}).status_code == 304


def test_a_changed_model_shows_at_once(home):
    client = client_of(home)
    assert "f_trips" in names_in(client.get("graph", params=TRIPS).json())
    edit(home / "models/trips.hdm", "<tableName>f_trips<", "<tableName>f_rides<")
    assert "f_rides" in names_in(client.get("graph", params=TRIPS).json())


def test_a_broken_model_is_named_and_the_views_are_still_listed(home):
    (home / "models/trips.hdm").write_text("<dimensional-model>\n<tables>")
    client = client_of(home)
    assert "trips.hdm, line 2" in client.get("graph", params=TRIPS).json()["error"]["message"]
    assert len(client.get("views").json()["views"]) == 5


def test_a_project_with_several_groups_is_searched_and_walked_as_one():
    client = client_of(TABLE_TYPES, load_times=False)
    groups = set()
    for table in client.get("tables").json()["tables"]:
        if table["layer"] == "DM":
            reply = client.get("graph", params=table["target"] | {"depth": 1, "direction": "UPSTREAM"})
            graph = reply.raise_for_status().json()
            groups.add(graph["nodes"][graph["seed"]]["sections"]["Hop identity"]["Resource group"])
    assert groups == {"library", "reports"}


def test_previews_are_off_by_default(home):
    asked = {**TRIPS, "node": "dataset:hop:workshop-bikes"}
    assert client_of(home).get("node/rows", params=asked).status_code == 403
    assert client_of(home).get("node/actions", params=asked).json() == {"actions": ["record"]}
    assert len(client_of(home, preview_rows=3).get("node/rows", params=asked).json()["rows"]) == 3


def test_events_cannot_make_the_server_read_other_files_or_tables(home, tmp_path):
    events = tmp_path / "events"
    export_lineage(Workspace(Settings(home=str(home))), [str(events)])
    (tmp_path / "outside.hdv").write_text((home / "models/bike-vault.hdv").read_text())
    (tmp_path / "outside.json").write_text(json.dumps({"description": "not the project's"}))
    for file in events.iterdir():
        text = file.read_text().replace("${PROJECT_HOME}/models/bike-vault.hdv", f"{tmp_path}/outside.hdv")
        text = text.replace("hop/city-bikes/sources/workshop-bikes", "../../outside")
        file.write_text(text.replace('"bike"', '"sqlite_master"'))
    client = client_of(home, preview_rows=3, source=str(events))
    for node in ("dataset:Warehouse:hub_bike", "dataset:hop:workshop-bikes"):
        asked = {**TRIPS, "node": node}
        assert not {"model", "table", "record"} & set(
            client.get("node/actions", params=asked).json()["actions"]
        )
    assert client.get("node/rows", params=asked).status_code == 404


@needs_retail
def test_another_products_export_is_shown_with_no_project():
    client = client_of(None, source=str(REFERENCE / "export"))
    (hit,) = (hit for hit in client.get("search?q=f_orders").json()["hits"] if hit["name"] == "f_orders")
    graph = client.get("graph", params=hit["target"]).json()
    assert "d_customer" in names_in(graph)
    assert client.get("node/actions", params=hit["target"] | {"node": graph["nodes"][0]["id"]}).json() == {
        "actions": []
    }


@needs_retail
def test_every_retail_table_opens_its_definition():
    client = client_of(RETAIL, load_times=False, source="models")
    asked = {"view": "f_orders-upstream", "direction": "BOTH", "depth": 20}
    for node in client.get("graph", params=asked).json()["nodes"]:
        actions = client.get("node/actions", params=asked | {"node": node["id"]}).json()["actions"]
        assert actions[:2] == ["table", "model"] if node["layer"] != "SOURCE" else actions, node["id"]
