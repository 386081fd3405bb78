"""`hop-lineage doctor`."""

from itertools import groupby

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import format_options, no_ops_option, open_workspace, settings_options
from hop_lineage_provider.cli.output import emit, printable
from hop_lineage_provider.core.errors import GateError


@click.command()
@settings_options(source=True, ops=True)
@no_ops_option
@format_options()
def doctor(settings: Settings, no_ops: bool, output_format: str, output: str | None) -> None:
    """Show what was found and where, and what is wrong with its fix."""
    from hop_lineage_provider.api.doctor.examination import examine

    findings = examine(open_workspace(settings), ops=not no_ops)
    problems, warnings = (sum(one.status == status for one in findings) for status in ("problem", "warning"))
    lines = []
    for section, own in groupby(findings, lambda finding: finding.section):
        lines.append(section)
        for one in own:
            trouble = f"  {one.status.upper()} {one.code}: {one.message}\n    Fix: {one.fix}"
            lines.append(trouble if one.code else f"  {one.message}")
    lines += ["", f"Problems: {problems}. Warnings: {warnings}."]
    data = {"ok": not problems, "findings": [one._asdict() for one in findings]}
    emit(data if output_format == "json" else printable("\n".join(lines)), output)
    if problems:
        raise GateError("PROBLEMS_FOUND", "The report lists each with its fix.")
