"""How an answer says that it may be partial."""

from typing import NamedTuple


class LineageWarning(NamedTuple):
    """`message` stands alone: it names the file and the table where there are any."""

    code: str
    message: str
    file: str | None = None
    table: str | None = None
    #: The column that the table reads but that could not be found.
    column: str | None = None

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    def to_json(self) -> dict[str, str]:
        return {key: value for key, value in self._asdict().items() if value is not None}
