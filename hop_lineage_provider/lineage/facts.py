"""Says of each unit of a derivation which facts it gives, and which it depends on.

| Fact | Given by | Read by |
|---|---|---|
| `file`, `connection` | an edit | whoever opened or used it |
| `stored` | an edit to a catalog record | whoever sought the feeds over a table of that name |
| `name` | each model with a table of that name | whoever sought that name |
| `outline` | a model: all but its prose and SQL | whoever opened it for its definitions |
| `columns`, `at` | the model of the table | whoever read the table; a feed over it |
| `aliases` | each model with another name for the table | its model |
| `runs` | whatever calls, runs or reads the unit | that unit |
| `written` | each pipeline that writes the table | those that need its columns |
| `dataset` | all that have a say in its columns | all that read or write it |
| `key`, `job` | all that use that name for a dataset or a job | the same |
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, cast

import msgspec
from pydantic import BaseModel

from hop_lineage_provider.core.job import Alias
from hop_lineage_provider.hop.models.files import AnyModelFile, ModelFile
from hop_lineage_provider.hop.project.paths import folded
from hop_lineage_provider.lineage.derive import Derivation, Stages
from hop_lineage_provider.lineage.derived import (
    ANY_SOURCE_MODEL,
    Basis,
    FileUse,
    UnitRecord,
    fact,
    pack_relation,
)
from hop_lineage_provider.lineage.models.feeds import Feed
from hop_lineage_provider.lineage.models.index import ModelIndex, Table
from hop_lineage_provider.lineage.models.units import UnitResult
from hop_lineage_provider.lineage.pipelines.units import DerivedCall
from hop_lineage_provider.lineage.relation import Relation

#: No rule reads these of another model's table.
_PRIVATE = frozenset({"description", "source_sql", "sql_query"})


def basis_of(derivation: Derivation) -> Basis | None:
    """None where a result does not follow from the unit's own facts: a broken file, or too many calls."""
    index = derivation.index
    doubts = (*derivation.warnings.values(), *(one.job.warnings for one in derivation.jobs))
    too_many_calls = any(one.code == "TOO_MANY_CALLS" for own in doubts for one in own)
    if index.broken.warnings or not index.answered_all or too_many_calls:
        return None
    facts = _Facts(derivation)
    return Basis(
        index.chosen,
        index.selection.pipelines.chosen,
        index.selection.pipelines.named,
        tuple(catalog.name for catalog in index.catalogs),
        {name: unit.record() for name, unit in facts.units.items()},
        {fact("dataset", id_): pack_relation(one) for id_, one in derivation.relations.items()},
        frozenset(facts.fixed()),
    )


class _Unit:
    def __init__(self) -> None:
        self.gives: defaultdict[str, list[object]] = defaultdict(list)
        self.reads: set[str] = set()
        self.joins: set[str] = set()
        self.files: dict[FileUse, None] = {}
        self.aliases: list[tuple[str, Alias]] = []

    def record(self) -> UnitRecord:
        gives = {name: _digest(said) for name, said in self.gives.items()}
        reads = self.reads | self.joins
        return UnitRecord(gives, tuple(reads), tuple(self.joins), tuple(self.files), tuple(self.aliases))


