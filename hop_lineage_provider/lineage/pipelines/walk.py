"""Follows the rows through one pipeline, transform by transform."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, zip_longest
from typing import NamedTuple

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.files import Box, Pipeline
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.context import Effects, Rule, Transform, appended
from hop_lineage_provider.lineage.pipelines.datasets import Datasets
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows, merged

MAX_FIELDS = 20_000

_ERROR_FIELDS = ("the number of errors", "the errors", "the fields in error", "the error codes")


class Output(NamedTuple):
    """What leaves one transform."""

    rows: Rows
    #: For the targets that get other rows than the main ones, by lower-case name.
    sent: Mapping[str, Rows]
    #: A transform at or before this one could not be followed.
    doubtful: bool

    @property
    def complete(self) -> bool:
        return self.rows.whole and not self.doubtful


class PipelineWalk:
    """One call of a pipeline.

    :param expand: Expands the variables of this call.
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
        self.pipeline = pipeline
        self.file_name = file_name
        self.expand = expand
        self.datasets = datasets
        self.effects = effects
        self.outputs: dict[str, Output] = {}
        self._rules = rules
        self._sources: dict[str, list[str]] = {name: [] for name in pipeline.boxes}
        self._targets: dict[str, list[str]] = {name: [] for name in pipeline.boxes}
        for hop in pipeline.hops:
            if hop.enabled:
                self._sources[hop.target].append(hop.source)
                self._targets[hop.source].append(hop.target)

    def run(self) -> dict[str, Output]:
        """Each transform's output, in the file's order."""
        on_a_hop = {end for hop in self.pipeline.hops for end in hop[:2]}
        for name in self._in_order():
            # Hop does not start a transform whose hops are all disabled.
            runs = name not in on_a_hop or self._sources[name] or self._targets[name]
            self.outputs[name] = self._output(self.pipeline.boxes[name], self.effects if runs else Effects())
        return {name: self.outputs[name] for name in self.pipeline.boxes}

    def passed_through(self, transform: Transform, rows: Rows) -> Rows:
        """The rows as they leave a transform: with unique names, and its name on what it made or changed."""
        if rows is transform.rows:
            return rows
        arriving = (transform.rows, *transform.inputs.values())
        known = {id(one) for incoming in arriving for one in incoming.fields}
        fields = (
            one if id(one) in known else one._replace(origins=_via(one.origins, transform.name))
            for one in rows.fields
        )
        deciding = {origin for incoming in arriving for origin in incoming.row_origins}
        row_origins = _via(rows.row_origins, transform.name, deciding)
        return Rows(tuple(_uniquely_named(fields)), row_origins, unlisted=rows.unlisted)

    def _in_order(self) -> Iterator[str]:
        """Each transform after those that send to it. Those on a loop come last."""
        waiting = {name: len(sources) for name, sources in self._sources.items()}
        ready = [name for name, number in waiting.items() if not number]
        for name in ready:
            yield name
            for target in self._targets[name]:
                waiting[target] -= 1
                if not waiting[target]:
                    ready.append(target)
        yield from (name for name, number in waiting.items() if number)

    def _output(self, box: Box, effects: Effects) -> Output:
        rule = self._rules.get(box.type.lower(), _UNKNOWN)
        before = {name: self.outputs[name] for name in self._sources[box.name] if name in self.outputs}
        inputs = {name: one.sent.get(box.name.lower(), one.rows) for name, one in before.items()}
        options = Options(box.element, self.expand)
        info = {name.lower() for path in rule.info for name in options.texts(path)}
        main = [rows for name, rows in inputs.items() if name.lower() not in info]
        transform = Transform(self, box, effects, inputs, union(main))
        if len(before) < len(self._sources[box.name]):
            transform.warn("PIPELINE_LOOP", "its hops form a loop, so not all of its input is followed")
            transform.rows = transform.with_unknown_fields(transform.rows)
        elif len({len(rows.fields) for rows in main if rows.whole}) > 1:
            transform.warn("LAYOUTS_DIFFER", "its inputs have different numbers of fields")
            transform.doubtful = True
        rows = rule.apply(transform)
        if len(rows.fields) > MAX_FIELDS:
            transform.warn("TRANSFORM_NOT_UNDERSTOOD", f"it has more than {MAX_FIELDS:,} fields")
            rows = transform.with_unknown_fields(Rows())
        if handling := self.pipeline.error_handling.get(box.name):
            transform.sent[handling.target] = _error_rows(transform, rows, map(self.expand, handling.fields))
        return Output(
            self.passed_through(transform, rows),
            {name.lower(): self.passed_through(transform, one) for name, one in transform.sent.items()},
            transform.doubtful or any(one.doubtful for one in before.values()),
        )


