"""A digest of a value's whole content, equal from one kernel to the next.

The value is pickled into a hash. One that cannot be pickled, or is over the budget, is "opaque":
its fingerprint names only its type. Recordings store fingerprints, so a change to what is pickled
stops them from replaying.
"""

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
from ..text import without_hex_numbers
from .caution import attributes_of, is_a, is_mapped, slots_of, tried
from .columns import MAX_OBJECTS, table_content
from .description import describe, type_name
from .names import names_read

_PICKLED_AS_USUAL = frozenset({str, bytes, int, float, bool, type(None), list, tuple, dict})
_MAX_NESTING = 50
_MAX_OPENED = 200


Fingerprinter = Callable[[Any], str]


def fingerprint(value: Any, content_of_table: Callable[[Any], Any] = table_content) -> str:
    """Return a digest of the value's content, or an opaque one. It raises only an interrupt.

    `content_of_table` says what is hashed for a table, which earlier formats of recording did in
    other ways.
    """
    budget = _Budget(content_of_table)
    with warnings.catch_warnings(action="ignore"):
        opaque = f"{OPAQUE}: {type_name(value)}"
        return tried(lambda: _whole_or_by_parts(value, budget, opened=set()), opaque)


def _whole_or_by_parts(value: Any, budget: _Budget, opened: set[int]) -> str:
    """Digest a value whole or, if it cannot be pickled, part by part.

    So a connection inside a dict does not hide a change to the rest of that dict. `opened` has the
    ids of the values already taken apart.
    """
    with suppress(Exception):  # Pickling runs the value's own code.
        return _Hasher(budget, ancestors=()).digest_of(value)
    parts = getattr(value, "__dict__", value) if is_users_class(type(value)) else value
    affordable = budget.bytes_left > 0 and budget.objects_left > 0 and len(opened) < _MAX_OPENED
    if isinstance(parts, dict | list | tuple) and affordable and id(value) not in opened:
        opened.add(id(value))
        items = [*parts, *parts.values()] if isinstance(parts, dict) else parts
        return digest([_whole_or_by_parts(item, budget, opened) for item in items])
    return f"{OPAQUE}: {type_name(value)}"


def _pickles_in_its_own_way(kind: type) -> bool:
    """Whether the user wrote a pickling hook for this class.

    We must not run one: it may change the object, as a `__getstate__` that drops a field does.
    """
    names = {"__getstate__", "__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__"}
    for base in filter(is_users_class, kind.__mro__):
        for name in names:
            hook = vars(base).get(name)
            if type(hook) is types.FunctionType and _was_written_by_the_user(hook):
                return True
    return False


def _was_written_by_the_user(function: types.FunctionType) -> bool:
    """Whether a method is the user's own, and not one that `dataclasses` or `namedtuple` made."""
    module_globals = function.__globals__
    is_from_the_notebook = module_globals.get("__name__") == "__main__"
    return is_from_the_notebook or is_users_file(module_globals.get("__file__"))


def _items_of(value: Any) -> list[Any]:
    """Return the items of a dict, list or tuple, past any subclass's methods. Others have none."""
    if issubclass(type(value), dict):
        return list(dict.items(value))
    if issubclass(type(value), list):
        return list(list.__iter__(value))
    if issubclass(type(value), tuple):
        return list(tuple.__iter__(value))
    return []


