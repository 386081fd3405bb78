"""Follows all the calls of a project's pipelines and workflows, and names their jobs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.lineage.pipelines.call import MAX_DEPTH, Call, Invocation
from hop_lineage_provider.lineage.pipelines.context import Effects
from hop_lineage_provider.lineage.rows import Field

MAX_CALLS = 50_000

#: The datasets that a load reads, and those that it writes.
_Touched = tuple[frozenset[NodeKey], frozenset[NodeKey]]


class TransformOutput(NamedTuple):
    """A transform's main output."""

    name: str
    type: str
    fields: tuple[Field, ...]
    complete: bool
    #: It has no fields beyond these, although they may be in doubt.
    whole: bool = True


@dataclass(frozen=True, eq=False)
class FileLoad:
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
    """It keeps no XML."""

    loads: tuple[FileLoad, ...]
    #: The further calls that it makes, other than those of sub-pipelines.
    calls: tuple[Call, ...]
    runs: tuple[Invocation, ...]
    sub_pipelines: tuple[str, ...]
    #: Paths in the project, with those of files that were looked for in vain.
    opened: tuple[str, ...]
    #: Why the file itself could not be read.
    warnings: tuple[LineageWarning, ...] = ()


@dataclass(frozen=True)
class CallGraph:
    """Every call of a project's pipelines and workflows."""

    #: Calls that differ only in what their file does not read share one result.
    results: Mapping[Call, CallResult]
    #: By the job's name. The loads of one job touch the same datasets, and their lineage adds up.
    jobs: Mapping[str, tuple[FileLoad, ...]]
    runs: tuple[Invocation, ...]
    #: Those that belong to no job, such as a file that cannot be read, by the file that was called.
    doubts: Mapping[str, Iterable[LineageWarning]]
    #: The pipelines and workflows that were read: the chosen ones, and those that they call.
    files: frozenset[str]

    @property
    def warnings(self) -> list[LineageWarning]:
        return list({one: None for file in sorted(self.doubts) for one in self.doubts[file]})


def follow_calls(chosen: Iterable[str], derive: Callable[[Call], CallResult]) -> CallGraph:
    """:param chosen: Paths in the project.
    :param derive: Is asked once for each call.
    """
    known = _Results(derive)
    # Workflows first, since they call most of the rest.
    candidates = sorted(set(chosen), key=lambda file: (Call.of(file).kind != "workflow", file))
    # Who calls a file shows only once its callers are derived, so the first round may start from too many.
    trial = _Reach(known)
    starts = [file for file in candidates if trial.start_from(file)]
    reach = _Reach(known)
    for file in (*(file for file in starts if file not in trial.called), *candidates):
        reach.start_from(file)
    results = list(dict.fromkeys(reach.results.values()))
    loads = [load for result in results for load in result.loads]
    warnings: dict[str, dict[LineageWarning, None]] = {}
    for call, result in reach.results.items():
        jobless = (one for load in result.loads if not any(_touched(load)) for one in load.effects.warnings)
        warnings.setdefault(call.file, {}).update(dict.fromkeys((*result.warnings, *jobless)))
    for warning in reach.warnings:
        warnings[warning.file or ""][warning] = None
    return CallGraph(
        reach.results,
        dict(sorted(_jobs(loads), key=lambda job: job[0])),
        tuple(dict.fromkeys(run for result in results for run in result.runs)),
        warnings,
        frozenset(reach.files),
    )


class _Results:
    """Derives a pipeline once for each distinct set of the variables that it reads."""

    def __init__(self, derive: Callable[[Call], CallResult]) -> None:
        self._derive = derive
        self._by_call: dict[Call, CallResult] = {}
        self._read: dict[str, dict[tuple[str, ...], None]] = {}

    def __getitem__(self, call: Call) -> CallResult:
        if call not in self._by_call:
            self._by_call[call] = self._shared(call) or self._derived(call)
        return self._by_call[call]

    def _shared(self, call: Call) -> CallResult | None:
        alike = (self._by_call.get(_narrowed(call, names)) for names in self._read.get(call.file, ()))
        return next(filter(None, alike), None)

    def _derived(self, call: Call) -> CallResult:
        result = self._derive(call)
        if call.kind == "pipeline" and result.loads and not result.calls:
            names = tuple(sorted(result.loads[0].variables))
            self._read.setdefault(call.file, {})[names] = None
            self._by_call[_narrowed(call, names)] = result
        return result


