"""What a value holds at one moment, so that a change to it can be seen and taken back in place."""

import array
import copy
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import is_not
from typing import Any

from ..digests import is_opaque
from .caution import is_a, module_of, tried
from .fingerprints import fingerprint, is_users_class

MAX_COPIED_BYTES = 2**29
MAX_OBJECTS = 200_000
_ATOMS = frozenset({str, bytes, int, float, complex, bool, type(None)})
_DEFINITIONS = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


@dataclass
class _Part:
    """One object's own content, without that of the objects in it."""

    changed: Callable[[], bool]
    restore: Callable[[], object] | None = None


class State:
    """Restoring in place keeps every other name for the same objects right too.

    What would pass `room` bytes is known by its fingerprint alone. `size` is what was copied.
    """

    def __init__(self, value: Any, room: int) -> None:
        self.value = value
        self.size = 0
        self.is_opaque = False
        self._room = room
        self._parts: list[_Part] = []
        if not tried(self._walk, False):
            self._parts = [self._by_fingerprint(value)]
            self.size = 0

    def changed(self) -> bool:
        return any(tried(part.changed, True) for part in self._parts)

    def can_restore(self) -> bool:
        return all(part.restore or not tried(part.changed, True) for part in self._parts)

    def restore(self) -> None:
        for part in self._parts:
            if part.restore and tried(part.changed, True):
                part.restore()

    def _walk(self) -> bool:
        waiting = [self.value]
        seen = {}
        while waiting:
            if id(value := waiting.pop()) not in seen and type(value) not in _ATOMS:
                seen[id(value)] = value
                waiting += self._take(value)
            if len(seen) + len(waiting) > MAX_OBJECTS:
                return False
        return True

    def _take(self, value: Any) -> Iterable[Any]:
        """Keep the object's own content, and return the objects in it."""
        kind = type(value)
        if issubclass(kind, _DEFINITIONS):
            return ()
        if is_a(value, "pandas", "DataFrame", "Series"):
            return self._take_pandas(value)
        if is_a(value, "polars", "DataFrame", "Series"):
            clone = value.clone()
            self._add(lambda: not _same_polars(value, clone), lambda: value.__init__(clone))
            return ()
        if is_a(value, "numpy", "ndarray") and self._fits(value.nbytes):
            return self._take_array(value)
        if issubclass(kind, bytearray | array.array) and self._fits(sys.getsizeof(value)):
            kept = copy.copy(value)
            self._add(lambda: value != kept, lambda: value.__setitem__(slice(None), kept))
            return ()
        is_plain = is_users_class(kind) or module_of(value).startswith("sklearn")
        own = [vars(value)] if is_plain and hasattr(value, "__dict__") else []
        if issubclass(kind, list | deque | set | dict):
            return [*own, *self._take_container(value)]
        if issubclass(kind, tuple | frozenset):
            return _without_atoms(value)
        if (own and not getattr(kind, "__slots__", ())) or (
            own and is_a(value, "pydantic", "BaseModel")
        ):
            return own
        hashes: Any = kind.__hash__
        if hashes in (None, object.__hash__):  # What hashes by value never changes.
            self._parts.append(self._by_fingerprint(value))
        return ()

    def _take_container(self, value: Any) -> list[Any]:
        def content() -> list[Any]:
            return [*value, *value.values()] if isinstance(value, dict) else list(value)

        def changed() -> bool:
            if isinstance(value, set):
                return value != set(kept)
            return len(now := content()) != len(kept) or any(map(is_not, now, kept))

        def restore() -> None:
            value.clear()
            if isinstance(value, dict):
                for key, item in zip(kept[: len(kept) // 2], kept[len(kept) // 2 :], strict=True):
                    value[key] = item
            else:
                (value.update if isinstance(value, set) else value.extend)(kept)

        kept = content()
        self._add(changed, restore)
        return _without_atoms(kept)

    def _take_array(self, value: Any) -> Iterable[Any]:
        def changed() -> bool:
            if value.shape != kept.shape or value.dtype != kept.dtype:
                return True
            plain = (
                type(value) is numpy.ndarray and value.dtype.kind in "biuf" and value.itemsize <= 8
            )
            if plain:  # As whole numbers, so that a NaN equals itself.
                return not numpy.array_equal(*(a.view(f"u{a.itemsize}") for a in (value, kept)))
            return bool(value.tobytes() != kept.tobytes())

        def restore() -> None:
            if value.shape != kept.shape:
                value.resize(kept.shape, refcheck=False)
            value[...] = kept

        numpy = sys.modules["numpy"]
        kept = value.copy()
        self._add(changed, restore)
        return _without_atoms(kept.ravel().tolist()) if value.dtype == object else ()

    def _take_pandas(self, value: Any) -> Iterable[Any]:
        def labels(table: Any) -> object:
            kinds = [*table.dtypes] if table.ndim == 2 else [table.dtype, table.name]
            return [list(axis.names) for axis in table.axes], kinds, table.attrs

        def changed() -> bool:
            return labels(value) != labels(kept) or not value.equals(kept)

        def restore() -> None:
            value._update_inplace(kept)  # pandas has no public way to refill a frame.
            value.attrs = kept.attrs
            if value.ndim == 1:
                value.name = kept.name

        pandas = sys.modules["pandas"]
        copies_on_write = int(pandas.__version__.split(".")[0]) >= 3
        if not copies_on_write and not self._fits(int(pandas.Series(value.memory_usage()).sum())):
            self._parts.append(self._by_fingerprint(value))
            return ()
        kept = value.copy(deep=not copies_on_write)
        self._add(changed, restore)
        columns = (
            [value]
            if value.ndim == 1
            else [c for _, c in value.select_dtypes(exclude="number").items()]
        )
        mixed = [
            c for c in columns if c.dtype == object and "mixed" in pandas.api.types.infer_dtype(c)
        ]
        return [item for column in mixed for item in _without_atoms(column.tolist())]

    def _add(self, changed: Callable[[], bool], restore: Callable[[], object]) -> None:
        self._parts.append(_Part(changed, restore))

    def _fits(self, size: int) -> bool:
        fits = self.size + size <= self._room
        self.size += size * fits
        return fits

    def _by_fingerprint(self, value: Any) -> _Part:
        before = fingerprint(value)
        self.is_opaque |= is_opaque(before)
        return _Part(lambda: fingerprint(value) != before)


def _without_atoms(items: Any) -> list[Any]:
    return [] if set(map(type, items)) <= _ATOMS else [i for i in items if type(i) not in _ATOMS]


def _same_polars(one: Any, other: Any) -> bool:
    """A column of lists compares far faster as its lengths and its items."""
    if hasattr(one, "columns"):
        return one.columns == other.columns and all(map(_same_polars, one, other))
    if (one.name, one.dtype) != (other.name, other.dtype):
        return False
    if one.dtype == sys.modules["polars"].List:
        same_lengths = one.list.len().equals(other.list.len())
        return same_lengths and _same_polars(one.explode(), other.explode())
    return bool(one.equals(other))
