"""Local paths and object-store URIs behind one type, and writes that are never seen half done."""

from __future__ import annotations

import os
import re
import stat
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union
from urllib.parse import unquote, urlsplit

from hop_lineage_provider.core.errors import InputError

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


def write_atomically(path: AnyPath, content: bytes) -> None:
    """Readers see the old file or the new one. A link stays a link, and a file keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(path, Path) or str(path).startswith(_STREAMS) or (path.exists() and not path.is_file()):
        path.write_bytes(content)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            copy_permissions(target, draft)
            file.write(content)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def copy_permissions(old: Path, new: Path | str) -> None:
    """Gives the file that is to replace `old` its mode and, as far as we may, its owner and group."""
    try:
        status = old.stat()
    except FileNotFoundError:
        return
    for owner in (status.st_uid, -1):
        with suppress(OSError, AttributeError):
            os.chown(new, owner, status.st_gid)
            break
    # Some mounts have one mode for all files, and refuse to set it.
    if os.stat(new).st_mode != status.st_mode:
        os.chmod(new, stat.S_IMODE(status.st_mode))
