"""What our operators and sensors share."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRuntimeError,
    AirflowSensorTimeout,
    AirflowSkipException,
)

from hop_lineage_provider.core.errors import (
    GateError,
    HopLineageError,
    InputError,
    ServiceError,
    as_product_error,
)
from hop_lineage_provider.core.progress import listening
from hop_lineage_provider.hooks.project import HopProjectHook
from hop_lineage_provider.operators.links import LineageLink

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.core.warning import LineageWarning

_MAX_XCOM_ITEMS = 20
_SECONDS_BETWEEN_LINES = 5
_log = logging.getLogger(__name__)


class HopLineageOperator(BaseOperator):
    """Subclasses implement `run_on`.

    :param hop_conn_id: A connection of type `hop_project`.
    """

    template_fields: Sequence[str] = ("hop_conn_id",)
    operator_extra_links = (LineageLink(),)
    ui_color = "#dbeafe"

    def __init__(self, *, hop_conn_id: str = HopProjectHook.default_conn_name, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hop_conn_id = hop_conn_id

    def execute(self, context: Context) -> Any:
        with cause_logged(), airflow_errors(), listening(_log_progress, _SECONDS_BETWEEN_LINES):
            return self.run_on(HopProjectHook(self.hop_conn_id), context)

    def run_on(self, hook: HopProjectHook, context: Context) -> Any:
        raise NotImplementedError


@contextmanager
def cause_logged() -> Iterator[None]:
    """Around all that a task does. If it fails, the cause is the last thing in its log that is not folded."""
    try:
        yield
    except (HopLineageError, AirflowFailException, AirflowSensorTimeout) as error:
        # Airflow shows an exception's text only as the heading of a traceback.
        for line in str(error).splitlines():
            _log.error("%s", line)
        # Airflow writes the traceback after our code has ended, so the group stays open. 3.2 then ignores it.
        _log.info("::group::Python traceback")
        raise


@contextmanager
def airflow_errors() -> Iterator[None]:
    """A gate's no and bad input fail the task at once. A failed service is left to the task's retries."""
    try:
        yield
    except (GateError, InputError) as error:
        raise AirflowFailException(str(error)) from None
    except Exception as error:
        # Airflow steers a task by exceptions of its own.
        if isinstance(error, ServiceError | AirflowException | AirflowRuntimeError):
            raise
        failure = as_product_error(error)
        raise (AirflowFailException(str(failure)) if isinstance(failure, InputError) else failure) from None


def _log_progress(task: str, done: int, total: int) -> None:
    _log.info("%s: %d of %d", task, done, total)


def log_folded(title: str, lines: Sequence[str]) -> None:
    """As a group, which Airflow's log page shows as one line until it is opened."""
    for line in (f"::group::{title}", *lines, "::endgroup::") if lines else ():
        _log.info("%s", line)


def log_warnings(warnings: Iterable[LineageWarning]) -> None:
    for warning in warnings:
        _log.warning("%s", warning)


def brief(summary: dict[str, Any]) -> dict[str, Any]:
    """For an XCom: each long list is cut, and `<key>Omitted` says by how much."""
    result = dict(summary)
    for key, value in summary.items():
        if isinstance(value, list) and len(value) > _MAX_XCOM_ITEMS:
            result.update({key: value[:_MAX_XCOM_ITEMS], f"{key}Omitted": len(value) - _MAX_XCOM_ITEMS})
    return result


def settle(
    context: Context, summary: dict[str, Any], refusal: HopLineageError | None, action: str
) -> dict[str, Any]:
    """Ends a gate's task by `fail`, `skip` or `warn`. The summary is its XCom whichever way it ends."""
    if refusal and action == "warn":
        _log.warning("%s", refusal)
    elif refusal:
        if task_instance := context.get("ti"):
            task_instance.xcom_push(key="return_value", value=summary)
        raise AirflowSkipException(str(refusal)) if action == "skip" else refusal
    return summary


def names_in(value: str | Sequence[str] | None) -> list[str]:
    """An argument that takes one name or several."""
    return [value] if isinstance(value, str) and value else list(value or ())


def one_of(argument: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise InputError("BAD_VALUE", f"{argument} is {value!r}; it must be one of: {', '.join(choices)}.")
    return value
