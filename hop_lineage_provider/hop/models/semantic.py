"""A semantic model (`.hsl`)."""

from collections.abc import Callable
from typing import Annotated

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.hop.xml_object import Tag, XmlObject, XmlSource, read_xml, tag_of

_ROOT = "semantic-model"


class Attribute(XmlObject):
    name: str = ""
    physical_column: str | None = None
    header: str | None = None


class Measure(Attribute):
    aggregation: str = ""


class Binding(XmlObject):
    kind: str = "HDM"
    model_filename: Annotated[str | None, Tag("modelFilename", raw=True)] = None
    #: In a dimensional model, the logical name or an alias.
    table_name: str | None = None
    physical_table_name: str | None = None
    database_meta_name: str | None = None
    schema_name: str = ""
    catalog_record_key: str | None = None


class EntityDefinition(XmlObject):
    name: str = ""
    role: str = "DIMENSION"
    binding: Binding = Binding()
    attributes: Annotated[tuple[Attribute, ...], Tag("attributes/attribute")] = ()
    measures: Annotated[tuple[Measure, ...], Tag("measures/measure")] = ()


class RelationshipDefinition(XmlObject):
    from_entity: str = ""
    from_field: str = ""
    to_entity: str = ""
    to_field: str = ""


class SelectedField(XmlObject):
    entity_name: str | None = None
    field_name: str = ""
    header: str | None = None
    aggregation: str = ""


class SelectionDefinition(XmlObject):
    name: str = ""
    entity_name: str | None = None
    groups: Annotated[tuple[SelectedField, ...], Tag("groups/group")] = ()
    rows: Annotated[tuple[SelectedField, ...], Tag("rows/row")] = ()
    columns: Annotated[tuple[SelectedField, ...], Tag("columns/column")] = ()
    measures: Annotated[tuple[SelectedField, ...], Tag("measures/measure")] = ()


class SemanticFile(XmlObject):
    name: str = ""
    dimensional_model_filename: Annotated[str | None, Tag("dimensionalModelFilename", raw=True)] = None
    target_database: str | None = None
    entities: Annotated[tuple[EntityDefinition, ...], Tag("entities/entity")] = ()
    relationships: Annotated[tuple[RelationshipDefinition, ...], Tag("relationships/relationship")] = ()
    selections: Annotated[tuple[SelectionDefinition, ...], Tag("selections/selection")] = ()


def read_semantic_file(path: AnyPath, expand: Callable[[str], str]) -> SemanticFile:
    root = read_xml(path)
    if tag_of(root) != _ROOT:
        cause = f"it is no semantic model: its root is <{root.tag!s}>, not <{_ROOT}>"
        raise FileError("BAD_MODEL", path, cause, root.sourceline)
    return SemanticFile.from_element(root, XmlSource(path, expand))
