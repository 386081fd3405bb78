"""Tells whether any file that an answer came from has changed, by a stat of each."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hop_lineage_provider.core.files import AnyPath

Stamps = dict[str, object]


class Changes(NamedTuple):
    edited: frozenset[str]
    added_or_removed: bool


class FileWatch:
    """A path is watched from before it is read, so a change during the reading is noticed too."""

    def __init__(self) -> None:
        self._stamps: dict[tuple[AnyPath, tuple[str, ...]], Stamps] = {}

    def watch(self, path: AnyPath, *suffixes: str) -> None:
        """A file, or the files of these kinds anywhere in a folder. It need not exist yet."""
        if (path, suffixes) not in self._stamps:
            self._stamps[path, suffixes] = dict(_stamps(path, suffixes))

    def changes(self) -> Changes:
        """Since the last call. Callers take turns."""
        edited: set[str] = set()
        added_or_removed = False
        for (path, suffixes), before in list(self._stamps.items()):
            now = self._stamps[path, suffixes] = dict(_stamps(path, suffixes))
            if now != before:
                edited.update(name for name in before.keys() & now.keys() if before[name] != now[name])
                added_or_removed |= now.keys() != before.keys()
        return Changes(frozenset(edited), added_or_removed)


def _stamps(path: AnyPath, suffixes: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    if isinstance(path, Path):
        return _local_stamps(str(path), suffixes)
    path.fs.invalidate_cache()
    listed = path.fs.find(path.path, detail=True).items()
    root = str(path).removesuffix(path.path)
    return (
        (root + name, repr(info)) for name, info in listed if not suffixes or name.lower().endswith(suffixes)
    )


def _local_stamps(path: str, suffixes: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    if not suffixes:
        yield from [(path, _stamp(path))] if os.path.exists(path) else []
        return
    pending, linked = [path], set()
    while pending:
        try:
            inside = list(os.scandir(pending.pop()))
        except OSError:
            continue
        for entry in inside:
            if entry.name.lower().endswith(suffixes):
                yield entry.path, _stamp(entry.path)
            elif entry.name[0] != "." and entry.is_dir():
                target = os.path.realpath(entry.path) if entry.is_symlink() else None
                if target is None or target not in linked:
                    linked.add(target)
                    pending.append(entry.path)


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    # The change time too, because a checkout or a copy can put back an old modification time.
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
