"""A wave's report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hop_lineage_provider.operators.base import HopLineageOperator, brief, log_warnings, names_in
from hop_lineage_provider.operators.load_task import chosen_wave

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.hooks.project import HopProjectHook


class LoadOverviewOperator(HopLineageOperator):
    """Prints a wave's overview in the task's log, and keeps it as files. A failed wave does not fail it.

    :param output: Paths or URIs. One ending in .html, .md, .json or .txt is a file of that format; any
        other is a folder, which gets `wave-<id>.html` and `wave-<id>.json`.
    :param group: The resource definition group, instead of the connection's.
    :param wave: The wave's id. Default: the latest of the project's models.
    :param load_task: The wave that this upstream task ran. The task's outcome then counts too.
    :param workflow: Of several waves that ran during `load_task`, that of this Hop workflow.
    """

    template_fields: Sequence[str] = (
        *HopLineageOperator.template_fields,
        "output_path",
        "group",
        "wave",
        "workflow",
    )

    def __init__(
        self,
        *,
        output: str | Sequence[str] | None = None,
        group: str | None = None,
        wave: str | None = None,
        load_task: str | None = None,
        workflow: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_path = output  # `output` is Airflow's name for a task's XCom.
        self.group = group
        self.wave = wave
        self.load_task = load_task
        self.workflow = workflow

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.load_times import report_wave, save_report
        from hop_lineage_provider.render.wave import wave_text

        workspace = hook.workspace(group=self.group)
        wave = report_wave(workspace, chosen_wave(context, self.wave, self.load_task, self.workflow))
        self.log.info("%s", wave_text(wave))
        log_warnings(wave.warnings)
        return brief(
            {
                **wave.summary(),
                "slow": [table.name for table in wave.slow_tables],
                "failed": [table.name for table in wave.failed_tables],
                "empty": [table.name for table in wave.empty_tables],
                "runAgain": [str(step.run) for stage in wave.rerun.stages for step in stage]
                if wave.rerun
                else [],
                "files": [
                    file
                    for place in names_in(self.output_path)
                    for file in save_report(workspace, wave, place)
                ],
                "warnings": [warning.to_json() for warning in wave.warnings],
            }
        )
