"""Compares our fields with those that Hop announces, over the pipelines in a checkout of Apache Hop.

    python scripts/compare_with_hop.py HOP_CHECKOUT FIELDS.json [--show TYPE]

FIELDS.json is `{pipeline's path: {transform's name: {"type", "fields"}}}`. Each of Hop's projects is derived
as a whole, as any command does it. Hop announces the fields of a pipeline run by itself, so that is compared.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.hop.models.files import ModelFiles
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.derive import Derivation, derive, derive_alone


def home_of(file: Path, checkout: Path) -> Path:
    folders = (folder for folder in file.parents if folder.is_relative_to(checkout))
    return next((folder for folder in folders if (folder / "project-config.json").is_file()), file.parent)


def derived(home: Path, files: list[str]) -> Derivation:
    """A crash is left to show."""
    models = ModelFiles(Project(home), "**")
    selection = models.select()
    # A folder may hold other projects, whose files are not its own.
    own = selection.pipelines._replace(chosen=tuple(files))
    return derive(models, selection._replace(pipelines=own), Namespaces())


def misses(
    derivation: Derivation, file: str, announced: dict[str, list[str]]
) -> dict[str, tuple[list[str], bool]]:
    """The transforms that differ, each with our fields and whether we call them complete."""
    ours = {
        one.name: ([field.name for field in one.fields], one.complete)
        for load in derive_alone(derivation, file).loads
        for one in load.outputs
    }
    return {
        name: ours.get(name, ([], False))
        for name, fields in announced.items()
        if name not in ours or ours[name][0] != fields
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("fields", type=Path)
    parser.add_argument("--show", metavar="TYPE", action="append", default=[], help="list this type's misses")
    arguments = parser.parse_args()
    checkout = arguments.checkout.resolve()
    expected = {checkout / name: one for name, one in json.loads(arguments.fields.read_bytes()).items()}
    projects: dict[Path, list[str]] = {}
    for path in sorted((*checkout.rglob("*.hpl"), *checkout.rglob("*.hwf"))):
        home = home_of(path, checkout)
        projects.setdefault(home, []).append(path.relative_to(home).as_posix())
    read, codes, missed, figures = (Counter[str]() for _ in range(4))
    for home, files in projects.items():
        derivation = derived(home, files)
        read.update(Path(file).suffix for file in derivation.calls.files.intersection(files))
        codes.update(one.code for one in derivation.lineage.all_warnings())
        for file in (one for one in files if home / one in expected):
            transforms = expected[home / file]
            wrong = misses(derivation, file, {name: one["fields"] for name, one in transforms.items()})
            figures["Exact"] += len(transforms) - len(wrong)
            for name, (fields, complete) in wrong.items():
                figures["Wrong while complete"] += complete
                missed[kind := transforms[name]["type"]] += 1
                if {kind, "all"} & set(arguments.show):
                    print(f"{home / file}: {name} ({kind}, {'complete' if complete else 'in doubt'})")
                    print(f"  Hop:  {transforms[name]['fields']}\n  ours: {fields}")
    print("Warnings:", ", ".join(f"{code} {number}" for code, number in codes.most_common()))
    print("Misses:", ", ".join(f"{kind} {number}" for kind, number in missed.most_common()))
    print(
        f"Read with no crash: {read['.hpl']:,} pipelines and {read['.hwf']:,} workflows, "
        f"of {sum(map(len, projects.values())):,} files in {len(projects)} projects."
    )
    total = sum(map(len, expected.values()))
    for what in ("Exact", "Wrong while complete"):
        print(f"{what}: {figures[what]:,} of {total:,} transforms, {figures[what] / total:.2%}")


if __name__ == "__main__":
    main()
