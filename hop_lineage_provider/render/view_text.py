"""A view as text, Markdown, Mermaid or JSON."""

import re
from typing import Any

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Direction
from hop_lineage_provider.core.view import LoadState, View, ViewEdge, ViewNode
from hop_lineage_provider.core.wording import counted
from hop_lineage_provider.graph.pipelines import file_of, is_pipeline
from hop_lineage_provider.render.cards import LAYER_NAMES, type_of
from hop_lineage_provider.render.picture import MAX_NODES, cut_to, title_of
from hop_lineage_provider.render.text import markdown_text, one_line, tree_lines


def view_text(view: View) -> str:
    question = view.question
    tables = sum(node.key.kind == "dataset" for node in view.nodes)
    counts = f"{counted(tables, 'table')} and {counted(len(view.nodes) - tables, 'job')}"
    summary = f"{counts} from {view.source}, to depth {question.depth}"
    lines = [one_line(f"{question.name}: {summary}" if question.name else summary)]
    for side in (Direction.UPSTREAM, Direction.DOWNSTREAM):
        if question.direction in (side, Direction.BOTH):
            lines += ["", f"{side.capitalize()} of", *_tree(view, side is Direction.UPSTREAM)]
    if loads := _loads(view):
        lines += ["", "Loaded by", *(one_line(f"  {line}") for line in loads)]
    if chain := [key.name for key in view.critical_path if key.kind == "dataset"]:
        lines += ["", one_line("Critical path: " + " > ".join(chain))]
    return "\n".join(lines) + "\n"


def _loads(view: View) -> list[str]:
    """What loads the seed, and what runs that. Nothing where the tree has said all that is known."""
    starts = set(view.starts or [view.seed])
    jobs = {job.key: job for node in view.nodes if node.key in starts for job in node.jobs}
    return [_load_line(job) for job in jobs.values() if job.run_by or is_pipeline(job)]


def _load_line(job: Job) -> str:
    runners = ", ".join(f"{one.file} ({one.action})" for one in job.run_by)
    return f"{job.key.name} in {file_of(job)}, run by {runners or 'no workflow that was read'}"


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

    def branches(key: NodeKey | None) -> list[tuple[NodeKey | None, str]]:
        if key is None:
            return [line(start) for start in view.starts]
        return [line(*branch) for branch in further.get(key, {}).items()]

    root, title = (None, title_of(view)) if view.starts else line(view.seed)
    return list(tree_lines(root, title, branches))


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


def view_markdown(view: View) -> str:
    question = view.question
    seed, direction = markdown_text(view.seed.name), question.direction.lower()
    asked = f"Seed: {seed}. Direction: {direction}. Depth: {question.depth}."
    blocks = [
        f"# {markdown_text(title_of(view))}",
        markdown_text(question.description or ""),
        f"{asked} Source: {markdown_text(view.source)}." if view.source else asked,
    ]
    if view.warnings:
        blocks += ["## Warnings", "\n".join(f"- {markdown_text(str(warning))}" for warning in view.warnings)]
    blocks += ["## Graph", f"```mermaid\n{view_mermaid(view)}```", "## Nodes", _table(view)]
    if loads := _loads(view):
        blocks += ["## Loaded by", "\n".join(f"- {markdown_text(line)}" for line in loads)]
    if view.critical_path:
        blocks += ["## Critical path", " → ".join(markdown_text(key.name) for key in view.critical_path)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(view: View) -> str:
    inputs: dict[object, dict[str, None]] = {}
    for edge in view.edges:
        inputs.setdefault(edge.target, {})[edge.source.name] = None
    rows = [["Name", "Type", "Layer", "Inputs", "Load time"], ["---"] * 5]
    for node in view.nodes:
        name = (
            f"**{markdown_text(node.key.name)}**" if node.key == view.seed else markdown_text(node.key.name)
        )
        reads = [*inputs.get(node.key, ()), *([f"{node.cut_upstream} more"] if node.cut_upstream else [])]
        rows.append(
            [name, markdown_text(type_of(node)), node.layer, markdown_text(", ".join(reads)), _load(node)]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _load(node: ViewNode) -> str:
    if node.load is None:
        return ""
    return f"**slow** {node.load.label}" if node.load.slow else node.load.label


_SPECIAL = re.compile(r"[^\w ./,()+·-]")


def view_mermaid(whole: View) -> str:
    view = cut_to(whole, MAX_NODES)
    names = {node.key: f"n{index}" for index, node in enumerate(view.nodes)}
    lines = [f"%% {_text(f'{warning.code} {warning.message}')}" for warning in view.warnings]
    for layer, title in LAYER_NAMES.items():
        members = [f"  {names[node.key]}{_shape(node)}" for node in view.nodes if node.layer is layer]
        if members:
            lines += [f'subgraph {layer}["{title}"]', *members, "end"]
    lines += dict.fromkeys(
        f"{names[edge.source]} {'-.->' if edge.bridged else '-->'} {names[edge.target]}"
        for edge in view.edges
    )
    lines.append(f"style {names[view.seed]} stroke-width:3px")
    lines += [
        f"style {names[node.key]} stroke:#c2231b"
        for node in view.nodes
        if node.load and (node.load.slow or node.load.state is LoadState.FAILED)
    ]
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def _shape(node: ViewNode) -> str:
    notes = [type_of(node)]
    if node.load:
        notes.append(f"slow {node.load.label}" if node.load.slow else node.load.label)
    if beyond := node.cut_upstream + node.cut_downstream:
        notes.append(f"+{beyond} more")
    label = f'"{_text(node.key.name)}<br>{_text(" · ".join(notes))}"'
    return f"([{label}])" if node.key.kind == "job" else f"[{label}]"


def _text(text: str) -> str:
    return _SPECIAL.sub(lambda mark: f"#{ord(mark[0])};", " ".join(text.split()))


def view_json(view: View) -> dict[str, Any]:
    return {
        "name": view.question.name,
        "source": view.source,
        "seed": view.seed.id,
        "nodes": [_node(node) for node in view.nodes],
        "edges": [_edge(edge) for edge in view.edges],
        "criticalPath": [key.id for key in view.critical_path],
        "warnings": [warning.to_json() for warning in view.warnings],
    }


def _node(node: ViewNode) -> dict[str, Any]:
    return {
        "id": node.key.id,
        "kind": node.key.kind,
        "namespace": node.key.namespace,
        "name": node.key.name,
        "layer": str(node.layer),
        "load": node.load.to_json() if node.load and node.load.last_ms is not None else None,
        "loadState": str(node.load.state) if node.load else None,
        "cutUpstream": node.cut_upstream,
        "cutDownstream": node.cut_downstream,
        "loadedBy": [
            {"job": job.key.id, "file": file_of(job), "runBy": [one._asdict() for one in job.run_by]}
            for job in node.jobs
        ],
    }


def _edge(edge: ViewEdge) -> dict[str, Any]:
    ends: dict[str, Any] = {"from": edge.source.id, "to": edge.target.id}
    return ends | ({"via": edge.via.id} if edge.via else {}) | ({"bridged": True} if edge.bridged else {})
