import random
from itertools import combinations

import pytest

from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.names import Layer, dataset_key
from hop_lineage_provider.core.view import LoadState, LoadTime, ViewNode
from hop_lineage_provider.render import layout as layout_module
from hop_lineage_provider.render.geometry import geometry_of
from hop_lineage_provider.render.layout import assign_ranks
from hop_lineage_provider.render.picture import MAX_NODES, SIZES, picture_of
from tests.support.views import table, view_of, with_node


def random_view(seed):
    chance = random.Random(seed)
    names = [f"{prefix}_{number}" for prefix in ("hub", "sat", "bv", "d", "f") for number in range(4)]
    inputs = {
        name: chance.sample(["crm", "erp", "web", *names[:place]], chance.randint(0, 3))
        for place, name in enumerate(names)
    }
    return view_of(inputs, jobs=seed % 2 == 0)


@pytest.mark.parametrize("seed", range(8))
def test_edges_point_right_and_no_cards_overlap(seed):
    picture = picture_of(random_view(seed))
    boxes = geometry_of(picture).boxes
    assert all(boxes[source].x + boxes[source].width < boxes[target].x for source, target in picture.edges)
    heights = [SIZES["circle" if small else "card"] for small in picture.collapsed]
    for one, other in combinations(range(len(boxes)), 2):
        if picture.layout.ranks[one] == picture.layout.ranks[other]:
            assert abs(boxes[one].y - boxes[other].y) > (heights[one] + heights[other]) / 2


@pytest.mark.parametrize("seed", range(8))
def test_no_edge_passes_through_a_card(seed):
    picture = picture_of(random_view(seed))
    layout = picture.layout
    for (source, _), lane in zip(picture.edges, layout.lanes, strict=True):
        for rank, y in enumerate(lane, layout.ranks[source] + 1):
            for node, small in enumerate(picture.collapsed):
                clearance = SIZES["circle" if small else "card"] / 2
                assert layout.ranks[node] != rank or abs(layout.ys[node] - y) > clearance


def test_each_layer_has_a_band_of_its_own():
    view = view_of({"hub_a": ["crm"], "bv_a": ["hub_a"], "d_date": [], "f_a": ["bv_a", "d_date", "web"]})
    assert [band.layer for band in geometry_of(picture_of(view)).bands] == ["SOURCE", "DV", "BV", "DM"]


def test_pipelines_have_a_band_before_the_feeds_and_one_after_the_models():
    layers = [Layer.SOURCE, Layer.PIPELINE, Layer.SOURCE, Layer.DV, Layer.PIPELINE, Layer.SOURCE]
    nodes = [ViewNode(dataset_key("db", str(at)), layer) for at, layer in enumerate(layers)]
    edges = [(0, 1), (1, 2), (2, 3), (3, 4), (5, 3), (5, 4)]
    assert assign_ranks(nodes, edges, by_layer=True) == [0, 1, 2, 3, 4, 2]


def test_data_that_flows_back_to_an_earlier_layer_still_reads_left_to_right():
    picture = picture_of(view_of({"d_a": ["crm"], "hub_a": ["d_a"], "f_a": ["hub_a"]}))
    assert all(
        picture.layout.ranks[source] < picture.layout.ranks[target] for source, target in picture.edges
    )


@pytest.mark.parametrize("jobs", [True, False])
def test_cycles_and_self_loops_keep_every_edge(jobs):
    picture = picture_of(view_of({"sat_a": ["sat_a", "sat_b"], "sat_b": ["sat_a", "crm"]}, jobs=jobs))
    assert len(set(geometry_of(picture).paths)) == len(picture.edges) == (6 if jobs else 4)


def test_a_lone_node_is_drawn():
    assert len(geometry_of(picture_of(view_of({"d_date": []}, jobs=False))).boxes) == 1


def test_a_wide_view_is_cut_with_a_count_and_keeps_tables_with_their_jobs():
    picture = picture_of(view_of({f"t{number}": ["crm"] for number in range(2000)}, "crm"))
    assert (len(picture.view.nodes), picture.left_out) == (MAX_NODES, 4001 - MAX_NODES)
    assert picture.view.warnings[-1].message.startswith("1,501 of 4,001 nodes are not drawn")
    assert sum(node.key.kind == "dataset" for node in picture.view.nodes) == MAX_NODES / 2


def test_a_long_chain_is_cut_at_its_far_end():
    picture = picture_of(view_of({f"t{number}": [f"t{number - 1}"] for number in range(1, 5001)}, jobs=False))
    assert {node.key for node in picture.view.nodes} == {
        table(f"t{5000 - back}") for back in range(MAX_NODES)
    }


def test_a_layout_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(layout_module, "_TIMEOUT_SECONDS", 0.001)
    with pytest.raises(ServiceError, match=r"LAYOUT_FAILED.*Lower the depth"):
        layout_module.vertical_positions("digraph { 71 }")


def test_a_crash_of_graphviz_is_an_error_of_ours():
    with pytest.raises(ServiceError, match="LAYOUT_FAILED"):
        layout_module.vertical_positions("digraph {")


def test_without_graphviz_drawing_says_what_is_missing(monkeypatch):
    monkeypatch.setattr(layout_module, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="MISSING_GRAPHVIZ"):
        layout_module.vertical_positions("digraph { 72 }")


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("sat_member_plan", ["sat_member_plan"]),
        ("sat_customercommunicationpreference", ["sat_customercommu", "nicationpreference"]),
        ("landing/partners/exchange-rates.csv", ["landing/partners/", "exchange-rates.csv"]),
    ],
)
def test_only_a_long_name_breaks_and_never_after_its_prefix(name, lines):
    assert picture_of(view_of({name: []}, jobs=False)).cards[0].title == lines


@pytest.mark.parametrize(
    ("last", "average", "text"),
    [
        (420, 20, "0.4s / <0.1s"),
        (1400, 900, "1.4s / 0.9s"),
        (25_800, 390, "25s / 0.4s"),
        (2900, 3100, "2s / 3s"),
    ],
)
def test_a_time_under_a_second_is_not_drawn_as_none(last, average, text):
    view = with_node(view_of({"f_a": []}), "f_a", load=LoadTime(LoadState.MEASURED, last, average))
    assert picture_of(view).cards[0].badge.text == text
