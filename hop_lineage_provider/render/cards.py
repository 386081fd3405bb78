"""What a node's card says, and how much room that takes."""

import unicodedata
from dataclasses import dataclass

from hop_lineage_provider.core.load_time import LoadState, LoadTime
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.view import ViewNode

LAYER_NAMES = {
    Layer.SOURCE: "Sources",
    Layer.DV: "Data Vault",
    Layer.BV: "Business Vault",
    Layer.DM: "Dimensional",
}

_ICON_BY_WORD = {
    "HUB": "hub",
    "SATELLITE": "satellite",
    "LINK": "link",
    "BRIDGE": "link",
    "FACT": "fact",
    "DIMENSION": "dimension",
}
_ICON_BY_LAYER = {Layer.SOURCE: "source", Layer.DV: "table", Layer.BV: "business", Layer.DM: "table"}
_ABBREVIATIONS = {"SCD2", "PIT", "CSV"}
_MIN_WIDTH, _MAX_WIDTH = 136, 300
#: The icon and the margins on both sides of the text.
_FRAME_WIDTH = 58
_TITLE_SIZE, _SMALL_SIZE = 13, 10.5


@dataclass(frozen=True, slots=True)
class Badge:
    text: str
    #: slow, failed, normal, or muted for a time that is unknown, old or only from an export.
    tone: str
    width: int


@dataclass(frozen=True, slots=True)
class Card:
    icon: str
    title: str
    caption: str
    hover: str
    width: int
    badge: Badge | None


def card_of(node: ViewNode) -> Card:
    caption = f"{type_of(node)} · {node.layer}" if node.layer is not Layer.SOURCE else _source_caption(node)
    title = _shortened(node.key.name, _TITLE_SIZE)
    caption = _shortened(caption, _SMALL_SIZE)
    text_width = max(_width_of(title, _TITLE_SIZE), _width_of(caption, _SMALL_SIZE))
    hover = [node.key.name, f"{type_of(node)} · {LAYER_NAMES[node.layer]} · {node.key.namespace}"]
    if node.load:
        hover.append(node.load.explanation)
    hover.extend(map(str, node.warnings))
    return Card(
        icon=_icon_of(node),
        title=title,
        caption=caption,
        hover="\n".join(hover),
        width=max(_MIN_WIDTH, round(text_width + _FRAME_WIDTH)),
        badge=_badge_of(node.load) if node.load else None,
    )


def type_of(node: ViewNode) -> str:
    """`Job`, `Hub`, `Periodic snapshot fact`, `Source` and so on."""
    if node.key.kind == "job":
        return "Job"
    if node.layer is Layer.SOURCE:
        return "Source"
    return _in_words(_table_type(node) or "table")


def _source_caption(node: ViewNode) -> str:
    location = node.dataset.location if node.dataset else None
    place = location and (location.connection_name or _in_words(location.kind))
    return f"{type_of(node)} · {place}" if place else type_of(node)


def _table_type(node: ViewNode) -> str | None:
    if node.job and node.job.identity:
        return node.job.identity.table_type
    return node.dataset.elsewhere.table_type if node.dataset and node.dataset.elsewhere else None


def _in_words(constant: str) -> str:
    return constant.upper() if constant.upper() in _ABBREVIATIONS else constant.replace("_", " ").capitalize()


def _icon_of(node: ViewNode) -> str:
    if node.key.kind == "job":
        return "job"
    words = (_table_type(node) or "").upper().split("_") if node.layer in (Layer.DV, Layer.DM) else []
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
    return Badge(text, tone, round(_width_of(text, _SMALL_SIZE)) + 12)


def _width_of(text: str, size: float) -> float:
    """A generous guess, as the reader's font is not known."""
    return size * sum(map(_ems_of, text))


def _ems_of(character: str) -> float:
    if character in "mwMW@%…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in "iljI.,:;'|· ":
        return 0.32
    if character in "ftr/-()":
        return 0.45
    return 0.74 if character.isupper() else 0.62


def _shortened(text: str, size: float) -> str:
    """Names that share a prefix differ at the end, so the middle goes."""
    room = _MAX_WIDTH - _FRAME_WIDTH
    shown, keep = text, min(len(text) // 2, 40)
    while _width_of(shown, size) > room:
        keep -= 1
        shown = f"{text[:keep]}…{text[-keep:]}"
    return shown
