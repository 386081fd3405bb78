"""OPS times are the wall clock of Hop's JVM, in a zone that is stored nowhere."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import TypeGuard
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from hop_lineage_provider.core.errors import InputError

#: Stored times outside these are placeholders, such as the epoch or the year 9999.
EARLIEST, LATEST = datetime(1971, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
_YEARS = range(EARLIEST.year, LATEST.year)
#: No load takes longer, so a longer time is a damaged row.
LONGEST_LOAD = timedelta(days=31)
_LONGEST_MS = LONGEST_LOAD.total_seconds() * 1000
#: How far two machines' clocks may differ without a word. A run stamped further ahead may hide a later one.
CLOCK_DRIFT = timedelta(seconds=30)
#: How far ahead a missing `ops_timezone` can put a load that has just ended.
ZONE_REACH = timedelta(hours=14, minutes=5)


class OpsClock:
    def __init__(self, zone_name: str | None = None) -> None:
        self.zone: tzinfo = UTC
        if zone_name and zone_name.strip().upper() != "UTC":
            try:
                self.zone = ZoneInfo(zone_name.strip())
            except (ZoneInfoNotFoundError, ValueError, OSError) as error:
                raise InputError(
                    "UNKNOWN_TIME_ZONE",
                    f"The OPS time zone {zone_name!r} is not a name like Europe/Brussels.",
                ) from error

    def to_utc(self, stored: datetime, not_before: datetime | None = None) -> datetime:
        """In the hour that repeats when clocks go back, `not_before` tells the second pass from the first."""
        if stored.tzinfo is not None:
            return stored.astimezone(UTC)
        if self.zone is UTC:
            return datetime.combine(stored, stored.time(), UTC)  # Several times faster than replace().
        instant = stored.replace(tzinfo=self.zone).astimezone(UTC)
        if not_before and instant < not_before:
            return stored.replace(tzinfo=self.zone, fold=1).astimezone(UTC)
        return instant

    def second_pass(self, instant: datetime) -> datetime:
        """When the clocks showed the same time again, after going back. If they did not, `instant`."""
        return instant.astimezone(self.zone).replace(fold=1).astimezone(UTC)

    def repeats(self, instant: datetime) -> bool:
        local = instant.astimezone(self.zone)
        return local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()

    def to_stored(self, instant: datetime) -> datetime:
        return instant.astimezone(self.zone).replace(tzinfo=None)


def is_plausible(stored: object) -> TypeGuard[datetime]:
    """MySQL's driver gives its zero date as text."""
    return isinstance(stored, datetime) and stored.year in _YEARS


def plausible_ms(duration: float | None) -> int | None:
    """None for 0, which Hop writes for a time that it does not know, and for what cannot be a load's time."""
    return int(duration) if duration and 1 <= duration <= _LONGEST_MS else None


def parse_instant(value: datetime | str, setting: str) -> datetime:
    """A time given by a user; with no offset it is UTC."""
    if not isinstance(value, datetime):
        try:
            value = datetime.fromisoformat(str(value).strip())
        except ValueError as error:
            raise InputError(
                "BAD_TIME", f"{setting} is {value!r}, which is not a time like 2026-07-06T02:00:00+00:00."
            ) from error
    if not 1900 <= value.year < LATEST.year:
        raise InputError("BAD_TIME", f"{setting} is in the year {value.year}, when nothing was loaded.")
    offset_known = value if value.tzinfo else value.replace(tzinfo=UTC)
    return datetime.fromtimestamp(offset_known.timestamp(), UTC)
