"""Keeps workspaces open in a server, for as long as their files stay the same."""

import threading
from dataclasses import fields

from cachetools import LRUCache

from hop_lineage_provider.core.file_watch import FileWatch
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
            if known and not (known[1].changed() or known[0].connections.changed()):
                workspace, watch = known
            else:
                watch = FileWatch()
                workspace = (
                    known[0].reopened(connections, watch)
                    if known
                    else Workspace(settings, connections, watch)
                )
            self._open[key] = (workspace, watch)
        return workspace
