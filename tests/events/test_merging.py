"""Other producers' events, with the faults that other lineage tools have had."""

import random

import pytest

from hop_lineage_provider.api.columns import find_impact, trace_column
from hop_lineage_provider.core.names import dataset_key
from hop_lineage_provider.core.question import DatasetSeed
from hop_lineage_provider.events.merging import lineage_of, read_event
from hop_lineage_provider.events.reading import read_time
from hop_lineage_provider.render.view_svg import view_svg
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.exports import arrows, dataset, event, folder_of, view
from tests.support.projects import codes_of

PARENT = {
    "run": {"runId": "0e1b0e1b-0000-4000-8000-000000000000"},
    "job": {"namespace": "db", "name": "dag.task"},
}


def merged(*events):
    return lineage_of([one for one in map(read_event, events) if one], "here")


def ends(lineage):
    return {
        key.name: ([one.key.name for one in job.inputs], [one.key.name for one in job.outputs])
        for key, job in lineage.jobs.items()
    }


def made_from(name, column, source, source_column, namespace="db"):
    inputs = [{"namespace": namespace, "name": source, "field": source_column}]
    return dataset(
        name,
        schema={"fields": [{"name": column}]},
        columnLineage={"fields": {column: {"inputFields": inputs}}},
    )


def test_names_with_colons_are_distinct_nodes_and_seeds(tmp_path):
    names = [("jdbc:h2:mem:dw", "t"), ("postgres://db:5432", "t"), ("a:b", "c"), ("a", "b:c")]
    folder = folder_of(
        tmp_path, event("load", [dataset(name, namespace) for namespace, name in names], ["out"])
    )
    assert len({node.key.id for node in view(folder, "out").nodes}) == 6
    for namespace, name in names:
        assert view(folder, DatasetSeed(name, namespace), "DOWNSTREAM").seed == dataset_key(namespace, name)


def test_names_that_differ_in_case_stay_apart_and_are_pointed_out():
    lineage = merged(event("write", [], ["F_ORDERS"]), event("read", ["f_orders"], ["report"]))
    assert len(lineage.datasets) == 3
    assert codes_of(lineage) == ["NAMES_DIFFER_IN_CASE"]


def test_a_column_facet_may_name_its_input_with_a_shorter_prefix():
    [job] = merged(
        event("load", ["dw.sales.eu.orders"], [made_from("out", "id", "sales.eu.orders", "id")])
    ).jobs.values()
    assert [edge.source.dataset.name for edge in job.column_edges] == ["dw.sales.eu.orders"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("told_by", ["dataset event", "reader"])
def test_impact_reaches_an_aliass_consumers_in_any_order(tmp_path, order, told_by):
    alias = dataset("d_ship_date", "mart", symlinks={"identifiers": [{"namespace": "db", "name": "d_date"}]})
    events = [
        event("dates", [], [dataset("d_date", schema={"fields": [{"name": "day"}]})]),
        event(
            "facts",
            [dataset("d_ship_date", "mart")],
            [made_from("f", "shipped", "d_ship_date", "day", "mart")],
        ),
        {"dataset": alias} if told_by == "dataset event" else event("audit", [alias], []),
    ]
    impact = find_impact(Workspace(Settings()), "d_date.day", source=folder_of(tmp_path, *events[::order]))
    assert ("f", "shipped") in {(one.dataset.name, one.column) for one in impact.affected}


def test_inputs_on_one_event_and_outputs_on_another_add_up():
    start = event("load", ["a"], state="START", run="r", parent=PARENT)
    assert ends(merged(start, event("load", [], ["b"], run="r", time="2026-01-01T11:00:00Z"))) == {
        "load": (["a"], ["b"])
    }


def test_repeats_and_disorder_change_nothing():
    events = 2 * [
        event("load", ["a"], state="START", run="r", time="2026-01-01T10:00:00Z"),
        event(
            "load",
            [dataset("a", schema={"fields": [{"name": "id"}]})],
            state="START",
            run="r",
            time="2026-01-01T10:01:00Z",
        ),
        event("load", ["b"], state="OTHER", run="r", time="2026-01-01T10:01:00Z"),
        event("load", [], ["c"], run="r", time="2026-01-01T10:02:00Z"),
        event("load", ["x"], state="START", run="unfinished", time="2026-01-02T10:00:00Z"),
    ]
    expected = merged(*events)
    assert ends(expected) == {"load": (["a", "b"], ["c"])}
    shuffler = random.Random(1)
    for _ in range(30):
        assert merged(*shuffler.sample(events, len(events))).jobs == expected.jobs


def test_the_latest_run_replaces_the_edges_of_earlier_ones_by_instant():
    earlier = event("load", ["a", "b"], ["out"], time="2026-01-01T10:00:00+02:00")
    later = event("load", ["a", "c"], ["out"], time="2026-01-01T09:00:00Z")
    timeless = {**event("load", ["d"], ["out"]), "eventTime": None}
    assert ends(merged(later, earlier, timeless)) == {"load": (["a", "c"], ["out"])}


@pytest.mark.parametrize(
    "written",
    [
        "2026-01-01T09:00:00",
        "2026-01-01T09:00:00Z[UTC]",
        "2026-01-01T09:00:00.000000009Z",
        "2026-01-01T10:00:00+01:00[Europe/Brussels]",
        1767258000,
        1767258000000,
    ],
)
def test_every_way_of_writing_a_time_gives_the_same_instant(written):
    assert read_time(written) == read_time("2026-01-01T09:00:00Z")


@pytest.mark.parametrize("written", [None, "", "yesterday", True, 1e300, {}])
def test_what_is_no_time_is_unknown(written):
    assert read_time(written) is None


def test_null_and_partial_facets_cost_no_edge():
    job_event = {
        "job": {"namespace": "db", "name": "static", "facets": None},
        "inputs": [dataset("a")],
        "outputs": None,
    }
    partial = event(
        "load",
        [{"namespace": "db", "name": "a", "facets": None}, {"name": "nowhere"}],
        [dataset("b", dataSource={"name": "dw"}, schema={"fields": "id"})],
        parent={"run": {}},
    )
    lineage = merged(job_event, partial)
    assert ends(lineage) == {"load": (["a"], ["b"]), "static": (["a"], [])}
    [warning] = lineage.all_warnings()
    assert all(
        word in warning.message for word in ("load", "parent", "dataSource", "schema", "without a namespace")
    )


def test_loops_keep_both_edges_and_every_walk_ends(tmp_path):
    folder = folder_of(
        tmp_path,
        event("merge", ["sat"], [made_from("sat", "id", "sat", "id")]),
        event("there", ["sat"], ["b"]),
        event("back", ["b"], ["sat"]),
    )
    found = view(folder, "sat", "BOTH")
    assert arrows(found) == [
        "b > back",
        "back > sat",
        "merge > sat",
        "sat > merge",
        "sat > there",
        "there > b",
    ]
    assert "merge" in view_svg(found)
    assert len(trace_column(Workspace(Settings()), "sat.id", source=folder).path.columns) == 1


def test_another_producers_password_is_dropped_on_reading():
    uri = "jdbc:sqlserver://db:1433;databaseName=dw;password=made-up"
    [table] = merged(event("load", [], [dataset("t", dataSource={"uri": uri})])).datasets.values()
    assert table.location.uri == "jdbc:sqlserver://db:1433;databaseName=dw"
