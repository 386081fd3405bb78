"""`hop-lineage backends`, `doctor`, `demo` and `serve`."""

import shlex
import socket
from itertools import groupby
from pathlib import Path

import click

from hop_lineage_provider.cli.options import (
    format_options,
    never_ops_option,
    no_ops_option,
    open_workspace,
    settings_options,
)
from hop_lineage_provider.cli.output import emit, printable
from hop_lineage_provider.core.errors import GateError, InputError
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.workspace.settings import Settings

_SHOWN = 8


@click.command()
@click.argument("names", metavar="[BACKEND]...", nargs=-1)
@settings_options()
@never_ops_option
@format_options()
def backends(settings: Settings, names: tuple[str, ...], output_format: str, output: str | None) -> None:
    """List the backends and test each. A disabled one's failure does not count.

    BACKEND is a backend's name, a folder or a URL. Default: all of the project's.
    """
    from hop_lineage_provider.api.backend_tests import probe_backends

    result = probe_backends(open_workspace(settings), names, disabled_too=True)
    lines = []
    for probe in result.probes:
        about = ", ".join(filter(None, (probe.kind, None if probe.enabled else "disabled")))
        title = f"{probe.name} ({about})" if about else probe.name
        lines.append(f"{'ok' if probe.ok else 'FAILED':8} {title}\n{'':8} {probe.error or probe.message}")
    emit(result.to_json() if output_format == "json" else printable("\n".join(lines)), output)
    if error := result.error():
        raise error


@click.command()
@settings_options(source=True, ops=True)
@no_ops_option
@format_options()
def doctor(settings: Settings, no_ops: bool, output_format: str, output: str | None) -> None:
    """Show what was found and where, and what is wrong with its fix."""
    from hop_lineage_provider.api.doctor import examine

    findings = examine(open_workspace(settings), ops=not no_ops)
    problems, warnings = (sum(one.status == status for one in findings) for status in ("problem", "warning"))
    lines = []
    for section, own in groupby(findings, lambda finding: finding.section):
        lines.append(section)
        troubles: dict[tuple[str, str | None], list[str]] = {}
        for one in own:
            if one.code:
                troubles.setdefault((f"{one.status.upper()} {one.code}", one.fix), []).append(one.message)
            else:
                lines.append(f"  {one.message}")
        for (label, fix), messages in troubles.items():
            lines += [f"  {label}: {_repeats(messages)}", f"    Fix: {fix}"]
    lines += ["", f"Problems: {problems}. Warnings: {warnings}."]
    data = {"ok": not problems, "findings": [one._asdict() for one in findings]}
    emit(data if output_format == "json" else printable("\n".join(lines)), output)
    if problems:
        raise GateError("PROBLEMS_FOUND", "The report lists each with its fix.")


#: The commands to try on each sample.
_SAMPLES = {
    "city-bikes": ("view f_trips-upstream", "trace f_trips.overtime_charge"),
    "coffee-roaster": ("view roast_plan-upstream", "impact shop.customers.email", "pipelines"),
}


def _repeats(messages: list[str]) -> str:
    """The messages of one code. A cause that several tables share is said once."""
    if len(messages) == 1:
        return messages[0]
    by_cause: dict[str, list[tuple[str, str]]] = {}
    for message in messages:
        table, found, cause = message.partition(", table ")[2].partition(": ")
        by_cause.setdefault(cause if found else message, []).append((table, message))
    causes = [
        same[0][1] if len(same) == 1 else f"{some_of((table for table, _ in same), 3)}: {cause}"
        for cause, same in by_cause.items()
    ]
    rest = [f"And {len(causes) - _SHOWN} more. `--format json` lists all."] if len(causes) > _SHOWN else []
    return "\n    ".join((f"{len(messages)} times.", *causes[:_SHOWN], *rest))


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--sample",
    type=click.Choice(list(_SAMPLES)),
    default="city-bikes",
    show_default=True,
    help="city-bikes has Data Hopper EDW models; coffee-roaster has only pipelines and workflows.",
)
def demo(folder: Path, sample: str) -> None:
    """Write a sample project to try things on."""
    from hop_lineage_provider.api.sample import write_sample

    dag = write_sample(folder, sample)
    tries = (*_SAMPLES[sample], "ops slow", "serve")
    lines = (
        f"The {sample} sample is in {folder}, with an example Dag, {dag}. Try:",
        f"  cd {shlex.quote(str(folder))}",
        *(f"  hop-lineage {command}" for command in tries),
    )
    emit("\n".join(lines))


_LOOPBACK = "127.0.0.1"


@click.command()
@settings_options(source=True, ops=True)
@click.option("--no-ops", is_flag=True, help="Leave load times out.")
@click.option(
    "--published", metavar="FOLDER", help="Show what exports have published there, not the project."
)
@click.option("--git-url", metavar="URL", help="For links to model files.")
@click.option(
    "--preview-rows", type=click.IntRange(0), default=0, metavar="N", help="Allow previews of N rows."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0: any free one."
)
def serve(settings: Settings, no_ops: bool, preview_rows: int, port: int) -> None:
    """Serve the Lineage page on this machine, without Airflow."""
    import uvicorn

    from hop_lineage_provider.web.local import local_app
    from hop_lineage_provider.web.projects import page_project

    workspace = open_workspace(settings)
    page_project(workspace)  # A wrong folder is an error here and now, not one in the browser.
    app = local_app(workspace.settings, preview_rows, load_times=not no_ops)
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            "PORT_IN_USE", f"Cannot listen on port {port}. Choose another with --port."
        ) from error
    with listener:
        click.echo(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/ui/")
        click.echo("Press Ctrl+C to stop.", err=True)
        try:
            uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
        except KeyboardInterrupt:
            return
