"""Addresses of the Lineage page, for operator links and alerts.

Without `base_url` an address is relative to Airflow's own, with no leading slash, so it keeps a sub-path.
"""

from urllib.parse import quote, urlencode

from hop_lineage_provider.core.names import Layer

PAGE_ROUTE = "hop-lineage"
DAG_TAB_ROUTE = "hop-lineage-dag"


def view_link(
    view: str | None = None,
    *,
    project: str | None = None,
    dag_id: str | None = None,
    source: str | None = None,
    base_url: str | None = None,
) -> str:
    """A saved view, or the list of views. With `dag_id` it opens in that Dag's tab.

    :param project: The id of the project's connection.
    """
    page = f"dags/{quote(dag_id, safe='')}/plugin/{DAG_TAB_ROUTE}" if dag_id else f"plugin/{PAGE_ROUTE}"
    return _address(base_url, page, project=project, view=view, source=source)


def table_link(
    table: str,
    *,
    layer: Layer | None = None,
    model: str | None = None,
    wave: str | None = None,
    limit_ms: int | None = None,
    project: str | None = None,
    base_url: str | None = None,
) -> str:
    """A model table, what is on both sides of it, and its load times as of `wave` (default: the latest).

    :param limit_ms: The fixed limit by which the load was judged.
    """
    # A hand-written load's model is its job, which tells it from the table's other writers.
    seed = (
        {"job": model}
        if layer is Layer.PIPELINE and model
        else {"table": table, "layer": layer, "model": model}
    )
    return _address(
        base_url,
        f"plugin/{PAGE_ROUTE}",
        project=project,
        **seed,
        direction="BOTH",
        wave=wave,
        limit=None if limit_ms is None else str(limit_ms),
        node="seed",
        tab="load",
    )


def task_link(dag_id: str, task_id: str) -> str:
    """Airflow's own page of a task."""
    return f"dags/{quote(dag_id, safe='')}/tasks/{quote(task_id, safe='')}"


def _address(base_url: str | None, page: str, **parameters: str | None) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value}, quote_via=quote)
    prefix = f"{base_url.rstrip('/')}/" if base_url else ""
    return f"{prefix}{page}?{query}" if query else f"{prefix}{page}"
