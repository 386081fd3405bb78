"""What must I run again?"""

from collections.abc import Sequence
from dataclasses import replace

from hop_lineage_provider.api.failed_loads import plan_after
from hop_lineage_provider.api.load_times import read_wave
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.rerun import Reason, RerunPlan
from hop_lineage_provider.graph.rerun import is_load, rerun_plan
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed, table_seed
from hop_lineage_provider.workspace.sources import joined, whole_lineage
from hop_lineage_provider.workspace.workspace import Workspace


def plan_rerun(
    workspace: Workspace,
    tables: str | Sequence[str] = (),
    *,
    wave: str | None = None,
    everything: bool = False,
    whole_workflows: bool = False,
) -> RerunPlan:
    """Gives the stale tables, and the models, pipelines and workflows that load them, in stages.

    :param tables: Tables, feeds or files, as `NAME` or `LAYER/MODEL/NAME`. Their own loads are included.
        Default: what failed or never ran in the wave.
    :param wave: A wave's id. Default: the latest.
    :param everything: Plan all loads of the workspace instead.
    :param whole_workflows: In place of an action, or one of a pipeline's several calls, plan the workflow
        that runs it. Each step is then a file that Hop can run.
    """
    names = [tables] if isinstance(tables, str) else list(tables)
    if bool(names) + bool(wave) + everything > 1:
        raise InputError("BAD_VALUE", "Ask for tables, a wave or everything: only one of them.")
    starts: dict[NodeKey, Reason]
    if everything:
        lineage = joined(workspace.lineage())
        starts = {job.key: "named" for job in lineage.jobs.values() if is_load(job)}
    elif names:
        lineage = whole_lineage(workspace)
        search = SeedSearch("the project", project_key=workspace.project_key)
        starts = {find_seed(lineage, table_seed(name.strip()), search).key: "named" for name in names}
    else:
        overview = read_wave(workspace, wave)
        plan = plan_after(workspace, overview, whole_workflows=whole_workflows)
        return replace(plan, warnings=list(dict.fromkeys((*overview.warnings, *plan.warnings))))
    return rerun_plan(lineage, starts, whole_workflows=whole_workflows)
