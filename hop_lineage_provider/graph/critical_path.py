"""The chain of loads that decides when a view's seed can be ready."""

from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.view import View


def critical_path(view: View) -> tuple[NodeKey, ...]:
    """The nodes of the upstream chain with the most load time, from its first timed load to the seed.

    It is empty when the view shows no time upstream. An edge that closes a cycle is not followed.
    """
    if view.question.direction is Direction.DOWNSTREAM:
        return ()
    times = _own_times(view)
    feeders: dict[NodeKey, list[NodeKey]] = {}
    for edge in sorted(view.edges, key=lambda edge: edge[:2]):
        feeders.setdefault(edge.target, []).append(edge.source)

    ready_after: dict[NodeKey, int] = {}
    slowest_feeder: dict[NodeKey, NodeKey] = {}
    entered = {view.seed}
    stack = [(view.seed, iter(feeders.get(view.seed, ())))]
    while stack:
        node, unvisited = stack[-1]
        if feeder := next((key for key in unvisited if key not in entered), None):
            entered.add(feeder)
            stack.append((feeder, iter(feeders.get(feeder, ()))))
            continue
        stack.pop()
        wait = 0
        for key in feeders.get(node, ()):
            if ready_after.get(key, 0) > wait:
                wait, slowest_feeder[node] = ready_after[key], key
        ready_after[node] = wait + times.get(node, 0)

    path = [view.seed] if ready_after[view.seed] else []
    while path and path[-1] in slowest_feeder:
        path.append(slowest_feeder[path[-1]])
    return tuple(reversed(path))


def _own_times(view: View) -> dict[NodeKey, int]:
    """A job and its dataset show the same time. It counts on the job, unless that is not in the view."""
    shown = {node.key for node in view.nodes}
    return {
        node.key: node.load.last_ms
        for node in view.nodes
        if node.load and node.load.last_ms
        if node.key.kind == "job" or node.job is None or node.job.key not in shown
    }
