"""Trees for a terminal, and users' text in Markdown."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

N = TypeVar("N", bound=Hashable)

_MAX_LEVELS = 30
#: What follows it in a line is left out where a node comes again.
_DETAILS = "  "
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def one_line(text: str) -> str:
    """Names come from files and servers; they must not move the cursor."""
    return _CONTROL.sub(" ", text)


def tree_lines(root: N, title: str, branches: Callable[[N], Sequence[tuple[N, str]]]) -> Iterator[str]:
    """`branches` gives a node's children, each with its line. A node is unfolded once, nearest the root."""
    children, parents = _nearest_parents(root, branches)
    starts = [(root, title)]
    for start, heading in starts:
        yield from [one_line(heading)] if start == root else ["", one_line(heading)]
        pending = [(start, list(reversed(children[start])))]
        while pending:
            parent, siblings = pending[-1]
            if not siblings:
                pending.pop()
                continue
            node, label = siblings.pop()
            stem = "".join("│  " if rest else "   " for _, rest in pending[:-1]) + (
                "├─ " if siblings else "└─ "
            )
            if children[node] and parents.get(node) != parent:
                label = f"{label.partition(_DETAILS)[0]} …"
            elif children[node] and len(pending) >= _MAX_LEVELS:
                starts.append((node, label))
                label += "  (continued below)"
            elif children[node]:
                pending.append((node, list(reversed(children[node]))))
            yield stem + one_line(label)


def _nearest_parents(
    root: N, branches: Callable[[N], Sequence[tuple[N, str]]]
) -> tuple[dict[N, Sequence[tuple[N, str]]], dict[N, N]]:
    children = {root: branches(root)}
    parents: dict[N, N] = {}
    order = [root]
    for parent in order:
        for node, _ in children[parent]:
            if node not in children:
                children[node], parents[node] = branches(node), parent
                order.append(node)
    return children, parents


_MARKUP = re.compile(r"[\\`*\[\]<>|&#~!$@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)]|:(?=//)")


def markdown_text(text: str) -> str:
    """On one line, and with nothing in it that is markup, in a table cell or elsewhere."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
