"""A row's value as text: whole, and as a person would write it."""

import re
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

_MIDNIGHT = re.compile(r"[T ]00:00(?::00(?:\.0+)?)?\Z")
_LARGEST_EXACT = 2**53
_NUMPY_FLOATS = {"float16": "float16", "float32": "float32", "float[pyarrow]": "float32"}


def spelled(value: Any) -> str:
    if isinstance(value, str):
        return format(value)
    if is_nested(value):
        return _nested(value)
    if isinstance(value, date) or type(value).__name__ == "datetime64":
        return _MIDNIGHT.sub("", str(value))
    text = format(as_number(value))
    if "..." in text and (numpy := sys.modules.get("numpy")):
        with numpy.printoptions(threshold=sys.maxsize):  # An object may hold an array.
            return format(value)
    return text


def as_number(value: Any) -> Any:
    """A float without the digits that only its storage gave it. Anything else is left as it is."""
    if type(value).__name__ in ("float16", "float32"):
        value = float(str(value))
    if isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT:
        return int(value)
    return value


def values_in(series: Any) -> list[Any]:
    """Those of a pandas or polars Series, whose own `to_list` makes 0.10000000149 of a float32."""
    if is_of(series, "polars"):
        polars = sys.modules["polars"]
        as_text = _without_float32(series.dtype, polars.String)
        if as_text != series.dtype:
            series = series.cast(as_text).cast(_without_float32(series.dtype, polars.Float64))
    elif narrow := _NUMPY_FLOATS.get(str(series.dtype).lower()):
        kind = getattr(sys.modules["numpy"], narrow)
        return [None if is_missing(each) else kind(each) for each in series.to_list()]
    return list(series.to_list())


def is_nested(value: Any) -> bool:
    if type(value) in (str, int, float):
        return False
    if isinstance(value, Mapping | list | tuple | set | frozenset | deque):
        return True
    is_array = hasattr(value, "shape") and hasattr(type(value), "__len__")
    return is_array and not isinstance(value, str | bytes)


def is_missing(value: Any) -> bool:
    if isinstance(value, str | tuple):
        return False
    is_nan = type(value).__name__.lower().startswith(("float", "decimal")) and value != value
    return value is None or bool(is_nan) or type(value).__name__ in ("NAType", "NaTType")


def is_of(value: Any, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def _without_float32(dtype: Any, replacement: Any) -> Any:
    polars = sys.modules["polars"]
    if isinstance(dtype, polars.List):
        return polars.List(_without_float32(dtype.inner, replacement))
    if isinstance(dtype, polars.Array):
        return polars.Array(_without_float32(dtype.inner, replacement), dtype.size)
    if isinstance(dtype, polars.Struct):
        return polars.Struct({f.name: _without_float32(f.dtype, replacement) for f in dtype.fields})
    return replacement if dtype == polars.Float32 else dtype


def _nested(value: Any) -> str:
    if isinstance(value, Mapping):
        return _pairs(value.items())
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_inner, value))) + "}"
    if isinstance(value, tuple):
        names = getattr(value, "_fields", None)
        return _pairs(zip(names, value, strict=True)) if names else f"({_listed(value)})"
    if isinstance(value, list | deque):
        return f"[{_listed(value)}]"
    if hasattr(value, "to_list") or is_of(value, "polars") or hasattr(value, "iloc"):
        return _labelled(value)
    if type(value).__name__ == "ndarray":  # Its `tolist` widens a float32, and makes ints of dates.
        return f"[{_listed(value)}]" if value.ndim else spelled(value[()])
    return _inner(value.tolist()) if hasattr(value, "tolist") else str(value)


def _labelled(table: Any) -> str:
    """A Series or a frame, with its index if that says more than each row's position."""
    if hasattr(table, "columns"):
        columns = [each for _, each in table.items()] if is_of(table, "pandas") else list(table)
        rows = zip(*map(values_in, columns), strict=True)
        texts = [_pairs(zip(table.columns, row, strict=True)) for row in rows]
    else:
        texts = [_inner(each) for each in values_in(table)]
    labels = list(table.index) if hasattr(table, "iloc") else []
    if not texts or labels == list(range(len(labels))):
        return f"[{', '.join(texts)}]"
    pairs = (f"{_inner(label)}: {text}" for label, text in zip(labels, texts, strict=True))
    return "{" + ", ".join(pairs) + "}"


def _listed(values: Iterable[Any]) -> str:
    return ", ".join(map(_inner, values))


def _pairs(pairs: Iterable[tuple[Any, Any]]) -> str:
    return "{" + ", ".join(f"{_inner(key)}: {_inner(value)}" for key, value in pairs) + "}"


def _inner(value: Any) -> str:
    if isinstance(value, str):
        return repr(format(value))
    if is_missing(value):
        return "None"
    return spelled(value)
