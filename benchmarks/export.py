"""A cold export and a cold gate, each a new process, against the floor."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Cost, Result, cost_of_command, cost_of_python, print_results
from benchmarks.warehouses import SHAPES, grow

SMALL, LARGE = 1_040, 10_400


def run() -> Iterator[Result]:
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            _, small, _ = _export(shape, SMALL, Path(folder, "small"))
            home, large, floor = _export(shape, LARGE, Path(folder, "large"))
            ratio = large.seconds / floor.seconds
            slower, larger = large.seconds / small.seconds, large.megabytes / small.megabytes
            yield Result(
                f"Cold export of {LARGE:,} tables ({shape})",
                f"{large.seconds:.1f} s, {ratio:.1f} x the floor's {floor.seconds:.1f} s; "
                f"{large.megabytes:.0f} MB",
            )
            yield Result(
                f"The same against {SMALL:,} tables",
                f"{slower:.1f} x its {small.seconds:.1f} s; {larger:.1f} x its {small.megabytes:.0f} MB",
            )
            if shape == "copies":
                gate = cost_of_command("check", "f_trips-upstream", "--project", home)
                yield Result(
                    "Cold gate for one view there",
                    f"{gate.seconds:.1f} s, {gate.seconds / large.seconds:.2f} x the export",
                )


def _export(shape: str, tables: int, folder: Path) -> tuple[Path, Cost, Cost]:
    home = grow(shape, tables, folder)
    ours = cost_of_command(
        "export", "--project", home, "--to", folder / "events", "--no-ops", "--no-cache", "--strict"
    )
    facets = (json.loads(file.read_text())["job"]["facets"] for file in (folder / "events").glob("*_*.json"))
    queries = [(one["sql"]["query"], one["sql"]["dialect"]) for one in facets if "sql" in one]
    (folder / "queries.json").write_text(json.dumps(queries))
    return home, ours, cost_of_python("-m", "benchmarks.floor", home, folder / "queries.json")


if __name__ == "__main__":
    print_results(run())
