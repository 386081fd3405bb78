"""Search results as text and data."""

from collections.abc import Sequence
from typing import Any

from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.graph.search import Hit
from hop_lineage_provider.render.text import one_line, tree_lines


def search_json(hits: Sequence[Hit]) -> list[dict[str, Any]]:
    return [
        {
            "kind": hit.kind,
            "name": hit.column or hit.name,
            "namespace": hit.dataset and hit.dataset.namespace,
            "dataset": hit.dataset and hit.dataset.name,
            "column": hit.column,
            "layer": hit.layer and str(hit.layer),
            "matched": {"field": hit.field, "value": hit.value},
        }
        | ({"file": hit.item.file} if hit.item else {})
        for hit in hits
    ]


def search_text(hits: Sequence[Hit], text: str, left_out: Sequence[str] = ()) -> str:
    if not hits and left_out:
        unread = f"These pipelines and workflows were left out: {some_of(left_out, 20)}."
        return f"{search_text(hits, text)}{one_line(unread)} The setting pipelines chooses what is read.\n"
    branches: dict[object, list[tuple[object, str]]] = {}
    for hit in hits:
        name = f"{hit.name}.{hit.column}" if hit.column else hit.name
        why = "" if hit.field == "name" else f"  ({hit.field}: {hit.value})"
        branches.setdefault(hit.kind, []).append(
            (hit, f"{name}{f' [{hit.layer}]' if hit.layer else ''}{why}")
        )
    trees = (
        tree_lines(kind, f"{str(kind).capitalize()}s", lambda node: branches.get(node, []))
        for kind in branches
    )
    return ("\n\n".join("\n".join(tree) for tree in trees) or one_line(f"Nothing matches {text}.")) + "\n"
