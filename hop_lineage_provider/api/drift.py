"""Compares a project or an export with an earlier one."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from hop_lineage_provider.api.changed_files import changed_files, compared_files, unexamined
from hop_lineage_provider.api.load_order import find_early_loads
from hop_lineage_provider.api.marks import broken_rules, policy_of
from hop_lineage_provider.api.search import readable_views
from hop_lineage_provider.backends.folder.export import SUMMARY
from hop_lineage_provider.core import codes
from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.errors import AmbiguousNameError, InputError
from hop_lineage_provider.core.file_watch import FileWatch
from hop_lineage_provider.core.files import AnyPath, scheme_of, standing_in
from hop_lineage_provider.core.job import Job, JobKind
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.redaction import is_masked
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.naming import renamed
from hop_lineage_provider.graph.drift.changes import Change, ChangeType, Drift, Severity
from hop_lineage_provider.graph.drift.compare import compare
from hop_lineage_provider.graph.drift.gate import threshold, with_acceptances, with_severities
from hop_lineage_provider.graph.drift.load_settings import unrecorded
from hop_lineage_provider.graph.drift.pairing import table_name
from hop_lineage_provider.graph.semantic import SemanticLayer
from hop_lineage_provider.hop.accepted_changes import ACCEPTED_FILE, read_accepted
from hop_lineage_provider.hop.pipelines.selection import select_pipelines
from hop_lineage_provider.hop.policy import POLICY_FILE, Policy, read_policy
from hop_lineage_provider.hop.project.installation import CONFIG_FILE
from hop_lineage_provider.hop.project.metadata import GROUP
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.disk_cache import NO_CACHE, cache_place
from hop_lineage_provider.workspace.edits import QUESTIONS
from hop_lineage_provider.workspace.git import Checkout, check_out, check_out_edits
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.sources import joined
from hop_lineage_provider.workspace.workspace import Workspace


def own_part(baseline: Lineage, current: Lineage, settings: Settings) -> Lineage:
    """The baseline without the other projects, environments and groups that a shared target may hold."""
    jobs = _in_one_environment(list(baseline.jobs.values()), current)
    groups = {job.identity.resource_group for job in jobs if job.identity}
    # A group of another name is this one renamed if it had the same jobs.
    if settings.group and (settings.group in groups or not _shares_jobs(jobs, current)):
        jobs = [
            job
            for job in jobs
            if job.identity is None or job.identity.resource_group in (settings.group, None)
        ]
    if settings.models:
        files = {job.identity.model_filename for job in current.jobs.values() if job.identity}
        names = {key.name for key in current.jobs}
        jobs = [
            job
            for job in jobs
            if (
                job.identity.model_filename in files
                if job.identity
                else job.is_pipeline and job.key.name in names
            )
        ]
    return baseline if len(jobs) == len(baseline.jobs) else Lineage(jobs, baseline.warnings)


def _in_one_environment(jobs: list[Job], current: Lineage) -> list[Job]:
    namespaces = {key.namespace for key in current.jobs}
    if same := [job for job in jobs if job.key.namespace in namespaces]:
        return same
    names = {key.name for key in current.jobs}
    candidates = sorted({job.key.namespace for job in jobs if job.key.name in names})
    if len(candidates) > 1:
        raise AmbiguousNameError("The baseline's job namespace", candidates)
    return [job for job in jobs if job.key.namespace in candidates] if candidates else jobs


def _shares_jobs(jobs: list[Job], current: Lineage) -> bool:
    names = {
        key.name
        for key, job in current.jobs.items()
        if job.origin.kind is not JobKind.FEED and not job.is_pipeline
    }
    return any(job.key.name in names for job in jobs)


PUBLISHED = "published"


class _Side(NamedTuple):
    lineage: Lineage
    #: None for an export.
    workspace: Workspace | None = None
    #: Whatever asks that workspace for more must read these instead of its own files.
    stand_ins: Mapping[str, Path] = MappingProxyType({})


def find_drift(
    workspace: Workspace,
    old: str,
    new: str | None = None,
    *,
    first_run_ok: bool = False,
    fail_on: str | None = None,
    severity: Mapping[str, str] | None = None,
) -> Drift:
    """
    :param old: A project folder, an export folder, a backend, or `published` for the settings' folder.
    :param new: The same. Default: the workspace's models.
    :param first_run_ok: An `old` that holds nothing yet is a warning, and every table is new.
    :param fail_on: The least severity that fails: `blocking`, `warning`, `info` or `never`.
    :param severity: By type of change. Like `fail_on`, it wins over the project's policy file.
    """
    today = _project_at(workspace, new) if new else workspace
    today = today and _telling_secrets_apart(today)
    current = today.lineage() if today else _exported(workspace, new or MODELS)
    warnings = []
    try:
        earlier = _project_at(today or workspace, old)
        baseline = _Side(_all_groups(earlier), earlier) if earlier else _Side(_exported(workspace, old))
    except InputError as error:
        if not (first_run_ok and error.code in codes.EMPTY_BASELINE):
            raise
        baseline = _Side(Lineage(()))
        warnings.append(
            LineageWarning("BASELINE_MISSING", f"There is nothing to compare with. {error.message}")
        )
    drift = _drift(today or workspace, baseline, current, warnings, of_models=today is not None)
    return _judged(today or workspace, drift, fail_on, severity or {})


def find_drift_since(workspace: Workspace, revision: str, *, fail_on: str | None = None) -> Drift:
    """The workspace's files, committed or not, against a git revision of them."""
    project = workspace.project
    if not isinstance(project.home, Path):
        raise InputError("GIT_FAILED", f"{project.home} is not a local folder, so it has no git history.")
    workspace = _telling_secrets_apart(workspace)
    if workspace.project.context.watch is None:
        # What to take from git follows from the files that were read, with a cache or without.
        workspace = workspace.reopened(workspace.connections, FileWatch())
    current, baseline, warnings = workspace.lineage(), _Side(Lineage(())), []
    with tempfile.TemporaryDirectory(prefix="hop-lineage-") as scratch:
        home, stand_ins = _checked_out(workspace, project.home, revision, Path(scratch))
        try:
            earlier = _moved(workspace, str(home), project.key)
            if home != project.home:
                # Nobody will ask about this folder again.
                earlier = earlier.with_settings(replace(earlier.settings, cache=NO_CACHE))
            with standing_in(stand_ins):
                old = _in_place(_all_groups(earlier), home, Path(scratch), project.home)
            baseline = _Side(old, earlier, stand_ins)
        except InputError as error:
            message = error.message.replace(f"{home}/", f"{revision}:").replace(str(home), revision)
            if error.code not in ("NO_MODELS", "PROJECT_NOT_FOUND"):
                raise InputError(error.code, message) from error
            warnings.append(
                LineageWarning("BASELINE_MISSING", f"There is nothing to compare with. {message}")
            )
        drift = _drift(workspace, baseline, current, warnings, of_models=True)
    return _judged(workspace, drift, fail_on, {})


