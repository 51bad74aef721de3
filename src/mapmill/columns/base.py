"""What every column can do, and the columns of fixed-size values."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from mapmill.columns.ops.copying import fill_stretches, take_words
from mapmill.kernels.kernel import I64

_CACHED_WORDS = 1 << 19
_STORED_AS, _PYTHON_TYPES = {"b": np.bool_, "f": np.float64}, {"b": bool, "f": float, "i": int}


class Column(ABC):
    """An immutable sequence of Python values, held in arrays.

    Every value comes back with the type that it went in with: an int never becomes a float, nor a tuple a
    list. The shuffle, the formats and batch steps all exchange their data as columns.
    """

    @property
    def json_text(self) -> Column | None:
        """Each row's JSON text, if that is how the rows are held."""
        return None

    @property
    def reads_faster_by_field(self) -> bool:
        """Whether compiled code should ask for fields, although it could parse `json_text`."""
        return False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: I64) -> Self:
        """The given rows, in the given order."""

    @abstractmethod
    def slice(self, start: int, stop: int) -> Self:
        """A view of rows start to stop, which must both lie within the column."""

    @abstractmethod
    def pack(self) -> Self:
        """Copy the rows into memory of their own, so that they keep no larger buffer alive."""

    @abstractmethod
    def to_list(self) -> list[Any]: ...

    @abstractmethod
    def sizes(self) -> I64:
        """The bytes that each row takes once packed."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The sum of `sizes`."""

    @classmethod
    @abstractmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Join columns of one `kind`."""

    @property
    def kind(self) -> object:
        """Describes the layout. Columns with equal kinds can be joined by their class's `concat`."""
        return type(self)

    def bytes_before(self, rows: I64) -> I64:
        """For each of these ascending rows, the sum of the `sizes` of all the rows before it."""
        return offsets_of(self.sizes()).take(rows)

    def to_arrow(self) -> Any:
        """The rows as an Arrow array, which shares this column's buffers where it can."""
        raise TypeError("these values share no Arrow type; use to_list()")

    def __arrow_array__(self, type: Any = None) -> Any:
        return self.to_arrow()

    def value_at(self, row: int) -> Any:
        return self.slice(row, row + 1).to_list()[0]

    def filter(self, keep: NDArray[np.bool_]) -> Self:
        if np.shape(keep) != (len(self),):
            raise ValueError(f"filter needs a true or false for each of the {len(self)} rows")
        return self.take(np.flatnonzero(keep))

    def __eq__(self, other: object) -> bool:
        if other is not self and not (other is None or isinstance(other, Column)):
            raise TypeError("columns are not compared row by row: use .array, to_arrow() or to_list()")
        return other is self

    __hash__ = object.__hash__

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: _Slice) -> Self: ...
    def __getitem__(self, index: int | _Slice) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, int):
            return self.value_at(rows)
        if rows.step == 1:
            return self.slice(rows.start, rows.start + len(rows))
        return self.take(np.arange(rows.start, rows.stop, rows.step))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_list())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self[:5].to_list()}{', ...' * (len(self) > 5)})"


_Slice = slice  # Inside Column, `slice` is the method.


def row_numbers(rows: Any) -> I64:
    """The argument of `take`, as kernels need it."""
    given = np.asarray(rows)
    if given.dtype == np.bool_:
        raise TypeError("take needs row numbers; use filter for a mask")
    return given.astype(np.int64, "C", "safe" if len(given) else "unsafe", copy=False)


def gathered(array: NDArray[Any], rows: I64) -> NDArray[Any]:
    """As `array.take`, but twice as fast for an array that is too long for the processor's caches."""
    rows = row_numbers(rows)
    if min(len(array), 8 * len(rows)) > _CACHED_WORDS and array.itemsize == 8 and array.flags.c_contiguous:
        out = np.empty(len(rows), array.dtype)
        if take_words(array.view(np.int64), rows, out.view(np.int64)):
            return out
    return array.take(rows)


