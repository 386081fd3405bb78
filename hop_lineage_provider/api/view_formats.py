"""A view in each of its output formats."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from hop_lineage_provider.api.views import change_when_saved, storable
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import write_atomically
from hop_lineage_provider.core.view import View
from hop_lineage_provider.hop.view_file import view_xml
from hop_lineage_provider.render.view_html import offline_html
from hop_lineage_provider.render.view_page import Json, view_page
from hop_lineage_provider.workspace.sources import backend_to_save
from hop_lineage_provider.workspace.workspace import Workspace


def view_html(workspace: Workspace, view: View) -> str:
    """One file that works offline, with the view's details and column paths."""
    graph = page_graph(view, backend_to_save(workspace, view.question))
    return offline_html({**graph, "madeAt": datetime.now(UTC).isoformat()})


def page_graph(view: View, backend: str | None, *, changed: bool = False) -> Json:
    """
    :param backend: The one that the view's `.hlv` text names.
    :param changed: The question is no longer the saved view's, whose name and description do not fit.
    """
    try:
        question = storable(view, backend)
        hlv = view_xml(replace(question, description=None) if changed else question)
        note = change_when_saved(view)
    except InputError as error:
        hlv, note = None, error.message
    name = f"{view.seed.name}-{view.question.direction.lower()}-{view.question.depth}" if changed else None
    return {**view_page(view), "hlv": hlv, "hlvNote": note, "hlvName": name}


FORMAT_BY_SUFFIX = {
    ".txt": "text",
    ".json": "json",
    ".svg": "svg",
    ".html": "html",
    ".md": "markdown",
    ".mmd": "mermaid",
}


def save_view(workspace: Workspace, view: View, place: str) -> list[str]:
    """Into a file, in the format that its ending names; or the graph and the picture into a folder."""
    path = workspace.path(place)
    stem = view.question.name or "view"
    files = (
        [path] if path.suffix.lower() in FORMAT_BY_SUFFIX else [path / f"{stem}.json", path / f"{stem}.svg"]
    )
    for file in files:
        write_atomically(
            file, format_view(workspace, view, FORMAT_BY_SUFFIX[file.suffix.lower()]).encode(errors="replace")
        )
    return [str(file) for file in files]


def format_view(workspace: Workspace, view: View, output_format: str) -> str:
    """Each renderer is imported when it is chosen: only drawing needs Graphviz."""
    match output_format:
        case "text":
            from hop_lineage_provider.render.view_text import view_text

            return view_text(view)
        case "json":
            from hop_lineage_provider.render.view_text import view_json

            return json.dumps(view_json(view), indent=2, ensure_ascii=False)
        case "svg":
            from hop_lineage_provider.render.view_svg import view_svg

            return view_svg(view)
        case "html":
            return view_html(workspace, view)
        case "markdown":
            from hop_lineage_provider.render.view_text import view_markdown

            return view_markdown(view)
        case "mermaid":
            from hop_lineage_provider.render.view_text import view_mermaid

            return view_mermaid(view)
    raise InputError("BAD_VALUE", f"{output_format} is not one of: {', '.join(FORMAT_BY_SUFFIX.values())}.")
