"""Where an alert task keeps its state."""

import hashlib
import json
from collections.abc import Sequence

from airflow.sdk import Variable

from hop_lineage_provider.ops.alert_ledger import StateFile, StateStore
from hop_lineage_provider.workspace.workspace import Workspace

# A Variable's name has room for 250 characters, and a file's for 255.
_LONGEST_TASK_NAME = 200


class StateVariable:
    def __init__(self, name: str) -> None:
        self._name = name

    def __str__(self) -> str:
        return f"the Variable {self._name}"

    def read(self) -> str | None:
        text: str | None = Variable.get(self._name, default=None)
        return text

    def write(self, text: str) -> None:
        Variable.set(self._name, text, description="The slow loads that have been reported")


def state_store(
    workspace: Workspace, state: str | None, dag_id: str, task_id: str, scope: Sequence[str | None]
) -> StateStore:
    """Each scope has its own state, so that the instances of a mapped task never write to the same one."""
    digest = hashlib.sha256(json.dumps([dag_id, task_id, *scope]).encode()).hexdigest()[:8]
    name = f"hop_lineage_alerts.{f'{dag_id}.{task_id}'[:_LONGEST_TASK_NAME]}.{digest}"
    if not state or "/" not in state:
        return StateVariable(state or name)
    place = workspace.path(state)
    return StateFile(place if place.suffix.lower() == ".json" else place / f"{name}.json")
