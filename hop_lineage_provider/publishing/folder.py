"""Writes what the page needs to the `published` folder, and reads it back where there is no project."""

import hashlib
import os
import re
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath

from cachetools import LRUCache, cached

from hop_lineage_provider.core.errors import HopLineageError, InputError, ServiceError
from hop_lineage_provider.core.file_watch import stamp_of
from hop_lineage_provider.core.files import AnyPath, scheme_of, well_formed, write_atomically
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import DEFAULT_JOB_NAMESPACE, Namespaces
from hop_lineage_provider.core.question import DatasetSeed, Question
from hop_lineage_provider.events.writing import export_events
from hop_lineage_provider.hop.project.key import is_checkout_name
from hop_lineage_provider.hop.project.metadata import GROUP
from hop_lineage_provider.hop.view_file import read_view
from hop_lineage_provider.ops.location import NoOpsDatabaseError
from hop_lineage_provider.ops.snapshot import take_snapshot
from hop_lineage_provider.publishing.definitions import CatalogEntry, Outline, ProjectDefinitions
from hop_lineage_provider.publishing.publication import (
    Manifest,
    Publication,
    PublicationFile,
    StoredQuestion,
    StoredView,
    pack,
    record_key,
)
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.git import revision_of
from hop_lineage_provider.workspace.ops import open_ops, timed_tables
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.sources import backend_to_save
from hop_lineage_provider.workspace.workspace import Workspace

SUFFIX = ".lineage.zip"

#: Where Airflow keeps the checkouts of a Dag bundle.
_BUNDLE_FOLDERS = frozenset({"versions", "tracking_repo"})
_SHORT_COMMIT = re.compile(r"(?=.*\d)[0-9a-f]{4,}")
_NOT_A_FOLDER = re.compile(r"^\w+://([^/]*@)?|\?.*")


def environment_name(workspace: Workspace) -> str | None:
    """The environment's name, from the settings alone, so that a server needs no project for it."""
    settings = workspace.settings
    return (
        settings.environment
        or " + ".join(PurePosixPath(file).stem for file in settings.environment_files)
        or None
    )


class SavedViews(Mapping[str, Question | InputError]):
    """A project's views by name, read on demand. One whose file cannot be read has the error instead."""

    def __init__(self, workspace: Workspace) -> None:
        self._files = workspace.views()
        self._variables = workspace.project.public_variables

    def __getitem__(self, name: str) -> Question | InputError:
        try:
            return read_view(self._files[name], self._variables)
        except InputError as error:
            return error

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def publish(workspace: Workspace, lineage: Lineage) -> None:
    """Replaces what this project, environment and group published before, and nothing else."""
    project, folder = workspace.project, _folder(workspace)
    group, namespace = workspace.group_name(), workspace.namespaces.job_namespace(project.key)
    environment = environment_name(workspace)
    path = folder / file_name(project.key, namespace, environment, group)
    try:
        earlier = PublicationFile(path) if workspace.settings.models and path.exists() else None
        if earlier and not _is_namesake(earlier.manifest, workspace.settings):
            # Hand-picked models are only a part of the group.
            lineage = Lineage([*earlier.jobs(), *lineage.jobs.values()], lineage.warnings)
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
        write_atomically(path, pack(manifest, events, *definitions, workspace.semantic_models, ops))
    except OSError as error:
        raise ServiceError(
            "WRITE_FAILED", f"Cannot publish to {folder}: {error.strerror or error}"
        ) from error


def read_published(workspace: Workspace) -> Publication:
    """Reads what was published with these settings. It needs no project, and skips unchanged files."""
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
            files.append(_read(path, stamp_of(path)))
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
        if any(_is_namesake(file.manifest, workspace.settings) for file in files):
            advice += " Another folder of the same name published there: give each project a key of its own."
        message = f"No export with these settings has been published to {folder}.{others}{advice}"
        raise InputError("NOT_PUBLISHED", message)
    return _publication(tuple(own))


def _folder(workspace: Workspace) -> AnyPath:
    if not workspace.settings.published:
        raise InputError("NOT_PUBLISHED", "No published folder is set.")
    return workspace.path(workspace.settings.published)


def snapshot_load_history(workspace: Workspace, lineage: Lineage) -> bytes | None:
    """A SQLite file with the recent OPS rows of these jobs, or None when no OPS database is set up."""
    try:
        with open_ops(workspace) as database:
            tables_of = timed_tables(workspace)
            return take_snapshot(database, [one for job in lineage.jobs.values() for one in tables_of(job)])
    except NoOpsDatabaseError:
        return None


def _load_history(workspace: Workspace, lineage: Lineage) -> tuple[bytes | None, str | None]:
    """The load history, or why it cannot be read. That must not stop the lineage being published."""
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
            question = workspace.source(MODELS).adapt(view)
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
    written = {job.origin.file for job in lineage.jobs.values()}
    written |= {record.source[0] for record in records.values() if record.source}
    for file in sorted(filter(None, map(definitions.model_file, written))):
        # A source model that no load needs may be broken. Its definitions are then not offered.
        with suppress(InputError):
            models[file] = definitions.model(file)
    return models, records


# Projects may share a folder, so these are cached for the process and not for one workspace.
@cached(LRUCache(32), lock=threading.Lock())
def _read(path: AnyPath, _stamp: object) -> PublicationFile:
    return PublicationFile(path)


