"""Keeps workspaces open in a server, for as long as their files stay the same."""

import threading
from collections import OrderedDict
from dataclasses import fields

from hop_lineage_provider.api.outside import Outside
from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.file_watch import FileWatch

_MAX_WORKSPACES = 16


class WorkspaceCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: OrderedDict[str, tuple[Workspace, FileWatch]] = OrderedDict()

    def get(self, settings: Settings, outside: Outside | None = None) -> Workspace:
        """Call it for every request. It costs a stat of each file that the workspace may have read."""
        key = repr([getattr(settings, field.name) for field in fields(settings)])
        with self._lock:
            known = self._open.get(key)
        if known is None or known[1].changed():
            watch = FileWatch()
            known = (Workspace(settings, outside, watch), watch)
        with self._lock:
            self._open[key] = known
            self._open.move_to_end(key)
            if len(self._open) > _MAX_WORKSPACES:
                self._open.popitem(last=False)
        return known[0]
