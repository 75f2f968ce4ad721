"""Chooses how to watch each type of object.

A `Look` is a function that records an object as a `Content`. For a type that no look fits, it
raises CannotTell, and undo then says that it cannot vouch for the variable.

A bare `Content(value, inner)` is for an object that cannot itself change: only the `inner` objects
are watched. A class is "plain" if all the state that it adds is in attributes or items.
"""

import array
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import io
import pathlib
import random
import re
import sys
import types
import uuid
from collections import deque
from collections.abc import Callable
from operator import methodcaller
from typing import Any

from ...tools.tool import Ours
from ..caution import is_a
from ..fingerprints import is_users_class
from .arrays import ArrayContent, BufferContent, CompiledContent
from .containers import Attributes, ClosureCell, Combined, Entries, ExportedState, Records, items_of
from .content import Allowance, CannotTell, Content
from .tables import ARRAY_ATTRIBUTES, INDEX_ATTRIBUTES, PandasContent, PolarsContent, unshared_bytes

Look = Callable[[Any, Allowance], Content]

_UNCHANGING = (
    *(str, bytes, int, float, complex, range, slice, type(...), enum.Enum, re.Pattern, uuid.UUID),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo, pathlib.PurePath),
    *(decimal.Decimal, fractions.Fraction, types.ModuleType, types.GenericAlias, types.UnionType),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType),
    *(property, functools.cached_property, dataclasses.Field, Ours),
)
_UNCHANGING_IN_LIBRARIES = {
    "numpy": ("generic", "dtype", "ufunc"),
    "pandas": ("Period", "Interval", "DateOffset"),
    "pandas.api.extensions": ("ExtensionDtype",),
    "pandas.api.typing": ("NAType",),
    "polars": ("LazyFrame", "Expr", "DataType"),
    "pyarrow": ("Table", "RecordBatch", "Array", "ChunkedArray", "Schema", "DataType", "Scalar"),
}
# Their objects keep all that they know in attributes, and reading one changes none of those.
_PLAIN_PACKAGES = ("sklearn", "pydantic", "collections", "abc", "typing", "argparse")
_SPARSE_ATTRIBUTES = ["data", "indices", "indptr", "coords", "rows", "offsets", "_dict", "_shape"]
_CONTAINERS: dict[type, Look] = {
    dict: Entries,
    list: items_of,
    deque: items_of,
    set: items_of,
    tuple: lambda value, _: Content(value, inner=list(tuple.__iter__(value))),
    frozenset: lambda value, _: Content(value, inner=list(frozenset.__iter__(value))),
}


def look_for(value: Any) -> Look:
    """Return the look that fits a value. It depends only on the type, so it can be cached."""
    kind = type(value)
    if kind in _CONTAINERS:
        return _CONTAINERS[kind]
    if issubclass(kind, type):
        return _class_content
    if _is_unchanging(value):
        return lambda value, _: Content(value)
    return (
        _look_for_standard_type(kind)
        or _look_for_library_type(value)
        or _look_by_attributes(kind)
        or _cannot_tell
    )


def _is_unchanging(value: Any) -> bool:
    """Whether the value's type is immutable, or has no state that we watch, as a module's."""
    in_a_library = (
        is_a(value, module, *names) for module, names in _UNCHANGING_IN_LIBRARIES.items()
    )
    is_of_typing = type(value).__module__ in ("typing", "__future__")
    return issubclass(type(value), _UNCHANGING) or is_of_typing or any(in_a_library)


def _look_for_standard_type(kind: type) -> Look | None:
    """Return the look for exactly this type of Python's own (or `Records`), if it has one."""
    looks: dict[type, Look] = {
        Records: Entries,  # Our wrapper for the dicts of a long list.
        object: lambda value, _: Content(value),
        types.FunctionType: _function_content,
        types.CellType: lambda value, _: ClosureCell(value),
        types.MethodType: lambda value, _: Content(value, inner=[value.__self__, value.__func__]),
        types.BuiltinMethodType: lambda value, _: Content(value, inner=[value.__self__]),
        staticmethod: lambda value, _: Content(value, inner=[value.__func__]),
        classmethod: lambda value, _: Content(value, inner=[value.__func__]),
        functools.partial: lambda value, _: Content(
            value, inner=[value.func, value.args, value.keywords]
        ),
        bytearray: BufferContent,
        array.array: BufferContent,
        io.StringIO: lambda value, _: ExportedState(
            value, get=methodcaller("__getstate__"), set_=_set_state
        ),
        random.Random: lambda value, _: ExportedState(
            value, get=random.Random.getstate, set_=random.Random.setstate
        ),
    }
    return looks.get(kind)


def _look_for_library_type(value: Any) -> Look | None:
    """Return the look for an object of pandas, polars, NumPy, SciPy or scikit-learn, if any."""
    if is_a(value, "pandas", "DataFrame", "Series"):
        return lambda value, _: PandasContent(value)
    if is_a(value, "pandas", "Index"):
        return lambda value, _: Attributes(value, only=INDEX_ATTRIBUTES)
    if is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return _extension_array_content
    if is_a(value, "pandas.core.groupby", "GroupBy"):
        return lambda value, _: Attributes(value, only=["obj", "keys"])
    if is_a(value, "polars", "DataFrame", "Series"):
        return lambda value, _: PolarsContent(value)
    if is_a(value, "numpy.ma", "MaskedArray"):
        return lambda value, allowance: Combined(
            ArrayContent(value, allowance), Attributes(value, only=["_mask"])
        )
    if is_a(value, "numpy", "ndarray"):
        return ArrayContent
    if is_a(value, "numpy.random", "Generator"):
        return lambda value, _: ExportedState(value, get=_generator_state, set_=_set_generator)
    if is_a(value, "numpy.random", "RandomState"):
        return lambda value, _: ExportedState(
            value, get=type(value).get_state, set_=type(value).set_state
        )
    if is_a(value, "scipy.sparse", "spmatrix", "sparray"):
        return _sparse_content
    return _look_for_scikit_learn(value)


