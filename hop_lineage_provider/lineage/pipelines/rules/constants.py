"""Transforms that add constants, counters and other values that no column gives."""

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.pipelines.context import Transform, appended
from hop_lineage_provider.lineage.pipelines.shapes import Adds, new_rows, rule
from hop_lineage_provider.lineage.rows import Field, Rows

_FIELDS = "fields/field"
_STRUCTURE = ("Position", "Fieldname", "Comments", "Type", "Length", "Precision", "Mask", "Origin")


def _structure(transform: Transform, rows: Rows) -> Rows:
    """One row for each field of the input. It holds none of their values."""
    options = transform.options
    fields = []
    for part in _STRUCTURE:
        if options.flag(f"include{part}Field", default=True):
            name = options.text(f"{part.removesuffix('name')}Fieldname") or part.replace("Mask", "FormatMask")
            fields.append(Field(name, expression=f"each field's {part.lower()}"))
    if options.flag("outputRowcount"):
        fields.append(Field(options.text("rowcountField"), (), "Integer", "the number of rows"))
    return appended(Rows(row_origins=rows.row_origins), fields)


_CONSTANTS = Adds("name", "a constant", _FIELDS)

RULES = {
    "Constant": rule(_CONSTANTS),
    "DataGrid": rule(new_rows, _CONSTANTS),
    "RowGenerator": rule(
        new_rows,
        Adds("row_time_field", "the current time", fixed_type="Date", when="never_ending"),
        Adds("last_time_field", "the previous row's time", fixed_type="Date", when="never_ending"),
        _CONSTANTS,
    ),
    "SystemInfo": rule(Adds("name", "system information", _FIELDS, type="")),
    "RandomValue": rule(Adds("name", "a random value", _FIELDS, type="")),
    "Fake": rule(Adds("name", "a made-up value", _FIELDS, type="")),
    "Sequence": rule(Adds("valuename", "a sequence", fixed_type="Integer")),
    "SnowflakeId": rule(Adds("val_name", "a generated id", fixed_type="Integer")),
    "FieldsChangeSequence": rule(
        Adds(
            "resultfieldName",
            "a sequence that restarts for each group",
            conditions=("fields/field/name",),
            condition_flow=Flow.WINDOW,
            fixed_type="Integer",
        )
    ),
    "TransformMetaStructure": rule(_structure),
    "BeamTimestamp": rule(Adds("field_name", "the event's time", fixed_type="Date", when="read_timestamp")),
    "BeamWindow": rule(
        *(
            Adds(f"{edge}_window_field", f"the window's {edge}", fixed_type="Date")
            for edge in ("start", "end", "max")
        )
    ),
}
