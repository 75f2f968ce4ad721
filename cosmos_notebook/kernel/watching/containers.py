"""The content of Python's own containers, and of objects that keep theirs in attributes.

A `Content` records what one object holds now. `holds` says whether the object still has that, `put`
restores it in place, and `inner` are the objects inside it, which get contents of their own.
"""

import pickle
import types
from collections import OrderedDict, deque
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import chain, islice
from typing import Any

from ..caution import attributes_of, slots_of
from .content import Allowance, Content, are_the_same_objects

_SECONDS_FOR_AN_ITEM = 5e-8
_MISSING: Any = object()
_MANY_RECORDS = 100
_POINTER_BYTES = 8


class Items(Content):
    """The items of a list, a deque or a set."""

    def __init__(self, value: Any, allowance: Allowance) -> None:
        # The built-in type, whose methods are used so that no method of a subclass runs.
        self._base: Any = next(base for base in (list, deque, set) if issubclass(type(value), base))
        allowance.check_time(needed=self._base.__len__(value) * _SECONDS_FOR_AN_ITEM)
        self._items = list(self._base.__iter__(value))
        self.size = _POINTER_BYTES * len(self._items)
        super().__init__(value, inner=self._items)

    def holds(self, allowance: Allowance) -> bool:
        now = list(self._base.__iter__(self.value))
        if self._base is set:
            return set(map(id, now)) == set(map(id, self._items))
        return are_the_same_objects(now, self._items)

    def put(self) -> None:
        self._base.clear(self.value)
        if self._base is set:
            set.update(self.value, self._items)
        else:
            self._base.extend(self.value, self._items)


class Entries(Content):
    """The keys and values of a dict, or of all the dicts of a `Records` at once.

    Watching many dicts as one is several times as fast. Their keys and values are kept in two flat
    lists, and `_lengths` says how many belong to each dict.
    """

    def __init__(self, value: Any, allowance: Allowance) -> None:
        self._dicts = value.dicts if type(value) is Records else [value]
        self._base: Any = OrderedDict if issubclass(type(value), OrderedDict) else dict
        self._lengths = list(map(dict.__len__, self._dicts))
        allowance.check_time(needed=2 * sum(self._lengths) * _SECONDS_FOR_AN_ITEM)
        self._keys = self._flattened(self._base.keys)
        self._values = self._flattened(self._base.values)
        self.size = 2 * _POINTER_BYTES * len(self._keys)
        super().__init__(value, inner=self._keys + self._values)

    def holds(self, allowance: Allowance) -> bool:
        return (
            list(map(dict.__len__, self._dicts)) == self._lengths
            and are_the_same_objects(self._flattened(self._base.values), self._values)
            and are_the_same_objects(self._flattened(self._base.keys), self._keys)
        )

    def put(self) -> None:
        entries = zip(self._keys, self._values, strict=True)
        for mapping, length in zip(self._dicts, self._lengths, strict=True):
            self._base.clear(mapping)
            for key, item in islice(entries, length):
                self._base.__setitem__(mapping, key, item)

    def _flattened(self, view: Callable[[Any], Any]) -> list[Any]:
        """Return the keys or the values of all the dicts in one list, as `view` gives them."""
        return list(chain.from_iterable(map(view, self._dicts)))


class Records:
    """The dicts in a long list of them, to be watched as one."""

    def __init__(self, dicts: list[dict[Any, Any]]) -> None:
        self.dicts = dicts


def items_of(value: Any, allowance: Allowance) -> Content:
    """Record a list, a deque or a set.

    If its inner objects are many, and all plain dicts, they are watched as one `Records`.
    """
    content = Items(value, allowance)
    if len(content.inner) >= _MANY_RECORDS and set(map(type, content.inner)) == {dict}:
        content.inner = [Records(list(content.inner))]
    return content


