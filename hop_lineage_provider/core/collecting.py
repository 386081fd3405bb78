"""Keeps the garbage collector out of work that makes many objects which all stay."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 200_000
_NEVER = 2**30


@contextmanager
def seldom_collecting(young_objects: int = _MANY_OBJECTS) -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], young_objects) if usual[0] else 0, *usual[1:])
    try:
        yield
    finally:
        # Another thread may have raised it first; that one puts it back.
        if usual[0] < young_objects:
            gc.set_threshold(*usual)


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
