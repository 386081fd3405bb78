"""`hop-lineage marks` and `unused`."""

import click

from hop_lineage_provider.cli.options import (
    format_options,
    never_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.workspace.settings import Settings


@click.command()
@click.argument("names", nargs=-1, metavar="[MARK ...]")
@settings_options(source=True)
@never_ops_option
@strict_option
@format_options("csv")
def marks(
    settings: Settings, names: tuple[str, ...], strict: bool, output_format: str, output: str | None
) -> None:
    """Show where marked columns, such as personal data, end up: in clear, or hashed or masked."""
    from hop_lineage_provider.api.marks import find_marks
    from hop_lineage_provider.render.marks import marks_csv, marks_json, marks_text

    found = find_marks(open_workspace(settings), names)
    report(found.warnings, strict=strict)
    if output_format == "csv":
        emit(marks_csv(found.columns), output)
    else:
        emit((marks_json if output_format == "json" else marks_text)(found.columns, found.warnings), output)


@click.command()
@settings_options(source=True)
@never_ops_option
@strict_option
@format_options("csv")
def unused(settings: Settings, strict: bool, output_format: str, output: str | None) -> None:
    """List the tables and columns that reach no mart, report or other output."""
    from hop_lineage_provider.api.unused import find_unused
    from hop_lineage_provider.render.marks import unused_csv, unused_json, unused_text

    found = find_unused(open_workspace(settings))
    report(found.warnings, strict=strict)
    if output_format == "csv":
        emit(unused_csv(found.tables), output)
    elif output_format == "json":
        emit(unused_json(found.tables, found.outputs, found.warnings), output)
    else:
        emit(unused_text(found.tables, found.outputs, found.warnings, found.lineage), output)