class Attributes(Content):
    """The attributes of an object or a class, except cached ones. `only` limits them by name."""

    def __init__(self, value: Any, only: Collection[str] | None = None) -> None:
        self.value = value  # `_read` needs it before the base class sets it.
        self._only = only
        self._slots = slots_of(type(value))
        self._recorded = self._read()
        self.size = 2 * _POINTER_BYTES * len(self._recorded)
        super().__init__(value, inner=list(self._recorded.values()))

    def holds(self, allowance: Allowance) -> bool:
        now = self._read()
        return now.keys() == self._recorded.keys() and all(now[n] is self._recorded[n] for n in now)

    def put(self) -> None:
        now = self._read()
        for name in now.keys() | self._recorded.keys():
            recorded = self._recorded.get(name, _MISSING)
            if now.get(name, _MISSING) is not recorded:
                self._write(name, recorded)

    def _read(self) -> dict[str, Any]:
        """Return the watched attributes as they are now."""
        stored = attributes_of(self.value, self._slots)
        kind = type(self.value)
        if self._only is not None:
            return {name: stored[name] for name in self._only if name in stored}
        if issubclass(kind, type):  # Python adds names such as __slotnames__ to a class by itself.
            automatic = ("__", "_abc_")
            return {name: item for name, item in stored.items() if not name.startswith(automatic)}
        return {name: item for name, item in stored.items() if not _is_cached(kind, name)}

    def _write(self, name: str, item: Any) -> None:
        """Set an attribute, or delete it if `item` is `_MISSING`, past any `__setattr__`."""
        value = self.value
        if item is _MISSING:
            self._delete(name)
        elif issubclass(type(value), type):
            type.__setattr__(value, name, item)
        elif slot := self._slots.get(name):
            slot.__set__(value, item)
        else:
            object.__getattribute__(value, "__dict__")[name] = item

    def _delete(self, name: str) -> None:
        """Delete an attribute, past any `__delattr__`."""
        value = self.value
        if issubclass(type(value), type):
            type.__delattr__(value, name)
        elif slot := self._slots.get(name):
            slot.__delete__(value)
        else:
            del object.__getattribute__(value, "__dict__")[name]


class Combined(Content):
    """Several contents of one object, such as a container that has attributes too."""

    def __init__(self, *parts: Content) -> None:
        self._parts = parts
        self.size = sum(each.size for each in parts)
        self.can_be_put = all(each.can_be_put for each in parts)
        super().__init__(parts[0].value, inner=[item for part in parts for item in part.inner])

    def holds(self, allowance: Allowance) -> bool:
        return all(each.holds(allowance) for each in self._parts)

    def put(self) -> None:
        for each in self._parts:
            each.put()


class ClosureCell(Content):
    """The content of the cell in which a closure keeps a variable."""

    def __init__(self, value: types.CellType) -> None:
        self._recorded = _in_cell(value)
        super().__init__(value, inner=[] if self._recorded is _MISSING else [self._recorded])

    def holds(self, allowance: Allowance) -> bool:
        return _in_cell(self.value) is self._recorded

    def put(self) -> None:
        if self._recorded is _MISSING:
            del self.value.cell_contents
        else:
            self.value.cell_contents = self._recorded


class ExportedState(Content):
    """The state of an object, such as a random generator, that can export it and take it back.

    `get` returns that state as plain data, and `set_` restores it.
    """

    def __init__(
        self, value: Any, get: Callable[[Any], Any], set_: Callable[[Any, Any], Any]
    ) -> None:
        super().__init__(value)
        self._get = get
        self._set = set_
        self._state = get(value)

    def holds(self, allowance: Allowance) -> bool:
        return pickle.dumps(self._get(self.value)) == pickle.dumps(self._state)

    def put(self) -> None:
        self._set(self.value, self._state)


def _is_cached(kind: type, name: str) -> bool:
    """Whether the attribute is a `cached_property`, which merely reading the object may fill in."""
    return any(type(vars(base).get(name)) is cached_property for base in kind.__mro__)


def _in_cell(cell: types.CellType) -> Any:
    """Return what a closure's cell holds, or `_MISSING` if it is empty."""
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING
