"""A view as a Markdown page, for a wiki or a pull request."""

import re

from hop_lineage_provider.core.view import View, ViewNode
from hop_lineage_provider.render.cards import type_of
from hop_lineage_provider.render.picture import title_of
from hop_lineage_provider.render.view_mermaid import view_mermaid

_MARKUP = re.compile(r"[\\`*\[\]<>|&#~!$@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)]|:(?=//)")


def view_markdown(view: View) -> str:
    question = view.question
    asked = (
        f"Seed: {_text(view.seed.name)}. Direction: {question.direction.lower()}. Depth: {question.depth}."
    )
    blocks = [
        f"# {_text(title_of(view))}",
        _text(question.description or ""),
        f"{asked} Source: {_text(view.source)}." if view.source else asked,
    ]
    if view.warnings:
        blocks += ["## Warnings", "\n".join(f"- {_text(str(warning))}" for warning in view.warnings)]
    blocks += ["## Graph", f"```mermaid\n{view_mermaid(view)}```", "## Nodes", _table(view)]
    if view.critical_path:
        blocks += ["## Critical path", " → ".join(_text(key.name) for key in view.critical_path)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(view: View) -> str:
    inputs: dict[object, dict[str, None]] = {}
    for edge in view.edges:
        inputs.setdefault(edge.target, {})[edge.source.name] = None
    rows = [["Name", "Type", "Layer", "Inputs", "Load time"], ["---"] * 5]
    for node in view.nodes:
        name = f"**{_text(node.key.name)}**" if node.key == view.seed else _text(node.key.name)
        reads = [*inputs.get(node.key, ()), *([f"{node.cut_upstream} more"] if node.cut_upstream else [])]
        rows.append([name, _text(type_of(node)), node.layer, _text(", ".join(reads)), _load(node)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _load(node: ViewNode) -> str:
    if node.load is None:
        return ""
    return f"**slow** {node.load.label}" if node.load.slow else node.load.label


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
