import pytest

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.errors import AmbiguousNameError, SeedNotFoundError
from hop_lineage_provider.core.job import HopIdentity, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, Namespaces, dataset_key, job_key
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, TableSeed
from hop_lineage_provider.graph.impact import table_impact
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed
from hop_lineage_provider.graph.views import view_of
from hop_lineage_provider.render.view_text import view_text
from tests.support.projects import codes_of

LAYERS = {"h": Layer.DV, "s": Layer.DV, "b": Layer.BV}
#: `f` is reached from `h` by a short route and a long one; `g` is its sibling.
WAREHOUSE = {"h": ["feed"], "s": ["h", "feed"], "b": ["s"], "f": ["b", "h"], "g": ["b"]}


def jobs_of(inputs_by_table, environment="dev", datasets=None):
    for name, inputs in inputs_by_table.items():
        layer = LAYERS.get(name, Layer.DM)
        reads, writes = (
            tuple(Dataset(dataset_key(datasets or environment, one)) for one in side)
            for side in (inputs, [name])
        )
        identity = HopIdentity(layer, "m", name, project_key="edw")
        yield Job(
            job_key(f"{environment}/edw", f"{layer.lower()}/m/{name}"), reads, writes, identity=identity
        )


def view(seed, opened=(), **asked):
    question = Question(TableSeed(seed) if isinstance(seed, str) else seed, **asked)
    return view_of(Lineage(jobs_of(WAREHOUSE)), question, SeedSearch("here"), opened)


def tables(found):
    return sorted(node.key.name for node in found.nodes if node.dataset)


def edges(found):
    return sorted(f"{edge.source.name}>{edge.target.name}" for edge in found.edges)


def test_depth_counts_edges_by_the_shortest_route_and_marks_the_cut():
    found = view("f", depth=2)
    assert tables(found) == ["b", "f", "h"]
    assert {node.key.name: node.cut_upstream for node in found.nodes if node.cut_upstream} == {"b": 1, "h": 1}
    assert codes_of(found) == ["DEPTH_CLIPPED"]
    assert (tables(view("f")), view("f").warnings) == (["b", "f", "feed", "h", "s"], ())


def test_a_cut_node_can_be_opened_one_table_step():
    assert tables(view("f", ["dataset:dev:b"], depth=2)) == ["b", "f", "h", "s"]


def test_both_directions_bring_no_siblings():
    assert "g" not in tables(view("f", direction=Direction.BOTH))
    assert tables(view("b", direction=Direction.BOTH)) == ["b", "f", "feed", "g", "h", "s"]


def test_hidden_jobs_become_edges_and_pass_their_cuts_on():
    assert edges(view("b", include_jobs=False)) == ["feed>h", "feed>s", "h>s", "s>b"]
    assert [node.key.name for node in view("b", include_jobs=False, depth=3).nodes if node.cut_upstream] == [
        "s"
    ]


@pytest.mark.parametrize("direction", Direction)
def test_a_hidden_job_seed_moves_to_its_output(direction):
    found = view(JobSeed("bv/m/b"), include_jobs=False, direction=direction)
    assert found.seed == dataset_key("dev", "b")
    assert all(node.dataset for node in found.nodes)


def test_a_layer_filter_keeps_the_seed_and_bridges_what_it_drops():
    found = view("f", include_jobs=False, layers=frozenset({Layer.SOURCE}))
    assert (edges(found), found.edges[0].bridged, codes_of(found)) == (["feed>f"], True, ["LAYER_DROPPED"])


def test_an_isolated_seed_is_explained():
    assert codes_of(view("feed")) == ["SEED_ISOLATED"]


def test_a_missing_seed_says_what_where_and_what_is_near():
    with pytest.raises(SeedNotFoundError) as raised:
        view(TableSeed("Feed"))
    assert (
        str(raised.value) == "SEED_NOT_FOUND: The table Feed is not in here. Near matches: dataset:dev:feed"
    )


def test_ids_with_colons_stay_apart():
    keys = [dataset_key(*pair) for pair in (("a:b", "c"), ("a", "b:c"), ("a:b", "c:d"), ("a", "b:c:d"))]
    assert len({key.id for key in keys}) == 4
    assert dataset_key("postgres://db:5432", "d.s.t").id == "dataset:postgres://db:5432:d.s.t"


@pytest.mark.parametrize(
    "seed", [TableSeed("f", Layer.DM, "m"), JobSeed("dm/m/f"), DatasetSeed("f"), DatasetSeed("f", "dev")]
)
def test_dev_answers_a_view_with_a_warning_but_never_productions_gate(seed):
    dev, production = Lineage(jobs_of(WAREHOUSE)), Namespaces("prod", "prod")
    found = find_seed(dev, seed, SeedSearch("here", production, "edw"))
    assert codes_of(found) == ([] if getattr(seed, "namespace", None) else ["SEED_IN_OTHER_NAMESPACE"])
    with pytest.raises(SeedNotFoundError, match="only in another namespace"):
        find_seed(dev, seed, SeedSearch("here", production, "edw", exact=True))


def test_two_environments_in_one_place_do_not_mix_even_under_the_same_dataset_names():
    both = Lineage([*jobs_of(WAREHOUSE, "dev", "dw"), *jobs_of({**WAREHOUSE, "f": ["h"]}, "prod", "dw")])
    assert tables(view_of(both, Question(TableSeed("f")), SeedSearch("", Namespaces("prod"), "edw"))) == [
        "f",
        "feed",
        "h",
    ]
    with pytest.raises(AmbiguousNameError, match=r"(?s)dev/edw.*prod/edw"):
        view_of(both, Question(TableSeed("f")), SeedSearch(""))


def test_cycles_and_self_loops_end():
    lineage = Lineage(jobs_of({"x": ["x", "y"], "y": ["x"]}))
    found = view_of(lineage, Question(TableSeed("x"), Direction.BOTH), SeedSearch(""))
    assert len(found.edges) == 5
    assert "y [DM]" in view_text(found)


def test_a_very_long_chain_and_a_very_busy_table_get_whole_answers():
    steps = 20_000
    lineage = Lineage(jobs_of({f"t{at + 1}": [f"t{at}", "busy"] for at in range(steps)}))
    found = view_of(
        lineage, Question(TableSeed(f"t{steps}"), depth=10**9, include_jobs=False), SeedSearch("")
    )
    assert len(found.nodes) == steps + 2
    assert "t1 [DM]" in view_text(found)
    assert len(table_impact(lineage, dataset_key("dev", "busy")).affected) == steps
