"""Where a table physically is, so that two names for one table meet."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.hop.jdbc import parse_jdbc
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.relation import Address
from hop_lineage_provider.lineage.sql.parsing import TableName, dialect_of

_DEFAULT_SCHEMAS = {
    "postgres": "public",
    "redshift": "public",
    "snowflake": "public",
    "tsql": "dbo",
    "duckdb": "main",
    "sqlite": "main",
}
_SCHEMA_IS_A_DATABASE = frozenset({"mysql", "singlestore", "doris", "clickhouse"})
_URI_MARKS = "/:?@&=+,;!*'()"


class Database(NamedTuple):
    """What one connection reaches. Without a definition, only its name is known."""

    connection: str | None
    server: str = ""
    name: str = ""
    default_schema: str = ""
    dialect: str | None = None
    uri: str | None = None
    #: The default schema as the server is told it, in quotes if its case is kept.
    quoted_schema: str = ""
    #: Writes a name as Hop does in SQL.
    quoted: Callable[[str], str] = str
    #: Hop's name for the kind of database.
    plugin_id: str = ""
    preferred_schema: str = ""

    def address(self, table: TableName) -> Address:
        database = "" if self.dialect in _SCHEMA_IS_A_DATABASE else table.database or self.name
        schema = table.schema or self.default_schema
        return Address(self.server, database.lower(), schema.lower(), table.name.lower())

    def location(self, table: TableName, catalog: str | None = None) -> Location:
        schema = ".".join(filter(None, (table.database, table.schema))) or None
        return Location(
            "DATABASE", self.connection, schema, table.name, uri=self.uri, catalog_connection=catalog
        )


class Databases:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._known: dict[str | None, Database] = {None: Database(None)}

    def __getitem__(self, connection: str | None) -> Database:
        if connection not in self._known:
            self._known[connection] = self._describe(connection or "")
        return self._known[connection]

    def _describe(self, name: str) -> Database:
        variables = self._project.public_variables
        connection = self._project.metadata.connection(name)
        unknown = f"hop://connection/{quote(name, safe='')}"
        if connection is None:
            return Database(name, name, uri=unknown)
        dialect = dialect_of(connection.plugin_id)
        url = connection.public_url(variables)
        place = parse_jdbc(url or "")
        if place and place.host and (connection.hostname.strip() or connection.manual_url.strip()):
            server, database = place.server, place.database
        else:
            # Variables that are not set still show which connections are alike.
            parts = (connection.hostname, connection.port, connection.database_name, connection.instance_name)
            host, port, database, instance = (variables.expand(part).strip() for part in parts)
            written = f"{host}:{port}/{instance}".lower() if host else name
            server = (url or name) if connection.manual_url.strip() else written
        usual = database if dialect in _SCHEMA_IS_A_DATABASE else _DEFAULT_SCHEMAS.get(dialect or "", "")
        usual = variables.expand(connection.username) if dialect == "oracle" else usual
        whole = parse_jdbc(connection.url(variables.expand) or "")
        preferred = variables.expand(connection.preferred_schema)
        schema = connection.quoted(preferred) or (whole.schema if whole and whole.schema else usual)
        uri = as_uri(url) if url else unknown
        return Database(
            name,
            server,
            database,
            schema.strip('"'),
            dialect,
            uri,
            schema,
            connection.quoted,
            connection.plugin_id,
            preferred,
        )


def as_uri(text: str) -> str:
    ipv6 = "[]" if "://[" in text else ""
    return quote(text.replace("\r", "").replace("\n", ""), safe=_URI_MARKS + ipv6, errors="surrogateescape")
