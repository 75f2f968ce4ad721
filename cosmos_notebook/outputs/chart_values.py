"""The main values of a chart. They read the same from a page, a file and the kernel's log."""

import base64
import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..text import one_line
from .pages import MAX_READ

Series = tuple[str, list[Any]]  # A name, and the values that are drawn under it.
MAX_VALUES = 2000  # reading.js sends one more, by which we know that there are more.
_MAX_LISTED = 24
_MAX_SERIES = 12
_AXES = ("x", "y", "z", "labels", "values", "value", "locations", "lat", "lon", "r", "theta")
_PRICES = ("open", "high", "low", "close")
_STRUCT_CODES = {
    "i1": "b",
    "u1": "B",
    "i2": "h",
    "u2": "H",
    "i4": "i",
    "u4": "I",
    "f4": "f",
    "f8": "d",
}
_EMBEDDED_SPEC = re.compile(r"\}\)\((?=\{\")")


def plotly_values(figure: dict[str, Any]) -> Iterator[str]:
    """Yield a line for each axis of a plotly figure's first traces, with its values in brief."""
    for name, values in plotly_series(figure, _MAX_SERIES, MAX_VALUES + 1):
        yield f"{name}: {_in_brief(values)}"


def vega_values(spec: dict[str, Any]) -> Iterator[str]:
    """Yield a line for each of a Vega chart's first fields, with its values in brief."""
    for name, values in vega_series(spec, _MAX_SERIES, MAX_VALUES + 1):
        yield f"{name}: {_in_brief(values)}"


def plotly_series(figure: dict[str, Any], most: int, length: int) -> Iterator[Series]:
    """Yield each axis of at most `most` traces, with its first `length` values."""
    for number, trace in enumerate(figure.get("data", [])[:most], 1):
        name = trace.get("name") or f"trace {number}"
        drawn = {axis: trace.get(axis) for axis in (*_AXES, *_PRICES)}
        for look in ("color", "size"):
            if isinstance(of_points := trace.get("marker", {}).get(look), list | tuple | dict):
                drawn[look] = of_points
        for axis, packed in drawn.items():
            if values := _unpacked(packed, length):
                yield f"{name}, {axis}", values


def vega_series(spec: dict[str, Any], most: int, length: int) -> Iterator[Series]:
    """Yield at most `most` drawn fields of as many tables, each with its first `length` values.

    These are the values before the chart aggregates or filters them.
    """
    fields = sorted({each for each in _all_under("field", spec) if isinstance(each, str)})
    named = [rows for _, rows in sorted(spec.get("datasets", {}).items())]
    inline = [each.get("values") for each in _all_under("data", spec) if isinstance(each, dict)]
    tables = [rows for rows in [*named, *inline] if isinstance(rows, list)]
    for table in tables[:most]:
        rows = [row for row in table[:length] if isinstance(row, dict)]
        for field in fields[:most]:
            if any(field in row for row in rows):
                yield field, [row.get(field) for row in rows]


def vega_in(page: str) -> dict[str, Any] | None:
    """Return the Vega specification in a page of HTML, or None if it has none.

    Altair's default output is a script, which is called with the specification.
    """
    page = page[:MAX_READ]
    if "vegaEmbed" in page and (call := _EMBEDDED_SPEC.search(page)):
        with suppress(ValueError):
            return dict(json.JSONDecoder().raw_decode(page, call.end())[0])
    return None


def _all_under(key: str, part: Any) -> Iterator[Any]:
    """Yield the value of every `key` at any depth of a specification, skipping its data rows."""
    if isinstance(part, list):
        for each in part:
            yield from _all_under(key, each)
    elif isinstance(part, dict):
        for name in sorted(part.keys() - {"datasets", "values"}):
            if name == key:
                yield part[name]
            else:
                yield from _all_under(key, part[name])


def _unpacked(values: Any, length: int) -> list[Any]:
    """Return the first `length` values of a plotly axis as a flat list.

    plotly stores them as a list, as a list of rows, or as a typed array in base64.
    """
    if isinstance(values, dict) and (code := _STRUCT_CODES.get(values.get("dtype", ""))):
        size = struct.calcsize(code)
        # A value has at most 8 bytes, which take fewer than 12 characters of base64.
        packed = base64.b64decode(values.get("bdata", "")[: 12 * length])
        number = min(len(packed) // size, length)
        return list(struct.unpack_from(f"<{number}{code}", packed))
    if not isinstance(values, list | tuple):
        return [] if values is None else [values]
    flat: list[Any] = []
    for each in values:
        flat += each if isinstance(each, list | tuple) else [each]
        if len(flat) >= length:
            break
    return flat[:length]


def _in_brief(values: list[Any]) -> str:
    """List a few values in full.

    Of many, give the first and, if we have all, the last and range.
    """
    if len(values) <= _MAX_LISTED:
        return listed(values)
    if len(values) > MAX_VALUES:
        return f"{listed(values[:8])}, … (over {MAX_VALUES:,} values)"
    # Only NaN is not equal to itself.
    numbers = [each for each in values if isinstance(each, int | float) and each == each]
    extent = (
        f", from {_value_in_words(min(numbers))} to {_value_in_words(max(numbers))}"
        if numbers
        else ""
    )
    return f"{listed(values[:8])}, …, {listed(values[-4:])} ({len(values):,} values{extent})"


def listed(values: list[Any]) -> str:
    """Write the values so that they read the same from a page, a file and the kernel's log."""
    return ", ".join(map(_value_in_words, values))


def _value_in_words(value: Any) -> str:
    """Write one value briefly, and so that 1 and 1.0 read the same."""
    if isinstance(value, dict | list):
        return "…"
    if type(value) in (int, float):
        return f"{value + 0:.10g}"  # Adding 0 turns -0.0 into 0.0.
    return one_line(str(value), 200)
