"""Transforms that read or list files, or read a document that a field holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.hop.project.catalog import type_name
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.lineage.pipelines.context import Rule, Transform, appended, decided_by, without
from hop_lineage_provider.lineage.pipelines.file_names import compiled_mask, file_dataset
from hop_lineage_provider.lineage.pipelines.rules import file_outputs
from hop_lineage_provider.lineage.pipelines.rules.file_outputs import Schema, file_in_field
from hop_lineage_provider.lineage.pipelines.shapes import Adds, rule
from hop_lineage_provider.lineage.pipelines.storing import (
    checked,
    column_of,
    columns_at,
    facts,
    is_on,
    metadata,
    option,
    reading,
    shown_path,
    warn_unnamed,
)
from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, rows_of

#: Stands among a file's columns for its name, by which a reader finds the files that were listed for it.
FILE_NAME = "(file name)"

_BY_POSITION = ("CSV", "EXCEL")


class Declared(NamedTuple):
    """A field that a reader lists."""

    name: str
    column: str
    type: str | None = None
    path: str | None = None


def _listed_files(options: Options) -> Iterator[tuple[str, str, str, bool]]:
    """Each path with its mask, its excluding mask and whether subfolders count."""
    tags = ("filemask|mask", "exclude_filemask|exclude-mask", "include_subfolders|include-sub-folders")
    for entry in options.each("files/file", "file"):
        # Older files have one element for all, in which the n-th name goes with the n-th mask.
        names = entry.each("name")
        masks, excludes, below = ([*entry.each(*tag.split("|")), *[None] * len(names)] for tag in tags)
        for name, mask, exclude, deep in zip(names, masks, excludes, below, strict=False):
            if path := option(name, "."):
                excluded = exclude.text(".") if exclude else ""
                wanted = (mask.text(".") if mask else "") or (".*" if excluded else "")
                yield path, wanted, excluded, bool(deep and deep.flag("."))


def _files(transform: Transform, kind: str, path: str = "", every: str = "") -> list[Relation]:
    """The files that the option `path` or else the list names. `every` is the mask where there is none."""
    datasets, options = transform.context.datasets, transform.options
    named = option(options, path)
    listed = [(named, "", "", False)] if named else [] if path else list(_listed_files(options))
    if not listed:
        warn_unnamed(transform, "file")
    relations = []
    for name, mask, exclude, subfolders in listed:
        mask = mask or (every if "." not in name.rpartition("/")[2] else "")
        key, location = file_dataset(
            as_text(datasets.project.home), name, kind, mask, exclude, subfolders=subfolders
        )
        checked(transform, f"{key.namespace.removeprefix('file')} {key.name}".strip())
        for bad in (one for one in (mask, exclude) if one and "${" not in one and not compiled_mask(one)):
            cause = f"its mask {bad} is invalid or too slow to try, so who writes its files is unknown"
            transform.warn("BAD_FILE_MASK", cause)
        relations.append(datasets.other(key, location))
    return relations


def _files_named_by(transform: Transform, field: str, kind: str) -> tuple[list[Relation], tuple[Origin, ...]]:
    """The files, and what chooses them. Names that come straight from a listing are that listing's files."""
    found = transform.field(field)
    direct = [origin for origin in found.origins if origin.flow.direct]
    if direct and all(origin.column == FILE_NAME and origin.flow is Flow.IDENTITY for origin in direct):
        choosing = tuple(origin for origin in found.origins if not origin.flow.direct)
        return list(dict.fromkeys(origin.relation for origin in direct)), choosing
    return [file_in_field(transform, field, kind)], found.origins_as(Flow.CONDITIONAL)


