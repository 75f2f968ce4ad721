"""A row's value as text: whole, and as a person would write it.

numpy, pandas and polars are never imported here, so their values are known by their types' names
and their attributes.
"""

import re
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

_MIDNIGHT = re.compile(r"[T ]00:00(?::00(?:\.0+)?)?\Z")
_LARGEST_EXACT_INT = 2**53  # In a float.
# The numpy type for each pandas dtype of narrow floats.
_NUMPY_FLOATS = {"float16": "float16", "float32": "float32", "float[pyarrow]": "float32"}


def spelled(value: Any) -> str:
    """Return a value as text for a prompt: no part left out, no `.0`, and no time at midnight."""
    if isinstance(value, str):
        return format(value)
    if is_nested(value):
        return _spelled_nested(value)
    if isinstance(value, date) or type(value).__name__ == "datetime64":
        return _MIDNIGHT.sub("", str(value))
    text = format(as_number(value))
    if "..." in text and "numpy" in sys.modules:  # An object may hold an array that numpy cut.
        with sys.modules["numpy"].printoptions(threshold=sys.maxsize):
            return format(value)
    return text


def as_number(value: Any) -> Any:
    """Drop the digits that only a float's storage gave it, as in 3.0. Return all else as it is."""
    if type(value).__name__ in ("float16", "float32"):
        value = float(str(value))
    if isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT_INT:
        return int(value)
    return value


def values_in(series: Any) -> list[Any]:
    """Return the values of a pandas or polars Series, with narrow floats as they were written.

    The Series' own `to_list` makes 0.10000000149 of a float32's 0.1.
    """
    if is_of(series, "polars"):
        polars = sys.modules["polars"]
        with_text = _replace_float32(series.dtype, polars.String)
        if with_text != series.dtype:  # Widening by way of text adds no digits.
            with_float64 = _replace_float32(series.dtype, polars.Float64)
            series = series.cast(with_text).cast(with_float64)
    elif type_name := _NUMPY_FLOATS.get(str(series.dtype).lower()):
        narrow_float = getattr(sys.modules["numpy"], type_name)
        return [None if is_missing(value) else narrow_float(value) for value in series.to_list()]
    return list(series.to_list())


def is_nested(value: Any) -> bool:
    """Tell whether a value holds others, as a collection, an array, a Series or a frame does."""
    if type(value) in (str, int, float):  # The common case, made quick.
        return False
    if isinstance(value, Mapping | list | tuple | set | frozenset | deque):
        return True
    is_array = hasattr(value, "shape") and hasattr(type(value), "__len__")
    return is_array and not isinstance(value, str | bytes)


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, str | tuple):  # The common case, made quick.
        return False
    type_name = type(value).__name__
    is_nan = type_name.lower().startswith(("float", "decimal")) and value != value
    return value is None or bool(is_nan) or type_name in ("NAType", "NaTType")


def is_of(value: Any, package: str) -> bool:
    """Tell whether a value's class, or any base of it, comes from this package."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def _replace_float32(dtype: Any, replacement: Any) -> Any:
    """Return a polars dtype with `replacement` for each Float32 in it, at any depth."""
    polars = sys.modules["polars"]
    if isinstance(dtype, polars.List):
        return polars.List(_replace_float32(dtype.inner, replacement))
    if isinstance(dtype, polars.Array):
        return polars.Array(_replace_float32(dtype.inner, replacement), dtype.size)
    if isinstance(dtype, polars.Struct):
        return polars.Struct({f.name: _replace_float32(f.dtype, replacement) for f in dtype.fields})
    return replacement if dtype == polars.Float32 else dtype


def _spelled_nested(value: Any) -> str:
    """Spell a value that holds others, in the manner of Python's dicts, sets, tuples and lists."""
    if isinstance(value, Mapping):
        return _spelled_dict(value.items())
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_spelled_element, value))) + "}"
    if isinstance(value, tuple):
        if field_names := getattr(value, "_fields", None):  # A named tuple.
            return _spelled_dict(zip(field_names, value, strict=True))
        return f"({_spelled_elements(value)})"
    if isinstance(value, list | deque):
        return f"[{_spelled_elements(value)}]"
    if hasattr(value, "to_list") or is_of(value, "polars") or hasattr(value, "iloc"):
        return _spelled_table(value)
    if type(value).__name__ == "ndarray":  # Its `tolist` widens a float32, and makes ints of dates.
        if value.ndim == 0:
            return spelled(value[()])  # Its only element.
        return f"[{_spelled_elements(value)}]"
    return _spelled_element(value.tolist()) if hasattr(value, "tolist") else str(value)


def _spelled_table(table: Any) -> str:
    """Spell a Series or a frame as a list of its rows.

    If it has a pandas index that says more than each row's position, spell it as a dict by that.
    """
    if hasattr(table, "columns"):
        columns = [series for _, series in table.items()] if is_of(table, "pandas") else list(table)
        rows = zip(*map(values_in, columns), strict=True)
        texts = [_spelled_dict(zip(table.columns, row, strict=True)) for row in rows]
    else:
        texts = [_spelled_element(value) for value in values_in(table)]
    labels = list(table.index) if hasattr(table, "iloc") else []
    if not texts or labels == list(range(len(labels))):
        return f"[{', '.join(texts)}]"
    pairs = (
        f"{_spelled_element(label)}: {text}" for label, text in zip(labels, texts, strict=True)
    )
    return "{" + ", ".join(pairs) + "}"


def _spelled_elements(values: Iterable[Any]) -> str:
    return ", ".join(map(_spelled_element, values))


def _spelled_dict(pairs: Iterable[tuple[Any, Any]]) -> str:
    entries = (f"{_spelled_element(key)}: {_spelled_element(value)}" for key, value in pairs)
    return "{" + ", ".join(entries) + "}"


def _spelled_element(value: Any) -> str:
    """Spell a value inside a collection, where text is quoted and a missing value is None."""
    if isinstance(value, str):
        return repr(format(value))
    if is_missing(value):
        return "None"
    return spelled(value)
