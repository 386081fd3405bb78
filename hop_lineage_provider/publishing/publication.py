"""What one export of one group publishes: a zip file, so that it is replaced whole or not at all.

`manifest.json` has the format's version, whose it is, the commit and the views; `events.jsonl` an OpenLineage
event for each job; `definitions.json` the models and catalog records; `semantic.json` the semantic models, if
there are any; and `ops.sqlite` the recent loads.
"""

import io
import json
import shutil
import sqlite3
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, fields, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import FileError, InputError, ServiceError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, TableSeed
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.reading import read_job
from hop_lineage_provider.publishing.definitions import CatalogEntry, Chart, Definitions, LineRange, Outline
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace

FORMAT_VERSION = 1

_MANIFEST, _EVENTS, _DEFINITIONS, _OPS = "manifest.json", "events.jsonl", "definitions.json", "ops.sqlite"
_SEMANTIC = "semantic.json"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)


class StoredQuestion(_Stored):
    table: TableSeed | None = None
    dataset: DatasetSeed | None = None
    job: JobSeed | None = None
    direction: Direction
    depth: int
    include_jobs: bool
    include_load_times: bool
    layers: frozenset[Layer]
    backend: str | None = None
    group: str | None = None
    name: str | None = None
    description: str | None = None
    model_filename: str | None = None

    @classmethod
    def of(cls, question: Question) -> "StoredQuestion":
        kind = {TableSeed: "table", DatasetSeed: "dataset", JobSeed: "job"}[type(question.seed)]
        return cls.model_validate({**asdict(question), kind: question.seed})

    def question(self) -> Question:
        shared = {field.name for field in fields(Question)} & set(type(self).model_fields)
        seed = self.table or self.dataset or self.job or DatasetSeed("")
        return Question(seed, **{name: getattr(self, name) for name in shared})


class StoredView(_Stored):
    file: str
    question: StoredQuestion | None = None
    #: Why its file could not be read.
    problem: tuple[str, str] | None = None


class Manifest(_Stored):
    version: int = FORMAT_VERSION
    project_key: str
    #: The key came from inside the project, whose folder may then have another name on each machine.
    key_is_found: bool = False
    #: The folders down to the project, as its settings name them. The first release did not store them.
    home: tuple[str, ...] | None = None
    job_namespace: str
    environment: str | None = None
    group: str | None = None
    #: All that the project had, so that the file of a group that was since removed can be passed over.
    groups: tuple[str, ...] = ()
    published_at: AwareDatetime
    #: When the load history was copied, if it was.
    loads_at: AwareDatetime | None = None
    #: Why it could not be.
    ops_problem: str | None = None
    commit: str | None = None
    git_folder: str = ""
    #: What a new `.hlv` file names as its backend.
    backend: str | None = None
    views: dict[str, StoredView] = {}
    warnings: tuple[LineageWarning, ...] = ()


def pack(
    manifest: Manifest,
    events: Iterable[dict[str, Any]],
    models: dict[str, Outline],
    records: dict[str, CatalogEntry],
    semantic: SemanticModels,
    ops: bytes | None,
) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        archive.writestr(_MANIFEST, manifest.model_dump_json(by_alias=True, indent=2))
        with archive.open(_EVENTS, "w", force_zip64=True) as lines:
            for event in events:
                lines.write(json.dumps(event).encode() + b"\n")
        definitions = {
            "models": {file: outline._asdict() for file, outline in models.items()},
            "records": {key: asdict(entry) for key, entry in records.items()},
        }
        archive.writestr(_DEFINITIONS, json.dumps(definitions))
        if semantic != SemanticModels():
            archive.writestr(_SEMANTIC, TypeAdapter(SemanticModels).dump_json(semantic))
        if ops:
            archive.writestr(_OPS, ops)
    return content.getvalue()


