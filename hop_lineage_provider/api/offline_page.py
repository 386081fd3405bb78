"""A view for the page, served or as one file."""

from datetime import UTC, datetime

from hop_lineage_provider.api.sources import backend_to_save
from hop_lineage_provider.api.views import storable
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.view import View
from hop_lineage_provider.hop.view_file import view_xml
from hop_lineage_provider.render.view_html import offline_html
from hop_lineage_provider.render.view_page import Json, view_page


def view_html(workspace: Workspace, view: View) -> str:
    """One file that works offline, with the view's details and column paths."""
    graph = page_graph(view, backend_to_save(workspace, view.question))
    return offline_html({**graph, "madeAt": datetime.now(UTC).isoformat()})


def page_graph(view: View, backend: str | None) -> Json:
    """`backend` is the one that the view's `.hlv` text names."""
    try:
        hlv = view_xml(storable(view, backend))
    except InputError:
        hlv = None  # XML cannot hold the seed's name. The graph can still be shown.
    return {**view_page(view), "hlv": hlv}
