"""Graphviz's `dot`, in a process of its own: it holds the GIL, and only a process can be stopped."""

import subprocess
import sys
from functools import lru_cache
from importlib.util import find_spec

from hop_lineage_provider.core.errors import InputError, ServiceError

_TIMEOUT_SECONDS = 60
_WORKER = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.read())
sys.stdout.buffer.write(graph.draw(format="plain", prog="dot"))
"""
_POINTS_PER_INCH = 72


def inches(points: float) -> str:
    return f"{points / _POINTS_PER_INCH:.3f}"


@lru_cache(maxsize=32)
def vertical_positions(dot_source: str) -> dict[int, float]:
    """The y of each node's centre, in points. The nodes' names must be numbers."""
    if find_spec("pygraphviz") is None:
        raise InputError("MISSING_GRAPHVIZ", "Drawing needs pygraphviz, which is not installed.")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _WORKER],
            input=dot_source,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired as error:
        raise ServiceError(
            "LAYOUT_FAILED",
            f"The graph was not laid out within {_TIMEOUT_SECONDS} s. Lower the depth or hide the jobs.",
        ) from error
    except subprocess.CalledProcessError as error:
        cause = error.stderr.strip().rpartition("\n")[2] or f"exit status {error.returncode}"
        raise ServiceError("LAYOUT_FAILED", f"Graphviz could not lay the graph out: {cause}") from error
    nodes = (line.split() for line in done.stdout.splitlines() if line.startswith("node "))
    return {int(words[1]): -float(words[3]) * _POINTS_PER_INCH for words in nodes}
