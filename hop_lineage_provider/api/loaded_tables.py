"""Which tables a wave really loaded, by the load times on record."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.history import loads_of, read_history
from hop_lineage_provider.ops.location import NoOpsDatabaseError
from hop_lineage_provider.ops.records import (
    Run,
    TableLoad,
    TableRef,
    by_stored_name,
    stored_models,
    tables_loaded_by,
    total,
)
from hop_lineage_provider.ops.waves import LoadTask, resolve_wave
from hop_lineage_provider.workspace.ops import loading_jobs, open_ops, reads_executions
from hop_lineage_provider.workspace.workspace import Workspace


@dataclass(frozen=True)
class LoadedTables:
    #: The jobs whose loads would be on record. Of the others, nothing is known.
    recorded: frozenset[NodeKey] = frozenset()
    #: For each table that loaded without errors: its wave, run, finish and row counts.
    loads: Mapping[NodeKey, dict[str, Any]] = field(default_factory=dict)


def loaded_tables(
    workspace: Workspace,
    lineage: Lineage,
    jobs: Sequence[Job],
    wave: str | LoadTask | None = None,
    since: datetime | None = None,
) -> LoadedTables:
    """What these jobs loaded in the wave. Without one: since that time or, if nothing did, in the latest."""
    by_hand = reads_executions(workspace)
    jobs = [job for job in jobs if (job.layer is Layer.PIPELINE) == by_hand]
    tables = {table: job for job in jobs for table in tables_loaded_by(job)}
    if not tables:
        return LoadedTables()
    try:
        with open_ops(workspace) as database:
            runs = _runs(database, list(loading_jobs(workspace)), wave, since)
            if runs is None:
                return LoadedTables()
            loads = _last_loads(runs, list(tables))
            unmeasured = {table: job for table, job in tables.items() if table not in loads}
            loads |= dict(_loads_without_a_row(database, runs, unmeasured, lineage))
    except NoOpsDatabaseError:
        return LoadedTables()
    by_dataset: dict[NodeKey, list[TableLoad]] = {}
    for table, load in loads.items():
        for output in tables[table].outputs:
            if not by_hand or output.key.name == table.name:
                by_dataset.setdefault(output.key, []).append(load)
    return LoadedTables(
        frozenset(job.key for job in jobs),
        {key: _facts(own) for key, own in by_dataset.items() if not any(load.failed for load in own)},
    )


def _runs(
    database: OpsDatabase, tables: Sequence[TableRef], wave: str | LoadTask | None, since: datetime | None
) -> list[Run] | None:
    """None if no load of the project has ever been recorded."""
    models = stored_models(tables)
    if wave is None and since:
        recent = [run for run in database.runs_finished_between(since) if run.model in models]
        if recent := [run for run in recent if not run.in_future]:
            return recent
    try:
        chosen = resolve_wave(database, wave, tables) or database.latest_wave(models)
    except ServiceError as error:
        if wave is None and error.code == "OPS_NO_RUNS":
            return None
        raise
    if not (runs := database.runs_in_waves([chosen])):
        raise database.no_runs(f"the wave {chosen}")
    return runs


def _last_loads(runs: Sequence[Run], tables: Sequence[TableRef]) -> dict[TableRef, TableLoad]:
    known = by_stored_name(tables)
    return {
        table: load
        for run in sorted(runs, key=lambda run: run.order)
        for name, load in loads_of(run).items()
        if (table := known.get((run.model, name)))
    }


def _loads_without_a_row(
    database: OpsDatabase, runs: Sequence[Run], tables: Mapping[TableRef, Job], lineage: Lineage
) -> Iterator[tuple[TableRef, TableLoad]]:
    """OPS loses a pipeline's row now and then, and has none for some tables. Their batch proves the load."""
    good = {run.id: run for run in runs if run.success and run.model.layer != Layer.PIPELINE}
    of_model = {run.model: run for run in good.values()}
    tables = {table: job for table, job in tables.items() if table.model_ref in of_model}
    if not tables:
        return
    history = read_history(database, list(tables), max(good.values(), key=lambda run: run.order).wave)
    for table, job in tables.items():
        if not history.loads(table) and is_never_measured(job, lineage):
            yield table, TableLoad(of_model[table.model_ref], [])
        elif batches := [good[run.id] for run in history.of(table).missed_runs if run.id in good]:
            yield table, TableLoad(batches[-1], [])


def is_never_measured(job: Job, lineage: Lineage) -> bool:
    """A fact's pipeline fills its junk dimension, and a key with several sources loads before the batches."""
    kind = ((job.identity and job.identity.table_type) or "").upper()
    sources = [one for one in job.inputs if lineage.layer_of(one.key) is not Layer.DV]
    return kind == "JUNK_DIMENSION" or (kind.startswith(("HUB", "LINK", "REFERENCE")) and len(sources) > 1)


def _facts(loads: Sequence[TableLoad]) -> dict[str, Any]:
    last = max(loads, key=lambda load: load.run.order)
    return {
        "wave": last.run.wave,
        "loadRunId": last.run.id,
        "finishedAt": (last.finished_at if last.pipelines else last.run.finished_at).isoformat(),
        "rowsRead": total(load.rows_read for load in loads),
        "rowsInserted": total(load.rows_inserted for load in loads),
    }
