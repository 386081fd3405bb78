"""Keeps the garbage collector out of work that makes many objects which all stay."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 200_000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], _YOUNG_OBJECTS) if usual[0] else 0, *usual[1:])
    try:
        yield
    finally:
        # Another thread may have raised it first; that one puts it back.
        if usual[0] < _YOUNG_OBJECTS:
            gc.set_threshold(*usual)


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
