"""`hop-lineage diff`."""

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import (
    format_options,
    never_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, report


@click.command()
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option("--base", metavar="REF", help="Compare the project with this git revision of it.")
@settings_options()
@never_ops_option
@strict_option
@format_options("markdown")
def diff(
    settings: Settings,
    old: str | None,
    new: str | None,
    base: str | None,
    strict: bool,
    output_format: str,
    output: str | None,
) -> None:
    """Show how lineage changed, and fail if that breaks something.

    OLD and NEW are project folders or export folders. NEW defaults to the project.
    """
    from hop_lineage_provider.api.drift import find_drift, find_drift_since
    from hop_lineage_provider.render.drift import drift_markdown, drift_text

    if bool(base) == bool(old):
        raise click.UsageError("Give either OLD [NEW] or --base REF.")
    workspace = open_workspace(settings)
    drift = find_drift(workspace, old, new) if old else find_drift_since(workspace, base or "")
    formats = {"text": drift_text, "markdown": drift_markdown}
    emit(formats[output_format](drift) if output_format in formats else drift.to_json(), output)
    report(drift.warnings, strict=strict and not drift.blocking)
    if error := drift.error():
        raise error