def is_users_class(kind: type) -> bool:
    """Whether a class is from the notebook or a module of the user's, or is SimpleNamespace."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ == "__main__" or kind is types.SimpleNamespace or is_users_file(file)


def is_users_file(path: str | None) -> bool:
    """Whether a path lies outside the standard library, installed packages and this package."""
    return bool(path) and not str(path).startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [p for p in sys.path if Path(p).name in ("site-packages", "dist-packages")]
    return (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]), *installed)


@dataclass
class _Budget:
    """What all the hashers of one fingerprint share: how to read a table, and how much more."""

    content_of_table: Callable[[Any], Any]
    bytes_left: int = MAX_FINGERPRINT_BYTES
    objects_left: int = MAX_OBJECTS


class _HashingFile:
    """A file for pickle to write to. It hashes the bytes, and raises once they are over budget."""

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
    """Pickles into a hash, replacing whatever pickles by name or in no fixed order.

    `ancestors` are the ids of the objects that the value lies inside, by which a cycle is seen.
    """

    def __init__(self, budget: _Budget, ancestors: tuple[int, ...]) -> None:
        self._budget = budget
        self._ancestors = ancestors
        self._sink = _HashingFile(budget)
        # Digests by id. Each is kept with its object, so that the id is not used again.
        self._seen: dict[int, tuple[Any, str]] = {}
        super().__init__(self._sink, protocol=5)
        self.fast = True  # No memo, so equal values hash alike whichever objects they share.

    def digest_of(self, value: Any) -> str:
        self.dump(value)
        return self._sink.hash.hexdigest()[:32]

    def persistent_id(self, value: Any) -> str | None:
        """Return a digest to pickle in the object's place, or None to pickle it as usual.

        Pickle calls this for every object that it meets.
        """
        self._budget.objects_left -= 1
        if self._budget.objects_left < 0:
            raise OverflowError
        if type(value) in _PICKLED_AS_USUAL:
            return None
        if id(value) in self._ancestors:
            return "recursive"
        if id(value) not in self._seen:
            content = self._content_of(value)
            if content is None:
                return None
            self._seen[id(value)] = (value, self._digest_inside(content, owner=value))
        _, its_digest = self._seen[id(value)]
        return its_digest

    def _digest_inside(self, content: Any, owner: Any) -> str:
        """Digest `content`, which is a part of `owner`, with a new hasher on the same budget."""
        if len(self._ancestors) > _MAX_NESTING:
            raise OverflowError
        return _Hasher(self._budget, (*self._ancestors, id(owner))).digest_of(content)

    def _content_of(self, value: Any) -> Any:
        """Return what to hash in the value's place, or None if its ordinary pickle will do.

        Raises TypeError for a value that must not be read.
        """
        if isinstance(value, set | frozenset):
            return ("set", sorted(self._digest_inside(item, owner=value) for item in value))
        if isinstance(value, types.ModuleType):
            return _module_content(value)
        if isinstance(value, types.CodeType):
            return (value.co_code, value.co_consts, value.co_names)
        if isinstance(value, types.FunctionType | type):
            return self._definition_content(value)
        if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            # A wrapper, such as that of `lru_cache`, is known by the function inside it.
            return ("wrapper", value.__wrapped__)
        if type(value).__module__.startswith(("matplotlib.figure", "matplotlib.axes")):
            return str(describe(value))  # That is the picture that it draws.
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
        """Return what to hash for a function or a class, which pickle would only name.

        One from an imported module is known by that module, its own name and its closure. One from
        the notebook is known by its code.
        """
        module = sys.modules.get(value.__module__)
        if value.__module__ != "__main__" and module is not None:
            return (_module_content(module), value.__qualname__, self._closure_of(value))
        if isinstance(value, type):
            return self._class_content(value)
        return self._function_content(value)

    def _class_content(self, kind: Any) -> Any:
        """Return a notebook class's name, bases, declared fields, methods and public attributes."""
        members = {
            name: inspect.unwrap(getattr(member, "fget", member))  # A property gives its getter.
            for name, member in vars(kind).items()
            if isinstance(member, types.FunctionType | staticmethod | classmethod | property)
            or not name.startswith("_")
        }
        # A pydantic model's fields, and an enum's members.
        declared = [vars(kind).get(name) for name in ("__pydantic_fields__", "_member_map_")]
        fields = without_hex_numbers(repr([inspect.get_annotations(kind), declared]))
        return (kind.__qualname__, kind.__bases__, fields, self._digests_by_name(members, kind))

    def _function_content(self, function: Any) -> Any:
        """Return a notebook function's code, defaults, closure and the globals that it reads."""
        namespace = function.__globals__
        read = {
            name: namespace[name] for name in names_read(function.__code__) if name in namespace
        }
        try:
            code = inspect.getsource(function)  # Unlike bytecode, this outlives a Python release.
        except (OSError, TypeError):
            code = function.__code__
        defaults = (function.__defaults__, function.__kwdefaults__)
        return (code, defaults, self._digests_by_name(read, function), self._closure_of(function))

    def _closure_of(self, value: Any) -> list[tuple[str, str]]:
        """Digest each variable that a function closes over. A class has none."""
        if not inspect.isfunction(value):
            return []
        cells = getattr(value, "__closure__", None) or ()
        by_position = {str(position): cell.cell_contents for position, cell in enumerate(cells)}
        return self._digests_by_name(by_position, owner=value)

    def _digests_by_name(self, named: dict[str, Any], owner: Any) -> list[tuple[str, str]]:
        """Digest each named part of `owner` by itself, in order of name.

        So one part with no fingerprint, such as a connection, does not hide changes to the rest.
        """
        digests = []
        for name in sorted(named):
            try:
                digests.append((name, self._digest_inside(named[name], owner)))
            except (TypeError, AttributeError, pickle.PicklingError, ValueError):
                digests.append((name, OPAQUE))
        return digests


def _module_content(module: types.ModuleType) -> tuple[str, str]:
    """Return a module's name and, if it is the user's own, its file's fingerprint."""
    path = vars(module).get("__file__")
    of_its_file = file_fingerprint(Path(str(path))) if is_users_file(path) else ""
    return module.__name__, of_its_file
