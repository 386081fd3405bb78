"""Object-store URIs that name an Airflow connection, as in `s3://aws_default@bucket/folder`."""

import re
from collections.abc import Callable
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.io import get_fs, has_fs

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import AnyPath, to_path

_WITH_CONNECTION = re.compile(r"(?P<scheme>\w+)://(?P<conn_id>[\w.-]+)@(?P<rest>(?P<bucket>[^/]*).*)")
_PROVIDERS = {"s3": "amazon", "s3a": "amazon", "gs": "google", "gcs": "google"}
_PROVIDERS |= dict.fromkeys(("abfs", "abfss", "adl"), "microsoft-azure")
# adlfs answers to both names, and Airflow's Azure provider to one.
_REGISTERED_AS = {"az": "abfs"}


def path_with_credentials(text: str, connection_named: Callable[[str], Connection]) -> AnyPath:
    """With no connection in it, the store's library finds its own: the environment, or the machine's role."""
    match = _WITH_CONNECTION.fullmatch(text)
    # Azure's own form is `container@account.dfs.core.windows.net`.
    if match is None or match["bucket"].endswith(".core.windows.net"):
        return to_path(text)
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
