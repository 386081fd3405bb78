"""The file catalog, which says where each feed's rows are and which fields it has."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from pydantic import field_validator, model_validator

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.files import AnyPath, read_json_object
from hop_lineage_provider.hop.json_object import Flag, JsonObject
from hop_lineage_provider.hop.project.paths import as_on_disk

#: Where a feed's rows are stored, and what a source model builds.
STORED_KINDS = ("DATABASE", "CSV", "PARQUET", "ICEBERG")
BUILT_KINDS = ("COMPOSITE", "JSON", "MASKING", "PIPELINE")

_HOP_TYPES = {
    "1": "Number",
    "2": "String",
    "3": "Date",
    "4": "Boolean",
    "5": "Integer",
    "6": "BigNumber",
    "8": "Binary",
    "9": "Timestamp",
}


def type_name(hop_type: str | None) -> str | None:
    """Hop writes a type as its number in most files and as its name in some."""
    number = (hop_type or "").removesuffix(".0")
    return _HOP_TYPES.get(number) or (hop_type if hop_type and hop_type.isalpha() else None)


class RecordField(JsonObject):
    name: str = ""
    hop_type: str | None = None
    #: The real column behind a renamed field.
    source_stream_name: str | None = None
    #: Its `hopType` is there, but neither a whole number nor a name.
    odd_type: bool = False

    @model_validator(mode="before")
    @classmethod
    def _note_odd_type(cls, data: Any) -> Any:
        stated = data.get("hopType", 0) if isinstance(data, dict) else 0
        return {**data, "odd_type": True} if stated is None or not str(stated).isalnum() else data


class FeedSettings(JsonObject):
    source_type: str = ""
    fields: tuple[RecordField, ...] = ()
    group: str | None = None
    source_indicator_field: str | None = None
    composite_source_model_filename: str | None = None
    composite_source_query_name: str | None = None
    json_source_model_filename: str | None = None
    json_source_name: str | None = None
    masking_source_model_filename: str | None = None
    masking_source_name: str | None = None
    pipeline_filename: str | None = None
    pipeline_transform_name: str | None = None
    pipeline_source_model_filename: str | None = None
    pipeline_source_name: str | None = None

    @property
    def built_by(self) -> tuple[str | None, str | None]:
        """The source model's path, and the name in it of what builds the feed."""
        return {
            "COMPOSITE": (self.composite_source_model_filename, self.composite_source_query_name),
            "JSON": (self.json_source_model_filename, self.json_source_name),
            "MASKING": (self.masking_source_model_filename, self.masking_source_name),
            "PIPELINE": (self.pipeline_source_model_filename, self.pipeline_source_name),
        }.get(self.source_type.upper(), (None, None))


class PhysicalTable(JsonObject):
    database_meta_name: str | None = None
    schema_name: str | None = None
    table_name: str | None = None
    fields: tuple[RecordField, ...] = ()


class PhysicalFile(JsonObject):
    folder: str | None = None
    include_file_mask: str | None = None
    exclude_file_mask: str | None = None
    include_subfolders: Flag = False


class IcebergTable(JsonObject):
    """The record also holds S3 keys, which are never read."""

    catalog_uri: str | None = None
    warehouse: str | None = None
    namespace: str | None = None
    table_name: str | None = None
    branch: str | None = None
    snapshot_id: str | None = None


class RecordOrigin(JsonObject):
    model_filename: str | None = None
    model_element_name: str | None = None


class Record(JsonObject):
    namespace: str
    name: str
    type: str = "UNKNOWN"
    description: str | None = None
    origin: RecordOrigin | None = None
    dv_source: FeedSettings | None = None
    physical_table: PhysicalTable | None = None
    physical_file: PhysicalFile | None = None
    physical_iceberg_table: IcebergTable | None = None
    tags: tuple[str, ...] = ()

    @field_validator("tags", mode="before")
    @classmethod
    def _only_texts(cls, tags: object) -> list[str]:
        """Lineage does not depend on tags, so odd ones must not make the record unreadable."""
        listed = tags if isinstance(tags, list) else ()
        return list(dict.fromkeys(tag for tag in listed if isinstance(tag, str) and tag))

    @property
    def kind(self) -> str:
        """Empty for a record that is no feed, or is older than the kinds."""
        return self.dv_source.source_type.upper() if self.dv_source else ""

    @property
    def fields(self) -> list[RecordField]:
        listed = (self.dv_source and self.dv_source.fields) or (
            self.physical_table and self.physical_table.fields
        )
        return [field for field in listed or () if field.name]


