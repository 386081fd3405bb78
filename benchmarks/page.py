"""How long the page takes to draw a view, and how smoothly it pans, in Chromium.

python -m benchmarks.page [PROJECT VIEW] [--against OTHER/bin/hop-lineage] [--rounds N]
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from playwright.sync_api import Browser, sync_playwright

from benchmarks.measure import Result, print_results
from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, HopIdentity, Job
from hop_lineage_provider.core.names import Layer, dataset_key, job_key, job_name
from hop_lineage_provider.events.writing import export_events

SAMPLE = Path(__file__).resolve().parents[1] / "fixtures" / "city-bikes"
OURS = Path(sys.executable).with_name("hop-lineage")
COLUMNS = tuple(Column(f"column_{number}", "String") for number in range(10))
#: A feed and six tables with their jobs.
NODES_PER_SUBJECT = 13

DRAWN = """() => new Promise(done => {
    const look = () => document.querySelector(".node")
        ? requestAnimationFrame(() => setTimeout(() => done(performance.now())))
        : setTimeout(look, 5);
    look();
})"""
DRAG = """async () => {
    const canvas = document.querySelector(".canvas > svg");
    const send = (type, step) => canvas.dispatchEvent(new MouseEvent(
        type, {bubbles: true, view: window, clientX: 700 - step * 2, clientY: 700 - step * 5}));
    const frames = [];
    send("mousedown", 0);
    for (let step = 0, last = await new Promise(requestAnimationFrame); step < 120; step++) {
        send("mousemove", step);
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    send("mouseup", 120);
    return frames;
}"""


def warehouse(subjects: int) -> Iterator[Job]:
    """Links and facts reach into other subjects at random, which is what makes a layout hard."""
    chance = random.Random(0)
    for own in range(subjects):
        other, feed = chance.randint(0, own), f"feed_{own}"
        yield load(Layer.DV, "HUB", f"hub_{own}", feed)
        yield load(Layer.DV, "SATELLITE", f"sat_{own}", feed, f"hub_{own}")
        yield load(Layer.DV, "LINK", f"lnk_{own}", feed, f"hub_{own}", f"hub_{other}")
        yield load(Layer.BV, "SCD2", f"history_{own}", f"sat_{own}", f"hub_{own}")
        yield load(Layer.DM, "DIMENSION", f"d_{own}", f"history_{own}")
        yield load(Layer.DM, "FACT", f"f_{own}", f"lnk_{own}", f"d_{own}", f"d_{chance.randint(0, own)}")
    yield load(Layer.DM, "FACT", "f_all", *(f"f_{own}" for own in range(subjects)))


def load(layer: Layer, table_type: str, name: str, *reads: str) -> Job:
    output, *inputs = (Dataset(dataset_key("dw", each), COLUMNS) for each in dict.fromkeys((name, *reads)))
    edges = (
        ColumnEdge(ColumnRef(inputs[0].key, one.name), output.key, one.name, Flow.IDENTITY) for one in COLUMNS
    )
    identity = HopIdentity(layer, "model", name, table_type=table_type)
    return Job(
        job_key("hop", job_name(layer, "model", name)), tuple(inputs), (output,), tuple(edges), identity
    )


class Visits(NamedTuple):
    """One server's times, in seconds."""

    size: str
    first: float
    later: float
    #: A frame's median time while dragging, as opened and with all on screen.
    panning: tuple[float, float]


@contextmanager
def server(program: Path, options: Sequence[str], folder: str) -> Iterator[str]:
    command = [str(program), "serve", "--port", "0", "--no-ops", *options]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip() or sys.exit(f"This failed: {' '.join(command)}")
        finally:
            process.terminate()


def visit(browser: Browser, url: str) -> Visits:
    """The first visit finds a new server: nothing is read, derived or laid out yet."""
    drawn = []
    for _ in range(4):
        page = browser.new_page(viewport={"width": 1430, "height": 940})
        page.goto(url, wait_until="commit")
        drawn.append(page.evaluate(DRAWN) / 1000)
        if len(drawn) < 4:
            page.close()
    size = page.locator(".status-bar span").first.inner_text().partition(" from ")[0]
    as_opened = statistics.median(page.evaluate(DRAG)) / 1000
    page.get_by_role("button", name="Fit", exact=True).click()
    whole = statistics.median(page.evaluate(DRAG)) / 1000
    page.close()
    return Visits(size, drawn[0], statistics.median(drawn[1:]), (as_opened, whole))


def results(what: str, ours: list[Visits], theirs: list[Visits]) -> Iterator[Result]:
    figures: dict[str, Callable[[Visits], float]] = {
        f"drawn on a new server ({ours[0].size})": lambda visits: visits.first,
        "drawn again": lambda visits: visits.later,
        "panned as opened, a frame": lambda visits: visits.panning[0],
        "panned with all on screen, a frame": lambda visits: visits.panning[1],
    }
    for name, figure in figures.items():
        own = statistics.median(map(figure, ours))
        measured = f"{own * 1000:,.0f} ms"
        if theirs:
            other = statistics.median(map(figure, theirs))
            measured += f"; {own / other:.2f} times the other's {other * 1000:,.0f} ms"
        yield Result(f"Page: {what} {name}", measured)


def run(
    project: Path = SAMPLE, view: str = "f_trips-upstream", against: Path | None = None, rounds: int = 1
) -> Iterator[Result]:
    """:param against: The `hop-lineage` of another release. The two take turns, to meet the same load."""
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def compare(what: str, query: str, *options: str) -> Iterator[Result]:
            ours: list[Visits] = []
            theirs: list[Visits] = []
            turns = [(OURS, ours), *([(against.absolute(), theirs)] if against else [])]
            for _ in range(rounds):
                turns.reverse()
                for program, seen in turns:
                    with server(program, options, folder) as url:
                        seen.append(visit(browser, f"{url}?{query}"))
            return results(what, ours, theirs)

        yield from compare(
            view, urlencode({"view": view}), "--project", str(project.resolve()), "--from", "models"
        )
        for nodes in (2000, 6000):
            events = Path(folder, str(nodes))
            events.mkdir()
            for number, event in enumerate(
                export_events(warehouse(nodes // NODES_PER_SUBJECT + 1), "benchmark")
            ):
                (events / f"{number}.json").write_text(json.dumps(event))
            yield from compare(f"{nodes:,} nodes", "table=f_all&depth=20", "--from", str(events))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.page")
    parser.add_argument("project", nargs="?", type=Path, default=SAMPLE)
    parser.add_argument("view", nargs="?", default="f_trips-upstream")
    parser.add_argument("--against", type=Path, help="the hop-lineage command of another release")
    parser.add_argument("--rounds", type=int, default=1, help="each figure is the median of this many")
    print_results(run(**vars(parser.parse_args())))
