"""Kernels that fold each group of numbers into one, with the result that Python's own functions give."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from mapmill.columns import Lists, Numbers
from mapmill.columns.ops.grouping import ADD, GREATEST, fold_by_code
from mapmill.kernels.kernel import F64, I64, kernel


def fold_integers(groups: Lists[Any], operation: int) -> Numbers | None:
    """Each group's sum, minimum or maximum. Returns None for other items than integers, or on overflow."""
    items = groups.items
    if items.kind is not int or (operation == ADD and items.magnitude() * len(items) >= 2**63):
        return None
    totals = np.zeros(len(groups), np.int64) if operation == ADD else items.array.take(groups.offsets[:-1])
    fold_by_code(groups.parents(), items.array, operation, totals)
    return Numbers(totals)


@kernel
def _add_floats(values: F64, offsets: I64, is_compensated: int, totals: F64) -> int:
    for group in range(len(totals)):
        total = lost = 0.0
        for at in range(offsets[group], offsets[group + 1]):
            value = values[at]
            added = total + value
            if is_compensated:
                lost += (total - added) + value if abs(total) >= abs(value) else (value - added) + total
            total = added
        totals[group] = total + lost if lost - lost == 0.0 else total  # The correction must be finite.
    return 0


def add_floats(groups: Lists[Numbers]) -> Numbers:
    """Each group's `sum`, which has Neumaier's correction from Python 3.12 on."""
    totals = np.empty(len(groups))
    _add_floats(groups.items.array, groups.offsets, sys.version_info >= (3, 12), totals)
    return Numbers(totals)


@kernel
def _find_extremes(values: F64, offsets: I64, sign: int, rows: I64) -> int:
    for group in range(len(rows)):
        best = offsets[group]
        for at in range(best + 1, offsets[group + 1]):
            if sign * values[at] > sign * values[best] or values[best] != values[best]:
                best = at
        rows[group] = best
    return 0


def contending_floats(groups: Lists[Numbers], operation: int) -> Lists[Numbers]:
    """The floats of each group that `min` or `max` could pick, whatever stands before or after the group.

    A NaN wins if it comes first and is passed over otherwise. So a group keeps its first item if that is a
    NaN, and the best of its other floats. On its own, a group's result is the first item that it keeps.
    """
    values, firsts, best = groups.items.array, groups.offsets[:-1], np.empty(len(groups), np.int64)
    _find_extremes(values, groups.offsets, 1 if operation == GREATEST else -1, best)
    starts_with_nan = np.isnan(values.take(firsts))
    rows = np.insert(best, np.flatnonzero(starts_with_nan), firsts[starts_with_nan])
    return Lists.from_lengths(starts_with_nan + 1, groups.items.take(rows))
