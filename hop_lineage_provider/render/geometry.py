"""A picture in coordinates. `ui/src/graph/arrange.ts` does the same, and also follows collapsing."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.render.picture import SIZES, Picture


class Box(NamedTuple):
    """`x` is the left side and `y` the middle."""

    x: float
    y: float
    width: float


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
    lefts = [0]
    for rank in range(1, len(widths)):
        # Edges fan in on their way to a job, and go straight from it to its table.
        gap = SIZES["columnGap"] if widths[rank - 1] == circle != widths[rank] else SIZES["wideColumnGap"]
        lefts.append(lefts[-1] + widths[rank - 1] + gap)
    boxes = [
        Box(lefts[rank] + (widths[rank] - circle) / 2, y, circle)
        if small
        else Box(lefts[rank], y, widths[rank])
        for rank, y, small in zip(layout.ranks, layout.ys, picture.collapsed, strict=True)
    ]

    def path(source: int, target: int) -> str:
        first, last = layout.ranks[source], layout.ranks[target]
        start, end = boxes[source], boxes[target]
        if last <= first:
            return _backward(start, end)
        x, y = lefts[first] + widths[first], start.y
        parts = [f"M{start.x + start.width:g} {y:g}H{x:g}"]
        for rank, lane_y in zip(range(first + 1, last), layout.lanes[source], strict=False):
            parts.append(_curve(x, y, lefts[rank], lane_y))
            x, y = lefts[rank] + widths[rank], lane_y
            parts.append(f"H{x:g}")
        return "".join([*parts, _curve(x, y, lefts[last] - 8, end.y), _arrow(end.x)])

    return Geometry(
        boxes=boxes,
        paths=[path(*edge) for edge in picture.edges],
        bands=_bands(picture, lefts, widths),
        width=lefts[-1] + widths[-1],
        height=max([*layout.ys, *(y for lane in layout.lanes for y in lane)]),
    )


def _curve(x1: float, y1: float, x2: float, y2: float) -> str:
    middle = (x1 + x2) / 2
    return f"C{middle:g} {y1:g} {middle:g} {y2:g} {x2:g} {y2:g}"


def _arrow(x: float) -> str:
    return f"H{x - 1:g}m-5 -3.5l5 3.5l-5 3.5"


def _backward(start: Box, end: Box) -> str:
    """An edge that closes a cycle passes under both cards."""
    x, below = start.x + start.width, max(start.y, end.y) + SIZES["card"] / 2 + 8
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
