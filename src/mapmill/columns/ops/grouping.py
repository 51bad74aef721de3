"""Find distinct values, sort, and gather rows by key, for columns of any kind."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from mapmill.columns.base import Column
from mapmill.columns.nested import Lists
from mapmill.columns.ops.interning import StringTable
from mapmill.columns.ops.key_encoding import sortable
from mapmill.columns.ops.sorting import sort_strings
from mapmill.kernels.intrinsics import prefetch
from mapmill.kernels.kernel import I64, kernel

Keys = TypeVar("Keys", bound=Column)
ADD, LEAST, GREATEST = range(3)


@kernel
def _counting_sort(codes: I64, offsets: I64, order: I64) -> int:
    for row in range(len(codes)):
        offsets[codes[row] + 2] += 1
    for code in range(2, len(offsets)):
        offsets[code] += offsets[code - 1]
    for row in range(len(codes)):
        at = offsets[codes[row] + 1]
        order[at] = row
        offsets[codes[row] + 1] = at + 1
    return 0


@kernel
def fold_by_code(codes: I64, values: I64, operation: int, totals: I64) -> int:
    """Fold each value into totals[code]. The caller rules out overflow."""
    for row in range(len(codes)):
        prefetch(totals, codes[min(row + 32, len(codes) - 1)])
        total, value = totals[codes[row]], values[row]
        if operation == ADD:
            totals[codes[row]] = total + value
        else:
            totals[codes[row]] = min(total, value) if operation == LEAST else max(total, value)
    return 0


def order_by_code(codes: I64, count: int) -> tuple[I64, I64]:
    """Sort rows stably by codes from 0 to count - 1. Return the order and each code's bounds in it."""
    if len(codes) and not 0 <= codes.min() <= codes.max() < count:
        raise ValueError(f"codes must lie between 0 and {count - 1}")
    offsets, order = np.zeros(count + 2, np.int64), np.empty(len(codes), np.int64)
    _counting_sort(codes, offsets, order)
    return order, offsets[:-1]


def distinct(values: Keys) -> tuple[Keys, I64]:
    """Return the distinct values in order of first appearance, and each row's index among them.

    Values are compared as keys are, so 1 and 1.0 are the same.
    """
    codes, first_rows = StringTable().add(sortable(values))
    return values.take(first_rows), codes


def sort_order(values: Column) -> I64:
    """The rows in the order of keys. Equal values keep their order."""
    return sort_strings(sortable(values))[0]


def ranks(order: I64) -> I64:
    """Each row's position in `order`."""
    positions = np.empty(len(order), np.int64)
    positions[order] = np.arange(len(order))
    return positions


def group(keys: Keys, values: Column) -> tuple[Keys, Lists[Any]]:
    """The distinct keys, sorted, and each one's values in their order."""
    if len(keys) != len(values):
        raise ValueError(f"cannot group {len(values)} values by {len(keys)} keys")
    unique, codes = distinct(keys)
    key_order = sort_order(unique)
    order, offsets = order_by_code(ranks(key_order).take(codes), len(unique))
    return unique.take(key_order), Lists(offsets, values.take(order))


def runs(*arrays: Any) -> I64:
    """The bounds of each stretch of rows over which no array changes, as in run-length encoding.

    These have nothing to do with the shuffle's sorted runs.
    """
    changes = np.zeros(len(arrays[0]) + 1, np.bool_)
    changes[0] = changes[-1] = True
    for array in (distinct(a)[1] if isinstance(a, Column) else a for a in arrays):
        changes[1:-1] |= array[1:] != array[:-1]
    return np.flatnonzero(changes)
