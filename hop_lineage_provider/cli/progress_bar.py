"""A bar on standard error, for work that takes more than a moment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hop_lineage_provider.core.progress import listening

if TYPE_CHECKING:
    from rich.progress import Progress


@contextmanager
def progress_bar() -> Iterator[None]:
    """Only in a terminal. The bar is gone when its step ends, before any result is printed."""
    bars: dict[str, Progress] = {}

    def show(task: str, done: int, total: int) -> None:
        bar = bars.get(task) or _started(task, bars)
        bar.update(bar.task_ids[0], completed=done, total=total)
        if done == total:
            bars.pop(task).stop()

    if not sys.stderr.isatty():
        yield
        return
    try:
        with listening(show, 0.1, after_seconds=0.7):
            yield
    finally:
        for bar in bars.values():
            bar.stop()


def _started(task: str, bars: "dict[str, Progress]") -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn())
    bar = bars[task] = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(task)
    bar.start()
    return bar
