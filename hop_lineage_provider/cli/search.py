"""`hop-lineage search`."""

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
@click.argument("text")
@settings_options(source=True)
@never_ops_option
@strict_option
@format_options()
def search(settings: Settings, text: str, strict: bool, output_format: str, output: str | None) -> None:
    """Find views, tables, columns, measures, attributes and selections by a part of their name."""
    from hop_lineage_provider.api.search import search_project
    from hop_lineage_provider.render.search import search_json, search_text

    hits, warnings = search_project(open_workspace(settings), text)
    report(warnings, strict=strict)
    data = {"results": search_json(hits), "warnings": [warning.to_json() for warning in warnings]}
    emit(data if output_format == "json" else search_text(hits, text), output)
