"""Sends real loads to lineage backends, as runs of the jobs that an export describes."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from hop_lineage_provider.api.export import ExportResult, deliver
from hop_lineage_provider.backends.protocol import Delivery
from hop_lineage_provider.core import codes
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.writing import load_events
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.history import loads_of
from hop_lineage_provider.ops.records import (
    Pipeline,
    Run,
    TableLoad,
    TableRef,
    by_stored_name,
    stored_models,
    tables_loaded_by,
)
from hop_lineage_provider.ops.waves import LoadTask, resolve_wave
from hop_lineage_provider.workspace.ops import loading_jobs, open_ops
from hop_lineage_provider.workspace.workspace import Workspace

_FailedSteps = Mapping[tuple[str, str], Sequence[str]]


@dataclass(frozen=True)
class LoadRunExport:
    waves: Sequence[str]
    run_count: int
    failed_count: int
    sent: ExportResult

    def __str__(self) -> str:
        return "\n".join(
            [f"Loads: {self.run_count}, of which {self.failed_count} failed", *self.sent.lines()]
        )

    def to_json(self) -> dict[str, Any]:
        counts = {"waves": list(self.waves), "runCount": self.run_count, "failedCount": self.failed_count}
        sent = self.sent.to_json()
        return counts | {key: sent[key] for key in ("eventCount", "targets", "warnings", "errors")}


def export_load_runs(
    workspace: Workspace, to: Sequence[str], wave: str | LoadTask | None = None, since: datetime | None = None
) -> LoadRunExport:
    """The loads of one wave, by default the latest, or all that ended since a time. Nothing is removed."""
    if not to:
        raise InputError("NO_TARGET", "Name a folder, a URL or a backend to send the runs to.")
    if wave and since:
        raise InputError("BAD_VALUE", "Give either a wave or a time to start from, not both.")
    targets = [workspace.target(name) for name in dict.fromkeys(to)]
    lineages = {target.namespaces: _resolved(workspace.lineage(target.namespaces)) for target in targets}
    tables = list(loading_jobs(workspace, targets[0].namespaces))
    with open_ops(workspace) as database:
        loads, warnings = _loads(_runs(database, tables, wave, since), tables)
        if not loads:
            raise database.no_runs("the project's tables " + (f"since {since}" if since else "in that wave"))
        warnings += database.warnings(stored_models(tables))
        failed_steps: dict[tuple[str, str], list[str]] = {}
        for step in database.steps({load.run.id for _, load in loads if load.failed}):
            if step.errors:
                failed_steps.setdefault((step.run_id, step.pipeline), []).append(step.name)

    export_id, receipts = str(uuid.uuid4()), []
    for target in targets:
        events = _events(lineages[target.namespaces], loads, failed_steps)
        receipts.append(deliver(target, Delivery(events, export_id, runs=True), 2 * len(loads)))
    warnings += [warning for receipt in receipts for warning in receipt.warnings]
    return LoadRunExport(
        list(dict.fromkeys(load.run.wave for _, load in loads if load.run.wave)),
        len(loads),
        sum(load.failed for _, load in loads),
        ExportResult(export_id, 2 * len(loads), tuple(receipts), tuple(warnings)),
    )


def _resolved(lineage: Lineage) -> Lineage:
    for warning in lineage.all_warnings():
        if warning.code in codes.STOPS_EXPORT:
            raise InputError(warning.code, warning.message)
    return lineage


def _runs(
    database: OpsDatabase, tables: Sequence[TableRef], wave: str | LoadTask | None, since: datetime | None
) -> list[Run]:
    models = stored_models(tables)
    if since:
        runs = database.runs_finished_between(since)
    else:
        runs = database.runs_in_waves([resolve_wave(database, wave, tables) or database.latest_wave(models)])
    return [run for run in runs if run.model in models]


def _loads(
    runs: Sequence[Run], tables: Sequence[TableRef]
) -> tuple[list[tuple[TableRef, TableLoad]], list[LineageWarning]]:
    known = by_stored_name(tables)
    loads, unknown = [], {}
    for run in runs:
        for name, load in loads_of(run).items():
            if table := known.get((run.model, name)):
                loads.append((table, load))
                if load.file:
                    # A pipeline's run is one run of its job, however many tables it writes.
                    whole = [*load.pipelines, *_other_tables_rows(run, name)]
                    loads[-1] = table, TableLoad(run, whole)
                    break
            else:
                message = f"Hop loaded {name}, which {run.model} does not hold now. Its runs were not sent."
                unknown[message] = LineageWarning("LOAD_WITHOUT_JOB", message, table=name)
    # Marquez lets the last event to arrive decide a job's state.
    return sorted(loads, key=lambda pair: pair[1].finished_at), list(unknown.values())


def _other_tables_rows(run: Run, table: str) -> list[Pipeline]:
    """Only what they inserted: every table's row has the whole pipeline's errors and rows read."""
    return [one._replace(rows_read=None, errors=0) for one in run.pipelines if one.table != table]


def _events(
    lineage: Lineage, loads: Sequence[tuple[TableRef, TableLoad]], failed_steps: _FailedSteps
) -> Iterator[Json]:
    jobs = {table: job for job in lineage.jobs.values() for table in tables_loaded_by(job)}
    for table, load in tracked(loads, "Sending loads"):
        steps = (name for own in load.pipelines for name in failed_steps.get((load.run.id, own.name), ()))
        yield from load_events(jobs[table], load, tuple(sorted(steps)))
