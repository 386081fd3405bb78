"""A Hop project in one environment: its home, variables, metadata and catalogs."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.file_watch import FileWatch
from hop_lineage_provider.core.paths import AnyPath, entries, scheme_of, to_path
from hop_lineage_provider.core.text_files import read_json_object
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.catalog import Catalog
from hop_lineage_provider.hop.metadata import Metadata
from hop_lineage_provider.hop.metadata_objects import CatalogDefinition
from hop_lineage_provider.hop.variables import Variables

CONFIG_FILE = "project-config.json"
HOP_SUFFIXES = (".hdv", ".hbv", ".hdm", ".hsm", ".hlv")

_DEFAULT_CATALOG = "local-catalog"
_SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__", "catalog-versions"})


class Project:
    """
    :param environment_files: A relative path starts from `home`.
    :param variables: These win over the project's own, which win over the environment files, as in Hop.
    :param key: Instead of the folder's name, in job namespaces and catalog keys.
    :param watch: Is told of every file and folder before it is read.
    """

    def __init__(
        self,
        home: AnyPath,
        environment_files: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
        key: str | None = None,
        watch: FileWatch | None = None,
    ) -> None:
        # Links are not followed: the name that the user gave the folder is the project's key.
        self.home: AnyPath = Path(os.path.abspath(home)) if isinstance(home, Path) else home
        if not self.home.is_dir():
            raise InputError("PROJECT_NOT_FOUND", f"The project folder {self.home} does not exist.")
        self.key = key or self.home.name or "project"
        self.warnings: list[LineageWarning] = []
        self._home_text = str(self.home).replace("\\", "/").rstrip("/")
        self._catalogs: dict[str, Catalog] = {}
        self._watch = watch
        self._watched(self.home, *HOP_SUFFIXES)

        file = self._watched(self.home / CONFIG_FILE)
        config = read_json_object(file) if file.exists() else {}
        explicit = dict(variables or {})
        values = self._environment(environment_files, explicit)
        self.variables = Variables(values | explicit)
        self.metadata = Metadata(self._metadata_folders(config))
        own = _listed_variables(config.get("config"), file)
        self._warn_of_overrides(values, own, explicit)
        self.variables = Variables(_overlay(values, own) | explicit)
        if parent := config.get("parentProjectName"):
            message = (
                f"{CONFIG_FILE} names the parent project {parent}, which is not read. "
                "Connections, configurations and variables that only it defines are missing."
            )
            self.warnings.append(LineageWarning("PARENT_PROJECT_NOT_READ", message, CONFIG_FILE))

    @cached_property
    def public_variables(self) -> Variables:
        """Without secrets, for text that ends up in events and on the page."""
        secret: set[str] = set()
        for name in self.metadata.names("rdbms"):
            try:
                connection = self.metadata.connection(name)
            except FileError:
                continue  # It is reported if a model uses it.
            secret |= self.variables.names_behind(connection.password if connection else "")
        return self.variables.without_secrets(frozenset(secret - {"PROJECT_HOME"}))

    @property
    def feed_namespace(self) -> str:
        return f"hop/{self.key}/sources"

    @property
    def has_feeds(self) -> bool:
        """Whether a catalog holds feeds under this project's key."""
        names = [definition.name for definition in self.metadata.catalogs()] or [_DEFAULT_CATALOG]
        return any(self.catalog(name).has(self.feed_namespace) for name in names)

    def path(self, text: str, base: AnyPath | None = None, setting: str | None = None) -> AnyPath:
        """A path as written in a Hop file. A relative one starts from `base`, by default the home."""
        resolved = self.variables.require(text, setting or f"The path {text}").strip().replace("\\", "/")
        if resolved == self._home_text or resolved.startswith(f"{self._home_text}/"):
            base, resolved = self.home, resolved[len(self._home_text) :].lstrip("/")
        elif scheme_of(resolved) or resolved.startswith("/"):
            base, resolved = to_path(resolved if scheme_of(resolved) else posixpath.normpath(resolved)), ""
        path = base or self.home
        for part in resolved.split("/"):
            path = path.parent if part == ".." else path / part if part not in ("", ".") else path
        outside_home = self._watch is not None and not str(path).startswith(self._home_text + "/")
        return self._watched(path) if outside_home and path.suffix.lower() in HOP_SUFFIXES else path

    def relative(self, path: AnyPath | str) -> str:
        """The path as messages show it: from the home, when it is inside."""
        return str(path).replace("\\", "/").removeprefix(f"{self._home_text}/")

    def portable(self, path: AnyPath) -> str:
        """The path as Hop saves it."""
        relative = self.relative(path)
        return relative if relative == str(path).replace("\\", "/") else f"${{PROJECT_HOME}}/{relative}"

    def files(self, *suffixes: str) -> list[AnyPath]:
        """Every file of these kinds in the project, in a fixed order."""
        return [file for file in self._all_files if file.suffix.lower() in suffixes]

    def catalog(self, *preferred: str | None) -> Catalog:
        """The first catalog named, else the only enabled one, else Hop's usual one."""
        defined = {definition.name: definition for definition in self.metadata.catalogs()}
        enabled = [name for name, definition in defined.items() if definition.enabled]
        name = next(filter(None, preferred), enabled[0] if len(enabled) == 1 else _DEFAULT_CATALOG)
        if name not in self._catalogs:
            folder = defined.get(name, CatalogDefinition(name=name)).storage_directory
            catalog = Catalog(name, self.path(folder, setting=f"The folder of catalog {name}"), self._watched)
            self._catalogs[name] = catalog
        return self._catalogs[name]

    @cached_property
    def _all_files(self) -> list[AnyPath]:
        return sorted(_walk(self.home), key=str)

    def _watched(self, path: AnyPath, *suffixes: str) -> AnyPath:
        if self._watch:
            self._watch.watch(path, *suffixes)
        return path

    def _environment(self, files: Sequence[str], explicit: Mapping[str, str]) -> dict[str, str]:
        values = {"PROJECT_HOME": self._home_text, "HOP_PROJECT_NAME": self.key, "HOP_ENVIRONMENT_NAME": ""}
        for name in files:
            self.variables = Variables({**values, **explicit})
            file = self._watched(self.path(name, setting=f"The environment file {name}"))
            content = read_json_object(file)
            if "variables" not in content and "config" not in content:
                raise FileError("BAD_VALUE", file, 'it is not a Hop environment file: it has no "variables"')
            values = _overlay(values, _listed_variables(content.get("config") or content, file))
        return values

    def _metadata_folders(self, config: Mapping[str, Any]) -> list[AnyPath]:
        folder = config.get("metadataBaseFolder", "${PROJECT_HOME}/metadata")
        return (
            [self._watched(self.path(str(folder), setting=f"metadataBaseFolder in {CONFIG_FILE}"), ".json")]
            if folder
            else []
        )

    def _warn_of_overrides(
        self, environment: Mapping[str, str], own: Mapping[str, str | None], explicit: Mapping[str, str]
    ) -> None:
        for name, value in own.items():
            if name in environment and environment[name] != value and name not in explicit:
                message = (
                    f"{name} is set in an environment file and in {CONFIG_FILE}. As in Hop, the latter wins."
                )
                self.warnings.append(LineageWarning("VARIABLE_OVERRIDDEN", message, CONFIG_FILE))


