"""Lineage backends, and the credentials of object stores, from Airflow connections."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from hop_lineage_provider.core.errors import HopLineageError, InputError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.workspace.settings import Connections

if TYPE_CHECKING:
    from airflow.sdk import Connection

    from hop_lineage_provider.backends.config import BackendConfig
    from hop_lineage_provider.backends.protocol import Backend
    from hop_lineage_provider.backends.sending import Transport
    from hop_lineage_provider.core.lineage import Lineage

#: As a target: whatever transport Airflow's OpenLineage provider is configured with.
AIRFLOW_OPENLINEAGE = "airflow-openlineage"

_KINDS = {
    "hop_marquez": "marquez",
    "hop_openlineage": "openlineage",
    "hop_entropy_data": "entropy_data",
    "hop_atlas": "atlas",
    "hop_folder": "folder",
    "http": "url",
    "https": "url",
}


class LineageBackendHook(BaseHook):
    """A backend of any type, with no Hop project.

    :param backend_conn_id: A connection of type `hop_marquez`, `hop_openlineage`, `hop_entropy_data`,
        `hop_atlas`, `hop_folder` or `http`.
    """

    conn_name_attr = "backend_conn_id"
    default_conn_name = "hop_lineage_backend_default"
    conn_type = "hop_marquez"
    hook_name = "Hop lineage: Marquez"

    def __init__(self, backend_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.backend_conn_id = backend_conn_id

    def get_conn(self) -> Backend:
        from hop_lineage_provider.workspace.backends import configured
        from hop_lineage_provider.workspace.settings import Settings
        from hop_lineage_provider.workspace.workspace import Workspace

        connections = AirflowConnections()
        config = _config_of(connections.required(self.backend_conn_id))
        return configured(Workspace(Settings(), connections), config)

    def lineage(self) -> Lineage:
        """All the jobs and datasets that the backend holds."""
        return self.get_conn().as_source().fetch()

    def send(self, events: Iterable[dict[str, Any]]) -> int:
        """Sends RunEvents of your own, and returns how many. It raises if any did not arrive."""
        from hop_lineage_provider.api.export import ExportResult
        from hop_lineage_provider.backends.protocol import Delivery

        receipt = self.get_conn().as_target().deliver(Delivery(events, "", runs=True))
        if error := ExportResult("", receipt.delivered, (receipt,), ()).error():
            raise error
        return receipt.delivered

    def delete_events(
        self, *, run_id: str | None = None, job_namespace: str | None = None, job_name: str | None = None
    ) -> int:
        """Entropy Data only: deletes the events of one run, or of one job, and returns how many."""
        target = self.get_conn().as_target()
        return target.delete(run_id=run_id, job_namespace=job_namespace, job_name=job_name)

    def test_connection(self) -> tuple[bool, str]:
        try:
            backend = self.get_conn()
            return True, f"Reached {backend.where}. {backend.test()}"
        except HopLineageError as error:
            return False, str(error)


# Airflow wants a class for each connection type.
class OpenLineageReceiverHook(LineageBackendHook):
    conn_type = "hop_openlineage"
    hook_name = "Hop lineage: OpenLineage receiver"


class EntropyDataHook(LineageBackendHook):
    conn_type = "hop_entropy_data"
    hook_name = "Hop lineage: Entropy Data"


class AtlasHook(LineageBackendHook):
    conn_type = "hop_atlas"
    hook_name = "Hop lineage: Apache Atlas"


class FolderHook(LineageBackendHook):
    conn_type = "hop_folder"
    hook_name = "Hop lineage: folder"


class AirflowConnections(Connections):
    bare_word_may_be_folder = False
    also_looks_in = "an Airflow connection"

    def __init__(self) -> None:
        self._used: dict[str, Connection] = {}

    def path(self, text: str) -> AnyPath:
        from hop_lineage_provider.hooks.credentials import path_with_credentials

        return path_with_credentials(text, self.required)

    def backend(self, name: str) -> BackendConfig | None:
        connection = self._connection(name)
        return _config_of(connection) if connection else None

    def transport(self, name: str) -> Transport | None:
        if name != AIRFLOW_OPENLINEAGE:
            return None
        try:
            from hop_lineage_provider.hooks.openlineage_transport import configured_transport
        except ImportError as error:
            raise InputError(
                "MISSING_EXTRA",
                "Airflow's OpenLineage provider is missing. Install this package's [openlineage] extra.",
            ) from error
        return configured_transport()

    def changed(self) -> bool:
        return any(_content(_look_up(name)) != _content(old) for name, old in list(self._used.items()))

    def required(self, conn_id: str) -> Connection:
        connection = self._connection(conn_id)
        if connection is None:
            raise InputError("CONNECTION_NOT_FOUND", f"Airflow has no connection {conn_id}.")
        return connection

    def _connection(self, conn_id: str) -> Connection | None:
        connection = _look_up(conn_id)
        if connection:
            self._used.setdefault(conn_id, connection)
        return connection


def _look_up(conn_id: str) -> Connection | None:
    try:
        # Anything else is no connection's id, and may be a URL with a password that must not be logged.
        return BaseHook.get_connection(conn_id) if conn_id and not set(conn_id) & set(":@?") else None
    except AirflowNotFoundException:
        return None


def _content(connection: Connection | None) -> list[object]:
    names = ("conn_type", "host", "schema", "port", "login", "password", "extra")
    return [getattr(connection, name, None) for name in names]


def _config_of(connection: Connection) -> BackendConfig:
    from airflow.sdk.log import mask_secret

    from hop_lineage_provider.backends.config import BackendConfig

    kind = _KINDS.get(connection.conn_type or "")
    if kind is None:
        raise InputError(
            "BAD_CONNECTION",
            f"The connection {connection.conn_id} has the type {connection.conn_type}, which is no lineage "
            f"backend. Those are: {', '.join(_KINDS)}.",
        )
    values = {**connection.extra_dejson, "name": connection.conn_id, "kind": kind}
    secret = connection.password or ""
    mask_secret(secret)
    # Not `api_key_header`: Airflow hides the value of a field with such a name.
    header = values.pop("key_header", None)
    if kind == "folder":
        values["folder"] = connection.host
    elif kind == "entropy_data" or header:
        values |= {"url": _url(connection), "api_key": secret, "api_key_header": header}
    elif connection.login:
        values |= {"url": _url(connection), "login": connection.login, "password": secret}
    else:
        values |= {"url": _url(connection), "token": secret or values.get("token")}
    return BackendConfig.of(values)


def _url(connection: Connection) -> str:
    """The host may be a whole URL. As in Airflow's HTTP connections, the schema may hold the scheme."""
    host, schema = (connection.host or "").strip(), connection.schema or ""
    if not host:
        return ""
    if "://" not in host:
        secure = "https" in (schema, connection.conn_type) or connection.conn_type == "hop_entropy_data"
        host = f"{'https' if secure and schema != 'http' else 'http'}://{host}"
    if schema not in ("", "http", "https"):
        # That is where Airflow puts the path of a connection given as a URI.
        host = f"{host.rstrip('/')}/{schema}"
    try:
        parts = urlsplit(host)
        if connection.port and parts.port is None:
            return parts._replace(netloc=f"{parts.netloc}:{connection.port}").geturl()
    except ValueError:
        pass  # The backend says what is wrong with it, without quoting it.
    return host
