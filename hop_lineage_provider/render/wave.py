"""A wave's report, as text, Markdown, HTML or JSON."""

import json
import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from rich.cells import cell_len

from hop_lineage_provider.core.rerun import RerunPlan
from hop_lineage_provider.core.wording import report_duration, some_of
from hop_lineage_provider.ops.overview import ModelOverview, TableOverview, WaveOverview
from hop_lineage_provider.ops.records import MILLISECOND, WORKFLOW, TableLoad
from hop_lineage_provider.render.alert import one_line
from hop_lineage_provider.render.rerun import callers, stale_lines, workflow_lines
from hop_lineage_provider.render.text import markdown_text
from hop_lineage_provider.render.view_html import templates

FOOTNOTE = (
    "Durations are wall clock. Row counts are lower bounds: Hop counts only the first copy of a transform."
)

_KINDS = {
    "DV": "Data Vault model",
    "BV": "Business Vault model",
    "DM": "Dimensional model",
    "PIPELINE": "Pipeline or action",
    "WORKFLOW": "Workflow",
}


class TimeSpan(NamedTuple):
    """A stretch of the wave, as fractions of it."""

    start: float
    length: float
    #: `ok`, `slow` or `failed`.
    state: str


class Bar(NamedTuple):
    """One recent load. `height` is a fraction of the table's longest, and None when unknown."""

    height: float | None
    state: str
    title: str


Cell = str | TimeSpan | list[Bar]


class Grid(NamedTuple):
    headers: Sequence[str]
    #: The headers of the columns that hold numbers.
    numeric: frozenset[str]
    rows: Sequence[Sequence[Cell]]


class Section(NamedTuple):
    title: str
    facts: Sequence[tuple[str, str]] = ()
    grid: Grid | None = None
    notes: Sequence[str] = ()


class Report(NamedTuple):
    title: str
    #: `success`, `failed` or `unknown`.
    status: str
    facts: Sequence[tuple[str, str]]
    #: What needs attention.
    findings: Sequence[str]
    sections: Sequence[Section]


def wave_report(wave: WaveOverview) -> Report:
    status = _outcome(wave.success)
    facts = [
        ("Status", status),
        ("Duration", _duration(wave.duration_ms)),
        *([] if _is_hand_written(wave) else [("Models", str(len(wave.models)))]),
        ("Pipelines", str(wave.pipeline_count)),
        ("Rows inserted", _number(wave.rows_inserted)),
        ("Started", _time(wave.started_at)),
        ("Finished", _time(wave.finished_at)),
        ("Execution", wave.execution_id),
    ]
    findings = [f"Failed at {table.name} ({table.verdict.table.model_ref})." for table in wave.failed_tables]
    findings += [
        f"Slow: {table.name} ({table.verdict.table.model_ref}) took {_duration(table.load.duration_ms)}, "
        f"against an average of {_duration(table.average_ms)}."
        for table in wave.slow_tables
    ]
    findings += [warning.message for warning in wave.warnings]
    timeline = _Timeline(wave.started_at, _extent_ms(wave))
    sections = [_models(wave, timeline), *(_model(model, timeline) for model in wave.models)]
    if wave.rerun:
        sections.insert(1, _rerun(wave.rerun))
    title = f"Load overview: {wave.workflow}" if wave.workflow else "Load overview"
    return Report(title, status, facts, findings, sections)


class _Timeline(NamedTuple):
    start: datetime
    extent_ms: int

    def span(self, start: datetime, duration_ms: int | None, state: str) -> TimeSpan:
        offset = min(max((start - self.start) / MILLISECOND / self.extent_ms, 0), 1)
        return TimeSpan(offset, min((duration_ms or 0) / self.extent_ms, 1 - offset), state)


