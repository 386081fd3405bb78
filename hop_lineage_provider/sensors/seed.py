"""Wait until the views' seeds are on their backend."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import BaseSensorOperator, PokeReturnValue, conf
from airflow.sdk.exceptions import AirflowSensorTimeout, AirflowSkipException

from hop_lineage_provider.core.errors import GateError, InputError, ServiceError
from hop_lineage_provider.hooks.project import HopProjectHook
from hop_lineage_provider.operators.base import airflow_errors, brief, cause_logged, names_in, one_of, settle
from hop_lineage_provider.operators.links import LineageLink
from hop_lineage_provider.sensors.deferral import defer_to, poke_once

if TYPE_CHECKING:
    from airflow.sdk import Context


class LineageSeedSensor(BaseSensorOperator):
    """Waits until each view's seed resolves. A folder that no export has written yet is waited for too.

    A backend that is down fails the task, with its retries; `silent_fail` waits for it as well. Either
    way it is never taken for a missing seed.

    :param views: File stems, or paths in the project. Default: all views of the project.
    :param source: Instead of each view's own backend: a backend, a connection, a folder or a URL.
    :param on_missing: When the time is up: `fail` without retries, `skip` or `warn`.
    :param group: The resource definition group, instead of the connection's.
    :param deferrable: Wait in the triggerer. Default: Airflow's `[operators] default_deferrable`.
    :param hop_conn_id: A connection of type `hop_project`.
    """

    template_fields: Sequence[str] = ("hop_conn_id", "views", "source", "on_missing", "group")
    operator_extra_links = (LineageLink(),)

    def __init__(
        self,
        *,
        views: str | Sequence[str] | None = None,
        source: str | None = None,
        on_missing: Literal["fail", "skip", "warn"] = "fail",
        group: str | None = None,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        hop_conn_id: str = HopProjectHook.default_conn_name,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.views = views
        self.source = source
        self.on_missing = on_missing
        self.group = group
        self.deferrable = deferrable
        self.hop_conn_id = hop_conn_id
        self._last_look: dict[str, Any] = {}

    def execute(self, context: Context) -> Any:
        with cause_logged():
            with airflow_errors():
                one_of("on_missing", self.on_missing, "fail", "skip", "warn")
            if self.deferrable:
                return self._poke_then_defer(context)
            try:
                return super().execute(context)
            except AirflowSensorTimeout:
                return self._outcome(context, self._last_look)

    def poke(self, context: Context) -> PokeReturnValue:
        from hop_lineage_provider.triggers.seed import look_for_seeds

        try:
            with airflow_errors():
                self._last_look = look_for_seeds(
                    self.hop_conn_id, names_in(self.views), self.source, self.group
                )
        except ServiceError as error:
            self._last_look = {"code": error.code, "text": error.message, "badInput": False}
            raise
        self.log.info("%s", self._last_look["text"])
        return PokeReturnValue(self._last_look["found"], brief(self._last_look["summary"]))

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        with cause_logged():
            return self._outcome(context, event)

    def _outcome(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        with airflow_errors():
            if "code" in event:
                if self.never_fail:
                    raise AirflowSkipException(f"{event['code']}: {event['text']}")
                raise (InputError if event["badInput"] else ServiceError)(event["code"], event["text"])
            message = f"Gave up after {self.timeout:g} seconds. {event['text']}"
            refusal = None if event["found"] else GateError("SEED_NOT_FOUND", message)
            return settle(context, brief(event["summary"]), refusal, self.on_missing)

    def _poke_then_defer(self, context: Context) -> Any:
        from hop_lineage_provider.triggers.seed import LineageSeedTrigger

        deadline = time.time() + self.timeout
        try:
            if first_look := poke_once(self, context):
                return first_look.xcom_value
        except ServiceError:
            if not self.silent_fail:
                return self._outcome(context, self._last_look)
        trigger = LineageSeedTrigger(
            hop_conn_id=self.hop_conn_id,
            home=HopProjectHook(self.hop_conn_id).settings(ops=False).home,
            views=names_in(self.views),
            source=self.source,
            group=self.group,
            poke_interval=self.poke_interval,
            deadline=deadline,
            silent_fail=self.silent_fail,
        )
        return defer_to(self, trigger)
