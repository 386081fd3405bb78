"""Reads text and JSON as people save them, or says exactly why it cannot."""

import codecs
import json
import re
from typing import Any

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.paths import AnyPath

MAX_FILE_BYTES = 256 * 1024 * 1024

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")
_CONFLICT_START = re.compile(r"^<{7}(?: |\r?$)", re.MULTILINE)


def read_text(path: AnyPath) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise FileError("FILE_TOO_LARGE", path, f"it is larger than {MAX_FILE_BYTES >> 20} MB")
        content = path.read_bytes()
    except FileNotFoundError as error:
        raise FileError("FILE_NOT_FOUND", path, "there is no such file") from error
    except OSError as error:
        raise FileError("UNREADABLE_FILE", path, error.strerror or str(error)) from error
    try:
        text = _decode(content)
    except (UnicodeError, LookupError) as error:
        raise FileError("BAD_ENCODING", path, f"it is not valid text: {error}") from error
    if not text or text.isspace():
        raise FileError("EMPTY_FILE", path, "the file is empty")
    if text.startswith("version https://git-lfs"):
        raise FileError("GIT_LFS_POINTER", path, "it is a git LFS pointer, not the file. Run `git lfs pull`.")
    if "<<<<<<<" in text and (conflict := _CONFLICT_START.search(text)):
        line = text.count("\n", 0, conflict.start()) + 1
        raise FileError("MERGE_CONFLICT", path, "it holds an unresolved merge conflict", line)
    return text


def read_json_object(path: AnyPath) -> dict[str, Any]:
    value = parse_json(read_text(path), path)
    if not isinstance(value, dict):
        raise FileError("BAD_JSON", path, "it should hold one JSON object")
    return value


def parse_json(text: str, path: object) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise FileError("BAD_JSON", path, f"it is not valid JSON: {error.msg}", error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise FileError("BAD_JSON", path, "it is nested too deeply or holds an endless number") from error


def _decode(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return content.decode(encoding)
    if b"\0" in content[:2]:
        return content.decode("utf-16-be" if content[0] == 0 else "utf-16-le")
    try:
        return content.decode()
    except UnicodeDecodeError:
        declared = _DECLARED_ENCODING.match(content)
        if declared and not declared[1].lower().startswith(b"utf"):
            return content.decode(declared[1].decode())
        return content.decode("cp1252")
