"""Transforms that call another file, and those by which a called file takes and leaves rows and variables."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.files import Pipeline
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.call import (
    Assignment,
    Call,
    Handover,
    Invocation,
    Kind,
    Value,
    public,
)
from hop_lineage_provider.lineage.pipelines.call_tree import (
    EVERY_LEVEL,
    CalledWalk,
    Entry,
    Outcome,
    origins_behind,
)
from hop_lineage_provider.lineage.pipelines.constant_fields import constant_values
from hop_lineage_provider.lineage.pipelines.context import (
    EVERY_INPUT,
    Rule,
    Transform,
    appended,
    decided_by,
    overwritten,
    renamed,
)
from hop_lineage_provider.lineage.pipelines.injection import injected
from hop_lineage_provider.lineage.pipelines.rules.services import kafka_records
from hop_lineage_provider.lineage.pipelines.shapes import rule, stated_type
from hop_lineage_provider.lineage.pipelines.unions import lacking, union
from hop_lineage_provider.lineage.rows import Field, Rows

_PARAMETERS = (
    "parameters/variable_mapping",
    "parameters/variablemapping",
    "mappings/parameters/variablemapping",
)
_VARIABLE = re.compile(r"\$\{[\w.-]+\}")
_TAKES_ALL = ("inherit_all_vars", "parameters/inherit_all_vars", "mappings/parameters/inherit_all_vars")
_LEVELS = {"PARENT_WORKFLOW": 1, "PARENT_JOB": 1, "GP_WORKFLOW": 2, "GRAND_PARENT_WORKFLOW": 2}
_STATISTICS = (
    *("time", "result", "errors", "lines_read", "lines_written", "lines_input", "lines_output"),
    *("lines_rejected", "lines_updated", "lines_deleted", "files_retrieved", "exit_status", "log_text"),
    "log_channelid",
)
_RESULT_FILE = ("type", "filename", "path", "parentorigin", "origin", "comment", "timestamp")


def _walk(transform: Transform) -> CalledWalk:
    return cast(CalledWalk, transform.context)


def _runs(transform: Transform) -> bool:
    """False where all its hops are disabled."""
    return transform.effects is transform.context.effects


def _call(transform: Transform, kind: Kind, option: str = "filename") -> Call | None:
    walk, options = _walk(transform), transform.options
    if options.flag("filenameInField"):
        field = transform.field(options.text("filenameField")).name
        transform.warn("CALL_NOT_FOLLOWED", f"its file is named by the field {field}, at run time", field)
        return None
    if not (file := walk.tree.file_named(transform, options.text(option))):
        return None
    passed: dict[str, Value] = {}
    for entry in options.each(*_PARAMETERS):
        name = entry.raw("variable")
        if field := entry.text("field").strip():
            passed[name] = _value_from(transform, name, field)
        else:
            passed[name] = walk.variables.value_of(entry.raw("input"))
    if _runs(transform):
        walk.outcome.runs[Invocation(walk.file_name, transform.name, kind, file)] = None
    takes_all = options.flag(*_TAKES_ALL, default=True)
    return Call(file, kind, walk.variables.handed_down(), public(walk.tree.project, passed), takes_all)


def _value_from(transform: Transform, variable: str, field: str) -> Handover:
    rows = Rows((transform.field(field),), transform.rows.row_origins)
    return _walk(transform).hand_over(transform, f"${variable}", rows)


def _opened(transform: Transform, call: Call | None) -> Pipeline | None:
    if call is None:
        return None
    tree = _walk(transform).tree
    if call.file in tree.stack:
        transform.warn("CALL_CYCLE", f"it calls {call.file}, which leads back to it", call.file)
    elif tree.exhausted:
        transform.warn("TOO_MANY_CALLS", f"{call.file} is not followed: calls are too many or too deep")
    else:
        try:
            return tree.pipeline(call.file)
        except InputError as error:
            transform.warn("CALL_NOT_FOLLOWED", f"it needs {tree.files.cause(error)}", call.file)
    return None


def _sub_walk(transform: Transform, call: Call, pipeline: Pipeline, entries: Iterable[Entry]) -> CalledWalk:
    """Walks a sub-pipeline as a part of its caller's job."""
    walk = _walk(transform)
    outcome = walk.outcome if _runs(transform) else Outcome()
    outcome.sub_pipelines[call.file] = None
    inner = CalledWalk(walk.tree, call, pipeline, transform.effects, outcome, walk.job, entries)
    # A sub-pipeline's result rows are its caller's to read, and do not reach the workflow.
    before = outcome.results
    inner.run()
    outcome.results = before
    return inner


