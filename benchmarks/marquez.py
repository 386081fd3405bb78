"""Exports and views against a real Marquez, which HOP_LINEAGE_TEST_MARQUEZ_URL names.

Marquez never forgets an event, so use one that can be thrown away. Posting takes a few minutes.
`python -m benchmarks.marquez CHECKOUT` compares the export after a load with that of another checkout.
"""

import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.measure import Result, print_results, seconds_of
from benchmarks.warehouses import grow
from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.api.views import evaluate_view
from hop_lineage_provider.core.question import Question, TableSeed
from hop_lineage_provider.workspace.ops import loading_jobs
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.http_server import Request, serving
from tests.support.ops_rows import sqlite_ops

_TABLES = 260
_REPEATS = 5
#: In `wide` the tables share a dimension, as in most warehouses. In `copies` they share nothing.
_SHAPES = ("wide", "copies")


class _Posted(NamedTuple):
    requests: int
    posts: int
    size: int
    seconds: float

    def __str__(self) -> str:
        posts = f"{self.posts:,} posts of {self.size / 1e6:.2f} MB"
        return f"{posts} and {self.requests - self.posts} other requests in {self.seconds:.1f} s"


def run(other_checkout: Path | None = None) -> Iterator[Result]:
    url = os.environ.get("HOP_LINEAGE_TEST_MARQUEZ_URL", "").rstrip("/")
    if not url:
        yield Result("Marquez", "not measured: HOP_LINEAGE_TEST_MARQUEZ_URL is not set")
        return
    with tempfile.TemporaryDirectory() as folder:
        homes = {shape: grow(shape, _TABLES, Path(folder, shape)) for shape in _SHAPES}
        for shape, home in homes.items():
            yield from _measure(url, shape, home)
        # Last, because a view's cost depends on how many jobs the server holds.
        for shape, home in homes.items():
            yield _after_a_load(url, shape, home, other_checkout)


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


def _after_a_load(url: str, shape: str, home: Path, other_checkout: Path | None) -> Result:
    """Each side exports after two nights on which every table was loaded. The second export counts."""
    ops = sqlite_ops(home.parent)
    models: dict[str, list[str]] = {}
    for table in loading_jobs(Workspace(Settings(home=str(home)))):
        models.setdefault(str(table.model_ref), []).append(table.name)
    here, prefix = Path(__file__).resolve().parents[1], f"benchmark-{uuid.uuid4().hex[:8]}"
    sides = {"ours": (here,), "theirs": (other_checkout,) if other_checkout else (here, "--resend")}
    posted = {}
    for milliseconds in (1000, 1100):
        ops.next_wave()
        for model, tables in models.items():
            ops.run(model, dict.fromkeys(tables, milliseconds))
        for side, (checkout, *options) in sides.items():
            names = ("--job-namespace", f"{prefix}-{side}", "--dataset-namespace", f"{prefix}-{side}")
            posted[side] = _export(url, checkout, "--project", home, "--ops-url", ops.url, *names, *options)
    ours, theirs = posted["ours"], posted["theirs"]
    return Result(
        f"Marquez, {_TABLES:,} tables, {shape}: export after a load of all",
        f"{ours}; {'the other checkout' if other_checkout else 'posting all'} {theirs}: "
        f"{theirs.size / ours.size:.1f} times fewer bytes, {theirs.seconds / ours.seconds:.1f} times as fast",
    )


def _export(url: str, checkout: Path, *options: object) -> _Posted:
    """In a new process, through a server that counts what passes."""

    def forward(request: Request) -> tuple[int, str]:
        headers = {"content-type": "application/json"}
        reply = client.request(request.method, request.target, content=request.body, headers=headers)
        return reply.status_code, reply.text

    with httpx.Client(base_url=url, timeout=600) as client, serving(forward) as counter:
        command = [sys.executable, "-m", "hop_lineage_provider", "export", "--to", counter.url]
        command += map(str, options)
        seconds = seconds_of(lambda: subprocess.run(command, cwd=checkout, check=True, capture_output=True))
    posts = counter.sent("POST")
    return _Posted(len(counter.requests), len(posts), sum(len(post.body) for post in posts), seconds)


def _ratio(what: str, ours: float, other: str, theirs: float) -> Result:
    measured = f"{ours:.3g} s; {other} {theirs:.3g} s: {theirs / ours:.1f} times as fast"
    return Result(what, measured)


if __name__ == "__main__":
    print_results(run(*map(Path, sys.argv[1:2])))
