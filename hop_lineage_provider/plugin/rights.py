"""What an Airflow user may see, as its auth manager says."""

import logging
from dataclasses import dataclass
from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep

from hop_lineage_provider.plugin.dag_uses import team_of

ROWS_RESOURCE = "Hop Lineage Rows"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AirflowCaller:
    user: Any

    def may_explore(self) -> bool:
        return get_auth_manager().is_authorized_asset(method="GET", user=self.user)

    def may_read_dag(self, dag_id: str) -> bool:
        # To an auth manager these mean "any Dag at all".
        if dag_id in ("", "~"):
            return False
        return get_auth_manager().is_authorized_dag(
            method="GET",
            access_entity=DagAccessEntity.TASK,
            details=DagDetails(id=dag_id, team_name=team_of(dag_id)),
            user=self.user,
        )

    def may_preview_rows(self) -> bool:
        try:
            from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
        except ImportError:
            _log.exception("Preview rows is off: the kind of auth manager cannot be told.")
            return False
        manager = get_auth_manager()
        if isinstance(manager, SimpleAuthManager):
            # It has only fixed roles, and grants every custom resource to every viewer.
            return manager.is_authorized_connection(method="PUT", user=self.user)
        return manager.is_authorized_custom_view(method="GET", resource_name=ROWS_RESOURCE, user=self.user)


async def logged_in_caller(user: GetUserDep) -> AirflowCaller:
    return AirflowCaller(user)


def offer_rows_permission() -> None:
    """FAB can grant only the permissions that it has been told of. This gives it to no role."""
    manager: Any = get_auth_manager()
    if flask_app := getattr(manager, "flask_app", None):
        try:
            with flask_app.app_context():
                manager.security_manager.create_permission("can_read", ROWS_RESOURCE)
        except Exception:
            _log.exception("The permission %s cannot be created, so no role can have it.", ROWS_RESOURCE)
