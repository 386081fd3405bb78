"""A picture in coordinates. `ui/src/graph/arrange.ts` does the same, and also follows collapsing."""

from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.render.picture import SIZES, Picture, reach_below

_MOST_EXTRA_GAP = 80
#: An edge starts under a circle, as that of a job is drawn smaller than its place.
_DOT_INSET = 6


class Box(NamedTuple):
    """`x` is the left side and `y` the middle."""

    x: float
    y: float
    width: float
    below: float


class Band(NamedTuple):
    layer: Layer
    x: float
    width: float


@dataclass(frozen=True, slots=True)
class Geometry:
    boxes: list[Box]
    paths: list[str]
    bands: list[Band]
    width: float
    height: float


def geometry_of(picture: Picture) -> Geometry:
    layout = picture.layout
    circle = SIZES["circle"]
    widths = [circle] * (max(layout.ranks) + 1)
    for rank, card, collapsed in zip(layout.ranks, picture.cards, picture.collapsed, strict=True):
        widths[rank] = max(widths[rank], circle if collapsed else card.width)
    routes = [
        [layout.ys[source], *lane, layout.ys[target]]
        for (source, target), lane in zip(picture.edges, layout.lanes, strict=True)
    ]
    lefts = _lefts(picture, widths, routes)
    boxes = [
        Box(lefts[rank] + (widths[rank] - circle) / 2, y, circle, circle / 2)
        if small
        else Box(lefts[rank], y, widths[rank], reach_below(card))
        for rank, y, small, card in zip(
            layout.ranks, layout.ys, picture.collapsed, picture.cards, strict=True
        )
    ]
    _spread_ends(picture, routes)

    def path(source: int, target: int, ys: list[float]) -> str:
        first, last = layout.ranks[source], layout.ranks[target]
        start, end = boxes[source], boxes[target]
        if last <= first:
            return _backward(start, end)
        x = lefts[first] + widths[first]
        inset = _DOT_INSET if picture.collapsed[source] else 0
        parts = [f"M{start.x + start.width - inset:g} {ys[0]:g}H{x:g}"]
        for rank, (y, lane_y) in enumerate(pairwise(ys[:-1]), first + 1):
            parts.append(_curve(x, y, lefts[rank], lane_y))
            x = lefts[rank] + widths[rank]
            parts.append(f"H{x:g}")
        if widths[last] == circle and picture.view.nodes[target].key.kind == "job":
            return "".join([*parts, _spoke(x, ys[-2], end.x + circle / 2, end.y)])
        return "".join([*parts, _curve(x, ys[-2], lefts[last] - 8, ys[-1]), _arrow(end.x)])

    return Geometry(
        boxes=boxes,
        paths=[path(*edge, ys) for edge, ys in zip(picture.edges, routes, strict=True)],
        bands=_bands(picture, lefts, widths),
        width=lefts[-1] + widths[-1],
        height=max(
            [
                *(box.y + box.below - SIZES["card"] / 2 for box in boxes),
                *(y for lane in layout.lanes for y in lane),
            ]
        ),
    )


def _lefts(picture: Picture, widths: list[int], routes: list[list[float]]) -> list[int]:
    """The further edges climb between two columns, the wider the gap: steep ones would run together."""
    climbs = [0.0] * len(widths)
    ranks = picture.layout.ranks
    for (source, target), ys in zip(picture.edges, routes, strict=True):
        if ranks[source] < ranks[target]:
            for rank, (y, next_y) in enumerate(pairwise(ys), ranks[source]):
                climbs[rank] = max(climbs[rank], abs(next_y - y))
    lefts = [0]
    for rank, (width, next_width) in enumerate(pairwise(widths)):
        gap = SIZES["columnGap"] if width == SIZES["circle"] != next_width else SIZES["wideColumnGap"]
        lefts.append(lefts[-1] + width + gap + min(int(climbs[rank] // 5), _MOST_EXTRA_GAP))
    return lefts


def _spread_ends(picture: Picture, routes: list[list[float]]) -> None:
    """Moves apart the edges that meet one side of a card, in the order in which they come."""
    for end, beside in ((0, 1), (-1, -2)):
        sides: dict[int, list[list[float]]] = {}
        for edge, ys in zip(picture.edges, routes, strict=True):
            if not picture.collapsed[edge[end]]:
                sides.setdefault(edge[end], []).append(ys)
        for side in sides.values():
            step = min(4, 18 // max(len(side) - 1, 1))
            for place, ys in enumerate(sorted(side, key=itemgetter(beside))):
                ys[end] += (2 * place - len(side) + 1) * step


def _spoke(x1: float, y1: float, x2: float, y2: float) -> str:
    """Each edge comes at a job's circle from its own direction."""
    middle = (x1 + x2) / 2
    return f"C{middle:g} {y1:g} {middle:g} {y2 + (y1 - y2) // 3:g} {x2:g} {y2:g}"


def _curve(x1: float, y1: float, x2: float, y2: float) -> str:
    middle = (x1 + x2) / 2
    return f"C{middle:g} {y1:g} {middle:g} {y2:g} {x2:g} {y2:g}"


def _arrow(x: float) -> str:
    return f"H{x - 1:g}m-5 -3.5l5 3.5l-5 3.5"


def _backward(start: Box, end: Box) -> str:
    """An edge that closes a cycle passes under both cards."""
    x, below = (
        start.x + start.width,
        max(box.y + max(box.below, SIZES["card"] / 2) for box in (start, end)) + 8,
    )
    out = f"M{x:g} {start.y:g}C{x + 24:g} {start.y:g} {x + 24:g} {below:g} {x:g} {below:g}H{end.x - 8:g}"
    return f"{out}C{end.x - 28:g} {below:g} {end.x - 28:g} {end.y:g} {end.x - 8:g} {end.y:g}{_arrow(end.x)}"


def _bands(picture: Picture, lefts: list[int], widths: list[int]) -> list[Band]:
    """There are bands only if no column mixes layers."""
    columns = sorted(
        {(rank, node.layer) for rank, node in zip(picture.layout.ranks, picture.view.nodes, strict=True)}
    )
    if len(columns) > len(lefts):
        return []
    bands = []
    for layer, run in groupby(columns, key=lambda column: column[1]):
        ranks = [rank for rank, _ in run]
        left = lefts[ranks[0]]
        bands.append(Band(layer, left, lefts[ranks[-1]] + widths[ranks[-1]] - left))
    return bands
