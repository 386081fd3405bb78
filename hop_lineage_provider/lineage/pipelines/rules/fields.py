"""Transforms that pick, rename, convert, replace or calculate fields."""

import re
from dataclasses import replace

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.json_object import JsonObject
from hop_lineage_provider.lineage.pipelines.context import (
    Transform,
    appended,
    overwritten,
    renamed,
    uniquely_named,
    without,
)
from hop_lineage_provider.lineage.pipelines.shapes import Adds, rule, stated_type
from hop_lineage_provider.lineage.rows import Field, Rows

_FIELDS = "fields/field"

#: The calculations that are no function of field A alone. An operand that one does not name is ignored.
_FORMULAS = {
    "CONSTANT": "a constant",
    "ADD": "{0} + {1}",
    "ADD3": "{0} + {1} + {2}",
    "SUBTRACT": "{0} - {1}",
    "MULTIPLY": "{0} * {1}",
    "DIVIDE": "{0} / {1}",
    "PERCENT_1": "100 * {0} / {1}",
    "PERCENT_2": "{0} - {0} * {1} / 100",
    "PERCENT_3": "{0} + {0} * {1} / 100",
    "COMBINATION_1": "{0} + {1} * {2}",
    "COMBINATION_2": "sqrt({0} * {0} + {1} * {1})",
    **dict.fromkeys(("ROUND_2", "ROUND_STD_2", "ROUND_CUSTOM_1"), "round({0}, {1})"),
    "ADD_TIME_TO_DATE": "add_time_to_date({0}, {1}, {2})",
    "ROUND_CUSTOM_2": "round({0}, {1}, {2})",
    **{
        name: name.lower() + "({0}, {1})"
        for name in (
            *("NVL", "REMAINDER", "DATE_WORKING_DIFF"),
            *(f"ADD_{unit}" for unit in ("MONTHS", "DAYS", "HOURS", "MINUTES", "SECONDS")),
            *(f"DATE_DIFF{unit}" for unit in ("", "_MSEC", "_SEC", "_MN", "_HR")),
            *("LEVENSHTEIN_DISTANCE", "DAMERAU_LEVENSHTEIN", "NEEDLEMAN_WUNSH", "JARO", "JARO_WINKLER"),
        )
    },
}
_HASHES = frozenset({"CRC32", "ADLER32", "MD5", "SHA1", "SHA256", "SHA384", "SHA512"})


class _SchemaField(JsonObject):
    name: str = ""
    hop_type: str | None = None


class _SchemaDefinition(JsonObject):
    field_definitions: tuple[_SchemaField, ...] = ()


def _converted(transform: Transform, field: Field, type: str | None) -> Field:
    if type in (None, field.type):
        return field
    origins = transform.origins_of([field], Flow.TRANSFORMATION)
    return Field(field.name, origins, type, f"{field.expression or field.name} as {type}")


def _select(transform: Transform, rows: Rows) -> Rows:
    entries = transform.options.each(_FIELDS)
    if not entries:
        return rows
    chosen = tuple(renamed(transform.field(one.text("name")), one.text("rename")) for one in entries)
    rest = Rows()
    if transform.options.flag("fields/select_unspecified"):
        rest = without(rows, [one.text("name") for one in entries])
    fields = uniquely_named((*chosen, *sorted(rest.fields, key=lambda one: one.name)))
    return replace(rows, fields=tuple(fields), unlisted=rest.unlisted)


def _remove(transform: Transform, rows: Rows) -> Rows:
    return without(
        rows, [transform.field(name, rows).name for name in transform.options.texts("fields/remove/name")]
    )


def _change_metadata(transform: Transform, rows: Rows) -> Rows:
    for entry in transform.options.each("fields/meta"):
        old = transform.field(entry.text("name"), rows)
        new = renamed(_converted(transform, old, stated_type(entry)), entry.text("rename"))
        rows = overwritten(rows, old.name, new)
        if not rows.listed(old.name):
            rows = without(rows, [old.name])
    return rows


