"""Describes pipelines: what they read and write, who runs them, and the fields of each transform."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hop_lineage_provider.core.collecting import seldom_collecting
from hop_lineage_provider.core.errors import AmbiguousNameError, FileError, InputError
from hop_lineage_provider.core.job import RunBy
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.redaction import masked_text
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.pipelines import files_named
from hop_lineage_provider.hop.models.files import Selection
from hop_lineage_provider.lineage.derive import Derivation, derive, derive_alone
from hop_lineage_provider.lineage.pipelines.call_graph import CallResult, TransformOutput
from hop_lineage_provider.render.pipelines import FieldSource, PipelineDescription, TransformDescription
from hop_lineage_provider.workspace.workspace import Workspace


class DescribedPipelines(NamedTuple):
    pipelines: list[PipelineDescription]
    warnings: tuple[LineageWarning, ...]


def describe_pipelines(workspace: Workspace, files: Sequence[str] = ()) -> DescribedPipelines:
    """A pipeline that nothing read runs by itself is described with its parameters' defaults.

    :param files: Pipelines, or workflows for the pipelines that they run. Default: all that are read.
    :raises FileError: If a named file is not there. One that is broken is a warning.
    """
    named = [_path(workspace, file) for file in files]
    with seldom_collecting():
        derivation = derive(workspace.models, _selection(workspace, bool(named)), workspace.namespaces)
        results: dict[str, dict[CallResult, None]] = {}
        for call, result in derivation.calls.results.items():
            results.setdefault(call.file, {})[result] = None
        runners = _runners(derivation)
        warnings = [] if named else derivation.calls.warnings
        pending = list(dict.fromkeys(named)) or sorted(derivation.calls.files)
        described, seen = [], set(pending)
        for file in pending:
            own = list(results.get(file) or [derive_alone(derivation, file)])
            loads = [load for result in own for load in result.loads]
            warnings += (one for result in own for one in result.warnings)
            warnings += (one for load in loads for one in load.effects.warnings)
            if file.lower().endswith(".hwf"):
                called = dict.fromkeys(
                    call.file for one in own for call in one.calls if call.file not in seen
                )
                seen.update(called)
                pending += called
            elif loads:
                described.append(
                    PipelineDescription(
                        file,
                        _keys(one.key for load in loads for one in load.effects.reads),
                        _keys(one.relation.key for load in loads for one in load.effects.writes),
                        _run_by(file, runners),
                        [*map(_transform, zip(*(load.outputs for load in loads), strict=True))],
                    )
                )
    advisory = derivation.index.advisory
    safe = (one._replace(message=masked_text(one.message), advisory=advisory) for one in warnings)
    return DescribedPipelines(described, tuple(dict.fromkeys((*workspace.project.warnings, *safe))))


def _path(workspace: Workspace, name: str) -> str:
    project = workspace.project
    path = project.path(name)
    if path.is_file():
        return project.relative(path)
    found = files_named(name, map(project.relative, project.files(".hpl", ".hwf")))
    if len(found) > 1:
        raise AmbiguousNameError(f"The pipeline {name}", found)
    if not found:
        raise FileError("FILE_NOT_FOUND", path, "there is no such file")
    return found[0]


def _selection(workspace: Workspace, may_be_empty: bool) -> Selection:
    settings = workspace.settings
    try:
        return workspace.models.select(settings.group, settings.models)
    except InputError as error:
        if error.code == "NO_MODELS" and may_be_empty:
            return Selection((), {})
        raise


def _runners(derivation: Derivation) -> dict[str, list[RunBy]]:
    found: dict[str, list[RunBy]] = {}
    for run in derivation.calls.runs:
        found.setdefault(run.target, []).append(RunBy(run.file, run.action))
    return found


def _run_by(file: str, runners: dict[str, list[RunBy]]) -> list[RunBy]:
    """Nearest first."""
    files = [file]
    found: dict[RunBy, None] = {}
    for called in files:
        for one in runners.get(called, ()):
            found[one] = None
            files += [] if one.file in files else [one.file]
    return list(found)


def _keys(keys: Iterable[NodeKey]) -> list[NodeKey]:
    return list(dict.fromkeys(map(_masked, keys)))


def _masked(key: NodeKey) -> NodeKey:
    return key._replace(namespace=masked_text(key.namespace), name=masked_text(key.name))


def _transform(calls: Sequence[TransformOutput]) -> TransformDescription:
    """The first call's fields, with their sources in every call that has the same fields."""
    first = calls[0]
    names = [field.name for field in first.fields]
    alike = [one for one in calls if [field.name for field in one.fields] == names]
    fields = []
    for position, name in enumerate(names):
        origins = (origin for one in alike for origin in one.fields[position].origins)
        sources = (FieldSource(_masked(one.relation.key), one.column, one.flow) for one in origins)
        fields.append((name, list(dict.fromkeys(sources))))
    complete = len(alike) == len(calls) and all(one.complete for one in calls)
    return TransformDescription(first.name, first.type, complete, fields)
