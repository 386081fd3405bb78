"""The entry point. A command's module is imported when it is asked for, and its libraries when it runs."""

import importlib
import os
import sys
from typing import Any

import click

from hop_lineage_provider import __version__
from hop_lineage_provider.cli.output import printable
from hop_lineage_provider.cli.progress_bar import progress_bar
from hop_lineage_provider.core.errors import HopLineageError, ServiceError

_COMMANDS = (
    "export",
    "view",
    "check",
    "trace",
    "impact",
    "diff",
    "search",
    "backends",
    "ops",
    "serve",
    "doctor",
    "demo",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"{__package__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress_bar():
                return super().invoke(ctx)
        except HopLineageError as error:
            failure = error
        except BrokenPipeError:
            raise
        except OSError as error:
            failure = ServiceError("IO_FAILED", str(error))
        click.echo(printable(f"error {failure}"), err=True)
        raise click.exceptions.Exit(failure.exit_status)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="hop-lineage")
def cli() -> None:
    """Lineage, gates and load times for a warehouse modelled in Apache Hop.

    \b
    Exit status: 0 fine; 1 a gate said no; 2 bad input or usage; 3 a service failed.
    """


def main() -> None:
    # Trees and names are not ASCII, whatever the locale of a CI job or a Windows pipe says.
    if not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    cli(prog_name="hop-lineage")
