"""Inlets and outlets for the user's own task that runs Hop.

Airflow parses a Dag every few seconds, so the lineage is derived once and kept until a file changes.
"""

from __future__ import annotations

import hashlib
import json
import logging
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hop_lineage_provider import __version__
from hop_lineage_provider.assets import hop_file, table_asset
from hop_lineage_provider.core.errors import as_product_error
from hop_lineage_provider.core.file_watch import stamps_in
from hop_lineage_provider.core.names import NodeKey, dataset_key
from hop_lineage_provider.core.wave_id import wave_id

if TYPE_CHECKING:
    from airflow.sdk import Context

_SUFFIXES = (".hpl", ".hwf", ".hdv", ".hbv", ".hdm", ".hsm", ".sql", ".json")
_DEFINITION = re.compile(r"^[^/]*$|metadata|catalog")
_log = logging.getLogger(__name__)


def load_assets(
    file: str, *, home: str | os.PathLike[str], hop_conn_id: str = "hop_default", **settings: Any
) -> dict[str, Any]:
    """Arguments for the task that runs `file`: `BashOperator(..., **load_assets(file, home=...))`.

    What it reads are the inlets, and the tables that it writes are the outlets. Where load times are on
    record, only those that loaded get an event. A project that cannot be read never breaks the Dag.

    :param file: A workflow or pipeline, from the project's folder.
    :param home: The project's folder on this machine. No connection is read while a Dag is parsed.
    :param hop_conn_id: The project's connection, for its load times and for the Lineage tab.
    :param settings: Other `Settings` that bear on the tables' names, such as `environment_files`.
    """
    inside = file.replace("\\", "/").removeprefix("${PROJECT_HOME}").lstrip("/")
    known = _tables_by_file(os.path.abspath(home), settings)
    reads, writes = known.get("files", {}).get(inside, ((), ()))
    if not (reads or writes):
        why = known.get("problem") or "the project has no such file that reads or loads a table."
        _log.warning("The task that runs %s gets no tables: %s", inside, why)
    tables = [dataset_key(*name) for name in writes]
    return {
        "inlets": [hop_file(inside, hop_conn_id), *(table_asset(*name) for name in reads)],
        "outlets": [table_asset(*name) for name in writes],
        "post_execute": partial(_keep_loaded_outlets, hop_conn_id, settings, tables),
    }


def _tables_by_file(home: str, settings: dict[str, Any]) -> dict[str, Any]:
    airflow_home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()
    cache = airflow_home / "hop-lineage-cache" / f"{_digest(home, settings)}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept: dict[str, Any] = json.loads(cache.read_bytes())
        if kept["stamp"] == _stamp(kept["watched"]):
            return kept
    found = _derive(home, settings)
    try:
        cache.parent.mkdir(parents=True, exist_ok=True)
        draft = cache.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(found))
        draft.replace(cache)
    except OSError as error:
        _log.warning("%s cannot be written (%s), so every parse reads the project.", cache, error.strerror)
    return found


def _derive(home: str, settings: dict[str, Any]) -> dict[str, Any]:
    from hop_lineage_provider.graph.run_files import jobs_by_file, tables_of
    from hop_lineage_provider.workspace.settings import Settings
    from hop_lineage_provider.workspace.workspace import Workspace

    workspace = Workspace(Settings(home=home, **settings))
    given = workspace.settings
    others = (*given.environment_files, *given.parents, *filter(None, [given.hop_config]))
    watched = _files_to_watch([home, *(os.path.join(home, path) for path in others)])
    found: dict[str, Any] = {"watched": watched, "stamp": _stamp(watched)}
    try:
        found["files"] = {
            file: [[(key.namespace, key.name) for key in keys] for keys in tables_of(jobs)]
            for file, jobs in jobs_by_file(workspace.lineage()).items()
        }
    except Exception as error:
        found["problem"] = str(as_product_error(error))
    return found


def _files_to_watch(roots: list[str]) -> list[str]:
    """The definitions, and their folders for new ones. A project may also hold a record of every run."""
    watched = set(roots)
    for root in roots:
        for file in stamps_in(root, _SUFFIXES):
            inside = Path(file).relative_to(root)
            if inside.suffix != ".json" or _DEFINITION.search(inside.as_posix()):
                watched.update(str(root / one) for one in (inside, *inside.parents))
    return sorted(watched)


def _stamp(paths: list[str]) -> str:
    return _digest(*(stamps_in(path, ()) for path in paths))


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps([__version__, values], sort_keys=True, default=str).encode()).hexdigest()


def _keep_loaded_outlets(
    hop_conn_id: str,
    settings: dict[str, Any],
    tables: list[NodeKey],
    context: Context,
    _result: object = None,
) -> None:
    """Airflow sends an event for each outlet that the task has when it ends. This never fails it."""
    from hop_lineage_provider.hooks.project import HopProjectHook
    from hop_lineage_provider.operators.asset_events import events_due
    from hop_lineage_provider.ops.waves import LoadTask

    if not tables:
        return
    ti, task = context["ti"], context["ti"].task
    offered = wave_id(ti.dag_id, ti.run_id, ti.task_id, ti.map_index, ti.try_number)
    load = LoadTask(
        name=ti.task_id, started_at=ti.start_date, finished_at=datetime.now(UTC), offered_ids=[offered]
    )
    try:
        workspace = HopProjectHook(hop_conn_id).workspace(**settings)
        due = events_due(workspace, workspace.lineage(), tables, load, context)
    except Exception as error:
        _log.warning("No asset events, as it is not known what loaded. %s", as_product_error(error))
        due = {}
    for key, extra in due.items():
        context["outlet_events"][table_asset(key.namespace, key.name)].extra = extra
    silent = {table_asset(key.namespace, key.name).uri for key in tables if key not in due}
    task.outlets = [outlet for outlet in task.outlets if getattr(outlet, "uri", None) not in silent]
