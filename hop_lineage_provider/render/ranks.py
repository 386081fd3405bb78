"""Which column of the picture each node stands in."""

from collections.abc import Sequence

import networkx as nx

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
    bands = [_DEPTH_OF_LAYER[node.layer] for node in nodes]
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


def _flow_order(count: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(count))
    graph.add_edges_from(edges)
    # Reversed depth-first post-order is a topological order that leaves out only the edges closing a cycle.
    graph.add_edges_from(
        (-1, node) for node in sorted(range(count), key=lambda node: graph.in_degree(node) > 0)
    )
    return list(nx.dfs_postorder_nodes(graph, -1))[-2::-1]
