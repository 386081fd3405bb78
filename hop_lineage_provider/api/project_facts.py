"""What the page says about a project, whether it reads it or an export publishes it."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.hop.view_file import read_view


def environment_name(workspace: Workspace) -> str | None:
    """From the settings alone, so that a server without the project arrives at the same."""
    settings = workspace.settings
    return (
        settings.environment
        or " + ".join(PurePosixPath(file).stem for file in settings.environment_files)
        or None
    )


class SavedViews(Mapping[str, Question | InputError]):
    """Each is read when it is asked for. One whose file cannot be read has the error instead."""

    def __init__(self, workspace: Workspace) -> None:
        self._files = workspace.views()
        self._variables = workspace.project.public_variables

    def __getitem__(self, name: str) -> Question | InputError:
        try:
            return read_view(self._files[name], self._variables)
        except InputError as error:
            return error

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)
