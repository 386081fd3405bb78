"""Typed objects from Hop's XML. A field is read from the child named like it in camel case, or its `Tag`."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, Self, get_args, get_origin

from lxml import etree
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.files import AnyPath, read_bytes

_LAYOUT_AND_PROSE = """
    xloc yloc virtualPath hidden notes coaching description documentation column_notes grain business_process
    originDbtPath tags owner
"""
_TYPES_AND_FORMATS = """
    dataType sourceDataType hopType hopTypeName length precision primaryKeyPosition format formatMask locale
    trimType dataTypeMappingNames fieldTypeMappings
"""
_VAULT = """
    activeStatusValue deletedStatusValue allowInferredInsert orphanPolicy hasDescriptiveAttributes loadMode
    includeInChangeDataCapture linkSatelliteNames hubSourceKeyFields drivingKeySources
"""
_BUSINESS_VAULT = """
    buildMode hashKeyPartitionCount referenceStyle sql_refs calculation_tests collapse_tests parentHubName
    nullPolicy nullPolicyDefault op priority mode effectiveFrom effectiveTo
"""
_DIMENSIONAL = """
    additive bands fallBackLabel baseFactTableName preloadLookupCache lookupCopies type1UpdateMode
    maskingPatternName sourcePipelineTransform sourcePipelineRunConfiguration strategy baseline_column
    value_binding startDate endDate referenceDate dayOffset weekOffset monthOffset
"""
_SOURCE_MODEL = """
    joinType left_tables repeated defaultPathLeafToNull ignoreMissingPath sampleRowLimit outputTransformName
    pipelineRunConfiguration catalog-sources
"""
_HARMLESS = _LAYOUT_AND_PROSE + _TYPES_AND_FORMATS + _VAULT + _BUSINESS_VAULT + _DIMENSIONAL + _SOURCE_MODEL
_TAGS = frozenset(_HARMLESS.lower().split())
_CANVAS = re.compile(r"(colou?r|font|width|height|icon|collapsed)$")

Element = etree._Element

# For these libxml2 names only a symptom: UTF-16 that does not say so, and UTF-8 that says it is UTF-16.
_MISLABELLED = re.compile(rb"\0<|<\0[^?]|\s*<\?xml[^>]*utf-?16", re.IGNORECASE)
_TRUE = frozenset({"y", "yes", "t", "true"})
#: No tag fills these.
_DERIVED_FIELDS = frozenset({"unread", "unknown_type", "masking_patterns"})


@dataclass(frozen=True)
class Tag:
    path: str
    #: The class for each `tableType`. Any other type is read as the field's own class, with `unknown_type`.
    variants: Mapping[str, type["XmlObject"]] | None = None
    #: Variables stay as written.
    raw: bool = False


class OneOf:
    """The values that a field is known to take. Any other is kept, and noted in `unread`."""

    def __init__(self, *values: str) -> None:
        self.values = values


class XmlSource(NamedTuple):
    path: AnyPath
    expand: Callable[[str], str]


class _Field(NamedTuple):
    name: str
    below: tuple[str, ...]
    repeated: bool
    read: Callable[[Element, XmlSource], Any]
    values: Collection[str] = ()


class XmlObject(BaseModel):
    """The first of a repeat wins. An empty element counts as a missing one, but an empty flag is false."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    #: The unknown elements in it, at any depth, that hold something and are not known to be harmless.
    unread: tuple[str, ...] = ()

    @classmethod
    def ignores(cls, unknown: Element) -> bool:
        """Whether a child that no field reads is harmless in this kind of object."""
        return False

    @classmethod
    def unknown_lists(cls, element: Element) -> list[str]:
        """The element's own unknown children that have children themselves."""
        unknown = (child for child in element if len(child) and tag_of(child) not in _fields_by_tag(cls))
        return [name for child in unknown for name in _if_it_matters(child)]

    @classmethod
    def from_element(cls, element: Element, source: XmlSource, **given: Any) -> Self:
        fields = _fields_by_tag(cls)
        values = given
        unread: list[str] = []
        for child in element:
            field = fields.get(tag := _plain_tag(child.tag))  # type: ignore[arg-type]
            if field is None:
                unread += () if tag in _TAGS or cls.ignores(child) else _if_it_matters(child)
                continue
            for item in _descend(child, field.below, unread) if field.below else (child,):
                value = field.read(item, source)
                if len(item):
                    unread += _unread_in(value, item)
                if value is None:
                    continue
                if field.values and value not in field.values:
                    unread.append(f"<{item.tag!s}> with the value {value}")
                if field.repeated:
                    values.setdefault(field.name, []).append(value)
                else:
                    values.setdefault(field.name, value)
        if unread:
            values["unread"] = tuple(dict.fromkeys(unread))
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise _explain(cls, error, element, source) from error


