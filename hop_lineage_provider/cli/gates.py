"""`hop-lineage check` and `diff`."""

import click

from hop_lineage_provider.cli.options import (
    format_options,
    from_here,
    never_ops_option,
    open_workspace,
    settings_options,
    strict_option,
)
from hop_lineage_provider.cli.output import emit, printable, report
from hop_lineage_provider.workspace.settings import Settings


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


@click.command()
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option("--base", metavar="REF", help="Compare the project with this git revision of it.")
@click.option(
    "--fail-on",
    type=click.Choice(["blocking", "warning", "info", "never"], case_sensitive=False),
    help="The least severity that fails. Default: that of lineage-policy.toml, else blocking.",
)
@settings_options()
@never_ops_option
@strict_option
@format_options("markdown")
def diff(
    settings: Settings,
    old: str | None,
    new: str | None,
    base: str | None,
    fail_on: str | None,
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
    drift = (
        find_drift(workspace, old, new, fail_on=fail_on)
        if old
        else find_drift_since(workspace, base or "", fail_on=fail_on)
    )
    formats = {"text": drift_text, "markdown": drift_markdown}
    emit(formats[output_format](drift) if output_format in formats else drift.to_json(), output)
    report(drift.warnings, strict=strict and not drift.error())
    if error := drift.error():
        raise error
