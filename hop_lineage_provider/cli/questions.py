"""`hop-lineage view`, `trace`, `impact`, `search` and `pipelines`."""

import os
from dataclasses import replace
from typing import Any

import click

from hop_lineage_provider.cli.options import (
    Command,
    format_options,
    from_here,
    never_ops_option,
    no_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import DatasetSeed, Direction, FileSeed, JobSeed, Question, Seed
from hop_lineage_provider.workspace.settings import Settings

direction_choice = click.Choice([direction.lower() for direction in Direction], case_sensitive=False)


@click.command()
@click.argument("file", required=False, metavar="[FILE.hlv]")
@click.option("--table", metavar="[LAYER/MODEL/]NAME", help="Start from a table, a feed or a file.")
@click.option("--dataset", nargs=2, metavar="NAMESPACE NAME", help="Start from a dataset.")
@click.option("--job", nargs=2, metavar="NAMESPACE NAME", help="Start from a job.")
@click.option("--workflow", metavar="FILE", help="Start from all that a workflow runs.")
@click.option("--pipeline", metavar="FILE", help="Start from all that a pipeline runs.")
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
    from hop_lineage_provider.api.view_formats import format_view
    from hop_lineage_provider.api.views import change_when_saved, evaluate_view, storable
    from hop_lineage_provider.graph.seeds import table_seed
    from hop_lineage_provider.hop.view_file import view_xml
    from hop_lineage_provider.workspace.sources import backend_to_save

    seeds: list[Seed] = [table_seed(asked["table"])] if asked["table"] else []
    for pair, kind in ((asked["dataset"], DatasetSeed), (asked["job"], JobSeed)):
        seeds += [kind(pair[1], pair[0] or None)] if pair else []
    runs = [name for name in (asked["workflow"], asked["pipeline"]) if name]
    if len(seeds) + len(runs) + bool(file) != 1:
        raise click.UsageError(
            "Give exactly one of FILE.hlv, --table, --dataset, --job, --workflow and --pipeline."
        )
    workspace = open_workspace(settings, near=file or next(iter(runs), None))
    for name in runs:
        path = workspace.project.relative(from_here(name)) if workspace.has_project else name
        suffix = "" if path.lower().endswith((".hwf", ".hpl")) else ".hwf" if asked["workflow"] else ".hpl"
        seeds.append(FileSeed(path + suffix))
    question = _overridden(workspace.question(from_here(file)) if file else Question(seeds[0]), asked)
    result = evaluate_view(
        workspace, replace(question, include_load_times=False) if asked["no_ops"] else question
    )
    report(result.warnings, strict=strict)
    if save:
        emit(
            view_xml(storable(replace(result, question=question), backend_to_save(workspace, question))), save
        )
        if change := change_when_saved(result):
            click.echo(change, err=True)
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


def start_options(command: Command) -> Command:
    """Those that `trace` and `impact` share."""
    for option in (
        strict_option,
        never_ops_option,
        settings_options(source=True),
        click.option("--column", metavar="NAME", help="The column, when the name gives only the table."),
        click.option(
            "--dataset", nargs=2, metavar="NAMESPACE NAME", help="The exact dataset, instead of a name."
        ),
    ):
        command = option(command)
    return command


def start_of(name: str | None, dataset: tuple[str, str] | None) -> str | DatasetSeed:
    if dataset and not name:
        return DatasetSeed(dataset[1], dataset[0] or None)
    if name and not dataset:
        return name
    raise click.UsageError("Give either a name or --dataset NAMESPACE NAME.")


@click.command()
@click.argument("name", required=False, metavar="TABLE.COLUMN")
@click.option("--direction", type=direction_choice, default="upstream", show_default=True)
@click.option(
    "--indirect", is_flag=True, help="In text, also show columns that only decide joins and filters."
)
@start_options
@format_options()
def trace(
    settings: Settings,
    name: str | None,
    dataset: tuple[str, str] | None,
    column: str | None,
    direction: str,
    indirect: bool,
    strict: bool,
    output_format: str,
    output: str | None,
) -> None:
    """Show where a column, measure or report comes from, with the expression at each step."""
    from hop_lineage_provider.api.columns import trace_column
    from hop_lineage_provider.render.columns import trace_json, trace_text

    start = start_of(name, dataset)
    path, lineage = trace_column(open_workspace(settings), start, column, direction=direction)
    report(path.warnings, strict=strict)
    emit(
        trace_json(path, lineage)
        if output_format == "json"
        else trace_text(path, lineage, indirect=indirect),
        output,
    )


@click.command()
@click.argument("names", nargs=-1, metavar="TABLE[.COLUMN] ...")
@start_options
@format_options("csv")
def impact(
    settings: Settings,
    names: tuple[str, ...],
    dataset: tuple[str, str] | None,
    column: str | None,
    strict: bool,
    output_format: str,
    output: str | None,
) -> None:
    """Show what breaks without these tables or columns, down to the reports. Names may have * and ?."""
    from hop_lineage_provider.api.columns import find_impact, find_impacts
    from hop_lineage_provider.render import columns as render

    start = start_of(next(iter(names), None), dataset)
    if column and len(names) > 1:
        raise click.UsageError("--column goes with one table. Write each as TABLE.COLUMN.")
    workspace = open_workspace(settings)
    found = [find_impact(workspace, start, column)] if column or dataset else find_impacts(workspace, names)
    report(dict.fromkeys(warning for one in found for warning in one.warnings), strict=strict)
    # The result's shape follows the question, however few match. A file's own name may have a wildcard.
    wildcards = {"*", "?"}.intersection("".join(names)).difference(
        found[0].dataset.name, found[0].column or ""
    )
    if len(names) > 1 or len(found) > 1 or wildcards:
        several = {"text": render.impacts_text, "json": render.impacts_json, "csv": render.impacts_csv}
        emit(several[output_format](found), output)
    else:
        single = {"text": render.impact_text, "json": render.impact_json, "csv": render.impact_csv}
        emit(single[output_format](found[0]), output)


@click.command()
@click.argument("text")
@settings_options(source=True)
@never_ops_option
@strict_option
@format_options()
def search(settings: Settings, text: str, strict: bool, output_format: str, output: str | None) -> None:
    """Find views, tables, pipelines, workflows, columns and semantic items by a part of their name."""
    from hop_lineage_provider.api.search import files_left_out, search_project
    from hop_lineage_provider.render.search import search_json, search_text

    workspace = open_workspace(settings)
    hits, warnings = search_project(workspace, text)
    left_out = [] if hits else files_left_out(workspace)
    report(warnings, strict=strict)
    data: dict[str, object] = {
        "results": search_json(hits),
        "warnings": [warning.to_json() for warning in warnings],
    }
    data |= {"leftOut": left_out} if left_out else {}
    emit(data if output_format == "json" else search_text(hits, text, left_out), output)


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE ...]")
@settings_options()
@never_ops_option
@strict_option
@format_options()
def pipelines(
    settings: Settings, files: tuple[str, ...], strict: bool, output_format: str, output: str | None
) -> None:
    """Describe pipelines: what they read and write, who runs them, and each transform's fields."""
    from hop_lineage_provider.api.pipelines import describe_pipelines
    from hop_lineage_provider.render.pipelines import pipelines_json, pipelines_text

    workspace = open_workspace(settings, near=next(iter(files), None))
    if files and not workspace.has_project and os.path.isfile(files[0]):
        workspace = open_workspace(replace(settings, home=os.path.dirname(os.path.abspath(files[0]))))
    found, warnings = describe_pipelines(workspace, [from_here(file) for file in files])
    report(warnings, strict=strict)
    emit(pipelines_json(found, warnings) if output_format == "json" else pipelines_text(found), output)
