"""Exports and views against a real Marquez, which HOP_LINEAGE_TEST_MARQUEZ_URL names.

Marquez never forgets an event, so use one that can be thrown away. Posting takes a few minutes.
"""

import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.measure import Result, print_results, seconds_of
from benchmarks.warehouses import grow
from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.core.question import Question, TableSeed
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace

_TABLES = 1040
_REPEATS = 5
#: In `wide` the tables share a dimension, as in most warehouses. In `copies` they share nothing.
_SHAPES = ("wide", "copies")


def run() -> Iterator[Result]:
    url = os.environ.get("HOP_LINEAGE_TEST_MARQUEZ_URL", "").rstrip("/")
    if not url:
        yield Result("Marquez", "not measured: HOP_LINEAGE_TEST_MARQUEZ_URL is not set")
        return
    for shape in _SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            yield from _measure(url, shape, grow(shape, _TABLES, Path(folder)))


def _measure(url: str, shape: str, home: Path) -> Iterator[Result]:
    namespace = f"benchmark-{uuid.uuid4().hex[:8]}"
    names = {"job_namespace": namespace, "dataset_namespace": namespace, "project_key": home.name}

    def export() -> None:
        if error := export_lineage(
            Workspace(Settings(home=str(home), **names)), [url], load_times=False
        ).error():
            raise error

    posting, unchanged = seconds_of(export), seconds_of(export, 3)
    yield _ratio(f"Marquez, {_TABLES:,} tables, {shape}: unchanged export", unchanged, "posting all", posting)

    question = Question(TableSeed("f_trips"), include_load_times=False)
    request = {"nodeId": f"dataset:{namespace}:f_trips", "depth": question.depth}
    with httpx.Client(timeout=600) as client:
        plain = seconds_of(
            lambda: client.get(f"{url}/api/v1/lineage", params=request).json()["graph"], _REPEATS
        )
    running = Workspace(Settings(**names))
    first = seconds_of(lambda: evaluate_view(Workspace(Settings(**names)), question, url), _REPEATS)
    again = seconds_of(lambda: evaluate_view(running, question, url), _REPEATS)
    for what, ours in (("first view", first), ("view in a running server", again)):
        yield _ratio(f"Marquez, {_TABLES:,} tables, {shape}: {what}", ours, "one request at depth 6", plain)


def _ratio(what: str, ours: float, other: str, theirs: float) -> Result:
    measured = f"{ours:.3g} s; {other} {theirs:.3g} s: {theirs / ours:.1f} times as fast"
    return Result(what, measured)


if __name__ == "__main__":
    print_results(run())
