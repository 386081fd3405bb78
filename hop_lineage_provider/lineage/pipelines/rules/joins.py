"""Transforms that join, look up in, compare or append streams."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.pipelines.context import (
    EVERY_INPUT,
    Rule,
    Transform,
    appended,
    decided_by,
    renamed,
    uniquely_named,
)
from hop_lineage_provider.lineage.pipelines.rules.rows import condition_fields
from hop_lineage_provider.lineage.pipelines.shapes import Decides, Shape, rule
from hop_lineage_provider.lineage.pipelines.unions import one_source, union, union_by_name
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows

#: More sources of unlisted fields than this are treated as one.
_MAX_OPEN_SOURCES = 16
_BY_SOUND = ("metaphone", "doublemataphone", "soundex", "refinedsoundex")


def _side_by_side(sides: Sequence[Rows]) -> Rows:
    unlisted = tuple(dict.fromkeys(source for side in sides for source in side.unlisted))
    return Rows(
        tuple(uniquely_named(one for side in sides for one in side.fields)),
        tuple(dict.fromkeys(origin for side in sides for origin in side.row_origins)),
        unlisted=one_source(unlisted) if len(unlisted) > _MAX_OPEN_SOURCES else unlisted,
    )


def _keyed(transform: Transform, source: str, names: Iterable[str]) -> Rows:
    """One side of a join. It lists its keys, so that the other side's of the same name become `name_1`."""
    rows = transform.info(source)
    for key in [transform.field(name, rows) for name in names if name]:
        if rows.unlisted and not rows.listed(key.name):
            rows = appended(rows, [key])
        rows = decided_by(rows, transform.origins_of([key], Flow.JOIN))
    return rows


def _merge_join(transform: Transform) -> Rows:
    options = transform.options
    return _side_by_side(
        [_keyed(transform, options.text(f"transform{n}"), options.texts(f"keys_{n}/key")) for n in "12"]
    )


def _multiway_join(transform: Transform) -> Rows:
    options = transform.options
    keys = [entry.text(".").split(",") for entry in options.each("keys/key")]
    names = options.texts("transforms/transform") or [options.text(f"transform{n}") for n in range(len(keys))]
    # Hop leaves out an input whose hop is disabled.
    arriving = {name.lower() for name in transform.inputs}
    listed = zip(names, keys + [[]] * len(names), strict=False)
    return _side_by_side(
        [_keyed(transform, name, map(str.strip, key)) for name, key in listed if name.lower() in arriving]
    )


def _join_rows(transform: Transform) -> Rows:
    main = transform.options.text("main").lower()
    names = sorted(transform.inputs, key=lambda name: name.lower() != main)
    rows = _side_by_side([transform.inputs[name] for name in names])
    return decided_by(rows, transform.origins(condition_fields(transform.options), Flow.JOIN, rows))


def _matching(transform: Transform, lookup: Rows, keys: str, lookup_keys: str) -> tuple[Origin, ...]:
    """What picks the row that is looked up. It bears on the returned fields only, since every row goes on."""
    return (
        *transform.origins(transform.options.texts(keys), Flow.JOIN),
        *transform.origins(transform.options.texts(lookup_keys), Flow.JOIN, lookup),
        *lookup.row_origins,
    )


def _returned(
    transform: Transform, lookup: Rows, name: str, rename: str, matching: tuple[Origin, ...]
) -> Field:
    field = transform.field(name, lookup)
    return renamed(field, rename)._replace(origins=field.origins + matching)


def _stream_lookup(transform: Transform, rows: Rows) -> Rows:
    lookup = transform.info(transform.options.text("from"))
    matching = _matching(transform, lookup, "lookup/key/name", "lookup/key/field")
    entries = transform.options.each("lookup/value")
    return appended(
        rows,
        (_returned(transform, lookup, one.text("name"), one.text("rename"), matching) for one in entries),
    )


