"""Gathers a project's variables and metadata from every place where Hop keeps them, in Hop's order."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.file_watch import FileWatch
from hop_lineage_provider.core.files import AnyPath, read_json_object, to_path
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.project.installation import CONFIG_FILE, Environment, Installation
from hop_lineage_provider.hop.project.metadata import MetadataExport, MetadataFolder, MetadataSource
from hop_lineage_provider.hop.project.paths import as_text, resolve_path
from hop_lineage_provider.hop.variables import Variables, listed_variables

GIVEN = "given explicitly"

#: Hop suggests it as the parent of every new project. It holds run configurations, which are not lineage.
_STANDARD_PARENT = "default"
_USUAL_METADATA = "${PROJECT_HOME}/metadata"


@dataclass(frozen=True)
class ProjectContext:
    """What a project depends on outside its own folder."""

    installation: Installation | None = None
    environment: Environment | None = None
    #: Folders of the parent, its parent and so on, for when no installation says where they are.
    parents: Sequence[str] = ()
    #: A `metadata.json`, as a path or as its text. It wins over all folders.
    metadata: str | None = None
    #: The names of those explicit variables that are secret.
    secret_names: frozenset[str] = frozenset()
    open_path: Callable[[str], AnyPath] = field(default=to_path)
    #: Is told of every file and folder before it is read.
    watch: FileWatch | None = None

    def watched(self, path: AnyPath, *suffixes: str) -> AnyPath:
        if self.watch:
            self.watch.watch(path, *suffixes)
        return path


class Member(NamedTuple):
    """The project, or one of its ancestors."""

    name: str
    home: AnyPath
    file: AnyPath
    config: Mapping[str, Any]


class Configuration:
    """The variables and metadata sources of a project, with those of its parents and its environment."""

    def __init__(
        self,
        home: AnyPath,
        environment_files: Sequence[str],
        explicit: Mapping[str, str],
        context: ProjectContext,
    ) -> None:
        self._explicit = explicit
        self._context = context
        self._values: dict[str, str] = {}
        #: For each variable, where its value came from.
        self.origins: dict[str, str] = {}
        self.sources: list[MetadataSource] = []
        #: Each `metadata.json` that is passed over because the project has a metadata folder too.
        self.unused_exports: list[AnyPath] = []
        self.warnings: list[LineageWarning] = []
        #: Of the files and folders that the project has read so far, with their variables unexpanded.
        self.written_paths: set[str] = set()
        self._set({"user.home": str(Path.home())}, "this machine")
        if installation := context.installation:
            self._set(installation.variables, str(installation.file))
            if shared := installation.shared_metadata_folder:
                self._add_folder(installation.path(shared, "sharedMetadataFolder"))
        #: The oldest ancestor first, the project last.
        self.family = self._family(home)
        named = context.environment.configuration_files if context.environment else ()
        for at, member in enumerate(self.family):
            files = (*named, *environment_files) if member is self.family[-1] else ()
            self._activate(member, self.family[at - 1] if at else None, files)
        if given := context.metadata:
            is_text = given.lstrip().startswith("{")
            source = given if is_text else context.watched(self._path(given, home, "The metadata file"))
            self.sources.append(MetadataExport(source))
        self.origins.update(dict.fromkeys(explicit, GIVEN))

    @property
    def variables(self) -> Variables:
        return Variables({**self._values, **self._explicit})

    def _family(self, home: AnyPath) -> list[Member]:
        installation = self._context.installation
        registered = installation.project_at(home) if installation else None
        own = (
            (registered.project_name, home, registered.config_filename)
            if registered
            else (home.name, home, CONFIG_FILE)
        )
        family, given = [self._member(*own)], list(self._context.parents)
        while given or family[0].config.get("parentProjectName"):
            name = self.variables.expand(str(family[0].config.get("parentProjectName") or ""))
            parent = self._parent(name, given.pop(0) if given else None, home)
            if parent is None:
                break
            if any(as_text(parent.home) == as_text(member.home) for member in family):
                raise FileError(
                    "PARENT_LOOP", family[0].file, f"its parent {parent.name} is one of its own descendants"
                )
            family.insert(0, parent)
        return family

    def _parent(self, name: str, folder: str | None, child_home: AnyPath) -> Member | None:
        installation = self._context.installation
        registered = installation.project(name) if installation and not folder else None
        if folder:
            home, config_file = self._path(folder, child_home, "The parent's folder"), CONFIG_FILE
        elif installation and registered:
            home, config_file = installation.home_of(registered), registered.config_filename
        else:
            if name != _STANDARD_PARENT:
                message = (
                    f"The parent project {name} was not found, so what only it defines is missing. "
                    "Give its folder as the parent, or the hop-config.json that lists it."
                )
                self.warnings.append(LineageWarning("PARENT_NOT_FOUND", message, CONFIG_FILE))
            return None
        if not home.is_dir():
            raise InputError("PROJECT_NOT_FOUND", f"The folder {home} of the parent project does not exist.")
        return self._member(name or home.name, home, config_file)

    def _member(self, name: str, home: AnyPath, config_file: str) -> Member:
        file = self._context.watched(resolve_path(config_file, home, home))
        return Member(name, home, file, read_json_object(file) if file.exists() else {})

    def _activate(self, member: Member, parent: Member | None, environment_files: Sequence[str]) -> None:
        environment = self._context.environment
        built_in = {
            "PARENT_PROJECT_NAME": parent.name if parent else "",
            "PARENT_PROJECT_HOME": as_text(parent.home) if parent else "",
            "HOP_PROJECT_NAME": member.name,
            "HOP_ENVIRONMENT_NAME": environment.name if environment else "",
            "PROJECT_HOME": as_text(member.home),
        }
        self._set(built_in, "built in")
        from_environment: set[str] = set()
        own = listed_variables(member.config.get("config"), member.file)
        for name in environment_files:
            # The path may use the project's own variables, although these are set only afterwards.
            later = {key: value for key, value in own.items() if value is not None}
            self.written_paths.add(name)
            path = Variables({**later, **self._values, **self._explicit}).expand(name)
            file = self._context.watched(self._path(path, member.home, f"The environment file {name}"))
            content = read_json_object(file)
            if "variables" not in content and "config" not in content:
                raise FileError("BAD_VALUE", file, 'it is not a Hop environment file: it has no "variables"')
            listed = listed_variables(content.get("config") or content, file)
            self._set(listed, str(file))
            from_environment |= listed.keys()
        self._add_metadata(member)
        for name in sorted(from_environment & own.keys() - self._explicit.keys()):
            if self._values.get(name) != own[name]:
                message = (
                    f"{name} is set in an environment file and in {CONFIG_FILE}. As in Hop, the latter wins."
                )
                self.warnings.append(LineageWarning("VARIABLE_OVERRIDDEN", message, CONFIG_FILE))
        self._set(own, str(member.file))

    def _add_metadata(self, member: Member) -> None:
        """Prefers the metadata folder to `metadata.json`, which goes stale after a pull or a hand edit."""
        setting = member.config.get("metadataBaseFolder", _USUAL_METADATA)
        folders = self._metadata_folders(str(setting), member) if setting else []
        named = str(member.config.get("autoExportMetadataFilename") or "metadata.json")
        self.written_paths.add(named)
        export = self._context.watched(resolve_path(self.variables.expand(named), member.home, member.home))
        for folder in folders:
            self._add_folder(folder)
        found = any(folder.is_dir() for folder in folders)
        if export.is_file() and found:
            self.unused_exports.append(export)
        elif export.is_file():
            self.sources.append(MetadataExport(export))
        elif folders and not (found or setting == _USUAL_METADATA or self._context.metadata):
            message = f"metadataBaseFolder in {member.file} names no folder that exists: {setting}."
            self.warnings.append(LineageWarning("METADATA_NOT_FOUND", message, CONFIG_FILE))

    def _metadata_folders(self, text: str, member: Member) -> list[AnyPath]:
        """A list with commas, as in Hop. A folder that exists may have a comma in its own path, though."""
        setting = f"metadataBaseFolder in {member.file}"
        whole = self._path(text, member.home, setting)
        # The home stays a variable, since a comma in its path separates nothing.
        values = {**self._values, **self._explicit}
        values.pop("PROJECT_HOME", None)
        listed = Variables(values).expand(text)
        if "," not in listed or whole.is_dir():
            return [whole]
        parts = filter(None, map(str.strip, listed.split(",")))
        return [self._path(one, member.home, setting) for one in parts]

    def _add_folder(self, folder: AnyPath) -> None:
        self.sources.append(MetadataFolder(self._context.watched(folder, ".json")))

    def _path(self, text: str, home: AnyPath, setting: str) -> AnyPath:
        self.written_paths.add(text)
        return resolve_path(self.variables.require(text, setting), home, home, self._context.open_path)

    def _set(self, values: Mapping[str, str | None], origin: str) -> None:
        for name, value in values.items():
            if value is None:
                self._values.pop(name, None)
                self.origins.pop(name, None)
            else:
                self._values[name], self.origins[name] = value, origin


def find_home(start: Path) -> Path | None:
    """The nearest folder with a project's configuration file, from `start` upwards."""
    start = Path(os.path.abspath(start))
    return next((folder for folder in (start, *start.parents) if (folder / CONFIG_FILE).is_file()), None)
