"""Follows the rows through one pipeline, transform by transform."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.files import Box, Pipeline
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.context import (
    EVERY_INPUT,
    Effects,
    FileContext,
    Rule,
    Transform,
    appended,
    decided_by,
)
from hop_lineage_provider.lineage.pipelines.datasets import Datasets
from hop_lineage_provider.lineage.pipelines.unions import union, union_by_name
from hop_lineage_provider.lineage.rows import Field, Rows

MAX_FIELDS = 20_000

_ERROR_FIELDS = ("the number of errors", "the errors", "the fields in error", "the error codes")


class Outflow(NamedTuple):
    """What leaves one transform."""

    rows: Rows
    #: For the targets that get other rows than the main ones, by lower-case name.
    sent: Mapping[str, Rows]
    #: A transform at or before this one could not be followed.
    doubtful: bool

    @property
    def complete(self) -> bool:
        return self.rows.whole and not self.doubtful


class PipelineWalk(FileContext):
    """One call of a pipeline.

    :param rules: By the transform's type, in lower case.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        file_name: str,
        expand: Callable[[str], str],
        rules: Mapping[str, Rule],
        datasets: Datasets,
        effects: Effects,
    ) -> None:
        super().__init__(pipeline, file_name, expand, datasets, effects)
        self.outputs: dict[str, Outflow] = {}
        self._rules = rules
        self._sources: dict[str, list[str]] = {name: [] for name in pipeline.boxes}
        self._targets: dict[str, list[str]] = {name: [] for name in pipeline.boxes}
        for hop in pipeline.hops:
            if hop.enabled:
                self._sources[hop.target].append(hop.source)
                self._targets[hop.source].append(hop.target)

    def run(self) -> dict[str, Outflow]:
        """Each transform's output, in the file's order."""
        on_a_hop = {end for hop in self.pipeline.hops for end in hop[:2]}
        for name in self._in_order():
            # Hop does not start a transform whose hops are all disabled.
            runs = name not in on_a_hop or self._sources[name] or self._targets[name]
            self.outputs[name] = self._output(self.pipeline.boxes[name], self.effects if runs else Effects())
        return {name: self.outputs[name] for name in self.pipeline.boxes}

    def _in_order(self) -> Iterator[str]:
        """Each transform after those that send to it. A loop is entered where rows first reach it."""
        waiting = {name: len(sources) for name, sources in self._sources.items()}
        ready = deque(name for name, number in waiting.items() if not number)
        while waiting:
            if not ready:
                reached = (name for name, number in waiting.items() if number < len(self._sources[name]))
                ready.append(next(reached, next(iter(waiting))))
            yield (name := ready.popleft())
            del waiting[name]
            for target in self._targets[name]:
                if target in waiting:
                    waiting[target] -= 1
                    if not waiting[target]:
                        ready.append(target)

    def _output(self, box: Box, effects: Effects) -> Outflow:
        rule = self._rules.get(box.type.lower(), _UNKNOWN)
        before = {name: self.outputs[name] for name in self._sources[box.name] if name in self.outputs}
        inputs = {name: one.sent.get(box.name.lower(), one.rows) for name, one in before.items()}
        options = Options(box.element, self.expand)
        info = {name.lower() for path in rule.info for name in options.texts(path)}
        main = [
            rows for name, rows in inputs.items() if name.lower() not in info and rule.info != EVERY_INPUT
        ]
        # Any hop into an unknown transform may be an info hop, so positions say nothing.
        mixed = union_by_name(main) if rule is _UNKNOWN and len(main) > 1 else union(main)
        transform = Transform(self, box, effects, inputs, mixed)
        if box.name in self.pipeline.repeated:
            transform.warn(
                "TRANSFORM_NOT_UNDERSTOOD", "several transforms have this name, and one is followed"
            )
            transform.doubtful = True
        if len(before) < len(self._sources[box.name]):
            transform.warn("PIPELINE_LOOP", "its hops form a loop, so not all of its input is followed")
            transform.rows = transform.with_unknown_fields(transform.rows)
        elif rule is not _UNKNOWN and _layouts_differ(main):
            transform.doubtful = True
            if self._targets[box.name] or not rule.inert:
                transform.warn(
                    "LAYOUTS_DIFFER", "its inputs have different fields, which Hop mixes by position"
                )
        rows = rule.apply(transform)
        if len(rows.fields) > MAX_FIELDS:
            transform.warn("TRANSFORM_NOT_UNDERSTOOD", f"it has more than {MAX_FIELDS:,} fields")
            rows = transform.with_unknown_fields(Rows())
        handling = self.pipeline.error_handling.get(box.name)
        if handling and handling.target.lower() in map(str.lower, self._targets[box.name]):
            rows = decided_by(rows, (origin.then(Flow.FILTER) for origin in transform.examined))
            transform.sent[handling.target] = _error_rows(transform, rows, map(self.expand, handling.fields))
        return Outflow(
            transform.passed_through(rows),
            {name.lower(): transform.passed_through(one) for name, one in transform.sent.items()},
            transform.doubtful or any(one.doubtful for one in before.values()),
        )


def _layouts_differ(inputs: Sequence[Rows]) -> bool:
    layouts = {tuple(one.name.lower() for one in rows.fields) for rows in inputs if inputs[1:] and rows.whole}
    return len(layouts) > 1


def _error_rows(transform: Transform, output: Rows, names: Iterable[str]) -> Rows:
    """An error hop carries the transform's input, or a reader's own fields, and then the error fields."""
    rows = transform.rows if transform.rows.fields or transform.rows.unlisted else output
    causes = tuple(origin.then(Flow.CONDITIONAL) for origin in transform.examined)
    added = (Field(name, causes, expression=rule) for name, rule in zip(names, _ERROR_FIELDS, strict=True))
    return appended(decided_by(rows, output.row_origins), added)


def _unknown(transform: Transform) -> Rows:
    cause = f"its type {transform.type or '(none)'} is not known, so what it adds, reads or writes is missing"
    transform.warn("UNKNOWN_TRANSFORM", cause)
    # An option that is the name of an input field very likely uses that field.
    used = [text for text in transform.options.all_texts() if transform.rows.listed(text)]
    return transform.with_unknown_fields(transform.rows, transform.origins(used, Flow.CONDITIONAL))


_UNKNOWN = Rule(_unknown)
