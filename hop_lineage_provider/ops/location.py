"""Which database and schema hold the OPS tables. Every feature asks here, so all read the same rows."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.ops.connect import connection_url


class NoOpsDatabaseError(InputError):
    """Nothing says where load times are. That is ordinary for a view, and a failure for an alert."""

    def __init__(self, reason: str) -> None:
        fix = "Give --ops-url, or set ops_conn_id in the Airflow connection."
        super().__init__("OPS_NO_DATABASE", f"{reason} {fix}")


@dataclass(frozen=True, slots=True)
class OpsLocation:
    url: sa.URL = field(repr=False)
    schema: str | None = None
    timezone: str | None = None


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
