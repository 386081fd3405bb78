"""What a node's card says, and how much room that takes."""

import re
import unicodedata
from dataclasses import dataclass, replace

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.view import LoadState, LoadTime, ViewNode
from hop_lineage_provider.graph.pipelines import is_pipeline, kind_in_words, short_name

LAYER_NAMES = {
    Layer.SOURCE: "Sources",
    Layer.DV: "Data Vault",
    Layer.BV: "Business Vault",
    Layer.DM: "Dimensional",
    Layer.PIPELINE: "Pipelines",
}

_ICON_BY_WORD = {
    "HUB": "hub",
    "SATELLITE": "satellite",
    "LINK": "link",
    "BRIDGE": "link",
    "IDENTITY": "link",
    "FACT": "fact",
    "DIMENSION": "dimension",
}
_ICON_BY_LAYER = {
    Layer.SOURCE: "source",
    Layer.DV: "table",
    Layer.BV: "business",
    Layer.DM: "table",
    Layer.PIPELINE: "table",
}
_ABBREVIATIONS = {"SCD2", "PIT", "CSV"}
_BREAKS = re.compile(r"(?<=[_/. -])(?=.)")
# Warehouses are wide, so cards are narrow: the names then stay readable when the whole graph is on screen.
_MIN_WIDTH, _WRAP_WIDTH, _MAX_WIDTH = 116, 132, 240
_TITLE_MARGINS, _CAPTION_MARGINS, _BADGE_MARGINS = 16, 42, 12
_TITLE_SIZE, _CAPTION_SIZE, _BADGE_SIZE = 16, 10.5, 12


@dataclass(frozen=True, slots=True)
class Badge:
    text: str
    #: slow, failed, normal, or muted for a time that is unknown, old or only from an export.
    tone: str
    width: int


@dataclass(frozen=True, slots=True)
class Card:
    icon: str
    #: The name, on one line or two.
    title: list[str]
    caption: str
    hover: str
    width: int
    badge: Badge | None


def card_of(node: ViewNode) -> Card:
    pipeline = node.job if node.job and node.key.kind == "job" and is_pipeline(node.job) else None
    title, caption = _title_lines(short_name(pipeline) if pipeline else node.key.name), _caption(node)
    badge = _badge_of(node.load) if node.load else None
    widths = [
        *(_width_of(line, _TITLE_SIZE) + _TITLE_MARGINS for line in title),
        _width_of(caption, _CAPTION_SIZE) + _CAPTION_MARGINS,
        badge.width + _BADGE_MARGINS if badge else 0,
    ]
    hover = [node.key.name, f"{type_of(node)} · {LAYER_NAMES[node.layer]} · {node.key.namespace}"]
    if node.load:
        hover.append(node.load.explanation)
    hover.extend(map(str, node.warnings))
    return Card(
        icon=icon_of(node),
        title=title,
        caption=caption,
        hover="\n".join(hover),
        width=max(_MIN_WIDTH, round(max(widths))),
        badge=badge,
    )


def widened(card: Card, width: int) -> Card:
    """In a column that is wide anyway, a name may fit on one line after all."""
    name = "".join(card.title)
    fits = _width_of(name, _TITLE_SIZE) + _TITLE_MARGINS <= width
    return replace(card, width=width, title=[name] if fits else card.title)


def type_of(node: ViewNode) -> str:
    """`Job`, `Hub`, `Periodic snapshot fact`, `Source` and so on."""
    if node.key.kind == "job":
        return kind_in_words(node.job) if node.job else "Job"
    if node.layer is Layer.SOURCE:
        return "Source"
    return "File" if _is_written_file(node) else _in_words(_table_type(node) or "table")


def _is_written_file(node: ViewNode) -> bool:
    location = node.dataset.location if node.dataset else None
    return node.layer is Layer.PIPELINE and bool(location and (location.folder or location.include_file_mask))


def _caption(node: ViewNode) -> str:
    if node.layer is Layer.PIPELINE:
        stored = node.dataset.location if node.dataset else None
        caption = (stored and stored.connection_name) or type_of(node).rpartition(" ")[2].capitalize()
    elif node.layer is not Layer.SOURCE:
        # The last word is the kind, as in "Periodic snapshot fact".
        caption = f"{_in_words(type_of(node).rpartition(' ')[2])} · {node.layer}"
    else:
        location = node.dataset.location if node.dataset else None
        known = location and location.kind != "UNKNOWN"
        caption = (
            (location.connection_name or _in_words(location.kind)) if location and known else type_of(node)
        )
    return _shortened(caption, _CAPTION_SIZE, _WRAP_WIDTH - _CAPTION_MARGINS)


def _title_lines(name: str) -> list[str]:
    lines = [name]
    if _width_of(name, _TITLE_SIZE) + _TITLE_MARGINS > _WRAP_WIDTH:
        middle = len(name) // 2
        cut = min(
            (mark.start() for mark in _BREAKS.finditer(name)), key=lambda at: abs(at - middle), default=0
        )
        if not cut and _width_of(name, _TITLE_SIZE) + _TITLE_MARGINS > _MAX_WIDTH:
            cut = middle
        lines = [name[:cut], name[cut:]] if cut else lines
    return [_shortened(line, _TITLE_SIZE, _MAX_WIDTH - _TITLE_MARGINS) for line in lines]


def _table_type(node: ViewNode) -> str | None:
    if node.job and node.job.identity:
        return node.job.identity.table_type
    return node.dataset.elsewhere.table_type if node.dataset and node.dataset.elsewhere else None


def _in_words(constant: str) -> str:
    return constant.upper() if constant.upper() in _ABBREVIATIONS else constant.replace("_", " ").capitalize()


def icon_of(node: ViewNode) -> str:
    if node.key.kind == "job":
        return "pipeline" if node.layer is Layer.PIPELINE else "job"
    if _is_written_file(node):
        return "file"
    words = (_table_type(node) or "").upper().split("_") if node.layer is not Layer.SOURCE else []
    return next((icon for word, icon in _ICON_BY_WORD.items() if word in words), _ICON_BY_LAYER[node.layer])


def _badge_of(load: LoadTime) -> Badge:
    text, tone = load.label, "muted"
    if load.state is LoadState.FAILED:
        tone = "failed"
    elif load.slow:
        # Colour alone must not carry it.
        text, tone = f"slow {text}", "slow"
    elif load.state is LoadState.MEASURED and load.origin == "ops":
        tone = "normal"
    return Badge(text, tone, 2 * round(_width_of(text, _BADGE_SIZE) / 2) + 10)


def _width_of(text: str, size: float) -> float:
    """A generous guess, as the reader's font is not known."""
    return size * sum(map(_ems_of, text))


def _ems_of(character: str) -> float:
    if character in "mwMW@%…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in "iljI.,:;'|· ":
        return 0.32
    if character in "ftr/-_()":
        return 0.45
    return 0.74 if character.isupper() else 0.6


def _shortened(text: str, size: float, room: float) -> str:
    """Names that share a prefix differ at the end, so the middle goes."""
    shown, keep = text, min(len(text) // 2, 40)
    while _width_of(shown, size) > room:
        keep -= 1
        shown = f"{text[:keep]}…{text[-keep:]}"
    return shown