@dataclass(frozen=True)
class Reads:
    """Reads the listed fields from files, from files that a field names, or from a document in a field."""

    kind: str
    #: The option that names the field, and the one that makes it count. Without that, a named field counts.
    field: str = ""
    when: str = ""
    #: The options that say that the field names a file. Without any it always does, else it is the document.
    is_file: str = ""
    #: The option that names its one file, where it has no list of them.
    file: str = ""
    #: Whether the input's fields go on where a field counts, or the option that says so.
    keeps: bool | str = True
    each: str = "fields/field"
    name: str = "name"
    #: The option that holds a field's path in the document, or its column's name.
    path: str = ""
    #: The options of fields that are not listed, each with the option that adds it.
    fixed: tuple[tuple[str, str], ...] = ()

    def __call__(self, transform: Transform, rows: Rows) -> Rows:
        options = transform.options
        field = option(options, self.field) if not self.when or is_on(options, self.when) else ""
        if field and self.file and not self.when and not transform.inputs:
            field = ""
        if field and self.is_file and not any(map(options.flag, self.is_file.split())):
            origins = transform.origins([field], Flow.TRANSFORMATION)
            declared = self._declared(transform)
            fields = [
                Field(one.name, origins, one.type, f"{one.path or one.column} of {field}") for one in declared
            ]
            # The document also says how many rows there are.
            rows = appended(self._kept(transform, rows, field), fields)
            return decided_by(rows, (origin.then(Flow.FILTER) for origin in origins))
        files, choosing = (
            _files_named_by(transform, field, self.kind)
            if field
            else (_files(transform, self.kind, self.file), ())
        )
        reading(transform, files)
        declared = self._declared(transform)
        columns, datasets = [one.column for one in declared], transform.context.datasets
        by_position = self.kind in _BY_POSITION and declared
        names = {file: datasets.note_layout(file, columns) if by_position else columns for file in files}
        fields = [
            Field(
                one.name, (*(Origin(file, names[file][at]) for file in files), *choosing), one.type, one.path
            )
            for at, one in enumerate(declared)
        ]
        rows = appended(self._kept(transform, rows, field) if field else Rows(), fields)
        if options.flag("prependFileName"):
            transform.warn("NAME_AT_RUN_TIME", "the names of its fields start with that of a file")
            rows = transform.with_unknown_fields(
                rows, tuple(o for one in fields for o in one.origins_as(Flow.CONDITIONAL))
            )
        if not declared and files and not self.fixed:
            transform.warn("UNKNOWN_COLUMNS", "it lists no fields, so they are known only from the file")
            rows = replace(rows, unlisted=(*rows.unlisted, *rows_of(files).unlisted))
        filtered = [one for one in options.each("filters/filter") if one.text("filter_string")]
        return decided_by(
            rows, (o.then(Flow.FILTER) for one in fields for o in one.origins) if filtered else ()
        )

    def _kept(self, transform: Transform, rows: Rows, field: str) -> Rows:
        if not (is_on(transform.options, self.keeps) if isinstance(self.keeps, str) else self.keeps):
            return Rows(row_origins=rows.row_origins)
        return without(rows, [field]) if transform.options.flag("removeSourceField") else rows

    def _declared(self, transform: Transform) -> list[Declared]:
        options = transform.options
        if self.fixed:
            named = (option(options, name) for name, flag in self.fixed if not flag or is_on(options, flag))
            return [Declared(name, name) for name in named if name]
        if self.each == "file-definition" or is_on(options, "ignore_fields|ignoreFields"):
            name = option(options, "schema_definition|schemaDefinition|file_description_name")
            kind = self.each if self.each == "file-definition" else "schema-definition"
            if schema := metadata(transform, kind, Schema, name):
                return [
                    Declared(one.name, one.name, type_name(one.hop_type)) for one in schema.field_definitions
                ]
            return []
        entries = options.each(*self.each.split("|"))
        names = [one.text(*self.name.split("|")) for one in entries]
        paths = [option(one, self.path) for one in entries]
        nested = self.kind in ("JSON", "XML", "YAML")
        columns = columns_at(paths) if nested else paths
        return [
            Declared(
                name,
                column if column.strip(".$") else name,
                type_name(entry.text("type", "target_type")),
                shown_path(path) or None if nested else None,
            )
            for entry, name, path, column in zip(entries, names, paths, columns, strict=True)
        ]


