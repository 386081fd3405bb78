"""`hop-lineage demo`."""

import shlex
from pathlib import Path

import click

from hop_lineage_provider.cli.output import emit


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def demo(folder: Path) -> None:
    """Write a sample project to try things on."""
    from hop_lineage_provider.api.sample import EXAMPLE_DAG, write_sample

    write_sample(folder)
    tries = ("view f_trips-upstream", "trace f_trips.overtime_charge", "ops slow", "serve")
    lines = (
        f"The city-bikes sample is in {folder}, with an example Dag, dags/{EXAMPLE_DAG}. Try:",
        f"  cd {shlex.quote(str(folder))}",
        *(f"  hop-lineage {command}" for command in tries),
    )
    emit("\n".join(lines))
