"""`hop-lineage export`."""

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import (
    format_options,
    no_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.core.errors import ServiceError


@click.command()
@click.option(
    "--to", metavar="TARGET", multiple=True, help="A folder, an OpenLineage URL or a backend; repeatable."
)
@click.option("--published", metavar="FOLDER", help="Also write here what the Lineage page needs.")
@settings_options(ops=True)
@no_ops_option
@strict_option
@format_options()
def export(
    settings: Settings,
    to: tuple[str, ...],
    no_ops: bool,
    strict: bool,
    output_format: str,
    output: str | None,
) -> None:
    """Send the lineage as OpenLineage events, one for each table."""
    from hop_lineage_provider.api.export import export_lineage

    result = export_lineage(open_workspace(settings), to, load_times=not no_ops, strict=strict)
    report(result.warnings)
    lines = [
        f"{one.delivered} of {result.event_count} events sent to {one.target}" for one in result.receipts
    ]
    emit(result.to_json() if output_format == "json" else "\n".join(lines), output)
    if result.errors:
        raise ServiceError("EXPORT_FAILED", "\n  ".join(("Not everything arrived:", *result.errors)))
