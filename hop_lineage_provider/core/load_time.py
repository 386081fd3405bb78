"""A table's load time, as a view shows it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal


class LoadState(StrEnum):
    MEASURED = "measured"
    #: The table's latest load had errors; the times are those of its last good one.
    FAILED = "failed"
    #: The table's model ran again without a row for it; the times are from an earlier wave.
    NOT_IN_LAST_WAVE = "not_in_last_wave"
    NOT_MEASURED = "not_measured"


@dataclass(frozen=True, slots=True)
class LoadTime:
    """Unknown is None, never zero."""

    state: LoadState
    last_ms: int | None = None
    average_ms: int | None = None
    slow: bool = False
    origin: Literal["ops", "export"] = "ops"
    #: The wave that `last_ms` is from, and when that load ended.
    wave: str | None = None
    finished_at: datetime | None = None