def _lists(columns: str, when: str, field: str) -> Rule:
    """Gives a row for each file or folder that it finds."""

    def apply(transform: Transform, rows: Rows) -> Rows:
        options = transform.options
        if options.flag(when):
            named = options.text(field)
            files, choosing = (
                [file_in_field(transform, named, "FILE")],
                transform.origins([named], Flow.CONDITIONAL),
            )
            choosing += transform.origins(
                map(options.text, ("wildcard_Field", "exclude_wildcard_Field")), Flow.CONDITIONAL
            )
        else:
            files, choosing, rows = _files(transform, "FILE", every=".*"), (), Rows()
        reading(transform, files)
        whole = column_of(files, FILE_NAME) + choosing
        origins = {"filename": whole, "uri": whole}
        part = tuple(origin.then(Flow.TRANSFORMATION) for origin in whole)
        names = [
            options.text("children_field") or name if name == "childrens" else name
            for name in columns.split()
        ]
        return appended(
            rows, (Field(name, origins.get(name, part), expression=f"the file's {name}") for name in names)
        )

    return rule(apply, facts(rownum_field="rownum? the row's number"))


def _csv_extras(transform: Transform, rows: Rows) -> Rows:
    return facts(filename_field="include_filename? the file's name", rownum_field="the row's number")(
        transform, rows
    )


def _xml_events(transform: Transform) -> Rows:
    """XML input stream gives a row for each event of the parser."""
    options = transform.options
    events = (
        *(
            "Filename",
            "RowNumber",
            "DataTypeNumeric",
            "DataTypeDescription",
            "XmlLocationLine",
            "XmlLocationColumn",
        ),
        *("XmlElementID", "XmlParentElementID", "XmlElementLevel", "XmlPath", "XmlParentPath", "XmlDataName"),
        "XmlDataValue",
    )
    fixed = tuple((f"{event}Field", f"include{event}Field") for event in events)
    if options.flag("sourceFromInput"):
        return Reads("XML", "sourceFieldName", is_file="never", fixed=fixed)(transform, transform.rows)
    # With an input, the option that names the file names a field.
    by_field = "filename" if transform.rows.candidates(options.text("filename")) else ""
    return Reads("XML", by_field, file="filename", fixed=fixed)(transform, transform.rows)


def _file_metadata(transform: Transform) -> Rows:
    options = transform.options
    names = (
        "charset delimiter enclosure field_count skip_header_lines skip_footer_lines header_line_present "
        "name type length precision mask decimal_symbol grouping_symbol"
    )
    choosing = transform.origins(
        [options.text("fileNameField")] * options.flag("filenameInField"), Flow.CONDITIONAL
    )
    return appended(
        transform.rows, (Field(name, choosing, expression="the file's layout") for name in names.split())
    )


_NAME_AND_NUMBER = facts(include_field="include? the file's name", rownum_field="rownum? the row's number")
_ABOUT = {
    "shortFileFieldName": "the file's short name",
    "extensionFieldName": "the file's extension",
    "pathFieldName": "the file's folder",
    "sizeFieldName": "the file's size",
    "hiddenFieldName": "whether the file is hidden",
    "lastModificationTimeFieldName": "when the file was changed",
    "uriNameFieldName": "the file's URI",
    "rootUriNameFieldName": "the file's root URI",
}
_ABOUT_FILE = facts(**_ABOUT)
_TIKA_FACTS = (
    "include-filename include-row-number short-filename extension path hidden last-modification-time "
    "uri root-uri"
)
_ACCEPTING = Reads("CSV", "accept_field", "accept_filenames", keeps="passing_through_fields")
_IN_FIELD = Reads("JSON", "valueField", "IsInFields", "IsAFile readurl", path="path")

