"""Reads and writes files, on a disk or in an object store, or says exactly why it cannot."""

from __future__ import annotations

import codecs
import json
import os
import re
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias, Union
from urllib.parse import unquote, urlsplit

from hop_lineage_provider.core.errors import FileError, InputError

if TYPE_CHECKING:
    from upath import UPath

AnyPath: TypeAlias = Union[Path, "UPath"]

_STREAMS = ("/dev/std", "/dev/fd/", "/proc/")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_EXTRA_BY_SCHEME = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
_EXTRA_BY_SCHEME |= dict.fromkeys(("abfs", "abfss", "az"), "azure")


def scheme_of(text: str) -> str | None:
    match = _SCHEME.match(text)
    return match[1].lower() if match else None


def to_path(text: str, storage_options: Mapping[str, Any] | None = None) -> AnyPath:
    scheme = scheme_of(text)
    if scheme is None:
        return Path(text).expanduser()
    if scheme == "file":
        return Path(unquote(urlsplit(text).path))
    from upath import UPath

    try:
        path: UPath = UPath(text, **(storage_options or {}))
        _ = path.fs
    except ImportError as error:
        extra = _EXTRA_BY_SCHEME.get(scheme)
        fix = f"Install this package's [{extra}] extra." if extra else str(error)
        raise InputError(
            "MISSING_EXTRA", f"{scheme}:// needs a library that is not installed. {fix}"
        ) from error
    except ValueError as error:
        if _EXTRA_BY_SCHEME.get(scheme) == "azure":
            # adlfs's own text may repeat a connection string.
            raise InputError(
                "BAD_CONNECTION",
                f"{scheme}:// needs an Azure storage account and its login. Write the URI as "
                "abfs://container@account.dfs.core.windows.net/folder, set AZURE_STORAGE_ACCOUNT_NAME or "
                "AZURE_STORAGE_CONNECTION_STRING, or in Airflow name a connection: abfs://conn_id@container.",
            ) from None
        raise InputError(
            "UNKNOWN_FILE_SYSTEM",
            f"{scheme}:// is not a known file system. If it is one of Hop's named connections, use the "
            "store's own URI instead (s3://, gs://, abfs:// or sftp://), or a local copy.",
        ) from error
    return path


def entries(folder: AnyPath) -> list[AnyPath]:
    """What is directly in a folder, in a fixed order."""
    found: list[AnyPath] = [*folder.iterdir()]
    return sorted(found, key=lambda entry: entry.name)


def write_atomically(path: AnyPath, *parts: bytes) -> None:
    """Readers see the old file or the new one. A link stays a link, and a file keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(path, Path) or str(path).startswith(_STREAMS) or (path.exists() and not path.is_file()):
        path.write_bytes(b"".join(parts))
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            copy_permissions(target, draft)
            file.writelines(parts)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def copy_permissions(old: Path, new: Path | str) -> None:
    """Gives the file that is to replace `old` its mode and, as far as we may, its owner and group."""
    try:
        status = old.stat()
    except FileNotFoundError:
        return
    own = os.stat(new)
    for owner in () if (own.st_uid, own.st_gid) == (status.st_uid, status.st_gid) else (status.st_uid, -1):
        with suppress(OSError, AttributeError):
            os.chown(new, owner, status.st_gid)
            break
    # Some mounts have one mode for all files, and refuse to set it.
    if own.st_mode != status.st_mode:
        os.chmod(new, stat.S_IMODE(status.st_mode))


MAX_FILE_BYTES = 256 * 1024 * 1024

_CONFLICT_START = re.compile(rb"^<{7}(?: |\r?$)", re.MULTILINE)
# What Python makes of half an emoji, and of a byte in a file name that is not UTF-8. Nothing can write it.
_SURROGATE = re.compile("[\ud800-\udfff]")


#: By a file's path, the file that is read instead.
STAND_INS: ContextVar[Mapping[str, Path]] = ContextVar("stand_ins", default=MappingProxyType({}))


@contextmanager
def standing_in(files: Mapping[str, Path]) -> Iterator[None]:
    """Shows a project as it was before some edits, without a copy of the rest and under its own paths."""
    token = STAND_INS.set(files)
    try:
        yield
    finally:
        STAND_INS.reset(token)


def read_bytes(path: AnyPath) -> bytes:
    """For a parser that decodes by itself, as those of XML and JSON do."""
    source = STAND_INS.get().get(str(path), path)
    try:
        if source.stat().st_size > MAX_FILE_BYTES:
            raise FileError("FILE_TOO_LARGE", path, f"it is larger than {MAX_FILE_BYTES >> 20} MB")
        content = source.read_bytes()
    except FileNotFoundError as error:
        raise FileError("FILE_NOT_FOUND", path, "there is no such file") from error
    except OSError as error:
        raise FileError("UNREADABLE_FILE", path, error.strerror or str(error)) from error
    if _SURROGATE.search(path.name):
        raise FileError("BAD_ENCODING", path, "its name is not UTF-8. Rename the file.")
    unmarked = content.removeprefix(codecs.BOM_UTF8)
    if not unmarked or unmarked.isspace():
        raise FileError("EMPTY_FILE", path, "the file is empty")
    if unmarked.startswith(b"version https://git-lfs"):
        raise FileError("GIT_LFS_POINTER", path, "it is a git LFS pointer, not the file. Run `git lfs pull`.")
    if b"<<<<<<<" in unmarked and (conflict := _CONFLICT_START.search(unmarked)):
        line = unmarked.count(b"\n", 0, conflict.start()) + 1
        raise FileError("MERGE_CONFLICT", path, "it holds an unresolved merge conflict", line)
    return content


def read_text(path: AnyPath) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_decoded(path, error) from error


def read_json_object(path: AnyPath) -> dict[str, Any]:
    return parse_json_object(read_bytes(path), path)


def parse_json_object(text: str | bytes, path: object) -> dict[str, Any]:
    value = parse_json(text, path)
    if not isinstance(value, dict):
        raise FileError("BAD_JSON", path, "it should hold one JSON object")
    return value


def parse_json(text: str | bytes, path: object) -> Any:
    try:
        return load_json(text)
    except json.JSONDecodeError as error:
        raise FileError("BAD_JSON", path, f"it is not valid JSON: {error.msg}", error.lineno) from error
    except UnicodeDecodeError as error:
        raise _not_decoded(path, error) from error
    except (RecursionError, ValueError) as error:
        raise FileError("BAD_JSON", path, "it is nested too deeply or holds an endless number") from error


def load_json(text: str | bytes) -> Any:
    """`json.loads`, with U+FFFD in place of half an emoji, which JSON allows and no output does."""
    value = json.loads(text)
    written, replaced = _SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
    return json.loads(written) if replaced else value


def well_formed(text: str) -> str:
    """The text with U+FFFD in place of what UTF-8 cannot hold."""
    return _SURROGATE.sub("\ufffd", text)


def _not_decoded(path: object, error: UnicodeDecodeError) -> FileError:
    line = error.object.count(b"\n", 0, error.start) + 1
    cause = f"it is not valid {error.encoding.upper()} ({error.reason}). Save it as UTF-8."
    return FileError("BAD_ENCODING", path, cause, line)
