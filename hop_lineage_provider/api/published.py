"""Writes what the page needs to the `published` folder, and reads it back where there is no project."""

import uuid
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
from hop_lineage_provider.api.publication_owner import (
    SUFFIX,
    file_name,
    home_folders,
    may_be_own,
    own_files,
    owners,
)
from hop_lineage_provider.api.revision import revision_of
from hop_lineage_provider.api.semantic import semantic_models
from hop_lineage_provider.api.sources import backend_to_save
from hop_lineage_provider.api.views import as_seen_by
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.errors import HopLineageError, InputError, ServiceError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.paths import AnyPath, write_atomically
from hop_lineage_provider.core.question import DatasetSeed, Question
from hop_lineage_provider.core.text_files import well_formed
from hop_lineage_provider.events.writing import export_events
from hop_lineage_provider.hop.metadata import GROUP


def publish(workspace: Workspace, lineage: Lineage) -> None:
    """Replaces what this project, environment and group published before, and nothing else."""
    project, folder = workspace.project, _folder(workspace)
    chosen = workspace.selection().group
    group, namespace = chosen.name if chosen else None, workspace.namespaces.job_namespace(project.key)
    environment = environment_name(workspace)
    path = folder / file_name(project.key, namespace, environment, group)
    try:
        if workspace.settings.models and path.exists():
            # Hand-picked models are only a part of the group.
            lineage = Lineage([*PublicationFile(path).jobs(), *lineage.jobs.values()], lineage.warnings)
        ops, ops_problem = _load_history(workspace, lineage)
        now, revision = datetime.now(UTC), revision_of(project.home)
        manifest = Manifest(
            project_key=project.key,
            key_is_found=not workspace.settings.project_key and project.key != project.home.name,
            home=home_folders(workspace.settings),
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
        definitions = _definitions(workspace, lineage)
        write_atomically(path, pack(manifest, events, *definitions, semantic_models(workspace), ops))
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
        paths = [path for path in folder.iterdir() if path.name.endswith(SUFFIX)] if folder.is_dir() else []
    except OSError as error:
        raise ServiceError("READ_FAILED", f"Cannot read {folder}: {error.strerror or error}") from error
    files: list[PublicationFile] = []
    unread: dict[str, HopLineageError] = {}
    for path in sorted(paths, key=str):
        try:
            files.append(_read(path, _stamp(path)))
        except InputError as error:
            unread[path.name] = error
        except OSError as error:
            unread[path.name] = ServiceError("READ_FAILED", f"Cannot read {path}: {error.strerror or error}")
    own = own_files(workspace, sorted(files, key=lambda file: file.manifest.published_at))
    for name, problem in unread.items():
        if may_be_own(name, workspace, own):
            raise problem
    if not own:
        others = f" It holds only: {'; '.join(owners(files))}." if files else ""
        others += f" These cannot be read: {', '.join(unread)}." if unread else ""
        advice = " If one of them is this project's, set its key as the project key." if others else ""
        message = f"No export with these settings has been published to {folder}.{others}{advice}"
        raise InputError("NOT_PUBLISHED", message)
    return _publication(tuple(own))


def _folder(workspace: Workspace) -> AnyPath:
    if not workspace.settings.published:
        raise InputError("NOT_PUBLISHED", "No published folder is set.")
    return workspace.path(workspace.settings.published)


def _load_history(workspace: Workspace, lineage: Lineage) -> tuple[bytes | None, str | None]:
    """Structure does not depend on load times, so trouble with them is published too, for the page to say."""
    try:
        return snapshot_load_history(workspace, lineage), None
    except HopLineageError as error:
        return None, error.message


def _views(workspace: Workspace) -> dict[str, StoredView]:
    files, stored = workspace.views(), {}
    for name, view in SavedViews(workspace).items():
        file = well_formed(workspace.project.relative(files[name]))
        if isinstance(view, InputError):
            stored[well_formed(name)] = StoredView(file=file, problem=(view.code, well_formed(view.message)))
        else:
            question = as_seen_by(workspace, workspace.backend(MODELS), view)
            stored[well_formed(name)] = StoredView(file=file, question=StoredQuestion.of(question))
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


@lru_cache(maxsize=32)
def _read(path: AnyPath, _stamp: object) -> PublicationFile:
    return PublicationFile(path)


@lru_cache(maxsize=8)
def _publication(files: tuple[PublicationFile, ...]) -> Publication:
    return Publication(files)
