"""Looking at the user's objects, any of which may run code that fails when it is looked at."""

import mmap
import sys
import types
from collections.abc import Callable
from contextlib import suppress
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


def slots_of(kind: type) -> dict[str, Any]:
    return {
        name: member
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member) is types.MemberDescriptorType
    }


def attributes_of(value: Any, slots: dict[str, Any]) -> dict[str, Any]:
    held = {}
    with suppress(AttributeError):
        own = type.__getattribute__ if issubclass(type(value), type) else object.__getattribute__
        held.update(own(value, "__dict__"))
    for name, slot in slots.items():
        with suppress(AttributeError):
            held[name] = slot.__get__(value)
    return held


def is_mapped(array: Any) -> bool:
    ndarray = sys.modules["numpy"].ndarray
    while issubclass(type(array), ndarray | memoryview):
        array = array.obj if type(array) is memoryview else array.base
    return issubclass(type(array), mmap.mmap)
