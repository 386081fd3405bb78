"""The places where Hop keeps metadata objects: a folder of files, or one file with them all."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.paths import AnyPath, entries
from hop_lineage_provider.core.text_files import parse_json, read_bytes, read_json_object


class Stored(NamedTuple):
    """One object: its file, and its content unless that is the whole file and still unread."""

    file: AnyPath | str
    content: Mapping[str, Any] | None = None

    def read(self) -> Mapping[str, Any]:
        if self.content is not None or isinstance(self.file, str):
            return self.content or {}
        return read_json_object(self.file)


class MetadataSource(Protocol):
    def objects(self, kind: str) -> Mapping[str, Stored]: ...


class MetadataFolder(NamedTuple):
    """`<folder>/<kind>/<name>.json`."""

    folder: AnyPath

    def objects(self, kind: str) -> Mapping[str, Stored]:
        files = entries(self.folder / kind) if (self.folder / kind).is_dir() else []
        return {
            file.stem: Stored(file)
            for file in files
            if file.suffix.lower() == ".json" and file.name[0] != "."
        }


class MetadataExport:
    """`metadata.json`: a list of objects for each kind. It may also be given as the text itself."""

    def __init__(self, source: AnyPath | str) -> None:
        self._source = source
        self.label = "the metadata given as text" if isinstance(source, str) else str(source)

    def objects(self, kind: str) -> Mapping[str, Stored]:
        listed = self._content.get(kind) or []
        if not isinstance(listed, list) or not all(
            isinstance(one, dict) and one.get("name") for one in listed
        ):
            raise FileError(
                "BAD_VALUE", self.label, f"{kind} should be a list of objects that each have a name"
            )
        return {str(one["name"]): Stored(self.label, one) for one in listed}

    @cached_property
    def _content(self) -> Mapping[str, Any]:
        content = parse_json(
            self._source if isinstance(self._source, str) else read_bytes(self._source), self.label
        )
        if not isinstance(content, dict):
            raise FileError("BAD_JSON", self.label, "it should hold one JSON object")
        return content
