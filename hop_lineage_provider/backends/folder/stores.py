"""The files directly in one folder, on a disk or in an object store."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from hop_lineage_provider.core.file_watch import has_settled, local_stamp, stored_stamp
from hop_lineage_provider.core.files import AnyPath, copy_permissions, write_atomically

if TYPE_CHECKING:
    from upath import UPath

T = TypeVar("T")
R = TypeVar("R")

_DRAFTS = ".hop-lineage-draft-"
_LOCK = ".hop-lineage-lock-"
_LOCK_SECONDS = 600
_ABANDONED_SECONDS = 3600
_AT_ONCE = 16
_SHARE = 100


class Stat(NamedTuple):
    size: int
    #: Differs whenever the content does. None when that cannot be promised.
    version: str | None


class File(NamedTuple):
    name: str
    content: bytes
    #: For a new file: the name to take if somebody else has just taken the first.
    otherwise: str | None = None


class Store(Protocol):
    """Every failure is an OSError."""

    def listing(self) -> dict[str, Stat] | None:
        """None when there is no such folder."""

    def read(self, names: Iterable[str]) -> Iterator[tuple[str, bytes | OSError]]: ...

    def write(self, files: Iterable[File]) -> list[str]:
        """Gives the names that they got. No file is ever seen half written."""

    def remove(self, names: Collection[str]) -> None: ...

    def exclusively(self, sender: str) -> AbstractContextManager[None]:
        """Keeps out the other exports of that sender, where the store has a way to."""


def store_of(folder: AnyPath) -> Store:
    return DiskStore(folder) if isinstance(folder, Path) else ObjectStore(folder)


class DiskStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sending = threading.local()

    def listing(self) -> dict[str, Stat] | None:
        found = {}
        now = time.time_ns()
        try:
            entries = os.scandir(self._folder)
        except (FileNotFoundError, NotADirectoryError):
            return None
        with entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.is_file():
                        found[entry.name] = _stat(entry.stat(), now)
        return found

    def read(self, names: Iterable[str]) -> Iterator[tuple[str, bytes | OSError]]:
        for name in names:
            try:
                with open(f"{self._folder}/{name}", "rb", buffering=0) as file:
                    content: bytes | OSError = file.read()
            except OSError as error:
                content = error
            yield name, content

    def write(self, files: Iterable[File]) -> list[str]:
        """All are written before any is put in place, so a full disk leaves the folder as it was."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=getattr(self._sending, "drafts", _DRAFTS), dir=self._folder
        ) as drafts:
            names = {}
            for name, content, otherwise in files:
                Path(drafts, name).write_bytes(content)
                names[name] = otherwise

            def place(some: Sequence[str]) -> list[str]:
                return [self._place(f"{drafts}/{name}", name, names[name]) for name in some]

            # A file system may wait for the disk before it lets a file replace another.
            every = list(names)
            shares = (every[start : start + _SHARE] for start in range(0, len(every), _SHARE))
            return [name for placed in _in_parallel(place, shares) for name in placed]

    def _place(self, draft: str, name: str, otherwise: str | None) -> str:
        if otherwise:
            try:
                os.link(draft, f"{self._folder}/{name}")
            except FileExistsError:
                name = otherwise
            except OSError:
                pass  # This file system has no links.
            else:
                return name
        path = self._folder / name
        if path.is_symlink():
            write_atomically(path, Path(draft).read_bytes())
        else:
            copy_permissions(path, draft)
            os.replace(draft, path)
        return name

    def remove(self, names: Collection[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)

    @contextmanager
    def exclusively(self, sender: str) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        own = self._sending.drafts = f"{_DRAFTS}{sender}-"
        with _locked(self._folder / f"{_LOCK}{sender}") as alone:
            for drafts in self._folder.glob(f"{_DRAFTS}*"):
                with suppress(FileNotFoundError):
                    abandoned = time.time() - drafts.stat().st_mtime > _ABANDONED_SECONDS
                    if abandoned or (alone and drafts.name.startswith(own)):
                        shutil.rmtree(drafts, ignore_errors=True)
            yield


class ObjectStore:
    def __init__(self, folder: "UPath") -> None:
        self._fs = folder.fs
        self._prefix = folder.path.rstrip("/")

    def listing(self) -> dict[str, Stat] | None:
        # fsspec would otherwise answer from the listing that it made earlier.
        self._fs.invalidate_cache()
        try:
            with _as_os_error():
                entries = self._fs.ls(self._prefix, detail=True)
        except FileNotFoundError:
            return None
        return {
            entry["name"].rpartition("/")[2]: Stat(entry["size"], stored_stamp(entry))
            for entry in entries
            if entry["type"] == "file" and entry["name"].rstrip("/") != self._prefix
        }

    def read(self, names: Iterable[str]) -> Iterator[tuple[str, bytes | OSError]]:
        return _in_parallel(self._read_one, names)

    def write(self, files: Iterable[File]) -> list[str]:
        return list(_in_parallel(self._write_one, files))

    def _read_one(self, name: str) -> tuple[str, bytes | OSError]:
        try:
            with _as_os_error():
                return name, bytes(self._fs.cat_file(f"{self._prefix}/{name}"))
        except FileNotFoundError as error:
            return name, error

    def _write_one(self, file: File) -> str:
        name = file.name
        if file.otherwise:
            try:
                with _as_os_error():
                    self._fs.pipe_file(f"{self._prefix}/{name}", file.content, mode="create")
            except OSError:
                # Stores word the refusal differently, and some have no conditional writes at all.
                self._fs.invalidate_cache()
                with _as_os_error():
                    name = file.otherwise if self._fs.exists(f"{self._prefix}/{name}") else name
            else:
                return name
        with _as_os_error():
            self._fs.pipe_file(f"{self._prefix}/{name}", file.content)
        return name

    def remove(self, names: Collection[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError), _as_os_error():
                self._fs.rm_file(f"{self._prefix}/{name}")

    def exclusively(self, sender: str) -> AbstractContextManager[None]:
        return nullcontext()


def _stat(stat: os.stat_result, now: int) -> Stat:
    return Stat(stat.st_size, local_stamp(stat) if has_settled(stat, now) else None)


@contextmanager
def _locked(file: Path) -> Iterator[bool]:
    """The file is there only while it is held. False where there are no locks, as on some NFS mounts."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        handle = os.open(file, os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            held = _lock(handle, file)
            if held is not None:
                try:
                    yield held
                finally:
                    with suppress(OSError):
                        file.unlink()
                return
        finally:
            os.close(handle)
        if time.monotonic() > deadline:
            raise TimeoutError(f"another export of this project has held it for {_LOCK_SECONDS} s")
        time.sleep(0.05)


def _lock(handle: int, file: Path) -> bool | None:
    """None while another holds it, or if the one who did has removed this file since it was opened."""
    try:
        import fcntl

        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(handle), file.stat()) or None
    except (BlockingIOError, FileNotFoundError):
        return None
    except (ImportError, OSError):
        return False


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Each store's library has errors of its own for a missing login or a server that is down."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(f"{type(error).__name__}: {error}") from error


def _in_parallel(work: Callable[[T], R], values: Iterable[T]) -> Iterator[R]:
    """Not fsspec's own batches, which take `[` and `*` in a name for a pattern."""
    pending = iter(values)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        while some := list(islice(pending, 4 * _AT_ONCE)):
            yield from pool.map(work, some)
