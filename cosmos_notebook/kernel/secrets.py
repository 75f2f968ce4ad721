"""Finds the secrets that the user's variables hold, without running any of the user's code."""

import os
import types
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from ..masking.known import secrets_among
from ..masking.names import is_secret_in_column, is_secret_name
from .caution import is_a, tried

_Entry = tuple[object, object]  # A name or a key, and its value. A list's item has the name None.

_SHOWN_ROWS = 60
_MOST_COLUMNS = 200
_MOST_ITEMS = 10
_MOST_ENTRIES = 1000
# How many entries are read below the top level. The search runs before each turn and after each
# call, so it must be short.
_NESTED_BUDGET = 2000
_COST_OF_OPENING = 10  # Each nested object counts as this many entries, besides those that it has.
_DEEPEST = 5
# Values of these types are not searched inside.
_PLAIN = (str, int, float, bool, bytes, type(None), types.ModuleType, types.FunctionType)
_PLAIN_IDS = frozenset(map(id, _PLAIN))  # Hashing a class could run its metaclass's code.
_STORAGE_DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)


def secrets_held_by(variables: Iterable[_Entry]) -> list[str]:
    """Return the secrets in the variables, in the objects inside them and in the environment.

    The search is breadth first and has a budget, so give the likeliest variables first.
    """
    all_entries: list[_Entry] = [*variables]
    waiting = deque((value, 0) for _, value in all_entries if id(type(value)) not in _PLAIN_IDS)
    seen: set[int] = set()
    budget = _NESTED_BUDGET
    while waiting:
        value, depth = waiting.popleft()
        is_nested = depth > 0  # The variables themselves are opened whatever the budget.
        if is_nested and budget <= 0:
            break
        if id(value) in seen:
            continue
        seen.add(id(value))
        entries: list[_Entry] = tried(partial(_entries_of, value), [])
        all_entries += entries
        if is_nested:
            budget -= len(entries) + _COST_OF_OPENING
        if depth < _DEEPEST:
            inner = (item for _, item in entries if id(type(item)) not in _PLAIN_IDS)
            waiting.extend((item, depth + 1) for item in inner)
    return list(secrets_among([*all_entries, *os.environ.items()]))


def _entries_of(value: Any) -> list[_Entry]:
    """Return the first entries directly inside a value: its items, column values or attributes.

    Of a table or one of its rows, only the columns whose names are those of secrets are read.
    """
    kind = type(value)
    if issubclass(kind, dict):
        return list(islice(dict.items(value), _MOST_ENTRIES))
    if kind is list or kind is tuple:
        return [(None, item) for item in value[:_MOST_ITEMS]]
    if issubclass(kind, type):
        return list(_class_attributes(value))
    if is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame"):
        names = [name for name in value.columns[:_MOST_COLUMNS] if _names_a_secret(name)]
        return [cell for name in names for cell in _shown_cells(name, value[name])]
    if is_a(value, "pandas", "Series") or is_a(value, "polars", "Series"):
        if _names_a_secret(value.name):
            return _shown_cells(value.name, value)
        is_a_row = is_a(value, "pandas", "Series") and len(value) <= _MOST_COLUMNS
        return [entry for entry in value.items() if _names_a_secret(entry[0])] if is_a_row else []
    return list(islice(_attributes(value), _MOST_ENTRIES))


def _names_a_secret(name: object) -> bool:
    return type(name) is str and is_secret_name(name)


def _shown_cells(name: str, column: Any) -> list[_Entry]:
    """Return the first and last values of a column, which printing may show, under its name."""
    cells = [*column.head(_SHOWN_ROWS), *column.tail(_SHOWN_ROWS)]
    return [(name, cell) for cell in cells if not _is_ordinary_text(name, cell)]


def _is_ordinary_text(name: str, cell: object) -> bool:
    return type(cell) is str and not is_secret_in_column(name, cell)


def _attributes(value: Any) -> Iterator[_Entry]:
    """Yield what an object stores: its `__dict__`, named tuple fields, slots and class strings.

    Everything is read through Python's own descriptors, so no property or `__getattr__` runs.
    """
    kind = type(value)
    bases_but_object = type.__dict__["__mro__"].__get__(kind)[:-1]
    for base in bases_but_object:
        members = _members_of(base)
        dict_descriptor = members.get("__dict__")
        if type(dict_descriptor) in _STORAGE_DESCRIPTORS:
            yield from dict.items(dict_descriptor.__get__(value))
        if issubclass(kind, tuple) and type(members.get("_fields")) is tuple:
            yield from zip(members["_fields"], tuple.__iter__(value), strict=False)
        if "__slots__" in members:
            for name, slot in members.items():
                if type(slot) is types.MemberDescriptorType:
                    yield name, tried(partial(slot.__get__, value), None)
    yield from _class_attributes(kind)


def _class_attributes(kind: type) -> Iterator[_Entry]:
    """Yield the strings that a class itself defines, as in `class Config: PASSWORD = "…"`."""
    return ((name, each) for name, each in _members_of(kind).items() if type(each) is str)


def _members_of(kind: type) -> Any:
    """Return `vars(kind)`, without running any code of its metaclass."""
    return type.__dict__["__dict__"].__get__(kind)
