"""The slow check over a folder of 100,000 runs, against only parsing every file."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.measure import Result, print_results, seconds_of
from hop_lineage_provider.api.slow_loads import find_slow_loads
from hop_lineage_provider.core.files import read_bytes
from hop_lineage_provider.ops import execution_records
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.executions import START, record, write_files
from tests.support.samples import ROOT

RUNS = 100_000
_FILE = "/files/pipelines/staging/stage-countries.hpl"
_STEPS = {f"step {number}": (10, 10, 0, 0) for number in range(8)}


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        times = enumerate([*[1000] * (RUNS - 1), 9000])
        write_files(
            folder, (record(f"run-{n}", _FILE, START + n * 60_000, ms, steps=_STEPS) for n, ms in times)
        )
        workspace = Workspace(Settings(home=str(ROOT / "fixtures" / "coffee-roaster"), executions=name))
        workspace.lineage()

        def check() -> None:
            assert [load.last_ms for load in find_slow_loads(workspace).loads] == [9000]

        with mock.patch.object(execution_records, "read_bytes", wraps=read_bytes) as reading:
            ours = seconds_of(check)
        whole = seconds_of(lambda: sum(len(json.loads(file.read_bytes())) for file in folder.iterdir()))
    measured = f"{ours:.1f} s, {reading.call_count:,} files read; parsing all takes {whole:.1f} s"
    yield Result(f"Slow check, a folder of {RUNS:,} runs", measured)


if __name__ == "__main__":
    print_results(run())
