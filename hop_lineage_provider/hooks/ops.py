"""The OPS database, where Hop records its loads."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from hop_lineage_provider.core.errors import HopLineageError, InputError

if TYPE_CHECKING:
    from hop_lineage_provider.workspace.workspace import Workspace


class HopOpsHook(BaseHook):
    """Reads load times, and never writes.

    "No database" raises OPS_NO_DATABASE, "no runs" OPS_NO_RUNS, and any failure to read OPS_UNAVAILABLE.

    :param conn_id: A `hop_project` connection, or an ordinary one to the database itself.
    :param schema: Instead of the project's OPS schema.
    :param timezone: Instead of the project's zone for the rows' times. Default: UTC.
    """

    def __init__(
        self, conn_id: str = "hop_default", *, schema: str | None = None, timezone: str | None = None
    ) -> None:
        super().__init__()
        self.conn_id = conn_id
        self.schema = schema
        self.timezone = timezone

    def slow_loads(self, wave: str | None = None, **rule: Any) -> dict[str, Any]:
        """What `ops slow --format json` prints. `rule` takes `factor`, `min_duration` and the like."""
        from hop_lineage_provider.api.slow_loads import find_slow_loads
        from hop_lineage_provider.ops.rule import SlowRule

        return find_slow_loads(self._workspace(), SlowRule(**rule), wave=wave).check.to_json()

    def overview(self, wave: str | None = None) -> dict[str, Any]:
        """What `ops report --format json` prints, by default for the latest wave."""
        from hop_lineage_provider.api.load_times import report_wave

        return report_wave(self._workspace(), wave).to_json()

    def test_connection(self) -> tuple[bool, str]:
        from hop_lineage_provider.workspace.ops import open_ops

        try:
            with open_ops(self._workspace()) as database:
                return True, f"Hop's load tables can be read at {database.where}."
        except HopLineageError as error:
            return False, str(error)

    def _workspace(self) -> Workspace:
        from hop_lineage_provider.hooks.credentials import database_url
        from hop_lineage_provider.hooks.project import HopProjectHook
        from hop_lineage_provider.workspace.settings import Settings
        from hop_lineage_provider.workspace.workspace import Workspace

        try:
            connection = self.get_connection(self.conn_id)
        except AirflowNotFoundException as error:
            raise InputError("CONNECTION_NOT_FOUND", f"Airflow has no connection {self.conn_id}.") from error
        project = HopProjectHook(self.conn_id)
        if connection.conn_type == "hop_project":
            settings = project.settings()
        else:
            settings = Settings(ops_url=database_url(connection))
        schema, timezone = self.schema or settings.ops_schema, self.timezone or settings.ops_timezone
        return Workspace(replace(settings, ops_schema=schema, ops_timezone=timezone), project.connections())
