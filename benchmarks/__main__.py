"""`python -m benchmarks [NAME ...]` prints a Markdown table. Run it on an otherwise idle machine."""

import importlib
import sys

from benchmarks.measure import print_results

NAMES = (
    "start_up",
    "commands",
    "export",
    "pipelines",
    "server",
    "large_graphs",
    "page",
    "ops_rows",
    "executions",
    "marquez",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. There are: {', '.join(NAMES)}.")
print_results(
    result for name in sys.argv[1:] or NAMES for result in importlib.import_module(f"benchmarks.{name}").run()
)
