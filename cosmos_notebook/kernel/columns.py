"""A table's content as buffers, which hash at the speed of memory.

A "content" here is a nest of tuples, lists, bytes and buffers that `fingerprints.py` pickles into a
hash. Equal values give equal contents, however they lie in memory. Recordings store these hashes,
so a change to the shape of any content stops them from replaying.
"""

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
_NUMERIC_KINDS = "biufc"  # NumPy's codes for booleans, integers, floats and complex numbers.
_ATOMS = {str, bytes, int, float, bool, type(None)}
_SPELT_OUT = {Decimal, UUID, datetime, time}  # These are hashed by their `str`, which is faster.
_SEPARATOR = "\0\1"  # It goes between the strings of a column.
_MARSHAL_VERSION = 2  # Later versions write other bytes when two items are the same object.
# The `struct` code for each numeric type of polars.
_PACKED_AS = {"Int8": "b", "Int16": "h", "Int32": "i", "Int64": "q", "Float32": "f", "Float64": "d"}
_PACKED_AS |= {"UInt8": "B", "UInt16": "H", "UInt32": "I", "UInt64": "Q"}


def table_content(table: Any) -> Any:
    """Return the content of a frame or a Series, from pandas or polars."""
    if is_a(table, "polars", "DataFrame", "Series"):
        return polars_content(table.to_frame() if hasattr(table, "to_frame") else table)
    if table.ndim == 1:  # A pandas Series.
        parts = [table.index, table]
    else:
        parts = [table.index, table.columns, *(column for _, column in table.items())]
    return [pandas_content(part) for part in parts]


def pandas_content(values: Any) -> Any:
    """Return the content of a pandas Series or Index: its dtype, its name and its values."""
    pandas = sys.modules["pandas"]
    dtype = values.dtype
    if isinstance(values, pandas.RangeIndex):
        return values  # It pickles as just its bounds and its name.
    if isinstance(values, pandas.MultiIndex):
        levels = [pandas_content(level) for level in values.levels]
        return [*values.names], levels, [*map(buffer_of, values.codes)]
    return str(dtype), values.name, _pandas_values(values, values.array, dtype)


def _pandas_values(values: Any, array: Any, dtype: Any) -> Any:
    """Return the content of a Series' or an Index's values, in the fastest form for their dtype.

    `array` and `dtype` are those of `values`.
    """
    pandas = sys.modules["pandas"]
    numpy = sys.modules["numpy"]
    if isinstance(dtype, pandas.CategoricalDtype):
        return pandas_content(dtype.categories), dtype.ordered, buffer_of(array.codes)
    if isinstance(dtype, pandas.IntervalDtype):
        return pandas_content(array.left), pandas_content(array.right)
    if hasattr(array, "asi8"):  # Times, with or without a zone, and periods.
        return buffer_of(array.asi8)
    if isinstance(dtype, numpy.dtype | pandas.SparseDtype) and dtype.kind in _NUMERIC_KINDS:
        return buffer_of(values.to_numpy())
    if isinstance(dtype, pandas.ArrowDtype):
        return _arrow_content(_as_one_arrow_array(array))
    if dtype.kind in _NUMERIC_KINDS:  # Numbers with a mask of missing values, such as Int64.
        with suppress(TypeError, ValueError):
            missing = array.isna()
            present = array[~missing].to_numpy(dtype.numpy_dtype)
            return buffer_of(present), buffer_of(missing)
    if isinstance(dtype, pandas.StringDtype):
        return _pandas_strings(array, storage=dtype.storage)
    return _objects_content(numpy.asarray(array, dtype=object).tolist())


def _pandas_strings(array: Any, *, storage: str) -> Any:
    """Return the strings that are present, joined into bytes, and the mask of the missing ones."""
    missing = array.isna()
    present = array[~missing] if missing.any() else array
    if storage == "pyarrow":
        return _joined_by_arrow(_as_one_arrow_array(present)), buffer_of(missing)
    return _joined(sys.modules["numpy"].asarray(present).tolist()), buffer_of(missing)


