"""`hop-lineage rerun`."""

import click

from hop_lineage_provider.cli.ops import wave_option
from hop_lineage_provider.cli.options import format_options, open_workspace, settings_options, strict_option
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.workspace.settings import Settings


@click.command()
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@wave_option
@click.option("--all", "everything", is_flag=True, help="Plan every load of the project or group.")
@click.option("--whole-workflows", is_flag=True, help="List a workflow in place of what cannot run alone.")
@settings_options(ops=True)
@click.option("--no-ops", is_flag=True, help="Read no load times. It needs TABLE or --all.")
@strict_option
@format_options()
def rerun(
    settings: Settings,
    tables: tuple[str, ...],
    wave: str | None,
    everything: bool,
    whole_workflows: bool,
    no_ops: bool,
    strict: bool,
    output_format: str,
    output: str | None,
) -> None:
    """Show what is stale, and what to run again, in stages. Nothing is run.

    It starts from the tables, or else from what failed or never ran in the latest wave.
    """
    from hop_lineage_provider.api.rerun import plan_rerun
    from hop_lineage_provider.render.rerun import rerun_text

    if no_ops and not (tables or everything):
        raise click.UsageError("Without load times, name a table or give --all.")
    plan = plan_rerun(
        open_workspace(settings), tables, wave=wave, everything=everything, whole_workflows=whole_workflows
    )
    report(plan.warnings, strict=strict)
    emit(plan.to_json() if output_format == "json" else rerun_text(plan), output)
