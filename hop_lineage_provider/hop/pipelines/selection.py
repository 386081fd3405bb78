"""Chooses the pipelines and workflows of a project that are read."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.hop.project.installation import CONFIG_FILE
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES, Project

_TEST_FOLDER = re.compile(r"(?:^|/)tests?/", re.IGNORECASE)


class PipelineSelection(NamedTuple):
    """Paths in the project. A file that a chosen one calls is read even if it is left out here."""

    chosen: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    #: The globs that match no file, which are likely mistyped.
    unmatched: tuple[str, ...] = ()
    #: The setting chose them, and not the default.
    named: bool = False
    #: The folder has no `project-config.json`.
    unconfigured: bool = False

    @property
    def warnings(self) -> list[LineageWarning]:
        unmatched = [
            LineageWarning("NO_PIPELINES", f"The setting pipelines has {glob}, which matches no file.")
            for glob in self.unmatched
        ]
        message = (
            f"The folder has no {CONFIG_FILE}, so the project's own variables and its parent are unknown."
        )
        return [*unmatched, LineageWarning("NO_PROJECT_CONFIG", message)] if self.unconfigured else unmatched

    @property
    def why_none(self) -> str:
        if not self.left_out:
            return "the project has no .hpl or .hwf file"
        cause = (
            "by the setting pipelines" if self.named else "as tests, unless the setting pipelines names them"
        )
        return f"{some_of(self.left_out, 3)} are left out {cause}"


def select_pipelines(project: Project, setting: str | Sequence[str] | None = None) -> PipelineSelection:
    """Every `.hpl` and `.hwf` outside test folders, or those that the setting `pipelines` names.

    :param setting: `none`, or globs from the project's folder, in a list or separated by commas. `*` stays
        within a folder, `**` does not, and a folder stands for all that is in it.
    """
    names = project.file_names(*PIPELINE_SUFFIXES)
    listed = setting.split(",") if isinstance(setting, str) else setting or ()
    globs = [one.strip() for one in listed if one.strip()]
    if not globs:
        matches = {"": [name for name in names if not _TEST_FOLDER.search(name)]}
    elif [one.lower() for one in globs] == ["none"]:
        matches = {}
    else:
        matches = {one: _matching(project, one, names) for one in globs}
    chosen = {name for found in matches.values() for name in found}
    return PipelineSelection(
        tuple(name for name in names if name in chosen),
        tuple(name for name in names if name not in chosen),
        tuple(one for one, found in matches.items() if one and not found),
        bool(globs),
        bool(chosen) and not project.configuration.family[-1].file.is_file(),
    )


def _matching(project: Project, glob: str, names: Sequence[str]) -> list[str]:
    relative = project.relative(glob).removeprefix("${PROJECT_HOME}")
    pattern = [part for part in relative.lower().split("/") if part not in ("", ".")]
    return [name for name in names if _matches(pattern, name.lower().split("/"))]


def _matches(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether the pattern matches the path or one of its folders."""
    reached = {0}
    for step in pattern:
        if step == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], step)}
    return bool(reached)
