"""Which projects and views a Dag's tasks name.

Airflow's tables are no public interface, so each is imported where it is read, and a change costs only that.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any

from sqlalchemy import select

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.web.host import DagUse

_FIELDS = ("hop_conn_id", "view", "views", "source")
_DEFAULT_PROJECT = "hop_default"
_RECENT_RUNS = 10
_log = logging.getLogger(__name__)


def uses_of(dag_id: str) -> list[DagUse]:
    return list(dict.fromkeys(use for uses in task_uses(dag_id).values() for use in uses))


def task_uses(dag_id: str, having: str = "hop_conn_id") -> dict[str, list[DagUse]]:
    """By task id. Literal values come from the Dag itself; templated and mapped ones from its recent runs.

    :param having: A template field, which only the wanted tasks have.
    """
    with needed_for_the_tab("tasks"):
        from airflow.models.serialized_dag import SerializedDagModel
        from airflow.utils.session import create_session

        with create_session(scoped=False) as session:
            dag = SerializedDagModel.get_dag(dag_id, session=session)
            wanted = {"hop_conn_id", having}
            tasks = [task for task in (dag.tasks if dag else ()) if wanted.issubset(task.template_fields)]
            written = {task.task_id: _written_fields(task) for task in tasks}
    open_ended = [task_id for task_id, fields in written.items() if not _is_literal(fields)]
    try:
        rendered, unread = rendered_fields(dag_id, open_ended) if open_ended else {}, False
    except Exception:
        _log.exception("The rendered fields of Dag %s cannot be read, so its written ones serve.", dag_id)
        rendered, unread = {}, True
    return {
        task_id: [
            use._replace(templates_unread=unread)
            for fields in rendered.get(task_id) or [own]
            for use in _uses(fields)
        ]
        for task_id, own in written.items()
    }


def team_of(dag_id: str) -> str | None:
    """An auth manager may decide by team, so without it nobody is let in."""
    with needed_for_the_tab("team"):
        from airflow.models.dag import DagModel

        return DagModel.get_team_name(dag_id)


@contextmanager
def needed_for_the_tab(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.exception("A Dag's %s cannot be read.", what)
        raise ServiceError(
            "DAG_NOT_READ",
            f"This Dag's {what} cannot be read from Airflow ({type(error).__name__}); the API server's log "
            "says why. The Lineage page in the main menu does not need that.",
        ) from None


def _written_fields(task: Any) -> dict[str, object]:
    """A mapped task has a list of values where another has one."""
    if not task.is_mapped:
        return {name: getattr(task, name, None) for name in _FIELDS}
    expanded = task.expand_input.value
    if not isinstance(expanded, Mapping):
        expanded = {name: expanded for name in _FIELDS if name not in task.partial_kwargs}
    return {name: expanded.get(name, task.partial_kwargs.get(name)) for name in _FIELDS}


def rendered_fields(dag_id: str, task_ids: list[str]) -> dict[str, list[dict[str, Any]]]:
    from airflow.models.dagrun import DagRun
    from airflow.models.renderedtifields import RenderedTaskInstanceFields as Rendered
    from airflow.models.taskinstance import TaskInstance
    from airflow.utils.session import create_session

    with create_session(scoped=False) as session:
        recent = select(DagRun.run_id).where(DagRun.dag_id == dag_id).order_by(DagRun.id.desc())
        run_ids = list(session.scalars(recent.limit(_RECENT_RUNS)))
        rows = session.execute(
            select(TaskInstance.task_id, TaskInstance.run_id, Rendered.rendered_fields)
            # Through the relationship, since the columns that join the two differ from Airflow 3.4 on.
            .join(TaskInstance.rendered_task_instance_fields)
            .where(TaskInstance.dag_id == dag_id, TaskInstance.task_id.in_(task_ids))
            .where(TaskInstance.run_id.in_(run_ids))
            .order_by(TaskInstance.map_index)
        ).all()
    found: dict[str, list[dict[str, Any]]] = {}
    for task_id, _, fields in sorted(rows, key=lambda row: run_ids.index(row.run_id)):
        found.setdefault(task_id, []).append(fields)
    return found


def _uses(fields: Mapping[str, object]) -> Iterator[DagUse]:
    views: list[str | None] = [*_names(fields.get("view")), *_names(fields.get("views"))]
    source = next(iter(_names(fields.get("source"))), None)
    projects = _names(fields.get("hop_conn_id")) or [_DEFAULT_PROJECT]
    return (DagUse(project, view, source) for project, view in product(projects, views or [None]))


def _names(value: object) -> list[str]:
    return [item for item in _flat(value) if isinstance(item, str) and item and not _is_template(item)]


def _is_literal(fields: Mapping[str, object]) -> bool:
    items = _flat(list(fields.values()))
    return all(item is None or (isinstance(item, str) and not _is_template(item)) for item in items)


def _flat(value: object) -> list[object]:
    return [item for part in value for item in _flat(part)] if isinstance(value, list | tuple) else [value]


def _is_template(text: str) -> bool:
    return "{{" in text or "{%" in text
