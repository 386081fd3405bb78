"""A view made ready to draw: cut to a size that can be drawn, with cards and a layout."""

from collections import deque
from dataclasses import dataclass, replace

from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import FileSeed
from hop_lineage_provider.core.view import View, ViewNode
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.render.cards import Card, card_of, label_of, widened
from hop_lineage_provider.render.layout import GraphLayout, lay_out

MAX_NODES = 2500

#: The page gets these with every picture, so that it draws what a file shows.
SIZES = {"card": 50, "line": 18, "circle": 28, "cardMargin": 6, "columnGap": 12, "wideColumnGap": 30}


@dataclass(frozen=True, slots=True)
class Picture:
    #: Only what is drawn. If that is not all, its last warning says so.
    view: View
    left_out: int
    cards: list[Card]
    collapsed: list[bool]
    #: One for each edge of the view, as positions in its nodes.
    edges: list[tuple[int, int]]
    layout: GraphLayout

    @property
    def marks_seed(self) -> bool:
        """A view of a workflow or a Dag starts at many tables, and its seed is only where it opens."""
        return len(self.view.starts) <= 1


def picture_of(whole: View) -> Picture:
    view = cut_to(whole, MAX_NODES)
    place = {node.key: index for index, node in enumerate(view.nodes)}
    edges = [(place[edge.source], place[edge.target]) for edge in view.edges]
    collapsed = [node.key != view.seed and _only_repeats_its_table(node, place) for node in view.nodes]
    cards = [_card_among(node, view, place) for node in view.nodes]
    # A second line hangs below the card's middle, and Graphviz knows only boxes that are centred.
    heights = [
        SIZES["circle"] if small else 2 * (reach_below(card) + SIZES["cardMargin"])
        for card, small in zip(cards, collapsed, strict=True)
    ]
    layout = lay_out(view.nodes, heights, edges)
    widest: dict[int, int] = {}
    for rank, card in zip(layout.ranks, cards, strict=True):
        widest[rank] = max(widest.get(rank, 0), card.width)
    return Picture(
        view=view,
        left_out=len(whole.nodes) - len(view.nodes),
        cards=[widened(card, widest[rank]) for rank, card in zip(layout.ranks, cards, strict=True)],
        collapsed=collapsed,
        edges=edges,
        layout=layout,
    )


def reach_below(card: Card) -> int:
    """How far a card reaches under the height at which edges meet it."""
    return SIZES["card"] // 2 + SIZES["line"] * (len(card.title) - 1)


def cut_to(view: View, limit: int) -> View:
    """The nodes nearest to the seed, with a warning that counts the others."""
    if len(view.nodes) <= limit:
        return view
    neighbours: dict[NodeKey, list[NodeKey]] = {node.key: [] for node in view.nodes}
    for edge in view.edges:
        neighbours[edge.source].append(edge.target)
        neighbours[edge.target].append(edge.source)
    kept = {view.seed}
    waiting = deque(neighbours[view.seed])
    while waiting and len(kept) < limit:
        key = waiting.popleft()
        if key not in kept:
            kept.add(key)
            # A job's tables come next, or a wide view would be cut to nothing but jobs.
            (waiting.extendleft if key.kind == "job" else waiting.extend)(neighbours[key])
    warning = LineageWarning(
        "PICTURE_CUT",
        f"{len(view.nodes) - len(kept):,} of {len(view.nodes):,} nodes are not drawn; these are the nearest "
        "to the seed. Lower the depth, hide the jobs or choose layers. The JSON format holds them all.",
    )
    return replace(
        view,
        nodes=tuple(node for node in view.nodes if node.key in kept),
        edges=tuple(edge for edge in view.edges if edge.source in kept and edge.target in kept),
        warnings=(*view.warnings, warning),
    )


def title_of(view: View) -> str:
    seed = view.question.seed
    if isinstance(seed, FileSeed):
        return view.question.name or seed.name
    return view.question.name or next(label_of(node) for node in view.nodes if node.key == view.seed)


def _card_among(node: ViewNode, view: View, drawn: dict[NodeKey, int]) -> Card:
    """A job does not repeat an ordinary time that its table shows."""
    card = card_of(node)
    if node.key.kind != "job" or node.job is None or card.badge is None or card.badge.tone != "normal":
        return card
    tables = (view.nodes[drawn[table.key]] for table in node.job.outputs if table.key in drawn)
    repeated = any(table.load == node.load and not table.other_writers for table in tables)
    return replace(card, badge=None) if repeated else card


def _only_repeats_its_table(node: ViewNode, drawn: dict[NodeKey, int]) -> bool:
    """A Hop job is named after the table that it loads, so next to that table it starts as a circle."""
    job = node.job
    if node.key.kind != "job" or job is None or job.identity is None:
        return False
    return len(job.outputs) == 1 and job.outputs[0].key in drawn
