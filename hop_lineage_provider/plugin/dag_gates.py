"""Which seeds a Dag's gates missed when they last ran."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import select

from hop_lineage_provider.plugin.dag_uses import task_uses
from hop_lineage_provider.web.host import MissedSeed

_log = logging.getLogger(__name__)


def missed_seeds(dag_id: str) -> list[MissedSeed]:
    """From the gates' XComs. If Airflow's table of those changes, only this is lost."""
    try:
        return list(_read(dag_id))
    except Exception:
        _log.exception("What the gates of Dag %s found cannot be read.", dag_id)
        return []


def _read(dag_id: str) -> Iterator[MissedSeed]:
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session

    for task_id, uses in task_uses(dag_id, having="on_missing").items():
        own = (XComModel.dag_id == dag_id, XComModel.task_id == task_id, XComModel.key == "return_value")
        with create_session(scoped=False) as session:
            last = select(XComModel.run_id).where(*own).order_by(XComModel.timestamp.desc()).limit(1)
            run_id = session.scalar(last)
            rows = session.execute(
                select(XComModel.value, XComModel.timestamp).where(*own, XComModel.run_id == run_id)
            ).all()
        for project, source in dict.fromkeys((use.project, use.source) for use in uses):
            for summary, at in rows:
                yield from (MissedSeed(project, view, source, task_id, at) for view in _missing_in(summary))


def _missing_in(summary: Any) -> list[str]:
    # Some releases store the JSON as text. With a custom XCom backend, the text is only a reference.
    if isinstance(summary, str):
        with suppress(ValueError):
            summary = json.loads(summary)
    views = summary.get("views", ()) if isinstance(summary, dict) else ()
    return [view["view"] for view in views if view.get("code") == "SEED_NOT_FOUND"]
