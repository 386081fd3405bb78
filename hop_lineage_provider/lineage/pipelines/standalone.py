"""Derives one call of a pipeline or a workflow by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.pipelines.call import Call, Run
from hop_lineage_provider.lineage.pipelines.called import Derivation, Files, Outcome, decide_writes
from hop_lineage_provider.lineage.pipelines.context import Effects, Write
from hop_lineage_provider.lineage.pipelines.datasets import Datasets, PlainDatasets
from hop_lineage_provider.lineage.pipelines.walk import PipelineWalk
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Field
from hop_lineage_provider.lineage.workflows.actions import model_runs, record_effects
from hop_lineage_provider.lineage.workflows.flow import walk_workflow


class TransformOutput(NamedTuple):
    """A transform's main output."""

    name: str
    type: str
    fields: tuple[Field, ...]
    complete: bool


@dataclass(frozen=True, eq=False)
class Load:
    """One call of a pipeline with its sub-pipelines, or one action in a call of a workflow."""

    file: str
    #: None for a pipeline.
    action: str | None
    effects: Effects
    #: The variables that it read. None is a secret, or one without a known value.
    variables: Mapping[str, str | None]
    #: In the file's order.
    outputs: tuple[TransformOutput, ...] = ()
    description: str | None = None


@dataclass(frozen=True, eq=False)
class CallResult:
    """It keeps no XML, and stays true until one of `opened`, or a dataset that it consulted, changes."""

    loads: tuple[Load, ...]
    #: The further calls that it makes, other than those of sub-pipelines.
    calls: tuple[Call, ...]
    runs: tuple[Run, ...]
    sub_pipelines: tuple[str, ...]
    #: Paths in the project, with those of files that were looked for in vain.
    opened: tuple[str, ...]
    #: Why the file itself could not be read.
    warnings: tuple[LineageWarning, ...] = ()


def derive_call(
    files: Files, call: Call, datasets: Datasets, taken: Sequence[tuple[str, Relation]] = ()
) -> CallResult:
    """:param taken: Transforms whose rows are taken from outside, each with the dataset that those are."""
    derivation = _derivation(files, datasets)
    outcome = derivation.outcomes[call] = Outcome()
    loads: list[Load] = []
    warnings = []
    try:
        loads = (
            _workflow(derivation, call, outcome)
            if call.kind == "workflow"
            else _pipeline(derivation, call, outcome, taken)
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
        tuple(derivation.opened),
        tuple(warnings),
    )


def walk_file(project: Project, path: AnyPath) -> PipelineWalk:
    """Walks a pipeline as if it were run by itself, with no models to consult."""
    derivation = _derivation(Files(project), PlainDatasets(project))
    call = Call(project.relative(path), "pipeline")
    return derivation.walk_pipeline(call, derivation.outcomes.setdefault(call, Outcome()))


def _derivation(files: Files, datasets: Datasets) -> Derivation:
    # Imported late, for the projects that have no pipeline.
    from hop_lineage_provider.lineage.pipelines.rules import RULES

    return Derivation(files, datasets, RULES, walk_workflow)


def _pipeline(
    derivation: Derivation, call: Call, outcome: Outcome, taken: Sequence[tuple[str, Relation]]
) -> list[Load]:
    walk = derivation.walk_pipeline(call, outcome)
    names = {name.lower(): name for name in walk.outputs}
    for wanted, relation in taken:
        if name := names.get(wanted.lower()):
            outcome.effects.writes.append(Write(relation, walk.leaving(name).rows, name))
        else:
            message = f"{call.file} has no transform {wanted!r}, whose rows a model or a feed takes."
            outcome.effects.warnings[LineageWarning("TRANSFORM_NOT_FOUND", message, call.file)] = None
    outputs = tuple(
        TransformOutput(name, box.type, walk.outputs[name].rows.fields, walk.outputs[name].complete)
        for name, box in walk.pipeline.boxes.items()
    )
    return [Load(call.file, None, outcome.effects, outcome.variables, outputs, walk.pipeline.description)]


def _workflow(derivation: Derivation, call: Call, outcome: Outcome) -> list[Load]:
    loads = []
    for action in walk_workflow(derivation, call, outcome):
        effects, variables = action.effects, action.variables
        try:
            record_effects(action)
            outcome.runs.update(dict.fromkeys(model_runs(action)))
            read = {name: variables.shown(name) for name in sorted(variables.read)}
        except InputError as error:
            action.warn(error.code, derivation.files.cause(error))
            read = {}
        if effects.writes:
            decide_writes(derivation, variables, effects)
        if effects.reads or effects.writes or effects.warnings:
            loads.append(Load(call.file, action.name, effects, read))
    return loads