def _calculate(transform: Transform, rows: Rows) -> Rows:
    """A calculation may use earlier ones, also those that are removed from the result."""
    known, kept = rows, []
    for entry in transform.options.each("calculation"):
        name, kind, type = (
            entry.text("field_name"),
            entry.raw("calc_type").upper(),
            stated_type(entry, "value_type"),
        )
        operands = [entry.text(f"field_{letter}") for letter in "abc"]
        if kind in ("COPY_FIELD", "COPY_OF_FIELD"):
            field = renamed(_converted(transform, transform.field(operands[0], known), type), name)
        else:
            formula = _FORMULAS.get(kind) or re.sub(r"\W", "", kind.lower()) + "({0})"
            used = [operand for at, operand in enumerate(operands) if f"{{{at}}}" in formula]
            origins = transform.origins(used, Flow.TRANSFORMATION, known, masking=kind in _HASHES)
            field = Field(name, origins, type, formula.format(*operands).replace(", )", ")"))
        known = appended(known, [field])
        if name and not entry.flag("remove"):
            kept.append(field)
    return appended(rows, kept)


def _if_null(transform: Transform, rows: Rows) -> Rows:
    def filled(field: Field) -> Field:
        origins = transform.origins_of([field], Flow.TRANSFORMATION)
        return field._replace(origins=origins, expression=f"{field.name}, or a constant if null")

    options = transform.options
    if options.flag("selectFields"):
        for name in options.texts("fields/field/name"):
            rows = overwritten(rows, name, filled(transform.field(name)))
        return rows
    # A field whose type is not known may be of a listed type.
    types = {None, *options.texts("valuetypes/valuetype/name")}
    every = not options.flag("selectValuesType")
    return replace(
        rows, fields=tuple(filled(one) if every or one.type in types else one for one in rows.fields)
    )


def _set_values(transform: Transform, rows: Rows) -> Rows:
    """Set field value, and Set field value to a constant: nothing of the old value stays."""
    for entry in transform.options.each(_FIELDS):
        old = transform.field(entry.text("name"), rows)
        other = entry.text("replaceby")
        new = transform.field(other, rows) if other else Field(old.name, (), old.type, "a constant")
        rows = overwritten(rows, old.name, renamed(new, old.name))
    return rows


def _coalesce(transform: Transform, rows: Rows) -> Rows:
    made = []
    for entry in transform.options.each(_FIELDS):
        name = entry.text("name")
        sources = [one.strip() for one in entry.text("input").split(",") if one.strip()]
        origins = transform.origins(sources, Flow.TRANSFORMATION)
        made.append(Field(name, origins, stated_type(entry), f"coalesce({', '.join(sources)})"))
        if entry.flag("remove"):
            rows = without(rows, [one for one in sources if one != name])
    for field in made:
        rows = overwritten(rows, field.name, field)
    return rows


def _map_to_schema(transform: Transform, rows: Rows) -> Rows:
    name = transform.options.text("schemaName")
    mapped = {
        entry.text("fieldSchemaDefinition"): transform.field(entry.text("fieldStream"))
        for entry in transform.options.each("mappings/mapping")
    }
    try:
        schema = transform.context.datasets.project.metadata.find(
            "schema-definition", _SchemaDefinition, name
        )
    except FileError:
        schema = None
    if schema is None:
        transform.warn("TRANSFORM_NOT_UNDERSTOOD", f"its schema definition {name} is missing or broken")
        known = tuple(renamed(one, target) for target, one in mapped.items())
        return transform.with_unknown_fields(Rows(known, rows.row_origins))
    fields = (
        renamed(_converted(transform, mapped[one.name], one.hop_type), one.name)
        if one.name in mapped
        else Field(one.name, (), one.hop_type)
        for one in schema.field_definitions
    )
    return Rows(tuple(fields), rows.row_origins)


RULES = {
    "SelectValues": rule(_select, _remove, _change_metadata),
    "Calculator": rule(_calculate),
    "IfNull": rule(_if_null),
    "NullIf": rule(Adds("", "{0}, or null if it equals a constant", _FIELDS, ("name",), in_place=True)),
    "SetValueConstant": rule(_set_values),
    "SetValueField": rule(_set_values),
    "Coalesce": rule(_coalesce),
    "ValueMapper": rule(
        Adds("target_field", "{0}, mapped to constants", sources=("field_to_use",), in_place=True)
    ),
    "NumberRange": rule(
        Adds("outputField", "the range of {0}", sources=("inputField",), fixed_type="String")
    ),
    "CheckSum": rule(
        Adds("resultfieldName", "checksum({*})", sources=("fields/field/name",), masking=True, or_all=True)
    ),
    "SchemaMapping": rule(_map_to_schema),
}
