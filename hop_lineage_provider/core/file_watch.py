"""Notices changed files by their stamps: values that differ whenever a file's content does."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from hop_lineage_provider.core.files import AnyPath

Stamps = dict[str, object]

_VERSION_KEYS = ("ETag", "etag", "generation", "LastModified", "last_modified", "updated", "mtime", "created")


def local_stamp(status: os.stat_result) -> tuple[object, ...]:
    # The change time too, because a checkout or a copy can put back an old modification time.
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def stored_stamp(info: Mapping[str, object]) -> tuple[object, ...] | None:
    """The stamp of an entry in an object store's listing. None if the store tells no version or time."""
    version = tuple(info[key] for key in _VERSION_KEYS if key in info)
    return (info["size"], *version) if version else None


def stamp_of(path: AnyPath) -> object:
    if isinstance(path, Path):
        return local_stamp(path.stat())
    return stored_stamp(info := path.fs.info(path.path)) or repr(info)


class Changes(NamedTuple):
    edited: frozenset[str]
    added_or_removed: bool


class FileWatch:
    """Watches files for changes. Add a path before reading it, so that no change is missed."""

    def __init__(self) -> None:
        self._stamps: dict[tuple[AnyPath, tuple[str, ...]], Stamps] = {}

    def watch(self, path: AnyPath, *suffixes: str) -> None:
        """A file, or the files of these kinds anywhere in a folder. It need not exist yet."""
        if (path, suffixes) not in self._stamps:
            self._stamps[path, suffixes] = dict(_stamps(path, suffixes))

    def changes(self) -> Changes:
        """What has changed since the last call. It is not thread-safe."""
        edited: set[str] = set()
        added_or_removed = False
        for (path, suffixes), before in list(self._stamps.items()):
            now = self._stamps[path, suffixes] = dict(_stamps(path, suffixes))
            if now != before:
                edited.update(name for name in before.keys() & now.keys() if before[name] != now[name])
                added_or_removed |= now.keys() != before.keys()
        return Changes(frozenset(edited), added_or_removed)


def stamps_in(path: str, suffixes: tuple[str, ...]) -> Stamps:
    """Of a local file, or of the files of these kinds anywhere in a folder."""
    return dict(_local_stamps(path, suffixes))


def _stamps(path: AnyPath, suffixes: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    if isinstance(path, Path):
        return _local_stamps(str(path), suffixes)
    path.fs.invalidate_cache()
    listed = path.fs.find(path.path, detail=True).items()
    root = str(path).removesuffix(path.path)
    return (
        (root + name, stored_stamp(info) or repr(info))
        for name, info in listed
        if not suffixes or name.lower().endswith(suffixes)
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
        return local_stamp(os.stat(path))
    except OSError:
        return None
