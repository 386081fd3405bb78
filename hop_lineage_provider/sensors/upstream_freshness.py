"""Wait until what feeds a view has loaded."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseSensorOperator, PokeReturnValue, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.hooks.project import HopProjectHook
from hop_lineage_provider.operators.base import airflow_errors, brief, cause_logged, log_warnings
from hop_lineage_provider.operators.links import LineageLink
from hop_lineage_provider.sensors.deferral import defer_to, poke_once

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.ops.freshness import AwaitedTables
    from hop_lineage_provider.workspace.workspace import Workspace


class UpstreamFreshnessSensor(BaseSensorOperator):
    """Waits until a view's seed, and every table upstream of it, has loaded successfully.

    Tables that Hop never measures, and loads whose row it lost, do not block it and are named.

    :param view: The view's file stem, or its path. Its layer filter applies; its depth does not.
    :param since: A load counts if it ended at or after this time, which is UTC if it has no offset.
        A timedelta is that long before the Dag run was due.
    :param record_source_group: Only the vault tables on this group's feeds, and what is made of them.
    :param include_seed: False when the seed's own load comes after this sensor.
    :param deferrable: Wait in the triggerer. Default: Airflow's `[operators] default_deferrable`.
    :param hop_conn_id: A connection of type `hop_project`.
    """

    template_fields: Sequence[str] = ("hop_conn_id", "view", "since", "record_source_group")
    operator_extra_links = (LineageLink(),)

    def __init__(
        self,
        *,
        view: str,
        since: datetime | timedelta | str,
        record_source_group: str | None = None,
        include_seed: bool = True,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        hop_conn_id: str = HopProjectHook.default_conn_name,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.view = view
        self.since = since
        self.record_source_group = record_source_group
        self.include_seed = include_seed
        self.deferrable = deferrable
        self.hop_conn_id = hop_conn_id
        self._last_seen = ""

    def execute(self, context: Context) -> Any:
        with cause_logged():
            if self.deferrable:
                return self._poke_then_defer(context)
            try:
                return super().execute(context)
            except AirflowSensorTimeout as error:
                raise AirflowSensorTimeout(f"{error} {self._last_seen}") from None

    def poke(self, context: Context) -> PokeReturnValue:
        from hop_lineage_provider.api.freshness import freshness_of
        from hop_lineage_provider.workspace.ops import ops_location

        with airflow_errors():
            found = freshness_of(ops_location(self._workspace), self._awaited, self._since(context))
        self._last_seen = str(found)
        self.log.info("%s", self._last_seen)
        return PokeReturnValue(found.ready, brief(found.to_json()))

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        with cause_logged():
            return self._outcome(event)

    def _outcome(self, event: dict[str, Any]) -> dict[str, Any]:
        match event["outcome"]:
            case "timeout":
                raise AirflowSensorTimeout(f"Gave up after {self.timeout:g} seconds. {event['text']}")
            case "bad input":
                raise AirflowFailException(f"{event['code']}: {event['text']}")
            case "error" if self.never_fail:
                raise AirflowSkipException(f"{event['code']}: {event['text']}")
            case "error":
                raise ServiceError(event["code"], event["text"])
        self.log.info("%s", event["text"])
        return brief(event["summary"])

    def _poke_then_defer(self, context: Context) -> Any:
        from hop_lineage_provider.triggers.upstream_freshness import UpstreamFreshnessTrigger

        deadline = time.time() + self.timeout
        try:
            if first_look := poke_once(self, context):
                return first_look.xcom_value
        except ServiceError as error:
            self.log.warning("%s", error)  # The trigger meets it too, and decides.
        trigger = UpstreamFreshnessTrigger(
            hop_conn_id=self.hop_conn_id,
            home=self._workspace.settings.home,
            awaited=self._awaited.to_json(),
            since=self._since(context).isoformat(),
            poke_interval=self.poke_interval,
            deadline=deadline,
            silent_fail=self.silent_fail,
        )
        return defer_to(self, trigger)

    @cached_property
    def _workspace(self) -> Workspace:
        return HopProjectHook(self.hop_conn_id).workspace()

    @cached_property
    def _awaited(self) -> AwaitedTables:
        from hop_lineage_provider.api.freshness import tables_feeding

        awaited, warnings = tables_feeding(
            self._workspace, self.view, source_group=self.record_source_group, include_seed=self.include_seed
        )
        log_warnings(warnings)
        return awaited

    def _since(self, context: Context) -> datetime:
        from hop_lineage_provider.ops.clock import parse_instant

        if not isinstance(self.since, timedelta):
            return parse_instant(self.since, "since")
        due = getattr(context.get("dag_run"), "run_after", None) or datetime.now(UTC)
        return parse_instant(due, "since") - self.since
