"""Which wave a task ran."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.records import ModelRef, Run, TableRef, stored_models

# Hop's clock and Airflow's differ a little, and a run's times are cut to whole seconds.
_CLOCK_TOLERANCE = timedelta(seconds=5)


@dataclass(frozen=True, kw_only=True)
class LoadTask:
    """What is known of the task that ran Hop.

    :param offered_ids: The wave ids that it may have passed to Hop, latest try first.
    :param workflow: Only waves of the Hop workflow with this name count.
    """

    name: str
    started_at: datetime
    finished_at: datetime
    succeeded: bool | None = None
    offered_ids: Sequence[str] = ()
    workflow: str | None = None


class AmbiguousWaveError(InputError):
    def __init__(self, task: LoadTask, candidates: dict[str, list[Run]]) -> None:
        listing = "".join(
            f"\n  {wave} (workflow {runs[0].workflow}, "
            f"{runs[0].started_at:%Y-%m-%d %H:%M:%S} to {runs[-1].finished_at:%H:%M:%S} UTC)"
            for wave, runs in candidates.items()
        )
        advice = "Name the workflow or the wave, or pass Hop the id from the hop_wave_id macro."
        super().__init__("AMBIGUOUS_WAVE", f"Several waves ran during task {task.name}. {advice}{listing}")
        self.candidates = tuple(candidates)


def resolve_wave(
    database: OpsDatabase, wave: str | LoadTask | None, tables: Sequence[TableRef] | None
) -> str | None:
    if isinstance(wave, LoadTask):
        return wave_of_task(database, wave, stored_models(tables) if tables else None)
    return wave


def wave_of_task(database: OpsDatabase, task: LoadTask, models: Collection[ModelRef] | None = None) -> str:
    """The wave with the id that the task offered or, as Hop may overwrite it, the one that ran meanwhile."""
    stored = {run.wave for run in database.runs_in_waves(task.offered_ids)} if task.offered_ids else set()
    if kept := next((wave for wave in task.offered_ids if wave in stored), None):
        return kept

    start, end = task.started_at - _CLOCK_TOLERANCE, task.finished_at + _CLOCK_TOLERANCE
    during: dict[str, list[Run]] = {}
    for run in database.runs_finished_between(start, end):
        if run.wave and task.workflow in (None, run.workflow) and (models is None or run.model in models):
            during.setdefault(run.wave, []).append(run)
    # A wave that was running before the task began, or that went on after it, is somebody else's.
    whole: dict[str, list[Run]] = {}
    for run in database.runs_in_waves(during) if during else ():
        whole.setdefault(run.wave or "", []).append(run)
    inside = _within(whole, start, end)
    candidates = _within(inside, task.started_at.replace(microsecond=0), task.finished_at) or inside
    if len(candidates) > 1:
        raise AmbiguousWaveError(task, candidates)
    if not candidates:
        workflow = f" of workflow {task.workflow}" if task.workflow else ""
        window = f"{task.started_at:%Y-%m-%d %H:%M:%S} to {task.finished_at:%Y-%m-%d %H:%M:%S} UTC"
        hint = "If Hop did load, check ops_timezone and the clocks"
        raise database.no_runs(f"a wave{workflow} within task {task.name} ({window}). {hint}")
    return next(iter(candidates))


def _within(waves: dict[str, list[Run]], start: datetime, end: datetime) -> dict[str, list[Run]]:
    return {
        wave: runs
        for wave, runs in waves.items()
        if all(start <= run.started_at and run.finished_at <= end for run in runs)
    }
