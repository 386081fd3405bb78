"""Timing, and the table that the benchmarks print."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

# Only the benchmark of the cache names one. Otherwise a second run would measure nothing.
os.environ["HOP_LINEAGE_CACHE"] = "none"


class Result(NamedTuple):
    what: str
    #: Ours, and what it is compared with.
    measured: str


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cost_of(*command: object) -> Cost:
    """Of a new process: wall-clock time and peak resident memory."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{process.args!r} failed:\n{errors.read()}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def megabytes_in_all(*command: object) -> float:
    """The peak of a new process and its children together. Shared pages count once, as Linux tells."""
    peak = 0
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                uses = [one.memory_full_info() for one in (process, *process.children())]
                peak = max(peak, sum(getattr(use, "pss", use.rss) for use in uses))
            time.sleep(0.05)
    return peak / 2**20


def cost_of_python(*arguments: object) -> Cost:
    return cost_of(sys.executable, *arguments)


def cost_of_command(*arguments: object) -> Cost:
    return cost_of_python("-m", "hop_lineage_provider", *arguments)


def print_results(results: Iterable[Result]) -> None:
    print("| What | Measured |\n|---|---|")
    for what, measured in results:
        print(f"| {what} | {measured} |", flush=True)
