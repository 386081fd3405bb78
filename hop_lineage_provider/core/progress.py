"""Long work says how far it is, to whoever listens: a terminal's bar or a task's log."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

#: Gets what is being done, how much of it is done, and how much there is.
Listener = Callable[[str, int, int], None]

_LISTENER: ContextVar[tuple[Listener, float] | None] = ContextVar("progress", default=None)


@contextmanager
def listening(listener: Listener, every_seconds: float, *, after_seconds: float = 0) -> Iterator[None]:
    """Work that ends within `after_seconds` is never heard of."""
    silent_until = time.monotonic() + after_seconds

    def when_due(task: str, done: int, total: int) -> None:
        if time.monotonic() >= silent_until:
            listener(task, done, total)

    token = _LISTENER.set((when_due, every_seconds))
    try:
        yield
    finally:
        _LISTENER.reset(token)


def tracked(items: Collection[T], task: str) -> Iterator[T]:
    heard = _LISTENER.get()
    if heard is None:
        yield from items
        return
    listener, interval = heard
    due, told = time.monotonic() + interval, False
    for done, item in enumerate(items):
        if time.monotonic() >= due:
            listener(task, done, len(items))
            due, told = time.monotonic() + interval, True
        yield item
    if told:
        listener(task, len(items), len(items))
