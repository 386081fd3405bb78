"""Hop's executions as OPS rows in memory, so that one rule, report and sensor serve both sources.

A workflow's run is a wave. Each job's runs in it are one `load_run`, with a pipeline row for each table.
"""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import unquote

import sqlalchemy as sa

from hop_lineage_provider.core.job import Job, RunBy
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.ops.clock import OpsClock
from hop_lineage_provider.ops.connect import LONG_WAIT, Timeouts
from hop_lineage_provider.ops.database import OpsDatabase, open_database
from hop_lineage_provider.ops.execution_records import Execution, Records
from hop_lineage_provider.ops.location import ExecutionLocation, OpsLocation
from hop_lineage_provider.ops.queries import WINDOW
from hop_lineage_provider.ops.records import WORKFLOW, ModelRef, Pipeline, Run, Step, total
from hop_lineage_provider.ops.snapshot import ops_copy

#: The newest runs are read: this many, or `RUNS_PER_FILE` for each of the project's files if that is more.
RUNS_READ = 2000
RUNS_PER_FILE = 40


@contextmanager
def open_loads(
    location: OpsLocation | ExecutionLocation, timeouts: Timeouts = LONG_WAIT
) -> Iterator[OpsDatabase]:
    """The OPS database, or the execution information in its form."""
    if isinstance(location, OpsLocation):
        with open_database(location, timeouts) as database:
            yield database
        return
    limit = max(RUNS_READ, RUNS_PER_FILE * max(len(location.files), len(location.jobs)))
    loads = _Loads(location, location.store.read(limit, timeouts))
    with closing(ops_copy(loads.runs, loads.steps, executions=True)) as copy:
        engine = sa.create_engine("sqlite://", creator=lambda: copy, poolclass=sa.StaticPool)
        with engine.connect() as connection:
            yield _ExecutionDatabase(connection, str(location.store), loads)
        engine.dispose()


class _ExecutionDatabase(OpsDatabase):
    title = "The execution information"
    has_executions = True

    def __init__(self, connection: sa.Connection, where: str, loads: "_Loads") -> None:
        super().__init__(connection, OpsLocation(connection.engine.url), OpsClock())
        self.where = where
        self._loads = loads
        self._asked_for_older = False

    def warnings(self, models: Collection[ModelRef] | None = None) -> list[LineageWarning]:
        return [*super().warnings(models), *self._loads.warnings(models, self._asked_for_older)]

    def runs_in_waves(self, waves: Collection[str]) -> list[Run]:
        runs = super().runs_in_waves(waves)
        self._note_start(min((run.started_at for run in runs), default=None))
        return runs

    def runs_finished_between(self, start: datetime, end: datetime | None = None) -> list[Run]:
        self._note_start(start)
        return super().runs_finished_between(start, end)

    def _note_start(self, start: datetime | None) -> None:
        if start and self._loads.read_since:
            self._asked_for_older |= start < self._loads.read_since


@dataclass
class _Calls:
    """A job's runs in one wave: a workflow may call it in a loop."""

    job: Job
    top: Execution
    executions: list[Execution] = field(default_factory=list)


