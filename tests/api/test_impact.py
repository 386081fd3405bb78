"""What breaks, and that `impact`, `diff` and the page say the same of it."""

import json

import pytest
from fastapi.testclient import TestClient

from hop_lineage_provider.api import (
    DatasetSeed,
    Direction,
    HopLineageError,
    Layer,
    Question,
    Settings,
    TableSeed,
    evaluate_view,
    find_drift,
    find_impact,
    trace_column,
)
from hop_lineage_provider.core.job import ColumnRef
from hop_lineage_provider.graph.impact import column_impact
from hop_lineage_provider.web.local import local_app
from hop_lineage_provider.workspace.sources import joined
from tests.support.command import hop_lineage
from tests.support.projects import SmallProject, business_table, dimension, hub, satellite, workspace_of
from tests.support.samples import (
    BRIDGES_AND_MAPS,
    CITY_BIKES,
    RETAIL,
    TABLE_TYPES,
    needs_retail,
    writable_copy,
)

SAMPLES = pytest.mark.parametrize(
    "home",
    [CITY_BIKES, TABLE_TYPES, BRIDGES_AND_MAPS, pytest.param(RETAIL, marks=needs_retail)],
    ids=lambda home: home.name,
)


@pytest.fixture
def project(tmp_path):
    return SmallProject(tmp_path)


def source_columns(lineage):
    sources = (dataset for key, dataset in lineage.datasets.items() if key not in lineage.producers)
    return [ColumnRef(dataset.key, column.name) for dataset in sources for column in dataset.columns]


def misses(drift, table, column):
    return any((one.table, one.missing) == (table, column.column) for one in drift.warnings)


def tables(impact):
    return {one.dataset.name for one in impact.affected}


@SAMPLES
def test_the_page_names_the_tables_of_impact_however_small_its_view(home):
    workspace = workspace_of(home)
    client = TestClient(
        local_app(Settings(home=str(home)), 0, load_times=False), base_url="http://127.0.0.1/api/"
    )
    columns = source_columns(joined(workspace.lineage()))
    assert len(columns) > 10
    for key, column in columns:
        view = {"dataset": key.name, "namespace": key.namespace, "depth": 1, "layers": "DM"}
        shown = client.get("node/impact", params={**view, "node": key.id, "column": column}).json()
        impact = find_impact(workspace, DatasetSeed(key.name, key.namespace), column)
        assert {table["name"] for table in shown["tables"]} == tables(impact), (key, column)
        assert [one["name"] for one in shown["semantic"]] == [one.item.full_name for one in impact.semantic]


@SAMPLES
def test_diff_names_the_readers_that_impact_starts_with(home, tmp_path):
    """Every field of every feed is taken away at once, so that one comparison has them all."""
    lineage, copy, gone = joined(workspace_of(home).lineage()), writable_copy(home, tmp_path), set()
    for file in copy.rglob("sources/*.json"):
        record = json.loads(file.read_text())
        for part in ("dvSource", "physicalTable"):
            for field in (record.get(part) or {}).get("fields") or ():
                gone.add((file.stem, field["name"]))
                field.update(name=f"{field['name']}_gone", sourceStreamName=None)
        file.write_text(json.dumps(record))
    drift = find_drift(workspace_of(copy), str(home))
    blocked = {(one.table, one.column): set(one.consumers) for one in drift.blocking}
    changed = {(one.table, name) for one in drift.changes for name in (one.column, one.old) if name}
    columns = [one for one in source_columns(lineage) if (one.dataset.name, one.column) in gone]
    assert len(columns) > 10
    differences = {}
    for column in columns:
        affected = column_impact(lineage, column).affected
        readers = [(lineage.identity_of(one.dataset).logical_name, one) for one in affected]
        everything = {table for table, _ in readers}
        # A load that takes whatever fields there are goes on, and its own column is the change.
        nearest = [(table, one.column) for table, one in readers if one.distance == 1]
        follows = {
            table for table, name in nearest if (table, name) in changed and not misses(drift, table, column)
        }
        first = {table for table, _ in nearest} - follows
        named = blocked.get((column.dataset.name, column.column), set())
        if not first <= named <= everything:
            differences[column.dataset.name, column.column] = (first - named, named - everything)
    assert differences == {}


