"""The answer to a question: the part of the lineage to show."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import badge_duration, report_duration


class LoadState(StrEnum):
    MEASURED = "measured"
    #: The table's latest load had errors; the times are those of its last good one.
    FAILED = "failed"
    #: The table's model ran again without a row for it; the times are from an earlier wave.
    NOT_IN_LAST_WAVE = "not_in_last_wave"
    NOT_MEASURED = "not_measured"


@dataclass(frozen=True, slots=True)
class LoadTime:
    """Unknown is None, never zero."""

    state: LoadState
    last_ms: int | None = None
    average_ms: int | None = None
    slow: bool = False
    origin: Literal["ops", "export"] = "ops"
    #: The wave that `last_ms` is from, and when that load ended.
    wave: str | None = None
    finished_at: datetime | None = None
    #: From an old row with no time of its own: the time of its longest step.
    approximate: bool = False

    @property
    def label(self) -> str:
        """The badge's text: `20s / 10s`, `45s export`, `failed` or `not measured`."""
        return self.label_in(badge_duration)

    def label_in(self, duration: Callable[[int], str]) -> str:
        """The label, with another way to write milliseconds."""
        if self.state is LoadState.FAILED:
            return "failed"
        if self.last_ms is None:
            return "not measured"
        last = ("~" if self.approximate else "") + duration(self.last_ms)
        if self.origin == "export":
            return f"{last} export"
        if self.state is LoadState.NOT_IN_LAST_WAVE:
            return f"{last} earlier"
        if self.average_ms and self.average_ms != self.last_ms:
            return f"{last} / {duration(self.average_ms)}"
        return last

    @property
    def explanation(self) -> str:
        """The hover text: all that is known, in sentences."""
        if self.last_ms is None:
            failed = self.state is LoadState.FAILED
            return "The last load failed." if failed else "Not measured: Hop recorded no time for this table."
        last = ("about " if self.approximate else "") + report_duration(self.last_ms)
        if self.origin == "export":
            return f"Took {last} when the lineage was exported."
        opening = _OPENINGS.get(self.state, "Slow: the last load" if self.slow else "The last load")
        average = f", against an average of {report_duration(self.average_ms)}" if self.average_ms else ""
        ended = f" It ended {self.finished_at:%Y-%m-%d %H:%M:%S} UTC." if self.finished_at else ""
        wave = f" Wave {self.wave}." if self.wave else ""
        return f"{opening} took {last}{average}.{ended}{wave}"

    def to_json(self) -> dict[str, object]:
        return {
            "lastMs": self.last_ms,
            "averageMs": self.average_ms,
            "slow": self.slow,
            "origin": self.origin,
            "state": self.state.value,
            "wave": self.wave,
            "finishedAt": self.finished_at.isoformat() if self.finished_at else None,
            "approximate": self.approximate,
            "label": self.label,
            "explanation": self.explanation,
        }


_OPENINGS = {
    LoadState.FAILED: "The last load failed. The last good one",
    LoadState.NOT_IN_LAST_WAVE: "Not measured in the last wave. An earlier load",
}


@dataclass(frozen=True, slots=True)
class ViewNode:
    key: NodeKey
    layer: Layer
    #: The job itself, or the first that writes this dataset, also when that job is hidden or cut off.
    job: Job | None = None
    dataset: Dataset | None = None
    #: How many direct neighbours the depth cut off.
    cut_upstream: int = 0
    cut_downstream: int = 0
    load: LoadTime | None = None
    warnings: tuple[LineageWarning, ...] = ()
    other_writers: tuple[Job, ...] = ()

    @property
    def jobs(self) -> tuple[Job, ...]:
        """The job itself, or all that write this dataset."""
        return (self.job, *self.other_writers) if self.job else ()


class ViewEdge(NamedTuple):
    source: NodeKey
    target: NodeKey
    #: The hidden job that this edge stands for.
    via: NodeKey | None = None
    #: It passes through nodes that a layer filter dropped.
    bridged: bool = False


@dataclass(frozen=True, slots=True)
class View:
    question: Question
    seed: NodeKey
    nodes: tuple[ViewNode, ...]
    edges: tuple[ViewEdge, ...]
    #: Those of the nodes are repeated here.
    warnings: tuple[LineageWarning, ...] = ()
    #: Where the lineage came from, in words.
    source: str = ""
    #: The chain of loads that decides when the seed can be ready, first load first.
    critical_path: tuple[NodeKey, ...] = ()
    #: For a workflow or pipeline: the tables that it writes, and its jobs that write none.
    starts: tuple[NodeKey, ...] = ()
    #: The layers that this lineage can have.
    layers: tuple[Layer, ...] = tuple(Layer)
    #: The nodes that the layer filter dropped.
    hidden: tuple[ViewNode, ...] = ()
