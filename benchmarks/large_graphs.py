"""Whole answers from a folder of 100,000 events: one chain, with one table that 5,000 of its steps read."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Result, cost_of_command, print_results
from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.names import dataset_key, job_key
from hop_lineage_provider.events.batches import batch_events

STEPS, CONSUMERS = 100_000, 5_000


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        events, answer = Path(folder, "events"), Path(folder, "answer")
        events.mkdir()
        for number, event in enumerate(
            batch_events([_step(number) for number in range(1, STEPS + 1)], "run", whole=True)
        ):
            (events / f"{number}.json").write_text(json.dumps(event))
        end, everything = f"t{STEPS}", ("--depth", 2 * STEPS, "--no-ops")
        questions = {
            "A view of the whole chain": (("view", "--table", end, *everything), "nodes", 2 * STEPS + 2),
            "A trace along it": (("trace", f"{end}.x"), "columns", STEPS + 1),
            "The busy table's consumers": (
                (
                    "view",
                    "--table",
                    "busy",
                    "--direction",
                    "downstream",
                    "--depth",
                    2,
                    "--no-jobs",
                    "--no-ops",
                ),
                "nodes",
                CONSUMERS + 1,
            ),
        }
        for what, (command, key, expected) in questions.items():
            cost = cost_of_command(*command, "--from", events, "--format", "json", "-o", answer)
            found = len(json.loads(answer.read_text())[key])
            assert found == expected, f"{what}: {found:,} of {expected:,} {key}"
            measured = f"{found:,} {key} in {cost.seconds:.0f} s; {cost.megabytes:.0f} MB"
            yield Result(f"{what}, from {STEPS:,} events", measured)


def _step(number: int) -> Job:
    before, table = (Dataset(dataset_key("dw", f"t{at}"), (Column("x"),)) for at in (number - 1, number))
    busy = (Dataset(dataset_key("dw", "busy")),) if number <= CONSUMERS else ()
    edge = ColumnEdge(ColumnRef(before.key, "x"), table.key, "x", Flow.IDENTITY)
    return Job(job_key("hop", f"bv/chain/t{number}"), (before, *busy), (table,), (edge,))


if __name__ == "__main__":
    print_results(run())