def test_a_load_that_only_selects_a_column_breaks_whole_and_so_does_what_follows(project, tmp_path):
    project.model("mart.hdm", dimension("d_name", "SELECT name, city FROM sat_person", "name"))
    project.model("more.hbv", business_table("names", "SELECT name FROM d_name"))
    affected = find_impact(project.workspace(), "crm.city").affected
    assert [(one.dataset.name, one.column, one.distance, one.direct) for one in affected] == [
        ("sat_person", "city", 1, True),
        ("d_name", None, 2, False),
        ("names", None, 3, False),
    ]
    text = hop_lineage("impact", "crm.city", "--project", project.home).stdout
    assert "d_name [DM]: its load names sat_person.city" in text
    assert "names [BV]: it is loaded from d_name" in text
    old = writable_copy(project.home, tmp_path / "old")
    project.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", "name"))
    assert [one.consumers for one in find_drift(project.workspace(), str(old)).blocking] == [("d_name",)]


@needs_retail
def test_retails_columns_that_are_only_selected():
    retail = workspace_of(RETAIL)
    assert tables(find_impact(retail, "lnk_warehouse_product.x_record_source")) == {"f_pit_inventory"}
    assert "d_orders_junk" in tables(find_impact(retail, "sat_order.total_amount"))


@pytest.mark.parametrize("start", ["crm", "again", "person"])
def test_feeds_over_one_table_are_one_in_views_too_whatever_their_letter_case(project, start):
    project.feed("again", "ID", "city", table="person")
    project.model("more.hdv", hub("hub_other", key="ID", feed="again"))
    view = evaluate_view(project.workspace(), Question(TableSeed(start), "downstream", include_jobs=False))
    drawn = {node.key.name for node in view.nodes if node.key != view.seed}
    assert drawn == tables(find_impact(project.workspace(), f"{start}.id"))
    assert drawn == {"hub_person", "sat_person", "hub_other"}


@pytest.mark.parametrize("name", ["public.person", "crm.public.person", "PUBLIC.Person", '"public"."person"'])
def test_a_table_is_found_as_its_database_names_it(project, name):
    assert tables(find_impact(project.workspace(), f"{name}.city")) == {"sat_person"}
    assert tables(find_impact(project.workspace(), name)) == {"hub_person", "sat_person"}


def test_the_schema_may_be_left_out_but_must_not_be_wrong(project):
    project.model("rules.hbv", business_table("towns", "SELECT city FROM sat_person", schemaName="geo"))
    project.model("mart.hdm", dimension("d_town", "SELECT city FROM ext.census", "city"))
    assert tables(find_impact(project.workspace(), "census.city")) == {"d_town"}
    for name in ("archive.person.city", "public.towns.city"):
        with pytest.raises(HopLineageError, match="SEED_NOT_FOUND"):
            find_impact(project.workspace(), name)


@pytest.mark.parametrize(
    ("column", "hint"),
    [("cty", "Near matches among that table's 3 columns: city."), ("q", "All of .*: id, name, city.")],
)
def test_an_unknown_column_says_what_is_listed(project, column, hint):
    with pytest.raises(HopLineageError, match=hint):
        find_impact(project.workspace(), "crm", column)


def test_an_enum_may_be_given_as_text(project):
    for direction in Direction:
        paths = [
            trace_column(project.workspace(), "sat_person.city", direction=given).path
            for given in (direction, str(direction), direction.lower())
        ]
        assert paths[0] == paths[1] == paths[2]
    question = Question(TableSeed("t", "dv"), "both", layers=["bv"])
    assert question.seed.layer is Layer.DV
    assert question.direction is Direction.BOTH
    assert question.layers == {Layer.BV}
    with pytest.raises(HopLineageError, match="'up'; it must be one of UPSTREAM, DOWNSTREAM, BOTH"):
        trace_column(project.workspace(), "sat_person.city", direction="up")
    with pytest.raises(HopLineageError, match="BAD_VALUE: The layer"):
        TableSeed("t", "mart")
