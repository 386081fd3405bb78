"""A database connection of the project."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from pydantic import Field

from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.json_object import JsonObject, variant_of
from hop_lineage_provider.hop.passwords import decode_password
from hop_lineage_provider.hop.variables import Variables, first_unresolved

_SUBPROTOCOLS = {
    "POSTGRESQL": "postgresql",
    "GREENPLUM": "postgresql",
    "COCKROACHDB": "postgresql",
    "REDSHIFT": "redshift",
    "VERTICA": "vertica",
    "VERTICA5": "vertica",
    "MYSQL": "mysql",
    "DORIS": "mysql",
    "MARIADB": "mariadb",
    "SINGLESTORE": "singlestore",
    "MSSQL": "jtds:sqlserver",
    "CLICKHOUSE": "clickhouse",
    "DB2": "db2",
    "HOPSOURCEMODEL": "hop-hsm",
}


class Connection(JsonObject):
    """Values are as stored: they may hold variables, and the password is encoded."""

    name: str
    plugin_id: str = "GENERIC"
    hostname: str = ""
    port: str = ""
    database_name: str = ""
    username: str = Field("", repr=False)
    password: str = Field("", repr=False)
    manual_url: str = Field("", repr=False)
    instance_name: str = ""
    warehouse: str = ""
    connection_type: str = ""
    attributes: dict[str, Any] = Field(default_factory=dict, repr=False)

    @classmethod
    def from_json(cls, data: Mapping[str, Any], file: object) -> Self:
        plugin, settings = variant_of(data.get("rdbms"))
        return super().from_json({**settings, "name": data["name"], "pluginId": plugin}, file)

    @property
    def preferred_schema(self) -> str:
        return str(self.attributes.get("PREFERRED_SCHEMA_NAME") or "")

    def plain_password(self, variables: Variables) -> str:
        setting = f"The password of connection {self.name}"
        return decode_password(variables.require(self.password, setting), setting)

    def public_url(self, variables: Variables) -> str | None:
        """The JDBC URL without credentials, or None when it cannot be known."""
        url = variables.expand(self.manual_url).strip() or self._built_url(variables.expand)
        url = url and safe_url(url)
        return url if url and not first_unresolved(url) else None

    def _built_url(self, expand: Callable[[str], str]) -> str | None:
        host, port, database = (
            expand(part).strip() for part in (self.hostname, self.port, self.database_name)
        )
        address = host + _if_set(":", port)
        plugin = self.plugin_id.upper()
        if plugin in _SUBPROTOCOLS:
            instance = _if_set(";instance=", expand(self.instance_name)) if plugin == "MSSQL" else ""
            return (
                f"jdbc:{_SUBPROTOCOLS[plugin]}://{address or 'localhost'}{_if_set('/', database)}{instance}"
            )
        match plugin:
            case "MSSQLNATIVE":
                server = (
                    address if port.strip("0").isdigit() else host + _if_set("\\", expand(self.instance_name))
                )
                return f"jdbc:sqlserver://{server}{_if_set(';databaseName=', database)}"
            case "ORACLE":
                return f"jdbc:oracle:thin:@{self._oracle_target(address, database)}"
            case "SNOWFLAKE":
                account = host.lower().removesuffix(".snowflakecomputing.com")
                options = f"?{_if_set('warehouse=', expand(self.warehouse))}{_if_set('&db=', database)}"
                return f"jdbc:snowflake://{account}.snowflakecomputing.com{_if_set(':', port)}/{options}"
            case "GOOGLEBIGQUERY":
                return f"jdbc:bigquery://{host}:{port or 443}{_if_set(';ProjectId=', database)}"
            case "H2" if address and not database.startswith("mem:"):
                return f"jdbc:h2:tcp://{address}/{database}"
            case "SQLITE" | "DUCKDB" | "H2":
                return f"jdbc:{plugin.lower()}:{'' if database == 'memory' else database}"
        return None

    def _oracle_target(self, address: str, database: str) -> str:
        if not address or self.connection_type in ("TNS_ALIAS", "DESCRIPTOR"):
            return database
        if self.connection_type == "SERVICE_NAME":
            return f"//{address}/{database}"
        return address + database if database.startswith(("/", ":")) else f"{address}:{database}"


def _if_set(mark: str, value: str) -> str:
    return mark + value if value else ""
