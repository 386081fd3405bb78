"""Paths as Hop users save them: with backslashes, and in whatever letter case their disk forgave."""

import os
import posixpath
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path

from hop_lineage_provider.core.files import AnyPath, scheme_of, to_path


def resolve_path(
    text: str, home: AnyPath, base: AnyPath, open_path: Callable[[str], AnyPath] = to_path
) -> AnyPath:
    """A path inside `home` is made from it, so that it keeps an object store's credentials."""
    text, inside = text.strip().replace("\\", "/"), f"{as_text(home)}/"
    if f"{text}/".startswith(inside):
        base, text = home, text[len(inside) :]
    elif scheme_of(text) or text.startswith("/") or os.path.isabs(text):
        base, text = open_path(text if scheme_of(text) else posixpath.normpath(text)), ""
    parts = posixpath.normpath(text or ".").split("/")
    while parts and parts[0] in ("..", "."):
        base = base.parent if parts.pop(0) == ".." else base
    return as_on_disk(base.joinpath(*parts) if parts else base)


def as_on_disk(path: AnyPath) -> AnyPath:
    """The path itself, unless it is missing and one that differs only in letter case is there."""
    if not isinstance(path, Path) or os.path.lexists(path) or path.parent == path:
        return path
    folder = as_on_disk(path.parent)
    try:
        return folder / (alike(path.name, os.listdir(str(folder))) or path.name)
    except (OSError, ValueError):
        return path


def alike(name: str, names: Iterable[str]) -> str | None:
    """The only one of `names` that Windows or macOS would take for `name`."""
    wanted = folded(name)
    found = [other for other in names if folded(other) == wanted]
    return found[0] if len(found) == 1 else None


def as_text(path: AnyPath | str) -> str:
    return str(path).replace("\\", "/").rstrip("/")


def folded(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()
