"""A Hop project in one environment: its home, variables, metadata and catalogs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.files import AnyPath, entries, scheme_of
from hop_lineage_provider.hop.project.catalog import Catalog, RecordSummary
from hop_lineage_provider.hop.project.configuration import Configuration, ProjectContext
from hop_lineage_provider.hop.project.installation import CONFIG_FILE
from hop_lineage_provider.hop.project.key import ProjectKey, infer_key
from hop_lineage_provider.hop.project.metadata import GROUP, CatalogDefinition, Metadata
from hop_lineage_provider.hop.project.paths import as_text, resolve_path
from hop_lineage_provider.hop.variables import Variables

HOP_SUFFIXES = (".hdv", ".hbv", ".hdm", ".hsm", ".hsl", ".hlv")
PIPELINE_SUFFIXES = (".hpl", ".hwf")

_LISTED_SUFFIXES = (*HOP_SUFFIXES, *PIPELINE_SUFFIXES)
_WATCHED_SUFFIXES = (*_LISTED_SUFFIXES, CONFIG_FILE)
_DEFAULT_CATALOG = "local-catalog"
_SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__", "catalog-versions"})


class Project:
    """
    :param environment_files: A relative path starts from `home`.
    :param variables: These win over the project's own, which win over the environment files, as in Hop.
    :param key: Instead of the one that the project shows, in job namespaces and catalog keys.
    """

    def __init__(
        self,
        home: AnyPath,
        environment_files: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
        key: str | None = None,
        context: ProjectContext | None = None,
    ) -> None:
        # Links are not followed: the name that the user gave the folder may be the project's key.
        self.home: AnyPath = Path(os.path.abspath(home)) if isinstance(home, Path) else home
        if not self.home.is_dir():
            raise InputError("PROJECT_NOT_FOUND", f"The project folder {self.home} does not exist.")
        self.context = context or ProjectContext()
        self.context.watched(self.home, *_WATCHED_SUFFIXES)
        self.configuration = Configuration(self.home, environment_files, variables or {}, self.context)
        self.variables = self.configuration.variables
        self.metadata = Metadata(self.configuration.sources)
        self.warnings = self.configuration.warnings
        #: Of the catalogs' records that were asked for, by their files. A missing one is None.
        self.records: dict[str, RecordSummary | None] = {}
        self._given_key = key
        self._inside = f"{as_text(self.home)}/"
        self._catalogs: dict[tuple[str | None, ...], Catalog] = {}

    @cached_property
    def found_key(self) -> ProjectKey:
        if self._given_key:
            return ProjectKey(self._given_key, "given explicitly")
        folders = []
        # Whoever needs a broken catalog reports it. A project of pipelines can do without.
        with suppress(FileError):
            folders = [self.context.watched(catalog.folder / "hop").parent for catalog in self.catalogs()]
        return infer_key(self.home.name, folders, lambda: self.files(".hlv", ".hdm"))

    @property
    def key(self) -> str:
        return self.found_key.value

    @cached_property
    def group_names(self) -> frozenset[str] | None:
        """None when some of the metadata cannot be read, so that there may be more."""
        if not any(one.code in ("PARENT_NOT_FOUND", "METADATA_NOT_FOUND") for one in self.warnings):
            with suppress(InputError):
                return frozenset((*self.metadata.names(GROUP), *(one.name for one in self.metadata.groups())))
        return None

    @property
    def feed_namespace(self) -> str:
        return f"hop/{self.key}/sources"

    @cached_property
    def public_variables(self) -> Variables:
        """Without secrets, for text that ends up in events and on the page."""
        return self.variables.without_secrets(self.secret_names)

    @cached_property
    def secret_names(self) -> frozenset[str]:
        """The variables that are secrets whatever they are called."""
        secret = set(self.context.secret_names)
        for name in self.metadata.names("rdbms"):
            # A broken connection is reported if a model uses it.
            with suppress(FileError):
                connection = self.metadata.connection(name)
                secret |= self.variables.names_behind(connection.password if connection else "")
        return frozenset(secret - {"PROJECT_HOME"})

    @property
    def has_secret_path(self) -> bool:
        """Whether a secret variable has gone into a path."""
        public, every = self.public_variables, self.variables
        written = list(self.configuration.written_paths)
        return any(public.expand(text) != every.expand(text) for text in written)

    def shown_variable(self, name: str) -> str | None:
        """Its value, or `${NAME}` for a secret. None if it is unset."""
        return self.variables.get(name) and self.public_variables.expand(f"${{{name}}}")

    def path(self, text: str, base: AnyPath | None = None, setting: str | None = None) -> AnyPath:
        """A path as written in a Hop file. A relative one starts from `base`, by default the home."""
        resolved = self.variables.require(text, setting or f"The path {text}")
        self.configuration.written_paths.add(text)
        path = resolve_path(resolved, self.home, base or self.home, self.context.open_path)
        return self.watched(path) if self.context.watch and path.suffix.lower() in _LISTED_SUFFIXES else path

    def watched(self, path: AnyPath) -> AnyPath:
        """Has changes noticed to a file that is about to be read."""
        watch = self.context.watch
        if watch and not watch.has((self.home, _WATCHED_SUFFIXES), path):
            # The coming of such a file shows in the home's listing.
            is_awaited = path.suffix.lower() in _LISTED_SUFFIXES and self._is_walked(path)
            if not is_awaited or (isinstance(path, Path) and os.path.exists(path)):
                watch.watch(path)
        return path

    def watched_folder(self, folder: AnyPath) -> AnyPath:
        """The same for the Hop files in a folder."""
        return folder if self._is_walked(folder / "any") else self.context.watched(folder, *_LISTED_SUFFIXES)

    def named(self, name: str) -> AnyPath:
        """The file that `relative` gives this name, or one that differs only in letter case."""
        return resolve_path(name, self.home, self.home, self.context.open_path)

    def as_named(self, name: str) -> AnyPath:
        """The same without asking the disk."""
        is_outside = name.startswith("/") or scheme_of(name) or os.path.isabs(name)
        return self.context.open_path(name) if is_outside else self.home if name == "." else self.home / name

    def relative(self, path: AnyPath | str) -> str:
        """The path as messages show it: from the home, when it is inside."""
        return as_text(path).removeprefix(self._inside)

    def portable(self, path: AnyPath | str) -> str:
        """The path as Hop saves it."""
        relative = self.relative(path)
        return relative if relative == as_text(path) else f"${{PROJECT_HOME}}/{relative}"

    def files(self, *suffixes: str) -> list[AnyPath]:
        """Every file of these kinds in the project, in a fixed order."""
        return [self.home / name for name in self.file_names(*suffixes)]

    def file_names(self, *suffixes: str) -> list[str]:
        """The same, as paths in the project."""
        return [name for name in self._file_names if name.lower().endswith(suffixes)]

    def catalog(self, *preferred: str | None) -> Catalog:
        """The first catalog named, else the only enabled one, else Hop's usual one."""
        if preferred not in self._catalogs:
            defined = {definition.name: definition for definition in self.metadata.catalogs()}
            enabled = [name for name, definition in defined.items() if definition.enabled]
            name = next(filter(None, preferred), enabled[0] if len(enabled) == 1 else _DEFAULT_CATALOG)
            if (name,) not in self._catalogs:
                stored = defined.get(name, CatalogDefinition(name=name)).storage_directory
                folder = self.path(stored, setting=f"The folder of catalog {name}")
                self._catalogs[name,] = self.catalog_in(name, folder)
            self._catalogs[preferred] = self._catalogs[name,]
        return self._catalogs[preferred]

    def catalog_in(self, name: str, folder: AnyPath) -> Catalog:
        return Catalog(name, folder, self.context.watched, self.records, self.relative(folder / "x")[:-1])

    def catalogs(self) -> list[Catalog]:
        """Those whose folder is known in this environment."""
        defined = self.metadata.catalogs() or [CatalogDefinition(name=_DEFAULT_CATALOG)]
        return [
            self.catalog(one.name) for one in defined if self.variables.if_resolved(one.storage_directory)
        ]

    def _is_walked(self, path: AnyPath) -> bool:
        text = as_text(path)
        return text.startswith(self._inside) and "/." not in text[len(self._inside) - 1 :]

    @cached_property
    def _file_names(self) -> list[str]:
        return sorted(
            _local_names(self.home) if isinstance(self.home, Path) else map(self.relative, _stored(self.home))
        )


