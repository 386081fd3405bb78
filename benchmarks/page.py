"""How long the page takes to draw a view, and how smoothly it pans, in Chromium.

python -m benchmarks.page [PROJECT VIEW]
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.measure import Result, print_results
from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, HopIdentity, Job
from hop_lineage_provider.core.names import Layer, dataset_key, job_key, job_name
from hop_lineage_provider.events.writing import export_events

SAMPLE = Path(__file__).resolve().parents[1] / "fixtures" / "city-bikes"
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


@contextmanager
def server(*options: str, folder: str) -> Iterator[str]:
    command = [
        str(Path(sys.executable).with_name("hop-lineage")),
        "serve",
        "--port",
        "0",
        "--no-ops",
        *options,
    ]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip() or sys.exit(f"This failed: {' '.join(command)}")
        finally:
            process.terminate()


def frame_times(page: Page) -> tuple[float, float]:
    frames = page.evaluate(DRAG)
    return statistics.median(frames), statistics.quantiles(frames, n=20)[-1]


def measure(browser: Browser, url: str, what: str) -> Iterator[Result]:
    """The first visit finds a new server: nothing is read, derived or laid out yet."""
    drawn = []
    for _ in range(4):
        page = browser.new_page(viewport={"width": 1430, "height": 940})
        page.goto(url, wait_until="commit")
        drawn.append(page.evaluate(DRAWN) / 1000)
        if len(drawn) < 4:
            page.close()
    size = page.locator(".status-bar span").first.inner_text().partition(" from ")[0]
    first, later = drawn[0], statistics.median(drawn[1:])
    measured = f"{first:.2f} s on a new server, then {later:.2f} s"
    yield Result(f"Page: {what} drawn ({size})", measured)
    for zoom in ("as opened", "all on screen"):
        median, slowest = frame_times(page)
        measured = f"{median:.0f} ms a frame; 95% within {slowest:.0f} ms"
        yield Result(f"Page: {what} panned, {zoom}", measured)
        page.get_by_role("button", name="Fit", exact=True).click()
    page.close()


def run(project: Path = SAMPLE, view: str = "f_trips-upstream") -> Iterator[Result]:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with server("--project", str(project.resolve()), "--from", "models", folder=folder) as url:
            yield from measure(browser, f"{url}?{urlencode({'view': view})}", view)
        for nodes in (2000, 6000):
            events = Path(folder, str(nodes))
            events.mkdir()
            for number, event in enumerate(
                export_events(warehouse(nodes // NODES_PER_SUBJECT + 1), "benchmark")
            ):
                (events / f"{number}.json").write_text(json.dumps(event))
            with server("--from", str(events), folder=folder) as url:
                yield from measure(browser, f"{url}?table=f_all&depth=20", f"{nodes:,} nodes")


if __name__ == "__main__":
    print_results(run(Path(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else run())