def find_home(start: Path) -> Path | None:
    """The nearest folder with a project's configuration file, from `start` upwards."""
    start = Path(os.path.abspath(start))
    return next((folder for folder in (start, *start.parents) if (folder / CONFIG_FILE).is_file()), None)


def _listed_variables(holder: object, file: AnyPath) -> dict[str, str | None]:
    listed = (holder.get("variables") if isinstance(holder, dict) else None) or []
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        raise FileError("BAD_VALUE", file, '"variables" should be a list of objects with "name" and "value"')
    return {
        str(entry["name"]): None if entry.get("value") is None else str(entry["value"])
        for entry in listed
        if entry.get("name")
    }


def _overlay(values: Mapping[str, str], later: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**values, **later}.items() if value is not None}


def _walk(home: AnyPath) -> Iterator[AnyPath]:
    """Hop's own kinds of file. Hidden folders are passed over, and so are projects nested in this one."""
    pending, seen = [home], set()
    while pending:
        folder = pending.pop()
        inside = entries(folder)
        identity = os.path.realpath(folder) if isinstance(folder, Path) else str(folder)
        if identity in seen or (folder != home and any(entry.name == CONFIG_FILE for entry in inside)):
            continue
        seen.add(identity)
        for entry in inside:
            if entry.name.startswith(".") or entry.name.endswith(".json") or entry.name in _SKIPPED_FOLDERS:
                continue
            if not entry.is_dir():
                yield entry
            elif not isinstance(entry, Path) or os.access(entry, os.R_OK | os.X_OK):
                pending.append(entry)
