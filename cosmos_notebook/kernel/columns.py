"""A table's content as buffers, which hash at the speed of memory."""

import marshal
import pickle
import struct
import sys
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from typing import Any
from uuid import UUID

from .caution import is_a

MAX_OBJECTS = 20_000_000
_ATOMS = {str, bytes, int, float, bool, type(None)}
_SPELT_OUT = {Decimal, UUID, datetime, time}
_PACKED_AS = {"Int8": "b", "Int16": "h", "Int32": "i", "Int64": "q", "Float32": "f", "Float64": "d"}
_PACKED_AS |= {"UInt8": "B", "UInt16": "H", "UInt32": "I", "UInt64": "Q"}


def table_content(table: Any) -> Any:
    """Of a frame or a Series, from pandas or polars."""
    if is_a(table, "polars", "DataFrame", "Series"):
        return polars_content(table.to_frame() if hasattr(table, "to_frame") else table)
    columns = [table] if table.ndim == 1 else [table.columns, *(c for _, c in table.items())]
    return [pandas_content(each) for each in (table.index, *columns)]


def pandas_content(values: Any) -> Any:
    """Of a Series or an Index. By value, because a frame's layout depends on its history."""
    pandas = sys.modules["pandas"]
    dtype = values.dtype
    if isinstance(values, pandas.RangeIndex):
        return values
    if isinstance(values, pandas.MultiIndex):
        levels = [pandas_content(level) for level in values.levels]
        return [*values.names], levels, [*map(buffer_of, values.codes)]
    return str(dtype), values.name, _content(values, values.array, dtype)


def _content(values: Any, array: Any, dtype: Any) -> Any:
    pandas = sys.modules["pandas"]
    numpy = sys.modules["numpy"]
    if isinstance(dtype, pandas.CategoricalDtype):
        return pandas_content(dtype.categories), dtype.ordered, buffer_of(array.codes)
    if isinstance(dtype, pandas.IntervalDtype):
        return pandas_content(array.left), pandas_content(array.right)
    if hasattr(array, "asi8"):  # Times, with or without a zone, and periods.
        return buffer_of(array.asi8)
    if isinstance(dtype, numpy.dtype | pandas.SparseDtype) and dtype.kind in "biufc":
        return buffer_of(values.to_numpy())
    if isinstance(dtype, pandas.ArrowDtype):
        return _arrow_content(_flat(array))
    if dtype.kind in "biufc":  # Nullable.
        with suppress(TypeError, ValueError):
            filled = array[~(missing := array.isna())].to_numpy(dtype.numpy_dtype)
            return buffer_of(filled), buffer_of(missing)
    if isinstance(dtype, pandas.StringDtype):
        present = array[~missing] if (missing := array.isna()).any() else array
        if dtype.storage == "pyarrow":
            return _joined_by_arrow(_flat(present)), buffer_of(missing)
        return _joined(numpy.asarray(present).tolist()), buffer_of(missing)
    return _objects_content(numpy.asarray(array, dtype=object).tolist())


def _objects_content(objects: list[Any], *, may_nest: bool = True) -> Any:
    """None and NaN stand for what is missing."""
    kinds = {*map(type, objects)}
    if kinds <= _ATOMS:
        return marshal.dumps(objects, 2)  # This version does not depend on what is shared.
    if kinds == {list} and may_nest and sum(lengths := [*map(len, objects)]) < MAX_OBJECTS:
        items = _objects_content([*chain.from_iterable(objects)], may_nest=False)
        return marshal.dumps(lengths, 2), items
    kinds -= {type(None), float}
    if kinds == {date}:
        return "dates", marshal.dumps([d.toordinal() if type(d) is date else d for d in objects], 2)
    if len(kinds) == 1 and kinds <= _SPELT_OUT:
        return str(kinds), _joined(map(str, objects))
    return objects


def _arrow_content(array: Any) -> Any:
    """Without what lies under its nulls and outside its slice."""
    arrow = sys.modules["pyarrow"]
    kind = array.type
    is_a = arrow.types
    if is_a.is_dictionary(kind):
        return _arrow_content(array.dictionary_decode())
    if array.null_count:
        return _arrow_content(array.is_null()), _arrow_content(array.drop_null())
    if is_a.is_struct(kind):
        return [*map(_arrow_content, array.flatten())]
    if is_a.is_list(kind) or is_a.is_large_list(kind) or is_a.is_fixed_size_list(kind):
        lengths = arrow.compute.list_value_length(array)
        return _arrow_content(lengths), _arrow_content(array.flatten())
    if is_a.is_string(kind) or is_a.is_large_string(kind):
        return _joined_by_arrow(array)
    if is_a.is_boolean(kind):
        return buffer_of(array.to_numpy(zero_copy_only=False))
    if len(array) and (is_a.is_primitive(kind) or is_a.is_decimal(kind)):
        data = array.buffers()[1].slice(
            array.offset * kind.byte_width, len(array) * kind.byte_width
        )
        return buffer_of(sys.modules["numpy"].frombuffer(data, "uint8"))
    return _objects_content(array.to_pylist())


def polars_content(frame: Any) -> Any:
    """By value, because polars' own hashes change with its version."""
    return [(each.name, _polars_values(each)) for each in frame.get_columns()]


def _polars_values(column: Any) -> Any:
    polars = sys.modules["polars"]
    dtype = column.dtype
    kind = dtype.base_type().__name__
    if dtype == polars.Object or dtype == polars.Null:
        return kind, column.to_list()
    if column.null_count():
        return _polars_values(column.is_null()), _polars_values(column.drop_nulls())
    if dtype == polars.Struct:
        return kind, polars_content(column.struct.unnest())
    if dtype in (polars.List, polars.Array):
        lists = column.arr.to_list() if dtype == polars.Array else column
        lengths = lists.list.len().cast(polars.Int64)
        return kind, _polars_values(lengths), _polars_values(lists.filter(lengths > 0).explode())
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        order = dtype.categories.to_list() if dtype == polars.Enum else None
        joined = column.cast(polars.String).str.join("\0\1").cast(polars.Binary).item()
        return kind, order, len(column), joined
    if dtype.is_temporal():
        units = [getattr(dtype, name, None) for name in ("time_unit", "time_zone")]
        return kind, units, _polars_values(column.to_physical())
    if dtype.is_decimal():
        return kind, _polars_values(column.cast(polars.String))
    if dtype == polars.Boolean:
        return kind, _polars_values(column.cast(polars.UInt8))
    if kind not in _PACKED_AS:
        return kind, _objects_content(column.to_list())
    if "numpy" in sys.modules:  # polars does not need it, and the bytes are the same without.
        return kind, buffer_of(column.to_numpy())
    return kind, struct.pack(f"={len(column)}{_PACKED_AS[kind]}", *column.to_list())


def _joined(texts: Any) -> bytes:
    return "\0\1".join(texts).encode(errors="surrogatepass")


def _flat(array: Any) -> Any:
    return sys.modules["pyarrow"].chunked_array(array.__arrow_array__()).combine_chunks()


def _joined_by_arrow(flat: Any) -> bytes:
    """The same bytes, so that a recording holds with or without pyarrow."""
    arrow = sys.modules["pyarrow"]
    whole = arrow.LargeListArray.from_arrays([0, len(flat)], flat)
    joined = arrow.compute.binary_join(whole, arrow.scalar("\0\1", flat.type))
    return bytes(joined[0].as_buffer())


def buffer_of(array: Any) -> pickle.PickleBuffer:
    values = sys.modules["numpy"].ascontiguousarray(array)
    return pickle.PickleBuffer(values.view("uint8").data.toreadonly())
