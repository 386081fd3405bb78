"""The wait loop that our triggers share."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import AsyncIterator
from typing import Any, ClassVar

from airflow.triggers.base import BaseTrigger, TriggerEvent


class PollingTrigger(BaseTrigger):
    """Polls until an event is final or the deadline has passed, and logs the event's `text` as it changes.

    :param home: The project folder as the task found it, since a triggerer has no Dag bundle.
    :param deadline: Seconds since the epoch.
    """

    #: The subclass's own arguments, which Airflow stores too.
    arguments: ClassVar[tuple[str, ...]]
    sleeps_first: ClassVar[bool] = False

    def __init__(
        self,
        *,
        hop_conn_id: str,
        home: str | None,
        poke_interval: float,
        deadline: float,
        silent_fail: bool = False,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.hop_conn_id = hop_conn_id
        self.home = home
        self.poke_interval = poke_interval
        self.deadline = deadline
        self.silent_fail = silent_fail

    @abstractmethod
    async def poll(self) -> dict[str, Any]:
        """Looks once, and gives the event to end on should there be no time for another look."""

    @abstractmethod
    def is_final(self, event: dict[str, Any]) -> bool: ...

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = "hop_conn_id", "home", *self.arguments, "poke_interval", "deadline", "silent_fail"
        return f"{type(self).__module__}.{type(self).__name__}", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        told, sleeps = "", self.sleeps_first
        while True:
            if sleeps:
                await asyncio.sleep(max(0, min(self.poke_interval, self.deadline - time.time())))
            event, sleeps = await self.poll(), True
            if event["text"] != told:
                self.log.info("%s", told := event["text"])
            if self.is_final(event) or time.time() >= self.deadline:
                yield TriggerEvent(event)  # type: ignore[no-untyped-call]
                return
