"""Transforms that run a formula or a script. An output depends on the fields that the code names."""

import re
from collections.abc import Iterable

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines import code
from hop_lineage_provider.lineage.pipelines.context import (
    Transform,
    appended,
    decided_by,
    overwritten,
    renamed,
)
from hop_lineage_provider.lineage.pipelines.shapes import rule, stated_type
from hop_lineage_provider.lineage.rows import Field, Rows

_BY_POSITION = re.compile(r"\b(?:r|row|previousRow)\s*\[")
_JAVA_FIELD = re.compile(r'Fields\s*\.\s*(In|Out)\s*,\s*"([^"\n]+)"')
#: Groovy's `$name`, JavaScript's `${name}` and Python's `{name}` inside a string.
_INTERPOLATED = re.compile(r"\$\w+|\{[^{}]*\}")


def _names(transform: Transform, tokens: list[code.Token], rows: Rows) -> dict[int, str]:
    """By position, the variables that are fields. Where not all fields are known, any undeclared one is."""
    guessed = set() if rows.whole else {name for name in code.undeclared(tokens) if not rows.listed(name)}
    if guessed:
        cause = f"its input's fields are not all known, so it is taken to read: {', '.join(sorted(guessed))}"
        transform.warn("APPROXIMATE_LINEAGE", cause)
    return {at: name for at, name in code.variables(tokens).items() if name in guessed or rows.listed(name)}


def _computed(
    transform: Transform,
    rows: Rows,
    entry: Options,
    tokens: list[code.Token],
    names: dict[int, str],
    text: str,
) -> Rows:
    choosing = code.conditions(tokens)
    flow = Flow.IDENTITY if len(tokens) == 1 else Flow.TRANSFORMATION
    origins = transform.origins((name for at, name in names.items() if at not in choosing), flow, rows)
    origins += transform.origins(
        (name for at, name in names.items() if at in choosing), Flow.CONDITIONAL, rows
    )
    field = Field(entry.text("field_name"), origins, stated_type(entry, "value_type"), text)
    if replaced := entry.text("replace_field"):
        return overwritten(rows, replaced, renamed(field, transform.field(replaced, rows).name))
    return appended(rows, [field])


def _formula(transform: Transform, rows: Rows) -> Rows:
    entries = transform.options.each("formulas/formula")
    # A formula that replaces a field can be referred to by its own name too.
    replaced = {one.text("field_name"): one.text("replace_field") for one in entries}
    for entry in entries:
        tokens = code.tokens(entry.text("formula"), code.FORMULA)
        written = {at: one.text[1:-1] for at, one in enumerate(tokens) if one.kind == "field"}
        names = {
            at: name if rows.listed(name) else replaced.get(name) or name for at, name in written.items()
        }
        text = code.readable(code.tokens(entry.raw("formula"), code.FORMULA))
        rows = _computed(transform, rows, entry, tokens, names, text)
    return rows


def _janino(transform: Transform, rows: Rows) -> Rows:
    for entry in transform.options.each("formula"):
        tokens = code.tokens(entry.raw("formula_string", "formula"), code.JAVA)
        rows = _computed(
            transform, rows, entry, tokens, _names(transform, tokens, rows), code.readable(tokens)
        )
    return rows


def _java_filter(transform: Transform, rows: Rows) -> Rows:
    names = _names(transform, code.tokens(transform.options.text("condition"), code.JAVA), rows)
    return decided_by(rows, transform.origins(names.values(), Flow.FILTER))


def _quoted(tokens: list[code.Token], rows: Rows) -> list[str]:
    """The fields that strings name."""
    texts = [one.text.strip("\"'") for one in tokens if one.kind == "text"]
    texts += re.findall(r"\w+", " ".join(part for text in texts for part in _INTERPOLATED.findall(text)))
    return [name for name in texts if rows.listed(name)]


