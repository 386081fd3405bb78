"""How files are named as datasets, and which reader meets which writer.

A file's location is its folder and a mask, a regular expression as in Hop. One file's mask is its escaped
name; that of a writer which adds a date or a number matches every name that it can give.
"""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.names import NodeKey, dataset_key
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.lineage.databases import as_uri

W = TypeVar("W")
R = TypeVar("R")

MAX_REPEATS = 5

_ARCHIVE = re.compile(r"^(?:(?:zip|gz|tar|tgz|bz2|tbz2|jar):)+(?!//)", re.IGNORECASE)
_REMOTE = re.compile(r"([A-Za-z][\w+.-]+://[^/]*)(.*)", re.DOTALL)
_LOCAL = re.compile(r"^file:(?:/*(?=[A-Za-z]:)|/*(?=/)|)", re.IGNORECASE)
_ROOTED = re.compile(r"/|[A-Za-z]:|\$\{|%%|#\{")
_TOKEN = re.compile(r"\\[dw](?:\{\d+\}|\+)|\\.|.", re.DOTALL)
_MARKS = frozenset(".^$*+?{}[]()|")
_REPEATED_GROUP = re.compile(r"(?<!\\)\)[*+{]")


class Stamp(NamedTuple):
    """What a writer adds to its file's name."""

    shown: str
    mask: str


def file_dataset(
    home: str, path: str, kind: str, mask: str = "", exclude: str = "", *, subfolders: bool = False
) -> tuple[NodeKey, Location]:
    """One file or, with a mask, those of the folder `path` that match it."""
    path = _absolute(home, path)
    folder, _, name = (path, "", mask) if mask else path.rpartition("/")
    return _dataset(home, folder, name, mask or re.escape(name), kind, exclude, subfolders and bool(mask))


def stamped_dataset(home: str, stem: str, stamp: Stamp, ending: str, kind: str) -> tuple[NodeKey, Location]:
    """The files that a writer names by putting a stamp between a path and an ending."""
    folder, _, name = _absolute(home, f"{stem}_")[:-1].rpartition("/")
    mask = re.escape(name) + stamp.mask + re.escape(ending)
    return _dataset(home, folder, name + stamp.shown + ending, mask, kind)


def _dataset(
    home: str, folder: str, name: str, mask: str, kind: str, exclude: str = "", subfolders: bool = False
) -> tuple[NodeKey, Location]:
    path = f"{folder}/{'**/' * subfolders}{name}{f' except {exclude}' if exclude else ''}"
    inside, remote = f"{_absolute('', home)}/", _REMOTE.fullmatch(path)
    if remote and not path.startswith(inside):
        key = dataset_key(remote[1], remote[2].lstrip("/"))
    else:
        key = dataset_key("file", path.removeprefix(inside))
    base = as_uri(folder if remote else f"file:///{folder.lstrip('/')}")
    return key, Location(
        kind,
        folder=folder or "/",
        include_file_mask=mask,
        exclude_file_mask=exclude or None,
        include_subfolders=subfolders,
        uri=f"{base.removesuffix('/')}/{quote(mask, safe='')}",
    )


def _absolute(home: str, path: str) -> str:
    """One spelling of a path, with no login. A file in an archive is the archive."""
    path = path.strip().replace("\\", "/")
    if _ARCHIVE.match(path):
        path = _ARCHIVE.sub("", path).partition("!")[0]
    path = _LOCAL.sub("", path)
    if _REMOTE.fullmatch(path) and (remote := _REMOTE.fullmatch(safe_url(path).partition("?")[0])):
        return remote[1] + posixpath.normpath(f"/{remote[2].lstrip('/')}").rstrip("/")
    if home and not _ROOTED.match(path):
        return _absolute("", f"{home}/{path}")
    return posixpath.normpath(path).rstrip("/")


@lru_cache(maxsize=4096)
def compiled_mask(mask: str) -> re.Pattern[str] | None:
    """None for what is no regular expression, and for one that could take very long to match."""
    if (
        _REPEATED_GROUP.search(mask)
        or len(re.findall(r"[*+]|,\d*\}", mask)) > MAX_REPEATS
        or mask.count("?") > 20
    ):
        return None
    try:
        return re.compile(mask)
    except (re.error, OverflowError, RecursionError):
        return None


