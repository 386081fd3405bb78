"""What our sensors share when they hand the wait over to the triggerer."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

if TYPE_CHECKING:
    from airflow.sdk import BaseSensorOperator, Context
    from airflow.triggers.base import BaseTrigger

# A trigger ends by itself, saying what it still waits for. This is in case no triggerer runs it.
_GRACE = timedelta(minutes=5)


def poke_once(sensor: BaseSensorOperator, context: Context) -> Any:
    """Airflow applies `soft_fail` and `never_fail` only in its own loop, which deferring goes around."""
    try:
        return sensor.poke(context)
    except AirflowFailException as error:
        if sensor.soft_fail or sensor.never_fail:
            raise AirflowSkipException(str(error)) from None
        raise


def defer_to(sensor: BaseSensorOperator, trigger: BaseTrigger) -> Any:
    timeout = timedelta(seconds=sensor.timeout) + _GRACE
    return sensor.defer(trigger=trigger, method_name="execute_complete", timeout=timeout)
