"""What a transform's rule sees, and what it can record about its pipeline."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hop_lineage_provider.core.job import Flow, Query
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.pipelines.files import Box, Pipeline
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.datasets import Datasets
from hop_lineage_provider.lineage.pipelines.unions import lacking, via
from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, one_of

#: As a rule's `info`: it has no main input, and takes each hop's rows from `inputs`.
EVERY_INPUT = ("*",)

_OPERATOR = re.compile(r"[-+*/|(]")
_SPELLING = re.compile(r"""[\s"`]""")


class Write(NamedTuple):
    """What one transform stores in a dataset."""

    relation: Relation
    #: The fields are named as the dataset's columns. Unlisted ones are stored under their own names.
    rows: Rows
    transform: str


@dataclass
class Effects:
    """What a pipeline does to datasets. A sub-pipeline that is called with rows adds to its caller's."""

    reads: dict[Relation, None] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)
    #: The columns behind every field that a transform names: the pipeline fails without them.
    referenced: dict[Origin, None] = field(default_factory=dict)
    warnings: dict[LineageWarning, None] = field(default_factory=dict)
    queries: dict[Query, None] = field(default_factory=dict)


@dataclass(eq=False)
class FileContext:
    """What all the transforms of a pipeline share in one call."""

    pipeline: Pipeline
    file_name: str
    #: Expands the variables of this call.
    expand: Callable[[str], str]
    datasets: Datasets
    effects: Effects


class Rule(NamedTuple):
    """How one type of transform turns the rows of its inputs into its own."""

    apply: Callable[["Transform"], Rows]
    #: The options that name its info transforms, whose rows are not part of its main input.
    info: tuple[str, ...] = ()
    #: It does nothing with its rows but pass them on.
    inert: bool = False


class Transform:
    """One transform in one call of its pipeline."""

    def __init__(
        self, context: FileContext, box: Box, effects: Effects, inputs: Mapping[str, Rows], rows: Rows
    ) -> None:
        self.context = context
        self.name = box.name
        self.type = box.type
        self.options = Options(box.element, context.expand)
        self.effects = effects
        #: What arrives over each hop, info hops too, by the name of the transform that sends it.
        self.inputs = inputs
        #: The main input.
        self.rows = rows
        #: Rows that go to one target only, instead of the main output.
        self.sent: dict[str, Rows] = {}
        #: Set when the list of fields may be wrong, and so may all that follow.
        self.doubtful = False
        #: The columns behind the values that it computes with or stores, any of which may fail a row.
        self.examined: dict[Origin, None] = {}

    def info(self, name: str) -> Rows:
        """The rows of an info transform."""
        for source, rows in self.inputs.items():
            if source.lower() == name.lower():
                return rows
        self.warn(
            "TRANSFORM_NOT_FOUND", f"it needs rows from {name or 'a transform'}, and no hop brings them"
        )
        return self.with_unknown_fields(Rows())

    def field(self, name: str, rows: Rows | None = None) -> Field:
        """A field that the transform needs, by default from its main input. A missing one is a warning."""
        rows = self.rows if rows is None else rows
        found = rows.listed(name)[:1] or _computed_as(name, rows) or (rows.candidates(name) if name else [])
        if len(found) > 1:
            # A source from which the field was removed gives an empty one.
            found = [one for one in found if one.origins or one.expression] or found[:1]
        if len(found) == 1:
            self.effects.referenced.update(dict.fromkeys(found[0].origins))
            return found[0]
        if found:
            places = ", ".join(source.label for source in rows.unlisted)
            self.warn("AMBIGUOUS_COLUMN", f"its field {name} could come from any of: {places}", name)
            return one_of(name, found)
        if name:
            self.warn("UNKNOWN_COLUMN", f"it needs the field {name}, which does not reach it", name)
            self.doubtful = True
        return Field(name)

    def origins(
        self, names: Iterable[str], flow: Flow, rows: Rows | None = None, *, masking: bool = False
    ) -> tuple[Origin, ...]:
        """What these fields come from, one step further on. Empty names are skipped."""
        return self.origins_of([self.field(name, rows) for name in names if name], flow, masking=masking)

    def origins_of(self, fields: Iterable[Field], flow: Flow, *, masking: bool = False) -> tuple[Origin, ...]:
        origins = dict.fromkeys(origin for one in fields for origin in one.origins)
        if flow is not Flow.IDENTITY:
            self.examined.update(origins)
        return tuple(dict.fromkeys(origin.then(flow, masking) for origin in origins))

    def names_or_all(self, names: Sequence[str]) -> Sequence[str]:
        """The names, or every field's where an empty list means all."""
        if not names and not self.rows.whole:
            self.warn(
                "APPROXIMATE_LINEAGE", "it uses every field of its input, and not all of them are known"
            )
        return names or [one.name for one in self.rows.fields]

    def with_unknown_fields(self, rows: Rows, origins: tuple[Origin, ...] = ()) -> Rows:
        """The rows, and any further field that a later transform names. The caller has said why."""
        self.doubtful = True
        if not origins and not rows.whole:
            # Such a field may be ours or the open source's, and the source is the likelier.
            return rows
        # The rows outlive the walk, so they must not refer to the transform and its XML.
        expression = f"set by {self.name}"
        source = Unlisted(self.name, lambda name: Field(name, origins, expression=expression))
        return replace(rows, unlisted=(*rows.unlisted, source))

    def read(self, rows: Rows) -> Rows:
        """Records that the pipeline reads the datasets behind these rows."""
        self.effects.reads.update(dict.fromkeys(rows.relations))
        self.effects.referenced.update(dict.fromkeys(rows.referenced))
        return Rows(rows.fields, rows.row_origins, unlisted=rows.unlisted)

    def write(self, relation: Relation, rows: Rows) -> None:
        """Records that the pipeline stores these rows, whose fields are named as the dataset's columns."""
        self.examined.update(dict.fromkeys(origin for one in rows.fields for origin in one.origins))
        self.effects.writes.append(Write(relation, self.passed_through(rows), self.name))

    def passed_through(self, rows: Rows) -> Rows:
        """The rows as they leave it: with unique names, and its name on what it made or changed."""
        if rows is self.rows:
            return rows
        arriving = (self.rows, *self.inputs.values())
        fields, row_origins = rows.fields, rows.row_origins
        if fields is not self.rows.fields:
            known = {id(one) for incoming in arriving for one in incoming.fields}
            fields = tuple(
                [
                    one if id(one) in known else Field(one.name, via(one.origins, self.name), *one[2:])
                    for one in fields
                ]
            )
            names = {one.name.lower() for one in fields}
            if len(names) < len(fields) or "" in names:
                fields = tuple(uniquely_named(fields))
        if row_origins is not self.rows.row_origins:
            deciding = {origin for incoming in arriving for origin in incoming.row_origins}
            row_origins = via(row_origins, self.name, deciding)
        return Rows(fields, row_origins, unlisted=rows.unlisted)

    def warn(self, code: str, cause: str, missing: str | None = None) -> None:
        file = self.context.file_name
        message = f"{file}, transform {self.name}: {cause}."
        self.effects.warnings[LineageWarning(code, message, file, self.name, missing)] = None


