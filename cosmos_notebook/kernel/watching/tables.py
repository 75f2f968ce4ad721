"""The content of a frame or a Series. All our use of pandas' private parts is in this file.

A `Content` records what one object holds now. `holds` says whether the object still has that, `put`
restores it in place, and `inner` are the objects inside it, which get contents of their own.
A pandas table's `_mgr` holds its labels (`axes`) and its `blocks`, each an array of some columns.
"""

import sys
from collections.abc import Iterator
from typing import Any

from ..caution import is_a
from .arrays import have_the_same_bytes
from .content import Allowance, Content, are_the_same_objects

# Where pandas' extension arrays keep their data.
ARRAY_ATTRIBUTES = ["_ndarray", "_data", "_mask", "_left", "_right", "_pa_array", "_sparse_values"]
INDEX_ATTRIBUTES = ("_name", "_names")


class PandasContent(Content):
    """A pandas table's labels, and which arrays it is made of.

    The arrays are watched as inner objects, which also sees a write through a view. Under
    copy-on-write, holding them is enough to keep their values.
    """

    is_a_view = True  # It must be put back whenever one of its inner objects is.

    def __init__(self, value: Any) -> None:
        self._copy = _shallow_copy(value)
        self._arrays = _arrays_of(value)
        self._column_positions = _column_positions_of(value)
        self._attrs = value._attrs
        super().__init__(value, inner=[*self._arrays, self._attrs])

    def holds(self, allowance: Allowance) -> bool:
        value = self.value
        copy = self._copy
        # `attrs` is also watched as an inner object, so this only looks for its replacement.
        # Replacing one empty dict with another is no change.
        if value._attrs is not self._attrs and (value._attrs or self._attrs):
            return False
        is_a_series = value.ndim == 1
        if is_a_series and repr(value._name) != repr(copy._name):
            return False
        if not all(map(_are_the_same_labels, value._mgr.axes, copy._mgr.axes)):
            return False
        if (
            are_the_same_objects(_arrays_of(value), self._arrays)
            and _column_positions_of(value) == self._column_positions
        ):
            return True
        # pandas may have rearranged its blocks while the table was only read.
        return all(map(_are_the_same_values, _columns_of(value), _columns_of(copy)))

    def put(self) -> None:
        value = self.value
        value._update_inplace(_shallow_copy(self._copy))
        for block, array in zip(value._mgr.blocks, self._arrays, strict=True):
            block.values = array  # And not a view of it, since other changes know it by identity.
        object.__setattr__(value, "_attrs", self._attrs)
        if value.ndim == 1:
            object.__setattr__(value, "_name", self._copy._name)

    def weigh(self) -> int:
        return unshared_bytes(self._copy, self.value)


class PolarsContent(Content):
    """A clone of a polars table. It is cheap: it shares memory until a write copies a column."""

    def __init__(self, value: Any) -> None:
        self._copy = value.clone()
        object_columns = filter(_has_objects, _polars_columns(value))
        super().__init__(value, inner=[item for column in object_columns for item in column])

    def holds(self, allowance: Allowance) -> bool:
        now = _polars_columns(self.value)
        then = _polars_columns(self._copy)
        if [(c.name, c.dtype, len(c)) for c in now] != [(c.name, c.dtype, len(c)) for c in then]:
            return False
        for one, other in zip(now, then, strict=True):
            allowance.check_time()
            if not _are_the_same_polars(one, other):
                return False
        return True

    def put(self) -> None:
        self.value.__init__(self._copy.clone())

    def weigh(self) -> int:
        return int(self._copy.estimated_size())


def unshared_bytes(table: Any, other: Any) -> int:
    """Return the bytes of a pandas table, without the columns that it shares with `other`."""
    is_a_table = is_a(other, "pandas", "DataFrame", "Series")
    shared = {_memory_key(each) for each in _columns_of(other)} if is_a_table else set()
    return sum(each.nbytes for each in _columns_of(table) if _memory_key(each) not in shared)


def _shallow_copy(table: Any) -> Any:
    """Return a plain frame or Series that shares the table's arrays.

    pandas' own `copy` would run a subclass's constructor, and copy whatever is in `attrs`.
    """
    pandas = sys.modules["pandas"]
    manager = table._mgr.copy(deep=False)
    manager.axes = [each.view() for each in manager.axes]  # pandas 2 would share their names.
    copy = (pandas.Series if table.ndim == 1 else pandas.DataFrame)._from_mgr(manager, manager.axes)
    if table.ndim == 1:
        object.__setattr__(copy, "_name", table._name)
    return copy


def _arrays_of(table: Any) -> list[Any]:
    """Return the array of each block. pandas may keep several columns of a dtype in one block."""
    return [block.values for block in table._mgr.blocks]


def _column_positions_of(table: Any) -> list[bytes]:
    """Return, for each block of a frame, which columns it holds. A Series gives an empty list."""
    return [block.mgr_locs.as_array.tobytes() for block in table._mgr.blocks if table.ndim == 2]


def _columns_of(table: Any) -> Iterator[Any]:
    """Yield the array of each column, without making a Series of it."""
    if table.ndim == 1:
        yield table._mgr.blocks[0].values
    else:
        yield from map(table._mgr.iget_values, range(table.shape[1]))


def _memory_key(column: Any) -> object:
    """Return a key for a column's memory, which is equal for two views of the same memory."""
    data = getattr(column, "_ndarray", column)  # An extension array may wrap a NumPy one.
    if interface := getattr(data, "__array_interface__", None):
        address = interface["data"][0]
        return address, interface["shape"], interface["strides"]
    # An Arrow array cannot change, so its identity stands for its memory.
    return id(getattr(column, "_pa_array", column))


def _are_the_same_labels(one: Any, other: Any) -> bool:
    """Whether two indexes have the same names, type, frequency and values."""
    if repr(list(one.names)) != repr(list(other.names)):
        return False
    if one.is_(other):  # They are views of one index.
        return True
    if type(one) is not type(other) or getattr(one, "freq", None) != getattr(other, "freq", None):
        return False
    pairs = zip(_levels_of(one), _levels_of(other), strict=True)
    return all(_are_the_same_values(a._values, b._values) for a, b in pairs)


def _levels_of(index: Any) -> list[Any]:
    return [index.get_level_values(level) for level in range(index.nlevels)]


def _are_the_same_values(one: Any, other: Any) -> bool:
    """Whether two NumPy or pandas arrays have the same shape, dtype and values."""
    if one.shape != other.shape or one.dtype != other.dtype:
        return False
    if hasattr(one, "categories") and not one.categories.equals(other.categories):
        return False  # Two dtypes are equal whatever the order of their categories.
    if _memory_key(one) == _memory_key(other):
        return True
    is_numpy = is_a(one, "numpy", "ndarray")
    return have_the_same_bytes(one, other) if is_numpy else bool(one.equals(other))


def _polars_columns(table: Any) -> list[Any]:
    return list(table.get_columns()) if hasattr(table, "get_columns") else [table]


def _has_objects(column: Any) -> bool:
    return bool(column.dtype == sys.modules["polars"].Object)


def _are_the_same_polars(one: Any, other: Any) -> bool:
    """Whether two polars columns of one dtype have the same values."""
    if _has_objects(one):  # polars panics when it is asked to compare these.
        return are_the_same_objects(one.to_list(), other.to_list())
    if one.dtype == sys.modules["polars"].List:  # Far faster as its lengths and its items.
        same_lengths = one.list.len().equals(other.list.len())
        return same_lengths and _are_the_same_polars(one.explode(), other.explode())
    return bool(one.equals(other))
