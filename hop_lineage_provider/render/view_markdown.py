"""A view as a Markdown page, for a wiki or a pull request."""

from hop_lineage_provider.core.view import View, ViewNode
from hop_lineage_provider.render.cards import type_of
from hop_lineage_provider.render.markdown_text import markdown_text
from hop_lineage_provider.render.picture import title_of
from hop_lineage_provider.render.view_mermaid import view_mermaid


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
