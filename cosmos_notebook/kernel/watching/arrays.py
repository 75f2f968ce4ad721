"""The content of a NumPy array or a buffer: a copy where there is room, and else a checksum.

A `Content` records what one object holds now. `holds` says whether the object still has that, `put`
restores it in place, and `inner` are the objects inside it, which get contents of their own.
An `Allowance` limits the time and the room for copies. `check_time` raises CannotTell.
"""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..caution import is_mapped
from .content import Allowance, CannotTell, Content

_CHUNK_BYTES = 2**23
# These are less than any machine takes, so we refuse to begin only what cannot end in time.
_SECONDS_FOR_A_BYTE = 2e-10
_SECONDS_FOR_AN_OBJECT = 4e-8


class ArrayContent(Content):
    """The values of a NumPy array. With no room for a copy, a change is seen but not undone."""

    def __init__(self, value: Any, allowance: Allowance) -> None:
        array = _as_ndarray(value)
        if is_mapped(value):
            raise CannotTell  # It is a memory-mapped file, and looking would read all of it.
        has_objects = array.dtype.hasobject
        allowance.check_time(needed=array.nbytes * _SECONDS_FOR_A_BYTE)
        allowance.check_time(needed=array.size * _SECONDS_FOR_AN_OBJECT if has_objects else 0)
        self._shape_and_dtype = (array.shape, array.dtype)
        self.can_be_put = allowance.take_room(array.nbytes)
        self._copy = array.copy(order="K") if self.can_be_put else None
        self._checksum = None if self.can_be_put else _checksum_of(array, allowance)
        self.size = array.nbytes if self.can_be_put else 0
        super().__init__(value, inner=array.ravel(order="K").tolist() if has_objects else ())

    def holds(self, allowance: Allowance) -> bool:
        array = _as_ndarray(self.value)
        if (array.shape, array.dtype) != self._shape_and_dtype:
            return False
        if self._copy is None:
            return _checksum_of(array, allowance) == self._checksum
        return have_the_same_bytes(array, self._copy)

    def put(self) -> None:
        if self._copy is None:
            return
        numpy = sys.modules["numpy"]
        if self.value.dtype != self._copy.dtype:
            self.value.dtype = self._copy.dtype
        if self.value.shape != self._copy.shape:
            # NumPy's check would refuse, since the variable and this content both refer to it.
            numpy.ndarray.resize(self.value, self._copy.shape, refcheck=False)
        was_writeable = self.value.flags.writeable
        self.value.flags.writeable = True
        _as_ndarray(self.value)[...] = self._copy
        self.value.flags.writeable = was_writeable


class BufferContent(Content):
    """The bytes of a bytearray or an `array.array`."""

    def __init__(self, value: Any, allowance: Allowance) -> None:
        super().__init__(value)
        with memoryview(value) as data:
            allowance.check_time(needed=data.nbytes * _SECONDS_FOR_A_BYTE)
            self.can_be_put = allowance.take_room(data.nbytes)
            self.size = data.nbytes if self.can_be_put else 0
        self._copy = value[:] if self.can_be_put else None
        self._checksum = (len(value), zlib.crc32(value))

    def holds(self, allowance: Allowance) -> bool:
        return (len(self.value), zlib.crc32(self.value)) == self._checksum

    def put(self) -> None:
        if self._copy is not None:
            self.value[:] = self._copy


class CompiledContent(Content):
    """Checksums of a compiled object, such as a fitted tree, that shows its state as arrays.

    Such an object cannot be put back, so a difference is reported as CannotTell and not as a
    change.
    """

    def __init__(
        self, value: Any, allowance: Allowance, arrays_of: Callable[[Any], Iterable[Any]]
    ) -> None:
        super().__init__(value)
        self._arrays_of = arrays_of
        self._checksums = self._read(allowance)

    def holds(self, allowance: Allowance) -> bool:
        if self._read(allowance) != self._checksums:
            raise CannotTell
        return True

    def _read(self, allowance: Allowance) -> list[int]:
        """Return a checksum for each of the object's arrays, as they are now."""
        checksums = []
        for each in self._arrays_of(self.value):
            allowance.check_time()
            # As bytes, since a copy of records would leave the padding between fields to chance.
            data = sys.modules["numpy"].asarray(each).reshape(-1).view("u1")
            checksums.append(_checksum_of(data, allowance))
        return checksums


def have_the_same_bytes(one: Any, other: Any) -> bool:
    """Whether two arrays of one shape and dtype are equal byte for byte.

    So a NaN equals itself, and an object equals only itself.
    """
    # `_chunks` slices by rows, which is many times as fast if each row lies together in memory.
    if one.flags.f_contiguous:
        one = one.T
        other = other.T
    if one.dtype.kind == "T":  # A StringDType's bytes only point into a store of strings.
        return bool(sys.modules["numpy"].array_equal(one, other))
    return all(
        a.tobytes() == b.tobytes() for a, b in zip(_chunks(one), _chunks(other), strict=True)
    )


def _as_ndarray(value: Any) -> Any:
    """Return a plain ndarray on the same memory, so that no method of a subclass runs."""
    ndarray = sys.modules["numpy"].ndarray
    return value if type(value) is ndarray else ndarray.view(value, ndarray)


def _checksum_of(array: Any, allowance: Allowance) -> int:
    """Return a CRC of the array's bytes. Raises CannotTell if time runs out."""
    checksum = 0
    in_memory_order = array.T if array.flags.f_contiguous else array
    for chunk in _chunks(in_memory_order):
        allowance.check_time()
        is_numeric = chunk.dtype.kind in "biufc"
        needs_no_copy = is_numeric and chunk.flags.c_contiguous
        checksum = zlib.crc32(chunk if needs_no_copy else chunk.tobytes(), checksum)
    return checksum


def _chunks(array: Any) -> Iterator[Any]:
    """Yield an array in views of about `_CHUNK_BYTES`, so that no step copies all of it."""
    if array.nbytes <= _CHUNK_BYTES:
        yield array
    elif len(array) == 1 and array.ndim > 1:
        yield from _chunks(array[0])
    else:
        rows = max(1, _CHUNK_BYTES * len(array) // array.nbytes)
        for start in range(0, len(array), rows):
            part = array[start : start + rows]
            if rows == 1 and array.ndim > 1:  # Even one row may be too large.
                yield from _chunks(part)
            else:
                yield part
