"""A view as text."""

from hop_lineage_provider.core.counting import counted
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.view import View, ViewEdge, ViewNode
from hop_lineage_provider.render.text_tree import one_line, tree_lines


def view_text(view: View) -> str:
    question = view.question
    tables = sum(node.key.kind == "dataset" for node in view.nodes)
    counts = f"{counted(tables, 'table')} and {counted(len(view.nodes) - tables, 'job')}"
    summary = f"{counts} from {view.source}, to depth {question.depth}"
    lines = [one_line(f"{question.name}: {summary}" if question.name else summary)]
    for side in (Direction.UPSTREAM, Direction.DOWNSTREAM):
        if question.direction in (side, Direction.BOTH):
            lines += ["", f"{side.capitalize()} of", *_tree(view, side is Direction.UPSTREAM)]
    if chain := [key.name for key in view.critical_path if key.kind == "dataset"]:
        lines += ["", one_line("Critical path: " + " > ".join(chain))]
    return "\n".join(lines) + "\n"


def _tree(view: View, upstream: bool) -> list[str]:
    nodes = {node.key: node for node in view.nodes}
    further: dict[NodeKey, dict[NodeKey, ViewEdge]] = {}
    for edge in view.edges:
        near, far = (edge.target, edge.source) if upstream else (edge.source, edge.target)
        further.setdefault(near, {})[far] = edge

    def line(key: NodeKey, edge: ViewEdge | None = None) -> tuple[NodeKey, str]:
        """A table and the one job that loads it share a line; the tree goes on from the farther of them."""
        pair = [key, *further.get(key, ())]
        shared = len(pair) == 2 and (key.kind, pair[1].kind) == (
            ("dataset", "job") if upstream else ("job", "dataset")
        )
        shown = [nodes[one] for one in (pair if shared else pair[:1])]
        return shown[-1].key, _label(sorted(shown, key=lambda node: node.key.kind), upstream, edge)

    root, title = line(view.seed)
    return list(
        tree_lines(root, title, lambda key: [line(*branch) for branch in further.get(key, {}).items()])
    )


def _label(nodes: list[ViewNode], upstream: bool, edge: ViewEdge | None) -> str:
    first = nodes[0]
    names = [node.key.name if node.key.kind == "dataset" else f"job {node.key.name}" for node in nodes]
    parts = [f"{names[0]} [{first.layer}]", *names[1:]]
    if first.load:
        parts.append(f"SLOW {first.load.label}" if first.load.slow else first.load.label)
    if cut := sum(node.cut_upstream if upstream else node.cut_downstream for node in nodes):
        parts.append(f"(+{cut} beyond the depth)")
    if edge and edge.bridged:
        parts.append("(through hidden layers)")
    return "  ".join(parts)
