"""
### Load a project stage by stage

`plan` asks the lineage of the connection `hop_default` for the load order. Each stage is a mapped task with
one instance for each model, pipeline or workflow, so they run side by side and are retried one by one.

Trigger it as it is to load everything, or with `tables` to load only those and all that they feed.

`HOP_HOME` is the folder of `hop-run.sh`. Hop cannot run a model's file, so a project with models needs three
small workflows, `workflows/update-hdv.hwf`, `update-hbv.hwf` and `update-hdm.hwf`. Each has the update action
of its kind of model, on the parameter `MODEL_FILE`. A pipeline runs with its parameters' defaults.
"""

import logging

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param, chain, task
from airflow.sdk.exceptions import AirflowFailException

from hop_lineage_provider.hooks import HopProjectHook

# A Dag's shape is fixed when it is parsed. The stages that a plan does not need are skipped.
STAGES = 10
HOP_RUN = """
exec "${HOP_HOME:?Set it to the folder of hop-run.sh}/hop-run.sh" -e prod -r local -f "$FILE" -p "$PARAMETERS"
"""
PARAMS = {"tables": Param([], type=["array", "null"], items={"type": "string"})}


def hop_arguments(kind: str, file: str, wave: str) -> dict[str, str]:
    path, parameters = f"${{PROJECT_HOME}}/{file}", f"DV_WORKFLOW_EXECUTION_ID={wave}"
    if kind == "model":
        workflow = f"${{PROJECT_HOME}}/workflows/update-{file[-3:].lower()}.hwf"
        return {"NAME": file, "FILE": workflow, "PARAMETERS": f"{parameters},MODEL_FILE={path}"}
    return {"NAME": file, "FILE": path, "PARAMETERS": parameters}


with DAG("load_by_stage", schedule=None, params=PARAMS, max_active_runs=1, doc_md=__doc__, tags=["hop"]):

    @task(multiple_outputs=False)
    def plan(params: dict | None = None, ti: object = None) -> list[list[dict[str, str]]]:
        from hop_lineage_provider.api import plan_rerun
        from hop_lineage_provider.macros import hop_wave_id

        tables = params["tables"] or ()
        workspace = HopProjectHook().workspace(ops=False)
        found = plan_rerun(workspace, tables, everything=not tables, whole_workflows=True)
        for warning in found.warnings:
            logging.getLogger(__name__).warning("%s", warning)
        if len(found.stages) > STAGES:
            raise AirflowFailException(f"The plan has {len(found.stages)} stages. Raise STAGES in this Dag.")
        if parts := [str(one.run) for stage in found.stages for one in stage if one.run.part]:
            raise AirflowFailException(f"No workflow runs {', '.join(parts)}, and Hop cannot run it alone.")
        wave = hop_wave_id(ti)
        return [[hop_arguments(one.run.kind, one.run.file, wave) for one in stage] for stage in found.stages]

    @task
    def steps(stages: list[list[dict[str, str]]], number: int) -> list[dict[str, str]]:
        return stages[number - 1] if number <= len(stages) else []

    planned, tasks = plan(), []
    for number in range(1, STAGES + 1):
        listed = steps.override(task_id=f"steps_{number}")(planned, number)
        load = BashOperator.partial(
            task_id=f"stage_{number}",
            bash_command=HOP_RUN,
            append_env=True,
            skip_on_exit_code=None,
            map_index_template="{{ task.env.NAME }}",
        ).expand(env=listed)
        tasks += [listed, load]
    chain(*tasks)
