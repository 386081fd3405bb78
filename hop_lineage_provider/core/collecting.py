"""Keeps the garbage collector out of work that makes many objects which all stay."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 200_000
_NEVER = 2**30

#: The usual ones, then those of each work under way. Threads end theirs in any order.
_thresholds: list[tuple[int, ...]] = []
_lock = threading.RLock()
# A child must not inherit the lock from a thread that it does not have.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextmanager
def seldom_collecting(young_objects: int = _MANY_OBJECTS) -> Iterator[None]:
    # Next to nothing that outlives one collection dies before the work is done.
    own = young_objects, 100
    with _lock:
        if not _thresholds:
            _thresholds.append(gc.get_threshold()[:2])
        _thresholds.append(own)
        _set_threshold()
    try:
        yield
    finally:
        with _lock:
            del _thresholds[_thresholds.index(own, 1)]
            _set_threshold()
            if len(_thresholds) == 1:
                _thresholds.clear()


def _set_threshold() -> None:
    # Zero turns the collector off, and it stays so.
    gc.set_threshold(*(max(_thresholds) if _thresholds[0][0] else _thresholds[0]))


@contextmanager
def not_collecting() -> Iterator[None]:
    """For work that leaves no garbage to speak of. What it made counts as old afterwards."""
    with seldom_collecting(_NEVER):
        yield
        if gc.get_count()[0] > _MANY_OBJECTS:
            age_live_objects()


def freeze_live_objects() -> None:
    """Exempts all present objects from collection, which would pause a server with a large project."""
    # What was frozen last time may be garbage by now.
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def age_live_objects() -> None:
    """Counts all present objects as old, which spares them the next few collections and takes no time."""
    # Whoever froze some, as Airflow does before it forks, wants them to stay so.
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()
