"""Finds the values of a field that a pipeline's file fixes, for where they name datasets."""

from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.context import FileContext

#: These change no value, and pass on every row in its order.
_PASSING = frozenset(
    {
        "dummy",
        "writetolog",
        "setvariable",
        "constant",
        "getvariable",
        "systeminfo",
        "sequence",
        "selectvalues",
    }
)
_MAX_ROWS = 20_000


def constant_values(context: FileContext, transform: str, field: str) -> list[str] | None:
    """The field's value in each row that leaves the transform, or None if only a run can tell."""
    boxes, value = context.pipeline.boxes, None
    for _ in boxes:
        kind, options = boxes[transform].type.lower(), Options(boxes[transform].element, context.expand)
        entries = options.each("fields/field")
        names = [entry.text("name").lower() for entry in entries]
        at = names.index(field.lower()) if field.lower() in names else None
        if value is None and at is not None and kind in ("constant", "rowgenerator", "getvariable"):
            value = entries[at].text("variable") if kind == "getvariable" else entries[at].raw("nullif")
        elif value is None and kind == "selectvalues":
            for entry in (*options.each("fields/meta"), *entries):
                field = entry.text("name") if entry.text("rename").lower() == field.lower() else field
        if kind == "datagrid":
            lines = [[item.raw(".") for item in line.each("item")] for line in options.each("data/line")]
            if value is not None:
                return [value] * len(lines)
            return None if at is None else ["".join(line[at : at + 1]) for line in lines]
        sources = [hop.source for hop in context.pipeline.hops if hop.enabled and hop.target == transform]
        if kind == "rowgenerator" or (kind == "getvariable" and not sources):
            limit = options.text("limit").strip()
            rows = min(int(limit[:9]), _MAX_ROWS) if limit.isascii() and limit.isdigit() else 1
            return None if value is None else [value] * rows
        if kind not in _PASSING or len(sources) != 1:
            break
        transform = sources[0]
    return None if value is None else [value]
