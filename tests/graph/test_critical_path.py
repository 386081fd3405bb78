from itertools import pairwise

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Layer, dataset_key, job_key
from hop_lineage_provider.core.question import DatasetSeed, Direction, Question
from hop_lineage_provider.core.view import LoadState, LoadTime, View, ViewEdge, ViewNode
from hop_lineage_provider.graph.views import critical_path


def path(chains, times, seed, direction=Direction.UPSTREAM):
    """Upper-case names are jobs; each writes the dataset of its name in lower case."""

    def key(name):
        return (job_key if name.isupper() else dataset_key)("ns", name)

    def node(name):
        time = times.get(name.lower())
        load = LoadTime(LoadState.MEASURED, time) if time else None
        return ViewNode(key(name), Layer.DV, Job(key(name.upper())), load=load)

    names = dict.fromkeys(name for chain in chains for name in chain.split())
    edges = tuple(ViewEdge(key(a), key(b)) for chain in chains for a, b in pairwise(chain.split()))
    view = View(Question(DatasetSeed(seed), direction), key(seed), tuple(map(node, names)), edges)
    return " ".join(key.name for key in critical_path(view))


def test_the_longest_time_wins_over_the_most_steps():
    chains = ["feed a b c mart", "feed slow mart later"]
    assert path(chains, {"a": 1, "b": 1, "c": 1, "slow": 4, "later": 99}, "mart") == "slow mart"


def test_a_job_and_its_dataset_count_once():
    assert path(["A a M m", "cut M"], {"a": 3, "cut": 4, "m": 1}, "m") == "cut M m"
    assert path(["A a M m", "cut M"], {"a": 5, "cut": 4, "m": 1}, "m") == "A a M m"


def test_unmeasured_loads_in_between_are_kept():
    assert path(["a b c"], {"a": 1}, "c") == "a b c"


def test_no_times_no_path():
    assert path(["a b c"], {"c": 1}, "b") == ""


def test_a_view_that_looks_only_downstream_has_none():
    assert path(["a b"], {"a": 1, "b": 1}, "a", Direction.DOWNSTREAM) == ""


def test_cycles_end():
    assert path(["a a b a", "b c b"], {"a": 1, "b": 1, "c": 1}, "c") == "a b c"


def test_a_very_long_chain():
    chain = " ".join(f"t{number}" for number in range(20_000))
    assert path([chain], {"t0": 1}, "t19999") == chain
