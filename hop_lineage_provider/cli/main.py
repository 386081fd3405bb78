"""The entry point. A command's module is imported when it is asked for, and its libraries when it runs."""

import gc
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from hop_lineage_provider import __version__
from hop_lineage_provider.cli.output import printable, progress_bar
from hop_lineage_provider.core.collecting import seldom_collecting
from hop_lineage_provider.core.errors import InputError, as_product_error

#: Each with its module, in the order that the help shows.
_COMMANDS = {
    "export": "export",
    **dict.fromkeys(("view", "trace", "impact", "search", "pipelines"), "questions"),
    **dict.fromkeys(("marks", "unused"), "marks"),
    **dict.fromkeys(("check", "diff"), "gates"),
    "ops": "ops",
    "rerun": "rerun",
    **dict.fromkeys(("backends", "serve", "doctor", "demo"), "setup"),
}
# As a shell reports SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__package__}.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_statuses():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_statuses(), progress_bar(), seldom_collecting():
            return super().invoke(ctx)


@contextmanager
def _exit_statuses() -> Iterator[None]:
    """Python and click end on 1 for nearly any trouble, which a script would take for a gate's no."""
    try:
        yield
    except click.exceptions.Exit:
        raise
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        raise click.exceptions.Exit(InputError.exit_status) from None
    except BrokenPipeError:
        raise click.exceptions.Exit(_PIPE_CLOSED) from None
    except (KeyboardInterrupt, click.Abort):
        _end("Interrupted.", _INTERRUPTED)
    except Exception as error:
        failure = as_product_error(error)
        _end(f"error {failure}", failure.exit_status)


def _end(message: str, status: int) -> NoReturn:
    with suppress(OSError):
        click.echo(printable(message), err=True)
    raise click.exceptions.Exit(status)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="hop-lineage")
def cli() -> None:
    """Lineage, gates and load times for the pipelines and models of an Apache Hop project.

    \b
    Exit status: 0 fine; 1 a gate said no; 2 bad input or usage; 3 a service failed.
    """


def main() -> None:
    # Trees and names are not ASCII, whatever the locale of a CI job or a Windows pipe says.
    if not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # What is put here is never freed, which for a large lineage takes a tenth of a command's time.
    kept: list[object] = []
    kept.append(kept)
    try:
        cli(prog_name="hop-lineage", obj=kept)
    finally:
        # Otherwise Python looks through a large lineage for garbage as it exits.
        gc.freeze()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                # Python would try again as it exits, print the failure and change the status.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
