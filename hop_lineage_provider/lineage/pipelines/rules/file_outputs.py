"""Transforms that write files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.names import dataset_key
from hop_lineage_provider.hop.json_object import JsonObject
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.lineage.pipelines.context import Rule, Transform, appended, decided_by
from hop_lineage_provider.lineage.pipelines.file_names import Stamp, stamped_dataset
from hop_lineage_provider.lineage.pipelines.shapes import rule
from hop_lineage_provider.lineage.pipelines.storing import (
    Columns,
    checked,
    is_on,
    metadata,
    named_by_field,
    option,
    store,
    stored_as,
    warn_unnamed,
)
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Field, Rows

_DATE_PART = re.compile(r"'[^']*'|([A-Za-z])\1*|.", re.DOTALL)


class SchemaField(JsonObject):
    name: str = ""
    hop_type: str | None = None


class Schema(JsonObject):
    """A static schema definition, or Beam's file definition."""

    field_definitions: tuple[SchemaField, ...] = ()


def file_in_field(transform: Transform, field: str, kind: str) -> Relation:
    key = dataset_key("file", named_by_field(transform, "file", field))
    return transform.context.datasets.other(key, Location(kind))


def _dated(java_format: str) -> str:
    def part(match: re.Match[str]) -> str:
        if not match[1]:
            return re.escape(match[0].strip("'"))
        if match[1] not in "yYMdHhmsS" or match[0].startswith("MMM"):
            return r"\w+"
        return rf"\d{{{len(match[0])}}}" if len(match[0]) > 1 else r"\d+"

    return _DATE_PART.sub(part, java_format)


def _stamps(options: Options) -> Iterator[Stamp]:
    """What most writers can add to the name, in Hop's order."""

    def on(*tags: str) -> bool:
        return options.flag(*(f"file/{tag}" for tag in tags), *tags)

    own_format = options.text("file/date_time_format", "date_time_format")
    if on("SpecifyFormat", "specify_format") and own_format:
        yield Stamp("{date}", _dated(own_format))
    else:
        if on("add_date", "dateInFilename"):
            yield Stamp("_{date}", r"_\d{8}")
        if on("add_time", "timeInFilename"):
            yield Stamp("_{time}", r"_\d{6}")
    if on("split", "transformNrInFilename"):
        yield Stamp("_{copy}", r"_\d+")
    if on("haspartno", "partNrInFilename"):
        yield Stamp("_{partition}", r"_\w+")
    if option(options, "file/splitevery|file/split_output_after").strip("0"):
        yield Stamp("_{part}", r"_\d+")


def _parquet_stamps(options: Options) -> Iterator[Stamp]:
    own_format = _dated(options.text("filename_datetime_format") or "yyyyMMdd-HHmmss")
    masks = {
        "date": r"-\d{8}",
        "time": r"-\d{6}",
        "datetime": f"-{own_format}",
        "copy": r"-\d{2}",
        "split": r"-\d{4}",
    }
    return (
        Stamp(f"-{{{tag}}}", mask) for tag, mask in masks.items() if options.flag(f"filename_include_{tag}")
    )


