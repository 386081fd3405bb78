"""The page's HTML: a shell for a server, or one file that holds everything."""

import base64
import hashlib
import json
from functools import cache
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
"""
_BODY = '<body>\n<div id="page"><noscript>This page needs JavaScript.</noscript></div>\n'

SHELL = (
    f'{_HEAD}<title>Lineage</title>\n<link rel="icon" href="icon.svg">\n'
    '<link rel="stylesheet" href="page.css">\n'
    f'{_BODY}<script src="page.js"></script>\n'
)


@cache
def templates() -> "Environment":
    """The HTML and SVG templates. Every value is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("hop_lineage_provider.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


@cache
def page_file(name: str) -> str:
    """`page.js` or `page.css`, which are built from ui/, or an icon."""
    folder = "assets" if name.endswith(".svg") else "page"
    return files("hop_lineage_provider.render").joinpath(folder, name).read_text(encoding="utf-8")


def offline_html(graph: dict[str, Any]) -> str:
    """Its policy lets the browser run this one script and fetch nothing."""
    script = page_file("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; font-src data:; script-src 'sha256-{digest}'"
    data = json.dumps(graph, separators=(",", ":")).replace("<", "\\u003c")
    return (
        f'{_HEAD}<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<title>{escape(graph['title'])} · Lineage</title>\n<style>{page_file('page.css')}</style>\n"
        f'{_BODY}<script id="graph" type="application/json">{data}</script>\n<script>{script}</script>\n'
    )
