"""An internal of Airflow that has moved costs its own feature, with a message."""

import sys
from types import SimpleNamespace

import pytest

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.operators.load_task import _last_try
from hop_lineage_provider.plugin.dag_uses import team_of, uses_of
from hop_lineage_provider.web.host import DagUse


def test_without_rendered_fields_the_written_ones_serve(mocker):
    task = SimpleNamespace(
        task_id="gate", template_fields=["hop_conn_id"], is_mapped=False, views=["sales", "{{ params.v }}"]
    )
    dag = SimpleNamespace(tasks=[task])
    mocker.patch("airflow.models.serialized_dag.SerializedDagModel.get_dag", return_value=dag)
    mocker.patch.dict(sys.modules, {"airflow.models.renderedtifields": None})
    assert uses_of("nightly") == [DagUse("hop_default", "sales", templates_unread=True)]


@pytest.mark.parametrize(("module", "read"), [("serialized_dag", uses_of), ("dag", team_of)])
def test_without_the_dags_tables_the_tab_says_so(mocker, module, read):
    mocker.patch.dict(sys.modules, {f"airflow.models.{module}": None})
    with pytest.raises(ServiceError, match="DAG_NOT_READ"):
        read("nightly")


def test_without_a_load_tasks_times_the_dag_runs_serve(mocker, caplog):
    mocker.patch.dict(sys.modules, {"airflow.sdk.execution_time.comms": None})
    assert _last_try({"ti": mocker.Mock(), "dag_run": mocker.Mock()}, "load", -1) is None
    assert "sought in the whole Dag run" in caplog.text
