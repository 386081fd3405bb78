"""What deriving one unit gives, and the builders that its rules fill in."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.job import Alias, HopIdentity, Job, LoadSetting, Query
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows

#: For each file that is read by position, the place of each lower-case name that the reader gives a column.
Layouts = dict[Hashable, dict[str, int]]


class Subject(NamedTuple):
    """What a warning is about, such as the table `hub_bike` of a model file."""

    file: str
    kind: str
    #: Empty for the file as a whole.
    name: str
    advisory: bool | None = None

    def warning(self, code: str, cause: str, missing: str | None = None) -> LineageWarning:
        place = f"{self.file}, {self.kind} {self.name}" if self.name else self.file
        return LineageWarning(
            code, f"{place}: {cause}.", self.file, self.name or None, missing, self.advisory
        )


class Output(NamedTuple):
    """A dataset that a job writes, and where its columns come from."""

    relation: Relation
    #: By lower-case column name. None holds what decides the rows.
    origins: Mapping[str | None, tuple[Origin, ...]]
    #: For `SELECT *` over unknown columns: where a column that only its readers mention comes from.
    passes_on: Rows | None = None


@dataclass(frozen=True, eq=False)
class Draft:
    """A job before linking, which gives it its datasets and column edges."""

    job: Job
    subject: Subject
    inputs: tuple[Relation, ...]
    outputs: tuple[Output, ...]
    #: Columns that the job names, whether or not they reach an output.
    referenced: tuple[Origin, ...]
    layouts: Layouts
    #: What a pipeline writes, as it was known before. Its `outputs` have only the columns that it fills.
    targets: tuple[Relation, ...] = ()

    def origins(self) -> Iterator[Origin]:
        for output in self.outputs:
            for origins in output.origins.values():
                yield from origins
        yield from self.referenced

    @cached_property
    def relations(self) -> tuple[Relation, ...]:
        """All that it consulted: its targets, its inputs, and whatever it names a column of."""
        named = [origin.relation for origin in self.origins()]
        return tuple(dict.fromkeys([*self.targets, *self.inputs, *named]))

    @cached_property
    def mentions(self) -> tuple[Origin, ...]:
        """The columns that it names although their dataset, as it saw it, does not list them."""
        return tuple([one for one in self.origins() if one.column.lower() not in one.relation.columns])


@dataclass(frozen=True, eq=False)
class Fragment:
    """The lineage of one unit. It holds for as long as the look-ups in `consulted` give the same answers."""

    drafts: tuple[Draft, ...]
    #: Each look-up with its answer, in the order in which they were made.
    consulted: Mapping[Hashable, object]
    #: The unit's own names for tables, each with the id of the table's relation.
    aliases: tuple[tuple[Hashable, Alias], ...] = ()


class OutputBuilder:
    def __init__(self, relation: Relation, knowledge: Knowledge) -> None:
        self.relation = relation
        self.knowledge = knowledge
        self.columns = dict(relation.columns)
        self.origins: dict[str | None, dict[Origin, None]] = {}
        self.passes_on: Rows | None = None

    def add(
        self,
        name: str,
        type_name: str | None = None,
        origins: Iterable[Origin] = (),
        expression: str | None = None,
        role: str | None = None,
        size: str | None = None,
    ) -> None:
        """Adds a column. A name that is already a column keeps its place and gains the origins."""
        if not name:
            return
        column, lower = Column(name, type_name, expression, role, size), name.lower()
        known = self.columns.setdefault(lower, column)
        if known is not column:
            self.columns[lower] = Column._make(old or new for old, new in zip(known, column, strict=True))
        self.origins.setdefault(lower, {}).update(dict.fromkeys(origins))

    def copy(self, name: str, source: Field, role: str | None = None) -> None:
        self.add(name, source.type, source.origins, source.describe(), role)

    def filter_by(self, origins: Iterable[Origin]) -> None:
        """Adds columns that decide which rows there are."""
        self.origins.setdefault(None, {}).update(dict.fromkeys(origins))

    def build(self) -> Output:
        relation = replace(self.relation, knowledge=self.knowledge, columns=dict(self.columns))
        return Output(relation, {name: tuple(found) for name, found in self.origins.items()}, self.passes_on)


@dataclass(eq=False)
class JobBuilder:
    """Collects what one job reads, and the doubts about it."""

    subject: Subject
    inputs: dict[Relation, None] = field(default_factory=dict)
    referenced: dict[Origin, None] = field(default_factory=dict)
    query: Query | None = None
    warnings: list[LineageWarning] = field(default_factory=list)
    layouts: Layouts = field(default_factory=dict)
    load_settings: list[LoadSetting] = field(default_factory=list)

    def read(self, *relations: Relation) -> None:
        self.inputs.update(dict.fromkeys(relations))

    def refer_to(self, origins: Iterable[Origin]) -> None:
        """Notes columns without which the job fails, whether or not they reach an output."""
        self.referenced.update(dict.fromkeys(origins))

    def warn(self, code: str, cause: str, missing: str | None = None) -> None:
        self.warnings.append(self.subject.warning(code, cause, missing))

    def draft(
        self, key: NodeKey, outputs: Iterable[Output], identity: HopIdentity | None, description: str | None
    ) -> Draft:
        job = Job(
            key,
            identity=identity,
            query=self.query,
            description=description,
            warnings=tuple(self.warnings),
            load_settings=tuple(dict.fromkeys(self.load_settings)),
        )
        return Draft(
            job, self.subject, tuple(self.inputs), tuple(outputs), tuple(self.referenced), self.layouts
        )
