"""A folder in which processes leave what they derived. Whatever goes wrong with it costs only time."""

import os
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hop_lineage_provider.core.files import AnyPath, scheme_of, write_atomically

#: As the setting `cache`, it turns the cache off.
NO_CACHE = "none"
MAX_BYTES = 1024 * 1024 * 1024
MAX_ENTRIES = 200

_SUFFIX = ".lineage"
_ABANDONED_SECONDS = 3600


def cache_place(setting: str | None) -> str | None:
    """The setting, else the environment's, else the user's cache folder. None if the cache is off."""
    place = setting or os.environ.get("HOP_LINEAGE_CACHE")
    if place:
        return None if place.lower() == NO_CACHE else place
    usual = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(usual if os.path.isabs(usual) else "~/.cache", "hop-lineage")


class DiskCache:
    """An entry is replaced as a whole, and has a checksum, so a reader gets all of one or nothing."""

    def __init__(self, place: str, open_path: Callable[[str], AnyPath]) -> None:
        self._place = place
        self._open_path = open_path

    @cached_property
    def folder(self) -> AnyPath:
        # One of its own, since old files are removed from it.
        return self._open_path(self._place) / "lineages"

    @property
    def is_local(self) -> bool:
        return scheme_of(self._place) in (None, "file")

    def read(self, name: str) -> memoryview | None:
        # Each store's library has errors of its own.
        with suppress(Exception):
            file = self.folder / f"{name}{_SUFFIX}"
            if not isinstance(file, Path):
                file.fs.invalidate_cache()
            content = memoryview(file.read_bytes() if file.stat().st_size <= MAX_BYTES else b"")
            if content[:4] == _checksum(name, content[4:]):
                if isinstance(file, Path):
                    with suppress(OSError):
                        os.utime(file)
                return content[4:]
        return None

    def write(self, name: str, content: bytes) -> None:
        with suppress(Exception):
            if len(content) <= MAX_BYTES // 2:
                self._make_room(len(content), name)
                write_atomically(self.folder / f"{name}{_SUFFIX}", _checksum(name, content), content)

    def test(self) -> None:
        """Raises what `write` passes over."""
        write_atomically(probe := self.folder / f"{uuid.uuid4().hex}.tmp", b"")
        probe.unlink()

    def _make_room(self, size: int, name: str) -> None:
        """Removes the entries that were used longest ago, and what killed processes left."""
        entries = []
        with suppress(FileNotFoundError, NotADirectoryError):
            for file in self.folder.iterdir():
                with suppress(OSError):
                    status = file.stat()
                    if file.suffix == _SUFFIX and file.stem != name:
                        entries.append((status.st_mtime, status.st_size, file))
                    elif file.suffix == ".tmp" and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                        file.unlink()
        for count, (_, taken, file) in enumerate(sorted(entries, key=lambda one: -one[0]), 2):
            if (size := size + taken) > MAX_BYTES or count > MAX_ENTRIES:
                with suppress(OSError):
                    file.unlink()


def _checksum(name: str, content: bytes | memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(4)
