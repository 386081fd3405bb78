"""Real loads as OpenLineage runs."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from hop_lineage_provider.operators.base import HopLineageOperator, brief, log_warnings, names_in
from hop_lineage_provider.operators.load_task import chosen_wave

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.hooks.project import HopProjectHook


class LoadRunExportOperator(HopLineageOperator):
    """Sends START and COMPLETE or FAIL for each table's load. Sending a load again adds no run.

    :param to: Backends of the project, connections, folders or URLs.
    :param group: The resource definition group, instead of the connection's.
    :param wave: The wave's id. Default: the latest of the project's models.
    :param load_task: The wave that this upstream task ran.
    :param workflow: Of several waves that ran during `load_task`, that of this Hop workflow.
    :param since: Instead of one wave, every run that ended at or after this time.
    """

    template_fields: Sequence[str] = (
        *HopLineageOperator.template_fields,
        *("to", "group", "wave", "workflow", "since"),
    )

    def __init__(
        self,
        *,
        to: str | Sequence[str],
        group: str | None = None,
        wave: str | None = None,
        load_task: str | None = None,
        workflow: str | None = None,
        since: datetime | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.to = to
        self.group = group
        self.wave = wave
        self.load_task = load_task
        self.workflow = workflow
        self.since = since

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.load_runs import export_load_runs
        from hop_lineage_provider.ops.clock import parse_instant

        wave = chosen_wave(context, self.wave, self.load_task, self.workflow)
        since = None if self.since is None else parse_instant(self.since, "since")
        result = export_load_runs(hook.workspace(group=self.group), names_in(self.to), wave, since)
        log_warnings(result.sent.warnings)
        self.log.info("%s", result)
        if error := result.sent.error():
            raise error
        return brief(result.to_json())