RULES: dict[str, Rule] = {
    **file_outputs.RULES,
    "CSVInput": rule(Reads("CSV", "filename_field", file="filename", keeps=False), _csv_extras),
    **dict.fromkeys(
        ("TextFileInput2", "TextFileInput"),
        rule(
            _ACCEPTING,
            facts(
                error_count_field="error_ignored? the number of errors",
                error_fields_field="error_ignored? the fields in error",
                error_text_field="error_ignored? the errors",
            ),
            _NAME_AND_NUMBER,
            _ABOUT_FILE,
        ),
    ),
    "ExcelInput": rule(
        replace(_ACCEPTING, kind="EXCEL", keeps=False),
        facts(
            filefield="the file's name",
            sheetfield="the sheet's name",
            sheetrownumfield="the row's number in its sheet",
            rownumfield="the row's number",
        ),
        _ABOUT_FILE,
    ),
    **dict.fromkeys(("JsonInput", "JsonNormalizeInput"), rule(_IN_FIELD, _NAME_AND_NUMBER, _ABOUT_FILE)),
    "getXMLData": rule(
        replace(_IN_FIELD, kind="XML", field="XmlField", path="xpath"), _NAME_AND_NUMBER, _ABOUT_FILE
    ),
    "XMLInputStream": Rule(_xml_events),
    "YamlInput": rule(replace(_IN_FIELD, kind="YAML", field="YamlField"), _NAME_AND_NUMBER),
    "PropertyInput": rule(
        Reads("PROPERTIES", "filename_Field", "filefield", path="column"),
        _NAME_AND_NUMBER,
        facts(ini_section_field="ini_section? the section's name"),
        _ABOUT_FILE,
    ),
    "LoadFileInput": rule(
        Reads("FILE", "DynamicFilenameField", "IsInFields", path="element_type"),
        _NAME_AND_NUMBER,
        facts(**{name: words for name, words in _ABOUT.items() if name != "sizeFieldName"}),
    ),
    "ParquetFileInput": rule(
        Reads("PARQUET", "filename_field", name="target_field|source_field", path="source_field")
    ),
    "AvroFileInput": rule(Reads("AVRO", "data_filename_field", fixed=(("output_field", ""),))),
    "SASInput": rule(Reads("SAS", "accept_field", each="field", name="rename|name", path="name")),
    "CubeInput": rule(Reads("CUBE")),
    "VCardInput": rule(
        replace(_ACCEPTING, kind="VCARD", each="field", name="hop_field", path="property"),
        facts(filename_field="include_filename? the file's name"),
    ),
    "Tika": rule(
        Reads("FILE", "dynamic-filename-field", "file-in-field", fixed=(("content-field", ""),)),
        facts(**{"file-size-field": "the file's size", "metadata-field": "the file's metadata"}),
        facts(**{f"{name}-field": "about the file" for name in _TIKA_FACTS.split()}),
    ),
    "BeamInput": rule(Reads("CSV", file="input_location", each="file-definition")),
    "SparkFileInput": rule(Reads("FILE", file="file_path")),
    "GetFileNames": _lists(
        "filename short_filename path type exists ishidden isreadable iswriteable lastmodifiedtime "
        "size extension uri rooturi",
        "filefield",
        "filename_Field",
    ),
    "GetSubFolders": _lists(
        "folderName short_folderName path ishidden isreadable iswriteable lastmodifiedtime "
        "uri rooturi childrens",
        "foldername_dynamic",
        "foldername_field",
    ),
    "GetFilesRowsCount": rule(
        Reads(
            "FILE",
            "filename_Field",
            "filefield",
            fixed=(("rows_count_fieldname", ""), ("files_count_fieldname", "files_count")),
        )
    ),
    "FileExists": rule(
        Adds("resultfieldname", "whether the file {0} exists", sources=("filenamefield",)),
        Adds(
            "filetypefieldname",
            "the type of the file {0}",
            sources=("filenamefield",),
            when="includefiletype",
        ),
    ),
    "FileLocked": rule(Adds("resultfieldname", "whether the file {0} is locked", sources=("filenamefield",))),
    "FileMetadataPlugin": Rule(_file_metadata),
}
