"""A slow load with its likely cause, as plain data that can wait to be delivered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.records import Step, TableLoad, TableRef, pipeline_key
from hop_lineage_provider.ops.rule import SlowRule, Verdict
from hop_lineage_provider.ops.slow_check import SlowBatch, SlowCheck


@dataclass(frozen=True, kw_only=True)
class SlowLoad:
    """One table's load or, with `whole_batch`, a run in which Hop wrote no row for `tables`.

    Row counts are lower bounds. `usual_*` is the mean or median of the loads in the baseline.
    """

    layer: str
    model: str
    tables: Sequence[str]
    whole_batch: bool = False
    run_id: str
    wave: str | None
    finished_at: str
    last_ms: int
    baseline_ms: int | None
    baseline: str
    samples: int
    limit_ms: int | None = None
    approximate: bool = False
    rows_read: int | None = None
    usual_rows_read: int | None = None
    rows_inserted: int | None = None
    usual_rows_inserted: int | None = None
    slowest_step: str | None = None
    slowest_step_ms: int | None = None
    slowest_step_before_ms: int | None = None
    #: No step ends before those that feed it, so the first that ran long shows where the delay began.
    first_long_step: str | None = None
    #: The dimensional tables downstream, and the ends of pipelines' chains.
    #: None when the lineage is not known.
    marts: Sequence[str] | None = None
    url: str | None = None
    #: Of a hand-written load, the file's path in the project.
    pipeline: str | None = None

    @property
    def table(self) -> str:
        return ", ".join(self.tables)

    @property
    def key(self) -> str:
        """The same for one load whenever, and under whichever rule, it is found."""
        return self.run_id if self.whole_batch else f"{self.run_id}/{self.table}"

    @property
    def table_refs(self) -> list[TableRef]:
        return [TableRef(self.layer, self.model, name) for name in self.tables]

    def summary(self) -> dict[str, object]:
        identity = {"layer": self.layer, "model": self.model, "table": self.table, "wave": self.wave}
        return {
            **identity,
            "lastMs": self.last_ms,
            "averageMs": self.baseline_ms,
            "wholeBatch": self.whole_batch,
            **pipeline_key(self.pipeline),
        }

    def to_stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        unset: dict[str, Any] = {"wave": None, "baseline_ms": None}
        return cls(
            **unset | {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        )


def explain(database: OpsDatabase, check: SlowCheck) -> list[SlowLoad]:
    """Everything that the check found slow, worst first."""
    run_ids = {load.run.id for v in check.slow for load in (v.load, *v.earlier[-1:]) if load}
    steps: dict[tuple[str, str], list[Step]] = {}
    for step in database.steps(run_ids):
        steps.setdefault((step.run_id, step.pipeline), []).append(step)

    def steps_of(loads: Iterable[TableLoad]) -> list[Step]:
        keys = [(load.run.id, pipeline.name) for load in loads for pipeline in load.pipelines]
        return [step for key in keys for step in steps.get(key, ())]

    tables = [
        _table(verdict, verdict.load, check.rule, steps_of([verdict.load]), steps_of(verdict.earlier[-1:]))
        for verdict in check.slow
        if verdict.load
    ]
    return tables + [_batch(batch, check.rule) for batch in check.slow_batches]


def _table(
    verdict: Verdict, load: TableLoad, rule: SlowRule, steps: Sequence[Step], steps_before: Sequence[Step]
) -> SlowLoad:
    def usual(counts: Iterable[int | None]) -> int | None:
        return rule.baseline_ms([count for count in counts if count is not None])

    timed = sorted(
        (step for step in steps if step.duration_ms), key=lambda step: (step.duration_ms, step.name)
    )
    slowest = timed[-1] if timed else None
    long = (step.name for step in timed if 2 * (step.duration_ms or 0) > (timed[-1].duration_ms or 0))
    before = (step.duration_ms for step in steps_before if slowest and step.name == slowest.name)
    return SlowLoad(
        layer=verdict.table.layer,
        model=verdict.table.model,
        tables=[verdict.table.name],
        run_id=load.run.id,
        wave=load.run.wave,
        finished_at=load.finished_at.isoformat(timespec="seconds"),
        last_ms=load.duration_ms or 0,
        baseline_ms=verdict.baseline_ms,
        baseline=rule.baseline,
        samples=len(verdict.earlier),
        limit_ms=verdict.limit_ms,
        approximate=load.approximate,
        rows_read=load.rows_read,
        usual_rows_read=usual(earlier.rows_read for earlier in verdict.earlier),
        rows_inserted=load.rows_inserted,
        usual_rows_inserted=usual(earlier.rows_inserted for earlier in verdict.earlier),
        slowest_step=slowest.name if slowest else None,
        slowest_step_ms=slowest.duration_ms if slowest else None,
        slowest_step_before_ms=next(before, None),
        first_long_step=next(long, None),
        pipeline=load.file,
    )


def _batch(batch: SlowBatch, rule: SlowRule) -> SlowLoad:
    return SlowLoad(
        layer=batch.run.model.layer,
        model=batch.tables_without_row[0].model,
        tables=[table.name for table in batch.tables_without_row],
        whole_batch=True,
        run_id=batch.run.id,
        wave=batch.run.wave,
        finished_at=batch.run.finished_at.isoformat(timespec="seconds"),
        last_ms=batch.run.duration_ms or 0,
        baseline_ms=batch.baseline_ms,
        baseline=rule.baseline,
        samples=batch.samples,
    )
