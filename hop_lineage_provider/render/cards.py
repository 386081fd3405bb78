"""What a node's card says, and how much room that takes."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.view import LoadState, LoadTime, ViewNode
from hop_lineage_provider.core.wording import badge_duration, report_duration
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
_MIN_WIDTH, _CAPTION_WIDTH, _MAX_WIDTH = 104, 150, 232
_TITLE_MARGINS, _CAPTION_MARGINS, _BADGE_MARGINS = 20, 38, 8
_TITLE_SIZE, _CAPTION_SIZE, _BADGE_SIZE = 16, 11, 12
#: The widths of ASCII from the space on, in hundredths of an em, in the page's font: Inter at weight 600.
_ADVANCES = """
    25 32 52 64 65 100 66 33 37 37 54 67 32 47 32 38 66 42 62 64 67 61 64 58 64 64 32 33 67 67 67 54
    100 73 66 74 72 61 59 75 75 28 58 70 57 92 76 77 65 77 65 65 66 74 73 102 72 71 65 37 38 37 48 47
    35 57 62 58 62 59 39 63 61 26 26 57 26 90 61 61 62 62 40 55 35 61 59 84 57 59 57 46 36 46 67
"""
_EMS = {chr(code): int(width) / 100 for code, width in enumerate(_ADVANCES.split(), ord(" "))}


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

    @property
    def title_widths(self) -> list[int]:
        """Each line is drawn at this width, so that it also fits where another font stands in."""
        return [round(_width_of(line, _TITLE_SIZE)) for line in self.title]


def label_of(node: ViewNode) -> str:
    """Its name, but a pipeline's without the folders."""
    pipeline = node.job if node.job and node.key.kind == "job" and is_pipeline(node.job) else None
    return short_name(pipeline) if pipeline else node.key.name


def card_of(node: ViewNode) -> Card:
    title, caption = _title_lines(label_of(node)), _caption(node)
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
    return _shortened(caption, _CAPTION_SIZE, _CAPTION_WIDTH - _CAPTION_MARGINS)


def _title_lines(name: str) -> list[str]:
    """A long name breaks between words near its middle, so never after a mere prefix."""
    room, middle = _MAX_WIDTH - _TITLE_MARGINS, len(name) // 2
    if _width_of(name, _TITLE_SIZE) <= room:
        return [name]
    breaks = (mark.start() for mark in _BREAKS.finditer(name) if abs(mark.start() - middle) <= middle / 2)
    cut = min(breaks, key=lambda at: abs(at - middle), default=middle)
    return [_shortened(line, _TITLE_SIZE, room) for line in (name[:cut], name[cut:])]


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
    # In Hop's whole seconds, a quick load would read "0s / 0s".
    quick = any(0 < (time or 0) < 1000 for time in (load.last_ms, load.average_ms))
    text, tone = load.label_in(_in_tenths if quick else badge_duration), "muted"
    if load.state is LoadState.FAILED:
        tone = "failed"
    elif load.slow:
        # Colour alone must not carry it.
        text, tone = f"slow {text}", "slow"
    elif load.state is LoadState.MEASURED and load.origin == "ops":
        tone = "normal"
    return Badge(text, tone, 2 * round(_width_of(text, _BADGE_SIZE) / 2) + 10)


def _in_tenths(milliseconds: int) -> str:
    if milliseconds < 50:
        return "<0.1s"
    return report_duration(milliseconds) if milliseconds < 10_000 else badge_duration(milliseconds)


def _width_of(text: str, size: float) -> float:
    return size * sum(map(_ems_of, text))


@lru_cache(maxsize=4096)
def _ems_of(character: str) -> float:
    if unicodedata.combining(character):
        return 0
    if character == "…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    unaccented = unicodedata.normalize("NFD", character)[0]
    return _EMS.get(unaccented, 0.74 if character.isupper() else 0.6)


def _shortened(text: str, size: float, room: float) -> str:
    """Names that share a prefix differ at the end, so the middle goes."""
    shown, keep = text, min(len(text) // 2, 40)
    while _width_of(shown, size) > room:
        keep -= 1
        shown = f"{text[:keep]}…{text[-keep:]}"
    return shown