@dataclass(frozen=True)
class Writes:
    """Writes a file, and passes its input on."""

    kind: str
    columns: Columns = Columns("fields/field")  # noqa: RUF009
    path: str = "file/name"
    extension: str = "file/extention|file/extension"
    #: The option that takes the file's name from a field, and the one that names that field.
    in_field: tuple[str, str] = ("fileNameInField", "fileNameField")

    def __call__(self, transform: Transform, rows: Rows) -> Rows:
        options, written = transform.options, self.columns.of(transform)
        name = option(options, "schema_definition|schemaDefinition")
        if options.flag("ignore_fields") and (
            schema := metadata(transform, "schema-definition", Schema, name)
        ):
            written = Rows(tuple(stored_as(transform, "", one.name) for one in schema.field_definitions))
        self.write(transform, written)
        return rows

    def write(self, transform: Transform, rows: Rows) -> None:
        options = transform.options
        if options.flag("file/servlet_output"):
            return
        if (
            field := option(options, self.in_field[1])
            if is_on(options, self.in_field[0]) or not self.path
            else ""
        ):
            store(
                transform,
                file_in_field(transform, field, self.kind),
                rows,
                transform.origins([field], Flow.FILTER),
            )
        elif path := option(options, self.path):
            stamps = [*(_parquet_stamps if self.kind == "PARQUET" else _stamps)(options)]
            stamp = Stamp("".join(one.shown for one in stamps), "".join(one.mask for one in stamps))
            store(transform, _file(transform, path, stamp, self._ending(options), self.kind), rows)
        else:
            warn_unnamed(transform, "file")

    def _ending(self, options: Options) -> str:
        extension = option(options, self.extension)
        ending = f".{extension}" if extension else ""
        if self.kind == "PARQUET":
            codec = options.text("compression_codec").lower().replace("gzip", "gz").replace("brotli", "br")
            packed, ending = "" if codec in ("", "uncompressed") else f".{codec}", ending or ".parquet"
            return (
                packed + ending if options.flag("filename_compression_before_extension") else ending + packed
            )
        compression = "zip" if options.flag("file/zipped") else options.text("compression").lower()
        return {"zip": ".zip", "gzip": f"{ending}.gz"}.get(compression, ending)


def _file(transform: Transform, stem: str, stamp: Stamp, ending: str, kind: str) -> Relation:
    datasets = transform.context.datasets
    key, location = stamped_dataset(as_text(datasets.project.home), stem, stamp, ending, kind)
    checked(transform, f"{key.namespace.removeprefix('file')} {key.name}".strip())
    return datasets.other(key, location)


def _destinations(transform: Transform, default: str) -> tuple[bool, bool]:
    """Whether a document goes to a file, and whether to a field."""
    operation = (transform.options.text("operation_type") or default).lower().replace("_", "")
    return operation != "outputvalue", operation != "writetofile"


def _document(name: str, parts: Rows, kind: str) -> Field:
    origins = (origin for one in parts.fields for origin in one.origins_as(Flow.TRANSFORMATION))
    names = ", ".join(one.name for one in parts.fields)
    return Field(name, tuple(dict.fromkeys(origins)), "String", f"{kind} of {names}")


@dataclass(frozen=True)
class Builds:
    """Builds a document from fields, for a file, for a new field or for both."""

    file: Writes
    #: The option that names the new field.
    field: str

    def __call__(self, transform: Transform, rows: Rows) -> Rows:
        to_file, to_field = _destinations(transform, "writetofile")
        parts = self.file.columns.of(transform)
        if to_file:
            self.file.write(transform, parts)
        name = option(transform.options, self.field) if to_field else ""
        return appended(rows, [_document(name, parts, self.file.kind)])


_JSON = Writes(
    "JSON", Columns("fields/field", "element", or_all=False), "file/name|fileName", "file/extention|extension"
)


def _enhanced_json(transform: Transform) -> Rows:
    options = transform.options
    to_file, to_field = _destinations(transform, "writetofile")
    parts = _JSON.columns.of(transform)
    keys = Columns("key_fields/key_field", "key_field_element", "key_field_name", or_all=False).of(transform)
    names = options.texts("key_fields/key_field/key_field_name")
    grouping = transform.origins(names, Flow.GROUP_BY)
    if to_file:
        _JSON.write(transform, decided_by(appended(keys, parts.fields), grouping))
    if not to_field:
        return transform.rows
    document = _document(options.text("outputValue"), parts, "JSON")
    size = Field(
        options.text("additional_fields/json_size_field", "json_size_field"),
        document.origins,
        "Integer",
        "its size",
    )
    rows = Rows(tuple(map(transform.field, names)), transform.rows.row_origins)
    return decided_by(appended(rows, (document, size)), grouping)


def _advanced_xml(transform: Transform) -> Rows:
    options, rows = transform.options, transform.rows
    to_file, to_field = _destinations(transform, "writetofile")
    fields, nodes = [], options.each("tree")
    while nodes:
        node = nodes.pop()
        nodes += reversed(node.each("children/node"))
        if field := node.text("mapped_field"):
            fields.append(stored_as(transform, node.text("name"), field))
    parts = Rows(tuple(fields))
    if to_file:
        Writes("XML").write(transform, parts)
    if not to_field or not (name := options.text("output_xml_field")):
        return rows
    if not options.flag("include_input_fields_in_output", default=True):
        rows = Rows(row_origins=rows.row_origins)
    return appended(rows, [_document(name, parts, "XML")])


