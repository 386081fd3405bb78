"""Atlas as a source and as a target."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from hop_lineage_provider.backends.atlas.entities import (
    EVENT,
    JOB,
    TABLE,
    TYPES,
    process_of,
    qualified_name,
    table_key,
    tables_of,
)
from hop_lineage_provider.backends.atlas.rest import HIDDEN, AtlasRest, Way
from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.protocol import Delivery, Ownership, Receipt, Source, Target
from hop_lineage_provider.backends.seeds import GateCache, seed_name
from hop_lineage_provider.backends.sending import pruned, send_each
from hop_lineage_provider.core.dataset import Dataset, Location
from hop_lineage_provider.core.errors import AmbiguousNameError, SeedNotFoundError, ServiceError
from hop_lineage_provider.core.files import load_json
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces, NodeKey, dataset_key, job_key
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, Seed, TableSeed
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.merging import lineage_of, read_event
from hop_lineage_provider.events.reading import items, part, text
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed

_BATCH = 50
_WAYS: dict[Direction, tuple[Way, ...]] = {
    Direction.UPSTREAM: ("INPUT",),
    Direction.DOWNSTREAM: ("OUTPUT",),
    Direction.BOTH: ("INPUT", "OUTPUT"),
}


class AtlasBackend(Source, Target):
    def __init__(self, config: BackendConfig, namespaces: Namespaces, project_key: str | None = None) -> None:
        self._rest = AtlasRest(config)
        self.where = self._rest.where
        self.namespaces = namespaces
        self._search = SeedSearch(self.where, namespaces, project_key)
        self._cache = GateCache(self._ours, SeedSearch(self.where, namespaces, project_key, exact=True))

    def fetch(self, question: Question | None = None) -> Lineage:
        """Our jobs are read from the events that they carry, and everyone else's from the lineage API."""
        ours = self._cache.read()
        if question is None:
            warning = LineageWarning(
                "ONLY_HOP_TABLES", f"Other tools' entities in {self.where} are not listed."
            )
            return Lineage(ours.jobs.values(), (*ours.warnings, warning))
        return self._with_foreign(ours, self._own_seed(ours, question.seed), question, whole=True)

    def fetch_seed(self, project_key: str | None, question: Question) -> Lineage:
        ours = self._cache.lineage_with(question.seed)
        if self._own_seed(ours, question.seed):
            return ours
        return self._with_foreign(ours, None, replace(question, direction=Direction.BOTH), whole=False)

    def _with_foreign(
        self, ours: Lineage, own_seed: NodeKey | None, question: Question, *, whole: bool
    ) -> Lineage:
        """Adds other tools' jobs: all that are connected to the seed, or only its neighbours."""
        hidden: set[LineageWarning] = set()
        hits = self._entities_of(own_seed) if own_seed else self._foreign_seeds(question.seed)
        found = list(self._readable(hits, hidden))
        starts = [text(one, "guid") or "" for one in found]
        if isinstance(question.seed, JobSeed) and not own_seed:
            starts = [question.seed.name.partition("/")[0]]
        graph = ForeignGraph(self._rest)
        for guid in starts:
            for way in _WAYS[question.direction]:
                graph.walk(guid, way, 0 if whole else 1)
        jobs, stored = graph.jobs()
        loose = (stored.get(text(one, "guid") or "") or dataset_of(one) for one in found if not own_seed)
        return Lineage(
            (*ours.jobs.values(), *jobs), dict.fromkeys((*ours.warnings, *hidden, *graph.warnings)), loose
        )

    def deliver(self, delivery: Delivery) -> Receipt:
        if delivery.runs:
            raise ServiceError("NOT_A_TARGET", f"{self.where} has no place for runs.")
        if not delivery.dry_run:
            self._rest.create_types(TYPES)
        writer = _Writer(self._rest, batched=not delivery.dry_run)
        receipt = send_each(
            self.where, writer.batches(delivery.events), writer.post, dry_run=delivery.dry_run
        )
        guids: dict[NodeKey, str] = {}
        hidden: set[LineageWarning] = set()

        def stale() -> list[NodeKey]:
            namespace = delivery.replaces.job_namespace if delivery.replaces else ""
            for guid, event in self._events(hidden, ("namespace", namespace)):
                if delivery.replaces and delivery.replaces.covers(Ownership.of(event)):
                    guids[job_key(namespace, text(event, "job", "name") or "")] = guid
            return sorted(guids.keys() - writer.seen)

        receipt = pruned(receipt, delivery, stale, lambda job: self._rest.delete(guids[job]))
        return replace(receipt, warnings=(*receipt.warnings, *hidden))

    def test(self) -> str:
        if self._rest.type_named("Process") is None:
            raise ServiceError("BAD_REPLY", f"{self.where} lacks the type Process, so it has no lineage.")
        made = self._rest.type_named(JOB) is not None
        return f"The login is accepted. Our types {'exist' if made else 'will be made by the first export'}."

    def _ours(self) -> Lineage:
        hidden: set[LineageWarning] = set()
        events = [one for _, event in self._events(hidden) if (one := read_event(event))]
        found = lineage_of(events, self.where, one_per_job=True)
        return Lineage(found.jobs.values(), (*found.warnings, *hidden)) if hidden else found

    def _readable(self, entities: Iterable[Json], warnings: set[LineageWarning]) -> Iterator[Json]:
        for entity in entities:
            if text(entity, "guid") == HIDDEN:
                warnings.add(not_readable(self.where))
            else:
                yield entity

    def _events(
        self, warnings: set[LineageWarning], equal: tuple[str, str] | None = None
    ) -> Iterator[tuple[str, object]]:
        for entity in self._readable(self._rest.search(JOB, equal, (EVENT,)), warnings):
            try:
                yield entity["guid"], load_json(text(entity, "attributes", EVENT) or "")
            except ValueError:
                name = text(entity, "attributes", "qualifiedName")
                raise ServiceError(
                    "BAD_REPLY", f"{self.where} holds {name} without its {EVENT}. Export again."
                ) from None

    def _own_seed(self, ours: Lineage, seed: Seed) -> NodeKey | None:
        with suppress(SeedNotFoundError, AmbiguousNameError):
            found = find_seed(ours, seed, self._search)
            # A namespace that is not ours may be the name of somebody else's type.
            if not (isinstance(seed, DatasetSeed) and found.warnings and self._foreign_seeds(seed)):
                return found.key
        return None

    def _entities_of(self, key: NodeKey) -> list[Json]:
        entity = self._rest.entity(
            JOB if key.kind == "job" else TABLE, qualified_name(key.namespace, key.name)
        )
        return [entity] if entity else []

    def _foreign_seeds(self, seed: Seed) -> list[Json]:
        if isinstance(seed, JobSeed) or (isinstance(seed, TableSeed) and (seed.layer or seed.model)):
            return []
        found = {
            one["guid"]: one
            for attribute in ("qualifiedName", "name")
            for one in self._rest.search("DataSet", (attribute, seed_name(seed)))
        }
        return [one for one in found.values() if one.get("typeName") != TABLE]


