"""Keeps workspaces open in a server, for as long as their files stay the same."""

import threading
from dataclasses import fields

from cachetools import LRUCache

from hop_lineage_provider.core.file_watch import FileWatch
from hop_lineage_provider.hop.project.project import HOP_SUFFIXES, PIPELINE_SUFFIXES
from hop_lineage_provider.workspace.settings import Connections, Settings
from hop_lineage_provider.workspace.workspace import Workspace

_MAX_WORKSPACES = 16


class WorkspaceCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: LRUCache[str, tuple[Workspace, FileWatch]] = LRUCache(_MAX_WORKSPACES)

    def get(self, settings: Settings, connections: Connections | None = None) -> Workspace:
        """Call it for every request. It costs a stat of each file that the workspace may have read."""
        key = repr([getattr(settings, field.name) for field in fields(settings)])
        with self._lock:
            # Taken out first: if looking for changes fails halfway, nothing stale is left behind.
            known = self._open.pop(key, None)
            workspace = _refreshed(*known) if known else None
            watch = known[1] if known and workspace else FileWatch()
            workspace = workspace or Workspace(settings, connections, watch)
            self._open[key] = (workspace, watch)
        return workspace


def _refreshed(workspace: Workspace, watch: FileWatch) -> Workspace | None:
    edited, added_or_removed = watch.changes()
    only_models = all(path.lower().endswith((*HOP_SUFFIXES, *PIPELINE_SUFFIXES)) for path in edited)
    if added_or_removed or not only_models or workspace.connections.changed():
        return None
    return workspace.after_edits(edited) if edited else workspace
