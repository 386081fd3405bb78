"""Renders a template in a process of its own, which is ended when it takes too much time or memory.

A plain subprocess works from any thread and in daemonic workers, which signals and `multiprocessing` do not.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psutil

from hop_lineage_provider.lineage.sql import template_engine
from hop_lineage_provider.lineage.sql.template_engine import MAX_MEGABYTES, TOO_MUCH_MEMORY, Ask, Rendering

MAX_SECONDS = 5.0

_START_SECONDS = 60.0
_IDLE_SECONDS = 1.0
_WATCH_SECONDS = 0.05

#: Whoever takes a worker out of this list has it alone.
_idle: list["_Worker"] = []


class WorkerError(Exception):
    """Says why a template was not rendered to its end."""


def renderings_in_worker(source: str, macros: list[str], ask: Ask) -> Iterator[Rendering]:
    try:
        while not (worker := _idle.pop()).reusable():
            worker.close()
    except IndexError:
        worker = _Worker()
    try:
        yield from worker.render(source, macros, ask)
    except BaseException:
        worker.close()
        raise
    _idle.append(worker)


class _Worker:
    def __init__(self) -> None:
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", template_engine.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
        except OSError as error:
            raise WorkerError(f"no process could be started to render its Jinja: {error}") from error
        self._ready = self._killed = False
        #: Whether it is busy, and until when it may stay so. One value, as another thread reads it.
        self._state = True, time.monotonic() + _START_SECONDS
        self._cause = f"the process that renders its Jinja ({sys.executable}) ended unexpectedly"
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="hop-lineage-jinja", daemon=True).start()

    def render(self, source: str, macros: list[str], ask: Ask) -> Iterator[Rendering]:
        # Start-up hooks of the environment may print something first.
        while not self._ready:
            self._ready = self._line().rstrip().endswith(b'["ready"]')
        self._state = True, time.monotonic() + MAX_SECONDS
        self._send([source, macros, MAX_SECONDS])
        while (message := json.loads(self._line()))[0] != "done":
            if message[0] == "ask":
                self._send(ask(*message[1:]))
            else:
                yield Rendering(*message[1:])
        self._state = False, time.monotonic() + _IDLE_SECONDS

    def reusable(self) -> bool:
        """Memory that one template has left behind would count against the next."""
        return not self._killed and self._process.poll() is None and self._megabytes() < MAX_MEGABYTES / 4

    def close(self) -> None:
        self._closed.set()
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()

    def _send(self, message: Any) -> None:
        assert self._process.stdin
        # If the process is gone, the next read says why.
        with suppress(OSError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def _line(self) -> bytes:
        assert self._process.stdout
        line: bytes = self._process.stdout.readline()
        if not line.endswith(b"\n"):
            raise WorkerError(self._cause)
        return line

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            busy, deadline = self._state
            late = time.monotonic() > deadline
            if not busy:
                with suppress(ValueError):
                    if late:
                        _idle.remove(self)
                        self.close()
            elif late:
                self._kill(f"its Jinja cannot be rendered: it takes longer than {MAX_SECONDS:g} s")
            elif self._megabytes() > MAX_MEGABYTES:
                self._kill(TOO_MUCH_MEMORY)

    def _kill(self, cause: str) -> None:
        self._cause, self._killed = cause, True
        self._process.kill()

    def _megabytes(self) -> float:
        # Until it is ready, the process may still count its parent's memory as its own.
        with suppress(psutil.Error):
            return float(psutil.Process(self._process.pid).memory_info().rss / 2**20) if self._ready else 0
        return 0


@atexit.register
def _close_idle() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
