"""Metadata injection: a template pipeline with the injected values in the place of its own."""

import re
from copy import deepcopy
from dataclasses import replace

from lxml import etree

from hop_lineage_provider.hop.pipelines.files import Pipeline
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.hop.xml_object import Element, tag_of
from hop_lineage_provider.lineage.pipelines.constant_fields import constant_values
from hop_lineage_provider.lineage.pipelines.context import Transform

_CHANGES = (
    "SCHEMA_NAME=lookup/schema TABLE_NAME=lookup/table KEY_STREAM=lookup/key*name "
    "KEY_LOOKUP=lookup/key*field "
    "KEY_CONDITION=lookup/key*condition KEY_STREAM2=lookup/key*name2 UPDATE_LOOKUP=lookup/value*name "
    "UPDATE_STREAM=lookup/value*rename UPDATE_FLAG=lookup/value*update DO_NOT=update_bypassed"
)
#: By the transform's type, the option that each of Hop's injection keys sets. `a*b` is `b` in each `a`.
_KEYS = {
    "TableInput": "SQL=sql SQL_FROM_FILE=sql_from_file",
    "TableOutput": (
        "TARGET_SCHEMA=schema TARGET_TABLE=table TRUNCATE_TABLE=truncate TABLE_NAME_FIELD=tablename_field "
        "TABLE_NAME_DEFINED_IN_FIELD=tablename_in_field STREAM_FIELDNAME=fields/field*stream_name "
        "DATABASE_FIELDNAME=fields/field*column_name"
    ),
    "InsertUpdate": _CHANGES,
    "Update": _CHANGES,
    "Delete": "SCHEMA=lookup/schema TABLE=lookup/table NAME=lookup/key*name FIELD=lookup/key*field",
    "CSVInput": "FILENAME=filename INPUT_NAME=fields/field*name FIELD_TYPE=fields/field*type",
    "TextFileOutput": "FILENAME=file/name EXTENSION=file/extention OUTPUT_FIELDNAME=fields/field*name",
    "SelectValues": (
        "FIELD_NAME=fields/field*name FIELD_RENAME=fields/field*rename REMOVE_NAME=fields/remove*name "
        "META_NAME=fields/meta*name META_RENAME=fields/meta*rename META_TYPE=fields/meta*type "
        "SELECT_UNSPECIFIED=fields/select_unspecified"
    ),
    "SortRows": "NAME=fields/field*name",
    "Constant": "NAME=fields/field*name",
}
_PATHS = {
    (kind.lower(), key): path
    for kind, pairs in _KEYS.items()
    for key, _, path in (pair.partition("=") for pair in pairs.split())
}
#: Keys that say how values are formatted or sent, which is no lineage.
_FORMATTING = re.compile(
    r"(?:^|_)(?:LENGTH|PRECISION|FORMAT|MASK|CURRENCY|DECIMAL|GROUP(?:ING)?|TRIM(?:_TYPE)?|DELIMITER|SEPARATOR"
    r"|ENCLOSURE|ENCODING|HEADER(?:_PRESENT)?|COMMIT_SIZE|BATCH_UPDATE|ASCENDING|LIMIT|(?:FIELD|OUTPUT)_TYPE)$"
)


def injected(transform: Transform, template: Pipeline) -> Pipeline:
    """What cannot be injected is a warning, and the template's own value for it is dropped."""
    boxes = {name.lower(): box for name, box in template.boxes.items()}
    copies: dict[str, Element] = {}
    emptied: set[tuple[str, str]] = set()
    unknown: dict[str, list[str]] = {}
    for mapping in transform.options.each("mappings/mapping"):
        box, key = (
            boxes.get(mapping.raw("target_transform_name").lower()),
            mapping.raw("target_attribute_key"),
        )
        if box is None or not mapping.raw("source_field"):
            continue
        path = _PATHS.get((box.type.lower(), key.upper()))
        if key.upper() in ("CONNECTION", "CONNECTIONNAME", "CONNECTION_NAME"):
            path = "connection"
        elif not path and _FORMATTING.search(key.upper()):
            continue
        elif not path and key.isidentifier() and not mapping.flag("target_detail"):
            # Where a transform declares no key for an option, its tag is the key.
            own = key.lower() not in ("name", "type") and Options(box.element, str).has(key)
            path = key.lower() if own else None
        values = _values(transform, mapping)
        if not path or values is None:
            unknown.setdefault(box.name, []).append(key)
        if not path:
            continue
        if box.name not in copies:
            copies[box.name] = deepcopy(box.element)
        entry, listed, tag = path.partition("*")
        if listed:
            _set_list(copies[box.name], entry, tag, values or [], (box.name, entry) not in emptied)
            emptied.add((box.name, entry))
        else:
            # It is this injection's alone, so that the dataset meets no other.
            place = f"{mapping.raw('source_field')} in {transform.context.file_name.removesuffix('.hpl')}"
            _element(copies[box.name], path).text = values[0] if values else f"${{{place}}}"
    for name, keys in unknown.items():
        cause = f"what it injects into {name} of {template.path.name} is not known ({', '.join(keys)})"
        transform.warn("INJECTION_NOT_FOLLOWED", f"{cause}, so only what the template fixes is followed")
        transform.doubtful = True
    changed = {name: template.boxes[name]._replace(element=element) for name, element in copies.items()}
    return replace(template, boxes={**template.boxes, **changed})


def _values(transform: Transform, mapping: Options) -> list[str] | None:
    if not (source := mapping.raw("source_transform")):
        return [mapping.text("source_field")]
    sender = next((name for name in transform.inputs if name.lower() == source.lower()), None)
    return constant_values(transform.context, sender, mapping.raw("source_field")) if sender else None


def _set_list(root: Element, path: str, tag: str, values: list[str], first: bool) -> None:
    above, _, name = path.rpartition("/")
    parent = _element(root, above)
    entries = [child for child in parent if tag_of(child) == name]
    while first and entries:
        parent.remove(entries.pop())
    entries += (etree.SubElement(parent, name) for _ in values[len(entries) :])
    for entry, value in zip(entries, values, strict=False):
        _element(entry, tag).text = value


def _element(parent: Element, path: str) -> Element:
    for tag in path.split("/"):
        found = [child for child in parent if tag_of(child) == tag]
        parent = found[0] if found else etree.SubElement(parent, tag)
    return parent