class _Loads:
    def __init__(self, location: ExecutionLocation, records: Records) -> None:
        self._records = records
        self._jobs: dict[tuple[str, str | None], list[Job]] = {}
        for job in location.jobs:
            action = job.origin.name if job.origin.kind == "WORKFLOW_ACTION" else None
            self._jobs.setdefault((_own_file(job), action), []).append(job)
        self._files = {name.lstrip("/"): name for name in (*location.files, *(key[0] for key in self._jobs))}
        self._models = [ModelRef(Layer.PIPELINE.value, job.key.name) for job in location.jobs]
        #: By code and wave, what could not be made a load.
        self._left_out: dict[tuple[str, str], dict[str, None]] = {}
        self.steps: list[Step] = []

        calls: dict[tuple[str, str], _Calls] = {}
        waves: dict[str, Execution] = {}
        for one in sorted(records.executions.values(), key=lambda one: (one.started, one.id)):
            if one.kind == "Transform":
                continue
            top, callers = self._callers(one)
            if one is top and one.kind == "Workflow" and self._file(one):
                waves[one.id] = one
            if found := self._job(one, top, callers):
                calls.setdefault((top.id, found.key.name), _Calls(found, top)).executions.append(one)
        self.runs = [
            *(_run(ModelRef(WORKFLOW, self._file(top) or ""), top, [top]) for top in waves.values()),
            *map(self._load, calls.values()),
        ]
        oldest = min((one.last_seen for one in records.runs), default=0)
        self.read_since = _instant(oldest) if records.cut else None

    def warnings(self, models: Collection[ModelRef] | None, asked_for_older: bool) -> list[LineageWarning]:
        by_model: dict[ModelRef, list[Run]] = {}
        for run in sorted(self.runs, key=lambda run: run.started_at):
            by_model.setdefault(run.model, []).append(run)
        asked = [model for model in self._models if models is None or model in models]
        newest = [runs[-1] for model, runs in by_model.items() if model.layer == WORKFLOW]
        newest += [by_model[model][-1] for model in asked if model in by_model]
        waves = {"", *(run.wave for run in newest)}
        found = []
        if damaged := self._records.damaged:
            message = f"{some_of(sorted(damaged), 3)}. Such records are left out, so a load may be missing."
            found.append(LineageWarning("BAD_EXECUTION_RECORD", message))
        if unfinished := [run for run in newest if run.success is None]:
            listed = some_of([f"{run.model} (last seen {_shown(run.finished_at)})" for run in unfinished], 3)
            message = f"No end is on record for {listed}. It is still running, or Hop was killed."
            found.append(LineageWarning("RUN_UNFINISHED", message))
        if models is not None:
            explained = {run.wave for run in newest if run.success is False and run.pipelines}
            found += [
                LineageWarning("RUN_FAILED", f"The last run of {run.model} failed, at none of these loads.")
                for run in newest
                if run.success is False and run.wave not in explained
            ]
        for code, text in _LEFT_OUT.items():
            if names := [name for wave in waves for name in self._left_out.get((code, wave or ""), ())]:
                found.append(LineageWarning(code, text.format(some_of(sorted(set(names))))))
        short = [str(model) for model in asked if len(by_model.get(model, ())) < WINDOW]
        if self.read_since and (short or asked_for_older):
            few = f" They hold fewer than {WINDOW} loads of {some_of(short)}." if short else ""
            message = f"Only the runs since {_shown(self.read_since)} were read.{few}"
            found.append(LineageWarning("HISTORY_CUT", message))
        if self._records.unordered:
            message = "The records' file times are not those of their runs, so all had to be read."
            found.append(LineageWarning("EXECUTIONS_UNORDERED", message))
        return found

    def _file(self, one: Execution) -> str | None:
        """The project's file that is the longest end of the path on Hop's machine."""
        path = unquote(one.file) if "://" in one.file else one.file
        parts = posixpath.normpath(path.replace("\\", "/")).split("/")
        ends = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((self._files[end] for end in ends if end in self._files), None)

    def _callers(self, one: Execution) -> tuple[Execution, list[RunBy]]:
        """The topmost run on record, and the actions or transforms on the way to it, nearest first."""
        callers, seen = [], {one.id}
        while (parent := self._records.executions.get(one.parent_id or "")) and parent.id not in seen:
            if one.kind in ("Action", "Transform"):
                callers.append(RunBy(self._file(parent) or "", one.name))
            seen.add(parent.id)
            one = parent
        return one, callers

    def _job(self, one: Execution, top: Execution, callers: Sequence[RunBy]) -> Job | None:
        """Hop records no parameters, so a file's several jobs are told apart by what called them."""
        if one.kind == "Action":
            file, jobs = one.name, self._jobs.get(callers[0], []) if callers else []
        elif found := self._file(one):
            file, jobs = found, self._jobs.get((found, None), [])
        else:
            if one.file and one.kind == "Pipeline":
                self._left_out.setdefault(("LOAD_WITHOUT_JOB", top.id), {})[one.name] = None
            return None
        for caller in callers:
            if len(jobs) > 1:
                jobs = [job for job in jobs if caller in job.run_by] or jobs
        if len(jobs) > 1:
            self._left_out.setdefault(("AMBIGUOUS_RUN", top.id), {})[file] = None
            self._left_out.setdefault(("AMBIGUOUS_RUN", ""), {})[file] = None
        elif jobs and one.kind == "Pipeline":
            # Under no wave are the files whose newest run could not be placed.
            self._left_out.get(("AMBIGUOUS_RUN", ""), {}).pop(file, None)
        return jobs[0] if len(jobs) == 1 else None

    def _load(self, calls: _Calls) -> Run:
        job = calls.job
        run = _run(ModelRef(Layer.PIPELINE.value, job.key.name), calls.top, calls.executions)
        if run.success is None:
            return run
        readers = {edge.transforms[0] for edge in job.column_edges if edge.transforms}
        writers: dict[str, set[str]] = {output.key.name: set() for output in job.outputs}
        for edge in job.column_edges:
            writers.setdefault(edge.target_dataset.name, set()).update(edge.transforms[-1:])
        all_writers = {name for names in writers.values() for name in names}
        for one in calls.executions:
            rows_read = _rows_read(one, readers, all_writers)
            for table, own in writers.items():
                number = len(run.pipelines)
                name = f"{one.name} ({number + 1})" if number else one.name
                counts = (one.transforms[step] for step in own if step in one.transforms)
                # A text file's header counts as output.
                inserted = total(min(step.output, step.received) for step in counts)
                figures = rows_read, None, inserted, _errors(one), _instant(one.started)
                duration = one.last_seen - one.started or 1
                run.pipelines.append(Pipeline(name, one.kind, table, _own_file(job), *figures, duration))
                self.steps += (
                    Step(run.id, name, step, None, n.input, n.output, n.errors, n.duration_ms or None)
                    for step, n in one.transforms.items()
                )
        return run


