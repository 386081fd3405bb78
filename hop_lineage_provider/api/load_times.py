"""Load times on a view, on an export and on the page."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from hop_lineage_provider.api.failed_loads import plan_after
from hop_lineage_provider.core.errors import HopLineageError, InputError, ServiceError
from hop_lineage_provider.core.files import write_atomically
from hop_lineage_provider.core.job import ExportedLoad, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.rerun import RerunPlan
from hop_lineage_provider.core.view import LoadState, LoadTime, View, ViewNode
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.writing import exported_load
from hop_lineage_provider.graph.views import critical_path
from hop_lineage_provider.ops.clock import parse_instant, plausible_ms
from hop_lineage_provider.ops.connect import LONG_WAIT, SHORT_WAIT, Timeouts
from hop_lineage_provider.ops.database import NoRunsError
from hop_lineage_provider.ops.history import read_history
from hop_lineage_provider.ops.location import NoOpsDatabaseError
from hop_lineage_provider.ops.overview import WaveOverview, read_overview
from hop_lineage_provider.ops.records import TableRef, stored_models
from hop_lineage_provider.ops.rule import SlowRule, Verdict
from hop_lineage_provider.ops.waves import LoadTask, resolve_wave
from hop_lineage_provider.render.wave import WAVE_FORMATS
from hop_lineage_provider.workspace.ops import loading_jobs, open_ops, timed_tables
from hop_lineage_provider.workspace.workspace import Workspace

_EXPORT_WAIT = Timeouts(SHORT_WAIT.connect, LONG_WAIT.query)


def with_load_times(
    workspace: Workspace, view: View, wave: str | None = None, *, limit_ms: int | None = None
) -> View:
    """The view with its load times, as of `wave` or now, and its critical path. Trouble is a warning.

    :param limit_ms: A fixed longest time for the seed's load, in place of the slow rule.
    """
    limits = dict.fromkeys(seed_jobs(view), limit_ms)
    verdicts: Mapping[NodeKey, Verdict] = {}
    warnings: list[LineageWarning] = []
    try:
        verdicts, warnings = _verdicts(
            workspace, (job for node in view.nodes for job in node.jobs), wave, SHORT_WAIT, limits
        )
    except NoOpsDatabaseError:
        pass
    except HopLineageError as error:
        warnings.append(_warning(error))
    nodes = tuple(replace(node, load=_load_time(node, verdicts, wave)) for node in view.nodes)
    view = replace(view, nodes=nodes, warnings=(*view.warnings, *warnings))
    return replace(view, critical_path=critical_path(view))


def seed_jobs(view: View) -> list[NodeKey]:
    return [job.key for node in view.nodes if node.key == view.seed for job in node.jobs]


def stamp_load_times(workspace: Workspace, lineage: Lineage) -> Lineage:
    """Each job with its table's latest successful load, for the `hop_ops` facet. Trouble is a warning."""
    try:
        verdicts, _ = _verdicts(workspace, lineage.jobs.values(), None, _EXPORT_WAIT)
    except NoOpsDatabaseError:
        return lineage
    except HopLineageError as error:
        return Lineage(lineage.jobs.values(), (*lineage.warnings, _warning(error)), lineage.datasets.values())
    stamps = {key: exported_load(verdict.load) for key, verdict in verdicts.items() if verdict.load}
    jobs = (replace(job, exported_load=stamps.get(key)) for key, job in lineage.jobs.items())
    return Lineage(jobs, lineage.warnings, lineage.datasets.values())


def recent_runs(
    workspace: Workspace, job: Job, wave: str | None = None, *, limit_ms: int | None = None
) -> dict[str, object]:
    """`{"load": its badge or None, "runs": its last 20 loads, oldest first}`."""
    verdict = _verdicts(workspace, [job], wave, SHORT_WAIT, {job.key: limit_ms})[0].get(job.key)
    if verdict is None:
        return {"load": None, "runs": []}
    runs = [
        load.to_json() | {"slow": verdict.slow and load is verdict.load} for load in verdict.history.loads
    ]
    return {"load": verdict.load_time.to_json(), "runs": runs}


def load_steps(workspace: Workspace, job: Job, wave: str | None = None) -> dict[str, object]:
    """`{"run": the table's latest load as of `wave`, or None, "steps": its transforms, longest first}`."""
    for table in timed_tables(workspace)(job)[:1]:
        with open_ops(workspace, SHORT_WAIT) as database:
            for load in read_history(database, [table], wave).loads(table)[-1:]:
                pipelines = {pipeline.name for pipeline in load.pipelines}
                steps = [step for step in database.steps([load.run.id]) if step.pipeline in pipelines]
                steps.sort(key=lambda step: (-(step.duration_ms or 0), step.pipeline, step.name))
                return {"run": load.to_json(), "steps": [step.to_json() for step in steps]}
    return {"run": None, "steps": []}