class RecordSummary(NamedTuple):
    """What is asked of every record, and so is worth keeping between processes."""

    #: Of a record that is a database table. It may have variables.
    table: str | None
    tags: tuple[str, ...]

    @classmethod
    def of(cls, record: Record) -> "RecordSummary":
        stored = record.physical_table
        return cls(stored.table_name or record.name if stored else None, record.tags)


def read_summary(file: AnyPath) -> RecordSummary:
    return RecordSummary.of(_read_record(file, file.parent.name, file.stem))


def _read_record(file: AnyPath, namespace: str, name: str) -> Record:
    return Record.from_json({**read_json_object(file), "namespace": namespace, "name": name}, file)


class Catalog:
    """
    :param summaries: Those known so far, by their files' paths in the project.
    :param prefix: How those paths start.
    """

    def __init__(
        self,
        name: str,
        folder: AnyPath,
        before_reading: Callable[[AnyPath, str], object],
        summaries: dict[str, RecordSummary | None],
        prefix: str,
    ) -> None:
        self._before_reading = before_reading
        self._summaries = summaries
        self._prefix = prefix
        self._by_table: dict[str, dict[str, list[str]]] = {}
        self.name = name
        self.folder = folder
        # The disk is asked once.
        self.folder_of = cache(self._folder_of)
        self.has = cache(lambda namespace: self.folder_of(namespace).is_dir())
        self.file_on_disk = cache(self._file_on_disk)
        self.record = cache(self._read)
        self._names = cache(self._listed)

    def file_of(self, namespace: str, name: str) -> AnyPath:
        return self.folder_of(namespace) / _file_name(name)

    def summary(self, namespace: str, name: str) -> RecordSummary | None:
        file = f"{self._prefix}{_folder_name(namespace)}/{_file_name(name)}"
        if file not in self._summaries:
            record = self.record(namespace, name)
            self._summaries[file] = RecordSummary.of(record) if record else None
        return self._summaries[file]

    def records(self, namespace: str) -> list[Record]:
        """Those that can be read."""
        readable = (name for name, one in self._outcomes(namespace) if isinstance(one, RecordSummary))
        return [record for name in readable if (record := self.record(namespace, name))]

    def errors_in(self, namespace: str) -> list[FileError]:
        return [one for _, one in self._outcomes(namespace) if isinstance(one, FileError)]

    def names_by_table(self, namespace: str, expand: Callable[[str], str]) -> dict[str, list[str]]:
        """The records that are database tables, by the table's lower-case name."""
        if namespace not in self._by_table:
            found: dict[str, list[str]] = {}
            for name, one in self._outcomes(namespace):
                if isinstance(one, RecordSummary) and one.table is not None:
                    found.setdefault(expand(one.table).strip().lower(), []).append(name)
            self._by_table[namespace] = found
        return self._by_table[namespace]

    def _folder_of(self, namespace: str) -> AnyPath:
        folder = self.folder / _folder_name(namespace)
        self._before_reading(folder, ".json")
        return folder

    def _file_on_disk(self, namespace: str, name: str) -> AnyPath:
        file = self.file_of(namespace, name)
        return as_on_disk(file) if self.has(namespace) else file

    def _listed(self, namespace: str) -> list[str]:
        files = self.folder_of(namespace).glob("*.json")
        return sorted(file.stem for file in files if not file.name.startswith("."))

    def _outcomes(self, namespace: str) -> Iterator[tuple[str, RecordSummary | FileError | None]]:
        for name in self._names(namespace):
            try:
                yield name, self.summary(namespace, name)
            except FileError as error:
                yield name, error

    def _read(self, namespace: str, name: str) -> Record | None:
        if not (self.has(namespace) and (file := self.file_on_disk(namespace, name)).is_file()):
            return None
        return _read_record(file, namespace, name)


def _folder_name(namespace: str) -> str:
    return namespace.replace("..", "_").strip("/")


def _file_name(name: str) -> str:
    return f"{name}.json".replace("..", "_").lstrip("/")