def _objects_content(objects: list[Any], *, may_nest: bool = True) -> Any:
    """Return a column of Python objects as bytes, or as it is if they have no fast form.

    With `may_nest`, a column of lists becomes their lengths and all their items, unless the items
    are too many to gather in one list.
    """
    kinds = {*map(type, objects)}
    if kinds <= _ATOMS:
        return marshal.dumps(objects, _MARSHAL_VERSION)
    if kinds == {list} and may_nest:
        lengths = [*map(len, objects)]
        if sum(lengths) < MAX_OBJECTS:
            items = _objects_content([*chain.from_iterable(objects)], may_nest=False)
            return marshal.dumps(lengths, _MARSHAL_VERSION), items
    kinds -= {type(None), float}  # None and NaN stand for missing values.
    if kinds == {date}:
        ordinals = [day.toordinal() if type(day) is date else day for day in objects]
        return "dates", marshal.dumps(ordinals, _MARSHAL_VERSION)
    if len(kinds) == 1 and kinds <= _SPELT_OUT:
        return str(kinds), _joined(map(str, objects))
    return objects


def _arrow_content(array: Any) -> Any:
    """Return an Arrow array's content, leaving out the bytes under nulls and outside its slice."""
    arrow = sys.modules["pyarrow"]
    kind = array.type
    types = arrow.types
    if types.is_dictionary(kind):
        return _arrow_content(array.dictionary_decode())
    if array.null_count:
        return _arrow_content(array.is_null()), _arrow_content(array.drop_null())
    if types.is_struct(kind):
        return [*map(_arrow_content, array.flatten())]
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        lengths = arrow.compute.list_value_length(array)
        return _arrow_content(lengths), _arrow_content(array.flatten())
    if types.is_string(kind) or types.is_large_string(kind):
        return _joined_by_arrow(array)
    if types.is_boolean(kind):
        return buffer_of(array.to_numpy(zero_copy_only=False))
    if len(array) and (types.is_primitive(kind) or types.is_decimal(kind)):
        all_values = array.buffers()[1]  # The first buffer is the mask of nulls.
        data = all_values.slice(array.offset * kind.byte_width, len(array) * kind.byte_width)
        return buffer_of(sys.modules["numpy"].frombuffer(data, "uint8"))
    return _objects_content(array.to_pylist())


def polars_content(frame: Any) -> Any:
    """Return each column's name and values. polars' own hashes would change with its version."""
    return [(each.name, _polars_values(each)) for each in frame.get_columns()]


def _polars_values(column: Any) -> Any:
    """Return a polars column's content, by reducing nested and rich types to plain ones."""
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
        items = lists.filter(lengths > 0).explode()  # An empty list would explode into a null.
        return kind, _polars_values(lengths), _polars_values(items)
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        order = dtype.categories.to_list() if dtype == polars.Enum else None
        joined = column.cast(polars.String).str.join(_SEPARATOR).cast(polars.Binary).item()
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
    if "numpy" in sys.modules:  # polars may run without NumPy. `struct` then gives the same bytes.
        return kind, buffer_of(column.to_numpy())
    return kind, struct.pack(f"={len(column)}{_PACKED_AS[kind]}", *column.to_list())


def _joined(texts: Any) -> bytes:
    return _SEPARATOR.join(texts).encode(errors="surrogatepass")


def _as_one_arrow_array(array: Any) -> Any:
    return sys.modules["pyarrow"].chunked_array(array.__arrow_array__()).combine_chunks()


def _joined_by_arrow(strings: Any) -> bytes:
    """Join Arrow strings into the same bytes as `_joined` gives.

    A recording then holds with or without pyarrow.
    """
    arrow = sys.modules["pyarrow"]
    as_one_list = arrow.LargeListArray.from_arrays([0, len(strings)], strings)
    joined = arrow.compute.binary_join(as_one_list, arrow.scalar(_SEPARATOR, strings.type))
    return bytes(joined[0].as_buffer())


def buffer_of(array: Any) -> pickle.PickleBuffer:
    """Return a NumPy array's bytes in a form that pickles without being copied."""
    values = sys.modules["numpy"].ascontiguousarray(array)
    return pickle.PickleBuffer(values.view("uint8").data.toreadonly())
