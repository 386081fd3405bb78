"""
### The nightly chain around a Hop load

Gate on the models, load, export, gate on the backend, alert and report.

It needs Hop, or Docker, and a `hop_project` connection named `hop_default`. These environment
variables adapt it:

| Variable | Meaning |
|---|---|
| `HOP_HOME` | The folder of `hop-run.sh`. Without it, the load runs in Docker |
| `EDW_HOP_IMAGE` | For Docker: an image of `apache/hop` with the Data Hopper EDW plugin added |
| `EDW_LINEAGE_TARGET` | A backend of the project, an Airflow connection, a folder or a URL |
| `EDW_REPORTS` | A folder or URI for the reports |
| `EDW_ON_CALL` | An e-mail address for alerts, sent through the connection `smtp_default` |
"""

import os
from datetime import timedelta

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

from hop_lineage_provider.operators import (
    LineageExportOperator,
    LineageSeedCheckOperator,
    LoadOverviewOperator,
    LoadRunExportOperator,
    SlowLoadAlertOperator,
)

TARGET = os.environ.get("EDW_LINEAGE_TARGET", "~/edw/lineage")
REPORTS = os.environ.get("EDW_REPORTS", "~/edw/reports")
ON_CALL = os.environ.get("EDW_ON_CALL")

HOP_RUN = """
exec "$HOP_HOME/hop-run.sh" -e prod -r local -f '${PROJECT_HOME}/workflows/nightly-load.hwf' \
  -p "DV_WORKFLOW_EXECUTION_ID=$WAVE"
"""
DOCKER_RUN = """
exec docker run --rm --init -v "$EDW_HOME:/files/$(basename "$EDW_HOME")" \
  -e HOP_PROJECT_FOLDER="/files/$(basename "$EDW_HOME")" -e HOP_PROJECT_NAME=edw \
  -e HOP_ENVIRONMENT_NAME=prod \
  -e HOP_ENVIRONMENT_CONFIG_FILE_NAME_PATHS='${PROJECT_HOME}/environments/prod.json' \
  -e HOP_FILE_PATH='${PROJECT_HOME}/workflows/nightly-load.hwf' -e HOP_RUN_CONFIG=local \
  -e HOP_RUN_PARAMETERS="DV_WORKFLOW_EXECUTION_ID=$WAVE" \
  "${EDW_HOP_IMAGE:?Set HOP_HOME or EDW_HOP_IMAGE}"
"""

with DAG("production_chain", schedule="0 2 * * *", max_active_runs=1, doc_md=__doc__, tags=["hop"]):
    gate_models = LineageSeedCheckOperator(task_id="gate_models", source="models")

    load = BashOperator(
        task_id="load",
        bash_command=HOP_RUN if os.environ.get("HOP_HOME") else DOCKER_RUN,
        env={
            "WAVE": "{{ macros.hop_lineage.hop_wave_id(ti) }}",
            "EDW_HOME": "{{ conn.hop_default.extra_dejson.home }}",
        },
        append_env=True,
        # OPS has no row until a batch ends, so only a timeout notices a load that hangs.
        execution_timeout=timedelta(hours=3),
    )

    export = LineageExportOperator(task_id="export", to=[TARGET])
    gate_backend = LineageSeedCheckOperator(task_id="gate_backend", source=TARGET)

    # `load_task` finds the wave by the id above or, if Hop overwrote that, by the time the task ran.
    alert = SlowLoadAlertOperator(
        task_id="alert",
        load_task="load",
        on_slow="warn" if ON_CALL else "fail",
        notifier=SmtpNotifier(to=ON_CALL, subject="{{ alert.subject }}", html_content="{{ alert.html }}")
        if ON_CALL
        else None,
        retries=2,
    )

    # These two also run after a failed load, when they matter most.
    runs = LoadRunExportOperator(task_id="runs", to=[TARGET], load_task="load", trigger_rule="all_done")
    report = LoadOverviewOperator(task_id="report", output=REPORTS, load_task="load", trigger_rule="all_done")

    # A Dag run takes its state from its last tasks. `gate_backend` and `alert` are among them and need a
    # successful load, so a failed one keeps the run red. Put no `all_done` task after both.
    gate_models >> load >> [export, alert, report]
    export >> gate_backend
    [load, export] >> runs
