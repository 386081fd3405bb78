"""Compares our fields with those that Hop announces, over the pipelines in a checkout of Apache Hop.

    python scripts/compare_with_hop.py HOP_CHECKOUT FIELDS.json [--show TYPE]

FIELDS.json is `{pipeline's path: {transform's name: {"type", "fields"}}}`.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from hop_lineage_provider.core.errors import HopLineageError
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.pipelines.call_graph import derive_calls
from hop_lineage_provider.lineage.pipelines.datasets import PlainDatasets
from hop_lineage_provider.lineage.pipelines.derive_call import walk_file


def home_of(file: Path, checkout: Path) -> Path:
    folders = (folder for folder in file.parents if folder.is_relative_to(checkout))
    return next((folder for folder in folders if (folder / "project-config.json").is_file()), file.parent)


def derive_all(checkout: Path) -> None:
    """Derives each of Hop's projects as a whole, workflows included. A crash is left to show."""
    chosen: dict[Path, list[Path]] = {}
    for file in sorted((*checkout.rglob("*.hpl"), *checkout.rglob("*.hwf"))):
        chosen.setdefault(home_of(file, checkout), []).append(file)
    totals: Counter[str] = Counter()
    codes: Counter[str] = Counter()
    for home, files in chosen.items():
        try:
            project = Project(home)
        except HopLineageError as error:
            print(error)
            continue
        calls = derive_calls(project, PlainDatasets(project), map(project.relative, files))
        totals.update(projects=1, files=len(calls.files), calls=len(calls.results), jobs=len(calls.jobs))
        of_jobs = (one for loads in calls.jobs.values() for load in loads for one in load.effects.warnings)
        codes.update(one.code for one in {*calls.warnings, *of_jobs})
    print("Read with no crash:", ", ".join(f"{number} {what}" for what, number in totals.items()))
    print("Warnings:", ", ".join(f"{code} {number}" for code, number in codes.most_common()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("fields", type=Path)
    parser.add_argument("--show", metavar="TYPE", action="append", default=[], help="list this type's misses")
    arguments = parser.parse_args()
    checkout = arguments.checkout.resolve()
    projects: dict[Path, Project] = {}
    totals: Counter[str] = Counter()
    first_misses: Counter[str] = Counter()
    for name, announced in json.loads(arguments.fields.read_bytes()).items():
        home = home_of(checkout / name, checkout)
        totals["transforms"] += len(announced)
        try:
            project = projects[home] = projects.get(home) or Project(home)
            walk = walk_file(project, checkout / name)
        except HopLineageError as error:
            print(error)
            continue
        missed = set()
        for transform, output in walk.outputs.items():
            if transform not in announced:
                continue
            ours, kind = [field.name for field in output.rows.fields], announced[transform]["type"]
            if ours == announced[transform]["fields"]:
                totals["exact"] += 1
                continue
            totals["wrong while complete"] += output.complete
            missed.add(transform)
            if any(
                hop.enabled and hop.target == transform and hop.source in missed for hop in walk.pipeline.hops
            ):
                continue
            first_misses[kind] += 1
            if kind in arguments.show:
                print(f"{name}: {transform}\n  Hop:  {announced[transform]['fields']}\n  ours: {ours}")
    print(
        "Where a miss starts:", ", ".join(f"{kind} {number}" for kind, number in first_misses.most_common())
    )
    for what in ("exact", "wrong while complete"):
        print(f"{what}: {totals[what]} of {totals['transforms']}, {totals[what] / totals['transforms']:.1%}")
    derive_all(checkout)


if __name__ == "__main__":
    main()
