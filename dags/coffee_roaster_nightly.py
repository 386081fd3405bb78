"""
### The nightly load of the coffee-roaster sample

A warehouse of pipelines and workflows, with no models. Checks the saved view, loads, exports the lineage and
looks for slow loads. It needs one connection, `coffee_roaster`, whose `home` is `fixtures/coffee-roaster`,
and that id in Airflow's setting `[hop_lineage] projects`. Open the **Lineage** tab.

`load` starts Hop only if `ROASTER_HOP_HOME` is the folder of a Hop that has the sample as its environment
`dev`. Otherwise nothing is loaded, and `slow` judges the last of the runs that come with the sample.
"""

import os
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

from hop_lineage_provider.operators import (
    LineageExportOperator,
    LineageSeedCheckOperator,
    SlowLoadAlertOperator,
)

# On more than one machine, use an object store's URI instead.
OUTPUT = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser() / "coffee-roaster"

HOP_RUN = """
if [ -n "$ROASTER_HOP_HOME" ]; then
  "$ROASTER_HOP_HOME/hop-run.sh" -e dev -r local -f '${PROJECT_HOME}/workflows/nightly.hwf'
else
  echo "Hop was not run, since ROASTER_HOP_HOME is not set. The load times are those of recorded runs."
fi
"""

with DAG(
    "coffee_roaster_nightly",
    schedule=None,
    default_args={"hop_conn_id": "coffee_roaster"},
    doc_md=__doc__,
    tags=["hop"],
):
    gate = LineageSeedCheckOperator(task_id="gate", views=["roast_plan-upstream"])
    load = BashOperator(task_id="load", bash_command=HOP_RUN)
    export = LineageExportOperator(task_id="export", to=[f"{OUTPUT}/events"])
    slow = SlowLoadAlertOperator(task_id="slow", on_slow="warn")

    gate >> load >> [export, slow]
