"""What a transform's rule sees, and what it can record about its pipeline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.pipelines.files import Box
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted

if TYPE_CHECKING:
    from hop_lineage_provider.lineage.pipelines.walk import PipelineWalk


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


class Rule(NamedTuple):
    """How one type of transform turns the rows of its inputs into its own."""

    apply: Callable[["Transform"], Rows]
    #: The options that name its info transforms, whose rows are not part of its main input.
    info: tuple[str, ...] = ()


class Transform:
    """One transform in one call of its pipeline."""

    def __init__(
        self, walk: "PipelineWalk", box: Box, effects: Effects, inputs: Mapping[str, Rows], rows: Rows
    ) -> None:
        self.walk = walk
        self.name = box.name
        self.type = box.type
        self.options = Options(box.element, walk.expand)
        self.effects = effects
        #: What arrives over each hop, info hops too, by the name of the transform that sends it.
        self.inputs = inputs
        #: The main input.
        self.rows = rows
        #: Rows that go to one target only, instead of the main output.
        self.sent: dict[str, Rows] = {}
        #: Set when the list of fields may be wrong, and so may all that follow.
        self.doubtful = False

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
        found = rows.listed(name)[:1] or (rows.candidates(name) if name else [])
        if len(found) == 1:
            self.effects.referenced.update(dict.fromkeys(found[0].origins))
            return found[0]
        if found:
            places = ", ".join(source.label for source in rows.unlisted)
            self.warn("AMBIGUOUS_COLUMN", f"its field {name} could come from any of: {places}", name)
        elif name:
            self.warn("UNKNOWN_COLUMN", f"it needs the field {name}, which does not reach it", name)
        return Field(name)

    def origins(
        self, names: Iterable[str], flow: Flow, rows: Rows | None = None, *, masking: bool = False
    ) -> tuple[Origin, ...]:
        """What these fields come from, one step further on. Empty names are skipped."""
        fields = (self.field(name, rows) for name in names if name)
        return tuple(dict.fromkeys(origin for one in fields for origin in one.origins_as(flow, masking)))

    def with_unknown_fields(self, rows: Rows, origins: tuple[Origin, ...] = ()) -> Rows:
        """The rows, and any further field that a later transform names. The caller has said why."""
        self.doubtful = True
        if not origins and not rows.whole:
            # Such a field may be ours or the open source's, and the source is the likelier.
            return rows
        source = Unlisted(self.name, lambda name: Field(name, origins, expression=f"set by {self.name}"))
        return replace(rows, unlisted=(*rows.unlisted, source))

    def read(self, rows: Rows) -> Rows:
        """Records that the pipeline reads the datasets behind these rows."""
        self.effects.reads.update(dict.fromkeys(rows.relations))
        self.effects.referenced.update(dict.fromkeys(rows.referenced))
        return Rows(rows.fields, rows.row_origins, unlisted=rows.unlisted)

    def write(self, relation: Relation, rows: Rows) -> None:
        """Records that the pipeline stores these rows, whose fields are named as the dataset's columns."""
        self.effects.writes.append(Write(relation, self.walk.passed_through(self, rows), self.name))

    def warn(self, code: str, cause: str, missing: str | None = None) -> None:
        file = self.walk.file_name
        message = f"{file}, transform {self.name}: {cause}."
        self.effects.warnings[LineageWarning(code, message, file, self.name, missing)] = None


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
    return replace(rows, fields=tuple(one for one in rows.fields if one.name.lower() not in dropped))


def decided_by(rows: Rows, origins: Iterable[Origin]) -> Rows:
    """The rows, with more columns that decide which rows there are."""
    return replace(rows, row_origins=tuple(dict.fromkeys((*rows.row_origins, *origins))))
