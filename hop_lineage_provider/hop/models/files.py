"""Opens a project's model files, each once, with the configuration that applies to it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic.alias_generators import to_camel

from hop_lineage_provider.core.errors import BrokenFilesError, FileError, InputError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.models.business import BusinessModel
from hop_lineage_provider.hop.models.common import (
    BusinessConfiguration,
    Configuration,
    DimensionalConfiguration,
    Model,
    SourceConfiguration,
    VaultConfiguration,
)
from hop_lineage_provider.hop.models.dimensional import DimensionalModel
from hop_lineage_provider.hop.models.source import SourceModel
from hop_lineage_provider.hop.models.vault import VaultModel
from hop_lineage_provider.hop.pipelines.selection import PipelineSelection, select_pipelines
from hop_lineage_provider.hop.project.metadata import GROUP, ResourceGroup
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.hop.xml_object import Element, XmlSource, read_xml, tag_of

M = TypeVar("M", bound=Model)
C = TypeVar("C", bound=Configuration)


@dataclass(frozen=True, eq=False)
class ModelFile(Generic[M, C]):
    path: AnyPath
    layer: Layer
    name: str
    model: M
    config: C
    warnings: tuple[LineageWarning, ...] = ()


VaultFile = ModelFile[VaultModel, VaultConfiguration]
BusinessFile = ModelFile[BusinessModel, BusinessConfiguration]
DimensionalFile = ModelFile[DimensionalModel, DimensionalConfiguration]
SourceFile = ModelFile[SourceModel, SourceConfiguration]
AnyModelFile = ModelFile[Any, Any]


class _Kind(NamedTuple):
    layer: Layer
    root: str
    model: type[Model]
    config: type[Configuration]


_KINDS = {
    ".hdv": _Kind(Layer.DV, "data-vault-model", VaultModel, VaultConfiguration),
    ".hbv": _Kind(Layer.BV, "business-vault-model", BusinessModel, BusinessConfiguration),
    ".hdm": _Kind(Layer.DM, "dimensional-model", DimensionalModel, DimensionalConfiguration),
    ".hsm": _Kind(Layer.SOURCE, "source-model", SourceModel, SourceConfiguration),
}
LOADED_SUFFIXES = (".hdv", ".hbv", ".hdm")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]|file:")


class Selection(NamedTuple):
    """The models to derive lineage for, in load order, and the pipelines."""

    files: tuple[AnyModelFile, ...]
    #: The group that each model was taken from.
    groups: Mapping[AnyModelFile, ResourceGroup]
    #: Why the chosen models that are not among `files` could not be read.
    errors: tuple[FileError, ...] = ()
    pipelines: PipelineSelection = PipelineSelection()

    @property
    def group(self) -> ResourceGroup | None:
        """The one group, if there is exactly one."""
        groups = {group.name: group for group in self.groups.values()}
        return groups.popitem()[1] if len(groups) == 1 else None


def one_error(errors: Iterable[FileError]) -> InputError:
    distinct = list({str(error): error for error in errors}.values())
    return distinct[0] if len(distinct) == 1 else BrokenFilesError(distinct)


class ModelFiles:
    def __init__(self, project: Project, pipelines: str | Sequence[str] | None = None) -> None:
        """:param pipelines: The setting of that name."""
        self.project = project
        self.pipelines = pipelines
        self.pipelines_named = bool(pipelines)
        self._paths: dict[tuple[str, AnyPath | None], AnyPath] = {}
        self._opened: dict[str, AnyModelFile] = {}
        self._well_formed: set[str] = set()
        self._configurations: dict[tuple[str, str], Configuration] = {}

    def select(
        self, group: str | None = None, models: Sequence[str] = (), *, stem: str | None = None
    ) -> Selection:
        """The models named, else the group named, else all groups, else every model file.

        Broken files are left out, and listed in the result.

        :param stem: Of a group's or the project's files, open only those of this name, and only check
            that the others are well-formed.
        """
        project = self.project
        if models:
            paths = [project.path(model) for model in models]
            holder = self._group(group) if group else self._holder(paths)
            files, errors = self._open_readable(paths)
            pipelines = select_pipelines(project, self.pipelines) if self.pipelines else PipelineSelection()
            return Selection(files, dict.fromkeys(files, holder) if holder else {}, errors, pipelines)
        groups = [self._group(group)] if group else project.metadata.groups()
        holders = {path: one for one in reversed(groups) for path in self.paths_of(one)}
        paths = (
            [path for one in groups for path in self.paths_of(one)]
            if groups
            else project.files(*LOADED_SUFFIXES)
        )
        pipelines = select_pipelines(project, self.pipelines)
        if not (paths or pipelines.chosen):
            where = f"The group {groups[0].name} lists" if groups else f"{project.home} holds"
            raise InputError("NO_MODELS", f"{where} no .hdv, .hbv or .hdm file, and {pipelines.why_none}.")
        files, errors = self._open_readable(paths, stem)
        return Selection(files, {file: holders[file.path] for file in files if groups}, errors, pipelines)

    def paths_of(self, group: ResourceGroup) -> list[AnyPath]:
        return [self.listed_path(path, f"A model of group {group.name}") for path in group.model_paths]

    def listed_path(self, text: str, setting: str = "A model path") -> AnyPath:
        """Only a path of another machine is sought elsewhere: a group must not swap a model unasked."""
        foreign = _ABSOLUTE.match(text) and self.project.relative(text) == as_text(text)
        return (self.locate if foreign else self._path)(text, None, setting)

    def open_all(self, paths: Iterable[AnyPath]) -> tuple[AnyModelFile, ...]:
        files, errors = self._open_readable(paths)
        if errors:
            raise one_error(errors)
        return files

    def every_error(self, known: Iterable[FileError]) -> InputError:
        """These, and what is broken behind them, so that one run shows everything there is to mend."""
        errors, project = list(known), self.project
        for path in project.files(".hsm"):
            try:
                self.open(path)
            except FileError as error:
                errors.append(error)
        with suppress(InputError):
            errors += [
                one for catalog in project.catalogs() for one in catalog.errors_in(project.feed_namespace)
            ]
        return one_error(errors)

    def _open_readable(
        self, paths: Iterable[AnyPath], stem: str | None = None
    ) -> tuple[tuple[AnyModelFile, ...], tuple[FileError, ...]]:
        files, errors = [], []
        for path in tracked(dict.fromkeys(paths), "Reading models"):
            try:
                if path.suffix.lower() not in LOADED_SUFFIXES:
                    raise FileError("BAD_MODEL", path, "it is not an .hdv, .hbv or .hdm file")
                if stem is None or path.stem == stem:
                    files.append(self.open(path))
                elif str(path) not in self._well_formed:
                    self._root(path)
            except FileError as error:
                errors.append(error)
        return tuple(sorted(files, key=lambda file: list(Layer).index(file.layer))), tuple(errors)

    def open(self, path: AnyPath) -> AnyModelFile:
        if str(path) not in self._opened:
            self._opened[str(path)] = self._read(path)
        return self._opened[str(path)]

    def open_named(self, name: str) -> AnyModelFile:
        """:param name: As `Project.relative` gives it."""
        return self.open(self.project.named(name))

    def referenced(self, text: str, referrer: AnyPath, suffix: str) -> AnyModelFile:
        """The model that another one points to."""
        path = self.locate(text, referrer)
        if path.suffix.lower() != suffix:
            raise FileError("BAD_MODEL", path, f"it is not an {suffix} file")
        return self.open(path)

    def locate(self, text: str, referrer: AnyPath | None = None, setting: str | None = None) -> AnyPath:
        """A model's path. A missing one, as when saved on another machine, is sought in the project."""
        home = self.project.home
        place = f" in {self.project.relative(referrer)}" if referrer else ""
        path = self._path(text, referrer, setting or f"A model path{place}")
        if str(path) in self._opened or path.is_file():
            return path
        tail = str(path).replace("\\", "/").rpartition("/models/")[2].lstrip("/")
        retries = (home / "models" / path.name, home / path.name, home / "models" / tail)
        return next((retry for retry in retries if retry.is_file()), path)

    def _path(self, text: str, referrer: AnyPath | None, setting: str) -> AnyPath:
        if (text, referrer) not in self._paths:
            self._paths[text, referrer] = self.project.path(
                text, referrer.parent if referrer else None, setting
            )
        return self._paths[text, referrer]

    def _group(self, name: str) -> ResourceGroup:
        group = self.project.metadata.group(name)
        if group is None:
            known = ", ".join(self.project.metadata.names(GROUP)) or "none"
            raise InputError("UNKNOWN_GROUP", f"The project has no group {name}. It has: {known}.")
        return group

    def _holder(self, paths: Sequence[AnyPath]) -> ResourceGroup | None:
        """The one group that lists all these models, so that their events stay that group's."""
        holders = [
            group for group in self.project.metadata.groups() if set(paths) <= set(self.paths_of(group))
        ]
        return holders[0] if len(holders) == 1 else None

    def _root(self, path: AnyPath) -> Element:
        root, expected = read_xml(path), _KINDS[path.suffix.lower()].root
        if tag_of(root) != expected and not any(tag_of(child) == "tables" for child in root):
            cause = f"it is no model: its root is <{root.tag!s}>, not <{expected}>, and it has no <tables>"
            raise FileError("BAD_MODEL", path, cause, root.sourceline)
        self._well_formed.add(str(path))
        return root

    def _read(self, path: AnyPath) -> AnyModelFile:
        kind, root, file = _KINDS[path.suffix.lower()], self._root(path), self.project.relative(path)
        model = kind.model.from_element(root, XmlSource(path, self.project.public_variables.expand))
        unnamed = "model" if "name_sync_with_filename" in model.model_fields_set else path.stem
        name = path.stem if model.name_sync_with_filename else model.name or unnamed
        config = self._named_configuration(kind.config, model.configuration_name)
        warnings = []
        if config is None:
            names = {to_camel(name).lower(): name for name in kind.config.model_fields}
            inline = {names.get(tag, tag): value for tag, value in model.configuration.items()}
            config = kind.config.from_json(inline, path)
            if model.configuration_name:
                instead = "its inline one" if model.configuration else "the defaults"
                message = (
                    f"{file} names the configuration {model.configuration_name}, which the project lacks. "
                    f"Like Hop, we use {instead} instead."
                )
                warnings.append(LineageWarning("CONFIGURATION_NOT_FOUND", message, file))
        listed = (one for child in root if tag_of(child) == "tables" for one in child if len(one))
        unknown = [f"<{one.tag!s}> among its tables" for one in listed if tag_of(one) != "table"]
        unknown += kind.model.unknown_lists(root)
        unknown += [f"the setting {switch}" for switch in config.unknown_switches]
        if unknown:
            listing = ", ".join(dict.fromkeys(unknown))
            message = f"{file} has {listing}, which we do not know and may change columns."
            warnings.append(LineageWarning("UNKNOWN_ELEMENT", message, file))
        return ModelFile(path, kind.layer, name, model, config, tuple(warnings))

    def _named_configuration(self, shape: type[Configuration], name: str | None) -> Configuration | None:
        stored = self.project.metadata.find(shape.kind, shape, name) if name else None
        if name is None or stored is None:
            return None
        if (shape.kind, name) not in self._configurations:
            expand = self.project.public_variables.expand
            values = {
                key: expand(value).strip() if isinstance(value, str) else value for key, value in stored
            }
            self._configurations[shape.kind, name] = shape.from_json(values, name)
        return self._configurations[shape.kind, name]
