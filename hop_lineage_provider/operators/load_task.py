"""What Airflow knows of the task that ran Hop."""

from __future__ import annotations

import logging
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk.exceptions import AirflowSkipException

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.wave_id import wave_id

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.ops.waves import LoadTask

# Where Airflow does not tell which try was the last, the ids of this many are looked for.
_TRIES_SOUGHT = 200
_log = logging.getLogger(__name__)


def chosen_wave(
    context: Context, wave: str | None, load_task: str | None, workflow: str | None
) -> str | LoadTask | None:
    """The meaning of the three arguments with which an operator names a wave. None is the latest."""
    if wave is not None and load_task is not None:
        raise InputError("BAD_VALUE", "Give either wave or load_task, not both.")
    if workflow is not None and load_task is None:
        raise InputError("BAD_VALUE", "workflow narrows down the waves of a load_task, and there is none.")
    if load_task is not None:
        return _load_task(context, load_task, workflow)
    if wave is not None and str(wave).strip() in ("", "None"):
        # A template that found nothing must not quietly mean the latest wave.
        raise InputError("BAD_VALUE", f"wave is {wave!r}. Did its template find a value?")
    return wave if wave is None else str(wave).strip()


def _load_task(context: Context, task_id: str, workflow: str | None) -> LoadTask:
    from hop_lineage_provider.ops.waves import LoadTask

    ti, dag_run, dag = context["ti"], context["dag_run"], context["dag"]
    if not dag.has_task(task_id):
        raise InputError("BAD_VALUE", f"load_task is {task_id}, but Dag {dag.dag_id} has no such task.")
    states = ti.get_task_states(dag_id=ti.dag_id, task_ids=[task_id], run_ids=[ti.run_id]).get(ti.run_id, {})
    # Of a mapped load task, the instance with our own index is meant.
    map_index = -1 if task_id in states else ti.map_index
    state = states.get(task_id if map_index == -1 else f"{task_id}_{map_index}")
    if state in ("skipped", "upstream_failed"):
        raise AirflowSkipException(f"Task {task_id} did not run ({state}), so there is no wave.")
    if state not in ("success", "failed"):
        raise InputError(
            "LOAD_TASK_NOT_RUN",
            f"Task {task_id} has not run (its state is {state or 'none'}), so it has no wave. "
            "It must be upstream of this task and, if it is mapped, mapped in the same way.",
        )
    last_try = _last_try(context, task_id, map_index)
    tries = [last_try.try_number] if last_try else range(_TRIES_SOUGHT, 0, -1)
    # Clearing a task moves its Dag run's start, but not the time from which the run was due.
    run_began = min(filter(None, (dag_run.start_date, dag_run.run_after)))
    return LoadTask(
        name=task_id,
        started_at=(last_try.start_date if last_try else run_began).astimezone(UTC),
        finished_at=last_try.end_date.astimezone(UTC) if last_try else datetime.now(UTC),
        succeeded=state == "success",
        offered_ids=[wave_id(ti.dag_id, ti.run_id, task_id, map_index, number) for number in tries],
        workflow=workflow,
    )


def _last_try(context: Context, task_id: str, map_index: int | None) -> Any:
    """Airflow gives a task another's times only as "the instance before this logical date".

    So it cannot be relied on for a run without a logical date, and then this gives None.
    """
    ti, logical_date = context["ti"], context["dag_run"].logical_date
    try:
        # No public interface: `ti.get_previous_ti` asks only about the task itself.
        from airflow.sdk.execution_time.comms import GetPreviousTI
        from airflow.sdk.execution_time.task_runner import SUPERVISOR_COMMS

        request = GetPreviousTI(
            dag_id=ti.dag_id,
            task_id=task_id,
            logical_date=logical_date + timedelta(microseconds=1) if logical_date else None,
            map_index=-1 if map_index is None else map_index,
        )
        found = getattr(SUPERVISOR_COMMS.send(request), "task_instance", None)
        return found if found and found.run_id == ti.run_id and found.start_date and found.end_date else None
    except Exception as error:
        _log.warning(
            "Airflow does not say when task %s ran (%s), so its wave is sought in the whole Dag run.",
            task_id,
            type(error).__name__,
        )
        return None
