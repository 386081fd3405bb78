"""A source model (`.hsm`): the tables, queries and JSON columns behind feeds."""

from typing import Annotated

from hop_lineage_provider.hop.model import Model, ModelTable
from hop_lineage_provider.hop.xml_object import Tag, XmlObject


class SourceColumn(XmlObject):
    name: str = ""
    hop_type: str | None = None


class SourceTable(ModelTable):
    physical_type: str = "DATABASE"
    database_name: str | None = None
    schema_name: str | None = None
    catalog_source_name: str | None = None
    columns: Annotated[tuple[SourceColumn, ...], Tag("columns/column")] = ()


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


class SourceQuery(XmlObject):
    name: str = ""
    description: str | None = None
    generation_mode: str = "AUTO"
    driving_table_name: str | None = None
    joins: Annotated[tuple[Join, ...], Tag("joins/join")] = ()
    columns: Annotated[tuple[QueryColumn, ...], Tag("columns/column")] = ()
    where_clause: str | None = None
    free_sql: str | None = None
    published_catalog_name: str | None = None


class JsonField(XmlObject):
    name: str = ""
    path: str | None = None
    pass_through: bool = False
    parent_field_name: str | None = None
    hop_type: str | None = None


class JsonSource(XmlObject):
    name: str = ""
    description: str | None = None
    parent_source_kind: str = "TABLE"
    parent_source_name: str = ""
    json_field_name: str = ""
    fields: Annotated[tuple[JsonField, ...], Tag("fields/field")] = ()
    published_catalog_name: str | None = None


class PipelineSource(XmlObject):
    name: str = ""
    pipeline_filename: str | None = None
    catalog_source_name: str | None = None
    columns: Annotated[tuple[SourceColumn, ...], Tag("columns/column")] = ()


class SourceModel(Model):
    tables: Annotated[tuple[SourceTable, ...], Tag("tables/table")] = ()
    relationships: Annotated[tuple[Relationship, ...], Tag("relationships/relationship")] = ()
    queries: Annotated[tuple[SourceQuery, ...], Tag("queries/query")] = ()
    json_sources: Annotated[tuple[JsonSource, ...], Tag("json-sources/json-source")] = ()
    pipeline_sources: Annotated[tuple[PipelineSource, ...], Tag("pipeline-sources/pipeline-source")] = ()