def _extent_ms(wave: WaveOverview) -> int:
    ends = [wave.finished_at, *(table.load.finished_at for model in wave.models for table in model.tables)]
    return max((max(ends) - wave.started_at) // MILLISECOND, 1)


def _is_hand_written(wave: WaveOverview) -> bool:
    return wave.models[0].model.layer in (WORKFLOW, "PIPELINE")


def _models(wave: WaveOverview, timeline: _Timeline) -> Section:
    rows: list[list[Cell]] = []
    for model in wave.models:
        slow = any(table.slow for table in model.tables)
        span = timeline.span(model.started_at, model.duration_ms, _state(model.success is False, slow))
        counts = _duration(model.duration_ms), _number(model.rows_inserted), _number(model.errors)
        rows.append([*model.model, *counts, _outcome(model.success), span])
    numeric = ("Duration", "Inserted", "Errors")
    grid = Grid(["Layer", "Model", *numeric, "Status", "Timeline"], frozenset(numeric), rows)
    absent = ", ".join(map(str, wave.models_without_runs))
    if _is_hand_written(wave):
        return Section("Jobs", grid=grid._replace(headers=["Layer", "Job", *grid.headers[2:]]))
    return Section("Models", grid=grid, notes=[f"No run in this wave: {absent}."] if absent else [])


def _rerun(plan: RerunPlan) -> Section:
    rows = [
        [str(number), step.run.kind, str(step.run), some_of(step.tables), callers(step)]
        for number, stage in enumerate(plan.stages, 1)
        for step in stage
    ]
    grid = Grid(["Stage", "Run", "File", "Stale tables", "Run by"], frozenset({"Stage"}), rows)
    notes = [*stale_lines(plan), *workflow_lines(plan), *map(str, plan.warnings)]
    return Section("Run again", grid=grid if rows else None, notes=notes)


def _model(model: ModelOverview, timeline: _Timeline) -> Section:
    facts = [
        ("Kind", _KINDS.get(model.model.layer, "Model")),
        ("Started", _time(model.started_at)),
        ("Finished", _time(model.finished_at)),
        ("Run id" if len(model.runs) == 1 else "Run ids", ", ".join(run.id for run in model.runs)),
    ]
    numeric = ("Read", "Inserted", "Errors", "Duration", "Average")
    headers = ["Type", "Table", "Source", *numeric, "Note", "Timeline", "Recent runs"]
    rows = [_table_row(table, timeline) for table in model.tables]
    notes = [f"Not measured in this wave: {', '.join(model.not_measured)}."] if model.not_measured else []
    notes += [f"Insight {insight.code} ({insight.severity}): {insight.message}" for insight in model.insights]
    grid = Grid(headers, frozenset(numeric), rows) if rows else None
    return Section(" ".join(model.model), facts, grid, notes)


def _table_row(table: TableOverview, timeline: _Timeline) -> list[Cell]:
    load = table.load
    state = _state(load.failed, table.slow)
    return [
        ", ".join(dict.fromkeys(p.table_type.lower() for p in load.pipelines if p.table_type)),
        table.name,
        ", ".join(dict.fromkeys(pipeline.source for pipeline in load.pipelines if pipeline.source)),
        _number(load.rows_read),
        _number(load.rows_inserted),
        _number(load.errors),
        ("~" if load.approximate else "") + _duration(load.duration_ms),
        _duration(table.average_ms),
        ", ".join(note for note in (state, "empty" if table.empty else "ok") if note != "ok"),
        timeline.span(load.started_at, load.duration_ms, state),
        _bars(table),
    ]


def _bars(table: TableOverview) -> list[Bar]:
    loads = table.verdict.history.loads
    longest = max((load.duration_ms or 0 for load in loads), default=0)

    def bar(load: TableLoad) -> Bar:
        duration = load.duration_ms
        state = _state(load.failed, table.slow and load.run.id == table.load.run.id)
        title = f"{_time(load.finished_at)}: {_duration(duration)}" + ("" if state == "ok" else f", {state}")
        return Bar(duration / longest if duration else None, state, title)

    return [bar(load) for load in loads]


def _state(failed: bool, slow: bool) -> str:
    return "failed" if failed else "slow" if slow else "ok"


def _outcome(success: bool | None) -> str:
    return "unknown" if success is None else "success" if success else "failed"


def _duration(milliseconds: int | None) -> str:
    return "-" if milliseconds is None else report_duration(milliseconds)


def _number(count: int | None) -> str:
    return "-" if count is None else f"{count:,}"


def _time(instant: datetime) -> str:
    return f"{instant:%Y-%m-%d %H:%M:%S} UTC"


_TIMELINE_WIDTH = 24
_HEIGHTS = "▁▂▃▄▅▆▇█"
# In a terminal these would push the rest off the screen.
_NOT_IN_TEXT = frozenset({"Source", "Kind", "Run id", "Run ids", "Run by"})


def wave_text(wave: WaveOverview) -> str:
    report = wave_report(wave)
    blocks = [[report.title], [f"{name + ':':<15}{value}" for name, value in report.facts], report.findings]
    for section in report.sections:
        facts = [f"{name.lower()} {value}" for name, value in section.facts if name not in _NOT_IN_TEXT]
        heading = f"{section.title}: {', '.join(facts)}" if facts else section.title
        lines = [*(_text_grid(section.grid) if section.grid else ()), *section.notes]
        blocks.append([heading, *(f"  {line}" for line in lines)])
    return "\n\n".join("\n".join(map(one_line, block)) for block in [*blocks, [FOOTNOTE]] if block) + "\n"


def wave_markdown(wave: WaveOverview) -> str:
    report = wave_report(wave)
    blocks = [f"# {markdown_text(report.title)}", _bullets([f"{n}: {value}" for n, value in report.facts])]
    if report.findings:
        blocks += ["## Needs attention", _bullets(list(report.findings))]
    for section in report.sections:
        blocks.append(f"## {markdown_text(section.title)}")
        blocks.append(_bullets([f"{name}: {value}" for name, value in section.facts]))
        blocks.append(_markdown_grid(section.grid) if section.grid else "")
        blocks += map(markdown_text, section.notes)
    return "\n\n".join(filter(None, [*blocks, FOOTNOTE])) + "\n"


def wave_html(wave: WaveOverview) -> str:
    """One file with no script and no request."""
    return templates().get_template("wave.html.j2").render(report=wave_report(wave), footnote=FOOTNOTE)


def wave_json(wave: WaveOverview) -> str:
    return json.dumps(wave.to_json(), indent=2) + "\n"


WAVE_FORMATS: dict[str, Callable[[WaveOverview], str]] = {
    "text": wave_text,
    "json": wave_json,
    "markdown": wave_markdown,
    "html": wave_html,
}


def _text_grid(grid: Grid) -> list[str]:
    table = [grid.headers, *([one_line(_drawn(cell)) for cell in row] for row in grid.rows)]
    shown = [index for index, header in enumerate(grid.headers) if header not in _NOT_IN_TEXT]
    widths = {index: max(cell_len(row[index]) for row in table) for index in shown}

    def padded(text: str, index: int) -> str:
        padding = " " * (widths[index] - cell_len(text))
        return padding + text if grid.headers[index] in grid.numeric else text + padding

    return ["  ".join(padded(row[index], index) for index in shown).rstrip() for row in table]


def _markdown_grid(grid: Grid) -> str:
    def written(cell: Cell, header: str) -> str:
        if isinstance(cell, str):
            return cell if header in grid.numeric else markdown_text(cell)
        return f"`{_drawn(cell)}`" if cell else ""

    rule = ["---:" if header in grid.numeric else "---" for header in grid.headers]
    rows = [grid.headers, rule, *(list(map(written, row, grid.headers)) for row in grid.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)


def _drawn(cell: Cell) -> str:
    if isinstance(cell, TimeSpan):
        first = min(int(cell.start * _TIMELINE_WIDTH), _TIMELINE_WIDTH - 1)
        width = max(round((cell.start + cell.length) * _TIMELINE_WIDTH) - first, 1)
        return ("·" * first + "█" * width).ljust(_TIMELINE_WIDTH, "·")
    return cell if isinstance(cell, str) else "".join(map(_bar_character, cell))


def _bar_character(bar: Bar) -> str:
    if bar.state == "failed":
        return "x"
    return "?" if bar.height is None else _HEIGHTS[math.ceil(bar.height * len(_HEIGHTS)) - 1]