def _is_passed_over(name: str) -> bool:
    return name.startswith(".") or name in _SKIPPED_FOLDERS


def _local_names(home: Path) -> Iterator[str]:
    """Hidden folders are passed over, and so are projects nested in this one."""
    seen = set()
    for folder, inner, files in os.walk(home, followlinks=True):
        relative = as_text(os.path.relpath(folder, home))
        real = os.path.realpath(folder)
        if real in seen or (relative != "." and CONFIG_FILE in files):
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if not _is_passed_over(name))
        own = (
            name for name in files if name.lower().endswith(_LISTED_SUFFIXES) and not _is_passed_over(name)
        )
        yield from (f"{relative}/{name}".removeprefix("./") for name in own)


def _stored(home: AnyPath) -> Iterator[AnyPath]:
    """The same in an object store."""
    pending = [home]
    while pending:
        folder = pending.pop()
        inside = [entry for entry in entries(folder) if not _is_passed_over(entry.name)]
        if folder == home or all(entry.name != CONFIG_FILE for entry in inside):
            yield from (entry for entry in inside if entry.suffix.lower() in _LISTED_SUFFIXES)
            pending += (
                entry
                for entry in inside
                if entry.suffix.lower() not in (*_LISTED_SUFFIXES, ".json") and entry.is_dir()
            )
