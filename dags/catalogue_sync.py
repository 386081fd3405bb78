"""
### Keep a catalogue in step with the models

Tests the catalogue, sends it the lineage, and waits until the saved views resolve there. A second Dag
runs whenever `f_trips` has been announced. Besides `hop_default`, whose `home` is `fixtures/city-bikes`,
it needs a connection `catalogue`: a Marquez, an Atlas, Entropy Data or a folder.
"""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

from hop_lineage_provider.assets import table_asset
from hop_lineage_provider.operators import LineageBackendTestOperator, LineageExportOperator
from hop_lineage_provider.sensors import LineageSeedSensor

with DAG("catalogue_sync", schedule=None, doc_md=__doc__, tags=["hop"]):
    test = LineageBackendTestOperator(task_id="test", backends=["catalogue"])
    # In production this follows the load, so that an asset event means new rows.
    export = LineageExportOperator(task_id="export", to=["catalogue"], prune=True, assets=["DM"])
    arrived = LineageSeedSensor(
        task_id="arrived", source="catalogue", deferrable=True, poke_interval=10, timeout=600
    )

    test >> export >> arrived

# With no dataset namespace set, a table's namespace is the name of its database connection.
with DAG("trips_report", schedule=[table_asset("Warehouse", "f_trips")], doc_md=__doc__, tags=["hop"]):
    BashOperator(task_id="report", bash_command="echo 'f_trips has new rows'")