@cached(LRUCache(8), lock=threading.Lock())
def _publication(files: tuple[PublicationFile, ...]) -> Publication:
    return Publication(files)


def file_name(key: str, *identity: str | None) -> str:
    digest = hashlib.sha256(repr((key, *identity)).encode()).hexdigest()[:10]
    return f"{_stem(key)}-{digest}{SUFFIX}"


def home_folders(settings: Settings) -> tuple[str, ...]:
    """The folders down to the project, from the settings alone, so that a server needs no project."""
    home = settings.home or ""
    if not scheme_of(home) and os.path.isdir(home):
        home = os.path.abspath(home)
    return tuple(filter(None, re.split(r"[/\\]", _NOT_A_FOLDER.sub("", well_formed(home)))))


def own_files(workspace: Workspace, files: Sequence[PublicationFile]) -> list[PublicationFile]:
    """Picks this project's files, oldest first. Projects and environments may share a folder."""
    settings = workspace.settings
    tests: list[Callable[[Manifest], bool]] = []
    if key := _likely_key(workspace):
        exact = settings.project_key or any(file.manifest.project_key == key for file in files)
        home = home_folders(settings)
        tests.append(lambda manifest: manifest.project_key == key if exact else _is_from(manifest, home))
        tests.append(lambda manifest: not _is_namesake(manifest, settings))
    if (settings.home or settings.job_namespace) and _plain(settings.job_namespace or DEFAULT_JOB_NAMESPACE):
        wanted = Namespaces((settings.job_namespace or "").strip())
        tests.append(lambda manifest: manifest.job_namespace == wanted.job_namespace(manifest.project_key))
    if settings.home or environment_name(workspace):
        tests.append(lambda manifest: manifest.environment == environment_name(workspace))
    own = [file for file in files if all(test(file.manifest) for test in tests)]
    if len(owners(own)) > 1:
        own = [file for file in own if file.manifest.home == home_folders(settings)] or own
    if len(owners(own)) > 1:
        raise InputError(
            "AMBIGUOUS_PUBLICATION",
            f"Several projects or environments in the published folder fit: {'; '.join(owners(own))}. "
            "Set the project key, give each a folder of its own, or remove the files that are not wanted.",
        )
    current = (own[-1].manifest.group, *own[-1].manifest.groups) if own else ()
    return [file for file in own if file.manifest.group in current]


def may_be_own(name: str, workspace: Workspace, own: Sequence[PublicationFile]) -> bool:
    """Whether a file that cannot be read may be this project's, going by its name."""
    if own:
        last = own[-1].manifest
        identity = (last.project_key, last.job_namespace, last.environment)
        return any(name == file_name(*identity, group) for group in (None, *last.groups))
    key = _likely_key(workspace)
    return key is None or name.removesuffix(SUFFIX).rpartition("-")[0] == _stem(key)


def owners(files: Iterable[PublicationFile]) -> list[str]:
    manifests = (file.manifest for file in files)
    return sorted(
        {" ".join(filter(None, (m.project_key, m.environment, f"as {m.job_namespace}"))) for m in manifests}
    )


def _likely_key(workspace: Workspace) -> str | None:
    key = workspace.settings.project_key or _plain("".join(home_folders(workspace.settings)[-1:]))
    if key is None and workspace.has_project:
        with suppress(InputError):
            return workspace.project.key
    return key


def _is_from(manifest: Manifest, home: tuple[str, ...]) -> bool:
    """A project whose key is not its folder's name is known by that folder's path."""
    if not home or manifest.home is None:
        return bool(home) and manifest.key_is_found
    if manifest.home == home or not (manifest.key_is_found and manifest.home):
        return manifest.home == home
    theirs = manifest.home
    named = _without_checkouts(home)
    if named == _without_checkouts(theirs) or named[-1:] == [manifest.project_key]:
        return True
    if _laid_out_alike(home, theirs):
        return False
    if _is_checkout(home[-1]):
        return _is_checkout(theirs[-1]) and home[-1] != theirs[-1]
    return home[-1] == theirs[-1]


def _is_namesake(manifest: Manifest, settings: Settings) -> bool:
    """Whether it is another project's, which has the same key only because its folder has the same name."""
    home, theirs = home_folders(settings), manifest.home
    if settings.project_key or not (home and theirs and home[-1] == theirs[-1] == manifest.project_key):
        return False
    return _laid_out_alike(home, theirs) and _without_checkouts(home) != _without_checkouts(theirs)


def _laid_out_alike(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """If so, paths that differ are two projects. If not, they may be one project on two machines."""
    return one[0] == other[0] and _BUNDLE_FOLDERS.isdisjoint(one) == _BUNDLE_FOLDERS.isdisjoint(other)


def _without_checkouts(path: tuple[str, ...]) -> list[str]:
    return [name for name in path if not _is_checkout(name)]


def _is_checkout(folder: str) -> bool:
    return folder in _BUNDLE_FOLDERS or is_checkout_name(folder) or bool(_SHORT_COMMIT.fullmatch(folder))


def _stem(key: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", key)[:60]


def _plain(text: str) -> str | None:
    """None for what only the project could spell out."""
    return None if text in ("", ".", "..") or "${" in text or "%%" in text else text
