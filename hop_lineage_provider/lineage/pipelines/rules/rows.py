"""Transforms that pass on, pick or order rows."""

from dataclasses import replace

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.context import (
    Transform,
    decided_by,
)
from hop_lineage_provider.lineage.pipelines.shapes import Adds, Decides, rule
from hop_lineage_provider.lineage.rows import Field, Rows


def condition_fields(options: Options) -> list[str]:
    """The fields that a condition of Filter rows or Join rows compares, at any depth."""
    names: list[str] = []
    conditions = options.each("compare/condition")
    for condition in conditions:
        conditions += (parts := condition.each("conditions/condition"))
        if not parts and condition.raw("function") != "TRUE":
            names += (condition.raw("leftvalue"), condition.raw("rightvalue"))
    return names


def _filter(transform: Transform, rows: Rows) -> Rows:
    return decided_by(rows, transform.origins(condition_fields(transform.options), Flow.FILTER))


def _validate(transform: Transform, rows: Rows) -> Rows:
    for check in transform.options.each("validator_field"):
        origins = transform.origins([check.text("name")], Flow.FILTER)
        if check.flag("is_sourcing_values"):
            allowed = transform.info(check.text("sourcing_transform"))
            origins += transform.origins([check.text("sourcing_field")], Flow.FILTER, allowed)
            origins += allowed.row_origins
        rows = decided_by(rows, origins)
    return rows


def _row_of_nulls(transform: Transform, rows: Rows) -> Rows:
    return replace(
        rows,
        fields=tuple(Field(one.name, (), one.type) for one in rows.fields),
        unlisted=tuple(source._replace(field=Field) for source in rows.unlisted),
    )


_LISTED = "fields/field/name"
_DISTINCT = Decides(Flow.GROUP_BY, _LISTED, or_all=True)

RULES = {
    **dict.fromkeys(("Dummy", "Abort", "WriteToLog", "Delay", "ReservoirSampling"), rule()),
    **dict.fromkeys(("BlockingTransform", "BlockUntilTransformsFinish"), rule()),
    "FilterRows": rule(_filter),
    "SwitchCase": rule(Decides(Flow.FILTER, "fieldname")),
    "Validator": rule(_validate, info=("validator_field/sourcing_transform",)),
    "SortRows": rule(Decides(Flow.SORT, _LISTED), Decides(Flow.GROUP_BY, _LISTED, when="unique_rows")),
    "SortedMerge": rule(Decides(Flow.SORT, _LISTED)),
    "Unique": rule(
        _DISTINCT, Adds("count_field", "the number of equal rows", fixed_type="Integer", when="count_rows")
    ),
    "UniqueRowsByHashSet": rule(_DISTINCT),
    "SampleRows": rule(Adds("linenumfield", "the row's number", fixed_type="Integer")),
    "CloneRow": rule(
        Decides(Flow.FILTER, "nrclonefield", when="nrcloneinfield"),
        Adds("cloneflagfield", "whether the row is a clone", fixed_type="Boolean", when="addcloneflag"),
        Adds("clonenumfield", "the clone's number", fixed_type="Integer", when="addclonenum"),
    ),
    "DetectEmptyStream": rule(_row_of_nulls),
    "DetectLastRow": rule(Adds("resultfieldname", "whether the row is the last", fixed_type="Boolean")),
}