def _checked_out(workspace: Workspace, home: Path, revision: str, scratch: Path) -> Checkout:
    """Only the edited files, if the project differs from that revision in nothing else."""
    project = workspace.project
    assert project.context.watch
    catalogs = [catalog.folder for catalog in project.catalogs() if isinstance(catalog.folder, Path)]
    # Both sides get today's environment.
    environment = {str(project.path(file)) for file in workspace.settings.environment_files}
    files = (one for one in project.context.watch.files() if not one.lower().endswith(QUESTIONS))
    read = {one: project.relative(one) for one in files if one not in environment and not scheme_of(one)}
    inside = (name for one, name in read.items() if name != as_text(one))
    beside = (Path(one) for one, name in read.items() if name == as_text(one))
    found = check_out_edits(home, revision, scratch, catalogs, (*inside, *compared_files(project)), beside)
    if found is None:
        parents = [one.home for one in project.configuration.family[:-1] if isinstance(one.home, Path)]
        found = check_out(home, revision, scratch, (*catalogs, *parents), list(map(Path, read)))
    return Checkout(
        found.home, {path: old for path, old in found.stand_ins.items() if path not in environment}
    )


def _telling_secrets_apart(workspace: Workspace) -> Workspace:
    """A changed secret in SQL shows only where this process masked both sides, so neither may be cached."""
    jobs = workspace.lineage().jobs.values() if cache_place(workspace.settings.cache) else ()
    if any(job.query and is_masked(job.query.text) for job in jobs):
        return Workspace(replace(workspace.settings, cache=NO_CACHE), workspace.connections)
    return workspace


