"""A Hop connection as a SQLAlchemy URL."""

from collections.abc import Mapping
from pathlib import Path

import sqlalchemy as sa

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.jdbc import parse_jdbc
from hop_lineage_provider.hop.connection import Connection
from hop_lineage_provider.hop.passwords import decode_password
from hop_lineage_provider.hop.project import Project
from hop_lineage_provider.ops.connect import parse_url

_DIALECTS = {
    "postgresql": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "singlestore": "mysql",
    "sqlserver": "mssql",
    "snowflake": "snowflake",
    "sqlite": "sqlite",
}


def connection_url(connection: Connection, project: Project) -> sa.URL:
    """Of the JDBC options, those that locate the data or ask for encryption are carried over."""
    setting = f"Connection {connection.name}"
    url = connection.url(lambda text: project.variables.require(text, setting))
    address = parse_jdbc(url or "")
    if url and address is None:
        raise InputError("BAD_DATABASE_URL", f"{setting} has a manual URL that is not a JDBC URL.")
    dialect = address and _DIALECTS.get(address.product)
    if not (address and dialect):
        kind = address.product if address and connection.manual_url else connection.plugin_id
        raise InputError(
            "UNSUPPORTED_DATABASE",
            f"{setting} is of type {kind}. "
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
        host, port = address.server, None
    elif address.instance and not port:
        host = f"{host}\\{address.instance}"
    user = project.variables.require(connection.username, setting) or options.get("user")
    password = connection.plain_password(project.variables) or decode_password(
        options.get("password", ""), f"The password in {setting}"
    )
    query = _driver_options(dialect, options)
    return parse_url(
        sa.URL.create(
            dialect, user, password or None, host or "localhost", port, address.database or None, query
        )
    )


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
