"""Notices changed files by their stamps: values that differ whenever a file's content does."""

import hashlib
import os
import stat
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hop_lineage_provider.core.files import MAX_FILE_BYTES, STAND_INS, AnyPath

if TYPE_CHECKING:
    from upath import UPath

#: By the file's path. The stamp of a file that was written just now is the digest of its content.
Stamps = dict[str, str | bytes]
#: A file, or the files of these kinds anywhere in a folder.
Watched = tuple[AnyPath, tuple[str, ...]]

_CONTENT_KEYS = ("ETag", "etag", "generation")
_VERSION_KEYS = (*_CONTENT_KEYS, "LastModified", "last_modified", "updated", "mtime", "created")


def local_stamp(status: os.stat_result) -> str:
    # The change time too, because a checkout or a copy can put back an old modification time.
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"


def has_settled(status: os.stat_result, now: int) -> bool:
    """A file can change again within one tick of its file system's clock, and look the same."""
    tick = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return abs(now - status.st_ctime_ns) > tick


def stored_stamp(info: Mapping[str, object]) -> str | None:
    """The stamp of an entry in an object store's listing. None if the store tells no version or time."""
    version = [f"{key}={info[key]}" for key in _VERSION_KEYS if key in info]
    return " ".join((*version, str(info["size"]))) if version else None


def stamp_of(path: AnyPath) -> object:
    if isinstance(path, Path):
        return local_stamp(path.stat())
    return stored_stamp(info := path.fs.info(path.path)) or repr(info)


class FileState(NamedTuple):
    #: While it stays the same, the file need not be read to know its digest.
    stamp: str | None
    digest: bytes


class FileWatch:
    """Watches files for changes. Add a path before reading it, so that no change is missed."""

    def __init__(self) -> None:
        self._stamps: dict[Watched, Stamps] = {}

    def __iter__(self) -> Iterator[Watched]:
        return iter(list(self._stamps))

    def files(self) -> list[str]:
        return [name for stamps in self._stamps.values() for name in stamps]

    def has(self, watched: Watched, file: AnyPath) -> bool:
        """Whether the file was found there under this name. Of two links to a folder, one is followed."""
        return str(file) in self._stamps[watched]

    def watch(self, path: AnyPath, *suffixes: str) -> None:
        """A file, or the files of these kinds anywhere in a folder. It need not exist yet."""
        if (path, suffixes) not in self._stamps:
            self._stamps[path, suffixes] = _stamps(path, suffixes)

    def stamps(self, watched: Watched) -> Stamps:
        return self._stamps[watched]

    def take_over(self, watched: Watched, stamps: Stamps) -> None:
        """From another process, which read those files. If ours differ, they count as changed."""
        known = self._stamps.setdefault(watched, stamps)
        if known != stamps:
            self._stamps[watched] = dict.fromkeys(known | stamps, "changed")

    def changed(self) -> bool:
        """Whether any file has been edited, added or removed since it was first watched."""
        for watched, before in list(self._stamps.items()):
            now = _stamps(*watched)
            if now != before:
                differing = (name for name, was in before.items() if now.get(name) != was)
                if now.keys() != before.keys() or any(
                    isinstance(before[name], str) or _digest(name) != before[name] for name in differing
                ):
                    return True
                # Only some that were new have settled since.
                self._stamps[watched] = now
        return False

    def states(
        self, watched: Watched, known: Callable[[str], FileState | None]
    ) -> Iterator[tuple[str, FileState]]:
        """Of the files there. Those are read whose stamps are not the known ones."""
        root = watched[0]
        for name, stamp in self._stamps[watched].items():
            if isinstance(stamp, bytes):
                yield name, FileState(None, stamp)
            elif isinstance(root, Path):
                state = known(name)
                yield name, state if state and state.stamp == stamp else FileState(stamp, _digest(name))
            elif stamp.startswith(_CONTENT_KEYS):
                yield name, FileState(stamp, stamp.encode())
            else:
                # Such a store may tell the time only to the second.
                yield name, FileState(None, _stored_digest(root, name))


def stamps_in(path: str, suffixes: tuple[str, ...]) -> Stamps:
    """Of a local file, or of the files of these kinds anywhere in a folder."""
    return dict(_local_stamps(path, suffixes))


def _stamps(path: AnyPath, suffixes: tuple[str, ...]) -> Stamps:
    if isinstance(path, Path):
        # An empty folder is not the same as none.
        return stamps_in(str(path), suffixes) or ({str(path): b"empty"} if os.path.isdir(path) else {})
    try:
        path.fs.invalidate_cache()
        listed = path.fs.find(path.path, detail=True).items()
    except Exception:  # Each store's library has errors of its own. Whoever reads the file reports them.
        return {str(path): "unreachable"}
    root = str(path).removesuffix(path.path)
    return {
        root + name: stored_stamp(info) or repr(info)
        for name, info in listed
        if not suffixes or name.lower().endswith(suffixes)
    }


def _local_stamps(path: str, suffixes: tuple[str, ...]) -> Iterator[tuple[str, str | bytes]]:
    if not suffixes:
        yield from ((one, _stamp(one)) for one in ([path] if os.path.exists(path) else _in_other_case(path)))
        return
    pending, linked = [path], set()
    while pending:
        try:
            inside = list(os.scandir(pending.pop()))
        except OSError:
            continue
        for entry in inside:
            # Asked of a link that leads to itself, the entry would raise.
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                if entry.name.lower().endswith(suffixes):
                    yield entry.path, _stamp(entry.path)
            elif entry.name[0] != ".":
                target = os.path.realpath(entry.path) if entry.is_symlink() else None
                if target is None or target not in linked:
                    linked.add(target)
                    pending.append(entry.path)


def _in_other_case(missing: str) -> list[str]:
    """A missing file is also sought in other letter case, so such a one counts as its coming."""
    folder, name = os.path.split(missing)
    while folder and name and not os.path.exists(folder):
        folder, name = os.path.split(folder)
    try:
        return [os.path.join(folder, one) for one in os.listdir(folder) if one.lower() == name.lower()]
    except (OSError, ValueError):
        return []


def _stamp(path: str) -> str | bytes:
    try:
        status = os.stat(STAND_INS.get().get(path, path))
    except OSError:
        return ""
    if stat.S_ISREG(status.st_mode) and not has_settled(status, time.time_ns()):
        return _digest(path)
    return local_stamp(status)


def _stored_digest(root: "UPath", name: str) -> bytes:
    with suppress(Exception):
        return hashlib.sha256(root.fs.cat_file(name.removeprefix(str(root).removesuffix(root.path)))).digest()
    return uuid.uuid4().bytes


def _digest(path: str) -> bytes:
    """What cannot be read, or only once like a pipe, is never the same again."""
    source = STAND_INS.get().get(path, path)
    try:
        status = os.stat(source)
        if stat.S_ISDIR(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            return b"not read"
        if stat.S_ISREG(status.st_mode):
            with open(source, "rb", buffering=0) as file:
                return hashlib.sha256(file.read()).digest()
    except OSError:
        pass
    return uuid.uuid4().bytes