def _computed_as(name: str, rows: Rows) -> list[Field]:
    """MySQL, Oracle and others name a result without an alias by its text, such as `SUM(o.amount)`."""
    if not _OPERATOR.search(name):
        return []
    wanted = _SPELLING.sub("", name).lower()
    alike = (one for one in rows.fields if _SPELLING.sub("", one.expression or "").lower() == wanted)
    return [renamed(one, name) for one in alike]


def appended(rows: Rows, fields: Iterable[Field]) -> Rows:
    """The rows with more fields at the end. Fields without a name are skipped."""
    return replace(rows, fields=(*rows.fields, *(one for one in fields if one.name)))


def overwritten(rows: Rows, name: str, new: Field) -> Rows:
    """The rows with another field in the place of the one called `name`."""
    old = next(iter(rows.listed(name)), None)
    if old is None:
        return appended(rows, [new])
    return replace(rows, fields=tuple(new if one is old else one for one in rows.fields))


def without(rows: Rows, names: Sequence[str]) -> Rows:
    dropped = {name.lower() for name in names}
    return replace(
        rows,
        fields=tuple(one for one in rows.fields if one.name.lower() not in dropped),
        unlisted=tuple(lacking(source, dropped) for source in rows.unlisted) if dropped else rows.unlisted,
    )


def renamed(one: Field, name: str) -> Field:
    """The field under another name. An empty name leaves it as it is."""
    return one._replace(name=name, folded_name=None) if name and name != one.name else one


def uniquely_named(fields: Iterable[Field], beside: Iterable[Field] = ()) -> Iterator[Field]:
    """Hop calls a second field of one name `name_1`. Fields without a name are skipped."""
    # Each name that is taken, with the last number tried for it.
    taken = {one.name.lower(): 0 for one in beside}
    for one in (one for one in fields if one.name):
        name, lower = one.name, one.name.lower()
        while name.lower() in taken:
            taken[lower] += 1
            name = f"{one.name}_{taken[lower]}"
        taken[name.lower()] = 0
        yield renamed(one, name)


def decided_by(rows: Rows, origins: Iterable[Origin]) -> Rows:
    """The rows, with more columns that decide which rows there are."""
    return replace(rows, row_origins=tuple(dict.fromkeys((*rows.row_origins, *origins))))
