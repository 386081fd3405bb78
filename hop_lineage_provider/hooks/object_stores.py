"""Object-store URIs that name an Airflow connection, as in `s3://aws_default@bucket/folder`."""

import re
from collections.abc import Callable
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.io import get_fs, has_fs

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.paths import AnyPath, to_path

_WITH_CONNECTION = re.compile(r"(?P<scheme>\w+)://(?P<conn_id>[\w.-]+)@(?P<rest>(?P<bucket>[^/]*).*)")
_PROVIDERS = {"s3": "amazon", "s3a": "amazon", "gs": "google", "gcs": "google"}


def path_with_credentials(text: str, connection_named: Callable[[str], Connection]) -> AnyPath:
    """With no connection in it, the store's library finds its own: the environment, or the machine's role."""
    match = _WITH_CONNECTION.fullmatch(text)
    # Azure's own form is `container@account.dfs.core.windows.net`.
    if match is None or match["bucket"].endswith(".core.windows.net"):
        return to_path(text)
    scheme, connection = match["scheme"].lower(), connection_named(match["conn_id"])
    if has_fs(scheme):
        options = dict(get_fs(scheme, connection.conn_id).storage_options)
    elif scheme in ("s3", "s3a") and not connection.extra_dejson.get("role_arn"):
        options = _s3_options(connection)
    else:
        provider = f"apache-airflow-providers-{_PROVIDERS.get(scheme, 'microsoft-azure')}"
        raise InputError(
            "MISSING_EXTRA",
            f"To use the connection {connection.conn_id} for {scheme}://, install {provider}.",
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
