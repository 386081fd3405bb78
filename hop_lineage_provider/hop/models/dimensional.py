"""A dimensional model (`.hdm`)."""

from functools import cached_property
from typing import Annotated, Any, Self

from hop_lineage_provider.hop.models.common import Model, ModelTable
from hop_lineage_provider.hop.xml_object import Element, OneOf, Tag, XmlObject, XmlSource


class GeneratedField(XmlObject):
    name: str = ""
    hop_type: str | None = None


class DimensionAttribute(XmlObject):
    field_name: str = ""
    source_field_name: str | None = None
    previous_field_name: str | None = None
    scd_update_policy: Annotated[
        str | None, OneOf("TYPE1", "TYPE1_PUNCH_THROUGH", "TYPE2", "TYPE3_CURRENT", "TYPE3_PREVIOUS")
    ] = None

    @property
    def previous_name(self) -> str | None:
        """The column that keeps the value before, if there is one."""
        if self.scd_update_policy != "TYPE3_PREVIOUS":
            return None
        return self.previous_field_name or f"{self.field_name}_prev"


class DimensionKey(XmlObject):
    dimension_table_name: str = ""
    foreign_key_column: str | None = None


class DimensionRole(DimensionKey):
    role_name: str | None = None
    source_field_name: str | None = None
    truncate_to_date_key: bool = False
    skip_dimension_lookup: bool = False
    force_dimension_lookup: bool = False


class RangeRole(XmlObject):
    range_dimension_table_name: str = ""
    source_field_name: str = ""
    target_field_name: str | None = None


class JunkRole(XmlObject):
    junk_dimension_table_name: str = ""
    foreign_key_column: str | None = None


class LoadWindow(XmlObject):
    """The names by which staging SQL takes the bounds and the mode of a load."""

    from_variable: Annotated[str, Tag("load_from_variable", raw=True)] = "DM_LOAD_FROM"
    to_variable: Annotated[str, Tag("load_to_variable", raw=True)] = "DM_LOAD_TO"
    mode_variable: Annotated[str, Tag("load_mode_variable", raw=True)] = "DM_LOAD_MODE"
    from_parameter: Annotated[str, Tag("jdbc_from_parameter")] = "DmLoadFrom"
    to_parameter: Annotated[str, Tag("jdbc_to_parameter")] = "DmLoadTo"
    mode_parameter: Annotated[str, Tag("jdbc_mode_parameter")] = "DmLoadMode"

    @property
    def placeholders(self) -> list[str]:
        variables = (self.from_variable, self.to_variable, self.mode_variable)
        parameters = (self.from_parameter, self.to_parameter, self.mode_parameter)
        return [
            *(form % name.strip("${}") for name in variables for form in ("${%s}", "%%%%%s%%%%")),
            *(f"{{{name.strip('{}')}}}" for name in parameters),
        ]


class DimensionalTable(ModelTable):
    """Only the tags of its `source_type` count; the others are often left over from another mode."""

    source_type: str = "SQL"
    source_sql: str | None = None
    source_connection: str | None = None
    source_pipeline_file: str | None = None
    source_pipeline_transform: str = ""
    source_catalog_connection: str | None = None
    source_record_namespace: str | None = None
    source_record_name: str | None = None
    generated_fields: Annotated[tuple[GeneratedField, ...], Tag("dateGenerator/fields/field")] = ()
    source_fact_table_name: str | None = None
    load_window: Annotated[LoadWindow, Tag("load_strategy")] = LoadWindow.model_construct()
    #: Pairs of a field and the pattern that masks it for queries through a service. It is stored in clear.
    masking_patterns: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_element(cls, element: Element, source: XmlSource, **given: Any) -> Self:
        patterns = [
            (source.expand(field.findtext("fieldName", "").strip()), pattern)
            for field in element.iterfind("*/*[maskingPatternName]")
            if (pattern := field.findtext("maskingPatternName", "").strip())
        ]
        return super().from_element(element, source, masking_patterns=patterns, **given)

    @property
    def patterns_by_column(self) -> dict[str, str]:
        """By lower-case name. An attribute's pattern covers its previous value too."""
        patterns = {field.lower(): pattern for field, pattern in self.masking_patterns}
        for attribute in getattr(self, "attributes", ()):
            if attribute.previous_name and (pattern := patterns.get(attribute.field_name.lower())):
                patterns[attribute.previous_name.lower()] = pattern
        return patterns

    @property
    def integration_mode(self) -> str:
        return "DESIGN_ONLY" if self.source_type == "NONE" else "HOP_MANAGED"


