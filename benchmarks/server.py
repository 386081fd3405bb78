"""Answers in a process that stays up, as the page's server gets them: before layout, and never stale."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.export import LARGE
from benchmarks.measure import Result, print_results, seconds_of
from benchmarks.warehouses import SHAPES, grow
from hop_lineage_provider.api import Settings, evaluate_view, find_impact, trace_column
from hop_lineage_provider.workspace.cache import WorkspaceCache

#: For each shape: a model in the thick of things, and an edit that changes its lineage.
EDITS = {
    "copies": ("bike-vault_7.hdv", "<name>email</name>", "<name>e_mail</name>"),
    "deep": ("grown_500.hbv", "overtime_charge + 5003", "overtime_charge * 2"),
    "wide": ("grown_500.hdm", "sum(overtime_charge)", "max(duration_minutes)"),
}


def run() -> Iterator[Result]:
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            yield from _answers(shape, grow(shape, LARGE, Path(folder)))


def _answers(shape: str, home: Path) -> Iterator[Result]:
    cache, settings = WorkspaceCache(), Settings(home=str(home))

    def view() -> None:
        workspace = cache.get(settings)
        evaluate_view(workspace, replace(workspace.question("f_trips-upstream"), include_load_times=False))

    def after_editing(file: str, old: str, new: str) -> float:
        path = home / "models" / file
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        return seconds_of(view)

    first = seconds_of(view)
    questions = (
        view,
        lambda: trace_column(cache.get(settings), "f_trips.overtime_charge"),
        lambda: find_impact(cache.get(settings), "rentals-members.email"),
    )
    warm = [seconds_of(question, 9) for question in questions]
    yield Result(
        f"Warm view, trace and impact at {LARGE:,} tables ({shape})",
        f"{', '.join(f'{one * 1000:.0f}' for one in warm)} ms; the first answer took {first:.1f} s",
    )
    edited = after_editing(*EDITS[shape])
    yield Result(
        "The view just after one model was edited", f"{edited:.2f} s, {edited / first:.2f} x the first"
    )
    if shape == "wide":
        edited = after_editing("bike-rules.hbv", "AS recency", "AS recency, 1 AS more")
        yield Result("The same when every table reads the edited model", f"{edited:.1f} s")


if __name__ == "__main__":
    print_results(run())
