"""Looking at the user's objects, any of which may run code that fails when it is looked at."""

import mmap
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def tried(work: Callable[[], T], otherwise: T) -> T:
    """Return what `work` returns, or `otherwise` if it raises anything but an interrupt."""
    try:
        return work()
    except KeyboardInterrupt:
        raise
    except BaseException:
        return otherwise


def is_a(value: Any, module: str, *names: str) -> bool:
    """Whether the value is an instance of one of the named classes of a module.

    It goes by the real type, since `isinstance` can run the object's code. It imports nothing: if
    the module is not loaded, the answer is False.
    """
    loaded = sys.modules.get(module)
    return any(issubclass(type(value), getattr(loaded, name, ())) for name in names)


def module_of(value: Any) -> str:
    """Return the name of the module that defines the value's type, or "" if that fails."""
    return tried(lambda: str(type(value).__module__), "")


def slots_of(kind: type) -> dict[str, Any]:
    """Return the descriptor of each slot that a class has or inherits, by name."""
    return {
        name: member
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member) is types.MemberDescriptorType
    }


def attributes_of(value: Any, slots: dict[str, Any]) -> dict[str, Any]:
    """Return what an object stores in its `__dict__` and in `slots`, which are from `slots_of`."""
    attributes = {}
    is_a_class = issubclass(type(value), type)
    plain_getattr = type.__getattribute__ if is_a_class else object.__getattribute__
    with suppress(AttributeError):
        attributes.update(plain_getattr(value, "__dict__"))
    for name, slot in slots.items():
        with suppress(AttributeError):
            attributes[name] = slot.__get__(value)
    return attributes


def is_mapped(array: Any) -> bool:
    """Whether a NumPy array is a memory-mapped file, or a view of one."""
    ndarray = sys.modules["numpy"].ndarray
    while issubclass(type(array), ndarray | memoryview):
        array = array.obj if type(array) is memoryview else array.base
    return issubclass(type(array), mmap.mmap)
