"""Writes what the page needs to the `published` folder, and reads it back where there is no project."""

import hashlib
import posixpath
import re
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from hop_lineage_provider.api.backends import MODELS
from hop_lineage_provider.api.definitions import CatalogEntry, ProjectDefinitions
from hop_lineage_provider.api.load_times import snapshot_load_history
from hop_lineage_provider.api.outline import Outline
from hop_lineage_provider.api.project_facts import SavedViews, environment_name
from hop_lineage_provider.api.publication import Publication, record_key
from hop_lineage_provider.api.publication_file import (
    Manifest,
    PublicationFile,
    StoredQuestion,
    StoredView,
    pack,
)
from hop_lineage_provider.api.revision import revision_of
from hop_lineage_provider.api.sources import backend_to_save
from hop_lineage_provider.api.views import as_seen_by
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.errors import HopLineageError, InputError, ServiceError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import DEFAULT_JOB_NAMESPACE, Namespaces
from hop_lineage_provider.core.paths import AnyPath, write_atomically
from hop_lineage_provider.core.question import DatasetSeed, Question
from hop_lineage_provider.events.writing import export_events
from hop_lineage_provider.hop.metadata import GROUP

_SUFFIX = ".lineage.zip"


def publish(workspace: Workspace, lineage: Lineage) -> None:
    """Replaces what this project, environment and group published before, and nothing else."""
    project, folder = workspace.project, _folder(workspace)
    chosen = workspace.selection().group
    group, namespace = chosen.name if chosen else None, workspace.namespaces.job_namespace(project.key)
    environment = environment_name(workspace)
    path = folder / _file_name(project.key, namespace, environment, group)
    try:
        if workspace.settings.models and path.exists():
            # Hand-picked models are only a part of the group.
            lineage = Lineage([*PublicationFile(path).jobs(), *lineage.jobs.values()], lineage.warnings)
        ops, ops_problem = _load_history(workspace, lineage)
        now, revision = datetime.now(UTC), revision_of(project.home)
        manifest = Manifest(
            project_key=project.key,
            key_is_found=not workspace.settings.project_key and project.key != project.home.name,
            job_namespace=namespace,
            environment=environment,
            group=group,
            groups=tuple(project.metadata.names(GROUP)),
            published_at=now,
            loads_at=now if ops else None,
            ops_problem=ops_problem,
            commit=revision.commit,
            git_folder=revision.folder,
            backend=backend_to_save(workspace, Question(DatasetSeed(""))),
            views=_views(workspace),
            warnings=tuple(one for one in lineage.warnings if one.code != "OPS_UNAVAILABLE"),
        )
        events = export_events(lineage.jobs.values(), str(uuid.uuid4()))
        write_atomically(path, pack(manifest, events, *_definitions(workspace, lineage), ops))
    except OSError as error:
        raise ServiceError(
            "WRITE_FAILED", f"Cannot publish to {folder}: {error.strerror or error}"
        ) from error


def read_published(workspace: Workspace) -> Publication:
    """It needs only the settings, not the project. Files that have not changed are not read again."""
    folder = _folder(workspace)
    try:
        if fs := getattr(folder, "fs", None):
            fs.invalidate_cache()
        paths = [path for path in folder.iterdir() if path.name.endswith(_SUFFIX)] if folder.is_dir() else []
        files = _read(tuple((path, _stamp(path)) for path in sorted(paths, key=str)))
    except OSError as error:
        raise ServiceError("READ_FAILED", f"Cannot read {folder}: {error.strerror or error}") from error
    own = _own_files(workspace, sorted(files, key=lambda file: file.manifest.published_at))
    if not own:
        others = f" It holds only: {'; '.join(_owners(files))}." if files else ""
        raise InputError(
            "NOT_PUBLISHED", f"No export with these settings has been published to {folder}.{others}"
        )
    return _publication(tuple(own))


def _folder(workspace: Workspace) -> AnyPath:
    if not workspace.settings.published:
        raise InputError("NOT_PUBLISHED", "No published folder is set.")
    return workspace.path(workspace.settings.published)


