"""A view in each of its output formats."""

import json

from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.paths import write_atomically
from hop_lineage_provider.core.view import View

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
            from hop_lineage_provider.render.view_json import view_json

            return json.dumps(view_json(view), indent=2, ensure_ascii=False)
        case "svg":
            from hop_lineage_provider.render.view_svg import view_svg

            return view_svg(view)
        case "html":
            from hop_lineage_provider.api.offline_page import view_html

            return view_html(workspace, view)
        case "markdown":
            from hop_lineage_provider.render.view_markdown import view_markdown

            return view_markdown(view)
        case "mermaid":
            from hop_lineage_provider.render.view_mermaid import view_mermaid

            return view_mermaid(view)
    raise InputError("BAD_VALUE", f"{output_format} is not one of: {', '.join(FORMAT_BY_SUFFIX.values())}.")
