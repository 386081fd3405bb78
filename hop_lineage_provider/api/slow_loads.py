"""Finds slow loads, with their cause and impact, and tells people once."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.api.load_scope import LoadScope, project_scope
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.index import index_of
from hop_lineage_provider.ops.alert_ledger import AlertLedger
from hop_lineage_provider.ops.records import tables_loaded_by
from hop_lineage_provider.ops.rule import SlowRule
from hop_lineage_provider.ops.slow_check import SlowCheck, check_loads
from hop_lineage_provider.ops.slow_load import SlowLoad, explain
from hop_lineage_provider.ops.waves import LoadTask, resolve_wave
from hop_lineage_provider.render.alert import Alert
from hop_lineage_provider.workspace.ops import open_ops
from hop_lineage_provider.workspace.sources import whole_lineage
from hop_lineage_provider.workspace.workspace import Workspace

log = logging.getLogger(__name__)


class SlowLoads(NamedTuple):
    check: SlowCheck
    loads: Sequence[SlowLoad]


def find_slow_loads(
    workspace: Workspace,
    rule: SlowRule | None = None,
    scope: LoadScope | None = None,
    wave: str | LoadTask | None = None,
) -> SlowLoads:
    """Judges each table's latest load, or its load in one wave. Default scope: the workspace's models."""
    scope = scope or project_scope(workspace)
    with open_ops(workspace) as database:
        wave_id = resolve_wave(database, wave, scope.tables)
        check = check_loads(
            database, rule or SlowRule(), scope.tables, wave_id, whole_models=scope.whole_models
        )
        loads = explain(database, check)
    warnings = [*scope.warnings, *check.warnings]
    if loads and workspace.has_project:
        try:
            loads = _with_marts(workspace, loads)
        except InputError as error:
            warnings.append(
                LineageWarning("MARTS_UNKNOWN", f"What is downstream is not known. {error.message}")
            )
    return SlowLoads(replace(check, warnings=warnings), loads)


def _with_marts(workspace: Workspace, loads: Sequence[SlowLoad]) -> list[SlowLoad]:
    lineage = whole_lineage(workspace)
    index = index_of(lineage)
    tables = {key: own for key, job in lineage.jobs.items() if (own := tables_loaded_by(job))}
    jobs = {table._replace(physical_name=None): key for key, own in tables.items() for table in own}

    def marts(load: SlowLoad) -> list[str] | None:
        starts = [jobs[table] for table in load.table_refs if table in jobs]
        reached = index.downstream_of(starts)
        names = {table.name for key in reached for table in tables.get(key, ()) if table.layer == Layer.DM}
        if load.layer == Layer.PIPELINE and not names:
            # Pipelines have no layer of marts: what nothing reads is what people use.
            names = {key.name for key in reached if key.kind != "job" and not index.after(key)}
            names -= {table.name for start in starts for table in tables[start]}
        return sorted(names) if starts else None

    return [replace(load, marts=marts(load)) for load in loads]


def deliver_alerts(
    ledger: AlertLedger, environment: str, channels: Mapping[str, Callable[[Alert], object]]
) -> dict[str, Exception]:
    """Sends each channel one message with all that it has not had yet. Gives the failures by channel."""
    failures = {}
    for name, send in channels.items():
        if loads := ledger.undelivered(name):
            try:
                send(Alert(environment, loads))
            except Exception as error:  # A notifier may raise anything, and the others must still be tried.
                failures[name] = error
            else:
                ledger.mark_delivered(loads, name)
                log.info("Sent the alert through %s.", name)
    ledger.settle(channels)
    return failures
