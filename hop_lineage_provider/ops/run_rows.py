"""Runs from the OPS tables' rows, and warnings about the times in them that cannot be right."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import itemgetter
from typing import Any

from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.ops.clock import (
    CLOCK_DRIFT,
    LONGEST_LOAD,
    ZONE_REACH,
    OpsClock,
    is_plausible,
    plausible_ms,
)
from hop_lineage_provider.ops.queries import RUN_COLUMNS
from hop_lineage_provider.ops.records import ModelRef, Pipeline, Run

_FINISH = RUN_COLUMNS.index("finished_at")
# A pipeline may seem to start after its run has ended: by a clock change, or in another zone's session.
_SLACK = -timedelta(days=1)
_SCD2 = "bv-scd2-"
_CHECK_THE_CLOCK = "Check the clock of Hop's machine, and ops_timezone."
# Each kind of trouble has its code, and what was done about it.
_IGNORED = "CLOCK_AHEAD", f"Such runs never count as the latest. {_CHECK_THE_CLOCK}"
_AHEAD = "CLOCK_AHEAD", f"So which load is the latest is uncertain. {_CHECK_THE_CLOCK}"
_NO_FINISH = "BAD_LOAD_TIME", f"Such runs are left out. {_CHECK_THE_CLOCK}"
_BAD_TIME = "BAD_LOAD_TIME", "Such times count as unknown."
_BACKWARDS = "CLOCK_CHANGED", "Its wave's times may be wrong. If the clocks went back, set ops_timezone."


class RunReader:
    """It remembers the trouble in all that it has read."""

    def __init__(self, clock: OpsClock) -> None:
        self._clock = clock
        self.now = datetime.now(UTC)
        self._future = self.now + CLOCK_DRIFT
        self._trouble: dict[tuple[str, str], dict[tuple[ModelRef, str | None], str]] = {}

    def runs(self, run_rows: Iterable[Sequence[Any]], pipeline_rows: Iterable[Sequence[Any]]) -> list[Run]:
        """Oldest first. The rows are those of a statement for runs, and of `Queries.pipelines`."""
        runs = {row[0]: self._run(row) for row in run_rows if is_plausible(row[_FINISH])}
        self._add_pipelines(runs, pipeline_rows)
        if self._clock.zone is not UTC:
            self._place_repeated_hour(runs.values())
        for run in runs.values():
            run.pipelines.sort(key=itemgetter(0))
        return sorted(runs.values(), key=lambda run: run.order)

    def note_finish(self, model: ModelRef, wave: str | None, stored: Any, *, alone: bool) -> bool:
        """Whether that finish must be kept out of "the latest". `alone`: no run has a more credible one."""
        if not is_plausible(stored):
            self._note(_NO_FINISH, model, wave, f"has {stored} as its finish")
            return True
        finished_at = self._clock.to_utc(stored)
        ignored = finished_at > self.now + ZONE_REACH and not alone
        if finished_at > self._future:
            what = f"is stamped {finished_at:%Y-%m-%d %H:%M} UTC, which is in the future"
            self._note(_IGNORED if ignored else _AHEAD, model, wave, what)
        return ignored

    def warnings(self, models: Collection[ModelRef] | None) -> list[LineageWarning]:
        """One for each kind of trouble."""
        found = []
        for (code, outcome), cases in self._trouble.items():
            if own := [text for (model, _), text in cases.items() if models is None or model in models]:
                found.append(LineageWarning(code, f"{some_of(own, 1)}. {outcome}"))
        return found

    def _note(self, kind: tuple[str, str], model: ModelRef, wave: str | None, what: str) -> None:
        text = f"A run of {model}{f' in wave {wave}' if wave else ''} {what}"
        self._trouble.setdefault(kind, {}).setdefault((model, wave), text)

    def _run(self, row: Sequence[Any]) -> Run:
        run_id, layer, name, wave, workflow, started, finished, success, errors = row
        model, to_utc = model_of(layer, name), self._clock.to_utc
        has_start = is_plausible(started)
        started_at = to_utc(started if has_start else finished)
        finished_at = to_utc(finished, started_at)
        if started and not (has_start and abs(finished_at - started_at) <= LONGEST_LOAD):
            self._note(_BAD_TIME, model, wave, f"has {started} as its start")
            started_at = finished_at
        elif finished_at < started_at:
            self._note(_BACKWARDS, model, wave, "ends before it starts")
            started_at = finished_at
        ahead = finished_at > self._future
        return Run(run_id, model, wave or None, workflow, started_at, finished_at, success, errors, [], ahead)

    def _add_pipelines(self, runs: Mapping[str, Run], rows: Iterable[Sequence[Any]]) -> None:
        to_utc = self._clock.to_utc
        for (
            run_id,
            name,
            kind,
            table,
            source,
            read,
            compared,
            inserted,
            errors,
            stored,
            own_ms,
            step_ms,
        ) in rows:
            if (run := runs.get(run_id)) is None:
                continue
            if name.startswith(_SCD2) and name == f"{_SCD2}{table}":
                # Outside a batch, Hop takes the element's name from the pipeline's: `<table>-<leg>`.
                table = table.partition("-")[0]
            started = to_utc(stored, run.started_at) if is_plausible(stored) else None
            if stored and not (started and _SLACK <= run.finished_at - started <= LONGEST_LOAD):
                self._note(_BAD_TIME, run.model, run.wave, f"has {stored} as the start of {table}")
                started = None
            duration = plausible_ms(stored_ms := own_ms or step_ms)
            if stored_ms and duration is None:
                self._note(_BAD_TIME, run.model, run.wave, f"has {stored_ms} ms as the duration of {table}")
            rough = own_ms is None and duration is not None
            row = name, kind, table, source, read, compared, inserted, errors, started, duration, rough
            run.pipelines.append(Pipeline._make(row))

    def _place_repeated_hour(self, runs: Iterable[Run]) -> None:
        """Moves runs to the second pass of the hour that repeats, where that makes their wave shortest."""
        waves: dict[str, list[Run]] = {}
        for run in runs:
            waves.setdefault(run.wave or run.id, []).append(run)
        later = self._clock.second_pass
        for wave in waves.values():
            # One that ends at an earlier time of day than it starts is known to span the change.
            movable = [
                run for run in wave if run.started_at != later(run.started_at) <= later(run.finished_at)
            ]
            movable.sort(key=lambda run: run.started_at)
            spans = {run: (run.started_at, run.finished_at) for run in wave}
            lengths = [_length(spans.values())]
            for run in movable:
                spans[run] = later(run.started_at), later(run.finished_at)
                lengths.append(_length(spans.values()))
            for run in movable[: lengths.index(min(lengths))]:
                run.started_at, run.finished_at = spans[run]
                run.pipelines = [
                    one._replace(started_at=one.started_at and later(one.started_at)) for one in run.pipelines
                ]


@lru_cache(maxsize=2**16)
def model_of(layer: str | None, name: str | None) -> ModelRef:
    return ModelRef((layer or "").strip().upper(), name or "")


def _length(spans: Collection[tuple[datetime, datetime]]) -> timedelta:
    return max(end for _, end in spans) - min(start for start, _ in spans)