class _Writer:
    """Saves jobs in batches. One that fails is then sent job by job, which shows whose fault it was."""

    def __init__(self, rest: AtlasRest, *, batched: bool) -> None:
        self.seen: set[NodeKey] = set()
        self._rest = rest
        self._batched = batched
        self._saved = False

    def batches(self, events: Iterable[Json]) -> Iterator[Json]:
        pending = iter(events)
        while batch := list(islice(pending, _BATCH)):
            self.seen.update(job_key(one["job"]["namespace"], one["job"]["name"]) for one in batch)
            self._saved = False
            try:
                if self._batched:
                    self._save(batch, retry=False)
                    self._saved = True
            except ServiceError as error:
                self._batched = error.code == "BACKEND_REFUSED"
            yield from batch

    def post(self, event: Json, retry: bool) -> None:
        if not self._saved:
            self._save([event], retry)

    def _save(self, events: list[Json], retry: bool) -> None:
        tables: dict[str, Json] = {}
        for event in events:
            for name, table in tables_of(event).items():
                tables[name] = table if "columnNames" in table["attributes"] else tables.get(name, table)
        # Atlas refuses a process whose tables it does not have yet.
        for entities in filter(None, (list(tables.values()), [process_of(event) for event in events])):
            self._rest.save(entities, retry)


#: Atlas cuts a reply at about 9,000 relations, and does not say so.
MAY_BE_CUT = 8_000

_STORAGE_TYPES = frozenset(
    {"fs_path", "hdfs_path", "aws_s3_pseudo_dir", "aws_s3_v2_directory", "adls_gen2_directory", "ozone_key"}
)


def not_readable(where: str) -> LineageWarning:
    message = f"{where} holds entities that this user may not read, so some may be missing or unnamed."
    return LineageWarning("BACKEND_INCOMPLETE", message)


def dataset_of(entity: Json) -> Dataset:
    """Its type is its namespace, and its qualified name its name. Its short name finds it too."""
    kind = text(entity, "typeName") or "DataSet"
    qualified = text(entity, "attributes", "qualifiedName") or text(entity, "guid") or ""
    if kind == TABLE and "@" in qualified:
        return Dataset(table_key(qualified))
    short = text(entity, "attributes", "name") or qualified
    return Dataset(dataset_key(kind, qualified), symlinks=(dataset_key(kind, short),) * (short != qualified))


