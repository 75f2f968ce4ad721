"""A digest of a value's whole content, equal from one kernel to the next."""

from __future__ import annotations

import hashlib
import inspect
import io
import pickle
import sys
import sysconfig
import types
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..digests import MAX_FINGERPRINT_BYTES, OPAQUE, digest, file_fingerprint
from ..text import without_addresses
from .caution import attributes_of, is_a, is_mapped, slots_of, tried
from .columns import MAX_OBJECTS, table_content
from .description import describe, type_name
from .names import names_read

_ATOMS = frozenset({str, bytes, int, float, bool, type(None), list, tuple, dict})
_MAX_NESTING = 50
_MAX_OPENED = 200


Fingerprinter = Callable[[Any], str]


def fingerprint(value: Any, content_of_table: Callable[[Any], Any] = table_content) -> str:
    budget = _Budget(content_of_table)
    with warnings.catch_warnings(action="ignore"):
        return tried(
            lambda: _whole_or_by_parts(value, budget, set()), f"{OPAQUE}: {type_name(value)}"
        )


def _whole_or_by_parts(value: Any, budget: _Budget, opened: set[int]) -> str:
    """A connection inside a dict must not hide a change to the rest of that dict."""
    with suppress(Exception):  # Pickling runs the value's own code.
        return _Hasher(budget, ()).digest_of(value)
    parts = getattr(value, "__dict__", value) if is_users_class(type(value)) else value
    affordable = budget.bytes_left > 0 and budget.objects_left > 0 and len(opened) < _MAX_OPENED
    if isinstance(parts, dict | list | tuple) and affordable and id(value) not in opened:
        opened.add(id(value))
        items = [*parts, *parts.values()] if isinstance(parts, dict) else parts
        return digest([_whole_or_by_parts(item, budget, opened) for item in items])
    return f"{OPAQUE}: {type_name(value)}"


def _pickles_in_its_own_way(kind: type) -> bool:
    """Such code may change the object, as a `__getstate__` that drops a field does."""
    hooks = {"__getstate__", "__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__"}
    for base in filter(is_users_class, kind.__mro__):
        written = (vars(base).get(name) for name in hooks)
        if any(type(each) is types.FunctionType and _is_the_users(each) for each in written):
            return True
    return False


def _is_the_users(function: types.FunctionType) -> bool:
    """And not made for the user's class by `dataclasses` or `namedtuple`."""
    home = function.__globals__
    return home.get("__name__") == "__main__" or is_users_file(home.get("__file__"))


def _items_of(value: Any) -> list[Any]:
    if issubclass(type(value), dict):
        return list(dict.items(value))
    base: Any = next((each for each in (list, tuple) if issubclass(type(value), each)), None)
    return list(base.__iter__(value)) if base else []


def is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ == "__main__" or kind is types.SimpleNamespace or is_users_file(file)


def is_users_file(path: str | None) -> bool:
    return bool(path) and not str(path).startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [p for p in sys.path if Path(p).name in ("site-packages", "dist-packages")]
    return (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]), *installed)


@dataclass
class _Budget:
    content_of_table: Callable[[Any], Any]
    bytes_left: int = MAX_FINGERPRINT_BYTES
    objects_left: int = MAX_OBJECTS


class _Sink:
    def __init__(self, budget: _Budget) -> None:
        self.hash = hashlib.sha256()
        self._budget = budget

    def write(self, data: Any) -> None:
        view = data.raw() if isinstance(data, pickle.PickleBuffer) else memoryview(data)
        self._budget.bytes_left -= view.nbytes
        if self._budget.bytes_left < 0:
            raise OverflowError
        self.hash.update(view)


