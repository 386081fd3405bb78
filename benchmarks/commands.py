"""Commands as new processes: cold, a second time, and after an edit. Each is the best of three.

python -m benchmarks.commands [SHAPE ...] [--against OTHER/bin/hop-lineage]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import pipelines, warehouses
from benchmarks.measure import Cost, Result, cost_of, megabytes_in_all, print_results

TABLES, PIPELINES = 10_400, 2_000
_TRIES = 3
_OURS = Path(sys.executable).with_name("hop-lineage")


class Case(NamedTuple):
    make: Callable[[Path], Path]
    column: str
    #: A file with SQL, a text in it, and what to put after that text. No table's columns change.
    edit: tuple[str, str, str]
    options: Sequence[object] = ()


def _grown(shape: str, file: str, text: str, tables: int = TABLES) -> Case:
    return Case(partial(warehouses.grow, shape, tables), "f_trips.overtime_charge", (file, text, "/**/"))


CASES = {
    "small": _grown("copies", "models/trips.hdm", "<sourceSql>", 60),
    "copies": _grown("copies", "models/trips_9.hdm", "<sourceSql>"),
    "deep": _grown("deep", "models/grown_500.hbv", "<sqlQuery>"),
    # Every table reads this one.
    "wide": _grown("wide", "models/bike-rules.hbv", "<sqlQuery>"),
    "pipelines": Case(
        partial(pipelines.generate, "queries", PIPELINES),
        "dw.orders_15.price",
        ("pipelines/load-13.hpl", "o.quantity &gt; ", "1"),
    ),
}


def run(shapes: Sequence[str] = (), against: Path | None = None) -> Iterator[Result]:
    for shape in shapes or CASES:
        with tempfile.TemporaryDirectory() as folder:
            home = CASES[shape].make(Path(folder, "project"))
            # A release that reads no pipelines has nothing to compare.
            yield from compare(
                shape, CASES[shape], home, Path(folder), None if shape == "pipelines" else against
            )


def compare(shape: str, case: Case, home: Path, folder: Path, against: Path | None) -> Iterator[Result]:
    """:param against: The `hop-lineage` of another release. Default: our own, with `--no-cache`."""
    cache, events = folder / "cache", folder / "events"
    shared = ("--project", home, "--no-ops", *case.options)
    ours, theirs = (_OURS, "--cache", cache), (against or _OURS, "--no-cache")

    def best(program: Sequence[object], *command: object, before: Callable[[], object] = int) -> Cost:
        return min((before(), cost_of(program[0], *command, *shared, *program[1:]))[1] for _ in range(_TRIES))

    def result(what: str, own: Cost, other: Cost) -> Result:
        times = f"{own.seconds:.2f} s, {other.seconds / own.seconds:.1f} x as fast as {other.seconds:.2f} s"
        return Result(f"{what} ({shape})", f"{times}; {own.megabytes:.0f} MB")

    def start_anew() -> None:
        for one in (cache, events):
            shutil.rmtree(one, ignore_errors=True)

    def edit() -> None:
        file, text, more = case.edit
        content = (home / file).read_text()
        assert text in content
        (home / file).write_text(content.replace(text, text + more, 1))

    export = ("export", "--to", events)
    cold, again = best(theirs, *export, before=start_anew), best(theirs, *export)
    own = best(ours, *export, before=start_anew)
    start_anew()
    in_all = megabytes_in_all(ours[0], *export, *shared, *ours[1:])
    yield result("Cold export", own._replace(megabytes=in_all), cold)
    yield result("Unchanged export", best(ours, *export), again)
    trace = best(theirs, "trace", case.column)
    view = ("view", "--from", "models", "--table", case.column.rpartition(".")[0])
    yield result("Second trace", warm := best(ours, "trace", case.column), trace)
    for command in (("impact", case.column), view):
        yield result(
            f"Second {command[0]}", best(ours, *command), cost_of(theirs[0], *command, *shared, theirs[1])
        )
    author = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org")
    for arguments in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "All")):
        subprocess.run(["git", *arguments], cwd=home, check=True)
    yield result("Trace after an edit", best(ours, "trace", case.column, before=edit), trace)
    diff = best(ours, "diff", "--base", "HEAD", "--fail-on", "never")
    yield Result(
        f"diff --base of that edit ({shape})",
        f"{diff.seconds:.2f} s, {diff.seconds / warm.seconds:.1f} x the second trace",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(CASES))
    parser.add_argument("--against", type=Path, help="the hop-lineage command of another release")
    print_results(run(**vars(parser.parse_args())))
