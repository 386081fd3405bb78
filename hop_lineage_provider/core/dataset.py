"""A table, view, feed or file, and its columns."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from hop_lineage_provider.core.names import Layer, NodeKey


class Column(NamedTuple):
    name: str
    type: str | None = None
    #: How the load fills it: a SQL expression, or a rule in words.
    expression: str | None = None
    #: On a fact's key column, the name under which it uses the dimension.
    role: str | None = None
    #: Length and precision, where the model states them: `50` or `9,2`.
    size: str | None = None


@dataclass(frozen=True, slots=True)
class Location:
    """Where the rows are. It never holds a credential."""

    kind: str
    connection_name: str | None = None
    schema_name: str | None = None
    table_name: str | None = None
    folder: str | None = None
    include_file_mask: str | None = None
    exclude_file_mask: str | None = None
    include_subfolders: bool | None = None
    catalog_uri: str | None = None
    warehouse: str | None = None
    iceberg_namespace: str | None = None
    iceberg_table_name: str | None = None
    branch: str | None = None
    snapshot_id: str | None = None
    uri: str | None = None
    catalog_key: str | None = None
    catalog_connection: str | None = None
    #: What Hop calls the dataset, when it goes by another name here.
    hop_namespace: str | None = None
    hop_name: str | None = None


class Elsewhere(NamedTuple):
    """The model that loads a table, when that model is not among those exported."""

    layer: Layer
    model_file: str
    table_type: str


class MarkSource(StrEnum):
    """Why a column has a mark. The values are the `source` of its tag in an event."""

    POLICY = "HOP_LINEAGE_POLICY"
    MASKING_PATTERN = "HOP_MASKING_PATTERN"
    #: A marked value flows into it.
    FLOW = "HOP_LINEAGE"


class Mark(NamedTuple):
    """Says that a column holds a kind of data, such as email addresses."""

    column: str
    name: str
    #: False for a hashed or masked value.
    clear: bool
    source: MarkSource

    @property
    def form(self) -> str:
        return "clear" if self.clear else "masked"


@dataclass(frozen=True, slots=True)
class Dataset:
    key: NodeKey
    columns: tuple[Column, ...] = ()
    location: Location | None = None
    #: Other identities of the same data (OpenLineage's `symlinks`).
    symlinks: tuple[NodeKey, ...] = ()
    elsewhere: Elsewhere | None = None
    marks: tuple[Mark, ...] = ()
    #: Those of its record in Hop's catalog.
    tags: tuple[str, ...] = ()
