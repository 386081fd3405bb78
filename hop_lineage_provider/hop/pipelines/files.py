"""Reads `.hpl` and `.hwf` files: their parameters, their transforms or actions, and the hops between them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.files import AnyPath, read_bytes
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.hop.xml_object import Element, read_xml, tag_of

_KEPT_FILES = 64
# Looked for before a file is parsed. A zero byte means a wide encoding, in which nothing would be found.
_LEAVES = (b"setvariable", b"rowstoresult", b"executor", b"kafkaconsumer", b"\0")
_INCLUDES = re.compile(rb"(?:mapping|metainject)\s*</type")
_COORDINATE = re.compile(r"-?[0-9]{1,7}")
_DEFAULT_ERROR_FIELDS = ("error_row", "error_description", "", "error_code")


class Box(NamedTuple):
    """A transform of a pipeline, or an action of a workflow."""

    name: str
    type: str
    #: Variables are not expanded here, since each call of the file has its own.
    element: Element

    @property
    def x(self) -> int:
        """Where Hop draws it. 0 if the file does not say."""
        return self._coordinate("xloc")

    @property
    def y(self) -> int:
        return self._coordinate("yloc")

    def _coordinate(self, tag: str) -> int:
        written = (self.element.findtext(f"GUI/{tag}") or self.element.findtext(tag) or "").strip()
        return int(written) if _COORDINATE.fullmatch(written) else 0


class Hop(NamedTuple):
    source: str
    target: str
    enabled: bool


class ErrorHandling(NamedTuple):
    """Where a transform sends the rows that it fails on."""

    target: str
    #: The names of the fields that are added: count, descriptions, fields, codes. Any may be empty.
    fields: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Flowchart:
    """What pipelines and workflows have in common."""

    path: AnyPath
    name: str
    description: str | None
    #: Each with its default value.
    parameters: Mapping[str, str]
    boxes: Mapping[str, Box]
    hops: tuple[Hop, ...]


@dataclass(frozen=True, eq=False)
class Pipeline(Flowchart):
    #: By the name of the transform that fails.
    error_handling: Mapping[str, ErrorHandling]
    #: The names that several transforms have. The first of them is kept.
    repeated: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Workflow(Flowchart):
    pass


class PipelineFiles:
    """Reads a project's pipelines and workflows, and keeps the last few. Make a new one when files change."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.pipeline = lru_cache(_KEPT_FILES)(lambda name: read_pipeline(self.existing(name)))
        self.workflow = lru_cache(_KEPT_FILES)(lambda name: read_workflow(self.existing(name)))
        self.path = cache(self._path)
        self.existing = cache(self._existing)
        self.hints = cache(self._hints)
        self.workflow_walks = 0

    def _hints(self, name: str) -> tuple[bool, bool]:
        """Whether a pipeline may leave rows or variables itself, and whether it has sub-pipelines."""
        content = read_bytes(self.existing(name)).lower()
        includes = (b"mapping" in content or b"metainject" in content) and _INCLUDES.search(content)
        return any(word in content for word in _LEAVES), bool(includes)

    def _path(self, name: str) -> AnyPath:
        return self.project.watched(self.project.named(name))

    def _existing(self, name: str) -> AnyPath:
        path = self.path(name)
        try:
            found = path.is_file()
        except OSError:
            found = False
        if not found:
            raise FileError("FILE_NOT_FOUND", path, "there is no such file")
        return path

    def cause(self, error: InputError) -> str:
        """The error's message, with paths from the project's folder."""
        return error.message.replace(f"{as_text(self.project.home)}/", "").rstrip(".")


def read_pipeline(path: AnyPath) -> Pipeline:
    root = _root(path, "pipeline")
    options = Options(root, str)
    listed = _boxes(child for child in root if tag_of(child) == "transform")
    boxes = _by_name(listed)
    entries = options.each("transform_error_handling/error")
    errors = {one.raw("source_transform"): _error_handling(one) for one in entries}
    info = next(iter(options.each("info")), options)
    names = Counter(box.name for box in listed) if len(listed) > len(boxes) else {}
    repeated = frozenset(name for name, number in names.items() if number > 1)
    hops = _hops(options.each("order/hop"), boxes)
    return Pipeline(path, *_heading(path, info), boxes, hops, errors, repeated)


def read_workflow(path: AnyPath) -> Workflow:
    root = _root(path, "workflow")
    options = Options(root, str)
    lists = (child for child in root if tag_of(child) == "actions")
    boxes = _by_name(_boxes(action for actions in lists for action in actions))
    return Workflow(path, *_heading(path, options), boxes, _hops(options.each("hops/hop"), boxes))


def _error_handling(entry: Options) -> ErrorHandling:
    """`is_enabled` is not read: when Hop loads the file, it sets that from the hop."""
    names = tuple(entry.raw(f"{part}_valuename") for part in ("nr", "descriptions", "fields", "codes"))
    return ErrorHandling(entry.raw("target_transform"), names if any(names) else _DEFAULT_ERROR_FIELDS)


def _root(path: AnyPath, tag: str) -> Element:
    root = read_xml(path)
    if tag_of(root) != tag:
        cause = f"it is no {tag}: its root is <{root.tag!s}>, not <{tag}>"
        raise FileError("BAD_PIPELINE", path, cause, root.sourceline)
    return root


def _heading(path: AnyPath, info: Options) -> tuple[str, str | None, dict[str, str]]:
    synced = info.flag("name_sync_with_filename", default=True)
    parameters = {one.raw("name"): one.raw("default_value") for one in info.each("parameters/parameter")}
    return (
        (path.stem if synced else info.raw("name") or path.stem),
        info.raw("description") or None,
        parameters,
    )


def _boxes(elements: Iterable[Element]) -> list[Box]:
    boxes = []
    for element in elements:
        name, kind = element.findtext("name"), element.findtext("type")
        if not (name and name.strip() and kind):
            options = Options(element, str)
            name, kind = options.raw("name"), options.raw("type")
        boxes.append(Box(name, kind.strip(), element))
    return boxes


def _by_name(boxes: Iterable[Box]) -> dict[str, Box]:
    """Of several with one name, the first."""
    found: dict[str, Box] = {}
    for box in boxes:
        found.setdefault(box.name, box)
    return found


def _hops(entries: list[Options], boxes: Mapping[str, Box]) -> tuple[Hop, ...]:
    """Hop finds the ends of a hop in any letter case, and drops a hop that lacks one."""
    names = {name.lower(): name for name in boxes}
    hops = []
    for entry in entries:
        source, target = (
            written if (written := entry.raw(end)) in boxes else names.get(written.lower())
            for end in ("from", "to")
        )
        if source is not None and target is not None:
            hops.append(Hop(source, target, entry.flag("enabled", default=True)))
    return tuple(dict.fromkeys(hops))
