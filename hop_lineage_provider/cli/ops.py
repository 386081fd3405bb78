"""`hop-lineage ops`."""

from collections.abc import Sequence
from typing import Literal

import click

from hop_lineage_provider.cli.options import format_options, from_here, open_workspace, settings_options
from hop_lineage_provider.cli.output import emit, report
from hop_lineage_provider.core.errors import GateError, HopLineageError
from hop_lineage_provider.workspace.settings import Settings

_STATUS_BY_CODE = {"OPS_NO_DATABASE": "NO_DATABASE", "OPS_NO_RUNS": "NO_RUNS"}


def _given(_context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    # An unset shell variable must not quietly mean the default.
    if value is not None and not value.strip():
        raise click.BadParameter("It is empty.", param=option)
    return value and value.strip()


def _limits(_context: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, float]:
    try:
        return {table: float(seconds) for table, seconds in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError as error:
        raise click.BadParameter("It takes TABLE=SECONDS.", param=option) from error


wave_option = click.option(
    "--wave",
    metavar="ID",
    callback=_given,
    help="A DV_WORKFLOW_EXECUTION_ID, or the id of a workflow's run. Default: the latest.",
)


@click.group()
def ops() -> None:
    """Load times, from the OPS tables or the execution information that Hop writes."""


@ops.command()
@wave_option
@click.option("--view", metavar="VIEW", callback=_given, help="Only this view's seed and all that feeds it.")
@click.option("--factor", type=float, default=2, show_default=True, help="Slow is over this many baselines.")
@click.option("--min-duration", type=float, default=0, metavar="SECONDS", help="Shorter loads are not slow.")
@click.option("--min-samples", type=int, default=1, show_default=True, help="Earlier loads needed to judge.")
@click.option("--baseline", type=click.Choice(("mean", "median")), default="mean", show_default=True)
@click.option(
    "--limit",
    "limits",
    metavar="TABLE=SECONDS",
    multiple=True,
    callback=_limits,
    help="A fixed longest time for a table, instead of the rule; repeatable.",
)
@click.option("--fail-on-empty", is_flag=True, help="Also exit with 1 if a table read 0 rows unusually.")
@settings_options(ops=True)
@format_options()
def slow(
    settings: Settings,
    wave: str | None,
    view: str | None,
    factor: float,
    min_duration: float,
    min_samples: int,
    baseline: Literal["mean", "median"],
    limits: dict[str, float],
    fail_on_empty: bool,
    output_format: str,
    output: str | None,
) -> None:
    """Find loads that took far longer than usual. Exits with 1 if there are any."""
    from hop_lineage_provider.api.load_scope import view_scope
    from hop_lineage_provider.api.slow_loads import find_slow_loads
    from hop_lineage_provider.ops.overview import describe_empty
    from hop_lineage_provider.ops.rule import SlowRule
    from hop_lineage_provider.render.alert import check_text

    rule = SlowRule(
        factor=factor, min_duration=min_duration, min_samples=min_samples, baseline=baseline, limits=limits
    )
    try:
        workspace = open_workspace(settings, near=view)
        found = find_slow_loads(
            workspace, rule, view_scope(workspace, from_here(view)) if view else None, wave
        )
    except HopLineageError as error:
        if output_format == "json":
            emit(
                {"status": _STATUS_BY_CODE.get(error.code, "ERROR"), "code": error.code, "loads": []}, output
            )
        raise
    report(found.check.warnings)
    emit(found.check.to_json() if output_format == "json" else check_text(found.check, found.loads), output)
    if found.loads:
        raise GateError("SLOW_LOAD", ", ".join(load.table for load in found.loads))
    if fail_on_empty and found.check.empty:
        raise GateError("EMPTY_LOAD", describe_empty(found.check.empty))


@ops.command("report")
@wave_option
@settings_options(ops=True)
@format_options("markdown", "html")
def overview(settings: Settings, wave: str | None, output_format: str, output: str | None) -> None:
    """Show what a wave loaded, when, and how long it took."""
    from hop_lineage_provider.api.load_times import report_wave
    from hop_lineage_provider.render.wave import WAVE_FORMATS

    found = report_wave(open_workspace(settings), wave)
    report(found.warnings)
    emit(WAVE_FORMATS[output_format](found), output)


@ops.command()
@click.option(
    "--to", metavar="TARGET", multiple=True, help="A folder, an OpenLineage URL or a backend; repeatable."
)
@wave_option
@click.option(
    "--since",
    metavar="TIME",
    callback=_given,
    help="Instead of one wave, all runs that ended since (ISO 8601).",
)
@settings_options(ops=True)
@format_options()
def export(
    settings: Settings,
    to: tuple[str, ...],
    wave: str | None,
    since: str | None,
    output_format: str,
    output: str | None,
) -> None:
    """Send each table's real load as OpenLineage START and COMPLETE or FAIL events."""
    from hop_lineage_provider.api.load_runs import export_load_runs
    from hop_lineage_provider.ops.clock import parse_instant

    start = parse_instant(since, "--since") if since else None
    result = export_load_runs(open_workspace(settings), to, wave, start)
    report(result.sent.warnings)
    emit(result.to_json() if output_format == "json" else str(result), output)
    if error := result.sent.error():
        raise error


@ops.command()
@click.option(
    "--dialect",
    type=click.Choice(("postgresql", "mysql", "mariadb", "mssql", "snowflake", "sqlite")),
    help="Default: that of --ops-url, else postgresql.",
)
@click.option("--indexes-only", is_flag=True, help="For tables that Hop has already created.")
@settings_options(ops=True)
@format_options()
def ddl(
    settings: Settings, dialect: str | None, indexes_only: bool, output_format: str, output: str | None
) -> None:
    """Print the OPS tables' CREATE statements and the indexes that we suggest. Nothing is run."""
    from hop_lineage_provider.ops.connect import parse_url
    from hop_lineage_provider.ops.schema import ddl_statements

    dialect = dialect or (
        parse_url(settings.ops_url).get_backend_name() if settings.ops_url else "postgresql"
    )
    statements = ddl_statements(dialect, settings.ops_schema, indexes_only=indexes_only)
    script = "\n\n".join(f"{statement};" for statement in statements) or f"-- {dialect} needs no indexes."
    emit({"dialect": dialect, "statements": statements} if output_format == "json" else script, output)