def own(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself, or a copy if it is a view of something larger."""
    return array if array.base is None else array.copy()


def narrowed(array: I64) -> NDArray[Any]:
    """Convert integers to the smallest type that holds them. This halves the size of runs on disk."""
    magnitude = max(int(array.max(initial=0)), ~int(array.min(initial=0)))
    return array.astype(np.min_scalar_type(~magnitude), copy=False)


def offsets_of(lengths: NDArray[Any]) -> I64:
    """The bounds of rows that have these lengths and lie back to back."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    return offsets.cumsum(out=offsets)


def repeated(values: I64, offsets: I64) -> I64:
    """As `values.repeat(np.diff(offsets))`, which would hold the GIL."""
    out = np.empty(offsets[-1] + 4, np.int64)
    fill_stretches(values, offsets, out)
    return out[:-4]


def replacing(length: int, rows: I64) -> I64:
    """The rows to take from concat([column, patch]) so that the patch replaces the column's `rows`."""
    order = np.arange(length)
    order[rows] = np.arange(length, length + len(rows))
    return order


class Numbers(Column):
    """Integers that fit 64 bits, floats, or booleans, in the NumPy array `array`."""

    def __init__(self, array: NDArray[Any]) -> None:
        dtype = _STORED_AS.get(array.dtype.kind, np.int64)
        self.array: NDArray[Any] = array.astype(dtype, order="C", casting="safe", copy=False)

    def __len__(self) -> int:
        return len(self.array)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (narrowed(self.array) if self.kind is int else self.array,)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype, copy=copy)

    @property
    def kind(self) -> type:
        return _PYTHON_TYPES[self.array.dtype.kind]

    def take(self, rows: I64) -> Self:
        return type(self)(gathered(self.array, rows))

    def value_at(self, row: int) -> Any:
        return self.array.item(row)

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.array[start:stop])

    def pack(self) -> Self:
        return type(self)(own(self.array))

    def to_list(self) -> list[Any]:
        values: list[Any] = self.array.tolist()
        return values

    def to_arrow(self) -> Any:
        import pyarrow as pa

        data = np.packbits(self.array, bitorder="little") if self.kind is bool else self.array
        kind = pa.from_numpy_dtype(self.array.dtype)
        return pa.Array.from_buffers(kind, len(self), [None, pa.py_buffer(data)])

    def sizes(self) -> I64:
        return np.full(len(self), self.array.itemsize)

    def bytes_before(self, rows: I64) -> I64:
        return rows * self.array.itemsize

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def is_constant_integer(self) -> bool:
        """A few rows are tried first, since they mostly differ."""
        return self.kind is int and all(np.ptp(rows.array) == 0 for rows in (self[:64], self))

    def magnitude(self) -> int:
        """The largest absolute value among integers."""
        return max(int(self.array.max(initial=0)), -int(self.array.min(initial=0)))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.array for part in parts]))


class EvenlySized(Column):
    """A column whose rows all count as the same number of bytes, however they are stored."""

    _row_bytes: int

    def sizes(self) -> I64:
        return np.full(len(self), self._row_bytes)

    def bytes_before(self, rows: I64) -> I64:
        return self._row_bytes * rows

    @property
    def nbytes(self) -> int:
        return self._row_bytes * len(self)


class Nulls(EvenlySized):
    """A column in which every row is None."""

    # Count the 8 bytes that a row takes in a Python list, so that batches have a bounded length.
    _row_bytes = 8

    def __init__(self, length: int) -> None:
        self._length = length

    def __len__(self) -> int:
        return self._length

    def take(self, rows: I64) -> Self:
        return type(self)(len(rows))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(stop - start)

    def pack(self) -> Self:
        return self

    def to_list(self) -> list[Any]:
        return [None] * self._length

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.nulls(len(self))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(sum(map(len, parts)))
