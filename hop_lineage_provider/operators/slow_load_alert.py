"""Alert on slow loads, once each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import conf

from hop_lineage_provider.core.errors import GateError, InputError, ServiceError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.operators.base import HopLineageOperator, brief, log_warnings, one_of, settle
from hop_lineage_provider.operators.load_task import chosen_wave
from hop_lineage_provider.web.links import table_link

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.api.slow_loads import SlowLoads
    from hop_lineage_provider.hooks.project import HopProjectHook
    from hop_lineage_provider.ops.slow_load import SlowLoad
    from hop_lineage_provider.render.alert import Alert
    from hop_lineage_provider.workspace.workspace import Workspace

Notifier = Callable[["Context"], object]


class SlowLoadAlertOperator(HopLineageOperator):
    """Judges each table's latest load, or the loads of one wave, and reports the slow ones.

    A load counts for the first Dag run that finds it. An OPS database that cannot be read, or that has no
    rows for what was asked, fails the task whatever `on_slow` says.

    :param on_slow: `fail` or `warn`.
    :param on_empty: `warn` or `fail`, when tables read 0 rows instead of their usual number.
    :param notifier: One or more Airflow notifiers. Their templates see `alert.text`, `alert.subject`,
        `alert.html`, `alert.url` and `alert.loads`.
    :param factor: A load is slow when it took more than this many times its baseline.
    :param min_duration: Shorter loads are only logged. A number is seconds.
    :param min_samples: How many earlier successful loads a verdict needs.
    :param baseline: The `mean` or `median` of those.
    :param limits: By table, a fixed longest time in place of the four above.
    :param group: The resource definition group, instead of the connection's.
    :param model: Only this model: its name, `layer/name`, or its file.
    :param view: Only this view's seed and all that feeds it.
    :param wave: Only the wave with this id.
    :param load_task: Only the wave that this upstream task ran.
    :param workflow: Of several waves that ran during `load_task`, that of this Hop workflow.
    :param state: Where sent alerts are remembered: the name of a Variable, or the path or URI of a folder or
        a .json file. Default: a Variable named after the task.
    """

    template_fields: Sequence[str] = (
        *HopLineageOperator.template_fields,
        *("group", "model", "view", "wave", "workflow", "state"),
    )

    def __init__(
        self,
        *,
        on_slow: str = "fail",
        on_empty: str = "warn",
        notifier: Notifier | Sequence[Notifier] | None = None,
        factor: float = 2,
        min_duration: timedelta | float = timedelta(seconds=1),
        min_samples: int = 1,
        baseline: Literal["mean", "median"] = "mean",
        limits: Mapping[str, timedelta | float] | None = None,
        group: str | None = None,
        model: str | None = None,
        view: str | None = None,
        wave: str | None = None,
        load_task: str | None = None,
        workflow: str | None = None,
        state: str | None = None,
        **kwargs: Any,
    ) -> None:
        # The state has no lock, so two Dag runs must not be in it at once.
        kwargs.setdefault("max_active_tis_per_dag", 1)
        super().__init__(**kwargs)
        self.on_slow = on_slow
        self.on_empty = on_empty
        self.notifier = notifier
        self.factor = factor
        self.min_duration = min_duration
        self.min_samples = min_samples
        self.baseline = baseline
        self.limits = limits
        self.group = group
        self.model = model
        self.view = view
        self.wave = wave
        self.load_task = load_task
        self.workflow = workflow
        self.state = state
        #: Once the task has found a slow load, where its Lineage button leads.
        self.found_link: str | None = None

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.slow_loads import deliver_alerts
        from hop_lineage_provider.operators.alert_state import state_store
        from hop_lineage_provider.ops.alert_ledger import AlertLedger
        from hop_lineage_provider.ops.overview import describe_empty
        from hop_lineage_provider.render.alert import check_text, headline

        one_of("on_slow", self.on_slow, "fail", "warn")
        one_of("on_empty", self.on_empty, "fail", "warn")
        channels = self._channels(context)
        workspace = hook.workspace(group=self.group)
        check, loads = self._find(workspace, context)
        base_url = self._base_url(warn=bool(loads and channels))
        loads = [replace(load, url=self._link(load, base_url)) for load in loads]
        self.log.info("%s", check_text(check, loads))

        scope = self.hop_conn_id, self.group, self.model, self.view
        ledger = AlertLedger(state_store(workspace, self.state, self.dag_id, self.task_id, scope))
        run_id = context.get("run_id") or getattr(context.get("ti"), "run_id", "")
        owner = f"{self.dag_id}/{self.task_id}/{run_id}"
        ledger.claim(loads, owner)
        failures = deliver_alerts(ledger, self._environment(workspace), channels)
        # After the load task was run again, what its earlier wave did no longer counts.
        own = [load for load in ledger.owned_by(owner) if check.wave in (None, load.wave)]
        own_keys = {load.key for load in own}
        reported = [load.table for load in loads if load.key not in own_keys]
        worst = next(iter(own or loads), None)
        self.found_link = self._link(worst) if worst else None
        if reported:
            self.log.info("Already reported by an earlier run: %s", ", ".join(reported))

        warnings = [*check.warnings, *ledger.warnings]
        log_warnings(warnings)
        summary = {
            "status": "LOADED",
            "wave": check.wave or check.newest_run.wave,
            "checked": len(check.loads),
            "slow": [{**load.summary(), "url": self._link(load, base_url)} for load in own],
            "url": self._link(worst, base_url) if worst else None,
            "alreadyReported": reported,
            "failed": [verdict.table.name for verdict in check.failed],
            "empty": [verdict.table.name for verdict in check.empty],
            "notMeasured": [verdict.table.name for verdict in check.not_measured],
            "warnings": [warning.to_json() for warning in warnings],
        }
        refusal = GateError("SLOW_LOAD", "\n".join(map(headline, own))) if own else None
        if failures:
            # Only the error's kind: a notifier's own text may hold its webhook's address.
            causes = ", ".join(f"{name} ({type(error).__name__})" for name, error in failures.items())
            message = f"The alert could not be sent through {causes}. The next try or run sends it again."
            raise ServiceError("ALERT_NOT_DELIVERED", f"{message}\n{refusal or ''}".strip())
        if check.empty:
            # A slow load that fails the task stays its headline.
            action = "warn" if refusal and self.on_slow == "fail" else self.on_empty
            settle(context, brief(summary), GateError("EMPTY_LOAD", describe_empty(check.empty)), action)
        return settle(context, brief(summary), refusal, self.on_slow)

    def _find(self, workspace: Workspace, context: Context) -> SlowLoads:
        from hop_lineage_provider.api.load_scope import model_scope, view_scope
        from hop_lineage_provider.api.slow_loads import find_slow_loads
        from hop_lineage_provider.ops.rule import SlowRule

        rule = SlowRule(
            factor=self.factor,
            min_duration=self.min_duration,
            min_samples=self.min_samples,
            baseline=self.baseline,
            limits=self.limits or {},
        )
        if self.model and self.view:
            raise InputError("BAD_VALUE", "Give either model or view, not both.")
        scope = None
        if self.model:
            scope = model_scope(workspace, self.model)
        elif self.view:
            scope = view_scope(workspace, self.view)
        wave = chosen_wave(context, self.wave, self.load_task, self.workflow)
        return find_slow_loads(workspace, rule, scope, wave)

    def _channels(self, context: Context) -> dict[str, Callable[[Alert], None]]:
        given: Any = self.notifier
        notifiers = [] if given is None else given if isinstance(given, list | tuple) else [given]
        if not all(map(callable, notifiers)):
            raise InputError("BAD_VALUE", "notifier takes an Airflow notifier, or a list of them.")
        return {
            f"notifier {number}, {type(notifier).__name__}": partial(_notify, notifier, context)
            for number, notifier in enumerate(notifiers, 1)
        }

    def _environment(self, workspace: Workspace) -> str:
        from hop_lineage_provider.publishing.folder import environment_name

        names = filter(None, (workspace.project.key, environment_name(workspace)))
        return f"{self.hop_conn_id} ({', '.join(names)})"

    def _base_url(self, *, warn: bool) -> str:
        base_url = conf.get("api", "base_url", fallback=None) or ""
        if "://" not in base_url:
            base_url = f"http://localhost:{conf.get('api', 'port', fallback='8080')}/{base_url.strip('/')}"
            if warn:
                self.log.warning(
                    "Airflow's [api] base_url is not a full address, so links go to %s", base_url
                )
        return base_url

    def _link(self, load: SlowLoad, base_url: str | None = None) -> str:
        return table_link(
            load.tables[0],
            layer=Layer(load.layer),
            model=load.model,
            wave=load.wave,
            limit_ms=load.limit_ms,
            project=self.hop_conn_id,
            base_url=base_url,
        )


def _notify(notifier: Notifier, context: Context, alert: Alert) -> None:
    # A notifier renders its templates in place, and would otherwise repeat its first message for ever.
    templates = {name: getattr(notifier, name) for name in getattr(notifier, "template_fields", ())}
    with_alert: Any = {**context, "alert": alert}
    try:
        notifier(with_alert)
    finally:
        for name, template in templates.items():
            setattr(notifier, name, template)
