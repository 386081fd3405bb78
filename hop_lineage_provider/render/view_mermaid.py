"""A view as a Mermaid flowchart."""

import re

from hop_lineage_provider.core.load_time import LoadState
from hop_lineage_provider.core.view import View, ViewNode
from hop_lineage_provider.render.cards import LAYER_NAMES, type_of
from hop_lineage_provider.render.picture import MAX_NODES, cut_to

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