def _avro(transform: Transform) -> Rows:
    options = transform.options
    listed = Columns("fields/field", "avroname", or_all=False).of(transform)
    parts = Rows(tuple(one._replace(name=one.name.removeprefix("$.")) for one in listed.fields))
    if options.text("output_type").lower().endswith("field"):
        return appended(transform.rows, [_document(options.text("output_field_name"), parts, "Avro")])
    Writes("AVRO", path="filename").write(transform, parts)
    return transform.rows


def _properties(transform: Transform) -> Rows:
    fields = (
        stored_as(transform, column, transform.options.text(f"{column}field")) for column in ("key", "value")
    )
    Writes("PROPERTIES").write(transform, Rows(tuple(fields)))
    return transform.rows


def _parts_in_folder(folder: str, prefix: str = "", suffix: str = "") -> Rule:
    """Beam and Spark write numbered parts."""

    def apply(transform: Transform) -> Rows:
        options = transform.options
        stem = f"{option(options, folder)}/{option(options, prefix)}"
        if stem.startswith("/") and not option(options, folder):
            warn_unnamed(transform, "folder")
        else:
            file = _file(transform, stem, Stamp("{part}", r"\w+"), option(options, suffix), "FILE")
            store(transform, file, transform.rows)
        return transform.rows

    return Rule(apply)


def _copies_files(source: str, target: str) -> Rule:
    """Copies, moves or packs whole files, which the rows name."""

    def apply(transform: Transform) -> Rows:
        options = transform.options
        if (
            not options.flag("simulate") and options.text("operation_type") != "delete"
        ) or transform.type == "ZipFile":
            fields = [name for name in (option(options, source), option(options, target)) if name]
            transform.origins(fields, Flow.FILTER)
            cause = (
                f"it copies files that are named by {' and '.join(fields) or 'fields'}, which is not followed"
            )
            transform.warn("NAME_AT_RUN_TIME", cause)
        return transform.rows

    return Rule(apply)


RULES: dict[str, Rule] = {
    "TextFileOutput": rule(Writes("CSV")),
    "TypeExitExcelWriterTransform": rule(
        Writes(
            "EXCEL",
            Columns("fields/field", "title"),
            in_field=("file/filename_in_field", "file/filename_field"),
        )
    ),
    "XMLOutput": rule(Writes("XML", Columns("fields/field", "element"))),
    "AdvancedXMLOutput": Rule(_advanced_xml),
    "JsonOutput": rule(Builds(_JSON, "outputValue")),
    "EnhancedJsonOutput": Rule(_enhanced_json),
    "VCardOutput": rule(
        Builds(
            Writes(
                "VCARD",
                Columns("field", "property", "hop_field"),
                in_field=("file_name_in_field", "file_name_field"),
            ),
            "output_field",
        )
    ),
    "ParquetFileOutput": rule(
        Writes(
            "PARQUET",
            Columns("fields/field", "target_field", "source_field"),
            "filename_base",
            "filename_ext",
        )
    ),
    "AvroOutput": Rule(_avro),
    "PropertyOutput": Rule(_properties),
    "CubeOutput": rule(Writes("CUBE", Columns())),
    "SQLFileOutput": rule(Writes("SQL", Columns())),
    "AccessOutput": rule(Writes("ACCESS", Columns(), "filename")),
    "BinaryFileOutput": rule(
        Writes("FILE", Columns(".", "", "binaryfield"), "", in_field=("", "filenamefield"))
    ),
    "BeamOutput": _parts_in_folder("output_location", "file_prefix", "file_suffix"),
    "SparkFileOutput": _parts_in_folder("file_path"),
    **dict.fromkeys(("ProcessFiles", "ZipFile"), _copies_files("sourcefilenamefield", "targetfilenamefield")),
    "ChangeFileEncoding": _copies_files("filenamefield", "targetfilenamefield"),
    "SFTPPut": _copies_files("sourceFileFieldName", "remoteDirectoryFieldName"),
}
