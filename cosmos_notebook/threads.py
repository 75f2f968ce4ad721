"""Starting a thread, and handing over what it found."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Generic, TypeVar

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


class Inbox(Generic[T]):
    """Any thread puts things in, and one takes them out, waiting for a limited time.

    On Python 3.11, `SimpleQueue.get` can wait for ever if its timeout passes just as it begins.
    `Queue` has a lock that a KeyboardInterrupt can leave in the wrong state.
    """

    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self._bell = threading.Lock()  # Releasing it wakes the thread that waits.

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: T) -> None:
        self._items.append(item)
        with suppress(RuntimeError):  # It has been rung already.
            self._bell.release()

    def wait(self, seconds: float) -> bool:
        """Until there is something to take. Says whether there is."""
        deadline = time.monotonic() + seconds
        while not self._items and (left := deadline - time.monotonic()) > 0:
            self._bell.acquire(timeout=min(left, threading.TIMEOUT_MAX))
        return bool(self._items)

    def take(self) -> T:
        """The oldest item. Call it only when there is one."""
        return self._items.popleft()
