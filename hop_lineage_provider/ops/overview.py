"""A wave's overview, computed from the base tables: Hop's stored one adds up times that overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import dropwhile

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.rerun import RerunPlan
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.history import History, loads_of, read_history
from hop_lineage_provider.ops.records import (
    MILLISECOND,
    WORKFLOW,
    Insight,
    ModelRef,
    Pipeline,
    Run,
    TableLoad,
    TableRef,
    by_stored_name,
    covered_ms,
    stored_models,
    total,
)
from hop_lineage_provider.ops.rule import SlowRule, Verdict

_LAYER_ORDER = {WORKFLOW: -1, "DV": 0, "BV": 1, "DM": 2}


@dataclass(frozen=True, slots=True)
class TableOverview:
    load: TableLoad
    verdict: Verdict

    @property
    def name(self) -> str:
        return self.verdict.table.name

    @property
    def slow(self) -> bool:
        return self.verdict.slow and self._is_judged

    @property
    def average_ms(self) -> int | None:
        return self.verdict.baseline_ms if self._is_judged else None

    @property
    def empty(self) -> bool:
        """It read no row, where it usually reads some."""
        return bool(self.verdict.missing_rows) and self.verdict.history.loads[-1].run.id == self.load.run.id

    @property
    def _is_judged(self) -> bool:
        return self.verdict.load is not None and self.verdict.load.run.id == self.load.run.id

    def to_json(self) -> dict[str, object]:
        return {
            "table": self.name,
            **self.load.to_json(),
            "averageMs": self.average_ms,
            "slow": self.slow,
            "empty": self.empty,
            "pipelines": [_pipeline_json(pipeline) for pipeline in self.load.pipelines],
            "recentMs": [load.duration_ms for load in self.verdict.history.loads],
        }


@dataclass(frozen=True, slots=True)
class ModelOverview:
    """All of a model's runs in the wave: a DV model has one for each phase."""

    model: ModelRef
    runs: Sequence[Run]
    tables: Sequence[TableOverview]
    not_measured: Sequence[str]
    insights: Sequence[Insight]

    @property
    def started_at(self) -> datetime:
        return min(run.started_at for run in self.runs)

    @property
    def finished_at(self) -> datetime:
        return max(run.finished_at for run in self.runs)

    @property
    def duration_ms(self) -> int | None:
        if len(self.runs) == 1:
            return self.runs[0].duration_ms
        ends = [(run.started_at, run.started_at + (run.duration_ms or 0) * MILLISECOND) for run in self.runs]
        return covered_ms(ends) or None

    @property
    def pipelines(self) -> list[Pipeline]:
        return [pipeline for run in self.runs for pipeline in run.pipelines]

    @property
    def rows_inserted(self) -> int | None:
        return total(pipeline.rows_inserted for pipeline in self.pipelines)

    @property
    def errors(self) -> int | None:
        if self.model.layer == Layer.PIPELINE:
            return total(run.error_count for run in self.runs)  # Each of its tables' rows repeats them.
        counts = total(run.error_count for run in self.runs), total(p.errors for p in self.pipelines)
        return max((count for count in counts if count is not None), default=None)

    @property
    def success(self) -> bool | None:
        outcomes = {run.success for run in self.runs}
        if False in outcomes or self.errors:
            return False
        return None if None in outcomes else True

    def to_json(self) -> dict[str, object]:
        return {
            "layer": self.model.layer,
            "model": self.model.name,
            "durationMs": self.duration_ms,
            "success": self.success,
            "startedAt": self.started_at.isoformat(),
            "finishedAt": self.finished_at.isoformat(),
            "rowsInserted": self.rows_inserted,
            "errors": self.errors,
            "runIds": [run.id for run in self.runs],
            "tables": [table.to_json() for table in self.tables],
            "notMeasured": list(self.not_measured),
            "insights": [insight.to_json() for insight in self.insights],
        }