def _narrowed(call: Call, names: Sequence[str]) -> Call:
    """Stands for all the calls that agree on these variables."""
    inherited, passed = (
        {name: one[name] for name in names if name in one} for one in (call.inherited, call.passed)
    )
    return Call(f"{call.file}\0{names}", call.kind, inherited, passed, call.takes_all, call.rows)


class _Reach:
    """The calls that follow from running some files by themselves."""

    def __init__(self, known: _Results) -> None:
        self._known = known
        self.results: dict[Call, CallResult] = {}
        self.files: set[str] = set()
        self.called: set[str] = set()
        self.warnings: list[LineageWarning] = []

    def start_from(self, file: str) -> bool:
        """False, with nothing done, for a file that was reached before."""
        if file in self.files:
            return False
        self._visit(Call.of(file), ())
        return True

    def _visit(self, call: Call, callers: tuple[str, ...]) -> None:
        result = self.results[call] = self._known[call]
        self.files.update((call.file, *result.sub_pipelines))
        self.called.update(result.sub_pipelines)
        path = (*callers, call.file)
        for further in result.calls:
            if further.file in path:
                circle = " > ".join((*path[path.index(further.file) :], further.file))
                self._warn("CALL_CYCLE", call, f"its calls form a cycle, which is followed once: {circle}")
            elif len(path) > MAX_DEPTH or len(self.results) >= MAX_CALLS:
                cause = f"{further.file} is not followed: calls are too many or too deep"
                self._warn("TOO_MANY_CALLS", call, cause)
            else:
                self.called.add(further.file)
                if further not in self.results:
                    self._visit(further, path)

    def _warn(self, code: str, call: Call, cause: str) -> None:
        self.warnings.append(LineageWarning(code, f"{call.file}: {cause}.", call.file))


def _touched(load: FileLoad) -> _Touched:
    effects = load.effects
    return frozenset(one.key for one in effects.reads), frozenset(one.relation.key for one in effects.writes)


def _jobs(loads: Iterable[FileLoad]) -> Iterator[tuple[str, tuple[FileLoad, ...]]]:
    by_name: dict[str, dict[_Touched, list[FileLoad]]] = {}
    for load in loads:
        if any(touched := _touched(load)):
            stem = load.file[:-4] if load.file.lower().endswith((".hpl", ".hwf")) else load.file
            name = f"pipeline/{stem}" if load.action is None else f"workflow/{stem}/{load.action}"
            by_name.setdefault(name, {}).setdefault(touched, []).append(load)
    for name, variants in by_name.items():
        labels = _labels(variants) if len(variants) > 1 else [""]
        for label, alike in zip(labels, variants.values(), strict=True):
            yield f"{name}[{label}]" if label else name, tuple(alike)


def _labels(variants: Mapping[_Touched, Sequence[FileLoad]]) -> list[str]:
    """What tells one file's jobs apart: the variables that name their datasets, or else the datasets."""
    for describe in (_naming_variables, _written_names, _dataset_ids):
        facts = [describe(touched, loads) for touched, loads in variants.items()]
        common = set.intersection(*facts)
        labels = [",".join(sorted(one - common)) for one in facts]
        if len(set(labels)) == len(labels):
            break
    return labels


def _naming_variables(touched: _Touched, loads: Sequence[FileLoad]) -> set[str]:
    """Only values that a dataset's name shows anyway, since any other may be data."""
    names = "\n".join(f"{key.namespace}\n{key.name}" for keys in touched for key in keys).lower()
    shown = (
        {f"{name}={value}" for name, value in load.variables.items() if value and value.lower() in names}
        for load in loads
    )
    return set.intersection(*shown)


def _written_names(touched: _Touched, loads: Sequence[FileLoad]) -> set[str]:
    return {key.name for key in touched[1]}


def _dataset_ids(touched: _Touched, loads: Sequence[FileLoad]) -> set[str]:
    sides = zip(("from", "to"), touched, strict=True)
    return {f"{side} {key.namespace}/{key.name}" for side, keys in sides for key in keys}