def _look_for_scikit_learn(value: Any) -> Look | None:
    """Return the look for a compiled part of a fitted model, or None for any other value."""
    if is_a(value, "sklearn.tree._tree", "Tree"):
        return functools.partial(CompiledContent, arrays_of=_arrays_of_tree)
    if is_a(value, "sklearn.neighbors", "KDTree", "BallTree"):
        return functools.partial(CompiledContent, arrays_of=methodcaller("get_arrays"))
    return None


def _arrays_of_tree(tree: Any) -> list[Any]:
    state = tree.__getstate__()
    return [state["nodes"], state["values"]]


def _look_by_attributes(kind: type) -> Look | None:
    """Return a look that reads an object's attributes, and its items if it is a container.

    Returns None for a class that is neither plain nor a container. If a base is not plain, the
    content is marked as partial, since the object may have state that it misses.
    """
    look_at_items = next(
        (look for base, look in _CONTAINERS.items() if issubclass(kind, base)), None
    )
    unreadable_bases = [base for base in kind.__mro__ if not _is_plain(base)]
    if kind in unreadable_bases and not look_at_items:  # `__mro__` starts with the class itself.
        return None

    def look(value: Any, allowance: Allowance) -> Content:
        content: Content = Attributes(value)
        if look_at_items:
            content = Combined(look_at_items(value, allowance), content)
        content.is_partial = bool(unreadable_bases)
        content.inner = [*content.inner, kind]  # Its class may hold state too.
        return content

    return look


def _is_plain(kind: type) -> bool:
    """Whether all the state that this class adds to an object is in attributes or items."""
    if kind in (object, *_CONTAINERS) or is_users_class(kind):
        return True
    # A compiled class seldom gives its objects a `__dict__`, or declares slots.
    is_written_in_python = "__dict__" in dir(kind) or "__slots__" in vars(kind)
    if kind.__module__.partition(".")[0] not in _PLAIN_PACKAGES:
        return False
    # A compiled class may hide its state, but those of these two modules are taken on trust.
    return is_written_in_python or kind.__module__ in ("collections", "typing")


def _class_content(value: type, _allowance: Allowance) -> Content:
    """Record the attributes of a class that the notebook defines.

    An enum counts as unchanging. So does an imported class, since modules are not watched.
    """
    if vars(value).get("__module__") != "__main__" or issubclass(value, enum.Enum):
        return Content(value)
    content = Attributes(value)
    members = [member for member in content.inner if not _is_a_foreign_descriptor(member)]
    content.inner = [*members, *value.__bases__]
    return content


def _is_a_foreign_descriptor(member: Any) -> bool:
    """Whether a class's member is a helper from Python or a library, which holds none of its data.

    A named tuple's field is one.
    """
    kind = type(member)
    return (
        hasattr(kind, "__get__") and not is_users_class(kind) and not _look_for_standard_type(kind)
    )


def _function_content(value: types.FunctionType, _allowance: Allowance) -> Content:
    """Watch a notebook function's defaults, attributes and closure.

    Of any other function, only what it wraps is watched.
    """
    if value.__globals__.get("__name__") != "__main__":
        return Content(value, inner=[vars(value).get("__wrapped__")])
    held = [value.__defaults__, value.__kwdefaults__, vars(value), *(value.__closure__ or ())]
    return Content(value, inner=held)


def _extension_array_content(value: Any, _allowance: Allowance) -> Content:
    """Record the arrays behind one of pandas' own extension arrays. Others cannot be watched."""
    if not type(value).__module__.startswith("pandas"):
        raise CannotTell
    content = Attributes(value, only=ARRAY_ATTRIBUTES)
    # Compiled code keeps this one, where `Attributes` cannot see it.
    data = getattr(value, "_ndarray", None)
    if data is not None:
        content.inner = [*content.inner, data]
    return content


def _sparse_content(value: Any, _allowance: Allowance) -> Content:
    """Record the arrays and the shape of a SciPy sparse matrix."""
    # Reading may sort the indices of one that is not yet in order, and merge those that repeat.
    if not getattr(value, "has_canonical_format", True):
        raise CannotTell
    return Attributes(value, only=_SPARSE_ATTRIBUTES)


def _set_state(value: Any, state: Any) -> None:
    value.__setstate__(state)


def _generator_state(generator: Any) -> Any:
    return generator.bit_generator.state


def _set_generator(generator: Any, state: Any) -> None:
    generator.bit_generator.state = state


def _cannot_tell(_value: Any, _allowance: Allowance) -> Content:
    raise CannotTell


def weight_of(value: Any, successor: Any) -> int | None:
    """Estimate the bytes that keeping `value` costs, now that its variable holds `successor`.

    Memory that a pandas value shares with `successor` costs nothing. Returns None for a type that
    does not report its size.
    """
    if is_a(value, "pandas", "DataFrame", "Series"):
        return unshared_bytes(value, successor)
    if is_a(value, "polars", "DataFrame", "Series"):
        return int(value.estimated_size())
    if is_a(value, "numpy", "ndarray") or is_a(value, "pyarrow", "Table", "Array", "ChunkedArray"):
        return int(value.nbytes)
    return sys.getsizeof(value) if type(value) in (str, bytes) else None
