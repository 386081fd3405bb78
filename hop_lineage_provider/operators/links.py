"""The button that leads from a task to its view."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.sdk import BaseOperatorLink

from hop_lineage_provider.web.links import view_link

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator
    from airflow.sdk.types import TaskInstanceKey


class LineageLink(BaseOperatorLink):
    """Opens the Dag's Lineage tab at the task's view, or at the first of its views.

    A gate that found a seed missing leads to that view, and an alert to the slow load that it found.
    """

    name = "Lineage"

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        if found := getattr(operator, "found_link", None):
            return str(found)
        fields = (getattr(operator, name, None) for name in ("_missing_view", "view", "views"))
        named = next(filter(None, fields), None)
        first = next(iter(named), None) if isinstance(named, list | tuple) else named
        project = getattr(operator, "hop_conn_id", None)
        return view_link(
            first if isinstance(first, str) else None,
            project=project if isinstance(project, str) else None,
            dag_id=ti_key.dag_id,
        )
