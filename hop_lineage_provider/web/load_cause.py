"""Why a table's load was slow, in the words of the alert."""

from contextlib import suppress

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.wording import counted, report_duration
from hop_lineage_provider.ops.connect import SHORT_WAIT
from hop_lineage_provider.ops.database import NoRunsError, OpsDatabase
from hop_lineage_provider.ops.records import TableLoad
from hop_lineage_provider.ops.rule import SlowRule, Verdict
from hop_lineage_provider.ops.slow_check import check_loads
from hop_lineage_provider.ops.slow_load import explain
from hop_lineage_provider.render.alert import details, headline
from hop_lineage_provider.workspace.ops import open_ops, timed_tables
from hop_lineage_provider.workspace.workspace import Workspace

#: A run holds the steps of all its tables, so only a few are read.
_LOADS_COMPARED = 5


def cause_of(workspace: Workspace, job: Job, wave: str | None, limit_ms: int | None) -> list[str]:
    """The headline, then the details. Nothing if the load was not slow."""
    for table in timed_tables(workspace)(job)[:1]:
        rule = SlowRule(limits={} if limit_ms is None else {str(table): limit_ms / 1000})
        with open_ops(workspace, SHORT_WAIT) as database, suppress(NoRunsError):
            # A slow batch is laid to a table without a row only if no other table explains it.
            check = check_loads(database, rule, [table], wave, whole_models=True)
            for load in explain(database, check):
                if table not in load.table_refs:
                    continue
                step, lines = load.first_long_step, details(load)
                verdict = next((one for one in check.slow if one.table == table), None)
                if step and verdict and verdict.load:
                    timed = _against_usual(database, verdict, verdict.load, step)
                    lines = [timed, *(line for line in lines if f" step to run long: {step}" not in line)]
                return [headline(load), *lines]
    return []


def _against_usual(database: OpsDatabase, verdict: Verdict, load: TableLoad, name: str) -> str:
    loads = (load, *verdict.earlier[-_LOADS_COMPARED:])
    own = {(one.run.id, pipeline.name) for one in loads for pipeline in one.pipelines}
    times: dict[str, int] = {}
    for step in database.steps([one.run.id for one in loads]):
        if step.name == name and step.duration_ms and (step.run_id, step.pipeline) in own:
            times[step.run_id] = max(step.duration_ms, times.get(step.run_id, 0))
    last = report_duration(times.pop(load.run.id, 0))
    usual = (
        f"usually {report_duration(sum(times.values()) // len(times))}, over {counted(len(times), 'load')}"
        if times
        else "its earlier times are not on record"
    )
    return f"First step to run long: {name}, {last} ({usual})."
