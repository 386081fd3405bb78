"""Transforms that change, join, split, check or encode text, XML and Avro in a field."""

from dataclasses import replace

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.pipelines.context import (
    Rule,
    Transform,
    appended,
    overwritten,
    uniquely_named,
    without,
)
from hop_lineage_provider.lineage.pipelines.shapes import Adds, Decides, rule, stated_type
from hop_lineage_provider.lineage.rows import Field, Rows

_FIELDS = "fields/field"
_PARTS_OF_SPEECH = (
    "CC CD DT EX FW IN JJ JJR JJS LS MD NN NNS NNP NNPS PDT POS PRP RB RBR RBS RP SYM TO UH VB VBD VBG "
    "VBN VBP VBZ WDT WP WRB AFX GW"
)


def _edits(expression: str, *more_sources: str) -> Rule:
    sources = ("in_stream_name", *more_sources)
    return rule(Adds("out_stream_name", expression, _FIELDS, sources, fixed_type="String", in_place=True))


def _derived(transform: Transform, name: str, source: str, expression: str, type: str | None = None) -> Field:
    return Field(name, transform.origins([source], Flow.TRANSFORMATION), type, f"{expression} of {source}")


def _concat(transform: Transform, rows: Rows) -> Rows:
    listed = transform.options.texts("fields/field/name")
    names = transform.names_or_all(listed)
    origins = transform.origins(names, Flow.TRANSFORMATION)
    if transform.options.flag("ConcatFields/removeSelectedFields"):
        rows = without(rows, listed) if listed else Rows(row_origins=rows.row_origins)
    name = transform.options.text("ConcatFields/targetFieldName")
    return appended(rows, [Field(name, origins, "String", f"concat({', '.join(names)})")])


def _split(transform: Transform, rows: Rows) -> Rows:
    """The parts take the place of the field, unless that is kept."""
    whole = transform.field(transform.options.text("splitfield"))
    parts = [
        _derived(transform, entry.text("name"), whole.name, f"part {number}", stated_type(entry))
        for number, entry in enumerate(transform.options.each(_FIELDS), 1)
    ]
    if not parts or transform.options.flag("keep_split_field"):
        return appended(rows, parts)
    at = next((at for at, one in enumerate(rows.fields) if one is whole), len(rows.fields))
    rest = without(rows, [whole.name])
    return replace(rest, fields=(*rest.fields[:at], *uniquely_named(parts, rest.fields), *rest.fields[at:]))


def _regex(transform: Transform, rows: Rows) -> Rows:
    options = transform.options
    source = options.text("matcher")
    made = [_derived(transform, options.text("resultfieldname"), source, "a pattern's match", "Boolean")]
    if options.flag("allowcapturegroups"):
        for number, entry in enumerate(options.each(_FIELDS), 1):
            made.append(
                _derived(transform, entry.text("name"), source, f"group {number}", stated_type(entry))
            )
    if not options.flag("replacefields"):
        return appended(rows, made)
    for field in made:
        rows = overwritten(rows, field.name, field)
    return rows


def _phone_numbers(transform: Transform, rows: Rows) -> Rows:
    for entry in transform.options.each(_FIELDS):
        source, target = entry.text("input"), entry.text("output")
        origins = transform.origins([source, entry.text("country")], Flow.TRANSFORMATION)
        number = Field(target or source, origins, "String", f"{source} as a standard phone number")
        rows = overwritten(rows, source, number) if number.name == source else appended(rows, [number])
        kind = Field(entry.text("numbertype"), origins, "String", f"the kind of {source}")
        valid = Field(entry.text("isvalidnumber"), origins, "Boolean", f"whether {source} is valid")
        rows = appended(rows, [kind, valid])
    return rows


def _language(transform: Transform, rows: Rows) -> Rows:
    source = transform.options.text("corpusField")
    names = ("detected_language", "detected_language_confidence")
    return appended(rows, (_derived(transform, name, source, "the language") for name in names))


