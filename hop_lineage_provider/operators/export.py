"""Export after the load tasks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import AssetAlias

from hop_lineage_provider.assets import EMITTED_BY, TABLES_ALIAS, table_asset
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.operators.asset_events import events_due
from hop_lineage_provider.operators.base import (
    HopLineageOperator,
    brief,
    log_warnings,
    names_in,
    one_of,
    settle,
)
from hop_lineage_provider.operators.load_task import chosen_wave

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.core.dataset import Dataset
    from hop_lineage_provider.core.job import Job
    from hop_lineage_provider.core.lineage import Lineage
    from hop_lineage_provider.core.names import NodeKey
    from hop_lineage_provider.hooks.project import HopProjectHook
    from hop_lineage_provider.workspace.workspace import Workspace


class LineageExportOperator(HopLineageOperator):
    """Sends the project's lineage as OpenLineage events, and writes the connection's `published` folder.

    :param to: Backends of the project, Airflow connections, folders, URLs, or `airflow-openlineage` for
        the transport of Airflow's OpenLineage provider.
    :param group: The resource definition group, instead of the connection's.
    :param on_failure: When an event does not arrive: `fail`, with the task's retries, or `warn`.
    :param load_times: Stamp each event with its table's last load time.
    :param strict: Fail, and send nothing, if the lineage may be incomplete.
    :param resend: Also send the jobs that Marquez already holds unchanged.
    :param prune: Remove from servers this group's jobs that the models no longer have.
    :param dry_run: Only log what would be sent and removed.
    :param assets: Emit an asset event for each table (True), or for those of these layers, `LAYER/MODEL`s
        and names. Beside models, True leaves out the tables of the layer `PIPELINE`.
        They go through the first `AssetAlias` among the outlets; one is added if there is none.
        Where load times are on record, only the tables that loaded get one.
    :param wave: For `assets`, the wave's id. Default: all loads of this Dag run, else the latest wave.
    :param load_task: For `assets`, the wave that this upstream task ran.
    :param workflow: Of several waves that ran during `load_task`, that of this Hop workflow.
    """

    template_fields: Sequence[str] = (
        *HopLineageOperator.template_fields,
        *("to", "group", "on_failure", "wave", "workflow"),
    )

    def __init__(
        self,
        *,
        to: str | Sequence[str] = (),
        group: str | None = None,
        on_failure: Literal["fail", "warn"] = "fail",
        load_times: bool = True,
        strict: bool = False,
        resend: bool = False,
        prune: bool = False,
        dry_run: bool = False,
        assets: bool | str | Sequence[str] = False,
        wave: str | None = None,
        load_task: str | None = None,
        workflow: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.to = to
        self.group = group
        self.on_failure = on_failure
        self.load_times = load_times
        self.strict = strict
        self.resend = resend
        self.prune = prune
        self.is_dry_run = dry_run
        self.assets = assets
        self.wave = wave
        self.load_task = load_task
        self.workflow = workflow
        if assets and not any(isinstance(outlet, AssetAlias) for outlet in self.outlets):
            self.outlets = [*self.outlets, AssetAlias(TABLES_ALIAS)]

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.export import export_lineage

        on_failure = one_of("on_failure", self.on_failure, "fail", "warn")
        workspace = hook.workspace(ops=self.load_times, group=self.group)
        result = export_lineage(
            workspace,
            names_in(self.to),
            load_times=self.load_times,
            strict=self.strict,
            resend=self.resend,
            prune=self.prune,
            dry_run=self.is_dry_run,
        )
        log_warnings(result.warnings)
        for line in result.lines():
            self.log.info("%s", line)
        summary = brief(result.to_json())
        if workspace.settings.published and not self.is_dry_run:
            summary["published"] = safe_url(workspace.settings.published)
            self.log.info("Published to %s", summary["published"])
        settle(context, summary, result.error(), on_failure)
        if self.assets and result.lineage and not self.is_dry_run:
            summary["assetEvents"] = 0
            try:
                summary["assetEvents"] = self._emit_assets(
                    workspace, result.lineage, result.export_run_id, context
                )
            except ServiceError as error:
                self.log.warning("No asset events, as it is not known what loaded.")
                settle(context, summary, error, on_failure)
        return summary

    def _emit_assets(self, workspace: Workspace, lineage: Lineage, export_id: str, context: Context) -> int:
        alias = next(outlet for outlet in self.outlets if isinstance(outlet, AssetAlias))
        tables = self._chosen_tables(lineage)
        wave = chosen_wave(context, self.wave, self.load_task, self.workflow)
        due = events_due(workspace if self.load_times else None, lineage, tables, wave, context)
        for key, extra in due.items():
            asset = table_asset(key.namespace, key.name)
            asset.extra = {**EMITTED_BY}
            context["outlet_events"][alias].add(asset, extra={**extra, "exportRunId": export_id})
        return len(due)

    def _chosen_tables(self, lineage: Lineage) -> list[NodeKey]:
        loads = [job for job in lineage.jobs.values() if _is_loaded(job)]
        names = {job.key: _names(job) for job in loads}
        wanted = set() if isinstance(self.assets, bool) else set(names_in(self.assets))
        written = (output.key.name for job in loads for output in job.outputs)
        if unknown := sorted(wanted.difference(written, *names.values())):
            raise InputError("BAD_VALUE", f"assets names {', '.join(unknown)}: no layer, model or table.")
        has_models = any(job.identity for job in lineage.jobs.values())
        if wanted:
            outputs = (
                output
                for job in loads
                for output in job.outputs
                if output.key.name in wanted or (wanted & names[job.key] and _is_table(job, output))
            )
        else:
            chosen = [job for job in loads if job.identity] if has_models else loads
            outputs = (output for job in chosen for output in job.outputs if _is_table(job, output))
        return list(dict.fromkeys(output.key for output in outputs))


def _is_loaded(job: Job) -> bool:
    """A feed's query, and a table that Hop only reads, get no new rows from a load."""
    identity = job.identity
    return job.is_pipeline or bool(
        identity
        and identity.layer != "SOURCE"
        and identity.integration_mode not in ("EXTERNAL_READ", "DESIGN_ONLY")
    )


def _names(job: Job) -> set[str]:
    """Those that stand for all its tables."""
    if (identity := job.identity) is None:
        return {"PIPELINE", job.key.name}
    model = f"{identity.layer}/{identity.model_name}"
    return {identity.layer, model, identity.logical_name, f"{model}/{identity.logical_name}"}


def _is_table(job: Job, output: Dataset) -> bool:
    """A pipeline's file, topic or API gets an event only if it is named."""
    return not job.is_pipeline or bool(output.location and output.location.kind == "DATABASE")
