"""Data Hopper EDW's own sample, against what a real load of it did."""

import json

import pytest

from hop_lineage_provider.api import evaluate_view, export_lineage, find_impact
from tests.support.command import hop_lineage_json
from tests.support.projects import inputs_of, sources_of, workspace_of
from tests.support.samples import REFERENCE, RETAIL, RETAIL_ENVIRONMENT, needs_retail

pytestmark = needs_retail

VIEW = RETAIL / "models" / "f_orders-upstream.hlv"


def recorded(name):
    return json.loads((REFERENCE / "load" / name).read_text())


@pytest.fixture(scope="module")
def retail():
    return workspace_of(RETAIL, environment_files=(str(RETAIL_ENVIRONMENT),))


@pytest.fixture(scope="module")
def exported(retail, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    warnings = export_lineage(retail, [str(folder)], load_times=False, strict=True).warnings
    # The sample comes without the pipeline that makes one of its feeds.
    assert all(one.advisory and "parse-asn-xml.hpl" in one.message for one in warnings)
    return folder


@pytest.fixture(scope="module")
def tables(exported):
    events = (json.loads(file.read_text()) for file in exported.glob("[bd][vm]_*.json"))
    return {event["outputs"][0]["name"]: event for event in events}


def test_the_export_has_the_columns_that_the_load_created(tables):
    schemas = {name: event["outputs"][0]["facets"]["schema"]["fields"] for name, event in tables.items()}
    assert {name: [field["name"] for field in fields] for name, fields in schemas.items()} == recorded(
        "columns.json"
    )


def test_the_inputs_are_what_postgres_says_the_sql_reads_plus_dimensions(tables):
    for table, reads in recorded("sql-reads.json").items():
        inputs = {dataset["name"] for dataset in tables[table]["inputs"]}
        assert {name for name in inputs if not name.startswith("d_")} == set(reads), table


def test_names_and_hop_facets_are_those_of_hops_own_export(tmp_path):
    namespaces = {"job_namespace": "retail-job", "dataset_namespace": "retail-dataset"}
    workspace = workspace_of(RETAIL, environment_files=(str(RETAIL_ENVIRONMENT),), **namespaces)
    export_lineage(workspace, [str(tmp_path)], load_times=False)

    def shared_part(file):
        event = json.loads(file.read_text())
        facets = (event["run"]["facets"]["hop_export"], event["outputs"][0]["facets"]["hop_location"])
        values = [{k: v for k, v in facet.items() if k[0] != "_" and k != "exportRunId"} for facet in facets]
        return event["job"]["namespace"], event["job"]["name"], event["outputs"][0]["namespace"], values

    ours = sorted(tmp_path.glob("[bd][vm]_*.json"))
    assert len(ours) == 37
    for file in ours:
        assert shared_part(file) == shared_part(REFERENCE / "export" / file.name)


@pytest.mark.parametrize("source", ["models", "folder"])
def test_each_marker_value_turned_up_exactly_where_we_say(retail, exported, source):
    warehouse = recorded("columns.json")
    # These carried no marker in the load: keys, computed values, and a hub's later feeds.
    unmarked = {"f_pit_inventory.qty_class", "hub_customer.x_record_source", "sat_order_shipment.status_ts"}
    unmarked |= {"sat_order_shipment.order_id", "sat_order_shipment.warehouse_id"}
    unmarked |= {"lnk_order_shipment.order_hk", "lnk_order_shipment.lnk_order_shipment_hk"}
    for start, marked in recorded("tracer.json").items():
        impact = find_impact(retail, start, source=str(exported) if source == "folder" else source)
        reached = {
            f"{one.dataset.name}.{one.column}"
            for one in impact.affected
            if one.direct and one.dataset.name in warehouse
        }
        assert set(marked) <= reached <= set(marked) | unmarked, start


def test_the_samples_own_view_is_the_same_from_the_models_and_from_our_export(exported):
    def graph(source):
        found = hop_lineage_json("view", VIEW, "--from", source, "--depth", 20, "--no-ops")
        return found["seed"], found["nodes"], found["edges"], found["warnings"]

    assert graph("models") == graph(exported)
    assert {"E2E-order-header", "E2E-customer-contact"} <= {node["name"] for node in graph("models")[1]}


def test_the_samples_own_view_resolves_on_hops_export_and_says_that_it_is_partial(retail):
    found = hop_lineage_json("view", VIEW, "--from", REFERENCE / "export", "--no-ops")
    assert found["seed"] == "dataset:retail-dataset:f_orders"
    assert {warning["code"] for warning in found["warnings"]} == {"SQL_NOT_EXPORTED"}
    assert not any(edge["from"] == edge["to"] for edge in found["edges"])


@pytest.mark.parametrize("source", ["models", str(REFERENCE / "export")])
def test_an_alias_resolves_to_the_real_dimension(source):
    found = hop_lineage_json(
        "view",
        "--project",
        RETAIL,
        "--table",
        "DM/retail-f-orders/d_order_date",
        "--from",
        source,
        "--no-ops",
    )
    assert found["seed"].endswith(":d_date")


def test_a_view_shows_a_stamped_time_when_ops_is_down(retail):
    view = evaluate_view(workspace_of(RETAIL), "f_orders-upstream", str(REFERENCE / "export"))
    assert "OPS_UNAVAILABLE" in {warning.code for warning in view.warnings}
    assert {node.load.origin for node in view.nodes if node.load} == {"export"}


def test_the_models_outside_the_group_follow_the_same_rules():
    models = ("models/retail-warehouse.hdm", "test/test-business-vault-model.hbv")
    jobs = {
        job.identity.logical_name: job for job in workspace_of(RETAIL, models=models).lineage().jobs.values()
    }
    assert inputs_of(jobs["BUSINESS_TABLE 1"]) == ["customer_360_bv"]
    assert sources_of(jobs["fact_sales"])["customer_key"] == ["d_customer.dim_key"]
    assert list(sources_of(jobs["dim_order_junk"])) == [
        "dim_key",
        "hashcode",
        "promo_flag",
        "payment_type",
        "ship_method",
        "load_dt",
    ]
    assert len(sources_of(jobs["dim_customer"])) == 10
