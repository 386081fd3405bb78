"""The slow rule over many tables: what was slow, what failed, and what nobody can tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hop_lineage_provider.core.collecting import seldom_collecting
from hop_lineage_provider.core.view import LoadState
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.history import History, read_history
from hop_lineage_provider.ops.records import Run, TableRef, stored_models
from hop_lineage_provider.ops.rule import SlowRule, Verdict, limit_names

# A run's start and finish are cut to whole seconds.
_RUN_PRECISION_MS = 1000


@dataclass(frozen=True, slots=True)
class SlowBatch:
    """A run that was slow as a whole, while Hop wrote no row for some of its tables."""

    run: Run
    baseline_ms: int
    samples: int
    tables_without_row: Sequence[TableRef]

    def to_json(self) -> dict[str, object]:
        return {
            "layer": self.run.model.layer,
            "model": self.run.model.name,
            "runId": self.run.id,
            "wave": self.run.wave,
            "lastMs": self.run.duration_ms,
            "averageMs": self.baseline_ms,
            "tablesWithoutRow": [table.name for table in self.tables_without_row],
        }


@dataclass(frozen=True, slots=True)
class SlowCheck:
    rule: SlowRule
    wave: str | None
    #: Tables with a time, slow ones first. For one wave, only those that it loaded.
    loads: Sequence[Verdict]
    slow_batches: Sequence[SlowBatch]
    failed: Sequence[Verdict]
    #: Tables with no time at all, or none from the last wave.
    not_measured: Sequence[Verdict]
    newest_run: Run
    warnings: Sequence[LineageWarning] = ()
    #: Tables that read no row, where they usually read some.
    empty: Sequence[Verdict] = ()

    @property
    def slow(self) -> list[Verdict]:
        return [verdict for verdict in self.loads if verdict.slow]

    def to_json(self) -> dict[str, object]:
        return {
            "status": "LOADED",
            "wave": self.wave or self.newest_run.wave,
            "loads": [verdict.to_json() for verdict in self.loads],
            "slowBatches": [batch.to_json() for batch in self.slow_batches],
            "failed": [v.table.to_json() | v.history.loads[-1].to_json() for v in self.failed],
            "empty": [
                v.table.to_json() | v.history.loads[-1].to_json() | {"usualRowsRead": v.missing_rows}
                for v in self.empty
            ],
            "notMeasured": [v.table.to_json() | {"state": v.history.state.value} for v in self.not_measured],
            "warnings": [warning.to_json() for warning in self.warnings],
        }


@seldom_collecting()
def check_loads(
    database: OpsDatabase,
    rule: SlowRule,
    tables: Sequence[TableRef] | None = None,
    wave: str | None = None,
    *,
    whole_models: bool = False,
) -> SlowCheck:
    """Judges each table's latest load, or its load in `wave`. With no `tables`, all that OPS knows.

    :param whole_models: `tables` are all that their models hold, so any other that Hop loaded counts too.
    """
    history = read_history(database, tables, wave)
    models = None if tables is None else stored_models(tables)
    if tables is None:
        tables = history.tables()
        runs = [run for runs in history.runs.values() for run in runs]
    else:
        runs = [run for model in stored_models(tables) for run in history.runs.get(model, ())]
        tables = history.with_strays(tables) if whole_models else tables
    runs = [run for run in runs if wave in (None, run.wave)]
    if not runs:
        raise database.no_runs(_subject(tables, wave))
    verdicts = [rule.judge(history.of(table)) for table in tables]
    if not database.has_executions and not any(verdict.history.loads for verdict in verdicts):
        raise database.no_runs("any of the tables " + some_of([table.name for table in tables]))

    measured = [v for v in verdicts if v.load and wave in (None, v.load.run.wave)]
    failed = [v for v in verdicts if _failed_in(v, wave)]
    settled = {v.table for v in failed} | {v.table for v in verdicts if v.history.state is LoadState.MEASURED}
    return SlowCheck(
        rule,
        wave,
        loads=sorted(measured, key=lambda verdict: (not verdict.slow, -_excess_ms(verdict))),
        slow_batches=list(_slow_batches(verdicts, rule, history)),
        failed=failed,
        not_measured=[verdict for verdict in verdicts if verdict.table not in settled],
        newest_run=max(runs, key=lambda run: run.order),
        warnings=[*_unused_limits(rule, tables), *_unexplained_failures(runs), *database.warnings(models)],
        empty=[v for v in verdicts if v.missing_rows and wave in (None, v.history.loads[-1].run.wave)],
    )


def _failed_in(verdict: Verdict, wave: str | None) -> bool:
    history = verdict.history
    return history.state is LoadState.FAILED and wave in (None, history.loads[-1].run.wave)


def _excess_ms(verdict: Verdict) -> int:
    """How much longer than usual a slow load took."""
    if not verdict.slow or verdict.load is None:
        return 0
    return max((verdict.load.duration_ms or 0) - (verdict.baseline_ms or verdict.limit_ms or 0), 0)


def _slow_batches(verdicts: Sequence[Verdict], rule: SlowRule, history: History) -> Iterator[SlowBatch]:
    """The pipeline whose row Hop loses is often the slowest, and only its run's own times cover it."""
    absent: dict[Run, list[Verdict]] = {}
    explained: dict[Run, int] = {}
    for verdict in verdicts:
        for run in verdict.history.missed_runs[-1:]:
            absent.setdefault(run, []).append(verdict)
        if verdict.load and verdict.slow:
            explained[verdict.load.run] = explained.get(verdict.load.run, 0) + _excess_ms(verdict)
    for run, missing in absent.items():
        if run.success is False or history.wave not in (None, run.wave):
            continue
        # Only runs that held those tables compare: a partial load of the same batch is shorter.
        comparable = {load.run for verdict in missing for load in verdict.history.loads}
        earlier = [ms for other in comparable if other.success is not False and (ms := other.duration_ms)]
        unexplained = (run.duration_ms or 0) - _RUN_PRECISION_MS - explained.get(run, 0)
        limits = [verdict.limit_ms for verdict in missing]
        allowed = None not in limits and unexplained <= max(limit or 0 for limit in limits)
        if rule.exceeded_by(unexplained, earlier) and rule.long_enough(run.duration_ms or 0) and not allowed:
            tables = [verdict.table for verdict in missing]
            yield SlowBatch(run, rule.baseline_ms(earlier) or 0, len(earlier), tables)


def _unused_limits(rule: SlowRule, tables: Sequence[TableRef]) -> list[LineageWarning]:
    known = {name for table in tables for name in limit_names(table)} if rule.limits else set()
    return [
        LineageWarning("UNKNOWN_LIMIT", f"There is a limit for {name}, but no such table was checked.")
        for name in rule.limits
        if name not in known
    ]


def _unexplained_failures(runs: Sequence[Run]) -> list[LineageWarning]:
    """A failed pipeline's row can be lost too, and then no table shows the failure."""
    newest = {run.model: run for run in sorted(runs, key=lambda run: run.order)}
    return [
        LineageWarning("RUN_FAILED", f"The last run of {model} failed, and no row says at which table.")
        for model, run in newest.items()
        if run.success is False and all(pipeline.errors == 0 for pipeline in run.pipelines)
    ]


def _subject(tables: Sequence[TableRef], wave: str | None) -> str:
    models = some_of([str(model) for model in dict.fromkeys(table.model_ref for table in tables)])
    if wave is None:
        return models or "any model"
    return f"wave {wave}" + (f" for {models}" if models else "")
