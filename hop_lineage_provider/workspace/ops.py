"""A workspace's OPS database."""

from contextlib import AbstractContextManager

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.ops.connect import LONG_WAIT, Timeouts, parse_url
from hop_lineage_provider.ops.database import OpsDatabase, open_database
from hop_lineage_provider.ops.location import NoOpsDatabaseError, OpsLocation, profile_location
from hop_lineage_provider.ops.records import TableRef, table_loaded_by
from hop_lineage_provider.workspace.workspace import Workspace


def ops_location(workspace: Workspace) -> OpsLocation:
    settings = workspace.settings
    if settings.ops_url:
        return OpsLocation(parse_url(settings.ops_url), settings.ops_schema, settings.ops_timezone)
    if not workspace.has_project:
        raise NoOpsDatabaseError("There is no project to say where the OPS tables are.")
    profile = profile_location(workspace.project, settings.ops_profile)
    return OpsLocation(profile.url, settings.ops_schema or profile.schema, settings.ops_timezone)


def open_ops(workspace: Workspace, timeouts: Timeouts = LONG_WAIT) -> AbstractContextManager[OpsDatabase]:
    return open_database(ops_location(workspace), timeouts)


def loading_jobs(workspace: Workspace, namespaces: Namespaces | None = None) -> dict[TableRef, Job]:
    """The job that loads each table, in load order."""
    jobs = workspace.lineage(namespaces).jobs.values()
    return {table: job for job in jobs if (table := table_loaded_by(job))}
