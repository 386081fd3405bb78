"""What Hive, Spark and others wrote to Atlas, as jobs and datasets."""

import re
from collections import Counter
from dataclasses import replace

from hop_lineage_provider.backends.atlas.entities import JOB, TABLE, table_key
from hop_lineage_provider.backends.atlas.rest import HIDDEN, AtlasRest, Way
from hop_lineage_provider.core.dataset import Dataset, Location
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import NodeKey, dataset_key, job_key
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import items, part, text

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
    def __init__(self, rest: AtlasRest) -> None:
        self._rest = rest
        self._entities: dict[str, Json] = {}
        self._relations: set[tuple[str, str]] = set()
        self.warnings: list[LineageWarning] = []

    def walk(self, guid: str, way: Way, depth: int = 0) -> None:
        if not self._learn(guid, way, depth):
            return
        pending, asked = [guid], {guid}
        while pending:
            one = pending.pop()
            found: list[str] = []
            if self._learn(one, way, 1, found):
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

    def _learn(self, guid: str, way: Way, depth: int, found: list[str] | None = None) -> bool:
        """Whether the reply may have been cut."""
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
        if found is not None:
            found += active
        return len(relations) >= MAY_BE_CUT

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
