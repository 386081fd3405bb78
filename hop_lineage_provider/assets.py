"""Tables as Airflow assets, so that a Dag can be scheduled on one."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from airflow.sdk import Asset

__all__ = ["TABLES_ALIAS", "hop_file", "table_asset"]

#: The alias through which `LineageExportOperator(assets=...)` emits its events.
TABLES_ALIAS = "hop-lineage-tables"
#: The `extra` of an asset that is first made by such an event.
EMITTED_BY: dict[str, Any] = {"producer": "hop-lineage"}

_FILES = "hop://files/"
_SERVER = re.compile(r"(\w+)://[\w.:\[\]-]+", re.ASCII)
_FILE_SCHEMES = frozenset({"s3", "gs", "hdfs", "file"})


def table_asset(namespace: str, name: str) -> Asset:
    """The asset of the dataset with that namespace and name.

    Under OpenLineage's naming it is the asset that Airflow's own providers use for that table.
    """
    candidates = [f"hop://tables/{quote(namespace, safe='')}/{quote(name, safe='')}"]
    if server := _SERVER.fullmatch(namespace):
        parts = name.strip("/").split("/") if server[1] in _FILE_SCHEMES else name.split(".")
        if len(parts) > 3 and server[1] not in _FILE_SCHEMES:
            parts = [parts[0], ".".join(parts[1:-1]), parts[-1]]
        candidates.insert(0, "/".join((namespace, *(quote(part, safe="") for part in parts))))
    # A provider may refuse a URI of its scheme, and a MySQL metadata database a name that is not ASCII.
    for uri in candidates:
        for shown in (unquote(uri), uri):
            with suppress(ValueError):
                return Asset(name=shown, uri=uri)
    raise ValueError(f"{namespace} {name} is too long for an Airflow asset.")


def hop_file(path: str, hop_conn_id: str = "hop_default") -> Asset:
    """Among a task's `inlets`, it declares that the task runs this workflow or pipeline.

    :param path: From the project's folder.
    """
    inside = path.replace("\\", "/").removeprefix("${PROJECT_HOME}").lstrip("/")
    uri = f"{_FILES}{quote(hop_conn_id, safe='')}/{quote(inside)}"
    return Asset(name=uri, uri=uri, group="hop-file")


def declared_file(inlet: object) -> tuple[str, str] | None:
    """The connection and the path that `hop_file` was given."""
    uri = str(getattr(inlet, "uri", ""))
    project, _, path = uri.removeprefix(_FILES).partition("/")
    return (unquote(project), f"${{PROJECT_HOME}}/{unquote(path)}") if uri.startswith(_FILES) else None
