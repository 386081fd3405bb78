"""What an Airflow user may see, as its auth manager says."""

from dataclasses import dataclass
from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models.dag import DagModel

ROWS_RESOURCE = "Hop Lineage Rows"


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
            details=DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id)),
            user=self.user,
        )

    def may_preview_rows(self) -> bool:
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
        with flask_app.app_context():
            manager.security_manager.create_permission("can_read", ROWS_RESOURCE)
