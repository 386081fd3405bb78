"""Numbers, durations and lists as people read them."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Iterable[str], most: int = 5, separator: str = ", ") -> str:
    """The first few, and how many are left out: `a, b and 3 more`."""
    listed = list(names)
    return separator.join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def badge_duration(milliseconds: int) -> str:
    """Whole seconds, for a badge or a bar: `0s`, `59s`, `1m 0s`, `26h 0m 5s`."""
    minutes, seconds = divmod(max(milliseconds, 0) // 1000, 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes}m {seconds}s"
    return f"{minutes}m {seconds}s" if minutes else f"{seconds}s"


def report_duration(milliseconds: int) -> str:
    """Tenths of a second, without zero hours or minutes: `0.4s`, `2m 10.1s`, `1h 5.0s`."""
    minutes, tenths = divmod((max(milliseconds, 0) + 50) // 100, 600)
    hours, minutes = divmod(minutes, 60)
    larger = (f"{hours}h " if hours else "") + (f"{minutes}m " if minutes else "")
    return f"{larger}{tenths // 10}.{tenths % 10}s"
