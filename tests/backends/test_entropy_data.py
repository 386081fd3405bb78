import pytest

from hop_lineage_provider.api.check import check_seeds
from hop_lineage_provider.core.errors import InputError, ServiceError
from tests.support.entropy_data import KEY, StandInEntropyData
from tests.support.exports import add_backend, arrows, dataset, event, export, exported, view
from tests.support.hand_written import copying
from tests.support.http_server import serving
from tests.support.projects import business_table, codes_of, hub


@pytest.fixture
def server():
    with serving(StandInEntropyData(vault=["tables"], people=["v1"], marts=[], crm=[])) as started:
        yield started


@pytest.fixture
def opened(small, server):
    def opened(**settings):
        add_backend(small.home, "E", "ENTROPY_DATA", **{"baseUrl": server.url, "apiKey": KEY, **settings})
        return small.workspace()

    return opened


@pytest.mark.parametrize("link_by", ["query", "facet"])
def test_each_event_is_linked_to_its_product_and_port(opened, server, link_by):
    exported(opened(dataProductId="vault", outputPortId="tables", linkBy=link_by), "E")
    request = server.sent("POST")[0]
    links = {"query": request.query, "facet": request.json["run"]["facets"].get("entropy_data", {})}
    assert links.pop(link_by).items() >= {"dataProductId": "vault", "outputPortId": "tables"}.items()
    assert (list(links.values()), request.headers["x-api-key"]) == ([{}], KEY)


def test_the_closest_mapping_wins_and_a_table_has_one_product_in_every_event(opened, server, small):
    small.model("rules.hbv", business_table("report", "select name from sat_person"))
    people = {"dataProductId": "people", "outputPortId": "v1", "dataContractId": "c"}
    products = {"dv": "vault", "sat_person": people, "BV/rules": "marts", "SOURCE": "crm", "sat_persn": "x"}
    [warning] = exported(opened(products=products), "E").warnings
    assert "sat_persn" in warning.message

    stored = server.answer.stored
    assert {one["outputs"][0]["name"]: product for product, one in stored} == {
        "hub_person": "vault",
        "sat_person": "people",
        "report": "marts",
    }
    facets = [
        (one["name"], one["facets"]["entropy_data"])
        for _, sent in stored
        for one in sent["inputs"] + sent["outputs"]
    ]
    assert {(name, facet["dataProductId"], facet.get("dataContractId")) for name, facet in facets} == {
        ("crm", "crm", None),
        ("hub_person", "vault", None),
        ("sat_person", "people", "c"),
        ("report", "marts", None),
    }
    assert facets[0][1]["_schemaURL"].endswith("/1-0-0/EntropyDataDatasetFacet.json")


def test_unchanged_events_are_sent_again(opened):
    assert [exported(opened(dataProductId="vault"), "E").delivered for _ in range(2)] == [2, 2]


@pytest.mark.parametrize(
    ("settings", "explanation"),
    [
        ({"dataProductId": "nope"}, "422: Unknown data product or output port nope. It does not know"),
        ({"dataProductId": "vault", "outputPortId": "nope"}, "It was sent for vault / nope."),
        ({"dataProductId": "vault", "apiKey": "wrong"}, "401: Unauthorized. The API key is missing or wrong"),
        ({}, "needs a data product for every event"),
        (
            {"products": {"hub_person": "vault"}},
            "sat_person was not delivered: The mapping gives it no data product",
        ),
    ],
)
def test_refusals_are_explained(opened, settings, explanation):
    assert explanation in export(opened(**settings), "E").errors[0]


def test_a_400_is_explained(opened, server):
    server.answer = lambda _: (400, {"title": "Bad Request"})
    assert "found no data product in the request" in export(opened(dataProductId="vault"), "E").errors[0]


def test_every_page_is_read_and_other_producers_join(opened, server, small):
    small.model("many.hdv", *(hub(f"hub_{number}") for number in range(60)))
    workspace = opened(dataProductId="vault")
    exported(workspace, "E")
    server.answer.stored.append(("marts", event("report", [dataset("hub_59", "DW")], ["pdf"])))
    assert "crm > dv/many/hub_59" in arrows(view("E", "pdf", workspace=workspace))
    assert [request.query["p"] for request in server.sent("GET")] == ["0", "1", "2"]


def test_a_server_that_pages_for_ever_is_an_error(opened, server):
    server.answer = lambda _: (200, [event("job")], {"link": '<?p=1>; rel="next"'})
    with pytest.raises(ServiceError, match="same page"):
        view("E", "t", workspace=opened())


def test_a_gate_reads_once_for_all_its_views(opened, server, small):
    for table in ("hub_person", "sat_person"):
        small.view(table, modelLayer="DV", modelName="vault", logicalTable=table)
    exported(opened(dataProductId="vault"), "E")
    assert not check_seeds(opened(), source="E").missing
    assert len(server.sent("GET")) == 1


def test_a_job_that_a_later_export_lacks_is_flagged(opened, small):
    exported(opened(dataProductId="vault"), "E")
    small.model("vault.hdv", hub("hub_person"))
    exported(opened(dataProductId="vault"), "E")
    assert codes_of(view("E", "sat_person", workspace=opened())) == ["OLDER_EXPORT"]


def test_events_are_deleted_by_run_or_by_job(opened, server):
    for _ in range(2):
        exported(opened(dataProductId="vault"), "E")
    backend = opened().backend("E")
    assert backend.delete(run_id=server.answer.stored[0][1]["run"]["runId"]) == 1
    assert backend.delete(job_namespace="hop-data-vault/small", job_name="dv/vault/sat_person") == 2
    assert len(server.answer.stored) == 1


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"run_id": ""},
        {"run_id": " "},
        {"job_name": "j"},
        {"job_namespace": "n"},
        {"job_namespace": "n", "job_name": ""},
        {"run_id": "r", "job_name": "j"},
    ],
)
def test_nothing_is_ever_deleted_without_a_whole_filter(opened, server, filters):
    with pytest.raises(InputError, match="FILTER_NEEDED"):
        opened().backend("E").delete(**filters)
    assert server.requests == []


def test_names_and_links_reach_the_dataset_facet(opened, server):
    things = ("dataProduct", "outputPort", "dataContract", "asset")
    labels = {thing + field: f"/{thing}/{field}" for thing in things for field in ("Name", "Href")}
    products = {"sat_person": {"dataProductId": "people", **labels}}
    exported(opened(dataProductId="vault", dataProductName="The vault", products=products), "E")
    hub, satellite = (sent["outputs"][0]["facets"]["entropy_data"] for _, sent in server.answer.stored)
    assert satellite.items() >= labels.items()
    assert hub.keys() & labels.keys() == {"dataProductName"}


def test_a_pipeline_that_the_mapping_leaves_out_is_a_warning(small):
    copying(small.home, "mail", "SELECT city FROM sat_person", "mailing")
    with serving(StandInEntropyData()) as server:
        settings = {"baseUrl": server.url, "apiKey": KEY, "products": {"DV": "warehouse"}}
        receipt = exported(small.workspace(), add_backend(small.home, "Mapped", "ENTROPY_DATA", **settings))
    assert (receipt.delivered, [one.code for one in receipt.warnings]) == (2, ["NO_DATA_PRODUCT"])
