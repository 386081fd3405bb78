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
    #: Strict mode lets it pass: it is about a pipeline beside models, which nobody asked to have read.
    advisory: bool | None = None

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    def to_json(self) -> dict[str, str | bool]:
        return {key: value for key, value in self._asdict().items() if value is not None}


def refuse_warnings(warnings: Iterable[LineageWarning]) -> None:
    """What `strict` means."""
    refused = (one for one in warnings if not one.advisory and one.code not in codes.HARMLESS)
    if listing := "".join(f"\n  {warning}" for warning in refused):
        raise InputError("STRICT", f"The lineage may be incomplete, and strict mode refuses that:{listing}")
