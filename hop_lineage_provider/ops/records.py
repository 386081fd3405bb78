"""What the OPS tables say. Times are UTC, durations are milliseconds, and unknown is None."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Layer

MILLISECOND = timedelta(milliseconds=1)
#: In place of a layer, for the run of the workflow that is a whole wave. It loads no table itself.
WORKFLOW = "WORKFLOW"


class ModelRef(NamedTuple):
    """A model's name is unique only within its layer. A hand-written job is a model of its own."""

    layer: str
    name: str

    def __str__(self) -> str:
        return self.name if self.layer == Layer.PIPELINE else f"{self.layer.lower()}/{self.name}"


class TableRef(NamedTuple):
    layer: str
    model: str
    name: str
    #: Only where it differs from the logical name.
    physical_name: str | None = None

    def __str__(self) -> str:
        return f"{self.model_ref}/{self.name}"

    @property
    def model_ref(self) -> ModelRef:
        return ModelRef(self.layer, self.model)

    @property
    def stored_names(self) -> tuple[str, ...]:
        return (self.name, self.physical_name) if self.physical_name else (self.name,)

    @property
    def stored_models(self) -> list[ModelRef]:
        """Loads through staging files put a table with several sources under `<model>-<table>`."""
        own_batches = self.stored_names if self.layer == Layer.DV else ()
        return [self.model_ref, *(ModelRef(self.layer, f"{self.model}-{name}") for name in own_batches)]

    def to_json(self) -> dict[str, object]:
        return {"layer": self.layer, "model": self.model, "table": self.name}


def stored_models(tables: Iterable[TableRef]) -> set[ModelRef]:
    return {model for table in tables for model in table.stored_models}


def by_stored_name(tables: Sequence[TableRef]) -> dict[tuple[ModelRef, str], TableRef]:
    """One table's logical name wins over another's physical one."""
    physical = {(m, t.physical_name): t for t in tables if t.physical_name for m in t.stored_models}
    return physical | {(model, table.name): table for table in tables for model in table.stored_models}


def table_loaded_by(job: Job) -> TableRef | None:
    """None for a job that is not the load of a model table."""
    own = job.identity
    if own is None or own.layer is Layer.SOURCE:
        return None
    physical = own.physical_table_name if own.physical_table_name != own.logical_name else None
    return TableRef(own.layer.value, own.model_name, own.logical_name, physical or None)


def tables_loaded_by(job: Job) -> list[TableRef]:
    """A model's table, or all that a pipeline or action writes. Only execution information times those."""
    if job.layer is Layer.PIPELINE:
        names = dict.fromkeys(output.key.name for output in job.outputs)
        return [TableRef(Layer.PIPELINE.value, job.key.name, name) for name in names]
    return [table] if (table := table_loaded_by(job)) else []


class Pipeline(NamedTuple):
    name: str
    table_type: str | None
    table: str | None
    source: str | None
    rows_read: int | None
    target_rows_read: int | None
    rows_inserted: int | None
    errors: int | None
    started_at: datetime | None
    duration_ms: int | None
    #: The row has no time of its own, so the duration is that of its longest transform.
    approximate: bool = False

    @property
    def interval(self) -> tuple[datetime, datetime] | None:
        # The stored end is no use: MySQL drops its milliseconds, and it jumps when the clocks change.
        if self.started_at is None or self.duration_ms is None:
            return None
        return self.started_at, self.started_at + self.duration_ms * MILLISECOND

    @property
    def position(self) -> int | None:
        """Its number in the batch, from a name like `0003-sat-...`."""
        number = self.name.partition("-")[0]
        return int(number) if number.isdecimal() and len(number) <= 5 else None


@dataclass(slots=True, eq=False)
class Run:
    """One batch of pipelines: a whole BV or DM model, or one phase of a DV model."""

    id: str
    model: ModelRef
    wave: str | None
    workflow: str | None
    started_at: datetime
    finished_at: datetime
    success: bool | None
    error_count: int | None
    pipelines: list[Pipeline] = field(default_factory=list)
    #: Its finish has not come yet, so it may be the newest run or an old one.
    in_future: bool = False

    @property
    def order(self) -> tuple[datetime, datetime, str]:
        return self.finished_at, self.started_at, self.id

    @property
    def tables(self) -> set[str]:
        return {pipeline.table for pipeline in self.pipelines if pipeline.table}

    @property
    def duration_ms(self) -> int | None:
        """Finish minus start. Those are cut to whole seconds, so the pipelines can prove it longer."""
        spans = [interval for pipeline in self.pipelines if (interval := pipeline.interval)]
        proven = max(end for _, end in spans) - min(start for start, _ in spans) if spans else timedelta()
        return max(self.finished_at - self.started_at, proven) // MILLISECOND or None


