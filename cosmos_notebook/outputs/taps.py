"""Listens in on a method of an object that is not ours, such as `sys.stdout.write`."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Protocol


def tap(owner: Any, name: str, hear: Callable[..., Any]) -> Callable[[], None]:
    """`hear` gets each call first, and keeps it by returning anything but None.

    Returns the function that ends the tap. Taps may end in any order, and the object stays the
    same one, so a logging handler that has been given it goes on working.
    """
    original = getattr(owner, name, None)
    listening = True

    def tapped(*args: Any, **kwargs: Any) -> Any:
        kept = hear(*args, **kwargs) if listening else None
        return original(*args, **kwargs) if kept is None and original else kept

    def end() -> None:
        nonlocal listening
        listening = False
        if getattr(owner, name, None) is tapped:
            setattr(owner, name, original)

    with suppress(AttributeError):  # A stream that is written in C.
        setattr(owner, name, tapped)
    return end


class Listener(Protocol):
    """Each keeps what it hears from the notebook by returning anything but None."""

    def hear_text(self, stream: str, text: str) -> Any: ...
    def hear_display(self, data: Any, *args: Any, **options: Any) -> Any: ...
    def hear_clear(self, *args: Any, **options: Any) -> Any: ...
    def hear_error(self, kind: object, error: Any, *rest: object) -> Any: ...


Tap = tuple[Any, str, Callable[..., Any]]


def stream_taps(listener: Listener) -> list[Tap]:
    return [
        (getattr(sys, name), "write", partial(listener.hear_text, name))
        for name in ("stdout", "stderr")
    ]


def display_taps(shell: Any, listener: Listener) -> list[Tap]:
    return [
        (shell.display_pub, "publish", listener.hear_display),
        (shell.display_pub, "clear_output", listener.hear_clear),
        (shell, "_showtraceback", listener.hear_error),
    ]


def tapping(taps: Iterable[Tap]) -> ExitStack:
    """They hold until the stack is closed."""
    stack = ExitStack()
    for each in taps:
        stack.callback(tap(*each))
    return stack