def meetings(written: Mapping[W, Location], read: Mapping[R, Location], home: str) -> list[tuple[W, R]]:
    """Each writer with each reader that takes its files, in the readers' order.

    A reader may be a catalog's feed. Locations without a folder, such as tables, are passed over.

    :param home: The project's folder, from which relative paths start.
    """
    keys = [key for key, place in written.items() if place.folder]
    masks = [written[key].include_file_mask or "" for key in keys]
    examples = [_example(mask) for mask in masks]
    folders: dict[tuple[str, bool], list[tuple[str, int]]] = {}
    by_start: dict[tuple[str, str], list[int]] = {}
    for at, key in enumerate(keys):
        folder = _absolute(home, written[key].folder or "")
        folders.setdefault((folder, False), []).append((examples[at], at))
        for above in _at_and_above(folder):
            folders.setdefault((above, True), []).append((examples[at], at))
        by_start.setdefault((folder, _fixed_ends(masks[at])[0]), []).append(at)
    indexes = {place: _Names(names) for place, names in folders.items()}

    def writers_of(place: Location) -> Iterator[int]:
        folder, mask = _absolute(home, place.folder or ""), place.include_file_mask or ".*"
        if index := indexes.get((folder, bool(place.include_subfolders))):
            for at in index.between(*_fixed_ends(mask)):
                if _matches(mask, examples[at]) and not _matches(place.exclude_file_mask, examples[at]):
                    yield at
        if not place.include_file_mask:
            folder, _, name = folder.rpartition("/")
        elif re.escape(name := _example(mask)) != mask:
            return
        # One file, which may be any of those that a writer stamps.
        for length in range(len(name) + 1):
            yield from (at for at in by_start.get((folder, name[:length]), ()) if _matches(masks[at], name))

    return [
        (keys[at], key) for key, place in read.items() if place.folder for at in sorted({*writers_of(place)})
    ]


class _Names:
    """The names in a folder, sorted from both ends, so that a mask is tried on few of them."""

    def __init__(self, names: list[tuple[str, int]]) -> None:
        self._forwards = sorted(names)
        self._backwards = sorted((name[::-1], at) for name, at in names)

    def between(self, start: str, end: str) -> list[int]:
        """At least those with this start and this end."""
        spans = [
            (names, bisect_left(names, (text,)), bisect_left(names, (f"{text}\U0010ffff",)))
            for names, text in ((self._forwards, start), (self._backwards, end[::-1]))
        ]
        names, first, last = min(spans, key=lambda span: span[2] - span[1])
        return [at for _, at in names[first:last]]


def _at_and_above(folder: str) -> Iterator[str]:
    yield folder
    yield from (folder[: slash.start()] for slash in re.finditer("/", folder))


def _matches(mask: str | None, name: str) -> bool:
    pattern = compiled_mask(mask) if mask else None
    return bool(pattern and pattern.fullmatch(name))


def _fixed_ends(mask: str) -> tuple[str, str]:
    """The texts with which every match starts and ends."""
    if "|" in mask or "(?" in mask or re.search(r"\\[^\W_dws]", mask):
        return "", ""
    tokens = _TOKEN.findall(mask.removeprefix("^"))
    tokens = tokens[:-1] if tokens[-1:] == ["$"] else tokens
    open_at = [at for at, one in enumerate(tokens) if one in _MARKS or one[1:2].isalnum()]
    if not open_at:
        return (text := "".join(one[-1] for one in tokens)), text
    # A repeat makes the character before it optional.
    start = tokens[: max(open_at[0] - (tokens[open_at[0]] in "*?{"), 0)]
    return "".join(one[-1] for one in start), "".join(one[-1] for one in tokens[open_at[-1] + 1 :])


def _example(mask: str) -> str:
    """A name that a writer's mask stands for."""

    def example(token: str) -> str:
        if not token.startswith(("\\d", "\\w")):
            return token[-1]
        length = int(token[3:-1] or 1)
        return ("20260101" if length in (4, 8) or length > 9 else "").ljust(length, "0")[:length]

    return "".join(map(example, _TOKEN.findall(mask)))
