"""`hop-lineage trace`."""

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import (
    Command,
    format_options,
    never_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.cli.view import direction_choice
from hop_lineage_provider.core.question import DatasetSeed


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
