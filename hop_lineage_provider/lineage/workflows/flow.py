"""Follows a workflow from its start, with the variables and result rows that each action begins with."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.hop.pipelines.files import Box, Pipeline, Workflow
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.call import (
    Assignment,
    Call,
    CallVariables,
    Handover,
    Invocation,
    Kind,
    Value,
    public,
)
from hop_lineage_provider.lineage.pipelines.call_tree import EVERY_LEVEL, CallTree, Outcome
from hop_lineage_provider.lineage.pipelines.context import Effects, FileContext
from hop_lineage_provider.lineage.workflows.actions import Action

#: An action is followed with this many sets of variables. After that, those that differ count as unknown.
MAX_STATES = 32

_LEVELS = {"CURRENT_WORKFLOW": 0, "CURRENT_JOB": 0, "PARENT_WORKFLOW": 1, "PARENT_JOB": 1}
_PROPERTY = re.compile(r"^[ \t]*([^\s#!=:][^\s=:]*)[ \t]*[=:]?[ \t]*(.*?)\r?$", re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|(.))")


class _State(NamedTuple):
    variables: Mapping[str, Value]
    rows: tuple[Handover, ...]


class _Next(NamedTuple):
    name: str
    state: _State
    #: For a branch that runs after another: how many variables had been set when they parted.
    parted_at: int | None = None


def walk_workflow(tree: CallTree, call: Call, outcome: Outcome) -> list[Action]:
    """Fills the outcome, and gives each action once for each state in which it is reached."""
    workflow = tree.workflow(call.file)
    tree.walks += 1
    tree.walks_of[call.file] += 1
    tree.files.workflow_walks += 1
    tree.stack.append(call.file)
    try:
        return _Flow(tree, call, workflow, outcome).run()
    finally:
        tree.stack.pop()


class _Flow:
    def __init__(self, tree: CallTree, call: Call, workflow: Workflow, outcome: Outcome) -> None:
        self._tree = tree
        self._call = call
        self._workflow = workflow
        self._outcome = outcome
        self._set_names: list[str] = []
        self._for_callers: dict[str, Assignment] = {}
        self._no_transforms = Pipeline(workflow.path, workflow.name, None, {}, {}, (), {})

    def run(self) -> list[Action]:
        boxes, targets = self._workflow.boxes, _targets(self._workflow)
        variables = CallVariables.at_start(self._tree.project, self._call, self._workflow)
        first = _State(variables.handed_down(), self._call.rows)
        pending = [_Next(box.name, first) for box in boxes.values() if _is_start(box)][:1]
        if boxes and not pending:
            raise FileError("BAD_PIPELINE", self._workflow.path, "it has no Start action, so none of it runs")
        seen: dict[str, list[_State]] = {}
        actions, results = [], dict[Handover, None]()
        while pending:
            name, state, parted_at = pending.pop()
            if parted_at is not None:
                # Variables are the whole workflow's, and the other branch may or may not have set them.
                unsure = dict.fromkeys(self._set_names[parted_at:])
                state = state._replace(variables={**state.variables, **unsure})
            earlier = seen.setdefault(name, [])
            if len(earlier) >= MAX_STATES:
                state = _common(earlier[-1], state)
            if state in earlier:
                continue
            earlier.append(state)
            actions.append(action := self._action(boxes[name], state))
            try:
                state = self._after(action, state)
            except InputError as error:
                action.warn(error.code, self._tree.files.cause(error))
            if not targets[name]:
                results.update(dict.fromkeys(state.rows))
            for target, follows in reversed(targets[name]):
                pending.append(_Next(target, state, len(self._set_names) if follows else None))
        self._outcome.results = tuple(results)
        self._outcome.assignments += self._for_callers.values()
        return actions

    def _action(self, box: Box, state: _State) -> Action:
        tree = self._tree
        variables = CallVariables(tree.project, state.variables)
        context = FileContext(
            self._no_transforms, self._call.file, variables.expand, tree.datasets, Effects()
        )
        return Action(context, box, tree, variables)

    def _after(self, action: Action, state: _State) -> _State:
        kind = action.type.upper()
        if kind == "SET_VARIABLES":
            for name, text, scope in _definitions(action):
                now = CallVariables(self._tree.project, state.variables)
                levels = _LEVELS.get(scope.upper(), EVERY_LEVEL)
                state = self._assigned(state, Assignment(now.expand(name), now.value_of(text), levels))
        elif kind in ("PIPELINE", "WORKFLOW", "REPEAT") and (call := self._call_of(action, state)):
            self._outcome.runs[Invocation(self._call.file, action.name, call.kind, call.file, call=call)] = (
                None
            )
            if self._tree.exhausted:
                action.warn("TOO_MANY_CALLS", f"{call.file} is not followed: calls are too many or too deep")
                return state
            self._outcome.calls[call] = None
            outcome = self._tree.outcome(call)
            for one in outcome.assignments:
                state = self._assigned(state, one._replace(levels=one.levels - 1))
            if kind == "REPEAT" and outcome.assignments:
                # Each round begins with what the last one set.
                changing = dict.fromkeys(one.name for one in outcome.assignments)
                again = Call(call.file, call.kind, {**call.inherited, **changing}, call.passed)
                self._outcome.calls[again] = None
            state = state._replace(rows=outcome.results or call.rows)
        return state

    def _assigned(self, state: _State, assignment: Assignment) -> _State:
        values = public(self._tree.project, {assignment.name: assignment.value})
        for name, value in values.items():
            self._set_names.append(name)
            if assignment.levels:
                agreed = self._for_callers.get(name, assignment).value == value
                self._for_callers[name] = Assignment(name, value if agreed else None, assignment.levels)
        return state._replace(variables={**state.variables, **values})

    def _call_of(self, action: Action, state: _State) -> Call | None:
        options, tree = action.options, self._tree
        if not (file := tree.file_named(action, options.text("filename"))):
            return None
        repeats = action.type.upper() == "REPEAT"
        kind: Kind = "workflow" if action.type.upper() == "WORKFLOW" else "pipeline"
        passed: dict[str, Value] = {}
        for entry in options.each("parameters/parameter"):
            if field := entry.raw("stream_name").strip():
                passed[entry.raw("name")] = state.rows[0]._replace(field=field) if state.rows else None
            else:
                passed[entry.raw("name")] = action.variables.value_of(entry.raw("value"))
        if kind == "workflow":
            # Hop passes a workflow only the parameters that it declares.
            declared = tree.workflow(file).parameters
            passed = {name: value for name, value in passed.items() if name in declared}
        takes_all = options.flag("parameters/pass_all_parameters", default=True)
        if tree.multiplies(file):
            cause = f"{file} is called in too many ways, and is followed without its callers' values and rows"
            action.warn("TOO_MANY_CALLS", cause)
            return Call(file, "workflow", dict.fromkeys(state.variables), dict.fromkeys(passed), takes_all)
        return Call(
            file,
            Call.of(file).kind if repeats else kind,
            state.variables,
            public(tree.project, passed),
            takes_all,
            ()
            if repeats or (options.flag("clear_rows") and not options.flag("exec_per_row"))
            else state.rows,
        )


def _is_start(box: Box) -> bool:
    options = Options(box.element, str)
    return box.type.upper() in ("SPECIAL", "START") and not options.flag("dummy")


def _targets(workflow: Workflow) -> dict[str, list[tuple[str, bool]]]:
    """Each action's next ones in Hop's order, each with whether an earlier of them may have run before it."""
    conditions: dict[tuple[str, str], bool] = {}
    for box in list(workflow.boxes.values())[:1]:
        for hop in Options(box.element.getroottree().getroot(), str).each("hops/hop"):
            if not hop.flag("unconditional") and hop.has("evaluation"):
                conditions[hop.raw("from"), hop.raw("to")] = hop.flag("evaluation")
    targets: dict[str, list[tuple[str, bool]]] = {name: [] for name in workflow.boxes}
    met: dict[str, set[bool | None]] = {name: set() for name in workflow.boxes}
    for source, target, enabled in workflow.hops:
        if enabled:
            condition = conditions.get((source, target))
            follows = met[source] if condition is None else met[source] - {not condition}
            targets[source].append((target, bool(follows)))
            met[source].add(condition)
    return targets


def _common(one: _State, other: _State) -> _State:
    """What two states agree on. Applied again and again it stops changing, which ends a loop."""
    names = {**one.variables, **other.variables}
    agreed = {
        name: value if one.variables.get(name) == other.variables.get(name) else None
        for name, value in names.items()
    }
    return _State(agreed, one.rows if one.rows == other.rows else ())


def _definitions(action: Action) -> Iterator[tuple[str, str, str]]:
    """The name, value and scope of each variable that a Set variables action sets."""
    options = action.options
    if options.raw("filename"):
        text = re.sub(r"(?<!\\)\\\r?\n[ \t]*", "", action.text_of(options.text("filename")))
        for name, value in _PROPERTY.findall(text):
            plain = _ESCAPE.sub(lambda match: match[2] or chr(int(match[1], 16)), value)
            yield name, plain, options.raw("file_variable_type")
    for entry in options.each("fields/field"):
        yield entry.raw("variable_name"), entry.raw("variable_value"), entry.raw("variable_type")
