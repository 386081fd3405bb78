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


def set_aside() -> None:
    """For a server that has just built something large: every full collection would pause it for a second."""
    # What was set aside last time may be garbage by now.
    gc.unfreeze()
    gc.collect()
    gc.freeze()