def _result(transform: Transform, fields: Iterable[Field], *, may_use_any: bool) -> Field:
    """What each output of a whole script is taken to be."""
    named = list({id(one): one for one in fields}.values())
    origins = transform.origins_of(named, Flow.TRANSFORMATION)
    if may_use_any:
        others = [name for name in transform.names_or_all(()) if transform.rows.listed(name)[0] not in named]
        origins += transform.origins(others, Flow.CONDITIONAL)
    if origins or not transform.rows.whole:
        cause = (
            "its script is not run, so each output is taken to depend on every field that the script names"
        )
        transform.warn("APPROXIMATE_LINEAGE", cause)
    names = ", ".join(dict.fromkeys(one.name for one in named))
    return Field("", origins, expression=f"a script of {names} (approximate)" if names else "a script")


def _filtered(rows: Rows, result: Field) -> Rows:
    return decided_by(rows, result.origins_as(Flow.FILTER))


def _script(transform: Transform, rows: Rows) -> Rows:
    options = transform.options
    script = "\n".join(
        one.raw("jsScript_script", "scriptBody")
        for one in options.each("jsScripts/jsScript", "scripts/script")
    )
    python = options.raw("scriptLanguage").lower().endswith(("ython", "ruby"))
    tokens = code.tokens(script, code.PYTHON if python else code.JAVA)
    names = dict.fromkeys((*_names(transform, tokens, rows).values(), *_quoted(tokens, rows)))
    result = _result(transform, map(transform.field, names), may_use_any=bool(_BY_POSITION.search(script)))
    for entry in options.each("fields/field"):
        name, rename = entry.text("name"), entry.text("rename")
        # An output that the script never sets keeps the value of the input field of its name.
        kept = () if name in names else tuple(o for one in transform.rows.listed(name) for o in one.origins)
        field = result._replace(origins=result.origins + kept, type=stated_type(entry))
        if entry.flag("replace"):
            old = transform.field(name if rows.listed(name) else rename or name, rows)
            rows = overwritten(rows, old.name, renamed(field, old.name))
        elif name:
            # Script ignores the new name, and JavaScript does not.
            rows = appended(rows, [renamed(field, name if options.has("scripts") else rename or name)])
    return _filtered(rows, result) if any(one.text == "SKIP_PIPELINE" for one in tokens) else rows


def _java_class(transform: Transform, rows: Rows) -> Rows:
    options = transform.options
    script = "\n".join(one.raw("class_source") for one in options.each("definitions/definition"))
    tokens = code.tokens(script, code.JAVA)
    accessed = _JAVA_FIELD.findall("".join(one.text for one in tokens))
    parameters = options.texts("usage_parameters/usage_parameter/parameter_value")
    # The class reaches a field through a string that holds its name.
    names = [*_quoted(tokens, rows), *filter(rows.listed, parameters)]
    fields = [transform.field(name) for name in (*names, *(name for way, name in accessed if way == "In"))]
    for info in map(transform.info, options.texts("info_transforms/info_transform/transform_name")):
        fields += (transform.field(name, info) for name in _quoted(tokens, info))
        rows = decided_by(rows, info.row_origins)
    result = _result(transform, fields, may_use_any=bool(_BY_POSITION.search(script)))
    if options.flag("clear_result_fields"):
        rows = Rows(row_origins=rows.row_origins)
    for way, name in accessed:
        if way == "Out" and (old := rows.listed(name)):
            rows = overwritten(rows, name, renamed(result, old[0].name))
    entries = options.each("fields/field")
    rows = appended(
        rows,
        (
            result._replace(name=one.text("field_name"), type=stated_type(one, "field_type"))
            for one in entries
        ),
    )
    # Only the class knows which rows it passes on.
    return _filtered(rows, result)


def _drools(transform: Transform, rows: Rows) -> Rows:
    tokens = code.tokens(transform.options.raw("rule-definition"), code.JAVA)
    result = _result(transform, map(transform.field, _quoted(tokens, rows)), may_use_any=not tokens)
    return appended(
        rows, (renamed(result, name) for name in transform.options.texts("fields/field/column-name"))
    )


RULES = {
    "Formula": rule(_formula),
    "Janino": rule(_janino),
    "JavaFilter": rule(_java_filter),
    "ScriptValueMod": rule(_script),
    "SuperScript": rule(_script),
    "UserDefinedJavaClass": rule(_java_class, info=("info_transforms/info_transform/transform_name",)),
    "RuleExecutor": rule(_drools),
    "RuleAccumulator": rule(_drools),
}