def _fuzzy_match(transform: Transform, rows: Rows) -> Rows:
    options = transform.options
    lookup = transform.info(options.text("from"))
    matching = _matching(transform, lookup, "mainstreamfield", "lookupfield")
    ours, theirs = options.text("mainstreamfield"), options.text("lookupfield")
    match = _returned(transform, lookup, theirs, options.text("outputmatchfield"), matching)
    compared = transform.origins_of([transform.field(ours), match], Flow.TRANSFORMATION)
    rows = appended(
        rows,
        [match, Field(options.text("outputvaluefield"), compared, None, f"how near {ours} is to {theirs}")],
    )
    mode = options.raw("matchMode").lower() or ("closest" if options.flag("closervalue") else "all_concat")
    if mode == "all_concat" and options.raw("algorithm").lower() not in _BY_SOUND:
        return rows
    # A returned field that the input has too renames that one, while the values are all put at the end.
    names, values = [one.name for one in rows.fields], list(rows.fields)
    for entry in options.each("lookup/value"):
        name = entry.text("name")
        at = next((at for at, one in enumerate(names) if one.lower() == name.lower()), len(names))
        names[at : at + 1] = [entry.text("rename") or name]
        values.append(_returned(transform, lookup, name, "", matching))
    return replace(rows, fields=tuple(map(renamed, values, names)))


def _merge_rows(transform: Transform) -> Rows:
    options = transform.options
    old, new = transform.info(options.text("reference")), transform.info(options.text("compare"))
    rows = (union_by_name if options.flag("align_input_layouts") else union)([old, new])
    keys, values = options.texts("keys/key"), options.texts("values/value")
    compared = ", ".join(values or keys)
    difference = transform.origins(values, Flow.TRANSFORMATION, rows)
    flag = transform.origins(keys + values, Flow.CONDITIONAL, rows)
    added = [
        Field(options.text("diff-field"), difference, "String", f"the changes in {compared}"),
        Field(
            options.text("flag_field"), flag, "String", f"new, changed, identical or deleted, by {compared}"
        ),
    ]
    for entry in options.each("passthrough-fields/passthrough-field"):
        field = transform.field(entry.text("sourceField"), old if entry.flag("referenceField") else new)
        added.append(renamed(field, entry.text("renameTo")))
    return appended(decided_by(rows, transform.origins(keys, Flow.JOIN, rows)), added)


def _append(transform: Transform) -> Rows:
    return union([transform.info(transform.options.text(end)) for end in ("head_name", "tail_name")])


def _merges_by_name(path: str) -> Shape:
    def shape(transform: Transform, rows: Rows) -> Rows:
        names = transform.options.texts(path) or transform.inputs
        return union_by_name([transform.info(name) for name in names])

    return shape


def _xml_join(transform: Transform) -> Rows:
    options = transform.options
    target, source = (transform.info(options.text(f"{side}XmlTransform")) for side in ("target", "source"))
    outer, inner = options.text("targetXmlField"), options.text("sourceXmlField")
    keys = options.texts("joinCompareField") if options.flag("complexJoin") else []
    origins = (
        *transform.origins([outer], Flow.TRANSFORMATION, target),
        *transform.origins([inner], Flow.AGGREGATION, source),
        *transform.origins(keys, Flow.JOIN, source),
        *source.row_origins,
    )
    return appended(
        target, [Field(options.text("valueXmlField"), origins, "String", f"{outer} with each {inner}")]
    )


RULES = {
    "MergeJoin": Rule(_merge_join, EVERY_INPUT),
    "MultiwayMergeJoin": Rule(_multiway_join, EVERY_INPUT),
    "JoinRows": Rule(_join_rows, EVERY_INPUT),
    "StreamLookup": rule(_stream_lookup, info=("from",)),
    "FuzzyMatch": rule(_fuzzy_match, info=("from",)),
    "MergeRows": Rule(_merge_rows, EVERY_INPUT),
    "Append": Rule(_append, EVERY_INPUT),
    "StreamSchema": rule(_merges_by_name("transforms/transform/name"), info=EVERY_INPUT),
    "SortedSchemaMerge": rule(
        _merges_by_name("inputs/input/name"), Decides(Flow.SORT, "sort_keys/sort_key/name"), info=EVERY_INPUT
    ),
    "XMLJoin": Rule(_xml_join, EVERY_INPUT),
}
