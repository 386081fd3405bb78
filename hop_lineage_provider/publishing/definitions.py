"""The definition behind a node, as an outline without secrets: a model, record, source or pipeline."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import AnyPath, read_json_object
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.redaction import is_secret_name, masked_sql, masked_text, safe_url
from hop_lineage_provider.core.view import ViewNode
from hop_lineage_provider.graph.pipelines import is_pipeline
from hop_lineage_provider.hop.models.files import LOADED_SUFFIXES
from hop_lineage_provider.hop.pipelines.files import Flowchart, read_pipeline, read_workflow
from hop_lineage_provider.hop.project.catalog import Record
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES, Project
from hop_lineage_provider.hop.variables import is_encoded
from hop_lineage_provider.hop.xml_object import Element, read_xml

#: Where a box is on Hop's canvas, and a second copy of a record's fields.
_NOISE = frozenset({"xloc", "yloc", "rowmetaxml"})
_HIDDEN = "(hidden)"
_URL = re.compile(r"(?:\bjdbc:|\b[a-z][a-z0-9+.-]{1,20}://)[^\s'\"<>]+", re.IGNORECASE)
_HOLDS_SQL = re.compile(r"sql|query|expression|clause", re.IGNORECASE)
_INDENT = "  "
#: Tables are this far below a model's root, as in `<tables><table>`.
_ELEMENT_DEPTH = 1


class LineRange(NamedTuple):
    """The lines of the outline from `start` up to `end`, and where they begin in the file."""

    start: int
    end: int
    file_line: int | None


class Chart(NamedTuple):
    """A pipeline or workflow as Hop draws it."""

    #: Name, type, x and y.
    boxes: Sequence[tuple[str, str, int, int]]
    #: From, to, and whether it is enabled.
    hops: Sequence[tuple[str, str, bool]]


class Outline(NamedTuple):
    lines: list[str]
    #: A model's tables, queries and other sources, by lower-case name.
    elements: dict[str, LineRange]
    chart: Chart | None = None


class _Entry(NamedTuple):
    label: str
    content: object
    file_line: int | None = None


def outline_of(content: Element | dict[str, object]) -> Outline:
    lines: list[str] = []
    elements: dict[str, LineRange] = {}
    pending = [(_entries(content), 0, _Entry("", None), "")]
    while pending:
        entries, start, parent, name = pending[-1]
        entry = next(entries, None)
        depth = len(pending) - 1
        if entry is None:
            pending.pop()
            if pending and len(lines) == start + 1 and not name:
                lines.pop()
            elif name and depth - 1 == _ELEMENT_DEPTH:
                elements.setdefault(name.lower(), LineRange(start, len(lines), parent.file_line))
        elif isinstance(entry.content, str):
            lines += _value_lines(entry.label, entry.content, _INDENT * depth)
        else:
            name = _name_of(entry.content)
            pending.append((_entries(entry.content), len(lines), entry, name))
            lines.append(
                f"{_INDENT * depth}{entry.label} {name}".rstrip() + (":" if entry.label != "-" else "")
            )
    return Outline(lines, elements)


def _entries(content: object) -> Iterator[_Entry]:
    hide_value = is_secret_name(_name_of(content))
    for entry in _children(content):
        if is_secret_name(entry.label) or (hide_value and entry.label.lower().endswith("value")):
            yield entry._replace(content="" if entry.content == "" else _HIDDEN)
        elif entry.label.lower() not in _NOISE:
            yield entry


def _children(content: object) -> Iterator[_Entry]:
    if isinstance(content, Element):
        for child in content:
            yield _Entry(str(child.tag), child if len(child) else child.text or "", child.sourceline)
        return
    pairs = content.items() if isinstance(content, dict) else [("-", item) for item in content]  # type: ignore[attr-defined]
    for label, value in pairs:
        yield _Entry(label, value if isinstance(value, dict | list) else _json_text(value))


def _json_text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _name_of(content: object) -> str:
    if isinstance(content, Element):
        return (content.findtext("name") or content.findtext("tableName") or "").strip()
    return str(content.get("name") or "") if isinstance(content, dict) else ""


def _value_lines(label: str, value: str, indent: str) -> list[str]:
    value = _HIDDEN if is_encoded(value.strip()) else _masked(label, value)
    parts = value.strip().splitlines()
    if len(parts) > 1:
        return [f"{indent}{label}:", *(f"{indent}{_INDENT}{part}".rstrip() for part in parts)]
    return [f"{indent}- {part}" if label == "-" else f"{indent}{label}: {part}" for part in parts]


def _masked(label: str, value: str) -> str:
    # A file does not say its dialect. These two cover the ways to write a string or a comment.
    value = masked_sql(masked_sql(value, "postgres"), "mysql")
    return _URL.sub(lambda url: safe_url(url[0]), value if _HOLDS_SQL.search(label) else masked_text(value))


def flowchart_outline(chart: Flowchart) -> Outline:
    """Names, types and hops only: any option of a transform or action may hold a secret or a data value."""
    lines = [f"parameter {name}" for name in chart.parameters]
    hops: dict[str, list[str]] = {}
    for hop in chart.hops:
        hops.setdefault(hop.source, []).append(
            f"{_INDENT}to: {hop.target}{'' if hop.enabled else ' (disabled)'}"
        )
    elements = {}
    for box in chart.boxes.values():
        start = len(lines)
        lines += (f"{box.name}:", f"{_INDENT}type: {box.type}", *hops.get(box.name, ()))
        elements[box.name.lower()] = LineRange(start, len(lines), box.element.sourceline)
    drawn = Chart(
        [(masked_text(box.name), masked_text(box.type), box.x, box.y) for box in chart.boxes.values()],
        [(masked_text(hop.source), masked_text(hop.target), hop.enabled) for hop in chart.hops],
    )
    return Outline([masked_text(line) for line in lines], elements, drawn)


DefinitionKind = Literal["table", "model", "source", "record", "pipeline"]


@dataclass(frozen=True, slots=True)
class CatalogEntry:
    file: str
    lines: list[str]
    #: The source model that the record comes from, and the name in it.
    source: tuple[str, str] | None = None


class Definition(NamedTuple):
    title: str
    #: From the project's home.
    file: str
    lines: list[str]
    #: The lines about the node, where there are others too.
    focus: tuple[int, int] | None = None
    file_line: int | None = None


class Definitions:
    """By itself it has none, as when there is no project. Subclasses supply the models and the records.

    Events name the files, and anyone may have written those, so only `model_files` are ever read.
    """

    @property
    def model_files(self) -> Collection[str]:
        return ()

    def model(self, file: str) -> Outline:
        raise KeyError(file)

    def record(self, location: Location) -> CatalogEntry | None:
        return None

    def kinds_for(self, node: ViewNode) -> list[DefinitionKind]:
        return [kind for kind in get_args(DefinitionKind) if self._readable(node, kind)]

    def find(self, node: ViewNode, kind: DefinitionKind) -> Definition | None:
        identity = node.job.identity if node.job else None
        if kind == "pipeline":
            job = next(filter(is_pipeline, node.jobs), None)
            found = job and self._in_model(job.origin.file, job.origin.name or "", whole=True)
            return found._replace(title=posixpath.basename(found.file)) if found else None
        if kind in ("table", "model"):
            elsewhere = node.dataset.elsewhere if node.dataset else None
            file = identity.model_filename if identity else elsewhere.model_file if elsewhere else None
            name = identity.logical_name if identity else node.key.name
            return self._in_model(file, name, whole=kind == "model") if node.layer != Layer.SOURCE else None
        location = node.dataset.location if node.dataset else None
        record = self.record(location) if location and location.catalog_key else None
        if kind == "record":
            return (
                Definition(f"Catalog record {node.key.name}", record.file, record.lines) if record else None
            )
        if record and record.source:
            return self._in_model(*record.source, whole=False)
        if identity and identity.layer is Layer.SOURCE:
            return self._in_model(identity.model_filename, identity.logical_name, whole=False)
        return None

    def chart(self, job: Job) -> Chart | None:
        file = self.model_file(job.origin.file)
        return self.model(file).chart if file else None

    def model_file(self, written: str | None) -> str | None:
        """Another machine's export may hold its own absolute path, so the longest matching end counts."""
        parts = (written or "").replace("\\", "/").split("/")
        ends = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((end for end in ends if end in self.model_files), None)

    def _readable(self, node: ViewNode, kind: DefinitionKind) -> bool:
        try:
            return self.find(node, kind) is not None
        except InputError:
            return False

    def _in_model(self, written: str | None, name: str, *, whole: bool) -> Definition | None:
        file = self.model_file(written)
        if file is None:
            return None
        lines, elements, _ = self.model(file)
        span: LineRange | None = elements.get(name.lower())
        if whole:
            title = f"Model {posixpath.basename(file)}"
            return (
                Definition(title, file, lines, span[:2], span.file_line)
                if span
                else Definition(title, file, lines)
            )
        if span is None:
            return None
        own = [line.removeprefix("  ") for line in lines[span.start : span.end]]
        return Definition(name, file, own, file_line=span.file_line)


