"""A view as one SVG file that any viewer can show."""

import json
import re
import textwrap
from functools import cache
from importlib.resources import files

from jinja2 import Template

from hop_lineage_provider.core.view import View
from hop_lineage_provider.render.cards import LAYER_NAMES
from hop_lineage_provider.render.geometry import geometry_of
from hop_lineage_provider.render.picture import SIZES, picture_of, title_of
from hop_lineage_provider.render.view_html import templates

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MIN_WIDTH = 480
_NOTE_CHARACTER_WIDTH = 6.6


def view_svg(view: View) -> str:
    """Warnings are written under the graph, so that a partial picture says so wherever it ends up."""
    picture = picture_of(view)
    geometry = geometry_of(picture)
    width = max(geometry.width, _MIN_WIDTH)
    line_length = int(width / _NOTE_CHARACTER_WIDTH)
    svg = _template().render(
        title=title_of(view),
        view=picture.view,
        picture=picture,
        geometry=geometry,
        width=width,
        notes=[line for note in picture.view.warnings for line in textwrap.wrap(str(note), line_length)],
    )
    return _NOT_IN_XML.sub("\ufffd", svg)


@cache
def _template() -> Template:
    shared = {"style": _style(), "icons": json.loads(_asset("icons.json")), "sizes": SIZES}
    return templates().get_template("view.svg.j2", globals={**shared, "layer_names": LAYER_NAMES})


def _style() -> str:
    """The page's own style in its light colours. Few viewers other than browsers know CSS variables."""
    light = dict(re.findall(r"(--[\w-]+): ([^;]+);", _asset("palette.css").partition("}")[0]))
    style = re.sub(r"var\((--[\w-]+)\)", lambda use: light[use[1]], _asset("graph.css"))
    return " ".join(re.sub(r"/\*.*?\*/", "", style, flags=re.DOTALL).split())


def _asset(name: str) -> str:
    return files("hop_lineage_provider.render").joinpath("assets", name).read_text(encoding="utf-8")
