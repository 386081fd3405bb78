"""A Hop connection, which describes a JDBC login, as a SQLAlchemy URL."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

import sqlalchemy as sa

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hop.connection import Connection
from hop_lineage_provider.hop.passwords import decode_password
from hop_lineage_provider.hop.project import Project
from hop_lineage_provider.ops.connect import parse_url

# By Hop's plugin id and by JDBC subprotocol.
_DIALECTS = {
    "postgresql": "postgresql",
    "greenplum": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "singlestore": "mysql",
    "mssql": "mssql",
    "mssqlnative": "mssql",
    "sqlserver": "mssql",
    "snowflake": "snowflake",
    "sqlite": "sqlite",
}
_JDBC_URL = re.compile(
    r"jdbc:(?:jtds:)?(?P<kind>\w+):(?:\w*:?//(?:(?P<user>[^:@/;?]*):?(?P<password>[^@/;?]*)@)?"
    r"(?P<host>\[[^]]*]|[^:/;?,]*)(?::(?P<port>[^/;?,]*))?[^/;?]*/?)?(?P<database>[^;?]*)(?P<options>.*)",
    re.IGNORECASE | re.DOTALL,
)
_SEMICOLON_OPTION = re.compile(r";\s*([^=;]+)=(?:\{((?:[^}]|\}\})*)\}|([^;]*))")


class _Address(NamedTuple):
    kind: str
    host: str
    port: str
    database: str
    #: By lower-case name.
    options: dict[str, str]


def connection_url(connection: Connection, project: Project) -> sa.URL:
    """Of the JDBC options, those that locate the data or ask for encryption are carried over."""
    setting = f"Connection {connection.name}"
    address = _address(connection, project, setting)
    dialect = _DIALECTS.get(address.kind.lower())
    if dialect is None:
        raise InputError(
            "UNSUPPORTED_DATABASE",
            f"{setting} is of type {address.kind}. "
            "PostgreSQL, MySQL, MariaDB, SQL Server, Snowflake and SQLite can be read.",
        )
    if dialect == "sqlite":
        file = project.path(address.database.removeprefix("file:"), setting=setting)
        if not isinstance(file, Path):
            raise InputError(
                "UNSUPPORTED_DATABASE", f"{setting} is a SQLite file that is not on this machine."
            )
        return sa.URL.create("sqlite", database=str(file))
    if address.port and not address.port.isdecimal():
        raise InputError("BAD_VALUE", f"{setting} has a port that is not a number.")
    options, host, port = address.options, address.host.strip("[]"), int(address.port or 0) or None
    if dialect == "snowflake":
        host, port = host.lower().removesuffix(".snowflakecomputing.com"), None
    elif not port and (instance := options.get("instance") or options.get("instancename")):
        host = f"{host}\\{instance}"
    user = project.variables.require(connection.username, setting) or options.get("user")
    password = connection.plain_password(project.variables) or options.get("password")
    database = address.database or options.get("databasename") or options.get("database") or options.get("db")
    query = _driver_options(dialect, options)
    return parse_url(sa.URL.create(dialect, user, password, host or "localhost", port, database, query))


def _address(connection: Connection, project: Project, setting: str) -> _Address:
    def resolved(text: str) -> str:
        return project.variables.require(text, setting).strip()

    if manual := resolved(connection.manual_url):
        return _parse_jdbc(manual, setting)
    prefix = f"EXTRA_OPTION_{connection.plugin_id}."
    options = {
        name.removeprefix(prefix).lower(): resolved(str(value))
        for name, value in connection.attributes.items()
        if name.startswith(prefix) and value and value != "><EMPTY><"
    }
    own = {"instance": resolved(connection.instance_name), "warehouse": resolved(connection.warehouse)}
    options |= {name: value for name, value in own.items() if value}
    host, port, database = map(resolved, (connection.hostname, connection.port, connection.database_name))
    return _Address(connection.plugin_id, host, "" if port == "-1" else port, database, options)


def _parse_jdbc(url: str, setting: str) -> _Address:
    match = _JDBC_URL.fullmatch(url)
    if match is None:
        raise InputError("BAD_DATABASE_URL", f"{setting} has a manual URL that is not a JDBC URL.")
    if match["options"].startswith(";"):
        found = _SEMICOLON_OPTION.findall(match["options"])
        pairs = [(name.strip(), braced.replace("}}", "}") or plain) for name, braced, plain in found]
    else:
        pairs = parse_qsl(match["options"][1:])
    options = {"user": match["user"], "password": match["password"]} | {n.lower(): v for n, v in pairs}
    options["password"] = decode_password(options["password"] or "", f"The password in {setting}")
    known = {name: value for name, value in options.items() if value}
    return _Address(match["kind"], match["host"] or "", match["port"] or "", match["database"], known)


def _driver_options(dialect: str, options: Mapping[str, str]) -> dict[str, str]:
    def kept(*names: str) -> dict[str, str]:
        return {name: options[name] for name in names if name in options}

    def said(name: str, *values: str) -> bool:
        return options.get(name, "").lower().replace("-", "_") in values

    if dialect == "snowflake":
        return kept(
            "warehouse", "role", "schema", "authenticator", "private_key_file", "private_key_file_pwd"
        )
    if dialect == "mssql":
        encrypted = said("encrypt", "true", "strict", "mandatory") or said("ssl", "require", "authenticate")
        return {"encryption": "require"} if encrypted else {}
    if dialect == "mysql":
        if said("sslmode", "verify_ca", "verify_identity", "verify_full"):
            return {"ssl_check_hostname": str(not said("sslmode", "verify_ca")), "ssl_capath": _system_cas()}
        encrypted = (
            said("sslmode", "required", "trust") or said("usessl", "true") or said("requiressl", "true")
        )
        return {"ssl_check_hostname": "false"} if encrypted else {}
    query = {"sslmode": "verify-full"} if said("ssl", "true") else {}
    if schema := options.get("currentschema"):
        query["options"] = "-csearch_path=" + schema.replace(" ", "")
    return query | kept("sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword")


def _system_cas() -> str:
    import ssl

    return ssl.get_default_verify_paths().openssl_capath