@dataclass(slots=True, eq=False)
class TableLoad:
    """One table's pipelines in one run. Row counts are lower bounds before Data Hopper EDW 0.15."""

    run: Run
    pipelines: list[Pipeline]

    @property
    def duration_ms(self) -> int | None:
        """Wall clock: pipelines that overlap count once."""
        if len(self.pipelines) == 1:
            return self.pipelines[0].duration_ms
        intervals = [interval for pipeline in self.pipelines if (interval := pipeline.interval)]
        longest = max(pipeline.duration_ms or 0 for pipeline in self.pipelines)
        return max(covered_ms(intervals), longest) or None

    @property
    def file(self) -> str | None:
        """Of a hand-written load: its pipeline's or workflow's path in the project."""
        return self.pipelines[0].source if self.run.model.layer == Layer.PIPELINE else None

    @property
    def approximate(self) -> bool:
        if len(self.pipelines) == 1:
            return self.pipelines[0].approximate
        return any(pipeline.approximate for pipeline in self.pipelines)

    @property
    def errors(self) -> int | None:
        return total(pipeline.errors for pipeline in self.pipelines)

    @property
    def failed(self) -> bool:
        """Another table's errors in the same run do not count, unless this one's own are unknown."""
        errors = self.pipelines[0].errors if len(self.pipelines) == 1 else self.errors
        return self.run.success is False if errors is None else errors > 0

    @property
    def rows_read(self) -> int | None:
        return total(pipeline.rows_read for pipeline in self.pipelines)

    @property
    def rows_inserted(self) -> int | None:
        return total(pipeline.rows_inserted for pipeline in self.pipelines)

    @property
    def started_at(self) -> datetime:
        return min(pipeline.started_at or self.run.started_at for pipeline in self.pipelines)

    @property
    def finished_at(self) -> datetime:
        ends = [interval[1] for pipeline in self.pipelines if (interval := pipeline.interval)]
        return max(ends, default=max(self.run.finished_at, self.started_at))

    def to_json(self) -> dict[str, object]:
        return {
            "wave": self.run.wave,
            "runId": self.run.id,
            "startedAt": self.started_at.isoformat(),
            "finishedAt": self.finished_at.isoformat(),
            "durationMs": self.duration_ms,
            "approximate": self.approximate,
            "failed": self.failed,
            "errors": self.errors,
            "rowsRead": self.rows_read,
            "rowsInserted": self.rows_inserted,
            **pipeline_key(self.file),
        }


class Step(NamedTuple):
    """One transform of a pipeline. They run side by side, so their times must never be added."""

    run_id: str
    pipeline: str
    name: str
    role: str | None
    rows_read: int | None
    rows_written: int | None
    errors: int | None
    duration_ms: int | None

    def to_json(self) -> dict[str, object]:
        return {
            "pipeline": self.pipeline,
            "name": self.name,
            "role": self.role,
            "rowsRead": self.rows_read,
            "rowsWritten": self.rows_written,
            "errors": self.errors,
            "durationMs": self.duration_ms,
        }


class Insight(NamedTuple):
    run_id: str
    severity: str | None
    code: str | None
    message: str | None
    table: str | None

    def to_json(self) -> dict[str, object]:
        return {"severity": self.severity, "code": self.code, "message": self.message, "table": self.table}


def pipeline_key(file: str | None) -> dict[str, object]:
    return {"pipeline": file} if file else {}


def total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def covered_ms(intervals: Iterable[tuple[datetime, datetime]]) -> int:
    """The length of the union of the intervals."""
    covered, reached = timedelta(), None
    for start, end in sorted(intervals):
        start = max(start, reached or start)
        reached = max(end, start)
        covered += reached - start
    return covered // MILLISECOND
