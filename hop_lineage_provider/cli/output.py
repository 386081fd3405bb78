"""Results go to standard output or a file; warnings go to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import to_path, well_formed, write_atomically
from hop_lineage_provider.core.progress import listening
from hop_lineage_provider.core.warning import LineageWarning, refuse_warnings

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def emit(result: object, output: str | None = None) -> None:
    """Text as it is, anything else as JSON."""
    text = result if isinstance(result, str) else json.dumps(result, indent=2, ensure_ascii=False)
    text = well_formed(text if text.endswith("\n") else f"{text}\n")
    if output is None or output == "-":
        click.echo(text, nl=False)
        return
    try:
        write_atomically(to_path(output), text.encode())
    except OSError as error:
        raise InputError("WRITE_FAILED", f"Cannot write {output}: {error.strerror or error}") from error


def report(warnings: Iterable[LineageWarning], *, strict: bool = False) -> None:
    warnings = list(warnings)
    if strict:
        refuse_warnings(warnings)
    for warning in warnings:
        click.echo(printable(f"warning {warning}"), err=True)


def printable(text: str) -> str:
    return _CONTROL.sub("?", well_formed(text))


@contextmanager
def progress_bar() -> Iterator[None]:
    """Only in a terminal. The bar is gone when its step ends, before any result is printed."""
    bars: dict[str, Progress] = {}

    def show(task: str, done: int, total: int) -> None:
        bar = bars.get(task) or _started(task, bars)
        bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)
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
    # It refreshes itself by no thread of its own, since a process with threads must not fork.
    bar = bars[task] = Progress(
        *columns, auto_refresh=False, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    bar.add_task(task)
    bar.start()
    return bar
