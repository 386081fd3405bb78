"""Read-only connections that never wait long and never show a password."""

import re
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.redaction import is_secret_name, redact
from hop_lineage_provider.hop.connection import Connection
from hop_lineage_provider.hop.jdbc import parse_jdbc
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.hop.variables import decode_password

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


_ALIASES = {"postgres": "postgresql", "sqlserver": "mssql"}
_EXTRAS = {
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "mssql": "mssql",
    "snowflake": "snowflake",
}
_MYSQL_DRIVERS = (("pymysql", "pymysql"), ("mysqldb", "MySQLdb"))
# SQLAlchemy's name for a driver and its module, ours first.
_DRIVERS = {
    "postgresql": (("psycopg", "psycopg"), ("psycopg2", "psycopg2")),
    "mysql": _MYSQL_DRIVERS,
    "mariadb": _MYSQL_DRIVERS,
    "mssql": (("pymssql", "pymssql"),),
}


class Timeouts(NamedTuple):
    """Seconds."""

    connect: int
    query: int


#: For an answer that is useful without the database.
SHORT_WAIT = Timeouts(connect=3, query=10)
LONG_WAIT = Timeouts(connect=15, query=120)


def parse_url(url: str | sa.URL) -> sa.URL:
    """A URL that names no driver gets one that is installed."""
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    # An @ in a password that was not escaped leaves the rest of it in the host, where errors would show it.
    if parsed is None or "@" in (parsed.host or ""):
        raise InputError(
            "BAD_DATABASE_URL",
            "The database URL is not like postgresql://user:password@host:5432/name or sqlite:///file. "
            "Special characters in a password must be percent-encoded.",
        )
    dialect, _, driver = parsed.drivername.lower().partition("+")
    dialect = _ALIASES.get(dialect, dialect)
    if not driver and dialect in _DRIVERS:
        installed = (name for name, module in _DRIVERS[dialect] if find_spec(module))
        driver = next(installed, _DRIVERS[dialect][0][0])
    return parsed.set(drivername=f"{dialect}+{driver}" if driver else dialect)


def describe(url: sa.URL) -> str:
    """Where the database is, with no login or options."""
    return sa.URL.create(
        url.get_backend_name(), host=url.host, port=url.port, database=url.database
    ).render_as_string()


def stored_schema_name(schema: str | None, dialect: str) -> str | None:
    """Hop creates a schema unquoted, so its case is folded unless the user's name for it has quotes."""
    schema = (schema or "").strip()
    if not schema or dialect == "sqlite":
        return None
    if len(schema) > 2 and schema[0] == schema[-1] == '"':
        return sa.quoted_name(schema[1:-1], quote=True)
    # To SQLAlchemy a lower-case name means "fold it", on Snowflake too.
    return (
        schema.lower() if dialect in ("postgresql", "snowflake") and re.fullmatch(r"\w+", schema) else schema
    )


def cause_of(error: BaseException, url: sa.URL) -> str:
    """The driver's own words on one line, without the statement or any secret of the URL."""
    original = getattr(error, "orig", None) or error
    options = url.normalized_query
    secrets = [value for name in options if is_secret_name(name) or "odbc" in name for value in options[name]]
    lines = redact(str(original), [url.password, *secrets]).strip().splitlines()
    return " ".join(lines[0].split()) if lines else type(original).__name__


@contextmanager
def read_only_connection(url: sa.URL, timeouts: Timeouts, code: str, what: str) -> Iterator[sa.Connection]:
    """Any database error inside the block becomes a ServiceError with `code` that names `what`."""
    engine = read_only_engine(url, timeouts)
    try:
        with engine.connect() as connection:
            yield connection
    except (sa.exc.SQLAlchemyError, OSError) as error:
        # The cause is left off: a traceback would print the driver's text, secrets and all.
        raise ServiceError(
            code, f"{what} at {describe(url)} cannot be read: {cause_of(error, url)}"
        ) from None
    finally:
        engine.dispose()


def read_only_engine(url: sa.URL, timeouts: Timeouts) -> sa.Engine:
    """SQL Server and Snowflake have no read-only session: there, only the login's rights can ensure it."""
    dialect = url.get_backend_name()
    if dialect == "sqlite":
        return _sqlite_engine(url, timeouts)
    try:
        limits = _driver_timeouts(url.get_driver_name(), timeouts)
        arguments = {name: value for name, value in limits.items() if name not in url.query}
        if dialect == "snowflake" and "private_key_file" in url.query:
            # Snowflake's dialect takes a key file only as an argument.
            arguments["private_key_file"] = url.query["private_key_file"]
            url = url.difference_update_query(["private_key_file"])
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments, hide_parameters=True)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        if extra := _EXTRAS.get(dialect):
            fix = f"Install hop-lineage-provider[{extra}]."
            raise InputError("MISSING_EXTRA", f"There is no driver for {url.drivername}. {fix}") from error
        raise InputError("UNKNOWN_DIALECT", f"SQLAlchemy has no driver for {url.drivername}.") from error
    except (sa.exc.ArgumentError, ValueError, TypeError) as error:
        raise InputError("BAD_DATABASE_URL", f"{describe(url)}: {cause_of(error, url)}") from None

    @sa.event.listens_for(engine, "begin")
    def restrict(connection: sa.Connection) -> None:
        # For the transaction, not the session, which a connection pooler would hand on to others.
        if dialect in ("postgresql", "mysql", "mariadb"):
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        if dialect == "postgresql":
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {timeouts.query * 1000:d}")

    return engine


def _driver_timeouts(driver: str, timeouts: Timeouts) -> dict[str, Any]:
    connect, query = timeouts
    match driver:
        case "psycopg" | "psycopg2":
            return {"connect_timeout": connect, "keepalives_idle": query, "tcp_user_timeout": query * 1000}
        case "pymysql" | "mysqldb":
            return {"connect_timeout": connect, "read_timeout": query, "write_timeout": query}
        case "pymssql":
            return {"login_timeout": connect, "timeout": query}
        case "pyodbc":
            return {"timeout": connect}
        case "snowflake":
            return {"login_timeout": connect, "network_timeout": query}
    return {}


def _sqlite_engine(url: sa.URL, timeouts: Timeouts) -> sa.Engine:
    file = Path((url.database or "").removeprefix("file:")).expanduser().absolute()

    def open_file() -> sqlite3.Connection:
        if not file.is_file():
            raise sqlite3.OperationalError("there is no such file")
        return sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=timeouts.connect)

    engine = sa.create_engine("sqlite://", creator=open_file, poolclass=sa.NullPool, hide_parameters=True)

    @sa.event.listens_for(engine, "before_cursor_execute")
    def limit_time(_connection: sa.Connection, cursor: Any, *_: object) -> None:
        deadline = time.monotonic() + timeouts.query
        cursor.connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)

    return engine
