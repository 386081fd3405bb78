"""How an answer says that it may be partial."""

from collections.abc import Iterable
from typing import NamedTuple

from hop_lineage_provider.core import codes
from hop_lineage_provider.core.errors import InputError


class LineageWarning(NamedTuple):
    """`message` stands alone: it names the file and the table where there are any."""

    code: str
    message: str
    file: str | None = None
    table: str | None = None
    #: The table or column that `table` reads but that could not be found.
    missing: str | None = None

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    def to_json(self) -> dict[str, str]:
        return {key: value for key, value in self._asdict().items() if value is not None}


def refuse_warnings(warnings: Iterable[LineageWarning]) -> None:
    """What `strict` means."""
    if listing := "".join(f"\n  {warning}" for warning in warnings if warning.code not in codes.HARMLESS):
        raise InputError("STRICT", f"The lineage may be incomplete, and strict mode refuses that:{listing}")
