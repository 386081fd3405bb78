"""Transforms that aggregate rows, look at their neighbours, or turn rows into fields and back."""

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.context import (
    Transform,
    appended,
    decided_by,
    renamed,
    uniquely_named,
    without,
)
from hop_lineage_provider.lineage.pipelines.shapes import Decides, rule, stated_type
from hop_lineage_provider.lineage.pipelines.unions import either
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows

_FIELDS = "fields/field"
_GROUP = "group/field/name"


def _group_by(transform: Transform, rows: Rows) -> Rows:
    """With all rows passed on, the aggregates are window functions."""
    options = transform.options
    keys = [transform.field(name) for name in options.texts(_GROUP)]
    window: tuple[Origin, ...] = ()
    if all_rows := options.flag("all_rows"):
        window = transform.origins_of(keys, Flow.WINDOW)
    else:
        rows = decided_by(Rows(tuple(keys), rows.row_origins), transform.origins_of(keys, Flow.GROUP_BY))
    added = [_aggregate(transform, entry, window) for entry in options.each(_FIELDS)]
    if all_rows and options.flag("add_linenr"):
        added.append(
            Field(options.text("linenr_fieldname"), window, "Integer", "the row's number in its group")
        )
    return appended(rows, added)


def _aggregate(transform: Transform, entry: Options, window: tuple[Origin, ...]) -> Field:
    name, kind, subject = entry.text("aggregate"), entry.raw("type").lower(), entry.text("subject")
    if kind == "count_any":
        return Field(name, window, "Integer", "count(*)")
    counts = kind.startswith("count")
    origins = transform.origins([subject], Flow.AGGREGATION) + window
    if kind.startswith("moving"):
        origins += transform.origins([entry.text("orderfield")], Flow.WINDOW)
    return Field(name, origins, "Integer" if counts else None, f"{kind}({subject})")


def _neighbours(transform: Transform, rows: Rows) -> Rows:
    window = transform.origins(transform.options.texts(_GROUP), Flow.WINDOW)
    for entry in transform.options.each(_FIELDS):
        subject = transform.field(entry.text("subject"))
        origins = transform.origins_of([subject], Flow.TRANSFORMATION) + window
        text = f"{entry.raw('type').lower()}({subject.name})"
        rows = appended(rows, [Field(entry.text("aggregate"), origins, subject.type, text)])
    return rows


def _repeat(transform: Transform, rows: Rows) -> Rows:
    window = transform.origins(transform.options.texts("group_fields/group_field"), Flow.WINDOW)
    for entry in transform.options.each("repeats/field"):
        source = transform.field(entry.text("source_field"))
        origins = transform.origins_of([source], Flow.TRANSFORMATION) + window
        if "indicated" in entry.raw("type").lower():
            origins += transform.origins([entry.text("indicator_field_name")], Flow.CONDITIONAL)
        text = f"{source.name}, repeated from an earlier row"
        rows = appended(rows, [Field(entry.text("target_field"), origins, source.type, text)])
    return rows


def _denormalise(transform: Transform, rows: Rows) -> Rows:
    key = transform.options.text("key_field")
    choosing = transform.origins([key], Flow.CONDITIONAL)
    used, added = [key], []
    for entry in transform.options.each(_FIELDS):
        used.append(source := entry.text("field_name"))
        kind = entry.raw("target_aggregation_type").strip("- ").lower()
        flow, value = (Flow.AGGREGATION, f"{kind}({source})") if kind else (Flow.IDENTITY, source)
        origins = transform.origins([source], flow) + choosing
        text = f"{value} where {key} equals a constant"
        added.append(Field(entry.text("target_name"), origins, stated_type(entry, "target_type"), text))
    return appended(without(rows, used), added)


def _normalise(transform: Transform, rows: Rows) -> Rows:
    """Hop fills the new fields in the order of each type's entries, whichever new field an entry names."""
    entries = transform.options.each(_FIELDS)
    by_type: dict[str, list[Field]] = {}
    for entry in entries:
        by_type.setdefault(entry.raw("value"), []).append(transform.field(entry.text("name")))
    added = [Field(transform.options.text("typefield"), (), "String", "a constant for each normalised field")]
    for at, name in enumerate(dict.fromkeys(entry.text("norm") for entry in entries)):
        added.append(renamed(either(name, [one[at] for one in by_type.values() if at < len(one)]), name))
    # The new fields are named while the old ones are still there.
    return appended(
        without(rows, [entry.text("name") for entry in entries]), uniquely_named(added, rows.fields)
    )


def _flatten(transform: Transform, rows: Rows) -> Rows:
    field = transform.field(transform.options.text("field_name"))
    names = transform.options.texts("fields/field/name")
    return appended(without(rows, [field.name]), (renamed(field, name) for name in names))


def _closure(transform: Transform, rows: Rows) -> Rows:
    parent, child = (
        transform.field(transform.options.text(f"{end}_id_field")) for end in ("parent", "child")
    )
    # Each child is also its own ancestor, at distance 0.
    fields = (either(parent.name, [parent, child]), child)
    distance = Field(transform.options.text("distance_field"), (), "Integer", "the distance to the ancestor")
    rows = decided_by(Rows(fields, rows.row_origins), transform.origins_of([parent, child], Flow.JOIN))
    return appended(rows, [distance])


RULES = {
    "GroupBy": rule(_group_by),
    "MemoryGroupBy": rule(_group_by),
    "AnalyticQuery": rule(_neighbours),
    "RepeatFields": rule(_repeat),
    "Denormaliser": rule(Decides(Flow.GROUP_BY, _GROUP), _denormalise),
    "Normaliser": rule(_normalise),
    **dict.fromkeys(("Flattener", "Flatterner"), rule(_flatten)),
    "ClosureGenerator": rule(_closure),
}