def union(inputs: Sequence[Rows]) -> Rows:
    """Rows from several hops. Hop lines their fields up by position, and the first hop gives the names."""
    if len(inputs) < 2:
        return inputs[0] if inputs else Rows()
    row_origins = tuple(dict.fromkeys(origin for rows in inputs for origin in rows.row_origins))
    if all(rows.whole for rows in inputs):
        columns = (list(filter(None, column)) for column in zip_longest(*(rows.fields for rows in inputs)))
        return Rows(tuple(_either(column[0].name, column) for column in columns), row_origins)

    # Where a position is not known, inputs that can be mixed at all have the same names.
    def named(name: str) -> Field:
        return _either(name, [one for rows in inputs for one in rows.candidates(name)] or [Field(name)])

    names = {one.name.lower(): one.name for rows in inputs for one in rows.fields}
    source = next(source for rows in inputs for source in rows.unlisted if source.expected)
    return Rows(tuple(map(named, names.values())), row_origins, unlisted=(source._replace(field=named),))


def _either(name: str, fields: Sequence[Field]) -> Field:
    if all(one is fields[0] for one in fields):
        return fields[0]
    field = merged(name, fields)
    return field._replace(origins=_via(field.origins))


def _via(origins: Iterable[Origin], transform: str = "", unless: Iterable[Origin] = ()) -> tuple[Origin, ...]:
    """Adds a transform to each origin's way. Two ways from one column become one, to keep them few."""
    ways: dict[tuple[object, ...], Origin] = {}
    for origin in origins:
        earlier = ways.get(key := origin[:4])
        steps = (*(earlier.via if earlier else ()), *origin.via)
        steps += (transform,) if transform and origin not in unless else ()
        ways[key] = origin._replace(via=tuple(dict.fromkeys(steps)))
    return tuple(ways.values())


def _uniquely_named(fields: Iterable[Field]) -> Iterator[Field]:
    """Hop calls a second field of one name `name_1`."""
    taken: set[str] = set()
    for one in fields:
        if one.name.lower() in taken:
            names = (f"{one.name}_{number}" for number in count(1))
            one = one._replace(name=next(name for name in names if name.lower() not in taken))
        taken.add(one.name.lower())
        yield one


def _error_rows(transform: Transform, output: Rows, names: Iterable[str]) -> Rows:
    """An error hop carries the transform's input, or a reader's own fields, and then the error fields."""
    rows = transform.rows if transform.rows.fields or transform.rows.unlisted else output
    added = (Field(name, expression=rule) for name, rule in zip(names, _ERROR_FIELDS, strict=True))
    return appended(rows, added)


def _unknown(transform: Transform) -> Rows:
    cause = f"its type {transform.type or '(none)'} is not known, so what it adds, reads or writes is missing"
    transform.warn("UNKNOWN_TRANSFORM", cause)
    # An option that is the name of an input field very likely uses that field.
    used = [text for text in transform.options.all_texts() if transform.rows.listed(text)]
    return transform.with_unknown_fields(transform.rows, transform.origins(used, Flow.CONDITIONAL))


_UNKNOWN = Rule(_unknown)
