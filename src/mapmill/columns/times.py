"""Columns of dates, datetimes and timedeltas. Subclasses, named zones and `fold` are left to `Objects`."""

from __future__ import annotations

import datetime
import operator
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mapmill.columns.base import Column, gathered, narrowed, own
from mapmill.kernels.kernel import I64

_FIRST_DAY = np.datetime64("0001-01-01")


class _Counts(Column):
    """A column that is one or two int64 arrays, which are also its constructor's arguments."""

    @abstractmethod
    def _arrays(self) -> tuple[I64, ...]: ...

    @classmethod
    def _of(cls, *arrays: Any) -> Self:
        return cls(*(array.astype(np.int64, copy=False) for array in arrays))

    def __len__(self) -> int:
        return len(self._arrays()[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, tuple(map(narrowed, self._arrays()))

    def take(self, rows: I64) -> Self:
        return self._of(*(gathered(array, rows) for array in self._arrays()))

    def slice(self, start: int, stop: int) -> Self:
        return self._of(*(array[start:stop] for array in self._arrays()))

    def pack(self) -> Self:
        return self._of(*map(own, self._arrays()))

    def sizes(self) -> I64:
        return np.full(len(self), 8 * len(self._arrays()))

    def bytes_before(self, rows: I64) -> I64:
        return rows * (8 * len(self._arrays()))

    @property
    def nbytes(self) -> int:
        return 8 * len(self._arrays()) * len(self)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls._of(*map(np.concatenate, zip(*(part._arrays() for part in parts))))


class Dates(_Counts):
    """Dates, as the numbers that `date.toordinal` gives."""

    def __init__(self, ordinals: I64) -> None:
        self.ordinals = ordinals

    def _arrays(self) -> tuple[I64, ...]:
        return (self.ordinals,)

    def to_list(self) -> list[Any]:
        return _listed(_FIRST_DAY + (self.ordinals - 1).view("m8[D]"))


class Datetimes(_Counts):
    """Datetimes, as the microseconds from 0001-01-01 00:00 to the time on their own clock.

    `offsets` is None for naive datetimes. Otherwise it holds each one's fixed UTC offset in microseconds.
    """

    def __init__(self, micros: I64, offsets: I64 | None = None) -> None:
        self.micros, self.offsets = micros, offsets

    def _arrays(self) -> tuple[I64, ...]:
        return (self.micros,) if self.offsets is None else (self.micros, self.offsets)

    @property
    def kind(self) -> object:
        return {Datetimes: "naive" if self.offsets is None else "aware"}

    def to_list(self) -> list[Any]:
        if self.offsets is None:
            return _listed(_FIRST_DAY + self.micros.view("m8[us]"))
        offsets = self.offsets.tolist()
        origins = {
            offset: datetime.datetime(1, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(0, 0, offset)))
            for offset in set(offsets)
        }
        return list(map(operator.add, map(origins.get, offsets), Timedeltas(self.micros).to_list()))


class Timedeltas(_Counts):
    """Timedeltas, as microseconds."""

    def __init__(self, micros: I64) -> None:
        self.micros = micros

    def _arrays(self) -> tuple[I64, ...]:
        return (self.micros,)

    def to_list(self) -> list[Any]:
        if self.micros.min(initial=0) == -(2**63):  # NumPy takes that number for "not a time".
            return [datetime.timedelta(microseconds=count) for count in self.micros.tolist()]
        return _listed(self.micros.view("m8[us]"))


def _listed(times: Any) -> list[Any]:
    values: list[Any] = times.tolist()
    return values