class ProjectDefinitions(Definitions):
    def __init__(self, project: Project) -> None:
        self._project = project
        self._outlines: dict[str, Outline] = {}

    @property
    def model_files(self) -> Collection[str]:
        return self._paths

    def model(self, file: str) -> Outline:
        if file not in self._outlines:
            path = self._paths[file]
            read = {".hpl": read_pipeline, ".hwf": read_workflow}.get(path.suffix.lower())
            self._outlines[file] = flowchart_outline(read(path)) if read else outline_of(read_xml(path))
        return self._outlines[file]

    def record(self, location: Location) -> CatalogEntry | None:
        namespace, _, name = (location.catalog_key or "").rpartition("/")
        catalog = self._project.catalog(location.catalog_connection)
        record = catalog.record(namespace, name) if namespace and name else None
        if record is None:
            return None
        file = catalog.file_of(namespace, name)
        source = _source_of(record) or self._source_tables.get(record.name)
        return CatalogEntry(self._project.relative(file), outline_of(read_json_object(file)).lines, source)

    @cached_property
    def _source_tables(self) -> dict[str, tuple[str, str]]:
        """By feed, its source model and its name there. A plain table's record does not name the model."""
        found: dict[str, tuple[str, str]] = {}
        for file in sorted(file for file in self._paths if file.lower().endswith(".hsm")):
            with suppress(InputError):
                for table in read_xml(self._paths[file]).iterfind("tables/table"):
                    feed = (table.findtext("catalogSourceName") or "").strip()
                    found.setdefault(feed, (file, _name_of(table)))
        return found

    @cached_property
    def _paths(self) -> dict[str, AnyPath]:
        project = self._project
        own = project.files(*LOADED_SUFFIXES, ".hsm", *PIPELINE_SUFFIXES)
        parents = tuple(f"{one.home}/" for one in project.configuration.family if one.home != project.home)
        listed = (project.path(path) for group in project.metadata.groups() for path in group.model_paths)
        inherited = [path for path in listed if str(path).startswith(parents)] if parents else []
        return {project.relative(path): path for path in (*own, *inherited)}


def _source_of(record: Record) -> tuple[str, str] | None:
    candidates = [(record.origin.model_filename, record.origin.model_element_name)] if record.origin else []
    if feed := record.dv_source:
        candidates.insert(0, feed.built_by)
    found = (
        (file, name or record.name) for file, name in candidates if file and file.lower().endswith(".hsm")
    )
    return next(found, None)
