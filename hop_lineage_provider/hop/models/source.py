"""A source model (`.hsm`): what lies behind feeds, and the metadata objects that go with it."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from hop_lineage_provider.hop.json_object import JsonObject
from hop_lineage_provider.hop.models.common import Model, ModelTable
from hop_lineage_provider.hop.xml_object import OneOf, Tag, XmlObject


class SourceColumn(XmlObject):
    name: str = ""
    hop_type: str | None = None


class SourceTable(ModelTable):
    physical_type: str = "DATABASE"
    database_name: str | None = None
    schema_name: str | None = None
    catalog_source_name: str | None = None
    columns: Annotated[tuple[SourceColumn, ...], Tag("columns/column")] = ()


class BuiltSource(XmlObject):
    """Rows that the source model makes itself, and may publish as a feed."""

    #: The catalog's word for it.
    feed_kind: ClassVar[str]

    name: str = ""
    description: str | None = None
    published_catalog_name: str | None = None

    @property
    def feed_name(self) -> str:
        return self.published_catalog_name or self.name

    @property
    def outputs(self) -> list[SourceColumn]:
        """Empty where only its SQL can tell."""
        raise NotImplementedError


class ChildSource(BuiltSource):
    parent_source_kind: str = "TABLE"
    parent_source_name: str = ""
    fields: tuple[SourceColumn, ...] = ()

    @property
    def outputs(self) -> list[SourceColumn]:
        return list(self.fields)


class QueryColumn(XmlObject):
    table_name: str = ""
    column_name: str = ""
    alias: str | None = None


class Join(XmlObject):
    table_name: str = ""
    relationship_name: str | None = None
    left_columns: Annotated[tuple[str, ...], Tag("left_columns/left_column")] = ()
    right_columns: Annotated[tuple[str, ...], Tag("right_columns/right_column")] = ()


class Relationship(XmlObject):
    name: str = ""
    child_table_name: str = ""
    parent_table_name: str = ""
    child_columns: Annotated[tuple[str, ...], Tag("child_columns/child_column")] = ()
    parent_columns: Annotated[tuple[str, ...], Tag("parent_columns/parent_column")] = ()


class SourceQuery(BuiltSource):
    feed_kind = "COMPOSITE"

    generation_mode: Annotated[str, OneOf("AUTO", "SQL", "PIPELINE", "FREE_SQL")] = "AUTO"
    driving_table_name: str | None = None
    joins: Annotated[tuple[Join, ...], Tag("joins/join")] = ()
    columns: Annotated[tuple[QueryColumn, ...], Tag("columns/column")] = ()
    where_clause: str | None = None
    free_sql: str | None = None

    @property
    def outputs(self) -> list[SourceColumn]:
        columns = () if self.generation_mode == "FREE_SQL" else self.columns
        return [SourceColumn(name=one.alias or one.column_name) for one in columns]


class JsonField(SourceColumn):
    path: str | None = None
    pass_through: bool = False
    parent_field_name: str | None = None


class JsonSource(ChildSource):
    feed_kind = "JSON"

    json_field_name: str = ""
    fields: Annotated[tuple[JsonField, ...], Tag("fields/field")] = ()


class MaskedField(SourceColumn):
    pattern_name: str | None = None


class MaskingSource(ChildSource):
    feed_kind = "MASKING"

    fields: Annotated[tuple[MaskedField, ...], Tag("fields/field")] = ()


class PipelineSource(BuiltSource):
    feed_kind = "PIPELINE"

    published_catalog_name: Annotated[str | None, Tag("catalogSourceName")] = None
    pipeline_filename: str | None = None
    output_transform_name: str = ""
    columns: Annotated[tuple[SourceColumn, ...], Tag("columns/column")] = ()

    @property
    def outputs(self) -> list[SourceColumn]:
        return list(self.columns)


class SourceModel(Model):
    tables: Annotated[tuple[SourceTable, ...], Tag("tables/table")] = ()
    relationships: Annotated[tuple[Relationship, ...], Tag("relationships/relationship")] = ()
    queries: Annotated[tuple[SourceQuery, ...], Tag("queries/query")] = ()
    json_sources: Annotated[tuple[JsonSource, ...], Tag("json-sources/json-source")] = ()
    pipeline_sources: Annotated[tuple[PipelineSource, ...], Tag("pipeline-sources/pipeline-source")] = ()
    masking_sources: Annotated[tuple[MaskingSource, ...], Tag("masking-sources/masking-source")] = ()

    @property
    def built_sources(self) -> tuple[BuiltSource, ...]:
        return (*self.queries, *self.json_sources, *self.pipeline_sources, *self.masking_sources)

    @property
    def by_kind(self) -> Mapping[str, tuple[SourceTable | BuiltSource, ...]]:
        """By the word that `parentSourceKind` uses."""
        return {
            "TABLE": self.tables,
            "QUERY": self.queries,
            "JSON": self.json_sources,
            "PIPELINE": self.pipeline_sources,
            "MASKING": self.masking_sources,
        }


class MaskingPattern(JsonObject):
    """The file also holds a hash's secret, which is never read."""

    pii_classification: str | None = None


class ModelService(JsonObject):
    """Offers a model's objects as the tables of a schema, to a connection of type `HOPSOURCEMODEL`."""

    model_filename: str = ""
