"""Keeps an interrupt from landing in the middle of a message, or of the clean-up after another."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SAME_INTERRUPT_SECONDS = 0.5


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Deliver an interrupt only when the block has ended."""
    held: list[int] = []
    with _handled_by(held.append):
        yield
    if held:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def interrupts_not_swallowed() -> Iterator[None]:
    """Raise again an interrupt that the block has caught, as `!sleep` and training loops do."""
    handler = signal.getsignal(signal.SIGINT)
    was_interrupted = False

    def note(number: int) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        if callable(handler):
            handler(number, None)

    with _handled_by(note):
        yield
    if was_interrupted and callable(handler):  # Else, as with SIG_IGN, nothing was raised.
        raise KeyboardInterrupt


@contextmanager
def one_interrupt_at_a_time(*, in_a_kernel: bool) -> Iterator[None]:
    """Raise KeyboardInterrupt only once for a double click on the stop button.

    This also works in a cell that awaits, where ipykernel's handler would wait for the event loop.
    """
    last_raised_at = float("-inf")

    def interrupt(*_: object) -> None:
        nonlocal last_raised_at
        if time.monotonic() - last_raised_at > _SAME_INTERRUPT_SECONDS:
            last_raised_at = time.monotonic()
            raise KeyboardInterrupt

    # ipykernel loses its reply to a second interrupt, so once we have raised, our handler stays.
    # That is safe, since ipykernel resets the handler after each cell.
    with _handled_by(interrupt, keep=lambda: in_a_kernel and last_raised_at > 0):
        yield


@contextmanager
def _handled_by(
    handler: Callable[[int], None], keep: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """Give interrupts to `handler` during the block. Off the main thread, this does nothing.

    If `keep()` is true when the block ends, the handler stays in place.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda number, _frame: handler(number))
    try:
        yield
    finally:
        if not keep():
            signal.signal(signal.SIGINT, previous)
