"""
### One gate, export and alert for each group

A large warehouse spreads over Airflow's workers as mapped tasks. All exports go to one target, where each
replaces only its own group's events. To spread over projects instead, expand `hop_conn_id`.

Trigger it with the project's groups and a folder, URI or backend that every worker can reach.
"""

from airflow.sdk import DAG, Param, task

from hop_lineage_provider.operators import (
    LineageExportOperator,
    LineageSeedCheckOperator,
    SlowLoadAlertOperator,
)

PARAMS = {
    "groups": Param(["bikes"], type="array"),
    "views": Param(["f_trips-upstream"], type="array"),
    "to": Param("~/airflow/city-bikes/events", type="string"),
}

with DAG("export_by_group", schedule=None, params=PARAMS, doc_md=__doc__, tags=["hop"]):

    @task
    def listed(name: str, params: dict | None = None) -> list[str]:
        return params[name]

    groups = listed.override(task_id="groups")("groups")
    views = listed.override(task_id="views")("views")
    export = LineageExportOperator.partial(task_id="export", to="{{ params.to }}").expand(group=groups)
    gate = LineageSeedCheckOperator.partial(task_id="gate", source="{{ params.to }}").expand(views=views)
    slow = SlowLoadAlertOperator.partial(task_id="slow", on_slow="warn").expand(group=groups)

    export >> [gate, slow]
