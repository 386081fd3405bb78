"""Stop a Dag on a breaking lineage change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from hop_lineage_provider.operators.base import HopLineageOperator, brief, log_warnings, one_of, settle

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.hooks.project import HopProjectHook


class LineageDriftOperator(HopLineageOperator):
    """Compares the models with an earlier export. Put it before the load and the export.

    :param baseline: An export folder, a backend, or `published` for the connection's published folder.
        While it is still empty the task warns and passes.
    :param on_blocking: `fail` without retries, `skip` this task and so those behind it, or `warn`.
    :param group: The resource definition group, instead of the connection's.
    :param fail_on: The least severity that fails: `blocking`, `warning`, `info` or `never`.
    :param severity: By type of change. Like `fail_on`, it wins over the project's policy file.
    """

    template_fields: Sequence[str] = (
        *HopLineageOperator.template_fields,
        "baseline",
        "on_blocking",
        "group",
        "fail_on",
    )

    def __init__(
        self,
        *,
        baseline: str = "published",
        on_blocking: Literal["fail", "skip", "warn"] = "fail",
        group: str | None = None,
        fail_on: str | None = None,
        severity: Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.baseline = baseline
        self.on_blocking = on_blocking
        self.group = group
        self.fail_on = fail_on
        self.severity = severity

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.drift import find_drift
        from hop_lineage_provider.render.drift import drift_text

        on_blocking = one_of("on_blocking", self.on_blocking, "fail", "skip", "warn")
        drift = find_drift(
            hook.workspace(ops=False, group=self.group),
            self.baseline,
            first_run_ok=True,
            fail_on=self.fail_on,
            severity=self.severity,
        )
        log_warnings(drift.warnings)
        self.log.info("%s", drift_text(drift))
        if drift.blocking:
            self.log.warning("Remedy: mend what reads the change, or accept it in lineage-accepted.toml.")
        summary = brief(drift.to_json())
        # The old and new values may be whole queries; the log has the story.
        summary["changes"] = [
            {**change, "old": None, "new": None, "diff": []} for change in summary["changes"]
        ]
        return settle(context, summary, drift.error(), on_blocking)
