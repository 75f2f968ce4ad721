"""Listens in on a method of an object that is not ours, such as `sys.stdout.write`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any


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
