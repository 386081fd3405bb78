"""Reads a file's bytes, text or JSON, or says exactly why it cannot."""

import codecs
import json
import re
from typing import Any

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.paths import AnyPath

MAX_FILE_BYTES = 256 * 1024 * 1024

_CONFLICT_START = re.compile(rb"^<{7}(?: |\r?$)", re.MULTILINE)
# What Python makes of half an emoji, and of a byte in a file name that is not UTF-8. Nothing can write it.
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_bytes(path: AnyPath) -> bytes:
    """For a parser that decodes by itself, as those of XML and JSON do."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise FileError("FILE_TOO_LARGE", path, f"it is larger than {MAX_FILE_BYTES >> 20} MB")
        content = path.read_bytes()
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
    value = parse_json(read_bytes(path), path)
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
