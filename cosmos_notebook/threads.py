"""Starting a thread, and handing over what it found."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def settle(future: Future[T], outcome: T | BaseException) -> bool:
    """Finish a future, unless something else has. Says whether this call did."""
    with suppress(InvalidStateError):
        if isinstance(outcome, BaseException):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
        return True
    return False


def spawn(target: Callable[[], object], name: str) -> threading.Thread:
    thread = threading.Thread(target=target, name=f"cosmos-{name}", daemon=True)
    thread.start()
    return thread
