"""What must run again, and in which order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hop_lineage_provider.core.job import RunBy
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning

Reason = Literal["named", "failed", "not loaded", "downstream"]


class Runnable(NamedTuple):
    """A model, a pipeline, a workflow, or one action of a workflow."""

    kind: Literal["model", "pipeline", "workflow", "action"]
    #: Its path in the project.
    file: str
    #: The action's name, or which of a pipeline's several calls this is.
    part: str = ""

    def __str__(self) -> str:
        return f"{self.file} ({self.part})" if self.part else self.file


class RerunStep(NamedTuple):
    run: Runnable
    #: The stale tables that it loads.
    tables: Sequence[str]
    #: Nearest first.
    run_by: Sequence[RunBy]

    def to_json(self) -> dict[str, object]:
        return {
            **self.run._asdict(),
            "tables": list(self.tables),
            "runBy": [one._asdict() for one in self.run_by],
        }


class StaleTable(NamedTuple):
    key: NodeKey
    reason: Reason


@dataclass(frozen=True)
class RerunPlan:
    """The steps of one stage may run side by side, once all earlier stages have succeeded."""

    stale: Sequence[StaleTable]
    stages: Sequence[Sequence[RerunStep]]
    warnings: Sequence[LineageWarning] = ()
    #: The wave whose failures it starts from.
    wave: str | None = None

    @property
    def workflows(self) -> list[str]:
        """The nearest workflow of each step that has one, in the order of the steps."""
        files = (
            (step.run.file, *(one.file for one in step.run_by)) for stage in self.stages for step in stage
        )
        nearest = (next((file for file in own if file.lower().endswith(".hwf")), None) for own in files)
        return list(dict.fromkeys(filter(None, nearest)))

    def to_json(self) -> dict[str, object]:
        return {
            "wave": self.wave,
            "stale": [
                {"namespace": key.namespace, "dataset": key.name, "reason": why} for key, why in self.stale
            ],
            "stages": [[step.to_json() for step in stage] for stage in self.stages],
            "workflows": self.workflows,
            "warnings": [warning.to_json() for warning in self.warnings],
        }