def _sentences(transform: Transform, rows: Rows) -> Rows:
    options = transform.options
    parts = ["text", "index", "index_start", "index_end", "character_count", "word_count"]
    if options.flag("includePartOfSpeech"):
        parts += ("pos_tagged", "pos_tags", *(f"penn_treebank_pos_{tag}" for tag in _PARTS_OF_SPEECH.split()))
    prefix, source = options.text("outputFieldNamePrefix"), options.text("corpusField")
    return appended(rows, (_derived(transform, prefix + part, source, "each sentence") for part in parts))


def _transform_xml(transform: Transform, rows: Rows) -> Rows:
    sheet = ("xslfilefield",) if transform.options.flag("xslfilefielduse") else ()
    sources = ("fieldname", "parameters/parameter/field", *sheet)
    return Adds("resultfieldname", "xslt({*})", sources=sources, fixed_type="String")(transform, rows)


def _validate_xml(transform: Transform, rows: Rows) -> Rows:
    schema = ("xsddefinedfield",) if transform.options.raw("xsdsource") == "fieldname" else ()
    result = Adds("resultfieldname", "whether {0} is valid", sources=("xmlstream",), conditions=schema)
    message = replace(
        result, name="validationmsgfield", expression="the faults of {0}", when="addvalidationmsg"
    )
    return message(transform, result(transform, rows))


def _pgp(expression: str, flag: str, key: str, *, masking: bool) -> Rule:
    def shape(transform: Transform, rows: Rows) -> Rows:
        keys = (key,) if transform.options.flag(flag) else ()
        adds = Adds("resultfieldname", expression, sources=("streamfield",), conditions=keys, masking=masking)
        return adds(transform, rows)

    return rule(shape)


RULES = {
    "StringOperations": _edits("{0}, trimmed, padded or in other letters"),
    "StringCut": _edits("a substring of {0}"),
    "ReplaceString": _edits("replace({*})", "replace_field_by_string"),
    "ConcatFields": rule(_concat),
    "FieldSplitter": rule(_split),
    "SplitFieldToRows3": rule(
        Decides(Flow.FILTER, "splitfield"),
        Adds("newfield", "each part of {0}", sources=("splitfield",), fixed_type="String"),
        Adds("rownum_field", "the part's number", fixed_type="Integer", when="rownum"),
    ),
    "RegexEval": rule(_regex),
    "CreditCardValidator": rule(
        Adds("resultfieldname", "whether {0} is valid", sources=("fieldname",), fixed_type="Boolean"),
        Adds("cardtype", "the kind of {0}", sources=("fieldname",), fixed_type="String"),
        Adds("notvalidmsg", "the faults of {0}", sources=("fieldname",), fixed_type="String"),
    ),
    "StandardizePhoneNumber": rule(_phone_numbers),
    "Html2Text": rule(Adds("outputField", "the text of {0}", sources=("htmlField",), fixed_type="String")),
    "DetectLanguage": rule(_language),
    "StanfordSimpleNlp": rule(Decides(Flow.FILTER, "corpusField"), _sentences),
    "AddXML": rule(Adds("valueName", "xml({*})", sources=("fields/field/name",), fixed_type="String")),
    "XSLT": rule(_transform_xml),
    "XSDValidator": rule(_validate_xml),
    "TypeExitEdi2XmlTransform": rule(Adds("outputfield", "xml({0})", sources=("inputfield",), in_place=True)),
    "AvroEncode": rule(Adds("output_field", "avro({*})", sources=("fields/field/source_field",))),
    "AvroDecode": rule(
        Adds(
            "target_field_name|source_field",
            "a field of {0}",
            _FIELDS,
            ("/source_field",),
            type="target_type",
        )
    ),
    "PGPEncryptStream": _pgp("encrypt({0})", "keynameInField", "keynameFieldName", masking=True),
    "PGPDecryptStream": _pgp("decrypt({0})", "passphraseFromField", "passphraseFieldName", masking=False),
}