@dataclass(frozen=True, slots=True)
class WaveOverview:
    execution_id: str
    models: Sequence[ModelOverview]
    #: Models of the project with no run in this wave, and whether the last in load order is among them.
    models_without_runs: Sequence[ModelRef] = ()
    ends_early: bool = False
    #: The outcome of the task that ran Hop, where it is known.
    task_succeeded: bool | None = None
    clock_warnings: Sequence[LineageWarning] = ()
    #: Those without runs that load after the wave's first. The ones before it were left out on purpose.
    models_not_reached: Sequence[ModelRef] = ()
    #: Of a failed wave, where the project is at hand.
    rerun: RerunPlan | None = None

    @property
    def workflow(self) -> str | None:
        return next((run.workflow for model in self.models for run in model.runs if run.workflow), None)

    @property
    def started_at(self) -> datetime:
        return min(model.started_at for model in self.models)

    @property
    def finished_at(self) -> datetime:
        return max(model.finished_at for model in self.models)

    @property
    def duration_ms(self) -> int | None:
        longest = max(model.duration_ms or 0 for model in self.models)
        return max((self.finished_at - self.started_at) // MILLISECOND, longest) or None

    @property
    def pipeline_count(self) -> int:
        """A hand-written pipeline has a row for each of its tables."""
        return sum(
            len({one.started_at for one in run.pipelines if one.table_type == "Pipeline"})
            if run.model.layer == Layer.PIPELINE
            else len(run.pipelines)
            for model in self.models
            for run in model.runs
        )

    @property
    def rows_inserted(self) -> int | None:
        return total(model.rows_inserted for model in self.models)

    @property
    def success(self) -> bool | None:
        """A model that fails before it writes a row ends the wave and leaves no sign but its absence."""
        outcomes = {model.success for model in self.models}
        if False in outcomes or self.task_succeeded is False:
            return False
        return self.task_succeeded or (None if None in outcomes or self.ends_early else True)

    @property
    def failed_tables(self) -> list[TableOverview]:
        return [table for model in self.models for table in model.tables if table.load.failed]

    @property
    def slow_tables(self) -> list[TableOverview]:
        return [table for model in self.models for table in model.tables if table.slow]

    @property
    def empty_tables(self) -> list[TableOverview]:
        return [table for model in self.models for table in model.tables if table.empty]

    @property
    def warnings(self) -> list[LineageWarning]:
        recorded_failure = any(model.success is False for model in self.models)
        found = [*self.clock_warnings]
        if empty := self.empty_tables:
            found.append(LineageWarning("EMPTY_LOAD", describe_empty([table.verdict for table in empty])))
        if self.task_succeeded is False and not recorded_failure:
            message = "The load task failed, but no recorded run did. Hop's log has the cause."
            found.append(LineageWarning("LOAD_TASK_FAILED", message))
        if self.ends_early and self.success is None:
            message = (
                f"The wave has no run of {self.models_without_runs[-1]}, the last model to load. It is still "
                "running, left that model out, or failed without writing a row."
            )
            found.append(LineageWarning("WAVE_INCOMPLETE", message))
        return found

    def summary(self) -> dict[str, object]:
        return {
            "executionId": self.execution_id,
            "success": self.success,
            "workflow": self.workflow,
            "startedAt": self.started_at.isoformat(),
            "finishedAt": self.finished_at.isoformat(),
            "durationMs": self.duration_ms,
            "modelCount": len(self.models),
            "pipelineCount": self.pipeline_count,
            "rowsInserted": self.rows_inserted,
        }

    def to_json(self) -> dict[str, object]:
        return {
            **self.summary(),
            "models": [model.to_json() for model in self.models],
            "modelsWithoutRuns": [{"layer": m.layer, "model": m.name} for m in self.models_without_runs],
            **({"rerun": self.rerun.to_json()} if self.rerun else {}),
            "warnings": [warning.to_json() for warning in self.warnings],
        }


def describe_empty(verdicts: Sequence[Verdict]) -> str:
    tables = some_of([f"{one.table.name} (usually {one.missing_rows:,})" for one in verdicts], 12)
    return f"{len(verdicts)} {'load' if len(verdicts) == 1 else 'loads'} read no rows: {tables}."


def read_overview(
    database: OpsDatabase,
    wave: str | None = None,
    groups: Sequence[Sequence[TableRef]] = (),
    task_succeeded: bool | None = None,
) -> WaveOverview:
    """Each of `groups` has the tables that a whole wave of it loads, in order. Default wave: their latest."""
    if database.has_executions:
        groups = ()  # The workflow's own record says how far the wave got.
    wave = wave or database.latest_wave(stored_models(table for group in groups for table in group) or None)
    runs = database.runs_in_waves([wave])
    if not runs:
        raise database.no_runs(f"wave {wave}")
    ran = {run.model for run in runs}
    expected = [table for group in groups if not ran.isdisjoint(stored_models(group)) for table in group]
    known = by_stored_name(expected)
    loaded = [
        (known.get((run.model, name)) or TableRef(*run.model, name), load)
        for run in runs
        for name, load in loads_of(run).items()
    ]
    tables = list(dict.fromkeys([*expected, *(table for table, _ in loaded)])) if expected else None
    history = read_history(database, tables, wave)
    models = _models(runs, loaded, tables or history.tables(), history, database.insights(wave))

    recorded = {model.model for model in models}
    in_order = sorted(dict.fromkeys(table.model_ref for table in expected), key=_layer_order)
    absent = [model for model in in_order if model not in recorded]
    warnings = database.warnings(stored_models(tables) if tables else None)
    if database.in_repeated_hour(runs):
        message = (
            "The wave ran in the hour that repeats when the clocks go back, and Hop does not record in which "
            "pass. Its times are the shortest reading; each table's own duration is exact."
        )
        warnings.append(LineageWarning("CLOCK_CHANGED", message))
    ends_early = bool(absent) and absent[-1] == in_order[-1]
    later = [
        model for model in dropwhile(lambda model: model not in recorded, in_order) if model not in recorded
    ]
    return WaveOverview(wave, models, absent, ends_early, task_succeeded, warnings, later)


def _models(
    runs: Sequence[Run],
    loaded: Sequence[tuple[TableRef, TableLoad]],
    tables: Sequence[TableRef],
    history: History,
    insights: Sequence[Insight],
) -> list[ModelOverview]:
    owner = {run.id: run.model for run in runs} | {load.run.id: table.model_ref for table, load in loaded}
    own_runs: dict[ModelRef, list[Run]] = {}
    for run in runs:
        own_runs.setdefault(owner[run.id], []).append(run)
    entries: dict[ModelRef, list[TableOverview]] = {}
    rule = SlowRule()
    for table, load in sorted(loaded, key=lambda pair: (pair[1].started_at, pair[0].name)):
        entries.setdefault(table.model_ref, []).append(TableOverview(load, rule.judge(history.of(table))))
    missing: dict[ModelRef, list[str]] = {}
    with_row = {table for table, _ in loaded}
    for table in tables:
        if table not in with_row:
            missing.setdefault(table.model_ref, []).append(table.name)
    reported: dict[ModelRef | None, list[Insight]] = {}
    for insight in insights:
        # A note records a fact, such as that a bulk loader was used, on nearly every table of every run.
        if insight.severity != "note":
            reported.setdefault(owner.get(insight.run_id), []).append(insight)
    return [
        ModelOverview(m, own_runs[m], entries.get(m, []), sorted(missing.get(m, [])), reported.get(m, []))
        for m in sorted(own_runs, key=_layer_order)
    ]


def _layer_order(model: ModelRef) -> int:
    return _LAYER_ORDER.get(model.layer, len(_LAYER_ORDER))


def _pipeline_json(pipeline: Pipeline) -> dict[str, object]:
    return {
        "name": pipeline.name,
        "type": pipeline.table_type,
        "source": pipeline.source or None,
        "rowsRead": pipeline.rows_read,
        "rowsInserted": pipeline.rows_inserted,
        "errors": pipeline.errors,
        "durationMs": pipeline.duration_ms,
    }
