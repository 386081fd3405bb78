"""`hop-lineage impact`."""

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import format_options, open_workspace
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.cli.trace import start_of, start_options


@click.command()
@click.argument("name", required=False, metavar="TABLE[.COLUMN]")
@start_options
@format_options("csv")
def impact(
    settings: Settings,
    name: str | None,
    dataset: tuple[str, str] | None,
    column: str | None,
    strict: bool,
    output_format: str,
    output: str | None,
) -> None:
    """Show what breaks without a table or a column, down to the reports."""
    from hop_lineage_provider.api.columns import find_impact
    from hop_lineage_provider.render.columns import impact_csv, impact_json, impact_text

    start = start_of(name, dataset)
    result = find_impact(open_workspace(settings), start, column)
    report(result.warnings, strict=strict)
    emit({"text": impact_text, "json": impact_json, "csv": impact_csv}[output_format](result), output)
