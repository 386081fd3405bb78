"""Whether a project's settings work, for tasks and for the page: what a connection's Test answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from hop_lineage_provider.core import codes
from hop_lineage_provider.core.errors import HopLineageError, InputError
from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.hop.project.metadata import GROUP
from hop_lineage_provider.ops.clock import OpsClock
from hop_lineage_provider.ops.connect import SHORT_WAIT
from hop_lineage_provider.ops.location import NoOpsDatabaseError
from hop_lineage_provider.publishing.folder import read_published
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.ops import open_ops
from hop_lineage_provider.workspace.workspace import Workspace


def check_settings(workspace: Workspace) -> str:
    """Says what it found, or raises what a task or the page would. It changes nothing."""
    settings = workspace.settings
    with _about("ops_timezone"):
        OpsClock(settings.ops_timezone)
    if settings.git_url and scheme_of(settings.git_url) not in ("http", "https"):
        raise InputError("BAD_VALUE", "git_url gives no links: it must start with http:// or https://.")
    if settings.published and not _sees_project(workspace):
        return " ".join([_check_publication(workspace), *_check_load_times(workspace, published=True)])
    found = _check_models(workspace)
    if settings.source:
        with _about("source"):
            workspace.backend(settings.source).test()
    return " ".join([found, *_check_published_folder(workspace), *_check_load_times(workspace)])


@contextmanager
def _about(field: str) -> Iterator[None]:
    try:
        yield
    except HopLineageError as error:
        raise InputError(error.code, f"`{field}`: {error.message}") from None


def _sees_project(workspace: Workspace) -> bool:
    places = filter(None, (workspace.settings.home, workspace.settings.hop_config))
    return any(workspace.connections.path(place).exists() for place in places)


def _check_models(workspace: Workspace) -> str:
    names = workspace.project.metadata.names(GROUP)
    # With several groups and none chosen, each task names its own.
    groups: list[str | None] = [None] if workspace.settings.group or len(names) < 2 else [*names]
    lineages = [workspace.lineage(group=group) for group in groups]
    warnings = dict.fromkeys(warning for lineage in lineages for warning in lineage.all_warnings())
    for warning in warnings:
        if warning.code in codes.STOPS_EXPORT and not warning.advisory:
            raise InputError(warning.code, warning.message)
    models = {file.path for group in groups for file in workspace.selection(group).files}
    jobs = {key for lineage in lineages for key in lineage.jobs}
    pipelines = workspace.selection(groups[0]).pipelines
    if pipelines.unmatched:
        raise InputError("BAD_VALUE", f"`pipelines`: no file matches {', '.join(pipelines.unmatched)}.")
    read = f"{len(pipelines.chosen)} pipelines and workflows, " if pipelines.chosen else ""
    counts = f"{len(models)} models, {read}{len(jobs)} jobs, {len(workspace.views())} views"
    return f"Project {workspace.project.key}: {counts}, {len(warnings)} warnings."


def _check_published_folder(workspace: Workspace) -> Iterator[str]:
    if not workspace.settings.published:
        return
    with _about("published"):
        folder = workspace.path(workspace.settings.published)
        if file := next((place for place in (folder, *folder.parents) if place.is_file()), None):
            raise InputError("BAD_VALUE", f"{file} is a file, not a folder.")
        try:
            read_published(workspace)
        except InputError as error:
            if error.code != "NOT_PUBLISHED":
                raise
            yield "Nothing is published yet, so the page is empty until the first export."


def _check_publication(workspace: Workspace) -> str:
    """Only the workers have the project, so its last export speaks for it."""
    settings = workspace.settings
    try:
        publication = read_published(workspace)
    except InputError as error:
        message = f"The project folder {settings.home} does not exist here. {error.message}"
        raise InputError(error.code, message) from None
    manifest = publication.manifest
    if settings.group and settings.group not in manifest.groups:
        known = ", ".join(manifest.groups) or "none"
        raise InputError("UNKNOWN_GROUP", f"The project has no group {settings.group}. It has: {known}.")
    detached = workspace.with_settings(
        replace(settings, home=None, hop_config=None, job_namespace=None, dataset_namespace=None)
    )
    _ = detached.namespaces  # Refuses an unknown naming.
    backends = {MODELS, manifest.backend, *(getattr(v, "backend", None) for v in publication.views.values())}
    source = settings.source or MODELS
    # A local folder, and what a variable of the project stands for, are known to the workers alone.
    for_workers = "${" in source or (scheme_of(source) in (None, "file") and "/" in source)
    if source not in backends and not for_workers:
        with _about("source"):
            detached.backend(source).test()
    return (
        f"Project {manifest.project_key}: {publication.test()}, "
        f"as published on {manifest.published_at:%Y-%m-%d %H:%M} UTC. Its folder cannot be seen from "
        "here, so what only tasks read was not tested."
    )


def _check_load_times(workspace: Workspace, *, published: bool = False) -> Iterator[str]:
    """Lineage needs no load times, so trouble with them fails only settings that ask for them."""
    settings = workspace.settings
    try:
        with open_ops(
            read_published(workspace).ops_workspace(settings) if published else workspace, SHORT_WAIT
        ):
            pass
    except HopLineageError as error:
        if settings.ops_url or settings.ops_profile or settings.ops_schema or settings.executions:
            raise
        if not isinstance(error, NoOpsDatabaseError):
            yield f"Load times cannot be read, which alerts and badges need: {error}"
