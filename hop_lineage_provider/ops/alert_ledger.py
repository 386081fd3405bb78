"""Remembers which slow loads were reported, so that each alerts once and none is lost."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Protocol

from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.paths import AnyPath, write_atomically
from hop_lineage_provider.ops.slow_load import SlowLoad

_VERSION = 1
_KEPT_FOR = timedelta(days=90)


class StateStore(Protocol):
    """Holds one text. `str()` says where."""

    def read(self) -> str | None: ...

    def write(self, text: str) -> None: ...


class StateFile:
    def __init__(self, path: AnyPath) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def read(self) -> str | None:
        try:
            return self._path.read_bytes().decode(errors="replace")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ServiceError("ALERT_STATE_UNAVAILABLE", f"{self} cannot be read: {error}") from error

    def write(self, text: str) -> None:
        try:
            write_atomically(self._path, text.encode())
        except OSError as error:
            raise ServiceError("ALERT_STATE_UNAVAILABLE", f"{self} cannot be written: {error}") from error


@dataclass
class _Entry:
    load: SlowLoad
    #: The task instance that found it first. Its verdict includes this load on every try.
    owner: str
    last_seen: datetime
    delivered_to: list[str] = field(default_factory=list)
    settled: bool = False


class AlertLedger:
    """Every change is written at once, so a task that is killed loses nothing."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._stored = store.read()
        self._entries = self._parse(self._stored) if self._stored and self._stored.strip() else {}

    def claim(self, loads: Sequence[SlowLoad], owner: str) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        for load in loads:
            self._entries.setdefault(load.key, _Entry(load, owner, now)).last_seen = now
        self._entries = {
            key: entry
            for key, entry in self._entries.items()
            if not entry.settled or now - entry.last_seen < _KEPT_FOR
        }
        self._save()

    def owned_by(self, owner: str) -> list[SlowLoad]:
        return [entry.load for entry in self._entries.values() if entry.owner == owner]

    def undelivered(self, channel: str) -> list[SlowLoad]:
        pending = (entry for entry in self._entries.values() if not entry.settled)
        return [entry.load for entry in pending if channel not in entry.delivered_to]

    def mark_delivered(self, loads: Sequence[SlowLoad], channel: str) -> None:
        for load in loads:
            self._entries[load.key].delivered_to.append(channel)
        self._save()

    def settle(self, channels: Collection[str]) -> None:
        """Closes what has reached all `channels`, so that a channel added later gets no old news."""
        for entry in self._entries.values():
            if not entry.settled and set(channels) <= set(entry.delivered_to):
                entry.settled, entry.delivered_to = True, []
                entry.load = replace(entry.load, marts=None, url=None)
        self._save()

    def _save(self) -> None:
        alerts = [
            {
                "load": entry.load.to_stored(),
                "owner": entry.owner,
                "lastSeen": entry.last_seen.isoformat(),
                "deliveredTo": entry.delivered_to,
                "settled": entry.settled,
            }
            for entry in self._entries.values()
        ]
        text = json.dumps({"version": _VERSION, "alerts": alerts})
        if text != self._stored and (alerts or self._stored):
            self._store.write(text)
            self._stored = text

    def _parse(self, text: str) -> dict[str, _Entry]:
        try:
            stored = json.loads(text)
            if stored["version"] > _VERSION:
                message = f"{self._store} was written by a newer version of this provider."
                raise InputError("BAD_ALERT_STATE", message)
            entries = [
                _Entry(
                    SlowLoad.from_stored(alert["load"]),
                    alert["owner"],
                    datetime.fromisoformat(alert["lastSeen"]).astimezone(UTC),
                    list(alert["deliveredTo"]),
                    alert["settled"],
                )
                for alert in stored["alerts"]
            ]
            return {entry.load.key: entry for entry in entries}
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                "BAD_ALERT_STATE",
                f"{self._store} does not hold an alert's state, and was left as it is. "
                "Choose another place, or delete it to start afresh.",
            ) from error