class _Facts:
    """A digest has the unit's name in it, unless several units that say the same are as good as one."""

    def __init__(self, derivation: Derivation) -> None:
        self._derivation = derivation
        self._index = index = derivation.index
        self.units: defaultdict[str, _Unit] = defaultdict(_Unit)
        self._of_feeds: dict[Feed, list[str]] = {}
        self._shapes: dict[Relation, bytes] = {}
        self._tables_at = {
            table.address for file in index.selection.files for table in index.tables_in(file)
        } - {None}
        for file in derivation.files:
            self._note_model(file)
        for name, result in derivation.results.items():
            self._note_result(name, result)
        for name, masked in derivation.masked.items():
            self.units[name].reads.update(self._asked(masked.consulted), [fact("file", name)])
        for name, call in derivation.pipelines.derived:
            self._note_call(name, call)
        self._note_callers()
        for stages in derivation.jobs:
            self._note_job(stages)

    def fixed(self) -> Iterator[str]:
        """What tables outside the chosen models depend on: those have no unit."""
        yield fact("catalog")
        for file in self._index.other_models:
            yield fact("connection", folded(file.config.target_database or ""))
            yield from self._asked(self._derivation.tables.consulted_by(file))

    def _note_model(self, file: AnyModelFile) -> None:
        name = self._index.name_of(file)
        unit, tables = self.units[name], self._index.tables_in(file)
        unit.gives[fact("outline", name)].append(_OUTLINE.encode(file.model))
        unit.reads.update((fact("file", name), fact("connection", folded(file.config.target_database or ""))))
        unit.joins.add(fact("runs", self._index.chosen[name]))
        if tables:
            unit.gives[fact("catalog")] += name, tables[0].catalog.name
        for table, draft in zip(tables, self._derivation.results[name].fragment.drafts, strict=True):
            shape = self._shape(draft.outputs[0].relation)
            for known_as in {table.name.lower(), table.stored_name.lower()}:
                unit.gives[fact("name", known_as)] += table.relation.id, table.name, table.address
            unit.gives[fact("columns", table.relation.id)].append(shape)
            unit.gives[fact("at", table.address)] += name, shape
            unit.reads.add(fact("aliases", table.relation.id))

    def _note_result(self, name: str, result: UnitResult) -> None:
        unit = self.units[name]
        unit.joins.add(fact("runs", name))
        unit.reads.update(self._asked(result.fragment.consulted))
        for table, alias in result.fragment.aliases:
            unit.aliases.append((of := fact("aliases", table), alias))
            unit.gives[of] += name, alias
        for feed in result.feeds:
            unit.gives[fact("runs", feed.unit)] += name, self._index.name_of(feed.file), feed.position
        for use in result.pipelines:
            unit.gives[fact("runs", use.file)] += name, use.feed and use.feed.relation.id, *use[2:]

    def _note_call(self, name: str, call: DerivedCall) -> None:
        unit = self.units[name]
        unit.reads.update(self._asked(call.consulted))
        unit.joins.update((fact("runs", name), *(fact("written", address) for address in call.needs)))

    def _note_callers(self) -> None:
        """Jobs and their runners are in the order of the calls, so all that a file runs is told all of it."""
        pipelines, said = self._derivation.pipelines, defaultdict[str, list[object]](list)
        targets: defaultdict[str, set[str]] = defaultdict(set)
        reached = set(self._derivation.calls.results.values())
        for call, derived in sorted(pipelines.current.items(), key=lambda one: one[0].key):
            result, is_run = derived.result, derived.result in reached
            runs = [(*run[:-1], run.call and run.call.key) for run in result.runs]
            said[call.file] += is_run, [one.key for one in result.calls], runs, result.sub_pipelines
            targets[call.file].update(
                (one.file for one in result.calls), (run.target for run in result.runs), result.sub_pipelines
            )
            gives = self.units[call.file].gives
            for feed in derived.feeds if is_run else ():
                gives[fact("runs", feed.unit)] += call.file, self._index.name_of(feed.file), feed.position
            for address, columns in derived.written.items() if is_run else ():
                gives[fact("written", address)] += call.key, columns
        for name, own in targets.items():
            digest = _digest([name, said[name]])
            for target in own:
                self.units[name].gives[fact("runs", target)].append(digest)

    def _note_job(self, stages: Stages) -> None:
        name, draft, fitted, _ = stages
        unit = self.units[name]
        unit.gives[own := fact("job", draft.job.key)].append(name)
        unit.joins.add(own)
        written = [output.relation for output in fitted.outputs]
        for relation, writes in (
            *((one, False) for one in draft.inputs),
            *((o.relation, True) for o in draft.outputs),
        ):
            if relation.location and relation.location.folder:
                unit.files[FileUse(fact("dataset", relation.id), relation.location, writes)] = None
        if not draft.job.identity:
            for relation in (output.relation for output in draft.outputs):
                unit.gives[fact("written", relation.id)].append(name)
        elif draft.job.warnings:
            unit.joins.update(fact("written", one.id) for one in (*draft.inputs, *written))
        self._note_datasets(stages)

    def _note_datasets(self, stages: Stages) -> None:
        name, draft, fitted, _ = stages
        unit, written = self.units[name], [output.relation for output in fitted.outputs]
        passes_on = any(output.passes_on for output in fitted.outputs)
        mentions = defaultdict[Hashable, list[object]](list)
        for origin in fitted.mentions:
            mentions[origin.relation.id].append(origin[1:3])
        for relation in (*written, *fitted.relations):
            unit.reads.add(dataset := fact("dataset", relation.id))
            for known_as in {relation.key, self._derivation.relations[relation.id].key}:
                unit.joins.add(key := fact("key", known_as))
                if dataset not in unit.gives[key]:
                    unit.gives[key] += [dataset, name] if unit.gives[key] else [dataset]
            if feed := self._index.feeds.of(relation):
                unit.reads.update(self._of_feed(feed))
                unit.joins.add(fact("at", relation.address))
            is_own = relation in written
            if relation.is_defined and not (is_own and draft.job.identity):
                continue  # Its model alone has a say.
            said: list[object] = [self._shape(relation), mentions.get(relation.id)]
            if passes_on or (feed and relation.address in self._tables_at):
                # What others name then depends on this job, and the other way round.
                said += name, [one[1:3] for one in fitted.origins()], passes_on and _sources(stages)
                unit.joins.add(dataset)
            elif is_own:
                said.append(draft.job.key)
            if said not in unit.gives[dataset]:
                unit.gives[dataset].append(said)

    def _asked(self, consulted: Mapping[Hashable, object]) -> Iterator[str]:
        """The facts behind a resolver's look-ups."""
        index = self._index
        for question, answer in consulted.items():
            if isinstance(question, Table):
                yield fact("columns", question.relation.id)
                continue
            method, *arguments = cast("tuple[Any, ...]", question)
            if method in (ModelIndex.namesakes, ModelIndex.tables_at, ModelIndex.loaders_of):
                yield fact("name", arguments[0].table)
            elif method is ModelIndex.tables_in_folder:
                yield fact("name", arguments[1])
                yield from self._of_models(table.file for table in cast("list[Table]", answer))
            elif method is ModelIndex.feeds_at:
                catalog, address = arguments
                yield fact("stored", address.table)
                for feed in index.feeds.named(catalog, address.table):
                    yield from self._of_feed(feed)
            elif method is ModelIndex.database:
                yield fact("connection", folded(arguments[0] or ""))
            elif method is ModelIndex.opened:
                yield fact("file", answer)
            elif isinstance(answer, Feed):
                yield from self._of_feed(answer)
            else:
                found = answer if isinstance(answer, list) else [answer]
                yield from self._of_models(one for one in found if isinstance(one, ModelFile))

    def _of_models(self, files: Iterable[AnyModelFile]) -> Iterator[str]:
        for name in map(self._index.name_of, files):
            yield fact("outline" if name in self._index.chosen else "file", name)

    def _of_feed(self, feed: Feed) -> list[str]:
        if feed not in self._of_feeds:
            found = [
                fact(
                    "file", self._index.project.relative(feed.catalog.file_on_disk(feed.namespace, feed.name))
                )
            ]
            if feed.relation.address and feed.relation.location:
                found.append(fact("connection", folded(feed.relation.location.connection_name or "")))
                found.append(fact("stored", feed.relation.address.table))
            if feed.definition or feed.record is None:
                found.append(ANY_SOURCE_MODEL)
            self._of_feeds[feed] = found
        return self._of_feeds[feed]

    def _shape(self, relation: Relation) -> bytes:
        """All that others can learn of it, which is not how its columns are filled."""
        if relation not in self._shapes:
            self._shapes[relation] = _digest(pack_relation(relation.as_read()))
        return self._shapes[relation]


def _sources(stages: Stages) -> list[object]:
    """Where the columns come from that a job passes on without knowing them."""
    unknown = (
        one for output in stages.fitted.outputs if output.passes_on for one in output.passes_on.unlisted
    )
    return [(one.label, one.expected) for one in unknown]


def _outline(part: BaseModel) -> object:
    return [
        value
        for name, value in part.__dict__.items()
        if name in part.__pydantic_fields__ and name not in _PRIVATE
    ]


_OUTLINE = msgspec.msgpack.Encoder(enc_hook=_outline)
_PLAIN = msgspec.msgpack.Encoder(enc_hook=str)


def _digest(value: object) -> bytes:
    return hashlib.blake2b(_PLAIN.encode(value), digest_size=10).digest()