def _with_todays_file_names(old: Lineage, new: Lineage) -> Lineage:
    """OpenLineage names a file by its whole path, which differs between two copies of a project."""
    before, today = (
        {
            place.hop_name: key
            for key, one in lineage.datasets.items()
            if (place := one.location) and place.folder and place.hop_name
        }
        for lineage in (old, new)
    )
    return _renamed(old, {key: today[name] for name, key in before.items() if today.get(name, key) != key})


def _without_left_out(old: Lineage, new: Lineage, workspace: Workspace) -> Lineage:
    """A pipeline that the setting `pipelines` leaves out has not been removed."""
    project = workspace.project
    left_out = {
        project.portable(project.home / file)
        for file in select_pipelines(project, workspace.settings.pipelines).left_out
    }
    left_out -= {job.origin.file for job in new.jobs.values()}
    kept = [job for job in old.jobs.values() if job.origin.file not in left_out]
    return old if len(kept) == len(old.jobs) else Lineage(kept, old.warnings)


def _in_place(lineage: Lineage, copy: Path, scratch: Path, home: Path) -> Lineage:
    """Names the files in and beside a checked-out project as those of the real one."""
    pairs = zip((copy, *copy.parents), (home, *home.parents), strict=False)
    folders = [
        (f"{as_text(theirs)}/", f"{as_text(ours)}/") for theirs, ours in pairs if scratch in theirs.parents
    ]
    if not folders:
        return lineage

    def real(name: str) -> str:
        return next((name.replace(*pair) for pair in folders if pair[0] in name), name)

    def moved(job: Job) -> Job:
        """A pipeline outside the project is named after its whole path."""
        origin = job.origin._replace(file=job.origin.file and real(job.origin.file))
        return replace(job, key=job.key._replace(name=real(job.key.name)), origin=origin)

    jobs = (moved(job) if job.is_pipeline else job for job in lineage.jobs.values())
    names = {key: key._replace(name=name) for key in lineage.datasets if (name := real(key.name)) != key.name}
    return _renamed(Lineage(jobs, lineage.warnings), names)


def _renamed(lineage: Lineage, names: dict[NodeKey, NodeKey]) -> Lineage:
    if not names:
        return lineage

    def reworded(column: Column) -> Column:
        text = column.expression or ""
        for old, new in names.items():
            text = text.replace(old.name, new.name)
        return column._replace(expression=text or None)

    def today(job: Job) -> Job:
        outputs = (replace(one, columns=tuple(map(reworded, one.columns))) for one in job.outputs)
        return renamed(replace(job, outputs=tuple(outputs)) if job.is_pipeline else job, names)

    return Lineage(map(today, lineage.jobs.values()), lineage.warnings)


def _all_groups(workspace: Workspace) -> Lineage:
    """The lineage without the choice of a group. Chosen model files that exist stay chosen."""
    settings = workspace.settings
    if not (settings.group or settings.models):
        return workspace.lineage()
    present = tuple(model for model in settings.models if workspace.project.path(model).is_file())
    return workspace.with_settings(replace(settings, group=None, models=present)).lineage()


def _project_at(workspace: Workspace, place: str) -> Workspace | None:
    if place == MODELS:
        return workspace
    if scheme_of(place) in ("http", "https"):
        return None
    folder = workspace.path(place)
    if not ((folder / CONFIG_FILE).is_file() or (folder / "metadata").is_dir() or _holds_pipelines(folder)):
        return None
    return _moved(workspace, str(folder), workspace.settings.project_key)


def _holds_pipelines(folder: AnyPath) -> bool:
    """A project needs no configuration file. An export folder is known by its summary."""
    if not folder.is_dir() or (folder / SUMMARY).is_file():
        return False
    return any(any(folder.rglob(f"*{suffix}")) for suffix in PIPELINE_SUFFIXES)


def _moved(workspace: Workspace, home: str, key: str | None) -> Workspace:
    """The same settings for another copy of the project. Both copies get the same environment."""
    settings, project = workspace.settings, workspace.project if workspace.has_project else None
    environment = tuple(str(project.path(file)) if project else file for file in settings.environment_files)
    models = tuple(project.relative(project.path(file)) if project else file for file in settings.models)
    return workspace.with_settings(
        replace(settings, home=home, project_key=key, environment_files=environment, models=models)
    )


