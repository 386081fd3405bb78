"""`hop-lineage serve`"""

import socket

import click

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.cli.options import open_workspace, settings_options
from hop_lineage_provider.core.errors import InputError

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

    from hop_lineage_provider.api.page_project import page_project
    from hop_lineage_provider.web.local import local_app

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
