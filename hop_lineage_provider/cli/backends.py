"""`hop-lineage backends`."""

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import (
    format_options,
    never_ops_option,
    open_workspace,
    settings_options,
)
from hop_lineage_provider.cli.output import emit, printable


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
