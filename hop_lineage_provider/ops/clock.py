"""OPS times are the wall clock of Hop's JVM, in a zone that is stored nowhere."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from hop_lineage_provider.core.errors import InputError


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

    def to_stored(self, instant: datetime) -> datetime:
        return instant.astimezone(self.zone).replace(tzinfo=None)


def parse_instant(value: datetime | str, setting: str) -> datetime:
    """A time given by a user; with no offset it is UTC."""
    if not isinstance(value, datetime):
        try:
            value = datetime.fromisoformat(str(value).strip())
        except ValueError as error:
            raise InputError(
                "BAD_TIME", f"{setting} is {value!r}, which is not a time like 2026-07-06T02:00:00+00:00."
            ) from error
    offset_known = value if value.tzinfo else value.replace(tzinfo=UTC)
    return datetime.fromtimestamp(offset_known.timestamp(), UTC)
