"""The OPS database, where Hop records its loads."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from hop_lineage_provider.core.errors import HopLineageError, InputError

if TYPE_CHECKING:
    from airflow.sdk import Connection

    from hop_lineage_provider.workspace.workspace import Workspace

_DIALECTS = {"postgres": "postgresql", "postgresql": "postgresql", "mariadb": "mysql"}
# The extra fields that a driver takes under the same name.
_OPTIONS = {
    "postgresql": ("sslmode", "sslcert", "sslkey", "sslpassword", "sslrootcert", "sslcrl", "options"),
    "mysql": ("charset", "unix_socket"),
    "mssql": ("charset", "tds_version", "encryption"),
    "snowflake": ("warehouse", "role", "authenticator", "private_key_file"),
    "sqlite": (),
}
_UNSUPPORTED_LOGINS = ("iam", "private_key_content", "refresh_token")


class HopOpsHook(BaseHook):
    """Reads load times, and never writes.

    "No database" raises OPS_NO_DATABASE, "no runs" OPS_NO_RUNS, and any failure to read OPS_UNAVAILABLE.

    :param conn_id: A `hop_project` connection, or an ordinary one to the database itself.
    :param schema: Instead of the project's OPS schema.
    :param timezone: Instead of the project's zone for the rows' times. Default: UTC.
    """

    def __init__(
        self, conn_id: str = "hop_default", *, schema: str | None = None, timezone: str | None = None
    ) -> None:
        super().__init__()
        self.conn_id = conn_id
        self.schema = schema
        self.timezone = timezone

    def slow_loads(self, wave: str | None = None, **rule: Any) -> dict[str, Any]:
        """What `ops slow --format json` prints. `rule` takes `factor`, `min_duration` and the like."""
        from hop_lineage_provider.api.slow_loads import find_slow_loads
        from hop_lineage_provider.ops.rule import SlowRule

        return find_slow_loads(self._workspace(), SlowRule(**rule), wave=wave).check.to_json()

    def overview(self, wave: str | None = None) -> dict[str, Any]:
        """What `ops report --format json` prints, by default for the latest wave."""
        from hop_lineage_provider.api.load_times import report_wave

        return report_wave(self._workspace(), wave).to_json()

    def test_connection(self) -> tuple[bool, str]:
        from hop_lineage_provider.workspace.ops import open_ops

        try:
            with open_ops(self._workspace()) as database:
                return True, f"Hop's load tables can be read at {database.where}."
        except HopLineageError as error:
            return False, str(error)

    def _workspace(self) -> Workspace:
        from hop_lineage_provider.hooks.project import HopProjectHook
        from hop_lineage_provider.workspace.settings import Settings
        from hop_lineage_provider.workspace.workspace import Workspace

        try:
            connection = self.get_connection(self.conn_id)
        except AirflowNotFoundException as error:
            raise InputError("CONNECTION_NOT_FOUND", f"Airflow has no connection {self.conn_id}.") from error
        project = HopProjectHook(self.conn_id)
        if connection.conn_type == "hop_project":
            settings = project.settings()
        else:
            settings = Settings(ops_url=database_url(connection))
        schema, timezone = self.schema or settings.ops_schema, self.timezone or settings.ops_timezone
        return Workspace(replace(settings, ops_schema=schema, ops_timezone=timezone), project.outside())


def database_url(connection: Connection) -> str:
    """An Airflow database connection as a SQLAlchemy URL, password included. It needs no other provider."""
    from sqlalchemy import URL

    kind = (connection.conn_type or "").lower()
    dialect, extra = _DIALECTS.get(kind, kind), connection.extra_dejson
    if dialect not in _OPTIONS:
        raise InputError(
            "UNSUPPORTED_DATABASE",
            f"Connection {connection.conn_id} is of type {kind or 'none'}. "
            "The OPS database needs postgres, mysql, mssql, snowflake or sqlite.",
        )
    if login := next((name for name in _UNSUPPORTED_LOGINS if extra.get(name)), None):
        message = f"Connection {connection.conn_id} logs in with {login}. Use a password or a key file."
        raise InputError("UNSUPPORTED_DATABASE", message)
    if dialect == "sqlite":
        # A path given as a URI, sqlite:///data/ops.db, arrives as the schema and without its first slash.
        file = connection.host or "/" + (connection.schema or "").lstrip("/")
        return URL.create("sqlite", database=file).render_as_string()

    host, database, password = connection.host, connection.schema, connection.password
    query = {name: str(extra[name]) for name in _OPTIONS[dialect] if extra.get(name)}
    if dialect == "mysql":
        query |= _mysql_encryption(extra)
    if dialect == "snowflake":
        host = ".".join(filter(None, (extra.get("account") or host, extra.get("region"))))
        database = "/".join(filter(None, (extra.get("database"), connection.schema)))
        if password and "private_key_file" in query:
            query["private_key_file_pwd"], password = password, None
    port = None if dialect == "snowflake" else connection.port or None
    url = URL.create(
        dialect, connection.login or None, password or None, host or None, port, database or None, query
    )
    return url.render_as_string(hide_password=False)


def _mysql_encryption(extra: dict[str, Any]) -> dict[str, str]:
    files = extra.get("ssl")
    if isinstance(files, str):
        try:
            files = json.loads(files)
        except ValueError as error:
            raise InputError("BAD_VALUE", "The MySQL connection's ssl field is not JSON.") from error
    query = {f"ssl_{name}": str(value) for name, value in files.items()} if isinstance(files, dict) else {}
    mode = str(extra.get("ssl_mode") or "").upper()
    if mode in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
        query["ssl_check_hostname"] = str(mode == "VERIFY_IDENTITY")
    return query
