"""Gate a Dag on SEED_NOT_FOUND."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from hop_lineage_provider.core.errors import GateError
from hop_lineage_provider.operators.base import (
    HopLineageOperator,
    brief,
    log_folded,
    log_warnings,
    names_in,
    one_of,
    settle,
)

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.hooks.project import HopProjectHook


class LineageSeedCheckOperator(HopLineageOperator):
    """Checks that each view's seed still resolves. A backend that is down fails the task, with its retries.

    :param views: File stems, or paths in the project. Default: all views of the project.
    :param source: Instead of each view's own backend: `models`, a backend, a connection, a folder or a URL.
    :param on_missing: `fail` without retries, `skip` this task and so those behind it, or `warn`.
    :param group: The resource definition group, instead of the connection's.
    """

    template_fields: Sequence[str] = (
        *HopLineageOperator.template_fields,
        "views",
        "source",
        "on_missing",
        "group",
    )

    def __init__(
        self,
        *,
        views: str | Sequence[str] | None = None,
        source: str | None = None,
        on_missing: Literal["fail", "skip", "warn"] = "fail",
        group: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.views = views
        self.source = source
        self.on_missing = on_missing
        self.group = group
        #: For the Lineage button, whose address Airflow asks for when the task has ended.
        self._missing_view: str | None = None

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.check import check_seeds

        on_missing = one_of("on_missing", self.on_missing, "fail", "skip", "warn")
        result = check_seeds(
            hook.workspace(ops=False, source=self.source, group=self.group), names_in(self.views)
        )
        self._missing_view = next((check.view for check in result.missing), None)
        found = [
            f"View {one.view} starts at {one.seed.id} in {one.source}" for one in result.checks if one.seed
        ]
        log_folded(f"Seeds found: {len(found)} of {len(result.checks)}", found)
        log_warnings(result.warnings)
        refusal = result.error()
        lines = [line for check in result.missing for line in check.lines()]
        if on_missing != "fail":
            for line in lines:
                self.log.warning("%s", line)
        elif refusal:
            # The remedy then also reaches Airflow's failure mail and callbacks.
            refusal = GateError(refusal.code, "\n".join(lines).removeprefix(f"{refusal.code}: "))
        summary = result.to_json()
        summary = brief({**summary, "views": sorted(summary["views"], key=lambda view: view["ok"])})
        return settle(context, summary, refusal, on_missing)