class PublicationFile:
    """One published file. It is read at once, so that a later export cannot change it under its reader."""

    def __init__(self, path: AnyPath) -> None:
        self._path = path
        self._content = path.read_bytes()
        with self._open() as archive:
            stored = json.loads(archive.read(_MANIFEST))
            if stored["version"] > FORMAT_VERSION:
                cause = "a later release of hop-lineage-provider wrote it. Upgrade the package here too."
                raise FileError("PUBLICATION_TOO_NEW", path, cause)
            self.manifest = Manifest.model_validate(stored)

    def jobs(self) -> list[Job]:
        with self._open() as archive, archive.open(_EVENTS) as lines:
            return [job for line in lines if (job := read_job(json.loads(line)))]

    def definitions(self) -> tuple[dict[str, Outline], dict[str, CatalogEntry]]:
        with self._open() as archive:
            stored = json.loads(archive.read(_DEFINITIONS))
            models = {
                file: Outline(
                    one["lines"],
                    {name: LineRange(*span) for name, span in one["elements"].items()},
                    Chart(*one["chart"]) if one.get("chart") else None,
                )
                for file, one in stored["models"].items()
            }
            return models, {key: CatalogEntry(**entry) for key, entry in stored["records"].items()}

    def semantic(self) -> SemanticModels:
        with self._open() as archive:
            if _SEMANTIC not in archive.namelist():
                return SemanticModels()
            return TypeAdapter(SemanticModels).validate_json(archive.read(_SEMANTIC))

    def ops(self) -> bytes | None:
        with self._open() as archive:
            return archive.read(_OPS) if _OPS in archive.namelist() else None

    @contextmanager
    def _open(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(io.BytesIO(self._content)) as archive:
                yield archive
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
            KeyError,
            TypeError,
            ValueError,
        ) as error:
            raise FileError("BAD_PUBLICATION", self._path, "it is damaged. Export again.") from error


class Publication(Source):
    """A published project, as a source of lineage.

    :param files: Oldest first. The latest gives the commit, the views and the semantic models.
    """

    def __init__(self, files: Sequence[PublicationFile]) -> None:
        self._files = files
        self.manifest = files[-1].manifest
        self.where = f"the last export of {self.manifest.project_key}"

    def fetch(self, question: Question | None = None) -> Lineage:
        return self.lineage

    def semantic_models(self) -> SemanticModels:
        return self.semantic

    def test(self) -> str:
        return f"{len(self.lineage.jobs)} jobs, {len(self.views)} views"

    def ops_problem(self, settings: Settings) -> ServiceError | None:
        """Why the load history is missing, unless the settings name a database to read instead."""
        problem = None if settings.ops_url else self.manifest.ops_problem
        return ServiceError("OPS_UNAVAILABLE", f"At the last export: {problem}") if problem else None

    def ops_workspace(self, settings: Settings) -> Workspace:
        """A workspace for reading load times: from the settings' database, else from the published copy."""
        if problem := self.ops_problem(settings):
            raise problem
        return Workspace(replace(settings, home=None) if settings.ops_url else Settings(ops_url=self.ops_url))

    @cached_property
    def lineage(self) -> Lineage:
        warnings = (warning for file in self._files for warning in file.manifest.warnings)
        # Every group's file has all the pipelines, so an earlier one may still have a deleted one.
        latest = self._files[-1]
        jobs = (job for file in self._files for job in file.jobs() if file is latest or not job.is_pipeline)
        return Lineage(jobs, warnings)

    @cached_property
    def views(self) -> dict[str, Question | InputError]:
        """A view whose file could not be read has the error instead."""
        return {
            name: view.question.question()
            if view.question
            else InputError(*view.problem or ("BAD_VIEW", name))
            for name, view in self.manifest.views.items()
        }

    @cached_property
    def definitions(self) -> Definitions:
        return _StoredDefinitions(self._files)

    @cached_property
    def semantic(self) -> SemanticModels:
        return self._files[-1].semantic()

    @property
    def loads_at(self) -> datetime | None:
        return min(filter(None, (file.manifest.loads_at for file in self._files)), default=None)

    @cached_property
    def ops_url(self) -> str | None:
        """Of a copy of the published load history, which lasts as long as this object."""
        copies = [content for file in self._files if (content := file.ops())]
        if not copies:
            return None
        folder = tempfile.mkdtemp(prefix="hop-lineage-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        paths = [Path(folder, f"{number}.sqlite") for number in range(len(copies))]
        for path, content in zip(paths, copies, strict=True):
            path.write_bytes(content)
        for other in paths[:-1]:
            _add_rows(paths[-1], other)
        return f"sqlite:///{paths[-1]}"


class _StoredDefinitions(Definitions):
    def __init__(self, files: Sequence[PublicationFile]) -> None:
        self._models: dict[str, Outline] = {}
        self._records: dict[str, CatalogEntry] = {}
        for models, records in (file.definitions() for file in files):
            self._models |= models
            self._records |= records

    @property
    def model_files(self) -> Collection[str]:
        return self._models

    def model(self, file: str) -> Outline:
        return self._models[file]

    def record(self, location: Location) -> CatalogEntry | None:
        return self._records.get(record_key(location))


def record_key(location: Location) -> str:
    return f"{location.catalog_connection}:{location.catalog_key}"


def _add_rows(database: Path, other: Path) -> None:
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("ATTACH ? AS other", (str(other),))
        for (table,) in connection.execute(
            "SELECT name FROM main.sqlite_master WHERE type = 'table'"
        ).fetchall():
            connection.execute(f'INSERT OR IGNORE INTO main."{table}" SELECT * FROM other."{table}"')
        connection.commit()
