"""A Hop project in one environment, from a `hop_project` connection."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook, Variable, conf, get_current_context
from airflow.sdk.exceptions import AirflowNotFoundException
from airflow.sdk.log import mask_secret

from hop_lineage_provider.core.errors import InputError, as_product_error
from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.core.redaction import is_secret_name
from hop_lineage_provider.workspace.settings import Settings

if TYPE_CHECKING:
    from airflow.sdk import Connection

    from hop_lineage_provider.workspace.settings import Connections
    from hop_lineage_provider.workspace.workspace import Workspace

_TEXT_FIELDS = (
    "hop_config",
    "environment",
    "metadata",
    "project_key",
    "group",
    "job_namespace",
    "dataset_namespace",
    "naming",
    "source",
    "published",
    "ops_profile",
    "ops_schema",
    "ops_timezone",
    "executions",
    "git_url",
    "cache",
)
_FIELDS = {
    *_TEXT_FIELDS,
    "home",
    "environment_files",
    "parents",
    "pipelines",
    "variables",
    "secrets",
    "ops_conn_id",
}


class HopProjectHook(BaseHook):
    """
    :param hop_conn_id: A connection of type `hop_project`.
    """

    conn_name_attr = "hop_conn_id"
    default_conn_name = "hop_default"
    conn_type = "hop_project"
    hook_name = "Hop project"

    def __init__(self, hop_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.hop_conn_id = hop_conn_id

    def settings(self, *, ops: bool = True, **overrides: Any) -> Settings:
        """Reads no file of the project.

        :param ops: False leaves `ops_conn_id` unopened, for work that needs no load times.
        :param overrides: Fields of `Settings`. None and "" keep the connection's value.
        """
        extra = self._connection(self.hop_conn_id).extra_dejson
        if not _text(extra.get("home")):
            raise InputError(
                "BAD_CONNECTION", f"The connection {self.hop_conn_id} has no `home` in its extra fields."
            )
        values: dict[str, Any] = {name: _text(extra.get(name)) for name in _TEXT_FIELDS}
        values |= {name: _listed(extra.get(name)) for name in ("environment_files", "parents", "pipelines")}
        values["variables"] = self._mapping(extra, "variables")
        values["secrets"] = {
            name: self._secret(place) for name, place in self._mapping(extra, "secrets").items()
        }
        named_like_secrets = (value for name, value in values["variables"].items() if is_secret_name(name))
        for secret in (*values["secrets"].values(), *named_like_secrets):
            mask_secret(secret)
        if ops and not values.get("executions") and (ops_conn_id := _text(extra.get("ops_conn_id"))):
            from hop_lineage_provider.hooks.credentials import database_url

            values["ops_url"] = database_url(self._connection(ops_conn_id))
        values.update({name: value for name, value in overrides.items() if value})
        home = str(extra["home"]).strip()
        if values["hop_config"]:
            values["hop_config"] = _located(values["hop_config"])
        is_a_name = values["hop_config"] and "/" not in home and not os.path.isdir(_located(home))
        return Settings(home=home if is_a_name else _located(home), **values)

    def workspace(self, *, ops: bool = True, **overrides: Any) -> Workspace:
        """What the functions of `hop_lineage_provider.api` work on. The arguments are those of `settings`."""
        from hop_lineage_provider.workspace.workspace import Workspace

        return Workspace(self.settings(ops=ops, **overrides), self.connections())

    def connections(self) -> Connections:
        """Gives a workspace Airflow's connections, for backends and for object stores."""
        from hop_lineage_provider.hooks.backend import AirflowConnections

        return AirflowConnections()

    def get_conn(self) -> Workspace:
        return self.workspace()

    def test_connection(self) -> tuple[bool, str]:
        from hop_lineage_provider.api.settings_check import check_settings

        try:
            found = check_settings(self.workspace())
            extra = self._connection(self.hop_conn_id).extra_dejson
        except Exception as error:
            return False, str(as_product_error(error))
        unknown = ", ".join(name for name, value in extra.items() if value and name not in _FIELDS)
        return True, f"{found} Unknown fields, which are ignored: {unknown}." if unknown else found

    def _connection(self, conn_id: str) -> Connection:
        try:
            return self.get_connection(conn_id)
        except AirflowNotFoundException as error:
            raise InputError("CONNECTION_NOT_FOUND", f"Airflow has no connection {conn_id}.") from error

    def _mapping(self, extra: Mapping[str, object], field: str) -> dict[str, str]:
        stored = extra.get(field)
        with suppress(ValueError):
            stored = json.loads(stored) if isinstance(stored, str) and stored.strip() else stored or {}
        if not isinstance(stored, Mapping):
            raise InputError(
                "BAD_CONNECTION", f"`{field}` of the connection {self.hop_conn_id} is not a JSON object."
            )
        return {str(name): str(value) for name, value in stored.items() if value is not None}

    def _secret(self, place: str) -> str:
        kind, _, name = place.partition(":")
        if kind == "connection":
            return self._connection(name).password or ""
        value = Variable.get(name, None) if kind == "variable" else None
        if value is None:
            problem = (
                f"Airflow has no Variable {name}"
                if kind == "variable"
                else "each must be variable:KEY or connection:ID"
            )
            raise InputError("BAD_CONNECTION", f"`secrets` of the connection {self.hop_conn_id}: {problem}.")
        return str(value)


def _listed(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(_text, value if isinstance(value, list) else str(value or "").split(","))))


def _text(value: object) -> str | None:
    return str(value).strip() or None if value is not None else None


def _located(home: str) -> str:
    if scheme_of(home) or os.path.isabs(os.path.expanduser(home)):
        return home
    roots = _bundle_folders()
    return str(next((root / home for root in roots if (root / home).is_dir()), roots[0] / home))


def _bundle_folders() -> list[Path]:
    """In a task, its own bundle. Elsewhere, the bundles that are plain folders."""
    with suppress(RuntimeError, AttributeError, KeyError):
        return [Path(get_current_context()["ti"].bundle_instance.path)]  # type: ignore[attr-defined]
    bundles = conf.getjson("dag_processor", "dag_bundle_config_list", fallback=None)
    paths = (
        bundle.get("kwargs", {}).get("path") for bundle in (bundles if isinstance(bundles, list) else ())
    )
    return [Path(path).expanduser() for path in (*paths, conf.get("core", "dags_folder")) if path]