class KeyedDimension(DimensionalTable):
    surrogate_key_field: str | None = None
    surrogate_key_strategy: Annotated[
        str | None,
        OneOf("NONE", "AUTO_INCREMENT", "USE_SOURCE_FIELD", "SEQUENCE", "TABLE_MAXIMUM", "COMPUTE_HASH_KEY"),
    ] = None
    surrogate_key_source_field: str | None = None


class Dimension(KeyedDimension):
    natural_keys: Annotated[tuple[str, ...], Tag("natural_keys/natural_key/fieldName")] = ()
    attributes: Annotated[tuple[DimensionAttribute, ...], Tag("attributes/attribute")] = ()
    scd_type: Annotated[str, OneOf("TYPE1", "TYPE2", "TYPE3", "HYBRID")] = "TYPE1"
    effective_date_source_field: str | None = None
    outriggers: Annotated[tuple[DimensionKey, ...], Tag("outriggers/outrigger")] = ()

    @property
    def versioned(self) -> bool:
        policies = {attribute.scd_update_policy for attribute in self.attributes} - {None}
        return policies != {"TYPE1"} if policies else self.scd_type in ("TYPE2", "TYPE3")

    @property
    def key_strategy(self) -> str:
        return self.surrogate_key_strategy or ("AUTO_INCREMENT" if self.versioned else "NONE")


class JunkDimension(KeyedDimension):
    key_fields: Annotated[tuple[str, ...], Tag("key_fields/key_field/fieldName")] = ()
    hash_code_strategy: str = "INTEGER_LEGACY"
    hash_code_field: str = "hashcode"
    use_surrogate_key_as_hash_code_field: bool = False
    load_from_fact_table: bool = False
    fact_table_name: str | None = None

    @property
    def staging_fact(self) -> str | None:
        """The fact whose staging rows fill this dimension, if that is how it is loaded."""
        if self.source_type == "FACT_TABLE" or self.load_from_fact_table:
            return self.source_fact_table_name or self.fact_table_name
        return None


class DimensionAlias(DimensionalTable):
    """Another name for a dimension, in this model or another. Nothing is loaded here."""

    referenced_dimension_name: str = ""
    referenced_model_filename: str | None = None


class RangeDimension(DimensionalTable):
    """Bands that label a fact's value. There is no such table."""


class Bridge(DimensionalTable):
    dimensions: Annotated[tuple[DimensionKey, ...], Tag("dimension_refs/dimension_ref")] = ()
    weight_field: str | None = None


class Fact(DimensionalTable):
    roles: Annotated[tuple[DimensionRole, ...], Tag("dimension_roles/dimension_role")] = ()
    measures: Annotated[tuple[str, ...], Tag("measures/measure/fieldName")] = ()
    degenerate_dimensions: Annotated[
        tuple[str, ...], Tag("degenerate_dimensions/degenerate_dimension/fieldName")
    ] = ()
    range_roles: Annotated[tuple[RangeRole, ...], Tag("range_dimension_roles/range_dimension_role")] = ()
    junk_roles: Annotated[tuple[JunkRole, ...], Tag("junk_dimension_roles/junk_dimension_role")] = ()
    dimension_lookup_date_field: str | None = None
    snapshot_date_field: str | None = None
    grain_keys: Annotated[tuple[str, ...], Tag("grain_keys/grain_key/fieldName")] = ()


class ConformedDimension(XmlObject):
    logical_name: str = ""
    dimension_table_name: str = ""


_TABLE_TYPES: dict[str, type[XmlObject]] = {
    "DIMENSION": Dimension,
    "DIMENSION_ALIAS": DimensionAlias,
    "JUNK_DIMENSION": JunkDimension,
    "RANGE_DIMENSION": RangeDimension,
    "BRIDGE": Bridge,
    "FACT": Fact,
    "FACTLESS_FACT": Fact,
    "PERIODIC_SNAPSHOT_FACT": Fact,
    "ACCUMULATING_SNAPSHOT_FACT": Fact,
    "AGGREGATE_FACT": Fact,
}


class DimensionalModel(Model):
    conformed: Annotated[tuple[ConformedDimension, ...], Tag("conformed_dimensions/conformed_dimension")] = ()
    tables: Annotated[tuple[DimensionalTable, ...], Tag("tables/table", _TABLE_TYPES)] = ()

    @cached_property
    def by_name(self) -> dict[str, DimensionalTable]:
        return {table.name: table for table in reversed(self.tables)}
