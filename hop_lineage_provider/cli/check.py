"""`hop-lineage check`."""

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import (
    format_options,
    from_here,
    never_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, printable, report


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE.hlv]...")
@settings_options(source=True)
@never_ops_option
@strict_option
@format_options()
def check(
    settings: Settings, files: tuple[str, ...], strict: bool, output_format: str, output: str | None
) -> None:
    """The gate: every view's seed resolves. Default: all views of the project."""
    from hop_lineage_provider.api.check import check_seeds

    workspace = open_workspace(settings, near=files[0] if files else None)
    result = check_seeds(workspace, [from_here(file) for file in files], strict=strict)
    report(result.warnings)
    lines = [
        f"{'ok     ' if one.seed else 'MISSING'}  {one.view}  {one.seed.id if one.seed else ''}"
        for one in result.checks
    ]
    emit(
        result.to_json() if output_format == "json" else printable("\n".join(map(str.rstrip, lines))), output
    )
    if error := result.error():
        raise error
