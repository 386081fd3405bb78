"""Small pipelines that copy columns from table to table."""

from tests.support.pipelines import transform, write_pipeline
from tests.support.projects import write
from tests.support.samples import ROOT

COFFEE_ROASTER = ROOT / "fixtures" / "coffee-roaster"


def reader(sql, connection="DW"):
    return transform("read", "TableInput", connection=connection, sql=sql)


def writer(table, connection="DW"):
    return transform("write", "TableOutput", connection=connection, table=table)


def copying(home, name, sql, table, into="DW"):
    return write_pipeline(home / f"{name}.hpl", reader(sql), writer(table, into))


def chain(folder):
    """A project with no models: `raw` to `staged` to `report`."""
    home = folder / "chain"
    write(home / "project-config.json", {})
    write(
        home / "metadata/rdbms/DW.json", {"rdbms": {"POSTGRESQL": {"hostname": "DB", "databaseName": "dw"}}}
    )
    copying(home, "stage", "SELECT id, name, city FROM raw", "staged")
    copying(home, "report", "SELECT id, name FROM staged", "report")
    return home
