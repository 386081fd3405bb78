"""A wave's report as text, Markdown, HTML or JSON."""

import json
import math
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.cells import cell_len

from hop_lineage_provider.ops.overview import WaveOverview
from hop_lineage_provider.render.alert import one_line
from hop_lineage_provider.render.markdown_text import markdown_text
from hop_lineage_provider.render.wave import FOOTNOTE, Bar, Cell, Grid, Span, wave_report

_TIMELINE_WIDTH = 24
_HEIGHTS = "▁▂▃▄▅▆▇█"
# In a terminal these would push the rest off the screen.
_NOT_IN_TEXT = frozenset({"Source", "Kind", "Run id", "Run ids"})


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
    environment = Environment(
        loader=PackageLoader("hop_lineage_provider.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["span"] = lambda cell: isinstance(cell, Span)
    return environment.get_template("wave.html.j2").render(report=wave_report(wave), footnote=FOOTNOTE) + "\n"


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
    if isinstance(cell, Span):
        first = min(int(cell.start * _TIMELINE_WIDTH), _TIMELINE_WIDTH - 1)
        width = max(round((cell.start + cell.length) * _TIMELINE_WIDTH) - first, 1)
        return ("·" * first + "█" * width).ljust(_TIMELINE_WIDTH, "·")
    return cell if isinstance(cell, str) else "".join(map(_bar_character, cell))


def _bar_character(bar: Bar) -> str:
    if bar.state == "failed":
        return "x"
    return "?" if bar.height is None else _HEIGHTS[math.ceil(bar.height * len(_HEIGHTS)) - 1]
