"""What the command costs before it does anything, and what every Dag parse pays for our imports."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.measure import Result, cost_of_command, cost_of_python, print_results

REPEATS = 7
IMPORTS = {
    "every operator, sensor and hook": (
        "from airflow.sdk import DAG, BaseHook, BaseOperator, BaseSensorOperator",
        "; ".join(f"from hop_lineage_provider.{role} import *" for role in ("operators", "sensors", "hooks")),
    ),
    "the plugin": ("from airflow.plugins_manager import AirflowPlugin", "import hop_lineage_provider.plugin"),
}
_SCRIPT = "from time import perf_counter as now; a = now(); {0}; b = now(); {1}; print(b - a, now() - b)"


def run() -> Iterator[Result]:
    bare = statistics.median(cost_of_python("-c", "pass").seconds for _ in range(REPEATS))
    ours = statistics.median(cost_of_command("--help").seconds for _ in range(REPEATS))
    yield Result("`hop-lineage --help`", f"{ours:.2f} s, against {bare:.2f} s for Python alone")
    with tempfile.TemporaryDirectory() as home:
        for what, statements in IMPORTS.items():
            command, environment = (
                [sys.executable, "-c", _SCRIPT.format(*statements)],
                {**os.environ, "AIRFLOW_HOME": home},
            )
            runs = [subprocess.check_output(command, env=environment).split()[-2:] for _ in range(REPEATS)]
            airflow, added = (statistics.median(map(float, times)) for times in zip(*runs, strict=True))
            yield Result(
                f"Importing {what}",
                f"{added * 1000:.0f} ms on top of Airflow's {airflow * 1000:.0f} ms",
            )


if __name__ == "__main__":
    print_results(run())