_LEFT_OUT = {
    "LOAD_WITHOUT_JOB": "Hop ran {}, which the project does not hold now. Those runs are left out.",
    "AMBIGUOUS_RUN": "{} is several jobs, and no record says which of them ran. Those runs are left out.",
}


def _run(model: ModelRef, top: Execution, executions: Sequence[Execution]) -> Run:
    outcomes = {one.success for one in executions}
    return Run(
        executions[0].id,
        model,
        top.id,
        top.name if top.kind == "Workflow" else None,
        _instant(executions[0].started),
        _instant(max(one.last_seen for one in executions)),
        False if False in outcomes else None if None in outcomes else True,
        sum(map(_errors, executions)),
    )


def _rows_read(one: Execution, readers: Collection[str], writers: Collection[str]) -> int | None:
    """Without files' headers. Rows read only to be looked up must not hide that the main input was empty."""
    steps = one.transforms
    reached = [steps[name].received for name in writers if name in steps]
    if reached and not any(reached) and any(name in steps and not steps[name].passed_on for name in readers):
        return 0
    return total(min(step.input, step.passed_on) for name, step in steps.items() if name not in writers)


def _errors(one: Execution) -> int:
    return max(sum(step.errors for step in one.transforms.values()), 1) if one.success is False else 0


def _own_file(job: Job) -> str:
    return (job.origin.file or "").removeprefix("${PROJECT_HOME}/")


def _instant(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def _shown(instant: datetime) -> str:
    return f"{instant:%Y-%m-%d %H:%M:%S} UTC"
