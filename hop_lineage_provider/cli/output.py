"""Results go to standard output or a file; warnings go to standard error."""

import json
import re
from collections.abc import Iterable

import click

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.paths import to_path, write_atomically
from hop_lineage_provider.core.text_files import well_formed
from hop_lineage_provider.core.warning import LineageWarning, refuse_warnings

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def emit(result: object, output: str | None = None) -> None:
    """Text as it is, anything else as JSON."""
    text = result if isinstance(result, str) else json.dumps(result, indent=2, ensure_ascii=False)
    text = well_formed(text if text.endswith("\n") else f"{text}\n")
    if output is None or output == "-":
        click.echo(text, nl=False)
        return
    try:
        write_atomically(to_path(output), text.encode())
    except OSError as error:
        raise InputError("WRITE_FAILED", f"Cannot write {output}: {error.strerror or error}") from error


def report(warnings: Iterable[LineageWarning], *, strict: bool = False) -> None:
    warnings = list(warnings)
    if strict:
        refuse_warnings(warnings)
    for warning in warnings:
        click.echo(printable(f"warning {warning}"), err=True)


def printable(text: str) -> str:
    return _CONTROL.sub("?", well_formed(text))
