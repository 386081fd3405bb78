"""`hop-lineage export`."""

import click

from hop_lineage_provider.cli.options import (
    format_options,
    no_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.workspace.settings import Settings


@click.command()
@click.option(
    "--to", metavar="TARGET", multiple=True, help="A folder, an OpenLineage URL or a backend; repeatable."
)
@click.option("--published", metavar="FOLDER", help="Also write here what the Lineage page needs.")
@click.option("--resend", is_flag=True, help="Also send the jobs that Marquez already holds unchanged.")
@click.option("--prune", is_flag=True, help="Remove from servers this group's jobs that no longer exist.")
@click.option("--dry-run", is_flag=True, help="Only say what would be sent and removed.")
@settings_options(ops=True)
@no_ops_option
@strict_option
@format_options()
def export(
    settings: Settings,
    to: tuple[str, ...],
    resend: bool,
    prune: bool,
    dry_run: bool,
    no_ops: bool,
    strict: bool,
    output_format: str,
    output: str | None,
) -> None:
    """Send the lineage as OpenLineage events, one for each table."""
    from hop_lineage_provider.api.export import export_lineage

    result = export_lineage(
        open_workspace(settings),
        to,
        load_times=not no_ops,
        strict=strict,
        resend=resend,
        prune=prune,
        dry_run=dry_run,
    )
    report(result.warnings)
    published = [f"Published to {safe_url(settings.published)}"] if settings.published and not dry_run else []
    emit(result.to_json() if output_format == "json" else "\n".join((*result.lines(), *published)), output)
    if error := result.error():
        raise error
