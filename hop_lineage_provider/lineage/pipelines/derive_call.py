"""Derives one call of a pipeline or a workflow by itself."""

from collections.abc import Sequence

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.pipelines.files import PipelineFiles
from hop_lineage_provider.lineage.pipelines.call import Call
from hop_lineage_provider.lineage.pipelines.call_graph import CallResult, FileLoad, TransformOutput
from hop_lineage_provider.lineage.pipelines.call_tree import CallTree, Outcome, decide_writes
from hop_lineage_provider.lineage.pipelines.context import Write
from hop_lineage_provider.lineage.pipelines.datasets import Datasets
from hop_lineage_provider.lineage.pipelines.rules import RULES
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.workflows.actions import model_runs, record_effects
from hop_lineage_provider.lineage.workflows.flow import walk_workflow


def derive_call(
    files: PipelineFiles, call: Call, datasets: Datasets, taken: Sequence[tuple[str, Relation]] = ()
) -> CallResult:
    """:param taken: Transforms whose rows are taken from outside, each with the dataset that those are."""
    tree = CallTree(files, datasets, RULES, walk_workflow)
    outcome = tree.outcomes[call] = Outcome()
    loads: list[FileLoad] = []
    warnings = []
    try:
        loads = (
            _workflow(tree, call, outcome)
            if call.kind == "workflow"
            else _pipeline(tree, call, outcome, taken)
        )
    except InputError as error:
        cause = files.cause(error)
        message = f"{cause}." if cause.startswith(call.file) else f"{call.file}: {cause}."
        warnings.append(LineageWarning(error.code, message, call.file))
    return CallResult(
        tuple(loads),
        tuple(outcome.calls),
        tuple(outcome.runs),
        tuple(outcome.sub_pipelines),
        tuple(tree.opened),
        tuple(warnings),
    )


def _pipeline(
    tree: CallTree, call: Call, outcome: Outcome, taken: Sequence[tuple[str, Relation]]
) -> list[FileLoad]:
    walk = tree.walk_pipeline(call, outcome)
    names = {name.lower(): name for name in walk.outputs}
    for wanted, relation in taken:
        if name := names.get(wanted.lower()):
            outcome.effects.writes.append(Write(relation, walk.leaving(name).rows, name))
        else:
            message = f"{call.file} has no transform {wanted!r}, whose rows a model or a feed takes."
            outcome.effects.warnings[LineageWarning("TRANSFORM_NOT_FOUND", message, call.file)] = None
    outputs = tuple(
        TransformOutput(name, box.type, one.rows.fields, one.complete, one.rows.whole)
        for name, box in walk.pipeline.boxes.items()
        for one in [walk.outputs[name]]
    )
    return [FileLoad(call.file, None, outcome.effects, outcome.variables, outputs, walk.pipeline.description)]


def _workflow(tree: CallTree, call: Call, outcome: Outcome) -> list[FileLoad]:
    loads = []
    for action in walk_workflow(tree, call, outcome):
        effects, variables = action.effects, action.variables
        try:
            record_effects(action)
            outcome.runs.update(dict.fromkeys(model_runs(action)))
            read = {name: variables.shown(name) for name in sorted(variables.read)}
        except InputError as error:
            action.warn(error.code, tree.files.cause(error))
            read = {}
        if effects.writes:
            decide_writes(tree, variables, effects)
        if effects.reads or effects.writes or effects.warnings:
            loads.append(FileLoad(call.file, action.name, effects, read))
    return loads