def read_xml(path: AnyPath) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    content = read_bytes(path)
    try:
        # Only a declaration minds leading blank lines, and dropping them otherwise would shift line numbers.
        root = etree.fromstring(content.lstrip() if content.lstrip()[:5] == b"<?xml" else content, parser)
    except etree.XMLSyntaxError as error:
        cause = str(error.msg).rsplit(", line ", 1)[0].strip()
        # An older libxml2 says so only in the message.
        kinds = (entry.type_name for entry in parser.error_log)
        if (
            any("ENCODING" in kind for kind in kinds)
            or "proper UTF-8" in cause
            or _MISLABELLED.match(content)
        ):
            cause = "it is not in the encoding that it declares (by default UTF-8). Save it as UTF-8."
            raise FileError("BAD_ENCODING", path, cause, error.lineno) from error
        raise FileError("BAD_XML", path, f"it is not well-formed XML: {cause}", error.lineno) from error
    dtd = root.getroottree().docinfo.internalDTD
    if dtd is not None and (dtd.entities() or next(root.iter(etree.Entity), None) is not None):
        raise FileError("BAD_XML", path, "it uses XML entities, which Hop never writes and we never expand")
    return root


def tag_of(element: Element) -> str:
    return _plain_tag(element.tag)  # type: ignore[arg-type]


@lru_cache(maxsize=4096)
def _plain_tag(tag: object) -> str:
    return str(tag).rpartition("}")[2].lower()


def is_true(text: str) -> bool:
    return text.strip().lower() in _TRUE


def _descend(element: Element, path: tuple[str, ...], unread: list[str]) -> list[Element]:
    """What lies beside the path is added to `unread`."""
    found = [element]
    for step in path:
        children, found = [child for parent in found for child in parent], []
        for child in children:
            if child.tag == step or tag_of(child) == step.lower():
                found.append(child)
            else:
                unread += _if_it_matters(child)
    return found


def _if_it_matters(unknown: Element) -> tuple[str, ...]:
    tag = tag_of(unknown)
    if tag in _TAGS or _CANVAS.search(tag) or not any(str(text).strip() for text in unknown.itertext()):
        return ()
    return (f"<{unknown.tag!s}>",)


def _unread_in(value: object, element: Element) -> Iterator[str]:
    if isinstance(value, XmlObject):
        yield from value.unread
    elif not isinstance(value, dict):
        yield from (unknown for child in element for unknown in _if_it_matters(child))


@cache
def _fields_by_tag(cls: type[XmlObject]) -> dict[str, _Field]:
    fields = {}
    for name, info in cls.model_fields.items():
        if name in _DERIVED_FIELDS:
            continue
        values = next((mark.values for mark in info.metadata if isinstance(mark, OneOf)), ())
        tag = next((mark for mark in info.metadata if isinstance(mark, Tag)), Tag(to_camel(name)))
        repeated = get_origin(info.annotation) is tuple
        kind = get_args(info.annotation)[0] if repeated else info.annotation
        first, *below = tag.path.split("/")
        fields[first.lower()] = _Field(name, tuple(below), repeated, _reader(kind, tag), values)
    return fields


def _reader(kind: Any, tag: Tag) -> Callable[[Element, XmlSource], Any]:
    if tag.variants is not None:
        return partial(_read_variant, tag.variants, kind)
    if isinstance(kind, type) and issubclass(kind, XmlObject):
        return lambda element, source: kind.from_element(element, source) if len(element) else None
    if get_origin(kind) is dict:
        return lambda element, source: {tag_of(child): _text(child, source) for child in element}
    if kind is bool:
        return lambda element, source: is_true(_text(element, source) or "")
    return _raw_text if tag.raw else _text


def _read_variant(
    variants: Mapping[str, type[XmlObject]], common: type[XmlObject], table: Element, source: XmlSource
) -> XmlObject | None:
    if not len(table):
        return None
    stated = next((child for child in table if tag_of(child) == "tabletype"), None)
    table_type = None if stated is None else _raw_text(stated, source)
    if table_type is None:
        cause = f"a table has no tableType. Known: {', '.join(variants)}"
        raise FileError("BAD_MODEL", source.path, cause, table.sourceline)
    if table_type not in variants:
        return common.from_element(table, source, unknown_type=True)
    return variants[table_type].from_element(table, source)


def _raw_text(element: Element, source: XmlSource) -> str | None:
    return (element.text or "").strip() or None


def _text(element: Element, source: XmlSource) -> str | None:
    text = (element.text or "").strip()
    return (source.expand(text) if "$" in text or "%" in text else text) or None


def _explain(cls: type[XmlObject], error: ValidationError, element: Element, source: XmlSource) -> FileError:
    problem = error.errors()[0]
    name = problem["loc"][0] if problem["loc"] else None
    fields = _fields_by_tag(cls)
    child = next((c for c in element if (field := fields.get(tag_of(c))) and field.name == name), element)
    found = f", not {problem['input']!r}" if isinstance(problem["input"], str) else ""
    return FileError("BAD_VALUE", source.path, f"<{child.tag!s}>: {problem['msg']}{found}", child.sourceline)