def _verdicts(
    workspace: Workspace,
    jobs: Iterable[Job],
    wave: str | None,
    timeouts: Timeouts,
    limits_ms: Mapping[NodeKey, int | None] | None = None,
) -> tuple[dict[NodeKey, Verdict], list[LineageWarning]]:
    tables_of = timed_tables(workspace)
    # All tables of one pipeline have its time.
    tables = {job.key: table for job in jobs for table in tables_of(job)[:1]}
    if not tables:
        return {}, []
    with open_ops(workspace, timeouts) as database:
        history = read_history(database, tables.values(), wave)
        waves = {run.wave for runs in history.runs.values() for run in runs}
        if wave and wave not in waves and not database.runs_in_waves([wave]):
            raise database.no_runs(f"wave {wave}")
        warnings = database.warnings(stored_models(tables.values()))
    given = (limits_ms or {}).items()
    rule = SlowRule(
        limits={str(tables[key]): ms / 1000 for key, ms in given if ms is not None and key in tables}
    )
    return {key: rule.judge(history.of(table)) for key, table in tables.items()}, warnings


def _load_time(node: ViewNode, verdicts: Mapping[NodeKey, Verdict], wave: str | None) -> LoadTime | None:
    """Of a table with several writers, the load that most needs attention."""
    times = filter(None, (_job_time(job, verdicts.get(job.key), wave) for job in node.jobs))
    return max(
        times, key=lambda one: (one.state is LoadState.FAILED, one.slow, one.last_ms or -1), default=None
    )


def _job_time(job: Job, verdict: Verdict | None, wave: str | None) -> LoadTime | None:
    measured = verdict.load_time if verdict else None
    # An event's stamp does not say which wave it is from.
    if not wave and (measured is None or measured.state is LoadState.NOT_MEASURED):
        return _exported_time(job.exported_load) or measured
    return measured


def _exported_time(stamp: ExportedLoad | None) -> LoadTime | None:
    if stamp is None or not plausible_ms(stamp.duration_ms):
        return None
    try:
        finished_at = parse_instant(stamp.last_success_at or "", "lastSuccessAt")
    except HopLineageError:
        finished_at = None
    return LoadTime(LoadState.MEASURED, stamp.duration_ms, origin="export", finished_at=finished_at)


def _warning(error: HopLineageError) -> LineageWarning:
    code = error.code if isinstance(error, NoRunsError) else "OPS_UNAVAILABLE"
    return LineageWarning(code, f"Load times could not be read. {error.message}")


_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".json": "json", ".txt": "text"}


def report_wave(
    workspace: Workspace, wave: str | LoadTask | None = None, *, timeouts: Timeouts = LONG_WAIT
) -> WaveOverview:
    """As `read_wave`, with what must run again if the wave failed."""
    found = read_wave(workspace, wave, timeouts)
    if found.success is not False or not workspace.has_project:
        return found
    try:
        return replace(found, rerun=plan_after(workspace, found))
    except InputError as error:
        # Another group's broken file must not hold back this one's report.
        unknown = LineageWarning(error.code, f"What to run again is not known. {error.message}")
        return replace(found, rerun=RerunPlan((), (), [unknown], found.execution_id))


def read_wave(
    workspace: Workspace, wave: str | LoadTask | None = None, timeouts: Timeouts = LONG_WAIT
) -> WaveOverview:
    """Of the wave with that id, the one that a task ran, or the latest of the project's models."""
    groups: dict[str | None, list[TableRef]] = {}
    for table, job in loading_jobs(workspace).items() if workspace.has_project else ():
        if job.identity and not job.identity.integration_mode:
            groups.setdefault(job.identity.resource_group, []).append(table)
    with open_ops(workspace, timeouts) as database:
        tables = [table for tables in groups.values() for table in tables]
        wave_id = resolve_wave(database, wave, None if database.has_executions else tables)
        outcome = wave.succeeded if isinstance(wave, LoadTask) else None
        return read_overview(database, wave_id, list(groups.values()), outcome)


def save_report(workspace: Workspace, wave: WaveOverview, place: str) -> list[str]:
    """`place` is a file, whose ending names the format, or a folder. Gives the files written."""
    path = workspace.path(place)
    stem = "wave-" + re.sub(r"[^\w.-]", "_", wave.execution_id)
    files = (
        [path] if path.suffix.lower() in _FORMATS else [path / f"{stem}{end}" for end in (".html", ".json")]
    )
    for file in files:
        try:
            write_atomically(file, WAVE_FORMATS[_FORMATS[file.suffix.lower()]](wave).encode(errors="replace"))
        except OSError as error:
            raise ServiceError("WRITE_FAILED", f"Cannot write {file}: {error.strerror or error}") from error
    return [str(file) for file in files]
