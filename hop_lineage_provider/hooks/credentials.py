"""Turns Airflow connections into object-store paths and database URLs."""

import json
import re
from collections.abc import Callable
from typing import Any

from airflow.sdk import Connection

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import AnyPath, to_path

_WITH_CONNECTION = re.compile(r"(?P<scheme>\w+)://(?P<conn_id>[\w.-]+)@(?P<rest>(?P<bucket>[^/]*).*)")
_PROVIDERS = {"s3": "amazon", "s3a": "amazon", "gs": "google", "gcs": "google"}
_PROVIDERS |= dict.fromkeys(("abfs", "abfss", "adl"), "microsoft-azure")
# adlfs answers to both names, and Airflow's Azure provider to one.
_REGISTERED_AS = {"az": "abfs"}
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


def path_with_credentials(text: str, connection_named: Callable[[str], Connection]) -> AnyPath:
    """With no connection in it, the store's library finds its own: the environment, or the machine's role."""
    match = _WITH_CONNECTION.fullmatch(text)
    # Azure's own form is `container@account.dfs.core.windows.net`.
    if match is None or match["bucket"].endswith(".core.windows.net"):
        return to_path(text)
    from airflow.sdk.io import get_fs, has_fs

    scheme, connection = match["scheme"].lower(), connection_named(match["conn_id"])
    registered = _REGISTERED_AS.get(scheme, scheme)
    if has_fs(registered):
        try:
            options = dict(get_fs(registered, connection.conn_id).storage_options)
        except ValueError:
            # The library's own text may repeat a connection string.
            message = f"The connection {connection.conn_id} lacks the account or login for {scheme}://."
            raise InputError("BAD_CONNECTION", message) from None
    elif scheme in ("s3", "s3a") and not connection.extra_dejson.get("role_arn"):
        options = _s3_options(connection)
    elif registered in _PROVIDERS:
        provider = f"apache-airflow-providers-{_PROVIDERS[registered]}"
        raise InputError(
            "MISSING_EXTRA",
            f"To use the connection {connection.conn_id} for {scheme}://, install {provider}.",
        )
    else:
        raise InputError(
            "UNKNOWN_FILE_SYSTEM",
            f"No installed provider opens {scheme}:// with a connection. Use s3://, gs:// or abfs://.",
        )
    return to_path(f"{scheme}://{match['rest']}", options)


def _s3_options(connection: Connection) -> dict[str, Any]:
    """The fields of Airflow's `aws` connection, for installations without the Amazon provider."""
    extra = connection.extra_dejson
    options = {
        "key": connection.login or extra.get("aws_access_key_id"),
        "secret": connection.password or extra.get("aws_secret_access_key"),
        "token": extra.get("aws_session_token"),
        "profile": extra.get("profile_name"),
        "endpoint_url": extra.get("endpoint_url"),
        "config_kwargs": extra.get("config_kwargs"),
        "client_kwargs": {
            key: extra[key] for key in ("region_name", "verify") if extra.get(key) not in (None, "")
        },
    }
    return {name: value for name, value in options.items() if value}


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