def _of_type(pipeline: Pipeline, *types: str) -> list[str]:
    """Without those whose hops are all disabled."""
    hopped = {end for hop in pipeline.hops for end in hop[:2]}
    idle = hopped - {end for hop in pipeline.hops if hop.enabled for end in hop[:2]}
    return [box.name for box in pipeline.boxes.values() if box.type.lower() in types and box.name not in idle]


def _named(transform: Transform, pipeline: Pipeline, name: str, kind: str = "") -> str | None:
    """The sub-pipeline's transform of that name or, with no name, its only one of that type."""
    found = (
        [one for one in pipeline.boxes if one.lower() == name.lower()] if name else _of_type(pipeline, kind)
    )
    if len(found) == 1:
        return found[0]
    what = f"a transform {name}" if name else f"exactly one {kind.replace('mapping', 'Mapping ')}"
    transform.warn("TRANSFORM_NOT_FOUND", f"it needs {what} in {pipeline.path.name}")
    return None


def _output_of(transform: Transform, inner: CalledWalk, name: str | None) -> Rows:
    if name is None:
        return transform.with_unknown_fields(Rows())
    output = inner.leaving(name)
    transform.doubtful |= output.doubtful
    return output.rows


def _unfollowed(transform: Transform, rows: Rows, given: Rows) -> Rows:
    """The rows after a call that is not followed, which may have used any field that it was given."""
    return transform.with_unknown_fields(rows, transform.origins_of(given.fields, Flow.CONDITIONAL))


def _declared(options: Options, path: str = "fields/field", prefix: str = "") -> Rows:
    entries = options.each(path)
    fields = (Field(one.text(f"{prefix}name"), (), stated_type(one, f"{prefix}type")) for one in entries)
    return appended(Rows(), fields)


def _with_names(transform: Transform, rows: Rows, renames: Iterable[tuple[str, str]]) -> Rows:
    for old, new in renames:
        if old and new and (rows.listed(old) or not rows.whole):
            field = renamed(transform.field(old, rows), new)
            rows = overwritten(rows, old, field)
            rows = replace(rows, unlisted=tuple(lacking(source, [old]) for source in rows.unlisted))
    return rows


def _renames(definition: Options) -> list[tuple[str, str]]:
    return [(one.raw("parent"), one.raw("child")) for one in definition.each("connector")]


def _mapping(transform: Transform) -> Rows:
    options, simple = transform.options, transform.type.lower() == "simplemapping"
    unset = [Options(transform.context.pipeline.boxes[transform.name].element.makeelement("mapping"), str)]
    inputs, outputs = (options.each(f"mappings/{side}/mapping") or unset for side in ("input", "output"))

    def end(definition: Options, side: str) -> str:
        return "" if simple else definition.raw(f"{side}_transform", f"{side}_step")

    named = {end(one, "input").lower() for one in inputs}
    others = union([rows for name, rows in transform.inputs.items() if name.lower() not in named])
    given = [transform.info(end(one, "input")) if end(one, "input") else others for one in inputs]
    call = _call(transform, "pipeline")
    if not call or not (pipeline := _opened(transform, call)):
        return _unfollowed(transform, given[0], given[0])
    entries, back = [], []
    for definition, rows in zip(inputs, given, strict=True):
        for old, _ in _renames(definition):
            transform.field(old, rows)
        takes_rows = definition is not unset[0] or _of_type(pipeline, "mappinginput")
        if takes_rows and (name := _named(transform, pipeline, end(definition, "output"), "mappinginput")):
            entries.append(Entry(name, _with_names(transform, rows, _renames(definition))))
        if definition.flag("rename_on_output"):
            back += [(new, old) for old, new in _renames(definition)]
    inner = _sub_walk(transform, call, pipeline, entries)
    main = []
    for definition in outputs:
        if definition is unset[0] and not _of_type(pipeline, "mappingoutput"):
            continue
        rows = _output_of(
            transform, inner, _named(transform, pipeline, end(definition, "input"), "mappingoutput")
        )
        # Of rows with unlisted fields, only those that are listed can be the ones that were renamed.
        rows = _with_names(transform, rows, [pair for pair in back if rows.listed(pair[0])])
        rows = _with_names(transform, rows, _renames(definition))
        if target := end(definition, "output"):
            transform.sent[target] = rows
        if not target or definition.flag("main_path"):
            main.append((bool(target), rows))
    return union([rows for targeted, rows in main if not targeted] or [rows for _, rows in main[:1]])


def _given(transform: Transform) -> Rows:
    """The rows that the caller gives, or else the fields that it declares."""
    walk = _walk(transform)
    if (rows := walk.entries.get(transform.name.lower())) is not None:
        return rows
    if walk.call is walk.job:
        transform.warn("NO_CALLER", "its rows come from a caller, and none is known")
    return _declared(transform.options)


