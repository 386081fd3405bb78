"""A job: where it is defined, what it reads and writes, and how the columns flow."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.warning import LineageWarning


class Flow(StrEnum):
    """OpenLineage's subtypes of a column edge. The first three are DIRECT: the value itself flows."""

    IDENTITY = "IDENTITY"
    TRANSFORMATION = "TRANSFORMATION"
    AGGREGATION = "AGGREGATION"
    JOIN = "JOIN"
    FILTER = "FILTER"
    GROUP_BY = "GROUP_BY"
    SORT = "SORT"
    WINDOW = "WINDOW"
    CONDITIONAL = "CONDITIONAL"

    @property
    def direct(self) -> bool:
        return self in _DIRECT


_DIRECT = frozenset({Flow.IDENTITY, Flow.TRANSFORMATION, Flow.AGGREGATION})


class ColumnRef(NamedTuple):
    dataset: NodeKey
    column: str


class ColumnEdge(NamedTuple):
    source: ColumnRef
    target_dataset: NodeKey
    #: None when the source decides which rows there are (a join or filter), and so bears on every column.
    target_column: str | None
    flow: Flow
    expression: str | None = None
    #: The value cannot be read back, as with a hash.
    masking: bool = False
    #: In a pipeline, the transforms that read, change and write the value, in the order of its way.
    transforms: tuple[str, ...] = ()

    def renamed(self, names: Mapping[NodeKey, NodeKey]) -> "ColumnEdge":
        return self._replace(
            source=ColumnRef(names.get(self.source.dataset, self.source.dataset), self.source.column),
            target_dataset=names.get(self.target_dataset, self.target_dataset),
        )


@dataclass(frozen=True, slots=True)
class HopIdentity:
    """The model table behind a job (the `hop_export` facet)."""

    layer: Layer
    model_name: str
    logical_name: str
    physical_table_name: str | None = None
    table_type: str | None = None
    model_filename: str | None = None
    project_key: str | None = None
    resource_group: str | None = None
    catalog_connection: str | None = None
    target_database: str | None = None
    integration_mode: str | None = None
    export_run_id: str | None = None


class JobKind(StrEnum):
    MODEL_TABLE = "MODEL_TABLE"
    #: A feed that a source model builds.
    FEED = "FEED"
    PIPELINE = "PIPELINE"
    WORKFLOW_ACTION = "WORKFLOW_ACTION"
    #: Another producer's job.
    FOREIGN = "FOREIGN"


class JobOrigin(NamedTuple):
    """Where a job is defined: the file, and the name of the table, pipeline or action in it."""

    kind: JobKind = JobKind.FOREIGN
    file: str | None = None
    name: str | None = None


class RunBy(NamedTuple):
    """A workflow's action or a pipeline's transform that runs a job, directly or through other files."""

    #: Its path in the project.
    file: str
    action: str


class Alias(NamedTuple):
    """Another name for a table: a dimension alias or a linked table."""

    layer: Layer
    model_name: str
    logical_name: str


class Query(NamedTuple):
    text: str
    dialect: str | None = None
    #: For a business table: VIEW or TABLE.
    materialization: str | None = None


class LoadSetting(NamedTuple):
    """A setting that the rows already loaded depend on, although it moves no column."""

    #: `keys`, `keyFields`, `history`, `changeDetection`, `sourceColumns`, or Hop's key of a hash setting.
    name: str
    value: str
    #: The feed, column or source table that it is for. For hashing, the configuration that holds it.
    scope: str = ""


class ExportedLoad(NamedTuple):
    """A load time stamped on an event (the `hop_ops` facet)."""

    duration_ms: int | None = None
    last_success_at: str | None = None
    load_run_id: str | None = None
    pipeline_name: str | None = None


@dataclass(frozen=True, slots=True)
class Job:
    key: NodeKey
    inputs: tuple[Dataset, ...] = ()
    outputs: tuple[Dataset, ...] = ()
    column_edges: tuple[ColumnEdge, ...] = ()
    identity: HopIdentity | None = None
    aliases: tuple[Alias, ...] = ()
    query: Query | None = None
    description: str | None = None
    #: Doubts about this job's own lineage. They travel in its event, so every backend can repeat them.
    warnings: tuple[LineageWarning, ...] = ()
    #: False when the source says nothing about columns, so that no edges does not mean no flow.
    traces_columns: bool = True
    exported_at: datetime | None = None
    exported_load: ExportedLoad | None = None
    #: Columns that the load names although no edge starts at them, as when SQL selects one that is not
    #: stored. The load fails without them.
    referenced_columns: tuple[ColumnRef, ...] = ()
    #: Nearest first.
    run_by: tuple[RunBy, ...] = ()
    #: For a job with an `identity`, this is filled in from that.
    origin: JobOrigin = JobOrigin()  # noqa: RUF009 - immutable
    #: None for another producer's job. For a job with an `identity`, this too is filled in from that.
    project_key: str | None = None
    load_settings: tuple[LoadSetting, ...] = ()

    def __post_init__(self) -> None:
        if own := self.identity:
            kind = JobKind.FEED if own.layer is Layer.SOURCE else JobKind.MODEL_TABLE
            object.__setattr__(self, "origin", JobOrigin(kind, own.model_filename, own.logical_name))
            object.__setattr__(self, "project_key", own.project_key)

    @property
    def is_pipeline(self) -> bool:
        """A hand-written pipeline, or a workflow's action."""
        return self.origin.kind in (JobKind.PIPELINE, JobKind.WORKFLOW_ACTION)

    @property
    def foreign(self) -> bool:
        return self.origin.kind is JobKind.FOREIGN

    @property
    def untraced_outputs(self) -> list[NodeKey]:
        """The outputs of which the job does not say which input columns they come from."""
        if not self.inputs or (self.traces_columns and not (self.foreign and len(self.outputs) > 1)):
            return []
        traced = {edge.target_dataset for edge in self.column_edges if self.traces_columns}
        return [one.key for one in self.outputs if one.key not in traced]

    @property
    def layer(self) -> Layer | None:
        """None for a job that belongs to no layer of the warehouse."""
        if self.identity:
            return self.identity.layer
        return None if self.origin.kind is JobKind.FOREIGN else Layer.PIPELINE
