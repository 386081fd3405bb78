"""What the exports of one project have published, all groups together."""

import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Collection, Sequence
from contextlib import closing
from datetime import datetime
from functools import cached_property
from pathlib import Path

from hop_lineage_provider.api.definitions import CatalogEntry, Definitions
from hop_lineage_provider.api.outline import Outline
from hop_lineage_provider.api.publication_file import PublicationFile
from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.semantic import SemanticModels


class Publication:
    """:param files: Oldest first. The latest gives the commit, the views and the semantic models."""

    def __init__(self, files: Sequence[PublicationFile]) -> None:
        self._files = files
        self.manifest = files[-1].manifest

    @cached_property
    def lineage(self) -> Lineage:
        warnings = (warning for file in self._files for warning in file.manifest.warnings)
        return Lineage((job for file in self._files for job in file.jobs()), warnings)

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
