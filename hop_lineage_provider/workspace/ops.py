"""A workspace's load times: its OPS database, or else Hop's execution information."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from hop_lineage_provider.core.errors import HopLineageError, InputError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Layer, Namespaces
from hop_lineage_provider.ops.connect import LONG_WAIT, Timeouts, parse_url
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.execution_loads import open_loads
from hop_lineage_provider.ops.location import (
    ExecutionLocation,
    NoOpsDatabaseError,
    OpsLocation,
    default_execution_location,
    execution_store,
    profile_location,
)
from hop_lineage_provider.ops.records import TableRef, tables_loaded_by
from hop_lineage_provider.ops.snapshot import is_copy_of_executions
from hop_lineage_provider.workspace.workspace import Workspace


def ops_location(workspace: Workspace) -> OpsLocation | ExecutionLocation:
    """Execution information is read when it is asked for, or when nothing names an OPS database."""
    settings = workspace.settings
    if settings.executions and workspace.has_project:
        return _execution_location(workspace, settings.executions)
    if settings.ops_url:
        return OpsLocation(parse_url(settings.ops_url), settings.ops_schema, settings.ops_timezone)
    if not workspace.has_project:
        if settings.executions:
            raise InputError("PROJECT_NOT_FOUND", "Execution information is read with its project.")
        raise NoOpsDatabaseError("There is no project to say where the OPS tables are.")
    try:
        profile = profile_location(workspace.project, settings.ops_profile)
    except NoOpsDatabaseError:
        if settings.ops_profile or not (name := default_execution_location(workspace.project)):
            raise
        return _execution_location(workspace, name)
    return OpsLocation(profile.url, settings.ops_schema or profile.schema, settings.ops_timezone)


def _execution_location(workspace: Workspace, name: str) -> ExecutionLocation:
    project = workspace.project
    store = execution_store(project, name)
    jobs = [
        job for job in workspace.readable_lineage.jobs.values() if job.layer is Layer.PIPELINE and job.outputs
    ]
    if not jobs:
        raise NoOpsDatabaseError("Execution information times hand-written loads, and the project has none.")
    return ExecutionLocation(store, [project.relative(file) for file in project.files(".hpl", ".hwf")], jobs)


def open_ops(workspace: Workspace, timeouts: Timeouts = LONG_WAIT) -> AbstractContextManager[OpsDatabase]:
    return open_loads(ops_location(workspace), timeouts)


def reads_executions(workspace: Workspace) -> bool:
    """Whether the load times are Hop's execution information, or a published copy of it."""
    try:
        location = ops_location(workspace)
        if isinstance(location, ExecutionLocation):
            return True
        return not workspace.has_project and is_copy_of_executions(location.url)
    except HopLineageError as error:
        # Opening it will say what is wrong.
        return bool(workspace.settings.executions) or not (
            isinstance(error, NoOpsDatabaseError) or _has_ops(workspace)
        )


def _has_ops(workspace: Workspace) -> bool:
    if workspace.settings.ops_url or workspace.settings.ops_profile or not workspace.has_project:
        return True
    return bool(workspace.project.metadata.names("execution-metrics-profile"))


def timed_tables(workspace: Workspace) -> Callable[[Job], list[TableRef]]:
    """Gives a job's tables as the load times know them. OPS knows nothing of hand-written loads."""
    if reads_executions(workspace):
        return tables_loaded_by
    return lambda job: tables_loaded_by(job) if job.identity else []


def loading_jobs(workspace: Workspace, namespaces: Namespaces | None = None) -> dict[TableRef, Job]:
    """The job that loads each table, in load order."""
    tables_of = timed_tables(workspace)
    jobs = workspace.lineage(namespaces).jobs.values()
    tables = {table: job for job in jobs for table in tables_of(job)}
    if not tables and any(job.layer is Layer.PIPELINE for job in jobs) and _has_ops(workspace):
        raise NoOpsDatabaseError("OPS records only the loads of models, and the project has only pipelines.")
    return tables
