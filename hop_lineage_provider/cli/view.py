"""`hop-lineage view`."""

from dataclasses import replace
from typing import Any

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import (
    format_options,
    from_here,
    no_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, Seed

direction_choice = click.Choice([direction.lower() for direction in Direction], case_sensitive=False)


@click.command()
@click.argument("file", required=False, metavar="[FILE.hlv]")
@click.option("--table", metavar="[LAYER/MODEL/]NAME", help="Start from a model table or a feed.")
@click.option("--dataset", nargs=2, metavar="NAMESPACE NAME", help="Start from a dataset.")
@click.option("--job", nargs=2, metavar="NAMESPACE NAME", help="Start from a job.")
@click.option("--direction", type=direction_choice, help="Default: the view's, else upstream.")
@click.option(
    "--depth", type=click.IntRange(min=1), help="In edges, jobs included: one table step is 2. Default: 6."
)
@click.option("--no-jobs", is_flag=True, help="Hide jobs.")
@click.option(
    "--layer",
    "layers",
    type=click.Choice([*map(str, Layer)], case_sensitive=False),
    multiple=True,
    help="Keep only these.",
)
@click.option("--save", metavar="FILE.hlv", help="Save the question as a view that Hop opens too.")
@settings_options(source=True, ops=True)
@no_ops_option
@strict_option
@format_options("svg", "html", "markdown", "mermaid")
def view(
    settings: Settings,
    file: str | None,
    save: str | None,
    strict: bool,
    output_format: str,
    output: str | None,
    **asked: Any,
) -> None:
    """Evaluate a saved view, or a new question."""
    from hop_lineage_provider.api.sources import backend_to_save
    from hop_lineage_provider.api.view_formats import format_view
    from hop_lineage_provider.api.views import evaluate_view, storable
    from hop_lineage_provider.graph.seeds import table_seed
    from hop_lineage_provider.hop.view_file import view_xml

    seeds: list[Seed] = [table_seed(asked["table"])] if asked["table"] else []
    for pair, kind in ((asked["dataset"], DatasetSeed), (asked["job"], JobSeed)):
        seeds += [kind(pair[1], pair[0] or None)] if pair else []
    if len(seeds) + bool(file) != 1:
        raise click.UsageError("Give exactly one of FILE.hlv, --table, --dataset and --job.")
    workspace = open_workspace(settings, near=file)
    question = _overridden(workspace.question(from_here(file)) if file else Question(seeds[0]), asked)
    result = evaluate_view(
        workspace, replace(question, include_load_times=False) if asked["no_ops"] else question
    )
    report(result.warnings, strict=strict)
    if save:
        emit(
            view_xml(storable(replace(result, question=question), backend_to_save(workspace, question))), save
        )
    emit(format_view(workspace, result, output_format), output)


def _overridden(question: Question, asked: dict[str, Any]) -> Question:
    return replace(
        question,
        direction=Direction(asked["direction"].upper()) if asked["direction"] else question.direction,
        depth=asked["depth"] or question.depth,
        include_jobs=question.include_jobs and not asked["no_jobs"],
        include_load_times=question.include_load_times or bool(click.get_current_context().params["ops_url"]),
        layers=frozenset(map(Layer, asked["layers"])) or question.layers,
    )
