"""Where the cards of a view go: a column and a height each, the same for the page and for files."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from itertools import pairwise

from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.view import ViewNode

_DEPTH_OF_LAYER = {layer: depth for depth, layer in enumerate(Layer)}


def assign_ranks(nodes: Sequence[ViewNode], edges: Sequence[tuple[int, int]], *, by_layer: bool) -> list[int]:
    """Every edge points right, apart from one in each cycle. Edges hold positions in `nodes`.

    With `by_layer`, each layer gets columns of its own, unless some data flows back to an earlier layer.
    """
    order = _flow_order(len(nodes), edges)
    position = {node: place for place, node in enumerate(order)}
    forward = [(source, target) for source, target in edges if position[source] < position[target]]
    bands = _bands(nodes, sorted(forward, key=lambda edge: -position[edge[0]]))
    if not by_layer or any(bands[source] > bands[target] for source, target in forward):
        bands = [0] * len(nodes)
    order.sort(key=bands.__getitem__)
    before: list[list[int]] = [[] for _ in nodes]
    after: list[list[int]] = [[] for _ in nodes]
    for source, target in forward:
        before[target].append(source)
        after[source].append(target)

    is_job = [node.key.kind == "job" for node in nodes]
    ranks = [0] * len(nodes)
    band_start: dict[int, int] = {}
    band_end: dict[int, int] = {}
    for node in order:
        band = bands[node]
        start = band_start.setdefault(band, max(band_end.values(), default=-1) + 1)
        rank = max([start, *(ranks[source] + 1 for source in before[node])])
        # Jobs take the odd columns, which then stay as narrow as a collapsed card.
        ranks[node] = rank + (rank + is_job[node]) % 2
        band_end[band] = max(band_end.get(band, 0), ranks[node])
    for node in reversed(order):
        if after[node] and (is_job[node] or not before[node]):
            latest = min([band_end[bands[node]], *(ranks[target] - 1 for target in after[node])])
            ranks[node] = latest - (latest + is_job[node]) % 2
    used = {rank: place for place, rank in enumerate(sorted(set(ranks)))}
    return [used[rank] for rank in ranks]


def _bands(nodes: Sequence[ViewNode], last_edges_first: Sequence[tuple[int, int]]) -> list[int]:
    """Pipelines come last, but those that feed a model go before its sources, and their own sources too."""
    bands = [_DEPTH_OF_LAYER[node.layer] for node in nodes]
    for source, target in last_edges_first:
        layer, limit = nodes[source].layer, min(bands[target], 0)
        if layer in (Layer.SOURCE, Layer.PIPELINE) and bands[source] > bands[target]:
            # Before the models, sources have the even bands and pipelines the odd ones.
            bands[source] = limit - (limit + (layer is Layer.PIPELINE)) % 2
    return bands


def _flow_order(count: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    import networkx as nx

    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(count))
    graph.add_edges_from(edges)
    # Reversed depth-first post-order is a topological order that leaves out only the edges closing a cycle.
    graph.add_edges_from(
        (-1, node) for node in sorted(range(count), key=lambda node: graph.in_degree(node) > 0)
    )
    return list(nx.dfs_postorder_nodes(graph, -1))[-2::-1]


#: Past this many, `dot` takes too long; the sources with the longest edges then get direct curves.
_WAYPOINT_BUDGET = 3000
_FULL_EFFORT_UP_TO = 500

Edge = tuple[int, int]


@dataclass(frozen=True, slots=True)
class GraphLayout:
    ranks: list[int]
    ys: list[float]
    #: For each edge, the heights at which it passes the columns between its ends.
    lanes: list[list[float]]


def lay_out(nodes: Sequence[ViewNode], heights: Sequence[float], edges: Sequence[Edge]) -> GraphLayout:
    """`heights` includes the room to keep free around each card. Edges hold positions in `nodes`."""
    ranks = assign_ranks(nodes, edges, by_layer=True)
    if sum(_lane_lengths(ranks, edges)) > _WAYPOINT_BUDGET * 2:
        ranks = assign_ranks(nodes, edges, by_layer=False)
    spans = [ranks[target] - ranks[source] for source, target in edges]
    # Each edge has a line of its own. In a large graph, those of one source share theirs until they part.
    apart = len(nodes) + sum(max(span - 1, 0) for span in spans) <= _FULL_EFFORT_UP_TO
    starts = [source for source, _ in edges] if apart else range(len(nodes))
    lengths = [max(span - 1, 0) for span in spans] if apart else _within_budget(_lane_lengths(ranks, edges))
    all_ranks = list(ranks)
    lines: list[range] = []
    steps: dict[Edge, int] = {}
    for start, length in zip(starts, lengths, strict=True):
        lines.append(range(len(all_ranks), len(all_ranks) + length))
        all_ranks += range(ranks[start] + 1, ranks[start] + 1 + length)
        steps |= dict.fromkeys(pairwise(lines[-1]), 8)
        if length:
            steps[start, lines[-1][0]] = 1 if apart else 4
    lanes = [
        lines[index if apart else source][: max(spans[index] - 1, 0)]
        for index, (source, _) in enumerate(edges)
    ]
    for (source, target), span, lane in zip(edges, spans, lanes, strict=True):
        if span == 1:
            # A job stays level with the table that it loads, and a long edge bends before a short one does.
            steps[source, target] = 16 if nodes[source].key.kind == "job" else 2 if apart else 1
        elif lane:
            steps[lane[-1], target] = 1
    ys = vertical_positions(_dot_source(heights, all_ranks, steps))
    top = min(ys[node] for node in range(len(all_ranks)))
    return GraphLayout(
        ranks,
        [round(ys[node] - top) for node in range(len(nodes))],
        [[round(ys[waypoint] - top) for waypoint in lane] for lane in lanes],
    )


def _lane_lengths(ranks: Sequence[int], edges: Sequence[Edge]) -> list[int]:
    lengths = [0] * len(ranks)
    for source, target in edges:
        lengths[source] = max(lengths[source], ranks[target] - ranks[source] - 1)
    return lengths


def _within_budget(lengths: list[int]) -> list[int]:
    kept = [0] * len(lengths)
    spent = 0
    for node in sorted(range(len(lengths)), key=lengths.__getitem__):
        spent += lengths[node]
        if spent <= _WAYPOINT_BUDGET:
            kept[node] = lengths[node]
    return kept


def _dot_source(heights: Sequence[float], ranks: Sequence[int], steps: dict[Edge, int]) -> str:
    """Every step joins neighbouring columns, so `dot` arrives at our ranks and only chooses the heights."""
    effort = "" if len(ranks) <= _FULL_EFFORT_UP_TO else "nslimit=0.2; mclimit=0.1;"
    lines = [
        f"digraph {{ rankdir=LR; splines=none; nodesep={inches(8)}; {effort}",
        'node [shape=box, fixedsize=true, label="", width=1, height=0.01];',
        *(f"{node} [height={inches(height)}];" for node, height in enumerate(heights)),
        *(f"{source} -> {target} [weight={weight}];" for (source, target), weight in steps.items()),
    ]
    import networkx as nx

    graph: nx.Graph[int] = nx.Graph(steps.keys())
    graph.add_nodes_from(range(len(heights)))
    islands = list(nx.connected_components(graph))
    if len(islands) > 1:
        # On its own, each island would start in the first column.
        lines.extend(f"-1 -> {min(island)} [minlen={ranks[min(island)] + 1}];" for island in islands)
    return "\n".join([*lines, "}"])


_TIMEOUT_SECONDS = 60
_WORKER = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.read())
sys.stdout.buffer.write(graph.draw(format="plain", prog="dot"))
"""
_POINTS_PER_INCH = 72


def inches(points: float) -> str:
    return f"{points / _POINTS_PER_INCH:.3f}"


@lru_cache(maxsize=32)
def vertical_positions(dot_source: str) -> dict[int, float]:
    """The y of each node's centre, in points. The nodes' names must be numbers.

    Graphviz runs in a process of its own: it holds the GIL, and only a process can be stopped.
    """
    if find_spec("pygraphviz") is None:
        raise InputError("MISSING_GRAPHVIZ", "Drawing needs pygraphviz, which is not installed.")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _WORKER],
            input=dot_source,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired as error:
        raise ServiceError(
            "LAYOUT_FAILED",
            f"The graph was not laid out within {_TIMEOUT_SECONDS} s. Lower the depth or hide the jobs.",
        ) from error
    except subprocess.CalledProcessError as error:
        cause = error.stderr.strip().rpartition("\n")[2] or f"exit status {error.returncode}"
        raise ServiceError("LAYOUT_FAILED", f"Graphviz could not lay the graph out: {cause}") from error
    nodes = (line.split() for line in done.stdout.splitlines() if line.startswith("node "))
    return {int(words[1]): -float(words[3]) * _POINTS_PER_INCH for words in nodes}
