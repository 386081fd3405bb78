"""Which Hop files each task runs, from the Dags as Airflow stores them."""

import json
import logging
import re
import threading
from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import Any

from cachetools import TTLCache, cached
from sqlalchemy import func, select

from hop_lineage_provider.assets import declared_file
from hop_lineage_provider.hop.hop_run import HopRun, Unknown
from hop_lineage_provider.hop.task_fields import (
    COMMAND_FIELDS,
    PLUGIN_OPERATORS,
    VARIABLE_FIELDS,
    run_in_source,
    runs_in_fields,
)
from hop_lineage_provider.plugin.dag_uses import needed_for_the_tab, rendered_fields
from hop_lineage_provider.web.host import HopTask

_FIELDS = (*COMMAND_FIELDS, *VARIABLE_FIELDS, "image")
#: A Dag without any of these is not worth deserializing.
_MAY_RUN_HOP = re.compile("|".join(("hop://files/", *PLUGIN_OPERATORS, *_FIELDS[:2], '"image"')))
_MAX_MAPPED = 1024
_SECONDS_KEPT = 60
_log = logging.getLogger(__name__)


def tasks_of(dag_id: str) -> list[HopTask]:
    with needed_for_the_tab("tasks"):
        from airflow.models.serialized_dag import SerializedDagModel
        from airflow.utils.session import create_session

        with create_session(scoped=False) as session:
            dag = SerializedDagModel.get_dag(dag_id, session=session)
        return hop_tasks(dag_id, dag.tasks) if dag else []


def all_tasks() -> list[HopTask]:
    """Of every Dag. They are read again when a Dag has changed, and after a minute for their templates."""
    with needed_for_the_tab("tasks"):
        from airflow.models.serialized_dag import SerializedDagModel
        from airflow.utils.session import create_session

        with create_session(scoped=False) as session:
            changed_at = session.scalar(select(func.max(SerializedDagModel.last_updated)))
        return _all_tasks(changed_at)


@cached(TTLCache(1, _SECONDS_KEPT), lock=threading.Lock())
def _all_tasks(_changed_at: object) -> list[HopTask]:
    from airflow.models.dag import DagModel
    from airflow.models.serialized_dag import SerializedDagModel
    from airflow.utils.session import create_session

    with create_session(scoped=False) as session:
        dag_ids = list(session.scalars(select(DagModel.dag_id).where(~DagModel.is_stale)))
        stored = SerializedDagModel.get_latest_serialized_dags(dag_ids=dag_ids, session=session)
        dags = [one.dag for one in stored if _MAY_RUN_HOP.search(json.dumps(one.data))]
    return [task for dag in dags for task in hop_tasks(dag.dag_id, dag.tasks)]


def hop_tasks(dag_id: str, tasks: Sequence[Any]) -> list[HopTask]:
    """A declaration wins. What a task's own fields leave open, its recent runs may tell."""
    found: list[HopTask] = []
    runs: dict[str, list[HopRun]] = {}
    open_ended = []
    for task in tasks:
        if declared := list(filter(None, map(declared_file, task.inlets or ()))):
            found += (HopTask(dag_id, task.task_id, HopRun(path), project) for project, path in declared)
        elif task.task_type in PLUGIN_OPERATORS:
            runs[task.task_id] = [run_in_source(_source_of(dag_id), task.task_type, task.task_id)]
        elif written := _written_fields(task):
            own = runs[task.task_id] = [run for fields in written for run in runs_in_fields(fields)]
            if any(run.unknown is Unknown.TEMPLATE for run in own) or (not own and _is_open(written)):
                open_ended.append(task.task_id)
    try:
        rendered = rendered_fields(dag_id, open_ended) if open_ended else {}
    except Exception:
        _log.exception("The rendered fields of Dag %s cannot be read, so its written ones serve.", dag_id)
        rendered = {}
    for task_id, each in rendered.items():
        wanted = ({name: fields[name] for name in _FIELDS if name in fields} for fields in each)
        runs[task_id] = [run for fields in wanted for run in runs_in_fields(fields)] or runs[task_id]
    found += (HopTask(dag_id, task_id, run) for task_id, own in runs.items() for run in own)
    return list(dict.fromkeys(found))


def _written_fields(task: Any) -> list[Mapping[str, object]]:
    """One mapping for each instance of the task, with a template in place of what only a run can tell."""
    names = [name for name in _FIELDS if name in task.template_fields]
    if not set(names).intersection(COMMAND_FIELDS):
        return []
    if not task.is_mapped:
        return [{name: getattr(task, name, None) for name in names}]
    shared = {name: task.partial_kwargs.get(name) for name in names}
    given = getattr(getattr(task, "expand_input", None), "value", None)
    if isinstance(given, Mapping):
        choices = {
            name: values if isinstance(values, list | tuple) else ["{{}}"]
            for name, values in given.items()
            if name in names
        }
        given = [
            dict(zip(choices, one, strict=True)) for one in islice(product(*choices.values()), _MAX_MAPPED)
        ]
    if isinstance(given, list) and all(isinstance(one, Mapping) for one in given):
        return [shared | {name: one[name] for name in names if name in one} for one in given]
    return [{name: value or "{{}}" for name, value in shared.items()}]


def _is_open(written: list[Mapping[str, object]]) -> bool:
    """`@task.bash` has no command until it runs."""
    return "{{" in str(written) or any("DYNAMIC" in str(fields.get("bash_command")) for fields in written)


def _source_of(dag_id: str) -> str:
    try:
        from airflow.models.dagcode import DagCode
        from airflow.utils.session import create_session

        with create_session(scoped=False) as session:
            return DagCode.code(dag_id, session=session)
    except Exception:
        _log.exception("The source of Dag %s cannot be read.", dag_id)
        return ""
