"""
### The nightly load of the city-bikes sample

Checks the saved views and the models' changes, loads, exports the lineage and looks for slow loads.
It needs one connection, `hop_default`, whose `home` is `fixtures/city-bikes`. Open the **Lineage** tab.
"""

import os
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

from hop_lineage_provider.operators import (
    LineageDriftOperator,
    LineageExportOperator,
    LineageSeedCheckOperator,
    LineageViewOperator,
    SlowLoadAlertOperator,
)

# On more than one machine, use an object store's URI instead.
OUTPUT = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser() / "city-bikes"

with DAG("city_bikes_nightly", schedule=None, doc_md=__doc__, tags=["hop"]):
    gate = LineageSeedCheckOperator(
        task_id="gate",
        views=["f_trips-upstream", "f_payments-sources", "member-data-downstream"],
        source="models",
    )
    drift = LineageDriftOperator(task_id="drift", baseline=f"{OUTPUT}/events")
    # Your own task that runs Hop goes here. The sample's load history is already recorded.
    load = BashOperator(task_id="load", bash_command="echo 'hop-run.sh would run now'")
    export = LineageExportOperator(task_id="export", to=[f"{OUTPUT}/events"])
    view = LineageViewOperator(task_id="view", view="f_trips-upstream", output=f"{OUTPUT}/views")
    slow = SlowLoadAlertOperator(task_id="slow", on_slow="warn")

    gate >> drift >> load >> [export, slow]
    export >> view
