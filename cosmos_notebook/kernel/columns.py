"""A table's content as buffers, which hash at the speed of memory."""

import pickle
import sys
from contextlib import suppress
from typing import Any


def pandas_content(values: Any) -> Any:
    """Of a Series or an Index. By value, because a frame's layout depends on its history."""
    pandas, dtype = sys.modules["pandas"], values.dtype
    if isinstance(values, pandas.RangeIndex):
        return values
    if isinstance(values, pandas.MultiIndex):
        levels = [pandas_content(level) for level in values.levels]
        return [*values.names], levels, [*map(_buffer, values.codes)]
    return str(dtype), values.name, _content(values, values.array, dtype)


def _content(values: Any, array: Any, dtype: Any) -> Any:
    pandas, numpy = sys.modules["pandas"], sys.modules["numpy"]
    if isinstance(dtype, pandas.CategoricalDtype):
        return pandas_content(dtype.categories), dtype.ordered, _buffer(array.codes)
    if isinstance(dtype, pandas.IntervalDtype):
        return pandas_content(array.left), pandas_content(array.right)
    if hasattr(array, "asi8"):  # Times, with or without a zone, and periods.
        return _buffer(array.asi8)
    if isinstance(dtype, numpy.dtype | pandas.SparseDtype) and dtype.kind in "biufc":
        return _buffer(values.to_numpy())
    if dtype.kind in "biufcmM":  # Nullable, or Arrow's.
        with suppress(TypeError, ValueError):
            filled = array[~(missing := array.isna())].to_numpy(dtype.numpy_dtype)
            return _buffer(filled), _buffer(missing)
    if isinstance(dtype, pandas.StringDtype) and dtype.storage == "pyarrow":
        missing = array.isna()
        joined = _joined_by_arrow(array[~missing] if missing.any() else array)
        return ("string", joined, _buffer(missing)) if missing.any() else joined
    objects = numpy.asarray(array, dtype=object)
    with suppress(TypeError):
        return _joined(objects.tolist())
    missing = pandas.isna(objects)
    kind, present = pandas.api.types.infer_dtype(objects, skipna=True), objects[~missing].tolist()
    if kind == "date":
        return kind, _buffer(numpy.array([day.toordinal() for day in present])), _buffer(missing)
    if kind in ("string", "decimal", "time", "datetime", "boolean", "integer", "floating", "bytes"):
        return kind, _joined(present if kind == "string" else map(str, present)), _buffer(missing)
    return objects.tolist()


def polars_content(frame: Any) -> Any:
    polars = sys.modules["polars"]
    # A category's number depends on what the process has seen before.
    plain = frame.with_columns(polars.col(polars.Categorical).cast(polars.String))
    numbered = plain.with_row_index("\0row")
    return str(frame.schema), frame.height, numbered.hash_rows().sum() if frame.width else 0


def format_1_content(value: Any) -> Any:
    """As recordings of format 1 have it."""
    if type(value).__module__.startswith("polars"):
        frame = value.to_frame() if hasattr(value, "to_frame") else value
        return str(frame.schema), frame.hash_rows().to_frame().write_csv() if frame.width else ""

    def column(each: Any) -> tuple[str, Any]:
        if type(each.dtype).__module__.startswith("numpy") and each.dtype.kind in "biufcmM":
            return str(each.dtype), _buffer(each.to_numpy())
        return repr(each.dtype), each.tolist()

    if value.ndim == 1:
        return ("series", value.name, value.index, column(value))
    return ("frame", value.columns, value.index, [column(c) for _, c in value.items()])


def _joined(texts: Any) -> bytes:
    return "\0\1".join(texts).encode(errors="surrogatepass")


def _joined_by_arrow(texts: Any) -> bytes:
    """The same bytes, so that a recording holds with or without pyarrow."""
    arrow = sys.modules["pyarrow"]
    flat = arrow.chunked_array(texts.__arrow_array__()).combine_chunks()
    whole = arrow.LargeListArray.from_arrays([0, len(flat)], flat)
    joined = arrow.compute.binary_join(whole, arrow.scalar("\0\1", flat.type))
    return bytes(joined[0].as_buffer())


def _buffer(array: Any) -> pickle.PickleBuffer:
    values = sys.modules["numpy"].ascontiguousarray(array)
    return pickle.PickleBuffer(values.view("uint8").data.toreadonly())