class _Hasher(pickle.Pickler):
    """Pickles into a hash, replacing whatever pickles by name or in no fixed order."""

    def __init__(self, budget: _Budget, within: tuple[int, ...]) -> None:
        self._budget = budget
        self._within = within
        self._sink = _Sink(budget)
        self._seen: dict[int, tuple[Any, str]] = {}
        super().__init__(self._sink, protocol=5)
        self.fast = True  # No memo, so equal values hash alike whichever objects they share.

    def digest_of(self, value: Any) -> str:
        self.dump(value)
        return self._sink.hash.hexdigest()[:32]

    def persistent_id(self, value: Any) -> str | None:
        self._budget.objects_left -= 1
        if self._budget.objects_left < 0:
            raise OverflowError
        if type(value) in _ATOMS:
            return None
        if id(value) in self._within:
            return "recursive"
        if id(value) not in self._seen:
            if (content := self._content_of(value)) is None:
                return None
            self._seen[id(value)] = (value, self._inner(content, value))
        return self._seen[id(value)][1]

    def _inner(self, content: Any, owner: Any) -> str:
        if len(self._within) > _MAX_NESTING:
            raise OverflowError
        return _Hasher(self._budget, (*self._within, id(owner))).digest_of(content)

    def _content_of(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return ("set", sorted(self._inner(item, value) for item in value))
        if isinstance(value, types.ModuleType):
            return _module_content(value)
        if isinstance(value, types.CodeType):
            return (value.co_code, value.co_consts, value.co_names)
        if isinstance(value, types.FunctionType | type):
            return self._definition_content(value)
        if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            return ("wrapper", value.__wrapped__)
        if type(value).__module__.startswith(("matplotlib.figure", "matplotlib.axes")):
            return str(describe(value))
        if isinstance(value, Iterator | io.IOBase):
            raise TypeError("Looking at it would consume it.")
        if is_a(value, "numpy", "ndarray") and is_mapped(value):
            raise TypeError("Looking at it would read its whole file.")
        if _pickles_in_its_own_way(type(value)):
            return type(value), attributes_of(value, slots_of(type(value))), _items_of(value)
        if any(is_a(value, library, "DataFrame", "Series") for library in ("pandas", "polars")):
            return self._budget.content_of_table(value)
        return None

    def _definition_content(self, value: Any) -> Any:
        module = sys.modules.get(value.__module__)
        if value.__module__ != "__main__" and module is not None:
            return (_module_content(module), value.__qualname__, self._closure_of(value))
        if isinstance(value, type):
            members = {
                name: inspect.unwrap(getattr(member, "fget", member))
                for name, member in vars(value).items()
                if isinstance(member, types.FunctionType | staticmethod | classmethod | property)
                or not name.startswith("_")
            }
            declared = [vars(value).get(name) for name in ("__pydantic_fields__", "_member_map_")]
            fields = without_addresses(repr([inspect.get_annotations(value), declared]))
            return (value.__qualname__, value.__bases__, fields, self._each(members, value))
        used = {
            n: value.__globals__[n] for n in names_read(value.__code__) if n in value.__globals__
        }
        try:
            code = inspect.getsource(value)  # Unlike bytecode, this outlives a Python release.
        except (OSError, TypeError):
            code = value.__code__
        defaults = (value.__defaults__, value.__kwdefaults__)
        return (code, defaults, self._each(used, value), self._closure_of(value))

    def _closure_of(self, value: Any) -> list[tuple[str, str]]:
        cells = getattr(value, "__closure__", None) if inspect.isfunction(value) else None
        return self._each({str(at): c.cell_contents for at, c in enumerate(cells or ())}, value)

    def _each(self, named: dict[str, Any], owner: Any) -> list[tuple[str, str]]:
        """One part with no fingerprint, such as a connection, must not hide changes to the rest."""
        digests = []
        for name in sorted(named):
            try:
                digests.append((name, self._inner(named[name], owner)))
            except (TypeError, AttributeError, pickle.PicklingError, ValueError):
                digests.append((name, OPAQUE))
        return digests


def _module_content(module: types.ModuleType) -> tuple[str, str]:
    path = vars(module).get("__file__")
    return module.__name__, file_fingerprint(Path(str(path))) if is_users_file(path) else ""
