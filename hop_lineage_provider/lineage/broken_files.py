"""The files that a derivation could not read. It goes on without them, so that questions have an answer."""

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.project import Project


class BrokenFiles:
    def __init__(self, project: Project, warnings: list[LineageWarning]) -> None:
        """:param warnings: Those of the whole lineage, which get one for each file."""
        self._project = project
        self._warnings = warnings
        #: Of the files that the chosen models need. Whoever wants the whole lineage raises these.
        self.errors: list[FileError] = []

    def models(self, *errors: FileError) -> None:
        self._needed("MODEL_NOT_READ", "A model was not read, so its tables are missing", errors)

    def records(self, *errors: FileError) -> None:
        self._needed("RECORD_NOT_READ", "A catalog record was not read", errors)

    def passed_over(self, error: InputError) -> None:
        """A model that was only being searched. Somebody else's broken file must not stop an export."""
        message = f"A model outside the chosen ones was passed over: {error.message}"
        self._warnings.append(LineageWarning("MODEL_NOT_READ", message))

    def _needed(self, code: str, effect: str, errors: tuple[FileError, ...]) -> None:
        for error in errors:
            file = self._project.relative(error.file)
            message = f"{effect}: {error.message.replace(error.file, file)}"
            self._warnings.append(LineageWarning(code, message, file))
            self.errors.append(error)