def _file_name(key: str, *identity: str | None) -> str:
    digest = hashlib.sha256(repr((key, *identity)).encode()).hexdigest()[:10]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', key)[:60]}-{digest}{_SUFFIX}"


def _load_history(workspace: Workspace, lineage: Lineage) -> tuple[bytes | None, str | None]:
    """Structure does not depend on load times, so trouble with them is published too, for the page to say."""
    try:
        return snapshot_load_history(workspace, lineage), None
    except HopLineageError as error:
        return None, error.message


def _views(workspace: Workspace) -> dict[str, StoredView]:
    files, stored = workspace.views(), {}
    for name, view in SavedViews(workspace).items():
        file = workspace.project.relative(files[name])
        if isinstance(view, InputError):
            stored[name] = StoredView(file=file, problem=(view.code, view.message))
        else:
            question = as_seen_by(workspace, workspace.backend(MODELS), view)
            stored[name] = StoredView(file=file, question=StoredQuestion.of(question))
    return stored


def _definitions(
    workspace: Workspace, lineage: Lineage
) -> tuple[dict[str, Outline], dict[str, CatalogEntry]]:
    definitions = ProjectDefinitions(workspace.project)
    records, models = {}, {}
    for dataset in lineage.datasets.values():
        location = dataset.location
        if location and location.catalog_key and (record := definitions.record(location)):
            records[record_key(location)] = record
    written = {job.identity.model_filename for job in lineage.jobs.values() if job.identity}
    written |= {record.source[0] for record in records.values() if record.source}
    for file in sorted(filter(None, map(definitions.model_file, written))):
        # A source model that no load needs may be broken. Its definitions are then not offered.
        with suppress(InputError):
            models[file] = definitions.model(file)
    return models, records


def _stamp(path: AnyPath) -> object:
    if fs := getattr(path, "fs", None):
        return fs.ukey(getattr(path, "path", ""))
    status = path.stat()
    return status.st_ino, status.st_mtime, status.st_size


@lru_cache(maxsize=8)
def _read(stamped: tuple[tuple[AnyPath, object], ...]) -> list[PublicationFile]:
    return [PublicationFile(path) for path, _ in stamped]


@lru_cache(maxsize=8)
def _publication(files: tuple[PublicationFile, ...]) -> Publication:
    return Publication(files)


def _own_files(workspace: Workspace, files: Sequence[PublicationFile]) -> list[PublicationFile]:
    """Projects and environments may share a folder. Each must see only its own, and never guess."""
    settings = workspace.settings
    tests: list[Callable[[Manifest], bool]] = []
    if key := settings.project_key or _plain(posixpath.basename((settings.home or "").rstrip("/"))):
        exact = settings.project_key or any(file.manifest.project_key == key for file in files)
        tests.append(lambda manifest: manifest.project_key == key if exact else manifest.key_is_found)
    if (settings.home or settings.job_namespace) and _plain(settings.job_namespace or DEFAULT_JOB_NAMESPACE):
        wanted = Namespaces((settings.job_namespace or "").strip())
        tests.append(lambda manifest: manifest.job_namespace == wanted.job_namespace(manifest.project_key))
    if settings.home or environment_name(workspace):
        tests.append(lambda manifest: manifest.environment == environment_name(workspace))
    own = [file for file in files if all(test(file.manifest) for test in tests)]
    if len(_owners(own)) > 1:
        raise InputError(
            "AMBIGUOUS_PUBLICATION",
            f"Several projects or environments in the published folder fit: {'; '.join(_owners(own))}. "
            "Give each a folder of its own, or remove the files that are no longer wanted.",
        )
    current = (own[-1].manifest.group, *own[-1].manifest.groups) if own else ()
    return [file for file in own if file.manifest.group in current]


def _owners(files: Iterable[PublicationFile]) -> list[str]:
    manifests = (file.manifest for file in files)
    return sorted(
        {" ".join(filter(None, (m.project_key, m.environment, f"as {m.job_namespace}"))) for m in manifests}
    )


def _plain(text: str) -> str | None:
    """None for what only the project could spell out."""
    return None if text in ("", ".", "..") or "${" in text or "%%" in text else text
