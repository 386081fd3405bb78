"""The options that commands share. Those about the project arrive in a command as one `Settings`."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.workspace.settings import Settings

if TYPE_CHECKING:
    from hop_lineage_provider.workspace.workspace import Workspace

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_PROJECT = (
    click.option("--project", "home", metavar="DIR", help="The Hop project. Default: the nearest one above."),
    click.option(
        "--env",
        "environment_files",
        metavar="FILE",
        multiple=True,
        help="A Hop environment file; repeatable.",
    ),
    click.option(
        "--var", "variables", metavar="NAME=VALUE", multiple=True, help="A Hop variable; repeatable."
    ),
    click.option(
        "--os-var",
        metavar="NAME",
        multiple=True,
        help="A secret variable from the process's environment; repeatable.",
    ),
    click.option(
        "--hop-config",
        metavar="PATH",
        envvar="HOP_CONFIG_FOLDER",
        show_envvar=True,
        help="Hop's hop-config.json, for named projects, environments and shared metadata.",
    ),
    click.option("--environment", metavar="NAME", help="An environment of hop-config.json."),
    click.option(
        "--parent",
        "parents",
        metavar="DIR",
        multiple=True,
        help="The parent project, then its parent; repeatable.",
    ),
    click.option(
        "--metadata", metavar="FILE", help="A metadata.json, or its text. It wins over the folders."
    ),
    click.option("--group", metavar="NAME", help="The resource definition group."),
    click.option(
        "--model",
        "models",
        metavar="FILE",
        multiple=True,
        help="A model file, instead of a group; repeatable.",
    ),
    click.option(
        "--pipelines",
        metavar="GLOB",
        multiple=True,
        help="The .hpl and .hwf files to read, or none; repeatable. Default: all but tests.",
    ),
    click.option("--job-namespace", metavar="NAME", help="Default: the backend's, else hop-data-vault."),
    click.option(
        "--dataset-namespace", metavar="NAME", help="Default: the backend's, else each connection's name."
    ),
    click.option(
        "--naming",
        type=click.Choice(("hop", "openlineage")),
        help="Of datasets; openlineage joins other tools' graphs. Default: the backend's, else hop.",
    ),
    click.option("--project-key", metavar="KEY", help="Default: the catalog's key, else the folder's name."),
    click.option(
        "--cache",
        metavar="DIR",
        help="Where derived lineage is kept. Default: HOP_LINEAGE_CACHE, else the user's cache folder.",
    ),
    click.option("--no-cache", is_flag=True, help="Neither read nor write a cache on disk."),
)
_SOURCE = (
    click.option("--backend", metavar="NAME", help="A lineage backend of the project."),
    click.option("--from", "source", metavar="SOURCE", help="models, an export folder or a Marquez URL."),
)
_OPS = (
    click.option(
        "--ops-url",
        metavar="URL",
        envvar="HOP_LINEAGE_OPS_URL",
        show_envvar=True,
        help="The OPS database as a SQLAlchemy URL, instead of the project's profile.",
    ),
    click.option(
        "--executions",
        metavar="NAME|FOLDER",
        help="Hop's execution information, instead of OPS. Default: that of the run configurations.",
    ),
    click.option("--ops-schema", metavar="NAME", help="The schema of the OPS tables."),
    click.option(
        "--ops-profile", metavar="NAME", help="The execution metrics profile, if there are several."
    ),
    click.option(
        "--ops-timezone", metavar="ZONE", help="The zone of the times in the OPS tables. Default: UTC."
    ),
)
_SETTINGS = frozenset(field.name for field in fields(Settings))

strict_option = click.option("--strict", is_flag=True, help="Fail if the lineage may be incomplete.")
no_ops_option = click.option("--no-ops", is_flag=True, help="Leave load times out.")
#: For commands that never read load times, so that a script can pass one set of options to all.
never_ops_option = click.option("--no-ops", is_flag=True, expose_value=False, hidden=True)


def settings_options(*, source: bool = False, ops: bool = False) -> Decorator:
    """The command gets them as the argument `settings`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_settings(**arguments: Any) -> Any:
            given = {name: arguments.pop(name) for name in _SETTINGS & arguments.keys()}
            given["secrets"] = _from_environment(arguments.pop("os_var"))
            if arguments.pop("no_cache"):
                given["cache"] = "none"
            return command(settings=_settings(given, arguments.pop("backend", None)), **arguments)

        return _stacked((*_PROJECT, *(_SOURCE if source else ()), *(_OPS if ops else ())))(with_settings)

    return decorate


def format_options(*more: str) -> Decorator:
    """The command gets `output_format` and `output`."""
    choice = click.Choice(("text", "json", *more))
    return _stacked(
        (
            click.option("--format", "output_format", type=choice, default="text", show_default=True),
            click.option("-o", "--output", metavar="FILE", help="Write the result here instead."),
        )
    )


def open_workspace(settings: Settings, near: str | None = None) -> Workspace:
    """Without --project, the nearest one above the file `near`, else above the working directory."""
    from hop_lineage_provider.hop.project.configuration import find_home
    from hop_lineage_provider.workspace.backends import require_defined
    from hop_lineage_provider.workspace.workspace import Workspace

    if settings.home is None and not settings.environment:
        above_file = find_home(Path(near).parent) if near and os.path.isfile(near) else None
        home = above_file or find_home(Path.cwd())
        if home is None and not (settings.source or settings.hop_config) and _holds_pipelines(Path.cwd()):
            home = Path.cwd()
        settings = replace(settings, home=str(home) if home else None)
    workspace = Workspace(settings)
    context = click.get_current_context()
    if context.obj is not None:
        context.obj.append(workspace)
    if backend := context.params.get("backend"):
        require_defined(workspace, backend)
    return workspace


def _holds_pipelines(folder: Path) -> bool:
    """It does not look deep: the working directory may be a whole home folder."""
    return any(any(folder.glob(f"{above}*.{kind}")) for above in ("", "*/") for kind in ("hpl", "hwf"))


def from_here(path: str) -> str:
    """A file that exists from the working directory is that one; any other is sought in the project."""
    return os.path.abspath(path) if not scheme_of(path) and os.path.exists(path) else path


def _settings(given: dict[str, Any], backend: str | None) -> Settings:
    if backend and given["source"]:
        raise click.UsageError("Give --backend or --from, not both.")
    if not all(pair.find("=") > 0 for pair in given["variables"]):
        raise click.UsageError("--var takes NAME=VALUE.")
    given["variables"] = dict(pair.split("=", 1) for pair in given["variables"])
    for name in ("environment_files", "models", "parents"):
        given[name] = tuple(map(from_here, given[name]))
    given["pipelines"] = tuple(glob for listed in given["pipelines"] for glob in listed.split(","))
    given["metadata"] = given["metadata"] and from_here(given["metadata"])
    if given.get("executions"):
        given["executions"] = from_here(given["executions"])
    return Settings(**{**given, "source": backend or given.get("source")})


def _from_environment(names: Sequence[str]) -> dict[str, str]:
    if unset := [name for name in names if name not in os.environ]:
        raise click.UsageError(f"--os-var: {', '.join(unset)} is not set in the environment.")
    return {name: os.environ[name] for name in names}


def _stacked(options: Sequence[Decorator]) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
