"""Follows one call into the files that it calls, for the rows and variables that they leave."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.pipelines.files import Pipeline, PipelineFiles, Workflow
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.hop.variables import first_unresolved
from hop_lineage_provider.lineage.pipelines.call import (
    MAX_DEPTH,
    Assignment,
    Call,
    CallVariables,
    Handover,
    Invocation,
)
from hop_lineage_provider.lineage.pipelines.context import Effects, Rule, Transform, decided_by
from hop_lineage_provider.lineage.pipelines.datasets import Datasets
from hop_lineage_provider.lineage.pipelines.walk import Outflow, PipelineWalk
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Rows

#: How many other files are walked to derive one call.
MAX_WALKS = 10_000
#: After this many of them, a workflow that is called again and again gets no more values.
MAX_EXACT_WALKS = 1_500
#: How often workflows are walked for all calls together.
MAX_WORKFLOW_WALKS = 20_000
EVERY_LEVEL = MAX_DEPTH * 2

#: For one reading of a project, the workflows that any call found to be called in too many ways.
_MULTIPLYING = WeakKeyDictionary[PipelineFiles, set[str]]()


@dataclass
class Outcome:
    """What a call does besides reading and writing datasets."""

    calls: dict[Call, None] = field(default_factory=dict)
    runs: dict[Invocation, None] = field(default_factory=dict)
    #: The files that are part of its job.
    sub_pipelines: dict[str, None] = field(default_factory=dict)
    #: The variables that it read. None is one without a known value.
    variables: dict[str, str | None] = field(default_factory=dict)
    assignments: list[Assignment] = field(default_factory=list)
    #: Where the result rows that it ends with come from.
    results: tuple[Handover, ...] = ()
    #: What it leaves, by a `Handover`'s place.
    handed: dict[str, Outflow] = field(default_factory=dict)
    #: Only of a call that another takes rows from.
    effects: Effects = field(default_factory=Effects)


class CallTree:
    """What is shared by all the files that are walked to derive one call.

    :param walk_workflow: Fills the outcome of a workflow's call.
    """

    def __init__(
        self,
        files: PipelineFiles,
        datasets: Datasets,
        rules: Mapping[str, Rule],
        walk_workflow: Callable[["CallTree", Call, Outcome], object],
    ) -> None:
        self.files = files
        self.project = files.project
        self.datasets = datasets
        self.rules = rules
        #: Also those that were looked for in vain.
        self.opened: dict[str, None] = {}
        self.outcomes: dict[Call, Outcome] = {}
        #: The files that are being walked, outermost first.
        self.stack: list[str] = []
        self.walks = 0
        self.walks_of = Counter[str]()
        self._walk_workflow = walk_workflow
        self._multiplying = _MULTIPLYING.setdefault(files, set())

    @property
    def exhausted(self) -> bool:
        return (
            len(self.stack) > MAX_DEPTH
            or self.walks > MAX_WALKS
            or self.files.workflow_walks > MAX_WORKFLOW_WALKS
        )

    def multiplies(self, workflow: str) -> bool:
        """Whether the workflow is called in too many ways to follow each."""
        if self.walks > MAX_EXACT_WALKS and self.walks_of[workflow] > 1:
            self._multiplying.add(workflow)
        return workflow in self._multiplying

    def file_named(self, by: Transform, text: str) -> str | None:
        """The path in the project of a file that a transform or an action needs, or None and a warning."""
        text = text.strip().replace("\\", "/")
        shown = self.project.relative(safe_url(text) if "://" in text else text)
        if not text:
            by.warn("CALL_NOT_FOLLOWED", "it names no file")
        elif variable := first_unresolved(text):
            by.warn("CALL_NOT_FOLLOWED", f"its file {shown} is known only at run time", variable)
        elif scheme_of(self.project.relative(text)) not in (None, "file"):
            by.warn("CALL_NOT_FOLLOWED", f"its file {shown} is on another system, and is not read", shown)
        else:
            name = self.project.relative(self.files.path(text))
            self.opened[name] = None
            try:
                self.files.existing(name)
            except FileError:
                by.warn("CALL_NOT_FOLLOWED", f"its file {name} does not exist", name)
            else:
                return name
        return None

    def pipeline(self, name: str) -> Pipeline:
        self.opened[name] = None
        return self.files.pipeline(name)

    def workflow(self, name: str) -> Workflow:
        self.opened[name] = None
        return self.files.workflow(name)

    def walk_pipeline(self, call: Call, outcome: Outcome) -> "CalledWalk":
        walk = CalledWalk(self, call, self.pipeline(call.file), outcome.effects, outcome, call)
        walk.run()
        return walk

    def outcome(self, call: Call) -> Outcome:
        """What another call leaves. Its faults are reported when it is derived itself."""
        if call not in self.outcomes:
            self.opened[call.file] = None
            if self.exhausted or (call.kind == "workflow" and call.file in self.stack):
                return Outcome()
            outcome = self.outcomes[call] = Outcome()
            depth = len(self.stack)
            try:
                if call.kind == "workflow":
                    self._walk_workflow(self, call, outcome)
                elif self._may_leave(call):
                    self.walk_pipeline(call, outcome)
            except InputError:
                del self.stack[depth:]
        return self.outcomes[call]

    def _may_leave(self, call: Call) -> bool:
        """Most pipelines leave nothing, and their workflow need not walk them."""
        leaves, includes = self.files.hints(call.file)
        if leaves or not includes:
            return leaves
        pipeline = self.pipeline(call.file)
        variables = CallVariables.at_start(self.project, call, pipeline)
        for box in pipeline.boxes.values():
            if box.type.lower().endswith(("mapping", "metainject")) and box.type != "SchemaMapping":
                text = Options(box.element, variables.expand).text("filename")
                if scheme_of(self.project.relative(text)):
                    return True
                self.opened[name := self.project.relative(self.files.path(text))] = None
                try:
                    if any(self.files.hints(name)):
                        return True
                except FileError:
                    continue
        return False

    def taken(self, handover: Handover, effects: Effects) -> Outflow | None:
        """What another call leaves. The datasets behind it count as read by whoever takes it."""
        # That call may be the one that called this file, which is no cycle.
        stack, self.stack = self.stack, [""] * len(self.stack)
        try:
            outcome = self.outcome(handover.call)
        finally:
            self.stack = stack
        if output := outcome.handed.get(handover.place):
            rows = output.rows
            if handover.field:
                rows = Rows(tuple(rows.candidates(handover.field)), rows.row_origins)
                output = output._replace(rows=rows)
            origins = (*rows.row_origins, *(origin for one in rows.fields for origin in one.origins))
            effects.reads.update(dict.fromkeys(origin.relation for origin in origins))
            if not output.complete and effects is not outcome.effects:
                effects.reads.update(outcome.effects.reads)
                effects.warnings.update(outcome.effects.warnings)
        return output


class Entry(NamedTuple):
    """The rows that a caller gives to one transform of its sub-pipeline."""

    transform: str
    rows: Rows


class CalledWalk(PipelineWalk):
    """A pipeline's walk that can follow calls.

    :param job: The call whose job this is: another than `call` for a sub-pipeline.
    """

    def __init__(
        self,
        tree: CallTree,
        call: Call,
        pipeline: Pipeline,
        effects: Effects,
        outcome: Outcome,
        job: Call,
        entries: Iterable[Entry] = (),
    ) -> None:
        self.variables = CallVariables.at_start(tree.project, call, pipeline)
        super().__init__(pipeline, call.file, self.variables.expand, tree.rules, tree.datasets, effects)
        self.tree = tree
        self.call = call
        self.outcome = outcome
        self.job = job
        self.entries = {entry.transform.lower(): entry.rows for entry in entries}
        #: The columns behind the variables that its options use.
        self.deciding: tuple[Origin, ...] = ()

    def run(self) -> dict[str, Outflow]:
        self.tree.walks += 1
        self.tree.stack.append(self.file_name)
        first_write = len(self.effects.writes)
        try:
            outputs = super().run()
            self.deciding = decide_writes(self.tree, self.variables, self.effects, first_write)
        finally:
            self.tree.stack.pop()
        for name in sorted(self.variables.read):
            self.outcome.variables.setdefault(name, self.variables.shown(name))
        return outputs

    def leaving(self, name: str) -> Outflow:
        """A transform's output as the caller gets it."""
        output = self.outputs[name]
        return output._replace(rows=decided_by(output.rows, self.deciding))

    def hand_over(self, transform: Transform, what: str, rows: Rows) -> Handover:
        """Leaves rows for the files that run later."""
        place = f"{self.call.key}/{transform.name}/{what}"
        doubtful = transform.doubtful or any(self.outputs[name].doubtful for name in transform.inputs)
        deciding = origins_behind(self.tree, self.variables, self.variables.read, transform.effects)
        rows = decided_by(rows, (origin.then(Flow.FILTER) for origin in deciding))
        self.outcome.handed[place] = Outflow(rows, {}, doubtful)
        return Handover(self.job, place)


def origins_behind(
    tree: CallTree, variables: CallVariables, names: Iterable[str], effects: Effects
) -> tuple[Origin, ...]:
    """The columns from which these variables were set."""
    origins: list[Origin] = []
    for name in sorted(names):
        if not isinstance(value := variables.values.get(name), Handover):
            continue
        if output := tree.taken(value, effects):
            origins += (*output.rows.row_origins, *(o for one in output.rows.fields for o in one.origins))
        else:
            message = f"{value.call.file}: what it sets {name} from is too many calls away to be followed."
            effects.warnings[LineageWarning("TOO_MANY_CALLS", message, value.call.file)] = None
    return tuple(dict.fromkeys(origins))


def decide_writes(
    tree: CallTree, variables: CallVariables, effects: Effects, first: int = 0
) -> tuple[Origin, ...]:
    """A variable that was set from data may pick any rows, so its columns decide all that is written."""
    behind = origins_behind(tree, variables, variables.read, effects)
    deciding = tuple(origin.then(Flow.FILTER) for origin in behind)
    if deciding:
        effects.writes[first:] = [
            w._replace(rows=decided_by(w.rows, deciding)) for w in effects.writes[first:]
        ]
    return deciding
