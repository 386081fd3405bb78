"""Which loads of a wave failed or never ran, and what must run again because of them."""

from collections.abc import Iterator
from dataclasses import replace

from hop_lineage_provider.api.loaded_tables import is_never_measured
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.rerun import Reason, RerunPlan
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.pipelines import jobs_run_by
from hop_lineage_provider.graph.rerun import is_load, rerun_plan
from hop_lineage_provider.ops.overview import WaveOverview
from hop_lineage_provider.ops.records import WORKFLOW, ModelRef, tables_loaded_by
from hop_lineage_provider.workspace.sources import whole_lineage
from hop_lineage_provider.workspace.workspace import Workspace


def plan_after(workspace: Workspace, wave: WaveOverview, *, whole_workflows: bool = False) -> RerunPlan:
    """Empty if the wave succeeded."""
    lineage = whole_lineage(workspace)
    jobs: dict[ModelRef, dict[str, Job]] = {}
    for job in filter(is_load, lineage.jobs.values()):
        for table in tables_loaded_by(job):
            jobs.setdefault(table.model_ref, {})[table.name] = job
    starts: dict[NodeKey, Reason] = {}
    unknown = []
    for model in (one for one in wave.models if one.success is False and one.model.layer != WORKFLOW):
        own = jobs.get(model.model, {})
        # A run may fail with no table to blame.
        for name in [table.name for table in model.tables if table.load.failed] or own or [str(model.model)]:
            if name in own:
                starts[own[name].key] = "failed"
            else:
                message = f"{name} failed, but the project does not hold it, so what it feeds is not known."
                unknown.append(LineageWarning("LOAD_WITHOUT_JOB", message, table=name))
    if not wave.success:
        for job in _not_loaded(lineage, wave, jobs):
            starts.setdefault(job.key, "not loaded")
    plan = rerun_plan(lineage, starts, whole_workflows=whole_workflows)
    if wave.success is False and not starts and not unknown:
        message = "The wave failed, but at no load that is on record. Hop's log has the cause."
        unknown.append(LineageWarning("RUN_FAILED", message))
    return replace(plan, wave=wave.execution_id, warnings=[*unknown, *plan.warnings])


def _not_loaded(lineage: Lineage, wave: WaveOverview, jobs: dict[ModelRef, dict[str, Job]]) -> Iterator[Job]:
    """What the wave should have loaded, and has no finished load of."""
    ended = {one.model.name for one in wave.models if one.success is not None}
    workflows = [one.model.name for one in wave.models if one.model.layer == WORKFLOW and not one.success]
    yield from (job for job in jobs_run_by(lineage, workflows) if is_load(job) and job.key.name not in ended)
    last = max(wave.models, key=lambda model: model.finished_at)
    for model in wave.models:
        own = jobs.get(model.model, {})
        if model.model.layer == Layer.PIPELINE:
            yield from own.values() if model.success is None else ()
        elif model.success is False or (model is last and _stops_after(wave)):
            # A phase that is killed leaves no row.
            missing = (own[name] for name in model.not_measured if name in own)
            yield from (
                job for job in missing if job.layer is not Layer.DV or not is_never_measured(job, lineage)
            )
    for absent in wave.models_not_reached:
        yield from jobs.get(absent, {}).values()


def _stops_after(wave: WaveOverview) -> bool:
    """No recorded run explains the wave's end."""
    return all(model.success is not False for model in wave.models)
