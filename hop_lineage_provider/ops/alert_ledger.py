"""Remembers which slow loads were reported, so that each alerts once and none is lost."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Protocol

from hop_lineage_provider.core.files import AnyPath, write_atomically
from hop_lineage_provider.core.warning import LineageWarning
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

    def write(self, text: str) -> None:
        write_atomically(self._path, text.encode())


@dataclass
class _Entry:
    load: SlowLoad
    #: The task instance that found it first. Its verdict includes this load on every try.
    owner: str
    last_seen: datetime
    delivered_to: list[str] = field(default_factory=list)
    settled: bool = False


class AlertLedger:
    """Every change is written at once, so a task that is killed loses nothing.

    Trouble with the store is a warning and never holds an alert back: twice is better than not at all.
    """

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._stored: str | None = None
        self._entries: dict[str, _Entry] = {}
        self.warnings: list[LineageWarning] = []
        try:
            self._stored = store.read()
            self._entries = _parse(self._stored) if self._stored and self._stored.strip() else {}
        except Exception as error:  # Airflow and each object store have errors of their own.
            self._give_up(f"cannot be read, and is left as it is ({error})")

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
        if self.warnings or text == self._stored or not (alerts or self._stored):
            return
        try:
            self._store.write(text)
            self._stored = text
        except Exception as error:
            self._give_up(f"cannot be written ({error})")

    def _give_up(self, trouble: str) -> None:
        message = f"The alert's state in {self._store} {trouble}. A load may alert more than once."
        self.warnings.append(LineageWarning("ALERT_STATE_UNAVAILABLE", message))


def _parse(text: str) -> dict[str, _Entry]:
    stored = json.loads(text)
    if not isinstance(stored, dict) or not isinstance(stored.get("version"), int) or "alerts" not in stored:
        raise ValueError("it holds something else")
    if stored["version"] > _VERSION:
        raise ValueError("a newer version of this provider wrote it")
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
