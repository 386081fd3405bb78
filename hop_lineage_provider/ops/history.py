"""Each table's recent loads, read in at most six queries however many models there are."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from hop_lineage_provider.core.collecting import seldom_collecting
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.view import LoadState
from hop_lineage_provider.ops.database import OpsDatabase
from hop_lineage_provider.ops.queries import WINDOW
from hop_lineage_provider.ops.records import (
    ModelRef,
    Run,
    TableLoad,
    TableRef,
    by_stored_name,
    stored_models,
)


@dataclass(frozen=True, slots=True)
class TableHistory:
    table: TableRef
    #: The last WINDOW, oldest first.
    loads: Sequence[TableLoad]
    state: LoadState
    #: Later runs of its batch, which have no row for it.
    missed_runs: Sequence[Run] = ()
    #: Where its last load is stamped in the future: the history if that is in truth an old one.
    until_now: "TableHistory | None" = None


class History:
    """What OPS knew at the end of `wave`, or knows now."""

    def __init__(self, runs: Iterable[Run], wave: str | None = None) -> None:
        self.wave = wave
        self.overtaken_waves: set[str] = set()
        self.runs: dict[ModelRef, list[Run]] = {}
        self._loads: dict[ModelRef, dict[str, list[TableLoad]]] = {}
        self._ids: set[str] = set()
        self._missed: dict[Run, list[Run]] = {}
        self.add(runs)

    def add(self, runs: Iterable[Run]) -> None:
        self._missed.clear()
        self._until_now: History | None = None
        changed = set()
        for run in runs:
            if run.id not in self._ids:
                self._ids.add(run.id)
                self.runs.setdefault(run.model, []).append(run)
                changed.add(run.model)
        for model in changed:
            self.runs[model].sort(key=lambda run: run.order)
            self._loads[model] = _loads_by_table(self.runs[model])

    def tables(self) -> list[TableRef]:
        """Every table with a row, by its stored name."""
        return [TableRef(*model, name) for model in self.runs for name in sorted(self._loads[model])]

    def loads(self, table: TableRef) -> list[TableLoad]:
        for name in table.stored_names:
            found = [
                loads for model in table.stored_models if (loads := self._loads.get(model, {}).get(name))
            ]
            if found:
                loads = (
                    found[0] if len(found) == 1 else sorted(_joined(found), key=lambda load: load.run.order)
                )
                return self._up_to_wave(loads)[-WINDOW:]
        return []

    def of(self, table: TableRef) -> TableHistory:
        loads = self.loads(table)
        if not loads:
            return TableHistory(table, (), LoadState.NOT_MEASURED)
        last = loads[-1]
        asked_for = self.wave is not None and last.run.wave == self.wave
        missed = [] if asked_for else self._missed_runs(last.run)
        overtaken = not asked_for and (self.wave is not None or last.run.wave in self.overtaken_waves)
        if last.failed:
            state = LoadState.FAILED
        elif not any(load.duration_ms and not load.failed for load in reversed(loads)):
            state = LoadState.NOT_MEASURED
        elif missed or overtaken or last.duration_ms is None:
            state = LoadState.NOT_IN_LAST_WAVE
        else:
            state = LoadState.MEASURED
        in_doubt = last.run.in_future and self.wave is None
        return TableHistory(table, loads, state, missed, self.until_now().of(table) if in_doubt else None)

    def until_now(self) -> "History":
        """Without the runs that are stamped in the future."""
        if self._until_now is None:
            runs = [run for runs in self.runs.values() for run in runs]
            past = [run for run in runs if not run.in_future]
            if len(past) == len(runs):
                return self
            self._until_now = History(past, self.wave)
        return self._until_now

    def with_strays(self, tables: Sequence[TableRef]) -> list[TableRef]:
        """Adds what these tables' models last loaded under other names: Hop may run another version."""
        claimed = by_stored_name(tables)
        strays = []
        for model in dict.fromkeys(table.model_ref for table in tables):
            for name, loads in self._loads.get(model, {}).items():
                last = loads[-1].run
                current = last.wave == self.runs[model][-1].wave and not self._missed_runs(last)
                if current and (model, name) not in claimed:
                    strays.append(TableRef(*model, name))
        return [*tables, *strays]

    def _up_to_wave(self, loads: list[TableLoad]) -> list[TableLoad]:
        """Another wave may have loaded the table again before the wanted one ended."""
        if self.wave is not None:
            for index in range(len(loads), 0, -1):
                if loads[index - 1].run.wave == self.wave:
                    return loads[:index]
        return loads

    def _missed_runs(self, last: Run) -> list[Run]:
        if last in self._missed:
            return self._missed[last]
        later = []
        for run in reversed(self.runs[last.model]):
            if run is last:
                break
            later.append(run)
        if later and last.model.layer == Layer.DV:
            # A DV model has a batch for each phase, which only the tables in it tell apart.
            batch = last.tables
            later = [run for run in later if not batch.isdisjoint(run.tables)]
        return self._missed.setdefault(last, later[::-1])


@seldom_collecting()
def read_history(
    database: OpsDatabase, tables: Collection[TableRef] | None = None, wave: str | None = None
) -> History:
    """The history of `tables`, or of all that were loaded lately."""
    models = None if tables is None else {model.name for model in stored_models(tables)}
    runs, cut = database.recent_runs(models, wave)
    history = History(runs, wave)
    wanted = history.tables() if tables is None else tables

    # A table that is loaded less often than the rest of its model has its history further back.
    loads = {table: history.loads(table) for table in wanted}
    short = {
        name
        for table in wanted
        if len(loads[table]) < WINDOW and not cut.isdisjoint(table.stored_models)
        for name in table.stored_names
    }
    if short:
        older = database.runs_that_loaded(short, wave)
        history.add(run for run in older if run.model in cut and not short.isdisjoint(run.tables))
        loads = {table: history.loads(table) for table in wanted}

    last_waves = {last for own in loads.values() if own and (last := own[-1].run.wave)}
    if last_waves and wave is None:
        history.overtaken_waves = database.overtaken_waves(last_waves)
    return history


def loads_of(run: Run) -> dict[str, TableLoad]:
    return {name: load for name, (load,) in _loads_by_table([run]).items()}


def _loads_by_table(runs: Iterable[Run]) -> dict[str, list[TableLoad]]:
    found: dict[str, list[TableLoad]] = {}
    for run in runs:
        for pipeline in run.pipelines:
            if not (table := pipeline.table):
                continue
            if (loads := found.get(table)) is None:
                found[table] = [TableLoad(run, [pipeline])]
            elif loads[-1].run is run:
                loads[-1].pipelines.append(pipeline)
            else:
                loads.append(TableLoad(run, [pipeline]))
    return found


def _joined(lists: Iterable[list[TableLoad]]) -> list[TableLoad]:
    return [load for loads in lists for load in loads]
