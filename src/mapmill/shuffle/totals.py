"""What Sum means for any values: numbers, and tuples, lists and arrays item by item."""

from __future__ import annotations

import array
import operator
import sys
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from typing import Any

import numpy as np

from mapmill.model.errors import BadRecordError, brief

_SEQUENCES = tuple, list, array.array
_VALUES_AT_ONCE = 256


def add_up(values: Iterator[Any]) -> Any:
    """Like sum(), but integers are added separately, because the map side may already have added some."""
    first = next(values)
    values = chain([first], values)
    if isinstance(first, _SEQUENCES):
        total = _ItemTotals(first)
        while some := list(islice(values, _VALUES_AT_ONCE)):
            total.add(some)
        return total.result()
    whole = 0

    def others() -> Iterator[Any]:
        nonlocal whole
        for value in values:
            if type(value) is int or _is_integer(value):
                whole += int(value)
            else:
                yield value

    rest = others()
    for first in rest:
        _check_is_number(first)
        if isinstance(first, float):
            summed = sum(chain([first], rest))
        else:
            summed = reduce(_add_arrays if type(first) is np.ndarray else operator.add, rest, first)
        return _add_arrays(summed, whole) if whole else summed
    return whole


def divided(total: Any, count: int) -> Any:
    return (
        _like(total, [divided(item, count) for item in total])
        if isinstance(total, _SEQUENCES)
        else total / count
    )


def _is_integer(value: Any) -> bool:
    """NumPy's integers would overflow silently, so they are added as Python's."""
    return isinstance(value, bool | np.bool_ | np.integer)


def _check_is_number(value: Any) -> None:
    if isinstance(value, _SEQUENCES):
        raise BadRecordError(f"cannot add {brief(value)} to a number")
    if value is None or isinstance(value, str | bytes):
        raise BadRecordError(f"cannot add up {brief(value)}: yield a number, such as int(text)")


def _like(example: Any, items: list[Any]) -> Any:
    if not isinstance(example, tuple):
        return items
    return example._make(items) if hasattr(example, "_make") else tuple(items)


def _add_arrays(total: Any, value: Any) -> Any:
    if type(total) is np.ndarray and type(value) is int:  # In the array's own type, it could wrap.
        value = np.full(total.shape, value) if total.dtype.kind in "biu" else value
    elif type(total) is np.ndarray and isinstance(value, _SEQUENCES):
        value = np.array(value)
    if not (type(total) is type(value) is np.ndarray):
        return total + value
    if total.shape != value.shape:  # NumPy would repeat the smaller one.
        raise BadRecordError(f"cannot add up arrays of the shapes {total.shape} and {value.shape}")
    if total.dtype.kind not in "biu" or value.dtype.kind not in "biu":
        return total + value
    if _magnitude(total) + _magnitude(value) < 2**63:
        return np.add(total, value, dtype=np.int64, casting="unsafe")
    return total.astype(object) + value.astype(object)


def _magnitude(integers: Any) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


class _ItemTotals:
    """The totals of sequences like `first`. Their values can be read only once, so all items keep in step."""

    def __init__(self, first: Sequence[Any]) -> None:
        self._first = first
        self._totals = [_ItemTotals(item) if isinstance(item, _SEQUENCES) else _Total() for item in first]

    def add(self, values: Sequence[Any]) -> None:
        for value in values:
            if not isinstance(value, _SEQUENCES) or len(value) != len(self._first):
                raise BadRecordError(f"cannot add {brief(value)} to {brief(self._first)} item by item")
        for total, items in zip(self._totals, zip(*values)):
            total.add(items)

    def result(self) -> Any:
        return _like(self._first, [total.result() for total in self._totals])


class _Total:
    """What `add_up` gives for one item's numbers, which arrive a few at a time."""

    def __init__(self) -> None:
        self._whole = 0
        self._others: Any = None
        #: What rounding has lost from a total of floats. From Python 3.12 on, `sum` adds it back.
        self._lost = 0.0

    def add(self, values: Sequence[Any]) -> None:
        for value in values:
            if type(value) is float and type(self._others) is float:
                total = self._others
                self._others = added = total + value
                self._lost += (total - added) + value if abs(total) >= abs(value) else (value - added) + total
            elif type(value) is int or _is_integer(value):
                self._whole += int(value)
            else:
                _check_is_number(value)
                if self._others is None:
                    self._others = 0 + value if isinstance(value, float) else value
                else:
                    self._others, self._lost = _add_arrays(self._corrected(), value), 0.0

    def _corrected(self) -> Any:
        counts = sys.version_info >= (3, 12) and self._lost and self._lost - self._lost == 0.0
        return self._others + self._lost if counts else self._others

    def result(self) -> Any:
        if self._others is None:
            return self._whole
        return _add_arrays(self._corrected(), self._whole) if self._whole else self._corrected()