def _mapping_input(transform: Transform) -> Rows:
    rows = _given(transform)
    needed = (transform.field(one.name, rows) for one in _declared(transform.options).fields)
    return appended(rows, [one for one in needed if not rows.listed(one.name) and not rows.whole])


def _taken(transform: Transform, handovers: Sequence[Handover]) -> Rows | None:
    outputs = [_walk(transform).tree.taken(one, transform.effects) for one in handovers]
    if not outputs or not all(outputs):
        return None
    transform.doubtful |= any(one.doubtful for one in outputs if one)
    return union([one.rows for one in outputs if one])


def _rows_from_result(transform: Transform) -> Rows:
    """Hop gives the rows as they were left, whatever fields are declared here."""
    walk = _walk(transform)
    if transform.name.lower() in walk.entries:
        return walk.entries[transform.name.lower()]
    if (rows := _taken(transform, walk.call.rows)) is None:
        transform.warn("NO_CALLER", "it takes the result rows of an earlier pipeline, and none is known")
        return _declared(transform.options)
    return rows


def _rows_to_result(transform: Transform) -> Rows:
    walk = _walk(transform)
    if _runs(transform):
        walk.outcome.results += (walk.hand_over(transform, "result", transform.rows),)
    return transform.rows


def _set_variables(transform: Transform) -> Rows:
    walk = _walk(transform)
    for entry in transform.options.each("fields/field") if _runs(transform) else ():
        name, field = entry.raw("variable_name"), entry.raw("field_name")
        found = [constant_values(walk, source, field) for source in transform.inputs]
        value: Value
        if not found:
            value = walk.variables.value_of(entry.raw("default_value"))
        elif len(found) == 1 and found[0] and len(set(found[0])) == 1 and not transform.field(field).origins:
            value = walk.expand(found[0][0])
        else:
            value = _value_from(transform, name, field)
        levels = _LEVELS.get(entry.raw("variable_type").upper(), EVERY_LEVEL)
        values = public(walk.tree.project, {name: value})
        walk.outcome.assignments += (Assignment(*pair, levels) for pair in values.items())
    return transform.rows


def _get_variables(transform: Transform) -> Rows:
    """A variable that was set from a field carries that field's value."""
    walk, added = _walk(transform), []
    for entry in transform.options.each("fields/field"):
        text = entry.raw("variable").strip()
        names = walk.variables.names_behind(text)
        # It decides no rows, so it does not count among the variables that the options use.
        walk.outcome.variables.update({name: walk.variables.shown(name) for name in sorted(names)})
        flow = Flow.IDENTITY if text[2:-1] in names else Flow.TRANSFORMATION
        origins = origins_behind(walk.tree, walk.variables, names, transform.effects)
        # The text around the variables is data.
        shown = ", ".join(_VARIABLE.findall(text)) or "a constant"
        added.append(
            Field(entry.text("name"), tuple(o.then(flow) for o in origins), stated_type(entry), shown)
        )
    return appended(transform.rows, added)


def _separately(transform: Transform, call: Call) -> Outcome:
    """A call that is a job of its own, or a workflow of them."""
    walk = _walk(transform)
    if not _runs(transform):
        return Outcome()
    walk.outcome.calls[call] = None
    outcome = walk.tree.outcome(call)
    # For a workflow, the calling pipeline is the first level above it.
    used = call.kind == "workflow"
    walk.outcome.assignments += (
        one._replace(levels=one.levels - used) for one in outcome.assignments if one.levels > used
    )
    return outcome


def _run_pipeline(transform: Transform) -> Rows | None:
    call = _call(transform, "pipeline")
    if not call or not (pipeline := _opened(transform, call)):
        return None
    takers, givers = _of_type(pipeline, "rowsfromresult"), _of_type(pipeline, "rowstoresult")
    if not takers and not (givers and transform.options.raw("result_rows_target_transform")):
        _separately(transform, call)
        return _declared(transform.options, "result_rows_field")
    grouping = transform.origins([transform.options.text("group_field")], Flow.GROUP_BY)
    rows = decided_by(transform.rows, grouping)
    inner = _sub_walk(transform, call, pipeline, (Entry(name, rows) for name in takers))
    if not givers:
        return _declared(transform.options, "result_rows_field")
    return union([_output_of(transform, inner, name) for name in givers])


def _run_workflow(transform: Transform) -> Rows | None:
    """Unlike a pipeline's, a workflow's result rows take the declared names, by position."""
    if not (call := _call(transform, "workflow")):
        return None
    given = _walk(transform).hand_over(transform, "rows", transform.rows)
    outcome = _separately(transform, replace(call, rows=(given,), takes_all=True))
    declared = _declared(transform.options, "result_rows_field")
    if not declared.fields or (rows := _taken(transform, outcome.results)) is None:
        return declared
    if not rows.whole:
        transform.warn("APPROXIMATE_LINEAGE", "it takes result fields by position, and here by name")
        return replace(rows, fields=tuple(transform.field(one.name, rows) for one in declared.fields))
    fields = [renamed(found, one.name) for one, found in zip(declared.fields, rows.fields, strict=False)]
    return Rows((*fields, *declared.fields[len(fields) :]), rows.row_origins)


