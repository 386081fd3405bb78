"""A deadline for a whole call. A socket's own timeout starts again with every byte that arrives."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Result = TypeVar("_Result")


def within(seconds: float, call: Callable[[], _Result]) -> _Result:
    """Raises TimeoutError when the time is up. The call goes on until the caller closes its connection."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    # Not an executor's thread: Python waits for those before it exits.
    threading.Thread(target=run, name="hop-lineage-request", daemon=True).start()
    return outcome.result(seconds)