class ForeignGraph:
    """What Hive, Spark and others wrote to Atlas, as jobs and datasets."""

    def __init__(self, rest: AtlasRest) -> None:
        self._rest = rest
        self._entities: dict[str, Json] = {}
        self._relations: set[tuple[str, str]] = set()
        self.warnings: list[LineageWarning] = []

    def walk(self, guid: str, way: Way, depth: int = 0) -> None:
        if not self._learn(guid, way, depth)[0]:
            return
        pending, asked = [guid], {guid}
        while pending:
            one = pending.pop()
            cut, found = self._learn(one, way, 1)
            if cut:
                name = text(self._entities.get(one), "attributes", "qualifiedName")
                message = f"{name} has more neighbours than Atlas will send, so some are missing."
                self.warnings.append(LineageWarning("BACKEND_INCOMPLETE", message))
            fresh = [other for other in found if other not in asked and not self._is_process(other)]
            asked.update(fresh)
            pending += fresh if depth != 1 else ()

    def jobs(self) -> tuple[list[Job], dict[str, Dataset]]:
        """A table's link to the files that hold it is no job: the two are one node, stored there.

        With the jobs come those nodes, by the guid of the table and by that of its files.
        """
        inputs: dict[str, list[str]] = {}
        outputs: dict[str, list[str]] = {}
        for source, target in sorted(self._relations):
            if source in self._entities and target in self._entities:
                if self._is_process(target):
                    inputs.setdefault(target, []).append(source)
                else:
                    outputs.setdefault(source, []).append(target)
        processes = [
            guid
            for guid, one in self._entities.items()
            if one.get("typeName") != JOB and self._is_process(guid)
        ]
        links = {
            guid: (inputs[guid][0], outputs[guid][0])
            for guid in processes
            if self._is_storage(guid, inputs.get(guid, []), outputs.get(guid, []))
        }
        tables_on = Counter(path for path, _ in links.values())
        # Tables that share their files are still two tables, so there the link stays, under its true name.
        folded = {guid: link for guid, link in links.items() if tables_on[link[0]] == 1}
        stored = {one: self._stored(*link) for link in folded.values() for one in link}

        def datasets(guids: list[str]) -> tuple[Dataset, ...]:
            return tuple(dict.fromkeys(stored.get(one) or dataset_of(self._entities[one]) for one in guids))

        jobs = [
            Job(
                self._job_key(guid, "storage" if guid in links else None),
                datasets(inputs.get(guid, [])),
                datasets(outputs.get(guid, [])),
                description="The table's files. Nothing is transformed here." if guid in links else None,
                traces_columns=False,
            )
            for guid in processes
            if guid not in folded
        ]
        return jobs, stored

    def _learn(self, guid: str, way: Way, depth: int) -> tuple[bool, list[str]]:
        """Whether the reply may have been cut, and the guids in it."""
        reply = self._rest.lineage(guid, way, depth)
        active = {
            key: one
            for key, one in part(reply, "guidEntityMap").items()
            if part(one).get("status") != "DELETED"
        }
        hidden = not_readable(self._rest.where)
        if hidden not in self.warnings and any(text(one, "guid") == HIDDEN for one in active.values()):
            self.warnings.append(hidden)
        self._entities |= {key: {**part(one), "guid": key} for key, one in active.items()}
        relations = items(reply, "relations")
        self._relations |= {
            (text(one, "fromEntityId") or "", text(one, "toEntityId") or "") for one in relations
        }
        return len(relations) >= MAY_BE_CUT, list(active)

    def _is_process(self, guid: str) -> bool:
        return "Process" in self._rest.ancestry(text(self._entities[guid], "typeName") or "DataSet")

    def _is_storage(self, guid: str, inputs: list[str], outputs: list[str]) -> bool:
        """Hive names a CREATE TABLE's process after the table and its time, and a LOAD's otherwise."""
        if self._entities[guid].get("typeName") != "hive_process" or len(inputs) != 1 or len(outputs) != 1:
            return False
        own, table = (
            text(self._entities[one], "attributes", "qualifiedName") or "" for one in (guid, outputs[0])
        )
        is_path = _STORAGE_TYPES & self._rest.ancestry(
            text(self._entities[inputs[0]], "typeName") or "DataSet"
        )
        return bool(is_path and re.fullmatch(re.escape(table) + r":\d+", own))

    def _stored(self, path: str, table: str) -> Dataset:
        files, dataset = dataset_of(self._entities[path]), dataset_of(self._entities[table])
        uri = safe_url(re.sub(r"@[^/@]*$", "", files.key.name))
        return replace(
            dataset,
            location=Location("STORAGE", uri=uri),
            symlinks=(*dataset.symlinks, files.key, *files.symlinks),
        )

    def _job_key(self, guid: str, name: str | None) -> NodeKey:
        """Every Spark application has an `execution-1`, so only the guid tells two processes apart."""
        entity = self._entities[guid]
        name = name or text(entity, "attributes", "name") or text(entity, "displayText") or "process"
        return job_key(text(entity, "typeName") or "Process", f"{guid}/{name}")