def _executor(run: Callable[[Transform], Rows | None], *, keeps_input: bool) -> Rule:
    """:param keeps_input: Whether its input goes on with the statistics, and not as its main output."""

    def apply(transform: Transform) -> Rows:
        options, rows = transform.options, transform.rows
        result = run(transform)
        if result is None:
            declared = _declared(options, "result_rows_field")
            unknown = transform.origins_of(rows.fields, Flow.CONDITIONAL)
            result = Rows(tuple(one._replace(origins=unknown) for one in declared.fields))
            transform.doubtful |= bool(options.raw("result_rows_target_transform"))
        statistics = (
            Field(options.text(f"execution_{one}_field"), expression=f"the run's {one.replace('_', ' ')}")
            for one in _STATISTICS
        )
        name = options.text("result_files_file_name_field")
        # Hop's workflow executor takes no other name.
        file = Field("filename" if name and keeps_input else name, expression="a result file's name")
        targets: Mapping[str, Rows] = {
            "executors_output_transform": rows,
            "execution_result_target_transform": appended(rows if keeps_input else Rows(), statistics),
            "result_files_target_transform": appended(Rows(), [file]),
            "result_rows_target_transform": result,
        }
        for option, sent in targets.items():
            if target := options.raw(option):
                transform.sent[target] = decided_by(sent, rows.row_origins)
        return Rows() if keeps_input else rows

    return Rule(apply)


def _inject(transform: Transform) -> Rows:
    options = transform.options
    declared = _declared(options, "source_output_fields/source_output_field", "source_output_field_")
    call = _call(transform, "pipeline")
    if not call or not (template := _opened(transform, call)):
        return transform.with_unknown_fields(declared)
    if options.flag("no_execution"):
        walk = _walk(transform)
        walk.outcome.runs.pop(Invocation(walk.file_name, transform.name, "pipeline", call.file), None)
        walk.outcome.sub_pipelines[call.file] = None
        return declared
    entries = []
    if target := options.raw("stream_target_transform"):
        entries.append(Entry(target, transform.info(options.raw("stream_source_transform"))))
    inner = _sub_walk(transform, call, injected(transform, template), entries)
    if not (source := options.raw("source_transform")):
        return Rows()
    rows = _output_of(transform, inner, _named(transform, template, source))
    if not declared.fields or (rows.whole and not transform.doubtful):
        return rows
    # The declared fields are then the better list. One that the template lacks may come from any of its own.
    unknown = transform.origins_of(rows.fields, Flow.CONDITIONAL)
    fields = (next(iter(rows.candidates(one.name)), one._replace(origins=unknown)) for one in declared.fields)
    return transform.with_unknown_fields(replace(rows, fields=tuple(fields)), unknown)


def _kafka_consumer(transform: Transform) -> Rows:
    records, call = kafka_records(transform), _call(transform, "pipeline", "pipelinePath")
    if not call or not (pipeline := _opened(transform, call)):
        return _unfollowed(transform, Rows(), records)
    takers = _of_type(pipeline, "injector", "recordsfromstream")
    inner = _sub_walk(transform, call, pipeline, (Entry(name, records) for name in takers))
    if source := transform.options.text("subTransform"):
        return _output_of(transform, inner, _named(transform, pipeline, source))
    return Rows()


def _result_files(transform: Transform) -> Rows:
    return Rows(tuple(Field(name, expression=f"a result file's {name}") for name in _RESULT_FILE))


RULES = {
    "SimpleMapping": Rule(_mapping),
    "MultiMapping": Rule(_mapping, EVERY_INPUT),
    "Mapping": Rule(_mapping, EVERY_INPUT),
    "MappingInput": Rule(_mapping_input),
    "MappingOutput": rule(),
    "PipelineExecutor": _executor(_run_pipeline, keeps_input=False),
    "WorkflowExecutor": _executor(_run_workflow, keeps_input=True),
    "RowsFromResult": Rule(_rows_from_result),
    "RowsToResult": Rule(_rows_to_result),
    "FilesFromResult": Rule(_result_files),
    "FilesToResult": rule(),
    "SetVariable": Rule(_set_variables),
    "GetVariable": Rule(_get_variables),
    "MetaInject": Rule(_inject, EVERY_INPUT),
    "Injector": Rule(_given),
    "RecordsFromStream": Rule(_given),
    "KafkaConsumer": Rule(_kafka_consumer),
}
