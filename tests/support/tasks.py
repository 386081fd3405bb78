"""The samples as a Dag meets them: a workflow to run, and a wave that loaded only some tables."""

from tests.support.executions import START, record, write_files
from tests.support.load_history import add_night
from tests.support.ops_rows import sqlite_ops
from tests.support.pipelines import tags
from tests.support.projects import write
from tests.support.samples import CITY_BIKES, ROOT, writable_copy

ROASTER = ROOT / "fixtures" / "coffee-roaster"


def bikes_with_workflow(folder):
    """`workflows/nightly.hwf` loads the whole group."""
    home = writable_copy(CITY_BIKES, folder)
    actions = [
        {"name": "Start", "type": "SPECIAL"},
        {"name": "Load", "type": "UPDATE_RESOURCE_DEFINITION_GROUP", "resourceDefinitionGroup": "bikes"},
    ]
    hop = {"from": "Start", "to": "Load", "enabled": True, "unconditional": True}
    body = tags(actions={"action": actions}, hops={"hop": hop})
    write(home / "workflows/nightly.hwf", f"<workflow>{body}</workflow>")
    return home


def vault_only_wave(folder):
    """A whole night, then a wave with one batch of the raw vault."""
    ops = sqlite_ops(folder)
    add_night(ops)
    ops.next_wave("partial")
    ops.run("dv/bike-vault", {"hub_trip": 1000, "hub_member": 1000}, rows_read=40)
    return ops


def products_only_wave(folder):
    """Execution information of a workflow whose first pipeline succeeded, and whose second failed."""
    runs = [
        ("partial", "workflows/load-warehouse.hwf", None, True),
        ("one", "pipelines/warehouse/dim-product.hpl", "partial", False),
        ("two", "pipelines/warehouse/fact-web-sales.hpl", "partial", True),
    ]
    records = [
        record(key, f"/srv/etl/{file}", START, 5000, parent=parent, failed=failed)
        for key, file, parent, failed in runs
    ]
    write_files(folder / "executions", records)
    return folder / "executions"