def _exported(workspace: Workspace, source: str) -> Lineage:
    if source != PUBLISHED:
        chosen = workspace.source(source)
        chosen.require_complete()
        return chosen.fetch_for(workspace.project.key if workspace.has_project else None)
    if not workspace.settings.published:
        raise InputError(
            "NO_BASELINE", "There is no published folder to compare with. Set one, or name a baseline."
        )
    from hop_lineage_provider.publishing.folder import read_published

    return read_published(workspace).lineage


def _drift(
    workspace: Workspace, earlier: _Side, new: Lineage, warnings: list[LineageWarning], *, of_models: bool
) -> Drift:
    old, everything = _with_todays_file_names(own_part(earlier.lineage, new, workspace.settings), new), new
    if of_models and workspace.settings.pipelines:
        old = _without_left_out(old, new, workspace)
    if of_models and workspace.settings.group and len(workspace.project.metadata.names(GROUP)) > 1:
        try:
            everything = _all_groups(workspace)
        except InputError as error:
            warnings.append(
                LineageWarning("OTHER_MODELS_NOT_READ", f"Other groups may break too. {error.message}")
            )
    views, unread = readable_views(workspace)
    semantic = workspace.semantic_models
    changes = list(compare(joined(old), joined(new), views, joined(everything), semantic))
    broken, of_rules = broken_rules(
        policy_of(workspace), joined(old), joined(new), joined(everything), changes
    )
    early, notes = _load_order(workspace, new, earlier) if of_models else ([], [])
    changes = [*broken, *changes, *early]
    notes += unrecorded(old, new)
    if of_models and earlier.workspace:
        notes += unexamined(
            changed_files(earlier.workspace.project, workspace.project, earlier.stand_ins), changes, old, new
        )
    stale = SemanticLayer(joined(everything), semantic).doubts_about(joined(new).datasets)
    if any(warning.code == "SQL_NOT_EXPORTED" for warning in old.all_warnings()):
        message = "The baseline is Hop's own export, which says less, so many of these changes are none."
        warnings.append(LineageWarning("SQL_NOT_EXPORTED", message))
    no_catalog = (warning for warning in old.all_warnings() if warning.code == "NO_CATALOG")
    doubts = (*warnings, *unread, *old.warnings, *no_catalog, *new.all_warnings(), *stale, *of_rules)
    return Drift(tuple(changes), tuple(dict.fromkeys(doubts)), tuple(notes))


def _judged(workspace: Workspace, drift: Drift, fail_on: str | None, severity: Mapping[str, str]) -> Drift:
    """With the severities of the project's policy, and then its acceptances."""
    home = workspace.project.home if workspace.has_project else None
    policy = read_policy(home / POLICY_FILE, list(ChangeType)) if home else Policy()
    accepted = read_accepted(home / ACCEPTED_FILE) if home and (home / ACCEPTED_FILE).is_file() else ()
    given = {str(key).upper(): str(value).upper() for key, value in severity.items()}
    changes = with_severities(drift.changes, {**policy.severity, **given})
    return with_acceptances(
        replace(drift, changes=changes, fail_on=threshold(fail_on or policy.fail_on)), accepted
    )


def _load_order(today: Workspace, new: Lineage, earlier: _Side) -> tuple[list[Change], list[str]]:
    """The tables that are newly loaded too early, and notes on those of which that cannot be told."""
    found = find_early_loads(today, new)
    if found and earlier.workspace is None:
        doubt = "The baseline does not say whether this is new"
        return [], [f"{doubt}: {table_name(one.job)} {one.message}." for one in found]
    with standing_in(earlier.stand_ins):
        before = find_early_loads(earlier.workspace, earlier.lineage) if found and earlier.workspace else ()
    known = {(table_name(one.job), name) for one in before for name in one.inputs}
    changes = [
        Change(
            ChangeType.LOADED_TOO_EARLY, Severity.WARNING, table_name(one.job), one.message, new=one.schedule
        )
        for one in found
        if not known.issuperset((table_name(one.job), name) for name in one.inputs)
    ]
    return changes, []
