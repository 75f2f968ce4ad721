"""Looking at the user's objects, any of which may run code that fails when it is looked at."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def tried(work: Callable[[], T], otherwise: T) -> T:
    try:
        return work()
    except KeyboardInterrupt:
        raise
    except BaseException:
        return otherwise


def is_a(value: Any, module: str, *names: str) -> bool:
    """By its real type, since `isinstance` asks the object. It imports nothing."""
    found = sys.modules.get(module)
    return any(issubclass(type(value), getattr(found, name, ())) for name in names)


def module_of(value: Any) -> str:
    return tried(lambda: str(type(value).__module__), "")
