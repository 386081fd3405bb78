"""Where load times are: in OPS tables, or in execution information. Every feature asks here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.hop.json_object import variant_of
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.ops.connect import connection_url
from hop_lineage_provider.ops.execution_records import ExecutionFolder, ExecutionTable

_LOCATION = "execution-info-location"
_FOLDERS = ("local-folder", "caching-file-location")
_TABLE = "caching-database-location"


class NoOpsDatabaseError(InputError):
    """Nothing says where load times are. That is ordinary for a view, and a failure for an alert."""

    def __init__(self, reason: str) -> None:
        fix = "Give --ops-url or --executions, or set ops_conn_id or executions in the Airflow connection."
        super().__init__("OPS_NO_DATABASE", f"{reason} {fix}")


@dataclass(frozen=True, slots=True)
class OpsLocation:
    url: sa.URL = field(repr=False)
    schema: str | None = None
    timezone: str | None = None


@dataclass(frozen=True, slots=True)
class ExecutionLocation:
    store: ExecutionFolder | ExecutionTable
    #: The project's pipelines and workflows, and those of their jobs that write.
    files: Sequence[str]
    jobs: Sequence[Job] = field(repr=False)


def profile_location(project: Project, profile_name: str | None = None) -> OpsLocation:
    """From the named execution metrics profile, or else from the enabled ones, which must agree."""
    profiles = project.metadata.metrics_profiles()
    if profile_name:
        if profile_name not in (names := [profile.name for profile in profiles]):
            message = f"There is no execution metrics profile {profile_name}. There are: {', '.join(names)}."
            raise InputError("UNKNOWN_PROFILE", message)
        profiles = [profile for profile in profiles if profile.name == profile_name]
    places: dict[tuple[str, str], str] = {}
    for profile in profiles:
        if (profile.enabled or profile_name) and profile.target_database_connection:
            stored = (profile.target_database_connection, profile.operations_schema)
            name, schema = (project.variables.require(text, f"Profile {profile.name}") for text in stored)
            places.setdefault((name.strip(), schema.strip()), profile.name)
    if not places:
        raise NoOpsDatabaseError("The project has no enabled execution metrics profile with a connection.")
    if len(places) > 1:
        raise InputError(
            "AMBIGUOUS_PROFILE",
            f"The execution metrics profiles {', '.join(places.values())} write to different places. "
            "Name one with --ops-profile, or with ops_profile in the Airflow connection.",
        )
    (((name, schema), profile_name),) = places.items()
    connection = project.metadata.connection(name)
    if connection is None:
        message = (
            f"Profile {profile_name} writes to the connection {name}, which the project does not define."
        )
        raise InputError("UNKNOWN_CONNECTION", message)
    schema = schema or project.variables.require(connection.preferred_schema, f"Connection {name}")
    return OpsLocation(connection_url(connection, project), schema or None)


def default_execution_location(project: Project) -> str | None:
    """The name of the location that the run configurations name."""
    names = {
        project.variables.expand(str(stored.read().get("executionInfoLocationName") or "")).strip()
        for kind in ("pipeline-run-configuration", "workflow-run-configuration")
        for stored in project.metadata.stored(kind).values()
    } & project.metadata.stored(_LOCATION).keys()
    if len(names) > 1:
        raise InputError(
            "AMBIGUOUS_EXECUTIONS",
            f"The run configurations name the execution information locations {', '.join(sorted(names))}. "
            "Choose one with --executions, or with executions in the Airflow connection.",
        )
    return next(iter(names), None)


def execution_store(project: Project, name: str) -> ExecutionFolder | ExecutionTable:
    """The project's location of that name, else that folder."""
    known = project.metadata.stored(_LOCATION)
    if name not in known:
        if not (folder := project.path(name, setting="executions")).is_dir():
            raise InputError(
                "UNKNOWN_EXECUTIONS",
                f"{name} is neither a folder nor an execution information location of the project. "
                f"Its locations: {', '.join(sorted(known)) or 'none'}.",
            )
        return ExecutionFolder(folder)
    plugin, settings = variant_of(known[name].read().get("executionInfoLocation"))
    setting = f"The execution information location {name}"

    def value(key: str) -> str:
        return project.variables.require(str(settings.get(key) or ""), setting).strip()

    if plugin in _FOLDERS:
        if not value("rootFolder"):
            raise InputError("BAD_VALUE", f"{setting} has no root folder.")
        return ExecutionFolder(project.path(value("rootFolder"), setting=setting))
    if plugin != _TABLE:
        kinds = ", ".join((*_FOLDERS, _TABLE))
        raise NoOpsDatabaseError(f"{setting} is of the kind {plugin}. These can be read: {kinds}.")
    connection = project.metadata.connection(value("connection"))
    if connection is None:
        message = f"{setting} uses the connection {value('connection')}, which the project does not define."
        raise InputError("UNKNOWN_CONNECTION", message)
    schema = value("schemaName") or project.variables.require(connection.preferred_schema, setting)
    table = value("tableName") or "hop_executions"
    return ExecutionTable(connection_url(connection, project), schema or None, table)
