"""Searches a project's views, tables, columns and semantic models."""

from typing import NamedTuple

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.index import index_of
from hop_lineage_provider.graph.pipelines import pipeline_files
from hop_lineage_provider.graph.search import Hit, search_lineage
from hop_lineage_provider.graph.semantic import SemanticLayer
from hop_lineage_provider.hop.pipelines.selection import PipelineSelection, select_pipelines
from hop_lineage_provider.workspace.sources import fetch
from hop_lineage_provider.workspace.workspace import Workspace


class SearchResult(NamedTuple):
    hits: list[Hit]
    warnings: tuple[LineageWarning, ...]


def search_project(workspace: Workspace, text: str, source: str | None = None) -> SearchResult:
    if not text.strip():
        raise InputError("BAD_VALUE", "There is no text to search for.")
    lineage, _ = fetch(workspace, workspace.source(source), None)
    views, warnings = readable_views(workspace)
    semantic = SemanticLayer(lineage, workspace.semantic_models)
    doubts = (*warnings, *lineage.warnings, *index_of(lineage).downstream_doubts, *semantic.doubts_about(()))
    files = _selection(workspace).chosen
    return SearchResult(search_lineage(lineage, views, text, semantic.items.values(), files), doubts)


def files_left_out(workspace: Workspace, source: str | None = None) -> list[str]:
    """The pipelines and workflows that a search does not cover."""
    if not (left_out := _selection(workspace).left_out):
        return []
    called = set(pipeline_files(fetch(workspace, workspace.source(source), None).lineage))
    return [file for file in left_out if file not in called]


def _selection(workspace: Workspace) -> PipelineSelection:
    if not workspace.has_project:
        return PipelineSelection()
    return select_pipelines(workspace.project, workspace.settings.pipelines)


def readable_views(workspace: Workspace) -> tuple[dict[str, Question], list[LineageWarning]]:
    """All saved views by name, and a warning for each that cannot be read."""
    views, warnings = {}, []
    for name, file in (workspace.views() if workspace.has_project else {}).items():
        try:
            views[name] = workspace.question(str(file))
        except FileError as error:
            warnings.append(LineageWarning("VIEW_NOT_READ", error.message, workspace.project.relative(file)))
    return views, warnings
